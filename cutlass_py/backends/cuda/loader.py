"""The host's half of ``kernels/common/operand_loader.cuh``, and the checks that its users share."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from ..problem import MAX_ALIGNMENT, KernelConfig, Operand, Problem, UnsupportedError
from .codegen import widest_access
from .gpu import Gpu
from .scheduler import ceil_div

WARP_SIZE = 32
MAX_THREADS = 1024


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

    b_along_k = b.strides[2] == 1 and b.strides[3] != 1
    return (
        side("A", a, config.tile.m, a.strides[3] == 1, widest_access(a, problem.m, problem.k), asked_a),
        side("B", b, config.tile.n, b_along_k, widest_access(b, problem.k, problem.n), asked_b),
    )


def require(holds: bool, reason: str) -> None:
    if not holds:
        raise UnsupportedError(reason)


def spell(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def block_threads(config: KernelConfig) -> int:
    """Threads in a block, once the tile is known to divide into warps and instructions."""
    nested = (("tile", config.tile), ("warp shape", config.warp), ("instruction", config.instruction))
    for (outer_name, outer), (inner_name, inner) in itertools.pairwise(nested):
        require(
            all(
                part > 0 and whole > 0 and whole % part == 0 for whole, part in zip(outer, inner, strict=True)
            ),
            f"the {outer_name} {spell(outer)} must be a multiple of the {inner_name} {spell(inner)}",
        )
    require(
        config.cluster == (1, 1), f"{config.family} kernels have no clusters, but got {spell(config.cluster)}"
    )
    threads = WARP_SIZE * math.prod(config.tile) // math.prod(config.warp)
    require(
        threads <= MAX_THREADS,
        f"the tile {spell(config.tile)} in warps of {spell(config.warp)} takes {threads} threads, "
        f"but a block may have {MAX_THREADS}",
    )
    return threads


def sum_registers(config: KernelConfig, accumulator_size: int) -> int:
    """Registers that a thread needs for its sums."""
    registers = ceil_div(config.warp.m * config.warp.n * accumulator_size, 4 * WARP_SIZE)
    require(
        registers <= 256,
        f"the warp shape {spell(config.warp)} takes {registers} registers a thread for sums, of 256 at most",
    )
    return registers


def require_shared_memory(needed: int, config: KernelConfig, gpu: Gpu) -> None:
    require(
        needed <= gpu.shared_bytes,
        f"{config.stages} stages of the tile {spell(config.tile)} take {needed} bytes of shared memory, "
        f"but the {gpu.name} has {gpu.shared_bytes}",
    )


def shape_constants(config: KernelConfig) -> dict[str, int]:
    """``kTileM`` to ``kWarpK``, and ``kStages``."""
    shapes = {"Tile": config.tile, "Warp": config.warp}
    extents = {
        f"k{name}{axis}": x for name, shape in shapes.items() for axis, x in zip("MNK", shape, strict=True)
    }
    return {**extents, "kStages": config.stages}
