"""The one way from a problem to a result. Private."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ..core.arrays import CPU, LibraryName
from .problem import KernelConfig, Problem


class Plan(Protocol):
    """A problem, ready to run on any memory of the layout that it describes."""

    @property
    def config(self) -> KernelConfig | None:
        """The kernel that runs; None on the CPU."""

    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        """Compute the output, asynchronously on a GPU.

        `addresses` are in the order of `Problem.operands`, and then that of any workspace; the caller has
        checked that the memory is there. Scratch comes from `library`'s pool, and `stream` defaults to
        its current one.
        """

    def resized(self, problem: Problem) -> Plan:
        """`make_plan` with no `config`, for a problem that differs only in M. Both have two rows or more."""


def make_plan(problem: Problem, device: int, config: KernelConfig | None = None, workspace: int = 0) -> Plan:
    """Plan `problem` on `device`, with `config` or the kernel that suits it. Raises `UnsupportedError`.

    `workspace` is the bytes that the caller will lend a GPU for split-K's partial sums.
    """
    if device == CPU:
        from .cpu import CpuPlan

        return CpuPlan(problem)

    from .cuda.plan import CudaPlan

    return CudaPlan(problem, device, config, workspace)


def make_quantize_plan(device: int, *arguments: Any) -> Any:
    """`arguments` are those of a back end's ``QuantizePlan``, which runs as a `Plan` does."""
    if device == CPU:
        from .cpu.quantize import QuantizePlan

        return QuantizePlan(*arguments)

    from .cuda import plan

    return plan.QuantizePlan(*arguments, device=device)  # type: ignore[misc]
