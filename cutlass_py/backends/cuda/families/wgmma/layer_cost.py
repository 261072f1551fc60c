"""How long a linear layer takes by each of its kernels. Every count may be a column, with a row for each."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import round_up
from ...common.correction import Correction
from ...common.cost import slowest
from ...common.gpu import Gpu
from .cost import operation_count
from .design import (
    ATOM_ROWS,
    BOX_SIDE,
    blocks_at_once,
    cluster_size,
    column_store,
    exchange_bytes,
    is_mn_major,
    usable_processors,
)

CORRECTION = Correction(Path(__file__).with_suffix(".npz"), leaders=14)


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 64 of K."""

    # What can bound a step.
    tensor_cores: float = 0.0222  # For each element of the tile.
    copy_row: float = 0.848
    contended_weights: float = 0.972  # More for a row that other clusters want too, on a full card.
    contended_rows: float = 0.105
    spilled_row: float = 2.05  # For each that a block asks of L2, if that cannot hold the smaller factor.
    spill_size: float = 0.215  # The share of L2 which that factor takes when it costs half as much.
    latency: float = 1240
    shared_latency: float = 147  # More, if blocks share their loads and so wait for each other.
    issue: float = 145  # Unless a second block fills the gaps.

    # The epilogue of 64 rows of the instruction's column. Ping-pong hides all but a block's last.
    column: float = 4.67
    narrow_column: float = 1.18  # More, if it is stored in narrow pieces.
    operation: float = 0.254
    crowded: float = 0.679  # The share that each further consumer adds.

    # What a byte costs, relative to the best rate of memory.
    weights: float = 0.991
    padding: float = 0.519  # More, for the columns by which a box of the weights overhangs its tile.
    weight_reread: float = 0.137  # More, for each doubling of the clusters that read it.
    lone_weights: float = 0.0638  # More as processors fall idle, with half their memory for stages.
    rows: float = 1.26
    outputs: float = 0.821
    unpaired: float = 0.172  # Processors come in pairs, and a pair that has more blocks falls behind.

    # The whole kernel.
    start: float = 1950
    cluster: float = 167
    exchanged_byte: float = 0.0359
    idle: float = 0.109  # The share of a wave's idle part that the rest gain, as power limits the clock.
    overhang: float = 0.0573  # The same for the part of the tiles that lies past the edges.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 6.65
    wave_sharpness: float = 4.41


class Option(NamedTuple):
    """What the model needs of a configuration. M and N are the layer's, even if the kernel is transposed."""

    tile_m: Any
    tile_n: Any
    cluster_m: Any
    cluster_n: Any
    slices: Any
    stages: Any
    ping_pong: Any
    consumers: Any
    """Those that share a tile."""
    is_transposed: Any
    is_elastic: Any
    has_narrow_pieces: Any
    most_blocks: Any
    """Those that split K take one tile each, and should all run at once."""
    is_lone: Any
    """Whether it has one consumer, and so leaves room for a second block."""
    shares_loads: Any
    cluster_blocks: Any
    processors: Any
    exchanged_bytes: Any

    @classmethod
    def of(cls, config: KernelConfig, gpu: Gpu) -> Option:
        m, n = (1, 0) if config.transposed else (0, 1)
        is_lone = config.tile.m == ATOM_ROWS and not config.ping_pong
        return cls(
            tile_m=config.tile[m],
            tile_n=config.tile[n],
            cluster_m=config.cluster[m],
            cluster_n=config.cluster[n],
            slices=config.split_k,
            stages=config.stages,
            ping_pong=config.ping_pong,
            consumers=config.tile.m // config.warp.m,
            is_transposed=config.transposed,
            is_elastic=config.elastic,
            has_narrow_pieces=config.transposed and column_store(config.tile).piece_columns < 64,
            most_blocks=blocks_at_once(gpu, cluster_size(config), is_lone)
            if config.cluster_split
            else np.inf,
            is_lone=is_lone,
            shares_loads=config.cluster != (1, 1),
            cluster_blocks=cluster_size(config),
            processors=usable_processors(gpu, cluster_size(config)),
            exchanged_bytes=exchange_bytes(config),
        )


class Counts(NamedTuple):
    option: Option
    steps: Any
    area: Any
    copied_rows: Any
    l2_weights: Any
    """This and the next are the rows that a block asks of L2, times the share of the card that is in use."""
    l2_rows: Any
    smaller_factor: Any
    """As a share of L2."""
    columns: Any
    """Of one consumer's instructions."""
    cut_columns: Any
    """Those of an upright tile that make no whole piece, and so are stored without TMA."""
    operations: int

    blocks: Any
    waves: Any
    last_wave: Any
    idle: Any
    overhang: Any
    unpaired: Any

    rows: Any
    """This and the next two are nanoseconds at memory's best rate."""
    weights: float
    outputs: Any
    padding: Any
    shares_rows: Any
    """Whether several clusters read each row of A."""
    weight_rereads: Any

    def weigh(self, w: Weights = Weights()) -> Any:
        x = self.option
        is_doubled = x.is_lone * (self.waves > 1)  # Two blocks share each processor.
        contended = w.contended_weights * self.l2_weights * (self.weight_rereads > 0)
        contended += w.contended_rows * self.l2_rows * self.shares_rows
        spill = self.smaller_factor / (self.smaller_factor + w.spill_size)
        step = slowest(
            w.step_sharpness,
            w.tensor_cores * self.area,
            w.copy_row * self.copied_rows + contended,
            w.spilled_row * spill * (self.l2_rows + self.l2_weights),
            (w.latency + w.shared_latency * x.shares_loads) / (x.stages * (1 + is_doubled)),
            w.issue * (1 - is_doubled),
        )
        column = w.column + w.narrow_column * x.has_narrow_pieces + w.operation * self.operations
        epilogue = self.columns * (column * (1 + w.crowded * (x.consumers - 1)))
        tile = self.steps * step + epilogue * (1 - x.ping_pong)

        weights = w.weights + w.padding * self.padding + w.weight_reread * self.weight_rereads
        memory = self.weights * (weights + w.lone_weights * x.is_lone * self.idle)
        memory += w.rows * self.rows + w.outputs * self.outputs
        share = memory * (1 + w.unpaired * self.unpaired) / self.blocks

        # Each wave waits for its own loads.
        waves = (self.waves - 1) * slowest(w.wave_sharpness, tile, share * x.processors)
        waves += slowest(w.wave_sharpness, tile * (1 - w.idle * self.idle), share * self.last_wave)

        start = w.start + w.cluster * (x.cluster_blocks > 1) + w.exchanged_byte * x.exchanged_bytes
        ends = start + epilogue * x.ping_pong
        return (ends + waves * (1 - w.overhang * self.overhang)) / 1000


def count(problem: Problem, x: Option, gpu: Gpu) -> Counts:
    m, n, k, nanoseconds = problem.m, problem.n, problem.k, 2000 / gpu.bytes_per_microsecond  # An element's.
    down, across = np.ceil(m / x.tile_m), np.ceil(n / x.tile_n)
    rows, columns = np.ceil(down / x.cluster_m), np.ceil(across / x.cluster_n)
    blocks, busy = rows * (columns * x.cluster_blocks), down * (across * x.slices)
    waves = np.ceil(blocks / x.processors)
    last_wave, fullness = blocks - (waves - 1) * x.processors, blocks / (waves * gpu.processors)
    padding = -x.tile_n % BOX_SIDE if is_mn_major(problem.b.transposed()) else 0
    tile_rows, pairs = np.minimum(x.tile_m, m), gpu.processors / 2
    return Counts(
        x,
        steps=np.ceil(k / 64 / x.slices),
        # A consumer whose rows are all past M does not multiply.
        area=np.where(x.is_transposed, x.tile_m, np.minimum(x.tile_m, round_up(m, ATOM_ROWS))) * x.tile_n,
        copied_rows=tile_rows + (x.tile_n + padding),
        l2_weights=(x.tile_n + padding) / x.cluster_m * fullness,
        l2_rows=tile_rows / x.cluster_n * fullness,
        smaller_factor=np.minimum(m, n) * (2 * k / gpu.l2_bytes),
        columns=x.tile_m * (x.tile_n / (ATOM_ROWS * x.consumers)),
        cut_columns=x.tile_n % BOX_SIDE * x.is_elastic,
        operations=operation_count(problem),
        blocks=blocks,
        waves=waves,
        last_wave=last_wave,
        idle=1 - last_wave / gpu.processors,
        overhang=1 - m * (n * x.slices / x.tile_n) / (blocks * x.tile_m),
        unpaired=(round_up(busy, pairs) / busy - 1) / waves**2,
        rows=m * (k * nanoseconds),
        weights=n * k * nanoseconds,
        outputs=m * (n * nanoseconds),
        padding=padding / x.tile_n,
        shares_rows=columns > 1,
        weight_rereads=np.log2(rows),
    )
