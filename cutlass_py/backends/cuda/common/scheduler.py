"""The host's half of ``kernels/common/schedulers/tiled.cuh``."""

from __future__ import annotations

import dataclasses
import struct

from ....core.integers import ceil_div, round_up
from ...problem import KernelConfig, Mnk, Problem, UnsupportedError
from .kernel import Kernel

MAX_TILES = (1 << 31) - (1 << 16)
"""Tile indices are 32-bit, and a persistent block steps once past the last."""


def divisor(value: int) -> tuple[int, int, int]:
    """The fields of ``Divisor``: Granlund and Montgomery's round-up multiplier, less its top bit."""
    shift = (value - 1).bit_length()
    return value, (((1 << shift) - value) << 32) // value + 1, shift


def tile_count(problem: Problem, tile_m: int, tile_n: int) -> int:
    """Tiles that cover the whole batch's output."""
    return ceil_div(problem.m, tile_m) * ceil_div(problem.n, tile_n) * problem.batch_count


def split_range(k: int, config: KernelConfig) -> tuple[int, int]:
    """How many slices K is cut into, none of them empty, and the length of all but the last."""
    slice_k = round_up(ceil_div(max(k, 1), config.split_k), config.tile.k)
    return ceil_div(max(k, 1), slice_k), slice_k


def split_choices(problem: Problem, tile: Mnk, slots: int) -> list[int]:
    """The values of `split_k` worth trying, where `slots` blocks run at once."""
    tiles = tile_count(problem, tile.m, tile.n)
    most = problem.k // (2 * tile.k)
    fills = (
        slots // (2 * tiles),
        slots // tiles,
        *((2 * slots // tiles, 3 * slots // tiles) if 3 * tiles > slots else ()),
    )
    return sorted({1, *(max(1, min(most, fill)) for fill in fills)})


def tile_scheduler(problem: Problem, config: KernelConfig, band: int = 2048) -> tuple[int, bytes]:
    """The number of tiles, and the ``TileScheduler`` that walks them in bands of about `band` matrix rows.

    A cluster's tiles count as one. A swizzle's order makes all the rows one band, or each row its own.
    """
    tile_m, tile_n = config.tile.m * config.cluster[0], config.tile.n * config.cluster[1]
    rows, columns = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
    slices, _ = split_range(problem.k, config)
    count = rows * columns * problem.batch_count * slices
    if count > MAX_TILES:
        raise UnsupportedError(f"the problem has {count} tiles, but a kernel can walk {MAX_TILES}")
    band_rows = ceil_div(rows, max(1, round(rows * tile_m / max(band, tile_m))))
    band_rows = {"columns": rows, "rows": 1}.get(problem.tile_order, band_rows)
    divisors = (rows * columns, band_rows * columns, band_rows, rows % band_rows or band_rows, slices)
    fields = (
        count,
        *(field for value in divisors for field in divisor(value)),
        rows // band_rows,
        columns - 1,
    )
    return count, struct.pack(f"{len(fields)}I", *fields)


def suit_listing(kernel: Kernel, problem: Problem, config: KernelConfig) -> Kernel:
    """`kernel`, but with a block for each tile if the matrices of a pointer array differ in their strides."""
    if all(x.encoding.listing != "strides" for x in (problem.a, problem.b, problem.d, *problem.sources)):
        return kernel
    return dataclasses.replace(kernel, blocks=tile_scheduler(problem, config)[0], persistent=False)
