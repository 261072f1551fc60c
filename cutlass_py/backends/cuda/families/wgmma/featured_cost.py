"""The time of a grouped, gated or scaled kernel, from the rates of the hardware."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div, round_up
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from .design import ATOM_ROWS, ROW_BYTES, cluster_size, promotes, usable_processors

_LAUNCH_MICROSECONDS = 2.5
_EXCHANGE_MICROSECONDS = 1.0
_L2_BYTES_PER_CLOCK = 44
"""That one processor receives while all the others load too."""
_OUTPUTS_PER_CLOCK = 16
_PROMOTION_CLOCKS = 150
"""For which a warpgroup's product waits and is added, while it starts no other."""
_OVERLAP = 6
"""How sharply the slower of memory and the processors decides; see `slowest`."""


class Counts(NamedTuple):
    clocks: Column
    """Of the busiest processor."""
    memory_microseconds: Column
    exchanges: Column

    def weigh(self, w: Any = None) -> Any:
        busy = slowest(_OVERLAP, self.clocks / CLOCKS_PER_MICROSECOND, self.memory_microseconds)
        return _LAUNCH_MICROSECONDS + _EXCHANGE_MICROSECONDS * self.exchanges + busy


def count(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Counts:
    """`configs` may be columns. The host cannot know the groups' sizes, and takes them to vary moderately."""
    tile, (cluster_m, cluster_n) = configs.tile, configs.cluster
    axis = problem.groups and problem.groups.axis
    sizes = {"m": problem.m << bool(problem.a.up), "n": problem.n << bool(problem.b.up), "k": problem.k}
    matrices = problem.batch_count
    if axis:
        matrices = matrices if axis == "k" else min(matrices, sizes[axis])
        sizes[axis] /= matrices
    m, n, k = sizes.values()

    def pieces(name: str, size: Column) -> Column:
        """A group's last piece is half empty on average."""
        return np.maximum(sizes[name] / size + 0.5, 1) if name == axis else ceil_div(sizes[name], size)

    down, across = pieces("m", tile.m * cluster_m), pieces("n", tile.n * cluster_n)
    steps = pieces("k", tile.k * configs.split_k)
    # Rows past the edge are not loaded, and a warpgroup that has only those does not multiply.
    rows, columns = np.minimum(tile.m, m / down), np.minimum(tile.n, n / across)
    atoms = (
        pieces("m", configs.warp.m) * configs.warp.m / down if axis == "m" else round_up(rows, configs.warp.m)
    )
    atoms = atoms / ATOM_ROWS
    width = np.minimum(tile.n, columns + tile.n / 16) if axis == "n" else tile.n

    # An instruction that is narrower than an atom is high waits for shared memory.
    multiplying = atoms * np.maximum(2 * width, ATOM_ROWS + width)
    if promotes(problem):
        alone = (2 * width + _PROMOTION_CLOCKS * tile.n / configs.instruction.n) * configs.warp.m / ATOM_ROWS
        multiplying = np.maximum(multiplying, alone)
    loading = (rows / cluster_n + columns / cluster_m) * ROW_BYTES / _L2_BYTES_PER_CLOCK
    writing = rows * columns / _OUTPUTS_PER_CLOCK * np.where(configs.ping_pong, 0.25, 1)

    blocks = cluster_size(configs)
    waves = matrices * down * across / (usable_processors(gpu, blocks) // blocks)
    waves = np.maximum(waves + 0.5, 1) if axis else np.ceil(waves)
    clocks = waves * (steps * slowest(_OVERLAP, multiplying, loading) + writing)
    traffic = matrices * ((m + n) * k * problem.a.element.size + m * n * problem.d.element.size)
    return Counts(clocks, traffic / gpu.bytes_per_microsecond, configs.split_k > 1)
