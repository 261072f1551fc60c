"""The time of a grouped, gated or scaled kernel. Its rates are set by hand, not fitted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div, round_up
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from .design import ATOM_ROWS, ROW_BYTES, cluster_size, consumer_count, promotes, usable_processors

_LAUNCH_MICROSECONDS = 2.5
_EXCHANGE_MICROSECONDS, _SLICE_MICROSECONDS = 0.5, 0.25
_L2_BYTES_PER_CLOCK = 64
"""That one processor receives while all the others load too."""
_LOADING_POWER = 0.15
"""The share of its clocks that loading costs even when it is hidden, since power limits the card."""
_LATENCY_CLOCKS = 1500
"""From a stage's release until it is full again."""
_BOX_CLOCKS = 120
"""For the producer to ask TMA for one box."""
_WAIT_CLOCKS = 90
"""For which a warpgroup that promotes waits: for each stage, and for each product."""
_PROMOTED_COLUMN_CLOCKS = 2.7
"""To multiply one column of an atom, and then add it to the sums."""
_OUTPUTS_PER_CLOCK, _GATED_OUTPUTS_PER_CLOCK = 16, 5
_OVERLAP = 6
"""How sharply the slowest of several things that overlap decides; see `slowest`."""


class Counts(NamedTuple):
    clocks: Column
    """Of the busiest processor."""
    memory_microseconds: Column
    slices: Column

    def weigh(self, w: Any = None) -> Any:
        busy = slowest(_OVERLAP, self.clocks / CLOCKS_PER_MICROSECOND, self.memory_microseconds)
        exchange = (self.slices > 1) * (_EXCHANGE_MICROSECONDS + _SLICE_MICROSECONDS * self.slices)
        return _LAUNCH_MICROSECONDS + exchange + busy


def count(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Counts:
    """`configs` may be columns. The host cannot know the groups' sizes, and takes them to vary moderately."""
    tile, (cluster_m, cluster_n) = configs.tile, configs.cluster
    axis = problem.groups and problem.groups.axis
    extents = problem.m << bool(problem.a.up), problem.n << bool(problem.b.up), problem.k
    sizes: dict[str, Column] = dict(zip("mnk", extents, strict=True))
    matrices = problem.batch_count
    if axis:
        matrices = matrices if axis == "k" else min(matrices, sizes[axis])
        sizes[axis] /= matrices
    m, n, k = sizes.values()

    def pieces(name: str, size: Column) -> Column:
        """A group's last piece is half empty on average."""
        return np.maximum(sizes[name] / size + 0.5, 1) if name == axis else ceil_div(sizes[name], size)

    down, across = pieces("m", tile.m * cluster_m), pieces("n", tile.n * cluster_n)
    # Rows past the edge are not loaded, and a warpgroup that has only those does not multiply.
    rows, columns = np.minimum(tile.m, m / down), np.minimum(tile.n, n / across)
    warp_m = configs.warp.m
    height = pieces("m", warp_m) * warp_m / down if axis == "m" else round_up(rows, warp_m)

    # Two blocks of a lone consumer share a processor, if there are too many for one each.
    blocks, clusters = cluster_size(configs), matrices * down * across
    processors = usable_processors(gpu, blocks)
    resident = 1 + (consumer_count(configs) == 1) * (clusters * blocks > processors)
    waves = clusters / (resident * processors // blocks)
    waves = np.maximum(waves + 0.5, 1) if axis else np.ceil(waves)

    step = _step_clocks(problem, configs, rows, columns, height, resident)
    is_gated = problem.a.up or problem.b.up
    writing = rows * columns / (2 * _GATED_OUTPUTS_PER_CLOCK if is_gated else _OUTPUTS_PER_CLOCK)
    # Ping-pong hides every epilogue but the last, and so do the deferred stores of groups along K.
    writing = writing * np.where(configs.ping_pong | (axis == "k"), 1, waves)
    clocks = waves * pieces("k", tile.k * configs.split_k) * step + writing
    traffic = matrices * ((m + n) * k * problem.a.element.size + m * n * problem.d.element.size)
    return Counts(clocks, traffic / gpu.bytes_per_microsecond, configs.split_k)


def _step_clocks(
    problem: Problem, configs: KernelConfig, rows: Column, columns: Column, height: Column, resident: Column
) -> Column:
    """Of one step over K, in which each of the `resident` blocks loads `rows`, and multiplies `height`."""
    tile, (cluster_m, cluster_n) = configs.tile, configs.cluster
    width, boxes = tile.n, 2 + bool(problem.a.up or problem.b.up)
    if problem.groups and problem.groups.axis == "n":
        width, boxes = np.minimum(tile.n, columns + 8), boxes - 1 + ceil_div(4 * columns, tile.n) / cluster_m

    # An instruction that is narrower than an atom is high waits for shared memory.
    multiplying = resident * height / ATOM_ROWS * np.maximum(2 * width, ATOM_ROWS + width)
    loading = resident * (rows / cluster_n + columns / cluster_m) * ROW_BYTES / _L2_BYTES_PER_CLOCK
    atom = _PROMOTED_COLUMN_CLOCKS * width + _WAIT_CLOCKS * tile.n / configs.instruction.n
    promoting = promotes(problem) * (_WAIT_CLOCKS + atom * configs.warp.m / ATOM_ROWS)
    refilling = _LATENCY_CLOCKS / (configs.stages - 1)
    return (
        slowest(_OVERLAP, multiplying, loading, promoting, _BOX_CLOCKS * boxes, refilling)
        + _LOADING_POWER * loading
    )
