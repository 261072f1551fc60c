"""The kernels of weight-only products: a few for each kind of weights, at any number of tokens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....problem import KernelConfig, Mnk, Problem, replaced
from ...common.columns import stack
from ...common.gpu import Gpu
from ...common.scheduler import split_range
from .design import (
    ATOM_ROWS,
    ELASTIC_SPAN,
    MAX_CLUSTER,
    MAX_STAGES,
    WARPGROUP_WARPS,
    consumer_count,
    dequantizes,
    design,
    instruction_shape,
    stage_bytes,
    width_step,
)
from .limits import can_be_elastic, config_refusal, refusal
from .weight_only_cost import count

_RESERVED_BYTES = 1024
"""Of shared memory, which the system keeps for each block."""
_BARRIERS_BYTES = 320


class Shape(NamedTuple):
    """A tile of weights by tokens by K, in which a gate and its partner both count."""

    m: int
    n: int
    k: int
    atoms: int = 1
    """For each consumer."""
    resident: int = 1
    """Blocks that share a processor."""
    splits: bool = False
    elastic: bool = False


_FEW_TOKENS = (
    Shape(64, 8, 256, resident=3, splits=True),
    Shape(64, 16, 256, resident=3, splits=True),
    Shape(128, 32, 128, atoms=2, resident=2, splits=True),
    Shape(128, 64, 128, splits=True),
    Shape(128, 128, 64, splits=True),
)
_MANY_TOKENS = tuple(Shape(128, n, 64, elastic=True) for n in (128, 192, 256))
_GATED_FEW_TOKENS = (
    *(Shape(128, n, 128, atoms=2, resident=2, splits=True) for n in (8, 16, 32, 64)),
    Shape(256, 128, 64, atoms=2, splits=True),
)
_GATED_MANY_TOKENS = (Shape(256, 128, 64, atoms=2, elastic=True),)
_GROUPS = Shape(128, 64, 128, elastic=True), Shape(128, 256, 64, elastic=True)
_GATED_GROUPS = Shape(256, 64, 128, atoms=2, elastic=True), *_GATED_MANY_TOKENS


def is_weight_only(problem: Problem) -> bool:
    return dequantizes(_oriented(problem))


def configure(problem: Problem, gpu: Gpu, shape: Shape, sharers: int = 1, slices: int = 1) -> KernelConfig:
    """With as many stages as fit, in clusters of so many `sharers` of the same tokens."""
    oriented, tile = _oriented(problem), Mnk(*shape[:3])
    config = KernelConfig(
        "wgmma",
        tile,
        tile._replace(m=ATOM_ROWS * shape.atoms),
        instruction_shape(oriented, tile),
        MAX_STAGES,
        (sharers, 1),
        slices,
        transposed=oriented is not problem,
        cluster_split=shape.splits,
        elastic=shape.elastic,
    )
    room = (gpu.shared_bytes + _RESERVED_BYTES) // shape.resident - _RESERVED_BYTES - _BARRIERS_BYTES
    room -= WARPGROUP_WARPS * consumer_count(config) * design(oriented, config).store.least_bytes
    return replaced(config, stages=min(max(room // stage_bytes(oriented, tile), 2), MAX_STAGES))


class Options:
    """Each listed kernel, at each width, in each cluster and with each number of slices that it can have."""

    def __init__(self, problem: Problem, gpu: Gpu) -> None:
        self._problem, self._oriented, self._gpu = problem, _oriented(problem), gpu
        self.configs: list[KernelConfig] = []
        if not problem.is_empty and problem.k and not refusal(self._oriented, gpu):
            self.configs = [x for shape in _shapes(self._oriented) for x in self._launches(shape)]
        self._columns = stack(self.configs) if self.configs else None

    def ranking(self, m: int) -> Iterator[tuple[float, KernelConfig]]:
        if self._columns is None:
            return
        problem = replaced(self._oriented, **{"n" if self.configs[0].transposed else "m": m})
        times = count(problem, self._columns, self._gpu).weigh()
        for index in np.argsort(times, kind="stable"):
            yield float(times[index]), self.configs[index]

    def _launches(self, shape: Shape) -> Iterator[KernelConfig]:
        problem, widths = self._oriented, [shape.n]
        if shape.elastic and not problem.groups:
            step = width_step(problem, configure(self._problem, self._gpu, shape))
            widths = [*range(shape.n, shape.n - ELASTIC_SPAN, -step)]
        for n in widths:
            lone = configure(self._problem, self._gpu, shape._replace(n=n))
            # As in a route, no slice of K is left empty.
            counts = range(1, 1 + (MAX_CLUSTER if shape.splits else 1))
            for slices in sorted({split_range(problem.k, replaced(lone, split_k=x))[0] for x in counts}):
                configs = (replaced(lone, cluster=(sharers, 1), split_k=slices) for sharers in (1, 2))
                yield from (config for config in configs if not config_refusal(problem, config))


def _oriented(problem: Problem) -> Problem:
    """With the weights as A."""
    return problem.transposed().normalized() if problem.b.scale else problem


def _shapes(problem: Problem) -> tuple[Shape, ...]:
    if problem.groups:
        shapes = _GATED_GROUPS if problem.a.up else _GROUPS
    else:
        shapes = (*_GATED_FEW_TOKENS, *_GATED_MANY_TOKENS) if problem.a.up else (*_FEW_TOKENS, *_MANY_TOKENS)
    return shapes if can_be_elastic(problem) else tuple(shape._replace(elastic=False) for shape in shapes)
