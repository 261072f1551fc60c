"""The `wgmma` kernels for plain products."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Literal, NamedTuple

import numpy as np

from ....problem import KernelConfig, Mnk, Problem, UnsupportedError
from ...common.codegen import widest_access
from ...common.columns import Column, ceil_div
from ...common.gpu import Gpu
from ...common.tables import Table
from . import elastic
from .cost import Traits
from .design import (
    ATOM_ROWS,
    MAX_STAGES,
    ROW_BYTES,
    ROW_STORE_BYTES,
    STEP_INSTRUCTIONS,
    WARPGROUP_WARPS,
    is_addressable,
    is_mn_major,
    promotes,
    stage_bytes,
    store,
    warpgroup_shape,
)
from .hints import band, is_write_bound
from .limits import EXCHANGE_BARRIER_BYTES, config_refusal, half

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


class Shape(NamedTuple):
    """What tells one kernel from another."""

    m: int
    n: int
    ping_pong: bool
    transposed: bool
    elastic: bool
    split: Literal["", "kernel", "cluster"]
    """What adds the slices of K: a second kernel, or the cluster."""


@functools.cache
def shapes(size: int, is_promoted: bool) -> list[Shape]:
    """For factors whose elements have `size` bytes."""
    stretched = [
        Shape(m, n, ping_pong, True, True, split)
        for m, n, ping_pong in elastic.TILES * (size == 2)
        for split in ("", "kernel")
        if not (ping_pong and split)
    ]
    return stretched + [
        Shape(m, n, ping_pong, transposed, False, split)
        for transposed in (False, True)
        for m, n, ping_pong in (DOUBLE_TILES if size == 8 else TILES)
        if not (ping_pong and is_promoted and m > ATOM_ROWS) and not (transposed and n > 128)
        for split in ("", "kernel", "cluster")
        if not (ping_pong and split == "cluster")
    ]


def kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """A configuration of each of `shapes`."""
    size, turned = problem.a.element.size, problem.transposed().normalized()

    def of(x: Shape) -> KernelConfig:
        tile, slices = Mnk(x.m, x.n, ROW_BYTES // size), 1 + (x.split == "kernel")
        if x.elastic:
            return elastic.configure(turned, gpu, tile, x.ping_pong, (1, 1), slices)
        product = turned if x.transposed else problem
        return configure(product, gpu, tile, x.ping_pong, x.transposed, slices, x.split == "cluster", (1, 1))

    return [*map(of, shapes(size, promotes(problem)))]


def oriented(problem: Problem, config: KernelConfig) -> Problem:
    return problem.transposed().normalized() if config.transposed else problem


def traits(problem: Problem, config: KernelConfig, gpu: Gpu) -> Traits:
    product = oriented(problem, config)
    if reason := config_refusal(product, config):
        raise UnsupportedError(reason)
    return Traits.of(product, config, config.transposed)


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


def useful_stages(problem: Problem, table: Table) -> Column:
    """Where writing bounds a kernel, loads that run over a tile ahead slow it by up to a tenth."""
    tile, stages = table.configs.tile, table.configs.stages
    if problem.sources or not is_write_bound(problem):
        return stages
    steps = ceil_div(problem.k, tile.k)
    is_slowed = (tile.m * tile.n >= 128 * 128) & (table.layouts.tma_bytes > 0)
    return np.where(is_slowed, np.minimum(stages, steps + 1), stages)


def kind(problem: Problem) -> Hashable:
    """All that `kernels` and `traits` depend on in a problem."""
    a, b, d = problem.a, problem.b, problem.d
    types = a.element, b.element, d.element, problem.accumulator, problem.may_saturate
    # Transposed, any other D is stored from registers, or by an elastic kernel.
    is_turnable = d.strides[2] == 1 or 1 in (problem.m, problem.n)
    turned = _accesses(problem.transposed().normalized()) if is_turnable else None
    return *types, band(problem, stores_by_tma=True), _accesses(problem), turned


def _accesses(problem: Problem) -> Hashable:
    """How its operands are read and written. Any tile's store follows from those of the two widest."""
    m, n, d = problem.m, problem.n, problem.d
    sources = [
        (
            x.element,
            *(stride if stride in (0, 1) else 2 for stride in x.strides[2:]),
            widest_access(x, m, n) > 1,
        )
        for x in problem.sources
    ]
    stores = store(problem, _WIDEST[0]).by, store(problem, _WIDEST[1]).by, is_addressable(d) and n % 8 == 0
    return is_mn_major(problem.a), is_mn_major(problem.b.transposed()), *stores, *sources
