"""What the families that work in warps require of a configuration, and derive from it."""

from __future__ import annotations

import dataclasses
import itertools
import math

from ....core.arch import MAX_THREADS, WARP_SIZE
from ....core.integers import ceil_div, round_up
from ...problem import KernelConfig, UnsupportedError
from .gpu import Gpu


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


def keeping_step_bytes(config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
    """`config` for wider factors, with about as many bytes in each step over K as it had."""
    tile, warp = (
        x._replace(k=round_up(x.k * stored_bits, 256) // unpacked_bits) for x in (config.tile, config.warp)
    )
    depth = max(16, config.instruction.k * stored_bits // unpacked_bits)
    return dataclasses.replace(config, tile=tile, warp=warp, instruction=config.instruction._replace(k=depth))


def shape_constants(config: KernelConfig) -> dict[str, int]:
    """``kTileM`` to ``kWarpK``, and ``kStages``."""
    shapes = {"Tile": config.tile, "Warp": config.warp}
    extents = {
        f"k{name}{axis}": x for name, shape in shapes.items() for axis, x in zip("MNK", shape, strict=True)
    }
    return {**extents, "kStages": config.stages}
