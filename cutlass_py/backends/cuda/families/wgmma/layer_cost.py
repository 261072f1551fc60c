"""How long a linear layer takes by each of its kernels. Every count may be a column, with a row for each."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.cost import slowest
from ...common.gpu import Gpu
from .cost import operation_count
from .design import ATOM_ROWS, BOX_SIDE, cluster_size, exchange_bytes, is_mn_major, usable_processors


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 64 of K."""

    # What can bound a step.
    tensor_cores: float = 0.0206  # For each element of the tile.
    fetch_row: float = 0.216  # More for each of its rows.
    copy_row: float = 0.955
    latency: float = 1300
    issue: float = 157
    second_block: float = 1.35  # How much more a processor issues with two blocks.

    # A tile.
    tile: float = 106
    column: float = 8.05  # Of the epilogue of 64 rows.
    operation: float = 0.2
    hidden: float = 0.245  # The share of that which ping-pong leaves exposed.

    # Memory, relative to its best rate, and L2.
    weights: float = 0.918
    padding: float = 0.197  # The share that reaches memory of the columns that a box of B overhangs.
    rows: float = 2.5
    outputs: float = 2.9
    unpaired: float = 0.2  # Processors share memory in pairs, so a pair with two blocks falls behind.
    l2_bytes: float = 9310  # In a nanosecond.
    l2_rows: float = 0.488

    # The whole kernel.
    start: float = 1840
    cluster: float = 48
    slice: float = 16
    exchanged_byte: float = 0.0328
    late_split: float = 57  # A split kernel's blocks that cannot start until the last kernel's have ended.
    idle: float = 0.152  # The share of a wave's idle part that the rest gain, as power limits the clock.
    drift: float = 0.269  # How far the waves run into one another.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 9.67
    memory_sharpness: float = 3.98
    wave_sharpness: float = 6.41


class Option(NamedTuple):
    """What the model needs of a configuration, whatever the sizes."""

    tile_m: Any
    tile_n: Any
    cluster_m: Any
    cluster_n: Any
    slices: Any
    stages: Any
    atoms: Any
    ping_pong: Any
    is_split: Any
    is_lone: Any
    """Whether it has one consumer, and so leaves room for a second block."""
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
            atoms=config.warp.m // ATOM_ROWS,
            ping_pong=config.ping_pong,
            is_split=config.cluster_split,
            is_lone=config.tile.m == ATOM_ROWS and not config.ping_pong,
            cluster_blocks=cluster_size(config),
            processors=usable_processors(gpu, cluster_size(config)),
            exchanged_bytes=exchange_bytes(config),
        )


class Counts(NamedTuple):
    option: Option
    steps: Any
    multiplied_rows: Any
    copied_rows: Any
    padding: Any
    is_doubled: Any
    """Whether two blocks share each processor."""
    operations: int
    blocks: Any
    waves: Any
    last_wave: Any
    idle: Any
    unpaired: Any
    late: Any
    l2_rows: Any
    l2_weights: Any
    rows: float
    """This and the next two are nanoseconds at memory's best rate."""
    weights: float
    outputs: float

    def weigh(self, w: Weights = Weights()) -> Any:
        x = self.option
        step = slowest(
            w.step_sharpness,
            self.multiplied_rows * (w.tensor_cores * x.tile_n + w.fetch_row),
            w.copy_row * self.copied_rows,
            w.latency / (x.stages * (1 + self.is_doubled)),
            w.issue / (1 + w.second_block * self.is_doubled),
        )
        epilogue = (w.column + w.operation * self.operations) * x.tile_n * x.atoms
        tile = self.steps * step + w.tile + epilogue * (1 - (1 - w.hidden) * x.ping_pong)

        memory = w.weights * self.weights * (1 + w.padding * self.padding)
        memory += w.rows * self.rows + w.outputs * self.outputs
        l2 = (w.l2_rows * self.l2_rows + self.l2_weights) / w.l2_bytes
        loads = slowest(w.memory_sharpness, memory * (1 + w.unpaired * self.unpaired), l2)

        # Waves in step each wait for their own loads. Waves that have drifted share them out.
        last, share = tile * (1 - w.idle * self.idle), loads / self.blocks
        in_step = (self.waves - 1) * slowest(w.wave_sharpness, tile, share * x.processors)
        in_step += slowest(w.wave_sharpness, last, share * self.last_wave)
        drifted = slowest(w.wave_sharpness, (self.waves - 1) * tile + last, loads)

        start = w.start + w.cluster * (x.cluster_blocks > 1) + w.exchanged_byte * x.exchanged_bytes
        start += (x.slices > 1) * (w.slice * x.slices + w.late_split * self.late)
        return (start + in_step + w.drift * (drifted - in_step)) / 1000


def count(problem: Problem, x: Option, gpu: Gpu) -> Counts:
    m, n, depth = problem.m, problem.n, 2.0 * problem.k
    down, across = np.ceil(m / x.tile_m), np.ceil(n / x.tile_n)
    rows, columns = np.ceil(down / x.cluster_m), np.ceil(across / x.cluster_n)
    blocks, busy, pairs = rows * columns * x.cluster_blocks, down * across * x.slices, gpu.processors // 2
    waves = np.ceil(blocks / x.processors)
    last_wave = blocks - (waves - 1) * x.processors
    padding = -x.tile_n % BOX_SIDE if is_mn_major(problem.b.transposed()) else 0
    nanoseconds = 1000 / gpu.bytes_per_microsecond
    return Counts(
        x,
        steps=np.ceil(problem.k / 64 / x.slices),
        multiplied_rows=np.minimum(x.tile_m, m + -m % ATOM_ROWS),
        copied_rows=np.minimum(x.tile_m, m) + x.tile_n + padding,
        padding=padding / x.tile_n,
        is_doubled=x.is_lone * (waves > 1),
        operations=operation_count(problem),
        blocks=blocks,
        waves=waves,
        last_wave=last_wave,
        idle=1 - last_wave / gpu.processors,
        unpaired=-busy % pairs / busy,
        late=np.minimum(np.maximum(2 - x.processors * (1 + x.is_lone) / blocks, 0), 1),
        l2_rows=depth * m * columns,
        l2_weights=depth * n * rows * (1 + padding / x.tile_n),
        rows=depth * m * nanoseconds,
        weights=depth * n * nanoseconds,
        outputs=2 * m * n * nanoseconds,
    )
