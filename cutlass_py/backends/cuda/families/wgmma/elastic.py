"""Elastic kernels, whose tile's N is chosen when they run.

Most compute the output's transpose, so that a tile can fit M to a multiple of 8. An *upright* one does not,
and fits N to a multiple of 16: a row of its tile is then whole sectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....problem import KernelConfig, Mnk, Problem, replaced
from ...common.columns import Column, ceil_div, round_up
from ...common.gpu import Gpu
from .design import (
    ATOM_ROWS,
    BARRIER_BYTES,
    BOX_SIDE,
    ELASTIC_SPAN,
    MAX_STAGES,
    ROW_BYTES,
    STEP_INSTRUCTIONS,
    WARP_ROWS,
    WARPGROUP_WARPS,
    column_store,
    is_mn_major,
    usable_processors,
    warpgroup_shape,
)

# Of the transposed product: the tile's M, its greatest N, and whether the two consumers play ping-pong.
TILES = (
    *((128, n, False) for n in (128, 192, 256)),
    *((m, n, False) for m in (192, 256) for n in (128, 192)),
    *((128, n, True) for n in (128, 192)),
    *((64, n, True) for n in (64, 128)),
    (192, 128, True),
)
CLUSTERS = (1, 1), (2, 1), (1, 2), (4, 1), (1, 4), (2, 2)

_FIXED_COLUMNS = 24
"""What a wave costs whatever its tiles' N, roughly. The cost models then choose among the kernels."""


class Launch(NamedTuple):
    """A kernel at its widest. Its M and N are those of its own product, here and below."""

    m: int
    n: int
    ping_pong: bool
    cluster: tuple[int, int]
    is_split: bool = False
    is_upright: bool = False


def configure(
    problem: Problem,
    gpu: Gpu,
    tile: Mnk,
    ping_pong: bool,
    cluster: tuple[int, int],
    split_k: int = 1,
    is_upright: bool = False,
) -> KernelConfig:
    """With as many stages as fit. `problem` is the kernel's product."""
    launch = Launch(tile.m, tile.n, ping_pong, cluster, split_k > 1, is_upright)
    stages = int(_stages(launch, tile.n, is_mn_major(problem.b.transposed()), gpu))
    shapes = tile, warpgroup_shape(tile, ping_pong), Mnk(ATOM_ROWS, tile.n, tile.k // STEP_INSTRUCTIONS)
    return KernelConfig(
        "wgmma",
        *shapes,
        stages,
        cluster,
        split_k,
        ping_pong=ping_pong,
        transposed=not is_upright,
        elastic=True,
    )


def narrowed(configs: KernelConfig, n: Column) -> KernelConfig:
    """The same kernels with tiles `n` wide."""
    tile, warp, instruction = (Mnk(x.m, n, x.k) for x in (configs.tile, configs.warp, configs.instruction))
    return replaced(configs, tile=tile, warp=warp, instruction=instruction)


class Fitter:
    """Finds, for each of some launches, the width that wastes least of the card's waves."""

    def __init__(self, launches: Sequence[Launch], is_b_mn_major: bool, is_b_aligned: bool, gpu: Gpu) -> None:
        """B is aligned if its contiguous lines start on those of L2. All are upright, or none."""
        # A row for each launch, and a column for each width.
        fields = np.array([[x.m, x.n, *x.cluster, x.is_split] for x in launches], float)
        m, n, cluster_m, cluster_n, is_split = fields.T[..., None]
        self._widths = n - np.arange(0.0, ELASTIC_SPAN, 16 if launches[0].is_upright else 8)
        self._stages = np.array(
            [_stages(x, widths, is_b_mn_major, gpu) for x, widths in zip(launches, self._widths, strict=True)]
        )
        self._cluster_tile = m * cluster_m, self._widths * cluster_n
        self._at_once = usable_processors(gpu, cluster_m * cluster_n) // (cluster_m * cluster_n)
        self._to_fill = self._at_once * is_split if is_split.any() else None
        # Along a contiguous axis, such a width starts every other tile's loads inside a sector.
        is_askew = (is_b_mn_major and is_b_aligned) * (self._widths % 16 > 0)
        self._costs = (self._widths + _FIXED_COLUMNS) * (1 + 0.15 * is_askew)
        self._starts = np.arange(0, self._widths.size, self._widths.shape[1])

    def __len__(self) -> int:
        return len(self._starts)

    def __call__(self, m: Column, n: Column, batch: int) -> tuple[Column, Column, Column]:
        """Their widths, stages and slices of K. Unless any splits, a size may be many, with 2 axes added."""
        rows, columns = self._cluster_tile
        clusters = ceil_div(m, rows) * batch * ceil_div(n, columns)
        times = ceil_div(clusters, self._at_once) * self._costs
        if self._to_fill is None:
            best = self._starts + times.argmin(-1)
            return self._widths.take(best), self._stages.take(best), 1
        slices = np.maximum(1, np.floor(self._to_fill / clusters))
        best = self._starts + (times / slices).argmin(-1)
        return self._widths.take(best), self._stages.take(best), slices.take(best)


def _stages(x: Launch, width: Column, is_b_mn_major: bool, gpu: Gpu) -> Column:
    tile = Mnk(x.m, x.n, 0)
    warps = WARPGROUP_WARPS * (x.m // warpgroup_shape(tile, x.ping_pong).m + x.ping_pong)
    output = 2 * WARP_ROWS * ROW_BYTES if x.is_upright else column_store(tile).least_bytes
    staging = 0 if x.is_split else warps * output
    stage = ROW_BYTES * (x.m + (round_up(width, BOX_SIDE) if is_b_mn_major else width))
    return np.minimum((gpu.shared_bytes - staging - MAX_STAGES * BARRIER_BYTES) // stage, MAX_STAGES)
