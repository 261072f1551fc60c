"""One launch of a route, and the scratch memory between launches."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from dataclasses import dataclass

from ....core.elements import ElementType
from ....core.integers import round_up
from ...problem import KernelConfig, Operand, Problem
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


@dataclass
class Product(Step):
    """The step that multiplies."""

    config: KernelConfig

    def kernel(self, gpu: Gpu) -> Kernel:
        return family_of(self.config).kernel(self.problem, self.config, gpu)

    def count(self, gpu: Gpu) -> Counts:
        return family_of(self.config).count(self.problem, self.config, gpu)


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
