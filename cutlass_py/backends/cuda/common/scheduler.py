"""The host's half of ``kernels/common/schedulers/``."""

from __future__ import annotations

from ctypes import c_int32

from ....core.integers import ceil_div, round_up
from ...problem import KernelConfig, Problem, UnsupportedError, replaced
from .arguments import Argument, Divisor, divisor, params

MAX_TILES = (1 << 31) - (1 << 16)
"""Tile indices are 32-bit, and a persistent block steps once past the last."""

BAND_COLUMNS = {"columns2": 2, "columns4": 4, "columns8": 8}
"""The orders of tiles whose bands are of columns, and their widths."""


class TileGrid(Argument):
    _fields_ = (
        ("tile_count", c_int32),
        *((x, Divisor) for x in ("matrix_tiles", "band_tiles", "band_rows", "last_band_rows", "slices")),
        ("whole_bands", c_int32),
        ("last_column", c_int32),
    )


def tile_count(problem: Problem, tile_m: int, tile_n: int) -> int:
    """Tiles that cover the whole batch's output."""
    return ceil_div(problem.m, tile_m) * ceil_div(problem.n, tile_n) * problem.batch_count


def split_range(k: int, config: KernelConfig) -> tuple[int, int]:
    """How many slices K is cut into, none of them empty, and the length of all but the last."""
    slice_k = round_up(ceil_div(max(k, 1), config.split_k), config.tile.k)
    return ceil_div(max(k, 1), slice_k), slice_k


def slice_counts(k: int, config: KernelConfig, most: int) -> list[int]:
    """Each number of slices, up to `most`, that leaves none empty."""
    return sorted({split_range(k, replaced(config, split_k=x + 1))[0] for x in range(most)})


def tiled_arguments(problem: Problem, config: KernelConfig, band: int = 2048) -> tuple[Argument, TileGrid]:
    """``Params``, and the grid that numbers the tiles in bands of about `band` matrix rows.

    A cluster's work counts as one tile. A swizzle's order makes all the rows one band, each row its own, or
    bands of columns instead.
    """
    tile = config.tile.m * config.cluster[0], config.tile.n * config.cluster[1]
    slices, slice_k = split_range(problem.k, config)
    arguments, numbered_slices = params(problem, slices, slice_k), 1 if config.cluster_split else slices
    if width := BAND_COLUMNS.get(config.tile_order):
        rows, columns = ceil_div(problem.m, tile[0]), ceil_div(problem.n, tile[1])
        # CUTLASS makes bands of 8 only from 6 columns on.
        width = min(width, 4) if columns < 6 else width
        return arguments, numbered_tiles(columns, rows, width, problem.batch_count, numbered_slices)
    band = {"bands": band, "columns": round_up(problem.m, tile[0]), "rows": 1}[config.tile_order]
    return arguments, tile_grid(problem, *tile, numbered_slices, band)


def tile_grid(problem: Problem, tile_m: int, tile_n: int, slices: int = 1, band: int = 1) -> TileGrid:
    rows, columns = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
    band_rows = ceil_div(rows, max(1, round(rows * tile_m / max(band, tile_m))))
    return numbered_tiles(rows, columns, band_rows, problem.batch_count, slices)


def numbered_tiles(rows: int, columns: int, band_rows: int, batches: int, slices: int = 1) -> TileGrid:
    """The grid of matrices that have `rows` by `columns` tiles."""
    count = rows * columns * batches * slices
    if count > MAX_TILES:
        raise UnsupportedError(f"the problem has {count} tiles, but a kernel can walk {MAX_TILES}")
    return TileGrid(
        tile_count=count,
        matrix_tiles=divisor(rows * columns),
        band_tiles=divisor(band_rows * columns),
        band_rows=divisor(band_rows),
        last_band_rows=divisor(rows % band_rows or band_rows),
        slices=divisor(slices),
        whole_bands=rows // band_rows,
        last_column=columns - 1,
    )


def lists_strides(problem: Problem) -> bool:
    """Whether a pointer array's matrices differ in their strides. Its kernel needs a block for each tile."""
    return any(operand.encoding.listing == "strides" for _, operand, _ in problem.operands())


def most_strips(extent: int, groups: int, width: int) -> int:
    """The most strips of `width` that groups of any sizes cut `extent` into; see ``groups.cuh``."""
    filled = min(groups, extent)
    return filled + (extent - filled) // width
