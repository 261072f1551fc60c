"""The form of every cost model: counts of what a kernel does, and fitted weights that make them a time.

A model's module has two named tuples, `Counts` and `Weights`. ``nox -s fit`` rewrites the weights' values in
place, from the times in ``conformance/fitting/``. It weighs whole columns of counts at once, so `weigh` has
no branches: a condition is counted as 0 or 1. A family that has `Tables` counts all its kernels at once too,
so its `count` has no branches on what differs between them.
"""

from __future__ import annotations

import math
from typing import Any, Protocol

from ...problem import Problem

CLOCKS_PER_MICROSECOND = 1750


class Counts(Protocol):
    def weigh(self, w: Any = ...) -> float:
        """Microseconds, by the fitted weights unless others are given."""


def slowest(sharpness: float, *times: float) -> float:
    """The time of costs that overlap: their sum at a `sharpness` of 1, and the greatest as it grows."""
    total: float = sum(time**sharpness for time in times) ** (1 / sharpness)
    return total


def streamed_bytes(problem: Problem) -> dict[str, float]:
    """By name, each operand that must pass through memory. A source that repeats a row stays in the cache."""
    return {
        name: math.prod(
            (*operand.distinct_matrices(problem.batch), *extents, operand.element.size), start=1.0
        )
        for name, operand, extents in problem.operands()
        if name in ("a", "b", "d") or all(operand.strides[2:])
    }
