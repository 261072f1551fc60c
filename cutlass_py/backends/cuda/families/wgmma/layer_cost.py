"""How long a linear layer takes by each of its kernels. Every count may be a column, with a row for each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .....core.integers import round_up
from ....problem import KernelConfig, Problem
from ...common.cost import slowest
from ...common.gpu import Gpu
from .cost import operation_count
from .design import (
    ATOM_ROWS,
    BOX_SIDE,
    cluster_size,
    exchange_bytes,
    is_mn_major,
    usable_processors,
)


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 64 of K."""

    # What can bound a step.
    tensor_cores: float = 0.0209  # For each element of the tile.
    fetch_row: float = 0.297  # More for each of its rows.
    copy_row: float = 1.07
    contended_row: float = 0.454  # More for a row of weights that other clusters want too, on a full card.
    l2_row: float = 1.54  # For each that a block asks of L2, on a full card.
    latency: float = 1330
    shared_latency: float = 116  # More, if blocks share their loads and so wait for each other.
    issue: float = 164  # Unless a second block fills the gaps.

    # The epilogue of a tile's column, unless ping-pong hides it.
    column: float = 4.36
    operation: float = 0.156

    # What a byte costs, relative to the best rate of memory.
    weights: float = 0.943
    padding: float = 0.298  # More, for the columns by which a box of the weights overhangs its tile.
    weight_reread: float = 0.151  # More, for each doubling of the clusters that read it.
    rows: float = 1.84
    row_reread: float = 0.226
    outputs: float = 1.77
    unpaired: float = 0.225  # Processors come in pairs, and a pair that has more blocks falls behind.

    # The whole kernel.
    start: float = 2000
    cluster: float = 37.3
    exchanged_byte: float = 0.0389
    doubled_slice: float = 31.1  # For each slice of K, with two blocks a processor.
    idle: float = 0.161  # The share of a wave's idle part that the rest gain, as power limits the clock.
    drift: float = 0.361  # How far the waves run into one another.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 10.3
    wave_sharpness: float = 6.27


class Option(NamedTuple):
    """What the model needs of a configuration, whatever the sizes."""

    tile_m: Any
    tile_n: Any
    cluster_m: Any
    cluster_n: Any
    slices: Any
    stages: Any
    ping_pong: Any
    is_split: Any
    is_lone: Any
    """Whether it has one consumer, and so leaves room for a second block."""
    shares_loads: Any
    cluster_blocks: Any
    processors: Any
    exchanged_bytes: Any

    @classmethod
    def of(cls, config: KernelConfig, gpu: Gpu) -> Option:
        return cls(
            *config.tile[:2],
            *config.cluster,
            slices=config.split_k,
            stages=config.stages,
            ping_pong=config.ping_pong,
            is_split=config.cluster_split,
            is_lone=config.tile.m == ATOM_ROWS and not config.ping_pong,
            shares_loads=config.cluster != (1, 1),
            cluster_blocks=cluster_size(config),
            processors=usable_processors(gpu, cluster_size(config)),
            exchanged_bytes=exchange_bytes(config),
        )


class Counts(NamedTuple):
    option: Option
    steps: Any
    multiplied_rows: Any
    copied_rows: Any
    contended_rows: Any
    l2_rows: Any
    operations: int

    blocks: Any
    waves: Any
    last_wave: Any
    idle: Any
    unpaired: Any
    is_doubled: Any
    """Whether two blocks share each processor."""

    rows: float
    """This and the next two are nanoseconds at memory's best rate."""
    weights: float
    outputs: float
    padding: Any
    row_rereads: Any
    weight_rereads: Any

    def weigh(self, w: Weights = Weights()) -> Any:
        x = self.option
        step = slowest(
            w.step_sharpness,
            self.multiplied_rows * (w.tensor_cores * x.tile_n + w.fetch_row),
            w.copy_row * self.copied_rows + w.contended_row * self.contended_rows,
            (w.latency + w.shared_latency * x.shares_loads) / (x.stages * (1 + self.is_doubled)),
            w.l2_row * self.l2_rows,
            w.issue * (1 - self.is_doubled),
        )
        tile = self.steps * step + (w.column + w.operation * self.operations) * x.tile_n * (1 - x.ping_pong)

        memory = self.weights * (w.weights + w.padding * self.padding + w.weight_reread * self.weight_rereads)
        memory += self.rows * (w.rows + w.row_reread * self.row_rereads) + w.outputs * self.outputs
        memory *= 1 + w.unpaired * self.unpaired

        # Waves in step each wait for their own loads. Waves that have drifted share them out.
        last, share = tile * (1 - w.idle * self.idle), memory / self.blocks
        in_step = (self.waves - 1) * slowest(w.wave_sharpness, tile, share * x.processors)
        in_step += slowest(w.wave_sharpness, last, share * self.last_wave)
        drifted = slowest(w.wave_sharpness, (self.waves - 1) * tile + last, memory)

        start = w.start + w.cluster * (x.cluster_blocks > 1) + w.exchanged_byte * x.exchanged_bytes
        start += w.doubled_slice * x.slices * self.is_doubled
        return (start + in_step + w.drift * (drifted - in_step)) / 1000


def count(problem: Problem, x: Option, gpu: Gpu) -> Counts:
    m, n, k, nanoseconds = problem.m, problem.n, problem.k, 2000 / gpu.bytes_per_microsecond  # An element's.
    down, across = np.ceil(m / x.tile_m), np.ceil(n / x.tile_n)
    rows, columns = np.ceil(down / x.cluster_m), np.ceil(across / x.cluster_n)
    blocks, busy = rows * columns * x.cluster_blocks, down * across * x.slices
    waves = np.ceil(blocks / x.processors)
    last_wave = blocks - (waves - 1) * x.processors
    padding = -x.tile_n % BOX_SIDE if is_mn_major(problem.b.transposed()) else 0
    own_weights, fullness = (x.tile_n + padding) / x.cluster_m, blocks / (waves * gpu.processors)
    return Counts(
        x,
        steps=np.ceil(k / 64 / x.slices),
        multiplied_rows=np.minimum(x.tile_m, round_up(m, ATOM_ROWS)),
        copied_rows=np.minimum(x.tile_m, m) + x.tile_n + padding,
        contended_rows=(rows > 1) * own_weights * fullness,
        l2_rows=(np.minimum(x.tile_m, m) / x.cluster_n + own_weights) * fullness,
        operations=operation_count(problem),
        blocks=blocks,
        waves=waves,
        last_wave=last_wave,
        idle=1 - last_wave / gpu.processors,
        unpaired=-busy % (gpu.processors / 2) / busy,
        is_doubled=x.is_lone * (waves > 1),
        rows=m * k * nanoseconds,
        weights=n * k * nanoseconds,
        outputs=m * n * nanoseconds,
        padding=padding / x.tile_n,
        row_rereads=np.log2(columns),
        weight_rereads=np.log2(rows),
    )
