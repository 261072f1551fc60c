"""The bytes of ``Params`` in ``kernels/common/params.cuh``."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from ....core import elements as e
from ....core.integers import round_up
from ...cpu.arithmetic import convert
from ...problem import KernelConfig, Problem
from ..common.scheduler import divisor, split_range

TENSOR_WORDS = 5
"""A ``Tensor`` is its address and four strides, each 64 bits."""

# These pack a Python number directly; the other types go through NumPy.
_FORMATS = {e.float32: "f", e.float64: "d"}


class Params:
    """Holds all but the addresses, which are the words ``TENSOR_WORDS * i``."""

    def __init__(self, problem: Problem, config: KernelConfig | None) -> None:
        operands = (problem.a, problem.b, problem.d, *problem.sources)
        tensors = b"".join(struct.pack("5q", 0, *operand.strides) for operand in operands)
        end_of_sources = bytes(8)
        sizes = struct.pack(
            "10I",
            *(problem.m, problem.n, problem.k, problem.batch_count),
            *divisor(problem.batch[1]),
            problem.batch[0],
            *(split_range(problem.k, config) if config else (1, problem.k)),
        )
        fixed = tensors + end_of_sources + sizes
        self._epilogue, self._count = problem.epilogue, problem.epilogue.scalar_count
        self._offset = round_up(len(fixed), 16)
        self.buffer = bytearray(
            fixed.ljust(round_up(self._offset + self._count * self._epilogue.compute.size, 16), b"\0")
        )

    def set_scalars(self, scalars: Sequence[Any]) -> None:
        compute, used = self._epilogue.compute, scalars[: self._count]
        if compute in _FORMATS:
            packed = struct.pack(f"{len(used)}{_FORMATS[compute]}", *used)
        else:
            packed = b"".join(convert(value, compute, self._epilogue.rounding).tobytes() for value in used)
        self.buffer[self._offset : self._offset + len(packed)] = packed
