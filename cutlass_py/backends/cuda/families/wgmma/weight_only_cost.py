"""The time of a weight-only kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div
from ...common.cost import CLOCKS_PER_MICROSECOND, slowest
from ...common.gpu import Gpu
from .design import ATOM_ROWS, usable_processors


class Weights(NamedTuple):
    launch: float = 1.5
    """Microseconds, as are the next two."""
    block: float = 1
    exchange: float = 0.5
    step: float = 80
    """Clocks, as are the rest."""
    decoding: float = 24
    output: float = 0.05


class Counts(NamedTuple):
    """Of the busiest processor, but for memory's time."""

    blocks: Column
    exchanges: Column
    steps: Column
    instructions: Column
    width: Column
    outputs: Column
    memory_microseconds: Column

    def weigh(self, w: Weights = Weights()) -> Any:
        looping = self.steps * w.step + self.instructions * slowest(2, w.decoding, self.width / 2)
        busy = slowest(4, looping / CLOCKS_PER_MICROSECOND, self.memory_microseconds)
        writing = self.outputs * w.output / CLOCKS_PER_MICROSECOND
        return w.launch + self.blocks * w.block + self.exchanges * w.exchange + busy + writing


def count(problem: Problem, configs: KernelConfig, gpu: Gpu) -> Counts:
    """`problem` has the weights as A, and `configs` may be columns."""
    tile, slices = configs.tile, configs.split_k
    m, n, k, matrices = problem.m << bool(problem.a.up), problem.n, problem.k, problem.batch_count
    across, width = ceil_div(n, tile.n), tile.n
    if problem.groups:
        # A group's last tile is half empty on average.
        matrices = min(matrices, n)
        n /= matrices
        across = np.maximum(n / tile.n + 0.5, 1)
        width = np.minimum(tile.n, n / across + tile.n / 16)
    # Blocks start wherever the last kernel leaves room, so those that can share a processor may well do so.
    resident = 1 + (tile.m == configs.warp.m)
    blocks = matrices * ceil_div(m, tile.m) * across * slices
    waves = np.ceil(blocks / (resident * usable_processors(gpu, slices)))
    steps, atoms = waves * ceil_div(k, tile.k * slices), resident * tile.m / ATOM_ROWS
    traffic = matrices * (m * k * problem.a.element.bits / 8 + 2 * n * (k + m))
    return Counts(
        blocks=np.where(configs.cluster_split, waves, 1),
        exchanges=waves * (slices > 1),
        steps=steps,
        instructions=steps * atoms * tile.k / 16,
        width=width,
        outputs=waves * atoms * ATOM_ROWS * width,
        memory_microseconds=traffic / gpu.bytes_per_microsecond,
    )
