"""The host's half of ``kernels/common/operand_loader.cuh``."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...problem import MAX_ALIGNMENT, KernelConfig, Operand, Problem
from .codegen import widest_access
from .rules import require


class Side(NamedTuple):
    """A or B, as the loader sees it."""

    name: str
    operand: Operand
    extent: int
    """The tile's M or N."""
    along_k: bool
    """Whether K is its contiguous axis."""
    access: int
    """Elements in one load: the configuration's, or the most that the operand and the tile allow."""


def sides(problem: Problem, config: KernelConfig) -> tuple[Side, Side]:
    a, b = problem.a, problem.b
    asked_a, asked_b = config.access or (None, None)

    def side(name: str, operand: Operand, extent: int, along_k: bool, widest: int, asked: int | None) -> Side:
        contiguous = config.tile.k if along_k else extent
        if asked is not None:
            require(
                asked > 0 and MAX_ALIGNMENT % (asked * operand.element.size) == 0,
                f"an access must be 1, 2, 4, 8 or 16 bytes, but {name}'s is {asked} {operand.element}",
            )
            require(
                contiguous % asked == 0,
                f"the tile is {contiguous} long where {name} is contiguous, "
                f"which is not a multiple of its access of {asked}",
            )
        return Side(name, operand, extent, along_k, math.gcd(widest, asked or contiguous))

    b_along_k = b.is_column_major
    return (
        side("A", a, config.tile.m, a.strides[3] == 1, widest_access(a, problem.m, problem.k), asked_a),
        side("B", b, config.tile.n, b_along_k, widest_access(b, problem.k, problem.n), asked_b),
    )
