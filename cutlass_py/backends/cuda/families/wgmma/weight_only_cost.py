"""The time of a weight-only kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from .design import ATOM_ROWS, cluster_size, usable_processors


class Counts(NamedTuple):
    clocks: Column
    """Of the busiest processor."""
    memory_microseconds: Column
    exchanges: Column

    def weigh(self, w: Any = None) -> Any:
        busy = slowest(6, self.clocks / CLOCKS_PER_MICROSECOND, self.memory_microseconds)
        return 2.5 + self.exchanges + busy


def count(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Counts:
    """`problem` has the weights as A, and `configs` may be columns."""
    tile, sharers = configs.tile, configs.cluster[0]
    m, n, k, matrices = problem.m << bool(problem.a.up), problem.n, problem.k, problem.batch_count
    across, width = ceil_div(n, tile.n), tile.n
    if problem.groups:
        matrices = min(matrices, n)
        n /= matrices
        across = np.maximum(n / tile.n + 0.5, 1)
        width = np.minimum(tile.n, n / across + tile.n / 16)
    blocks = cluster_size(configs)
    clusters = matrices * ceil_div(m, tile.m * sharers) * across
    waves = np.ceil(clusters * blocks / usable_processors(gpu, blocks))
    depth = ceil_div(k, tile.k * configs.split_k) * tile.k
    multiplying = tile.m / ATOM_ROWS * np.maximum(width / 2 + 4, 24) / 16
    loading = (tile.m * problem.a.element.bits / 8 + 2 * np.minimum(n, width) / sharers) / 30
    writing = tile.m * width / np.where(configs.elastic, 16, 4)
    traffic = matrices * (m * k * problem.a.element.bits / 8 + 2 * n * (k + m))
    clocks = waves * (depth * slowest(6, multiplying, loading) + writing)
    return Counts(clocks, traffic / gpu.bytes_per_microsecond, configs.split_k > 1)
