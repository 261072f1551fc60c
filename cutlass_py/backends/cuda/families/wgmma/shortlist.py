"""The few kernels that serve all linear layers, in every way that each can be launched."""

from __future__ import annotations

import functools

import numpy as np

from .....core import elements as e
from ....expression import ACCUMULATOR, Epilogue
from ....problem import KernelConfig, Mnk, Operand, Problem
from ...common.columns import Column
from ...common.gpu import Gpu
from . import elastic
from .configs import CLUSTERS, configure
from .design import MAX_CLUSTER
from .layer_cost import Option
from .limits import config_refusal

# Tiles' M and N. On the recorded layers, the best of these averages within 1% of the best of all.
# With the six of a gate, a model has 24 kernels to compile.
_PLAIN = (128, 96), (128, 256)
_PING_PONG = (64, 64), (64, 96)
_SPLIT = (64, 32), (64, 64), (64, 96), (128, 64)
_ELASTIC = [x for x in elastic.TILES if x not in ((256, 192, False), (64, 64, True))]


class Shortlist:
    """For the layers of one order of B and one number of sources."""

    def __init__(self, is_b_mn_major: bool, source_count: int, gpu: Gpu) -> None:
        size = 512
        rows, row = Operand(e.half_t, (0, 0, size, 1)), Operand(e.half_t, (0, 0, 0, 1))
        b, epilogue = rows if is_b_mn_major else rows.transposed(), Epilogue(ACCUMULATOR, e.float32)
        layer = Problem(size, size, size, (1, 1), rows, b, rows, (row,) * source_count, e.float32, epilogue)
        fixed = [
            configure(
                layer, gpu, Mnk(*tile, 64), tiles is _PING_PONG, False, slices, tiles is _SPLIT, cluster
            )
            for tiles in (_PLAIN, _PING_PONG, _SPLIT)
            for tile in tiles
            for slices in range(1, 1 + (MAX_CLUSTER if tiles is _SPLIT else 1))
            for cluster in CLUSTERS
        ]
        self._transposed, self._gpu = layer.transposed(), gpu
        launches = [elastic.Launch(*tile, cluster) for tile in _ELASTIC for cluster in elastic.CLUSTERS]
        widest = [
            elastic.configure(self._transposed, gpu, Mnk(x.m, x.n, 64), x.ping_pong, x.cluster)
            for x in launches
        ]
        self.configs = widest + [config for config in fixed if not config_refusal(layer, config)]
        """The elastic ones come first, and at their widest."""
        self._fit = elastic.Fitter(launches, is_b_mn_major=False, is_b_aligned=True, gpu=gpu)
        self._options = Option(*np.array([Option.of(x, gpu) for x in self.configs], float).T.copy())
        self.config = functools.cache(self._config)

    def options(self, problem: Problem) -> Option:
        """`configs` as columns, with a row for each M of `problem`, which the elastic ones are fitted to."""
        m: Column = problem.m
        tile_m, stages = (x[None].repeat(len(m), 0) for x in (self._options.tile_m, self._options.stages))
        first = ..., slice(len(self._fit))
        tile_m[first], stages[first], _ = self._fit(problem.n, m[..., None], 1)
        return self._options._replace(tile_m=tile_m, stages=stages)

    def _config(self, index: int, tile_m: float) -> KernelConfig:
        """The configuration of one of `options`."""
        x = self.configs[index]
        if not x.elastic:
            return x
        return elastic.configure(
            self._transposed, self._gpu, x.tile._replace(n=int(tile_m)), x.ping_pong, x.cluster
        )
