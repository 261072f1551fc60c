"""Which ways to launch the `wgmma` kernels are worth ranking for a problem.

A call at new sizes waits for this. So each way's limits are worked out once, and a problem is only compared
with them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div, take
from ...common.gpu import Gpu
from ...common.offers import Offer
from ...common.tables import Tables
from . import configs, cost, elastic
from .configs import Shape
from .design import ATOM_ROWS, ELASTIC_SPAN, MAX_CLUSTER, ROW_BYTES, is_mn_major, promotes, usable_processors
from .hints import is_write_bound
from .limits import can_be_elastic, config_refusal

_SECOND_KERNEL_STEPS = 48
"""With fewer steps over K, a second kernel that adds slices never beat a cluster that does."""

_Turned = Literal["elastic", "fixed", None]
"""The kernels that may compute the transpose. The instruction's M is 64, but its N any multiple of 8."""

_TABLES = Tables(configs.kind, configs.kernels, configs.traits, cost.Output.of, cost.count, cost.CORRECTION)


class Way(NamedTuple):
    """A kernel with a cluster and a split of K, and the problems that it suits."""

    row: Column
    """The kernel's, in `configs.shapes`."""
    cluster_m: Column
    cluster_n: Column
    slices: Column
    fills: Column
    """If a second kernel adds the slices, the blocks that they may come to; else 0."""
    tile_m: Column
    """This and the rest are along the problem's axes, even if the kernel is transposed."""
    tile_n: Column
    least_m: Column
    least_n: Column
    least_steps: Column
    least_tiles: Column
    most_tiles: Column


def offer(problem: Problem, gpu: Gpu) -> Offer:
    table, steps = _TABLES.of(problem, gpu), problem.k * problem.a.element.size // ROW_BYTES
    is_deep = steps >= _SECOND_KERNEL_STEPS
    types = problem.a.element.size, promotes(problem)
    ways, fitter = _ways(types, _turned(problem), is_deep, is_mn_major(problem.a), gpu)
    m, n = float(problem.m), float(problem.n)
    tiles = ceil_div(m, ways.tile_m) * ceil_div(n, ways.tile_n) * problem.batch_count
    suits = (ways.least_m <= m) & (ways.least_n <= n) & (ways.least_steps <= steps) & table.fits[ways.row]
    suits &= (ways.least_tiles <= tiles) & (tiles <= ways.most_tiles)

    widest: Column = table.configs.tile.n
    widths, stages = widest[ways.row], configs.useful_stages(problem, table)[ways.row]
    slices = np.maximum(ways.slices, np.floor(ways.fills / tiles)) if is_deep else ways.slices.copy()
    if fitter:
        first = slice(len(fitter))
        widths[first], stages[first], slices[first] = fitter(n, m, problem.batch_count)
    if is_deep:
        # Blocks that take few steps are no faster, and cutting them short would only repeat another way.
        suits &= (ways.fills == 0) | (slices > 1) & ((slices < steps) | (ways.fills < gpu.processors))
        slices = np.minimum(slices, steps // 2)

    (chosen,) = suits.nonzero()
    rows, cluster_m, cluster_n, widths, stages, slices = take((*ways[:3], widths, stages, slices), chosen)
    fields = {"cluster": (cluster_m, cluster_n), "stages": stages, "split_k": slices}
    offer = _TABLES.offer(problem, table, rows, gpu, **fields)
    columns = elastic.narrowed(offer.configs, widths) if fitter else offer.configs
    return offer._replace(configs=columns, refusal=functools.partial(_refusal, problem))


def _refusal(problem: Problem, config: KernelConfig) -> str | None:
    """The table has the rest, but whether the ring can receive the other slices depends on their number."""
    return config_refusal(configs.oriented(problem, config), config) if config.cluster_split else None


def _turned(problem: Problem) -> _Turned:
    # Transposed, a whole source would be read against its order, and the stores are slower.
    is_slowed = any(all(source.strides[2:]) for source in problem.sources) or is_write_bound(problem)
    if min(problem.m, problem.n) > ATOM_ROWS and not is_slowed and can_be_elastic(problem.transposed()):
        return "elastic"
    return "fixed" if problem.m < min(128, problem.n) else None


@functools.cache
def _ways(
    types: tuple[int, bool], turned: _Turned, is_deep: bool, is_a_mn_major: bool, gpu: Gpu
) -> tuple[Way, elastic.Fitter | None]:
    """As columns, with the elastic ones first."""
    shapes = configs.shapes(*types)
    ways = [
        way
        for row, shape in enumerate(shapes)
        if not shape.transposed or turned == ("elastic" if shape.elastic else "fixed")
        if is_deep or shape.split != "kernel"
        for way in _ways_of(row, shape, gpu)
    ]
    columns = Way(*np.array(ways, float).T.copy())
    stretched = [
        elastic.Launch(*shape[:3], (way.cluster_m, way.cluster_n), bool(shape.split))
        for way in ways
        if (shape := shapes[way.row]).elastic
    ]
    fitter = elastic.Fitter(stretched, is_a_mn_major, gpu) if stretched else None
    return columns._replace(row=columns.row.astype(np.intp)), fitter


def _ways_of(row: int, shape: Shape, gpu: Gpu) -> Iterator[Way]:
    processors, axes = gpu.processors, slice(None, None, -1 if shape.transposed else 1)
    # Slices, the blocks that they fill, the least steps, and the least and the most tiles.
    splits: list[tuple[int, float, int, float, float]] = [(1, 0, 0, 0, math.inf)]
    if shape.split == "cluster":
        resident = 1 + (shape.m == ATOM_ROWS)
        splits = [
            (x, 0, 2 * x, 0, resident * usable_processors(gpu, x) / x) for x in range(2, MAX_CLUSTER + 1)
        ]
    elif shape.split:
        waves = [1] if shape.elastic else [0.5, 1, 2, 3]
        splits = [(1, x * processors, 0, (x > 1) * (processors + 1) / 3, math.inf) for x in waves]
    # The largest tiles can save a wave, but cannot hide their epilogues.
    most = 4 * processors if shape.m * shape.n > 192 * 192 and not shape.elastic else math.inf
    # A tile should not be mostly empty.
    used = (0, 0) if shape.elastic else ((shape.m > 64) * shape.m // 2, (shape.n > 16) * (shape.n - 32))
    narrowest = shape.m, shape.n - shape.elastic * (ELASTIC_SPAN - 8)
    for slices, fills, steps, least_tiles, most_tiles in splits:
        for cluster in elastic.CLUSTERS if shape.elastic else configs.CLUSTERS:
            if math.prod(cluster) * slices <= MAX_CLUSTER:
                least = [1 + max(x, y * (z - 1)) for x, y, z in zip(used, narrowest, cluster, strict=True)]
                sides = (*[shape.m, shape.n][axes], *least[axes])
                yield Way._make(
                    (row, *cluster, slices, fills, *sides, steps, least_tiles, min(most, most_tiles))
                )
