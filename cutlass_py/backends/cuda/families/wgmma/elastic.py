"""Elastic kernels. They compute the output's transpose, so that a tile can fit M to a multiple of 8."""

from __future__ import annotations

import numpy as np

from ....problem import KernelConfig, Mnk, Problem, replaced
from ...common.columns import Column, ceil_div, round_up
from ...common.gpu import Gpu
from .design import (
    ATOM_ROWS,
    BARRIER_BYTES,
    ELASTIC_SPAN,
    MAX_STAGES,
    ROW_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    column_store,
    consumer_count,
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


def kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """Each at its widest, in each cluster. `problem` is the transposed one, here and below."""
    return [
        configure(problem, gpu, Mnk(m, n, ROW_BYTES // 2), ping_pong, cluster)
        for m, n, ping_pong in TILES
        for cluster in CLUSTERS
    ]


def configure(
    problem: Problem, gpu: Gpu, tile: Mnk, ping_pong: bool, cluster: tuple[int, int]
) -> KernelConfig:
    """With as many stages as fit."""
    shapes = tile, warpgroup_shape(tile, ping_pong), Mnk(ATOM_ROWS, tile.n, tile.k // STEP_INSTRUCTIONS)
    config = KernelConfig("wgmma", *shapes, 0, cluster, ping_pong=ping_pong, transposed=True, elastic=True)
    return replaced(config, stages=int(narrowed(problem, config, tile.n, gpu).stages))


def narrowed(problem: Problem, configs: KernelConfig, n: Column, gpu: Gpu) -> KernelConfig:
    """The same kernels with tiles `n` wide, and as many stages as then fit."""
    tile, warp, instruction = (x._replace(n=n) for x in (configs.tile, configs.warp, configs.instruction))
    staging = WARPGROUP_WARPS * consumer_count(configs) * column_store(configs.tile).least_bytes
    rows = tile.m + (round_up(n, tile.k) if is_mn_major(problem.b.transposed()) else n)
    stages = np.floor((gpu.shared_bytes - staging - MAX_STAGES * BARRIER_BYTES) / (ROW_BYTES * rows))
    return replaced(
        configs, tile=tile, warp=warp, instruction=instruction, stages=np.minimum(stages, MAX_STAGES)
    )


def best_width(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Column:
    """For each of the widest `configs`, the N that wastes least of the card's waves."""
    (cluster_m, cluster_n), tile = configs.cluster, configs.tile
    down = ceil_div(problem.m, tile.m * cluster_m) * problem.batch_count
    at_once = usable_processors(gpu, cluster_m * cluster_n) // (cluster_m * cluster_n)
    cuts = np.arange(0.0, ELASTIC_SPAN, 8).reshape(-1, *[1] * max(1, np.ndim(problem.n)))
    widths = tile.n - cuts
    waves = ceil_div(down * ceil_div(problem.n, widths * cluster_n), at_once)
    return tile.n - 8 * (waves * (widths + _FIXED_COLUMNS)).argmin(0)
