"""The time of a weight-only kernel.

The constants are not fitted. They were set by hand from times on an H200, whose processors are an H100's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from .design import ATOM_ROWS, usable_processors

_BLOCK_MICROSECONDS = 2
"""To start and end a wave of blocks."""
_EXCHANGE_MICROSECONDS = 0.3
_DECODING_CLOCKS = {4: 40, 8: 48}
"""By the bits of a code, for one instruction's weights."""
_OUTPUTS_PER_CLOCK = 5


class Counts(NamedTuple):
    """Of the busiest processor, but for memory's time."""

    launches: Column
    exchanges: Column
    loop_clocks: Column
    outputs: Column
    memory_microseconds: Column

    def weigh(self, w: Any = None) -> Any:
        busy = slowest(4, self.loop_clocks / CLOCKS_PER_MICROSECOND, self.memory_microseconds)
        writing = self.outputs / _OUTPUTS_PER_CLOCK / CLOCKS_PER_MICROSECOND
        return _BLOCK_MICROSECONDS * self.launches + _EXCHANGE_MICROSECONDS * self.exchanges + busy + writing


def count(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Counts:
    """`problem` has the weights as A, and `configs` may be columns."""
    tile, slices, bits = configs.tile, configs.split_k, problem.a.element.bits
    m, n, k, matrices = problem.m << bool(problem.a.up), problem.n, problem.k, problem.batch_count
    across, width = ceil_div(n, tile.n), tile.n
    if problem.groups:
        # A group's last tile is half empty on average.
        matrices = min(matrices, n)
        n = ceil_div(n, matrices)
        across = np.maximum(n / tile.n + 0.5, 1)
        width = np.minimum(tile.n, n / across + tile.n / 16)
    # Blocks start wherever the last kernel leaves room, so those that can share a processor may well do so.
    resident = 1 + (tile.m == configs.warp.m)
    blocks = matrices * ceil_div(m, tile.m) * across * slices
    waves = np.ceil(blocks / (resident * usable_processors(gpu, slices)))
    rows, depth = waves * resident * tile.m, ceil_div(k, tile.k * slices) * tile.k
    instructions = rows / ATOM_ROWS * depth / configs.instruction.k
    return Counts(
        launches=np.where(configs.cluster_split, waves, 1),
        exchanges=waves * (slices > 1),
        loop_clocks=instructions * slowest(2, _DECODING_CLOCKS[bits], width / 2),
        outputs=rows * width,
        memory_microseconds=matrices * (m * k * bits / 8 + 2 * n * (k + m)) / gpu.bytes_per_microsecond,
    )
