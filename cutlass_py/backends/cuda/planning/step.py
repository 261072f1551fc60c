"""One launch of a route, and the scratch memory between launches."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ....core.elements import ElementType
from ....core.integers import round_up
from ...expression import ACCUMULATOR, Epilogue
from ...problem import KernelConfig, Operand, Problem, replaced
from ..common.cost import Counts
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from ..families import family_of

WORKSPACE = "workspace"
ROW_MULTIPLE = 4
"""Scratch rows are padded to a multiple of this many elements, so that they can be read as vectors."""


@dataclass
class Step(abc.ABC):
    problem: Problem
    buffers: Mapping[str, str]
    """For each operand of `problem`, the name of its memory: an operand of the caller's, or scratch."""

    @abc.abstractmethod
    def kernel(self, gpu: Gpu) -> Kernel:
        """Raises `UnsupportedError` if there is none."""

    @abc.abstractmethod
    def count(self, gpu: Gpu) -> Counts: ...

    def places(self, buffers: list[str]) -> dict[str, int]:
        """Where the memory of each of its operands is among `buffers`."""
        return {name: buffers.index(self.buffers[name]) for name in self.problem.names}


@dataclass
class Product(Step):
    """The step that multiplies."""

    config: KernelConfig

    @classmethod
    def of(cls, problem: Problem, config: KernelConfig) -> Product:
        """All of `problem`, on the caller's memory."""
        return cls(problem, {name: name for name in problem.names}, config)

    def kernel(self, gpu: Gpu) -> Kernel:
        return family_of(self.config).kernel(self.problem, self.config, gpu)

    def count(self, gpu: Gpu) -> Counts:
        return family_of(self.config).count(self.problem, self.config, gpu)

    def keeping_sums(self, sums: Operand, buffer: str) -> Product:
        """With no epilogue, writing its accumulators to `buffer`."""
        epilogue = Epilogue(ACCUMULATOR, self.problem.accumulator)
        problem = replaced(self.problem, d=sums, sources=(), epilogue=epilogue)
        return Product(problem, {**self.buffers, "d": buffer}, self.config)

    def with_copied_factors(self, copy: Copier) -> tuple[list[Step], Product]:
        """The steps that `copy` makes of each factor, a gate's partner too, and this on their results."""
        problem, buffers, steps = self.problem, dict(self.buffers), []

        def copied(factor: Operand, extent: int, name: str) -> Operand:
            if result := copy(factor, extent, name):
                step, factor = result
                steps.append(step)
                buffers[name] = step.buffers["d"]
            return factor

        def both(factor: Operand, extent: int, name: str) -> Operand:
            if not factor.up:
                return copied(factor, extent, name)
            up = copied(factor.up, extent, f"{name}_up")
            return copied(factor._replace(up=None), extent, name)._replace(up=up)

        a, b = both(problem.a, problem.m, "a"), both(problem.b.transposed(), problem.n, "b")
        if not steps:
            return [], self
        return steps, Product(replaced(problem, a=a, b=b.transposed()), buffers, self.config)


Copier = Callable[[Operand, int, str], tuple[Step, Operand] | None]
"""Takes a factor whose columns run along K, its rows and its name.

It gives a step and the factor's new layout, or None to leave the factor where it is.
"""


def copying(source: str, target: str) -> dict[str, str]:
    """The buffers of a pass. It reads A alone, so its B is only there to fill ``Params``."""
    return {"a": source, "b": source, "d": target}


class Scratch:
    """Lays out one allocation, and names its parts."""

    def __init__(self, workspace: int) -> None:
        self.offsets: dict[str, int] = {}
        self.bytes = 0
        self._workspace = workspace

    def matrices(
        self, element: ElementType, batch: tuple[int, int], rows: int, columns: int, may_borrow: bool = False
    ) -> tuple[Operand, str]:
        """A row-major batch, and its buffer. If it `may_borrow`, that is the workspace where it fits."""
        row_bytes = round_up(columns, ROW_MULTIPLE) * element.size
        # Long rows start on a cache line.
        row = round_up(row_bytes, 128 if row_bytes > 1024 else 16) // element.size
        operand = Operand(
            element, (batch[1] * rows * row * (batch[0] > 1), rows * row * (batch[1] > 1), row, 1)
        )
        size = batch[0] * batch[1] * rows * row * element.size
        if may_borrow and size <= self._workspace:
            return operand, WORKSPACE
        name = f"scratch{len(self.offsets)}"
        self.offsets[name] = round_up(self.bytes, 256)
        self.bytes = self.offsets[name] + size
        return operand, name

    def sums(self, problem: Problem, batch: tuple[int, int], may_borrow: bool = False) -> tuple[Operand, str]:
        """`matrices` for `problem`'s accumulators. They lie as D does, so that a pass moves whole lines."""
        if not runs_down(problem.d):
            return self.matrices(problem.accumulator, batch, problem.m, problem.n, may_borrow)
        operand, name = self.matrices(problem.accumulator, batch, problem.n, problem.m, may_borrow)
        return operand.transposed(), name


def runs_down(operand: Operand) -> bool:
    """Whether its neighbours in memory are in one column. Of it and its transpose, one does."""
    row, column = operand.strides[2:]
    return 0 < row < (column or math.inf)
