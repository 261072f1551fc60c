"""What stands in for CUTLASS's stream-K swizzle: as many slices of K as share the work out best."""

from __future__ import annotations

import contextlib

from ...problem import KernelConfig, Problem, UnsupportedError, replaced
from ..common.gpu import Gpu
from ..common.scheduler import tile_count
from . import selection
from .route import Route

_WAVES = (0.5, 1, 2, 3, 4, 6, 8)
"""The blocks for each processor that slices may make."""


def balanced(problem: Problem, config: KernelConfig, gpu: Gpu) -> KernelConfig:
    """`config` with the `split_k` that its cost model expects to be fastest, which may be 1.

    The slices are added in order, so a result's bits depend only on the arguments and the GPU.
    """
    if problem.is_empty or not problem.k:
        return config
    problem, tile = problem.normalized(), config.tile
    tiles = tile_count(problem, *((tile.n, tile.m) if config.transposed else (tile.m, tile.n)))
    choices = {min(int(waves * gpu.processors / tiles), problem.k // (2 * tile.k)) for waves in _WAVES}
    times = {}
    for slices in sorted({1, *choices} - {0}):
        # A family without a cost model is left unsplit.
        with contextlib.suppress(UnsupportedError, NotImplementedError):
            selection.check(problem, choice := replaced(config, split_k=slices), gpu)
            times[choice] = Route(problem, choice).microseconds(gpu)
    return min(times, key=times.__getitem__, default=config)
