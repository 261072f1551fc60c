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

# Tiles' M and N, and whether they play ping-pong. On the recorded layers, the best of these averages within
# 1% of the best of all. With the six of a gate, a model has 24 kernels to compile.
_TRANSPOSED = [x for x in elastic.TILES if x[0] < 256 and x != (64, 64, True)]
_UPRIGHT = (128, 128, False), (128, 256, False), (128, 192, True), (64, 64, True), (64, 128, True)
_SPLIT = (64, 32), (64, 64), (128, 64)
_PING_PONG = Mnk(64, 64, 64)


class Shortlist:
    """For the layers of one order of B and one number of sources."""

    def __init__(self, is_b_mn_major: bool, source_count: int, gpu: Gpu) -> None:
        size = 512
        rows, row = Operand(e.half_t, (0, 0, size, 1)), Operand(e.half_t, (0, 0, 0, 1))
        b, epilogue = rows if is_b_mn_major else rows.transposed(), Epilogue(ACCUMULATOR, e.float32)
        layer = Problem(size, size, size, (1, 1), rows, b, rows, (row,) * source_count, e.float32, epilogue)
        fixed = [configure(layer, gpu, _PING_PONG, True, False, 1, False, x) for x in CLUSTERS]
        fixed += [
            configure(layer, gpu, Mnk(*tile, 64), False, False, slices, True, cluster)
            for tile in _SPLIT
            for slices in range(1, MAX_CLUSTER + 1)
            for cluster in CLUSTERS
        ]
        self._products, self._gpu = (layer, layer.transposed()), gpu
        turned = [elastic.Launch(*tile, x) for tile in _TRANSPOSED for x in elastic.CLUSTERS]
        upright = [elastic.Launch(*tile, x, is_upright=True) for tile in _UPRIGHT for x in CLUSTERS]
        self._launches = turned + upright
        self.config = functools.cache(self._config)
        self.configs = [self.config(i, x.n) for i, x in enumerate(self._launches)]
        """The elastic ones come first, and at their widest."""
        self.configs += [config for config in fixed if not config_refusal(layer, config)]
        self._fit_m = elastic.Fitter(turned, is_b_mn_major=False, is_b_aligned=True, gpu=gpu)
        self._fit_n = elastic.Fitter(upright, is_b_mn_major, is_b_aligned=True, gpu=gpu)
        self._options = Option(*np.array([Option.of(x, gpu) for x in self.configs], float).T.copy())

    def options(self, problem: Problem) -> Option:
        """`configs` as columns, with a row for each M of `problem`, which the elastic ones are fitted to."""
        m: Column = problem.m
        x, turned = self._options, len(self._fit_m)
        tile_m, tile_n, stages = (each[None].repeat(len(m), 0) for each in (x.tile_m, x.tile_n, x.stages))
        first, second = (..., slice(turned)), (..., slice(turned, len(self._launches)))
        tile_m[first], stages[first], _ = self._fit_m(problem.n, m[..., None], 1)
        tile_n[second], stages[second], _ = self._fit_n(m[..., None], problem.n, 1)
        return x._replace(tile_m=tile_m, tile_n=tile_n, stages=stages)

    def _config(self, index: int, width: float) -> KernelConfig:
        """The configuration of one of `options`, whose tile's N is `width`."""
        if index >= len(self._launches):
            return self.configs[index]
        x = self._launches[index]
        product, tile = self._products[not x.is_upright], Mnk(x.m, int(width), 64)
        return elastic.configure(product, self._gpu, tile, x.ping_pong, x.cluster, is_upright=x.is_upright)
