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
from .design import ATOM_ROWS, ELASTIC_SPAN, MAX_CLUSTER, ROW_BYTES, blocks_at_once, is_mn_major, promotes
from .hints import is_write_bound, straddling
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
    a = is_mn_major(problem.a), not straddling(problem.a, ROW_BYTES)
    ways, fitter = _ways(types, _turned(problem), is_deep, a, gpu)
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
    rows, widths, stages, slices = take((ways.row, widths, stages, slices), chosen)
    fields = {"cluster": take((ways.cluster_m, ways.cluster_n), chosen), "stages": stages, "split_k": slices}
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
    types: tuple[int, bool], turned: _Turned, is_deep: bool, a: tuple[bool, bool], gpu: Gpu
) -> tuple[Way, elastic.Fitter | None]:
    """As columns, with the elastic ones first. `a` says how A lies, which is their B."""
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
        elastic.Launch(shape.m, shape.n, shape.ping_pong, (way.cluster_m, way.cluster_n), bool(shape.split))
        for way in ways
        if (shape := shapes[way.row]).elastic
    ]
    fitter = elastic.Fitter(stretched, *a, gpu) if stretched else None
    return columns._replace(row=columns.row.astype(np.intp)), fitter


def _ways_of(row: int, shape: Shape, gpu: Gpu) -> Iterator[Way]:
    axes = slice(None, None, -1 if shape.transposed else 1)
    # The largest tiles can save a wave, but cannot hide their epilogues.
    most_tiles = 4 * gpu.processors if shape.m * shape.n > 192 * 192 and not shape.elastic else math.inf
    # A tile should not be mostly empty, nor a cluster have a block with nothing to do.
    used = (0, 0) if shape.elastic else ((shape.m > 64) * shape.m // 2, (shape.n > 16) * (shape.n - 32))
    narrowest = shape.m, shape.n - shape.elastic * (ELASTIC_SPAN - 8)
    for cluster in elastic.CLUSTERS if shape.elastic else configs.CLUSTERS:
        least = [1 + max(x, y * (z - 1)) for x, y, z in zip(used, narrowest, cluster, strict=True)]
        way = Way._make((row, *cluster, 1, 0, *[shape.m, shape.n][axes], *least[axes], 0, 0, most_tiles))
        if shape.split == "cluster":
            for slices in range(2, MAX_CLUSTER // math.prod(cluster) + 1):
                blocks = blocks_at_once(gpu, slices * math.prod(cluster), shape.m == ATOM_ROWS)
                yield way._replace(slices=slices, least_steps=2 * slices, most_tiles=blocks / slices)
        elif shape.split == "kernel":
            for waves in [1] if shape.elastic else [0.5, 1, 2, 3]:
                # Fewer tiles fill one wave well enough.
                least_tiles = (waves > 1) * (gpu.processors + 1) / 3
                yield way._replace(fills=waves * gpu.processors, least_tiles=least_tiles)
        else:
            yield way
