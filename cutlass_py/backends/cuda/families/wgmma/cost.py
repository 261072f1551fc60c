"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....problem import KernelConfig, Problem
from ...common.columns import Column, ceil_div, round_up
from ...common.correction import Correction
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from .design import (
    ATOM_ROWS,
    ROW_BYTES,
    cluster_size,
    consumer_count,
    design,
    exchange_bytes,
    is_mn_major,
    promotes,
    usable_processors,
)
from .hints import prefetches_source, straddling

# The instructions that an activation takes; any other operation counts as one.
_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}
_LONG_STEPS = 48

CORRECTION = Correction(Path(__file__).with_suffix(".npz"), leaders=8)


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 128 bytes of K."""

    # What can bound a step.
    tensor_cores: float = 0.0221  # For each element of the tile.
    double_cores: float = 0.0577  # More for float64,
    double_alone: float = 0.00964  # and more again where no second consumer fills its stalls.
    issue_box: float = 78.1
    copy_row: float = 1.2
    copy_split_row: float = 0.207  # More for one that straddles two lines.
    latency: float = 1410

    # The epilogue of 64 rows of a tile.
    piece: float = 187
    rows_flush: float = 778
    tma_byte: float = 0.885  # This and the next five are for each column.
    registers_column: float = 62.1
    operation: float = 0.671
    prefetched_matrix: float = 9.92
    early_matrix: float = 14.5
    late_matrix: float = 23.8
    deferred: float = 0.497  # The share of a piece's cost that deferring leaves exposed.
    alone: float = 1.15  # A factor: no other warpgroup fills this epilogue's stalls.
    crowded: float = 1.29  # A factor: three warpgroups' epilogues compete.
    last_epilogue: float = 0.634  # The share of one more that nothing is left to hide.

    # The whole kernel.
    start: float = 2040
    full_card_split: float = 2570  # With every processor taken, split-K's reduction cannot start early.
    exchange: float = 34.5  # For a cluster to add up its slices of K.
    exchanged_byte: float = 0.0361
    skipped: float = 0.211  # The share that the rest gain, of the work that consumers past M skip.
    idle: float = 0.219  # The share of a wave's idle part that the rest gain, as power limits the clock.
    idle_memory: float = 0.259  # How much memory slows as processors fall idle.
    l2_bytes: float = 9080  # In a nanosecond.
    coalesced: float = 0.487  # The share of neighbouring processors' requests for one line that merge.
    l2_split_row: float = 1.84  # More L2 traffic, for rows that straddle two lines.
    zero_fill: float = 0.051  # For each row of a load that lies outside the matrix, on the whole card.

    # What a byte of traffic costs, relative to the best rate of memory.
    read: float = 0.942
    write: float = 1.08
    shared_read: float = 0.193  # More, if several clusters read it: both halves of L2 must then fetch it.
    reread: float = 0.0671  # For each further read of a large factor, as blocks drift apart over a long K.
    unaligned_write: float = 0.358  # This and the next two add to a write.
    askew_write: float = 1.26  # For TMA, if rows straddle sectors.
    narrow_tile: float = 0.0261  # More for D and the sources, where a tile takes at most a line of each row.
    boxed_read: float = 0.329  # More for B, where its boxes overhang their tiles.
    large_tile_source: float = 0.0714  # More for a matrix that the epilogue of a large tile reads.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 11.6
    kernel_sharpness: float = 4.14


class StepCounts(NamedTuple):
    """One step of one of the `blocks` that share a processor."""

    blocks: int
    area: int
    is_double: bool
    is_alone: bool
    boxes: int
    copied_rows: int
    split_rows: float
    stages: int

    def weigh(self, w: Weights) -> float:
        return slowest(
            w.step_sharpness,
            w.tensor_cores * self.area
            + self.is_double * (w.double_cores + w.double_alone * self.is_alone) * self.area,
            w.copy_row * self.copied_rows + w.copy_split_row * self.split_rows,
            w.issue_box * self.boxes / self.blocks,
            w.latency / self.stages,
        )


class EpilogueCounts(NamedTuple):
    """One warpgroup's share of one tile."""

    atoms: int
    columns: float
    pieces: int
    flushes: int
    deferred: float
    """How far the next tile's steps can cover the stores, from 0 to 1."""
    tma_bytes: int
    """This and the rest are for each column."""
    from_registers: bool
    operations: int
    prefetched_matrices: float
    early_matrices: float
    late_matrices: int

    def weigh(self, w: Weights) -> float:
        exposed = 1 - (1 - w.deferred) * self.deferred
        column = w.tma_byte * self.tma_bytes * exposed + w.registers_column * self.from_registers
        column += w.operation * self.operations
        column += w.prefetched_matrix * self.prefetched_matrices
        column += w.early_matrix * self.early_matrices + w.late_matrix * self.late_matrices
        return self.atoms * (
            column * self.columns + w.piece * self.pieces * exposed + w.rows_flush * self.flushes
        )


class Loads(NamedTuple):
    """What one factor asks of L2."""

    bytes: int
    straddling: float
    shared: float
    """The share of its requests that a neighbouring processor makes too."""

    def weigh(self, w: Weights) -> float:
        return (
            self.bytes * (1 + w.l2_split_row * self.straddling) * (1 - w.coalesced * self.shared) / w.l2_bytes
        )


class Traffic(NamedTuple):
    """Nanoseconds at memory's best rate, and what makes the writes slower."""

    read: float
    shared_read: float
    reread: float
    sources: float
    written: float
    askew: float
    is_unaligned: bool
    is_large: bool
    is_narrow: bool
    boxed_read: float

    def weigh(self, w: Weights) -> float:
        write = w.write + w.askew_write * self.askew + w.unaligned_write * self.is_unaligned
        return (
            w.read * self.read
            + w.shared_read * self.shared_read
            + w.reread * self.reread
            + w.large_tile_source * self.is_large * self.sources
            + w.narrow_tile * self.is_narrow * (self.sources + self.written)
            + w.boxed_read * self.boxed_read
            + write * self.written
        )


class Counts(NamedTuple):
    step: StepCounts
    epilogue: EpilogueCounts
    a: Loads
    b: Loads
    traffic: Traffic
    steps: int
    hides_epilogue: bool
    """Whether another warpgroup multiplies meanwhile: by ping-pong, or in a second block."""
    is_alone: bool
    is_crowded: bool
    waves: int
    idle_waves: float
    fills_card: bool
    is_split: bool
    exchanges: bool
    exchanged_bytes: int
    skipped: float
    """The share of the consumers' work that lies wholly past M."""
    zero_rows: float
    context: tuple[Column, ...]
    """Sizes and shapes, which only the correction reads."""

    def weigh(self, w: Weights = Weights()) -> float:
        step, epilogue = self.step.weigh(w), self.epilogue.weigh(w)
        products = self.steps * step
        hidden = slowest(w.step_sharpness, products, (products + w.alone * epilogue) / 2)
        exposed = products + epilogue * w.alone**self.is_alone * w.crowded**self.is_crowded
        work = (self.waves - w.idle * self.idle_waves) * (exposed + self.hides_epilogue * (hidden - exposed))
        work *= 1 - w.skipped * self.skipped
        work += self.hides_epilogue * w.last_epilogue * epilogue

        l2 = self.a.weigh(w) + self.b.weigh(w)
        memory = self.traffic.weigh(w) * (1 + w.idle_memory * self.idle_waves / self.waves)
        start = w.start
        start += self.waves * (w.exchange * self.exchanges + w.exchanged_byte * self.exchanged_bytes)
        start += w.full_card_split * self.fills_card * self.is_split
        return (start + slowest(w.kernel_sharpness, work, l2, memory, w.zero_fill * self.zero_rows)) / 1000


class Output(NamedTuple):
    """What `count` needs of D and the epilogue."""

    size: int
    askew: float
    operations: int
    matrices: int
    """The sources that are whole matrices."""
    source_bytes: float

    @classmethod
    def of(cls, problem: Problem) -> Output:
        return cls(
            size=problem.d.element.size,
            askew=straddling(problem.d, 32),
            operations=operation_count(problem),
            matrices=sum(all(source.strides[2:]) for source in problem.sources),
            source_bytes=sum(x for name, x in streamed_bytes(problem).items() if name not in ("a", "b", "d")),
        )


class Traits(NamedTuple):
    """What `count` needs of a kernel's design."""

    band: int
    piece_columns: int
    by_tma: bool
    by_rows: bool
    from_registers: bool
    defers_stores: bool
    early_matrices: int
    is_lone: bool
    """Whether it has one consumer, and so leaves room for a second block."""
    is_turned: bool = False
    """Whether it multiplies the transpose of the problem that `count` is given."""

    @classmethod
    def of(cls, problem: Problem, config: KernelConfig) -> Traits:
        x = design(problem, config)
        return cls(
            band=x.band,
            piece_columns=x.store.piece_columns,
            by_tma=x.store.by in ("tma", "columns"),
            by_rows=x.store.by == "rows",
            from_registers=x.store.by == "registers",
            defers_stores=x.defers_stores,
            early_matrices=x.early_matrices.bit_count(),
            is_lone=consumer_count(config) == 1,
        )


class Factor(NamedTuple):
    extent: Column
    """M or N."""
    bytes: Column
    straddling: Column
    is_mn_major: Column


def _factors(problem: Problem, is_turned: Column) -> tuple[Factor, Factor]:
    """The kernel's A and B."""
    sizes = streamed_bytes(problem)
    sides = (problem.m, sizes["a"], problem.a), (problem.n, sizes["b"], problem.b.transposed())
    both = np.array([(*x, straddling(y, ROW_BYTES), is_mn_major(y)) for *x, y in sides], float).T
    side = np.intp(is_turned)
    return Factor(*both[:, side]), Factor(*both[:, 1 - side])


def count(problem: Problem, config: KernelConfig, traits: Traits, output: Output, gpu: Gpu) -> Counts:
    tile, (cluster_m, cluster_n), (a, b) = config.tile, config.cluster, _factors(problem, traits.is_turned)
    m, n, k = a.extent, b.extent, float(problem.k)
    steps = ceil_div(ceil_div(k, config.split_k), tile.k)
    slices = ceil_div(k, steps * tile.k)
    rows, columns = ceil_div(m, tile.m * cluster_m), ceil_div(n, tile.n * cluster_n)
    tiles = rows * cluster_m * columns * cluster_n * problem.batch_count * slices
    waves = ceil_div(tiles, usable_processors(gpu, cluster_size(config)))
    blocks = 1 + traits.is_lone * (waves > 1)
    # The share by which an MN-major B's boxes reach into the next tile, which then starts inside a line.
    overhang = b.is_mn_major * (round_up(tile.n, tile.k) / tile.n - 1) * (n > tile.n)

    # Of eight clusters that start together, those in one row share A, and those in one column B.
    band_rows = np.minimum(np.minimum(8, rows), np.maximum(1, traits.band // (tile.m * cluster_m)))
    depth = problem.batch_count * k * problem.a.element.size
    partial_sums = np.where(config.cluster_split, 1, slices)
    nanoseconds = 1000 / gpu.bytes_per_microsecond
    reread = sum(
        x.bytes * (y - 1) * np.minimum(1, 2 * x.bytes / gpu.l2_bytes) for x, y in ((a, columns), (b, rows))
    )
    traffic = Traffic(
        read=(a.bytes + b.bytes + output.source_bytes) * nanoseconds,
        shared_read=(a.bytes * (columns > 1) + b.bytes * (rows > 1)) * nanoseconds,
        reread=reread * (steps >= _LONG_STEPS) * nanoseconds,
        sources=output.source_bytes * nanoseconds,
        written=float(problem.batch_count * problem.m * problem.n) * output.size * partial_sums * nanoseconds,
        askew=output.askew * traits.by_tma,
        is_unaligned=np.logical_not(traits.by_tma),
        is_narrow=(tile.n * output.size <= ROW_BYTES) & (n > tile.n),
        boxed_read=b.bytes * nanoseconds * np.minimum(overhang, 0.5) * (1 - b.straddling),
        is_large=tile.m * tile.n > 128 * 128,
    )
    return Counts(
        _step(problem, config, a, b, blocks),
        _epilogue(problem, config, traits, output, m, n, waves),
        Loads(depth * m * columns, a.straddling, 1 - 1 / np.minimum(8 / band_rows, columns)),
        Loads(depth * n * rows, np.maximum(b.straddling, (overhang > 0) / 2), 1 - 1 / band_rows),
        traffic,
        steps=steps,
        hides_epilogue=config.ping_pong | (blocks == 2),
        is_alone=tile.m == ATOM_ROWS,
        is_crowded=tile.m == 3 * ATOM_ROWS,
        waves=waves,
        idle_waves=waves - tiles / gpu.processors,
        fills_card=tiles > gpu.processors * np.where(traits.is_lone, 1, 0.5),
        is_split=partial_sums > 1,
        exchanges=config.cluster_split,
        exchanged_bytes=exchange_bytes(config) * config.cluster_split,
        skipped=(1 - round_up(m, config.warp.m) / (rows * cluster_m * tile.m)) * (tile.m > config.warp.m),
        zero_rows=(_zero_rows(a, k, tile.k) * columns + _zero_rows(b, k, tile.k) * rows)
        * problem.batch_count,
        context=(
            *(m, n, k, problem.batch_count, promotes(problem), a.is_mn_major, b.is_mn_major),
            *(tile.m, tile.n, rows, columns, cluster_m, cluster_n, slices, config.ping_pong, config.elastic),
        ),
    )


def operation_count(problem: Problem) -> int:
    """The instructions of the epilogue, for one output."""
    return sum(_INSTRUCTIONS.get(x.op, 1) for x in problem.epilogue.expression.walk() if x.operands)


def _step(problem: Problem, config: KernelConfig, a: Factor, b: Factor, blocks: Column) -> StepCounts:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    boxes, copied_rows, split_rows = 0, 0, 0.0
    for x, side, sharers in (a, tile.m, cluster_n), (b, tile.n, cluster_m):
        extent = np.minimum(side, x.extent)
        boxes += np.where(x.is_mn_major, ceil_div(extent, tile.k * sharers), 1)
        copied_rows += np.where(x.is_mn_major, round_up(extent, tile.k), extent)
        split_rows += x.straddling * extent
    return StepCounts(
        blocks=blocks,
        area=tile.m * tile.n,
        is_double=problem.a.element.size == 8,
        is_alone=tile.m == ATOM_ROWS,
        boxes=boxes,
        copied_rows=copied_rows,
        split_rows=split_rows,
        # A ring that holds all of K never runs dry, however short it is.
        stages=blocks * np.maximum(config.stages, 4 * (config.stages * tile.k >= problem.k)),
    )


def _zero_rows(x: Factor, k: float, depth: int) -> Column:
    """How many rows' worth of one reader's loads lie past the end of the factor's contiguous axis."""
    return np.where(x.is_mn_major, -x.extent % depth * k, -k % depth * x.extent) / depth


def _epilogue(
    problem: Problem,
    config: KernelConfig,
    traits: Traits,
    output: Output,
    m: Column,
    n: Column,
    waves: Column,
) -> EpilogueCounts:
    size, widest, early = output.size, np.minimum(n, config.tile.n), traits.early_matrices
    steps = ceil_div(problem.k, config.tile.k)
    prefetched = np.minimum(early, 1) * prefetches_source(problem, config.tile)
    return EpilogueCounts(
        atoms=ceil_div(np.minimum(m, config.warp.m), ATOM_ROWS),
        columns=n / ceil_div(n, config.tile.n),
        pieces=ceil_div(widest, traits.piece_columns),
        flushes=ceil_div(widest * size, 256) * traits.by_rows,
        deferred=traits.defers_stores * min(1, steps / 16) * (1 - 1 / waves),
        tma_bytes=size * traits.by_tma,
        from_registers=traits.from_registers,
        operations=output.operations,
        prefetched_matrices=prefetched / steps,
        early_matrices=(early - prefetched) / steps,
        late_matrices=output.matrices - early,
    )
