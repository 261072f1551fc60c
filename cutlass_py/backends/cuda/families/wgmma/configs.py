"""The `wgmma` kernels that are worth ranking for a problem."""

from __future__ import annotations

from .....core.integers import ceil_div
from ....problem import KernelConfig, Mnk, Problem
from ...common.gpu import Gpu
from ...common.scheduler import split_choices, tile_count
from .design import (
    ATOM_ROWS,
    MAX_CLUSTER,
    ROW_BYTES,
    ROW_STORE_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    promotes,
    stage_bytes,
    store,
    usable_processors,
)
from .hints import is_write_bound
from .limits import EXCHANGE_BARRIER_BYTES, config_refusal, half

_MAX_STAGES = 16
CLUSTERS = (1, 1), (2, 1), (1, 2)

# Tile M and N, and whether the two consumers play ping-pong.
TILES = (
    *((128, n, False) for n in (256, 224, 192, 160, 128, 96, 64, 32, 16)),
    *((64, n, False) for n in (128, 96, 64, 32, 16)),
    *((192, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((256, n, False) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((128, n, True) for n in (192, 160, 128, 96, 64, 32, 16)),
    *((64, n, True) for n in (256, 192, 128, 96, 64, 32, 16)),
)


def candidates(problem: Problem, gpu: Gpu, transposed: bool) -> list[KernelConfig]:
    """If `transposed`, `problem` already is."""
    tile_k = ROW_BYTES // problem.a.element.size
    configs = []
    for tile_m, tile_n, ping_pong in TILES:
        if (
            tile_m >= 2 * max(problem.m, 33)
            or tile_n >= max(problem.n + 32, 17)
            or (ping_pong and promotes(problem) and tile_m > ATOM_ROWS)
        ):
            continue
        tile = Mnk(tile_m, tile_n, tile_k)
        rows, columns = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
        if tile_m * tile_n > 192 * 192 and rows * columns * problem.batch_count > 4 * gpu.processors:
            # The largest tiles can save a wave, but cannot hide their epilogues.
            continue
        splits = [(count, False) for count in split_choices(problem, tile, gpu.processors)]
        if not ping_pong:
            splits += [(count, True) for count in _cluster_splits(problem, tile, gpu)]
        configs += [
            config
            for split in splits
            for cluster in CLUSTERS
            if rows >= cluster[0] and columns >= cluster[1]
            if not config_refusal(
                problem, config := configure(problem, gpu, tile, ping_pong, transposed, *split, cluster)
            )
        ]
    return configs


def configure(
    problem: Problem,
    gpu: Gpu,
    tile: Mnk,
    ping_pong: bool,
    transposed: bool,
    split_k: int,
    cluster_split: bool,
    cluster: tuple[int, int],
) -> KernelConfig:
    """With as many stages as fit and help."""
    warp = tile._replace(m=tile.m if ping_pong else 128 if tile.m == 256 else ATOM_ROWS)
    # A lone consumer leaves room for a second block: this kernel's, or the next one's.
    warps = WARPGROUP_WARPS * (2 if ping_pong else tile.m // warp.m)
    room = gpu.shared_bytes if warps > WARPGROUP_WARPS else half(gpu)
    if cluster_split:
        staging = store(problem, warp).least_bytes + EXCHANGE_BARRIER_BYTES
    else:
        # Partial sums are stored differently, so leave room for any way.
        staging = store(problem, warp).least_bytes if split_k == 1 else ROW_STORE_BYTES
    stages = min((room - warps * staging) // stage_bytes(problem, tile), _useful_stages(problem, tile, warp))
    instruction = Mnk(ATOM_ROWS, tile.n, tile.k // STEP_INSTRUCTIONS)
    return KernelConfig(
        "wgmma",
        tile,
        warp,
        instruction,
        stages,
        cluster,
        split_k,
        ping_pong=ping_pong,
        transposed=transposed,
        cluster_split=cluster_split,
    )


def _cluster_splits(problem: Problem, tile: Mnk, gpu: Gpu) -> list[int]:
    """The two greatest that leave one wave of clusters, with one block a processor and with two."""
    tiles, counts = (
        tile_count(problem, tile.m, tile.n),
        range(2, min(MAX_CLUSTER, problem.k // (2 * tile.k)) + 1),
    )
    fitting = (
        [x for x in counts if tiles * x <= blocks * usable_processors(gpu, x)]
        for blocks in (1, 1 + (tile.m == ATOM_ROWS))
    )
    return sorted({count for each in fitting for count in each[-2:]})


def _useful_stages(problem: Problem, tile: Mnk, warp: Mnk) -> int:
    """Where writing bounds a kernel, loads that run over a tile ahead slow it by up to a tenth."""
    area, steps = tile.m * tile.n, ceil_div(problem.k, tile.k)
    if area < 128 * 128 or problem.sources or store(problem, warp).by != "tma" or not is_write_bound(problem):
        return _MAX_STAGES
    return min(_MAX_STAGES, max(2, steps + (area == 128 * 128)))
