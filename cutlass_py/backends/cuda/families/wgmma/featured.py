"""The kernels of grouped, gated and scaled products: a few for each kind, at any size."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....problem import PLAIN, KernelConfig, Mnk, Operand, Problem, replaced
from ...common.columns import stack
from ...common.family import Planner
from ...common.gpu import Gpu
from ...common.kernel import Kernel
from ...common.scheduler import slice_counts
from . import codes, featured_cost, weight_only, weight_only_cost
from .build import Build
from .design import (
    MAX_CLUSTER,
    MAX_STAGES,
    ROW_BYTES,
    WARPGROUP_WARPS,
    cluster_size,
    consumer_count,
    design,
    instruction_shape,
    is_loadable,
    promotes,
    scale_bytes,
    stage_bytes,
    warpgroup_shape,
)
from .features import cut_refusal, loads_gate, scale_blocks
from .layers import bucket, has_layer_sizes
from .limits import config_refusal, half, refusal

_BARRIERS_BYTES = 320
"""Room for an elastic kernel's barriers of unused stages, or those of an exchange."""


class Shape(NamedTuple):
    """A tile, in which a gate and its partner both count, and what its kernel does with it."""

    m: int
    n: int
    ping_pong: bool = False
    splits: bool = False
    elastic: bool = False
    """Whether it is of the transposed product, in which each tile is as wide as its group needs."""


_SPLIT = Shape(64, 64, splits=True), Shape(128, 128, splits=True)
_GATED = (
    Shape(128, 256),
    Shape(128, 224),
    Shape(128, 192, ping_pong=True),
    Shape(64, 128, ping_pong=True),
    *_SPLIT,
)
_PROMOTED = (
    *(Shape(128, n) for n in (256, 192, 128)),
    *(Shape(m, n, splits=True) for m, n in ((64, 128), (128, 64))),
    *_SPLIT,
)
_DEPTH_GROUPS = Shape(128, 256), Shape(128, 128, ping_pong=True)
_ROW_GROUPS = Shape(128, 256), Shape(128, 128), Shape(64, 128)
_PING_PONG_GROUPS, _FEW_ROWS = Shape(128, 192, ping_pong=True, elastic=True), Shape(128, 64, elastic=True)
_COLUMN_GROUPS = Shape(128, 256, elastic=True), _PING_PONG_GROUPS, _FEW_ROWS
_GATED_GROUPS = Shape(256, 128, elastic=True), _PING_PONG_GROUPS
_PROMOTED_GROUPS = Shape(128, 192, elastic=True), _FEW_ROWS


def serves(problem: Problem) -> bool:
    """Whether it has groups, a gate or scales, or is an fp8 layer with its scales in the epilogue."""
    return not problem.is_ordinary or (
        promotes(problem)
        and has_layer_sizes(problem)
        and any(not x.strides[3] for x in problem.sources)
        and not any(all(x.strides[2:]) for x in problem.sources)
        and _needs_no_pass(problem)
    )


def kernels(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """A configuration of each kernel on `problem`'s list. It is empty if none of them can run it."""
    return [x for x in _options(_of_any_m(problem), gpu).configs if cluster_size(x) == 1]


def ranking(problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
    """Every way to launch those kernels and its microseconds, the fastest first."""
    return _options(_of_any_m(problem), gpu).ranking(bucket(problem.m))


def planner(
    problem: Problem, gpu: Gpu, build: Callable[[Problem, KernelConfig, Gpu], Build]
) -> Planner | None:
    """None if a route would add a pass."""
    options, transposed = _options(_of_any_m(problem), gpu), problem.transposed().normalized()
    if not options.configs or not _needs_no_pass(problem):
        return None
    best = functools.lru_cache(maxsize=1024)(lambda m: next(options.ranking(m))[1])
    built = functools.cache(lambda x: build(transposed if x.transposed else problem, x, gpu))

    def plan(m: int) -> tuple[KernelConfig, Kernel]:
        config = best(bucket(m))
        sized = replaced(transposed, n=m) if config.transposed else replaced(problem, m=m)
        return config, built(config).kernel(sized, config, gpu)

    return plan


def configure(
    problem: Problem, gpu: Gpu, shape: Shape, cluster: tuple[int, int] = (1, 1), slices: int = 1
) -> KernelConfig:
    """With as many stages as fit."""
    problem = problem.transposed().normalized() if shape.elastic else problem
    tile = Mnk(shape.m, shape.n, ROW_BYTES // problem.a.element.size)
    config = KernelConfig(
        "wgmma",
        tile,
        warpgroup_shape(tile, shape.ping_pong),
        instruction_shape(problem, tile),
        MAX_STAGES,
        cluster,
        slices,
        ping_pong=shape.ping_pong,
        transposed=shape.elastic,
        cluster_split=shape.splits,
        elastic=shape.elastic,
    )
    # A lone consumer leaves room for a second block.
    consumers = consumer_count(config)
    room = (gpu.shared_bytes if consumers > 1 else half(gpu)) - _BARRIERS_BYTES
    room -= WARPGROUP_WARPS * consumers * design(problem, config).store.least_bytes
    stages = room // (stage_bytes(problem, tile) + scale_bytes(problem, tile))
    return replaced(config, stages=min(stages, MAX_STAGES))


class _Options:
    """Each listed kernel, in each cluster and with each number of slices that it can have."""

    _count: Callable[[Problem, KernelConfig, Gpu], featured_cost.Counts | weight_only_cost.Counts]

    def __init__(self, problem: Problem, gpu: Gpu) -> None:
        self._problem, self._transposed, self._gpu = problem, problem.transposed().normalized(), gpu
        if weight_only.is_weight_only(problem):
            self.configs, self._count = weight_only.launches(problem, gpu), weight_only_cost.count
        else:
            lists = ([x for shape in each for x in self._launches(shape)] for each in _lists(problem, gpu))
            self.configs, self._count = next(filter(None, lists), []), featured_cost.count
        self._columns = stack(self.configs) if self.configs else None

    def ranking(self, m: int) -> Iterator[tuple[float, KernelConfig]]:
        if self._columns is None:
            return
        is_transposed = self.configs[0].transposed
        problem = replaced(self._transposed, n=m) if is_transposed else replaced(self._problem, m=m)
        times = self._count(problem, self._columns, self._gpu).weigh()
        for index in times.argsort(kind="stable"):
            yield float(times[index]), self.configs[index]

    def _launches(self, shape: Shape) -> Iterator[KernelConfig]:
        problem, lone = self._problem, configure(self._problem, self._gpu, shape)
        oriented = self._transposed if shape.elastic else problem
        most = MAX_CLUSTER if shape.splits and not problem.batch_invariant else 1
        # Narrow tiles lose more by waiting for one another than they save by sharing A.
        clusters = [(1, 1), (2, 1)] + [(1, 2)] * (shape.n > 64)
        for slices in slice_counts(problem.k, lone, most):
            for cluster in clusters:
                config = replaced(lone, cluster=cluster, split_k=slices)
                if not config_refusal(oriented, config):
                    yield config


_options = functools.lru_cache(maxsize=256)(_Options)


def _lists(problem: Problem, gpu: Gpu) -> list[tuple[Shape, ...]]:
    """The lists that may suit `problem`. The first is taken that has a kernel which can run it."""
    is_scaled = problem.a.scale or problem.b.scale
    if problem.is_empty or not problem.k or refusal(problem, gpu):
        return []
    if (is_scaled and not scale_blocks(problem)) or problem.a.up or not loads_gate(problem):
        return []
    if not problem.groups:
        return [_PROMOTED if promotes(problem) else _GATED]
    if problem.groups.axis != "m":
        return [_DEPTH_GROUPS] if problem.groups.axis == "k" and not problem.batch_invariant else []
    ungated = _PROMOTED_GROUPS if promotes(problem) else _COLUMN_GROUPS
    return [_GATED_GROUPS if problem.b.up else ungated, _ROW_GROUPS]


def _of_any_m(problem: Problem) -> Problem:
    return replaced(problem, m=min(problem.m, 2))


def _needs_no_pass(problem: Problem) -> bool:
    """At any M, which rules out an operand whose columns are contiguous but for a scale of each row."""
    a, b = problem.a, problem.b.transposed()
    is_weight_only = weight_only.is_weight_only(problem)

    def loads(factor: Operand, extent: int, k: int) -> bool:
        is_codes = is_weight_only and factor.scale
        return codes.lies_in_place(factor, extent) if is_codes else is_loadable(factor, extent, k)

    factors = [(a, problem.m), *((x, problem.n) for x in (b, b.up) if x)]
    return (
        all(operand.encoding == PLAIN for _, operand, _ in problem.operands())
        and all(loads(*factor, problem.k) for factor in factors)
        and (problem.m == 1 or all(x.strides[2] > 1 for x in (a, problem.d)))
        and not cut_refusal(problem)
        and not (is_weight_only and a.scale)
    )
