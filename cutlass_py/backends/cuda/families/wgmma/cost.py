"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory."""

from __future__ import annotations

from typing import NamedTuple

from .....core.integers import ceil_div, round_up
from ....problem import KernelConfig, Problem
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from ...common.scheduler import split_range
from .design import (
    ATOM_ROWS,
    BOX_SIDE,
    ROW_BYTES,
    Design,
    cluster_size,
    exchange_bytes,
    promotes,
    usable_processors,
)
from .hints import straddling

# The instructions that an activation takes; any other operation counts as one.
_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}
_LONG_STEPS = 48


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 128 bytes of K."""

    # What can bound a step.
    tensor_cores: float = 0.0217  # For each element of the tile.
    promotion: float = 0.00092  # More for fp8, the fewer warpgroups hide each other's additions.
    issue_box: float = 67.7
    copy_row: float = 1.22
    copy_split_row: float = 0.376  # More for one that straddles two lines.
    latency: float = 1160
    three_stages: float = 1.04  # A factor: so short a ring runs dry whenever memory is late.

    # A tile, and the epilogue of 64 of its rows.
    tile: float = 165
    piece: float = 182
    rows_flush: float = 818
    tma_byte: float = 0.649  # This and the next four are for each column.
    registers_column: float = 19.8
    operation: float = 0.631
    early_matrix: float = 13
    late_matrix: float = 18
    deferred: float = 0.519  # The share of a piece's cost that deferring leaves exposed.
    alone: float = 1.18  # A factor: no other warpgroup fills this epilogue's stalls.
    crowded: float = 1.32  # A factor: three warpgroups' epilogues compete.
    last_epilogue: float = 0.0624  # The share of one more that nothing is left to hide.

    # The whole kernel.
    start: float = 2200
    full_card_split: float = 975  # With every processor taken, split-K's reduction cannot start early.
    exchange: float = 53.2  # For a cluster to add up its slices of K.
    exchanged_byte: float = 0.0318
    skipped: float = 0.124  # The share that the rest gain, of the work that consumers past M skip.
    idle: float = 0.234  # The share of a wave's idle part that the rest gain, as power limits the clock.
    idle_memory: float = 0.251  # How much memory slows as processors fall idle.
    l2_bytes: float = 7600  # In a nanosecond.
    coalesced: float = 0.693  # The share of neighbouring processors' requests for one line that merge.
    l2_split_row: float = 1.43  # More L2 traffic, for rows that straddle two lines.
    zero_fill: float = 0.0413  # For each row of a load that lies outside the matrix, on the whole card.

    # What a byte of traffic costs, relative to the best rate of memory.
    read: float = 0.95
    write: float = 1.12
    shared_read: float = 0.152  # More, if several clusters read it: both halves of L2 must then fetch it.
    reread: float = 0.0533  # For each further read of a large factor, as blocks drift apart over a long K.
    split_reread: float = 0.0386  # For each further read of either factor, under split-K.
    unaligned_write: float = 0.48  # This and the next two add to a write.
    askew_write: float = 0.556  # For TMA, if rows straddle sectors.
    large_tile_write: float = 0.0203
    large_tile_source: float = 0.152  # More for a matrix that the epilogue of a large tile reads.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 6.38
    kernel_sharpness: float = 5.08


class StepCounts(NamedTuple):
    """One step of one of the `blocks` that share a processor."""

    blocks: int
    area: int
    promoted_area: float
    boxes: int
    copied_rows: int
    split_rows: float
    stages: int

    def weigh(self, w: Weights) -> float:
        bound = slowest(
            w.step_sharpness,
            w.tensor_cores * self.area + w.promotion * self.promoted_area,
            w.copy_row * self.copied_rows + w.copy_split_row * self.split_rows,
            w.issue_box * self.boxes / self.blocks,
            w.latency / self.stages,
        )
        return bound * w.three_stages ** (self.stages <= 3)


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
    early_matrices: float
    late_matrices: int

    def weigh(self, w: Weights) -> float:
        exposed = 1 - (1 - w.deferred) * self.deferred
        column = w.tma_byte * self.tma_bytes * exposed + w.registers_column * self.from_registers
        column += w.operation * self.operations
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
    split_reread: float
    sources: float
    written: float
    askew: float
    is_unaligned: bool
    is_large: bool

    def weigh(self, w: Weights) -> float:
        write = w.write + w.askew_write * self.askew + w.unaligned_write * self.is_unaligned
        write += w.large_tile_write * self.is_large
        return (
            w.read * self.read
            + w.shared_read * self.shared_read
            + w.reread * self.reread
            + w.split_reread * self.split_reread
            + w.large_tile_source * self.is_large * self.sources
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

    def weigh(self, w: Weights = Weights()) -> float:
        step, epilogue = self.step.weigh(w), self.epilogue.weigh(w)
        products = self.steps * step + w.tile / self.step.blocks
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


def count(problem: Problem, config: KernelConfig, design: Design, gpu: Gpu) -> Counts:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    slices, slice_k = split_range(problem.k, config)
    rows, columns = ceil_div(problem.m, tile.m * cluster_m), ceil_div(problem.n, tile.n * cluster_n)
    tiles = rows * cluster_m * columns * cluster_n * problem.batch_count * slices
    waves = ceil_div(tiles, usable_processors(gpu, cluster_size(config)))
    is_lone = tile.m == ATOM_ROWS and not config.ping_pong
    blocks = 2 if is_lone and waves > 1 else 1

    # Of eight clusters that start together, those in one row share A, and those in one column B.
    band_rows = min(8, rows, max(1, design.band // (tile.m * cluster_m)))
    depth = problem.batch_count * problem.k * problem.a.element.size
    a = Loads(
        depth * problem.m * columns, straddling(problem.a, ROW_BYTES), 1 - 1 / min(8 / band_rows, columns)
    )
    b = Loads(depth * problem.n * rows, straddling(problem.b, ROW_BYTES), 1 - 1 / band_rows)
    return Counts(
        _step(problem, config, design, blocks),
        _epilogue(problem, config, design),
        a,
        b,
        _traffic(problem, config, design, {"a": columns, "b": rows}, gpu),
        steps=slice_k // tile.k,
        hides_epilogue=config.ping_pong or blocks == 2,
        is_alone=tile.m == ATOM_ROWS,
        is_crowded=tile.m == 3 * ATOM_ROWS,
        waves=waves,
        idle_waves=waves - tiles / gpu.processors,
        fills_card=tiles > gpu.processors * (1 if is_lone else 0.5),
        is_split=config.partial_sums > 1,
        exchanges=config.cluster_split,
        exchanged_bytes=exchange_bytes(config) * config.cluster_split,
        skipped=(1 - round_up(problem.m, config.warp.m) / (rows * cluster_m * tile.m))
        * (tile.m > config.warp.m),
        zero_rows=_zero_rows(problem, config, design, rows, columns),
    )


def operation_count(problem: Problem) -> int:
    """The instructions of the epilogue, for one output."""
    return sum(_INSTRUCTIONS.get(x.op, 1) for x in problem.epilogue.expression.walk() if x.operands)


def _step(problem: Problem, config: KernelConfig, design: Design, blocks: int) -> StepCounts:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    boxes, copied_rows, split_rows = 0, 0, 0.0
    sides = (problem.a, tile.m, problem.m, cluster_n), (problem.b, tile.n, problem.n, cluster_m)
    for (operand, extent, whole, sharers), mn_major in zip(sides, design.mn_major, strict=True):
        extent = min(extent, whole)
        rows = round_up(extent, BOX_SIDE) if mn_major else extent
        boxes += ceil_div(extent, BOX_SIDE * sharers) if mn_major else 1
        copied_rows += rows
        split_rows += straddling(operand, ROW_BYTES) * extent
    return StepCounts(
        blocks=blocks,
        area=tile.m * tile.n,
        promoted_area=promotes(problem) * config.warp.m**2 * tile.n / ATOM_ROWS,
        boxes=boxes,
        copied_rows=copied_rows,
        split_rows=split_rows,
        # A ring that holds all of K never runs dry, however short it is.
        stages=blocks * max(config.stages, 4 * (config.stages * tile.k >= problem.k)),
    )


def _zero_rows(problem: Problem, config: KernelConfig, design: Design, rows: int, columns: int) -> float:
    """How many rows' worth of the loads lie past the end of a factor's contiguous axis."""
    total, depth = 0.0, config.tile.k
    for extent, readers, mn_major in zip(
        (problem.m, problem.n), (columns, rows), design.mn_major, strict=True
    ):
        total += (
            readers * (-extent % BOX_SIDE * problem.k if mn_major else -problem.k % depth * extent) / depth
        )
    return total * problem.batch_count


def _epilogue(problem: Problem, config: KernelConfig, design: Design) -> EpilogueCounts:
    size, widest, by = problem.d.element.size, min(problem.n, config.tile.n), design.store.by
    steps, early = ceil_div(problem.k, config.tile.k), design.early_matrices.bit_count()
    return EpilogueCounts(
        atoms=ceil_div(min(problem.m, config.warp.m), ATOM_ROWS),
        columns=problem.n / ceil_div(problem.n, config.tile.n),
        pieces=ceil_div(widest, design.store.piece_columns),
        flushes=ceil_div(widest * size, 256) * (by == "rows"),
        deferred=design.defers_stores * min(1, steps / 16),
        tma_bytes=size * (by == "tma"),
        from_registers=by == "registers",
        operations=operation_count(problem),
        early_matrices=early / steps,
        late_matrices=sum(all(source.strides[2:]) for source in problem.sources) - early,
    )


def _traffic(
    problem: Problem, config: KernelConfig, design: Design, readers: dict[str, int], gpu: Gpu
) -> Traffic:
    """`readers` counts the clusters that load each element of A and of B."""
    slices, slice_k = split_range(problem.k, config)
    sizes, nanoseconds = streamed_bytes(problem), 1000 / gpu.bytes_per_microsecond
    output, by_tma = (
        problem.batch_count * problem.m * problem.n * problem.d.element.size,
        design.store.by == "tma",
    )
    reread = sum(sizes[x] * (count - 1) * min(1, 2 * sizes[x] / gpu.l2_bytes) for x, count in readers.items())
    return Traffic(
        read=(sum(sizes.values()) - sizes["d"]) * nanoseconds,
        shared_read=sum(sizes[x] for x, count in readers.items() if count > 1) * nanoseconds,
        reread=reread * (slice_k >= _LONG_STEPS * config.tile.k) * nanoseconds,
        split_reread=sum(sizes[x] * (count - 1) for x, count in readers.items()) * (slices > 1) * nanoseconds,
        sources=sum(size for name, size in sizes.items() if name not in ("a", "b", "d")) * nanoseconds,
        written=output * (1 if config.cluster_split else slices) * nanoseconds,
        askew=straddling(problem.d, 32) * by_tma,
        is_unaligned=not by_tma,
        is_large=config.tile.m * config.tile.n > 128 * 128,
    )
