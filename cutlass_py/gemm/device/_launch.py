"""From sound arguments to a running kernel. Whatever goes wrong on the way becomes a `Refusal`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...backends import Plan, make_plan
from ...backends.arrays.libraries import stream_handle
from ...backends.cuda.common.gpu import Gpu
from ...backends.cuda.families import mma
from ...backends.cuda.planning import selection
from ...backends.cuda.planning.route import Route
from ...backends.cuda.runtime import driver, lifetimes
from ...backends.problem import MAX_ALIGNMENT, KernelConfig, Problem, UnsupportedError
from ...core.arrays import CPU
from ...core.integers import ceil_div
from ...core.pointer import as_pointer
from ...core.status import Status
from ._validation import Matrices, Refusal, check_memory, check_unmoved, common_device
from ._work import Work

_log = logging.getLogger("cutlass_py")


class Ready(NamedTuple):
    """All that a launch needs."""

    work: Work
    plan: Plan
    addresses: tuple[int, ...]

    def run(self, stream: Any) -> None:
        work, plan, addresses = self
        check_unmoved(work.arguments)
        try:
            plan.run(addresses, work.scalars, work.library, stream)
            if stream is not None and work.device != CPU:
                lifetimes.hold(work, work.library, work.device, stream_handle(stream))
        except RuntimeError as error:
            raise Refusal(Status.kErrorInternal, str(error)) from error


def check(work: Work) -> None:
    """Whether the device has a kernel for `work`. It compiles nothing."""
    check_unmoved(work.arguments)
    if work.device != CPU:
        with _refusing():
            selection.check(work.problem, work.config, driver.gpu(work.device))


def prepare(work: Work, may_pair: bool = True) -> Ready:
    """Compile and load the kernel. Unless it `may_pair` blocks, it keeps the cluster that it is given."""
    with _refusing():
        plan = _plan(work.problem, work.device, work.config, may_pair)
    return Ready(work, plan, tuple(each.address for each in work.arguments))


def with_workspace(work: Work, workspace: Any, size: int) -> Work:
    """`work`, lent the first `size` bytes of the caller's `workspace`."""
    pointer = as_pointer(workspace, None, "workspace")
    if pointer is None:
        raise Refusal(
            Status.kErrorWorkspaceNull, f"split-K needs a workspace of {size} bytes, but it is null"
        )
    count = ceil_div(8 * size, pointer.element.bits)
    if (given := (pointer._count - pointer.offset) * pointer.element.bits // 8) < size:
        raise Refusal(Status.kErrorInvalidProblem, f"workspace has {given} bytes, but {size} are needed")
    lent = Matrices("workspace", pointer, pointer.element, (1, 1, count), (0, 0, 1))
    if not size or work.arguments[2].is_empty:
        return work
    common_device((*work.arguments, lent))
    check_memory(lent, work.arguments, ())
    if work.device == CPU or lent.address % MAX_ALIGNMENT:
        return work
    problem = dataclasses.replace(work.problem, workspace=size)
    return work._replace(problem=problem, arguments=(*work.arguments, lent))


def report(name: str, refusal: Refusal) -> Status:
    _log.warning("%s returned %s: %s", name, refusal.status.name, refusal)
    return refusal.status


def as_run(problem: Problem, config: KernelConfig, gpu: Gpu, may_pair: bool = True) -> KernelConfig:
    """`config` with what it leaves to the GPU: the nearest instruction, and whether blocks share loads."""
    selection.check(problem, config, gpu)
    if 0 in (problem.m, problem.n, problem.k, problem.batch_count):
        return config
    if config.family == "mma":
        (product,) = (step for step, _ in Route(problem.normalized(), config).kernels(gpu) if step.config)
        return dataclasses.replace(config, instruction=mma.instruction(product.problem, config, gpu))
    if config.family != "wgmma" or not may_pair:
        return config

    # Consecutive blocks form a cluster, so pairs along the swizzle's fastest axis keep its order.
    axis = int(problem.tile_order == "rows")
    extent = (problem.m, problem.n)[axis ^ config.transposed]
    choices = [config]
    if ceil_div(extent, config.tile[axis]) % 2 == 0:
        paired = dataclasses.replace(config, cluster=(2 - axis, 1 + axis))
        with contextlib.suppress(UnsupportedError):
            selection.check(problem, paired, gpu)
            choices.append(paired)
    return min(choices, key=lambda choice: Route(problem.normalized(), choice).microseconds(gpu))


@functools.lru_cache(maxsize=256)
def _plan(problem: Problem, device: int, config: KernelConfig, may_pair: bool) -> Plan:
    if device != CPU:
        config = as_run(problem, config, driver.gpu(device), may_pair)
    return make_plan(problem, device, config)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise Refusal(Status.kErrorNotSupported, str(error)) from error
    except RuntimeError as error:  # The compiler or the driver failed.
        raise Refusal(Status.kErrorInternal, str(error)) from error
