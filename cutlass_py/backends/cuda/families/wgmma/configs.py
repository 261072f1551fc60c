"""The `wgmma` kernels that are worth ranking for a problem."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np

from ....problem import KernelConfig, Mnk, Problem, UnsupportedError
from ...common.codegen import widest_access
from ...common.columns import Column, ceil_div
from ...common.gpu import Gpu
from ...common.offers import Offer
from ...common.splits import distinct, split_choices
from ...common.tables import Tables
from . import cost, elastic
from .design import (
    ATOM_ROWS,
    MAX_CLUSTER,
    MAX_STAGES,
    ROW_BYTES,
    ROW_STORE_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    Design,
    design,
    is_mn_major,
    promotes,
    stage_bytes,
    store,
    usable_processors,
    warpgroup_shape,
)
from .hints import band, is_write_bound
from .limits import EXCHANGE_BARRIER_BYTES, config_refusal, half

_SECOND_KERNEL_STEPS = 48
"""With fewer steps over K, a second kernel that adds slices never beat a cluster that does."""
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
DOUBLE_TILES = (
    (256, 64, False),
    (128, 128, False),
    (128, 64, False),
    (128, 32, False),
    (64, 64, False),
    (64, 16, False),
)


_WIDEST = Mnk(ATOM_ROWS, 256, 0), Mnk(ATOM_ROWS, 248, 0)


def offer(problem: Problem, gpu: Gpu, transposed: bool) -> Offer:
    """If `transposed`, `problem` already is."""
    table = _TABLES.of(problem, gpu)
    kernels, tile = table.configs, table.configs.tile
    down, across = ceil_div(problem.m, tile.m), ceil_div(problem.n, tile.n)
    tiles, steps = down * across * problem.batch_count, problem.k // tile.k
    suits = table.fits & (tile.m < 2 * max(problem.m, 33)) & (tile.n < max(problem.n + 32, 17))
    # The largest tiles can save a wave, but cannot hide their epilogues.
    suits &= (tile.m * tile.n <= 192 * 192) | (tiles <= 4 * gpu.processors)

    # Each kernel takes the slices of K that are added in its own way.
    splits = split_choices(tiles, steps, gpu.processors)
    splits *= ((splits > 1) == (kernels.split_k > 1)) & ~kernels.cluster_split
    splits *= (splits == 1) | (steps >= _SECOND_KERNEL_STEPS)
    cluster_splits = _cluster_splits(tile, tiles, steps, gpu) * kernels.cluster_split
    rows, splits = distinct(np.concatenate([splits, cluster_splits]) * suits)

    # Each of those takes the clusters that its tiles fill.
    cluster_m, cluster_n = np.array(CLUSTERS, float).T[:, :, None]
    fills = (down[rows] >= cluster_m) & (across[rows] >= cluster_n)
    fills &= cluster_m * cluster_n * splits * np.take(kernels.cluster_split, rows) <= MAX_CLUSTER
    each, shapes = fills.T.nonzero()
    rows = rows[each]
    return _TABLES.offer(
        problem,
        table,
        rows,
        gpu,
        stages=np.minimum(kernels.stages, _useful_stages(problem, tile, table.layouts))[rows],
        cluster=(cluster_m.take(shapes), cluster_n.take(shapes)),
        split_k=splits[each],
        transposed=transposed,
    )._replace(refusal=functools.partial(config_refusal, problem))


def elastic_offer(problem: Problem, gpu: Gpu) -> Offer:
    """Each elastic kernel in each cluster that its tiles fill. `problem` is the transposed one."""
    table = _ELASTIC_TABLES.of(problem, gpu)
    (cluster_m, cluster_n), tile = table.configs.cluster, table.configs.tile
    widths = elastic.best_width(problem, table.configs, gpu)
    (rows,) = ((problem.m > tile.m * (cluster_m - 1)) & (problem.n > widths * (cluster_n - 1))).nonzero()
    offer = _ELASTIC_TABLES.offer(problem, table, rows, gpu, split_k=np.ones(len(rows)))
    return offer._replace(configs=elastic.narrowed(problem, offer.configs, widths[rows], gpu))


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
    """With as many stages as fit."""
    warp = warpgroup_shape(tile, ping_pong)
    # A lone consumer leaves room for a second block: this kernel's, or the next one's.
    warps = WARPGROUP_WARPS * (2 if ping_pong else tile.m // warp.m)
    room = gpu.shared_bytes if warps > WARPGROUP_WARPS else half(gpu)
    if cluster_split:
        staging = store(problem, warp).least_bytes + EXCHANGE_BARRIER_BYTES
    else:
        # Partial sums are stored differently, so leave room for any way.
        staging = store(problem, warp).least_bytes if split_k == 1 else ROW_STORE_BYTES
    stages = min((room - warps * staging) // stage_bytes(problem, tile), MAX_STAGES)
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


def _cluster_splits(tile: Mnk, tiles: Column, steps: Column, gpu: Gpu) -> Column:
    """The two greatest that leave one wave of clusters, with one block a processor and with two; else 0."""
    counts = np.arange(MAX_CLUSTER, 1, -1.0)[:, None]
    blocks, room = counts * tiles, usable_processors(gpu, counts)
    is_deep, chosen = counts <= steps // 2, False
    for resident in (1, 1 + (tile.m == ATOM_ROWS)):
        fits = is_deep & (blocks <= resident * room)
        chosen |= fits & (fits.cumsum(0) <= 2)
    return counts * chosen


def _useful_stages(problem: Problem, tile: Mnk, designs: Design) -> Column:
    """Where writing bounds a kernel, loads that run over a tile ahead slow it by up to a tenth."""
    if problem.sources or not is_write_bound(problem):
        return MAX_STAGES
    area, steps = tile.m * tile.n, ceil_div(problem.k, tile.k)
    is_slowed = (area >= 128 * 128) & (designs.store.by == "tma")
    return np.where(is_slowed, np.maximum(2, steps + (area == 128 * 128)), MAX_STAGES)


def _kind(problem: Problem) -> Hashable:
    """All that `configure`, `config_refusal` and `design` depend on in a problem."""
    a, b, d = problem.a, problem.b, problem.d
    types = a.element, b.element, d.element, problem.accumulator, problem.may_saturate
    sources = (
        (
            x.element,
            not x.strides[2],
            x.strides[3] == 1,
            not x.strides[3],
            widest_access(x, problem.m, problem.n) > 1,
        )
        for x in problem.sources
    )
    # How any tile is stored follows from how the widest are, with whole pieces for TMA and without.
    stores = (store(problem, warp).by for warp in _WIDEST)
    orders = is_mn_major(a), is_mn_major(b.transposed())
    return *types, *orders, *stores, band(problem, stores_by_tma=True), *sources


def _kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """Each tile with all of K, with slices that a second kernel adds, and with those that a cluster does."""
    tile_k = ROW_BYTES // problem.a.element.size
    return [
        configure(problem, gpu, Mnk(tile_m, tile_n, tile_k), ping_pong, False, *split, (1, 1))
        for tile_m, tile_n, ping_pong in (DOUBLE_TILES if problem.a.element.size == 8 else TILES)
        if not (ping_pong and promotes(problem) and tile_m > ATOM_ROWS)
        for split in ((1, False), (2, False), (1, True))
        if not (ping_pong and split[1])
    ]


def _design(problem: Problem, config: KernelConfig, gpu: Gpu) -> Design:
    if reason := config_refusal(problem, config):
        raise UnsupportedError(reason)
    return design(problem, config)


_TABLES = Tables(_kind, _kernels, _design, cost.Output.of, cost.count, cost.CORRECTION)
_ELASTIC_TABLES = Tables(_kind, elastic.kernels, _design, cost.Output.of, cost.count, cost.CORRECTION)
