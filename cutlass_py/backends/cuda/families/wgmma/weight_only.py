"""The kernels of weight-only products: a few for each kind of weights, at any number of tokens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....problem import KernelConfig, Mnk, Problem, replaced
from ...common.gpu import Gpu
from ...common.scheduler import slice_counts
from .design import (
    ATOM_ROWS,
    ELASTIC_SPAN,
    MAX_CLUSTER,
    MAX_STAGES,
    ROW_STORE_BYTES,
    WARPGROUP_WARPS,
    consumer_count,
    dequantizes,
    design,
    instruction_shape,
    stage_bytes,
    widest,
    width_step,
)
from .limits import can_be_elastic, config_refusal, half, refusal

_BARRIERS_BYTES = 384
_FEW_STAGES = 4


class Shape(NamedTuple):
    """A tile of weights by tokens, in which a gate and its partner both count."""

    m: int
    n: int
    atoms: int = 1
    """For each consumer."""
    splits: bool = False
    elastic: bool = False


_DENSE = (
    *(Shape(m, n, splits=True) for n in (16, 32, 64) for m in (64, 128, 192)),
    Shape(128, 128, splits=True),
    Shape(192, 128, splits=True),
    *(Shape(128, n, elastic=True) for n in (128, 192, 256)),
)
_GATED = (
    *(Shape(128, n, 2, splits=True) for n in (16, 32)),
    *(Shape(256, n, 2, splits=True) for n in (64, 128)),
    Shape(256, 128, 2, elastic=True),
)
_GROUPS = Shape(128, 64, elastic=True), Shape(128, 256, elastic=True)
_GATED_GROUPS = Shape(256, 64, 2, elastic=True), Shape(256, 128, 2, elastic=True)


def is_weight_only(problem: Problem) -> bool:
    return dequantizes(_oriented(problem))


def configure(problem: Problem, gpu: Gpu, shape: Shape, slices: int = 1) -> KernelConfig:
    """With the longest step over K of which a few stages fit, since each step costs a wait."""
    oriented = _oriented(problem)
    for depth in (128, 64) if problem.groups else (256, 128, 64):
        tile = Mnk(shape.m, shape.n, depth)
        config = KernelConfig(
            "wgmma",
            tile,
            tile._replace(m=ATOM_ROWS * shape.atoms),
            instruction_shape(oriented, tile),
            MAX_STAGES,
            split_k=slices,
            transposed=oriented is not problem,
            cluster_split=shape.splits,
            elastic=shape.elastic,
        )
        room = _ring_room(oriented, config, gpu)
        if room >= _FEW_STAGES * stage_bytes(oriented, widest(config).tile):
            break
    # A deeper ring of the longest steps is slower. But a lone consumer's must keep a third block out.
    most = _FEW_STAGES if depth == 256 and consumer_count(config) > 1 else MAX_STAGES
    return replaced(config, stages=min(room // stage_bytes(oriented, tile), most))


def _ring_room(problem: Problem, config: KernelConfig, gpu: Gpu) -> int:
    """A lone consumer leaves room for a second block."""
    store, consumers = design(problem, config).store, consumer_count(config)
    # Which of the other stores a kernel has depends on the number of tokens.
    staging = store.least_bytes if store.by in ("columns", "strips") else ROW_STORE_BYTES
    room = gpu.shared_bytes if consumers > 1 else half(gpu)
    return room - _BARRIERS_BYTES - WARPGROUP_WARPS * consumers * staging


def launches(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """Each listed kernel, at each width and with each number of slices that it can have."""
    oriented = _oriented(problem)
    if problem.is_empty or not problem.k or refusal(oriented, gpu):
        return []
    return [x for shape in _shapes(oriented) for x in _launches(problem, gpu, shape)]


def _launches(problem: Problem, gpu: Gpu, shape: Shape) -> Iterator[KernelConfig]:
    oriented, widths = _oriented(problem), [shape.n]
    if shape.elastic and not problem.groups:
        step = width_step(oriented, configure(problem, gpu, shape))
        widths = [*range(shape.n, shape.n - ELASTIC_SPAN, -step)]
    for n in widths:
        lone = configure(problem, gpu, shape._replace(n=n))
        for slices in slice_counts(problem.k, lone, MAX_CLUSTER if shape.splits else 1):
            if not config_refusal(oriented, config := replaced(lone, split_k=slices)):
                yield config


def _oriented(problem: Problem) -> Problem:
    """With the weights as A."""
    return problem.transposed().normalized() if problem.b.scale else problem


def _shapes(problem: Problem) -> tuple[Shape, ...]:
    shapes: tuple[Shape, ...]
    if problem.groups:
        shapes = _GATED_GROUPS if problem.a.up else _GROUPS
    else:
        shapes = _GATED if problem.a.up else _DENSE
    return shapes if can_be_elastic(problem) else tuple(shape._replace(elastic=False) for shape in shapes)
