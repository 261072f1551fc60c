"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory."""

from __future__ import annotations

from typing import NamedTuple

from .....core.integers import ceil_div, round_up
from ....problem import KernelConfig, Problem
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from ...common.scheduler import split_range
from .design import ATOM_ROWS, BOX_SIDE, ROW_BYTES, Design, promotes
from .hints import straddling

# The instructions that an activation takes; any other operation counts as one.
_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 128 bytes of K."""

    # What can bound a step.
    tensor_cores: float = 0.0211  # For each element of the tile.
    promotion: float = 1.55  # For each row of a warpgroup.
    shared_row: float = 0.468  # For each 128 bytes through shared memory.
    issue: float = 24.8
    issue_box: float = 8.22
    copy_row: float = 1.32
    copy_split_row: float = 0.626  # More for one that straddles two lines.
    latency: float = 1440
    three_stages: float = 1.06  # A factor: so short a ring runs dry whenever memory is late.
    ping_pong_column: float = 1.02  # A factor, where neighbouring clusters share what each multicasts.

    # A tile, and the epilogue of 64 of its rows.
    tile: float = 192
    piece: float = 109
    rows_flush: float = 811
    tma_byte: float = 1.23  # This and the next four are for each column.
    registers_column: float = 10.8
    operation: float = 0.818
    early_matrix: float = 5.32
    late_matrix: float = 20.7
    deferred: float = 0.815  # The share of a piece's cost that deferring leaves exposed.
    alone: float = 1.35  # A factor: no other warpgroup fills this epilogue's stalls.
    crowded: float = 1.55  # A factor: three warpgroups' epilogues compete.
    shadow: float = 0.04  # The share of a hidden epilogue that still delays the products.
    last_epilogue: float = 0.221  # The share of one more that nothing is left to hide.

    # The whole kernel.
    start: float = 1510
    first_steps: float = 0.616  # The share of the first two steps that is paid again, to fill the ring.
    last_byte: float = 0.0121  # Nothing hides the stores of the last tile.
    full_card: float = 88.3  # With every processor taken, the next kernel cannot start early.
    full_card_split: float = 3730  # The same, where that kernel is split-K's reduction.
    idle: float = 0.395  # The share of a wave's idle part that the rest gain, as power limits the clock.
    l2_power: float = 0.0134  # The share of L2's time that the power it draws adds to the blocks'.
    idle_memory: float = 0.146  # How much memory slows as processors fall idle.
    l2_bytes: float = 12400  # In a nanosecond.
    coalesced: float = 0.309  # The share of neighbouring processors' requests for one line that merge.
    l2_split_row: float = 2.69  # More L2 traffic, for rows that straddle two lines.

    # What a byte of traffic costs, relative to the best rate of memory.
    read: float = 0.944
    write: float = 0.987
    reread: float = 0.0676  # Of an operand that L2 should still hold.
    unaligned_write: float = 0.377  # This and the next three add to a write.
    askew_write: float = 0.276  # For TMA, if rows straddle sectors.
    uneven_write: float = 0.0821  # For tiles whose width is not a power of two.
    large_tile_write: float = 0.0176

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 8.52
    kernel_sharpness: float = 3.89


class StepCounts(NamedTuple):
    """One step of one of the `blocks` that share a processor."""

    blocks: int
    area: int
    promoted_rows: int
    shared_rows: int
    boxes: int
    copied_rows: int
    split_rows: float
    stages: int
    is_ping_pong_column: bool

    def weigh(self, w: Weights) -> float:
        bound = slowest(
            w.step_sharpness,
            w.tensor_cores * self.area + w.promotion * self.promoted_rows,
            w.shared_row * self.shared_rows,
            w.copy_row * self.copied_rows + w.copy_split_row * self.split_rows,
            (w.issue + w.issue_box * self.boxes) / self.blocks,
            w.latency / self.stages,
        )
        return bound * w.three_stages ** (self.stages <= 3) * w.ping_pong_column**self.is_ping_pong_column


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
    reread: float
    written: float
    askew: float
    is_unaligned: bool
    is_uneven: bool
    is_large: bool

    def weigh(self, w: Weights) -> float:
        write = w.write + w.askew_write * self.askew + w.unaligned_write * self.is_unaligned
        write += w.uneven_write * self.is_uneven + w.large_tile_write * self.is_large
        return w.read * self.read + w.reread * self.reread + write * self.written


class Counts(NamedTuple):
    step: StepCounts
    epilogue: EpilogueCounts
    a: Loads
    b: Loads
    traffic: Traffic
    steps: int
    first_steps: int
    hides_epilogue: bool
    """Whether another warpgroup multiplies meanwhile: by ping-pong, or in a second block."""
    is_alone: bool
    is_crowded: bool
    waves: int
    idle_waves: float
    last_bytes: int
    fills_card: bool
    is_split: bool

    def weigh(self, w: Weights = Weights()) -> float:
        step, epilogue = self.step.weigh(w), self.epilogue.weigh(w)
        products = self.steps * step + w.tile / self.step.blocks
        hidden = slowest(
            w.step_sharpness, products + w.shadow * epilogue, (products + w.alone * epilogue) / 2
        )
        exposed = products + epilogue * w.alone**self.is_alone * w.crowded**self.is_crowded
        work = (self.waves - w.idle * self.idle_waves) * (exposed + self.hides_epilogue * (hidden - exposed))
        work += self.hides_epilogue * w.last_epilogue * epilogue

        l2 = self.a.weigh(w) + self.b.weigh(w)
        memory = self.traffic.weigh(w) * (1 + w.idle_memory * self.idle_waves / self.waves)
        start = w.start + w.first_steps * step * self.first_steps + w.last_byte * self.last_bytes
        start += self.fills_card * (w.full_card + self.is_split * (w.full_card_split - w.full_card))
        return (start + slowest(w.kernel_sharpness, work + w.l2_power * l2, l2, memory)) / 1000


def count(problem: Problem, config: KernelConfig, design: Design, gpu: Gpu) -> Counts:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    slices, slice_k = split_range(problem.k, config)
    rows, columns = ceil_div(problem.m, tile.m * cluster_m), ceil_div(problem.n, tile.n * cluster_n)
    tiles = rows * cluster_m * columns * cluster_n * problem.batch_count * slices
    waves = ceil_div(tiles, gpu.processors)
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
        _traffic(problem, config, design, slices, a.bytes + b.bytes, gpu),
        steps=slice_k // tile.k,
        first_steps=min(2, slice_k // tile.k),
        hides_epilogue=config.ping_pong or blocks == 2,
        is_alone=tile.m == ATOM_ROWS,
        is_crowded=tile.m == 3 * ATOM_ROWS,
        waves=waves,
        idle_waves=waves - tiles / gpu.processors,
        last_bytes=min(tile.m, problem.m) * min(tile.n, problem.n) * problem.d.element.size,
        fills_card=tiles > gpu.processors * (1 if is_lone else 0.5),
        is_split=slices > 1,
    )


def _step(problem: Problem, config: KernelConfig, design: Design, blocks: int) -> StepCounts:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    boxes, copied_rows, split_rows = 0, 0, 0.0
    sides = (problem.a, tile.m, problem.m, cluster_n), (problem.b, tile.n, problem.n, cluster_m)
    for (operand, extent, whole, sharers), mn_major in zip(sides, design.mn_major, strict=True):
        rows = round_up(extent, BOX_SIDE) if mn_major else extent
        boxes += ceil_div(extent, BOX_SIDE * sharers) if mn_major else 1
        copied_rows += rows
        split_rows += straddling(operand, ROW_BYTES) * min(rows, whole)
    return StepCounts(
        blocks=blocks,
        area=tile.m * tile.n,
        promoted_rows=config.warp.m * promotes(problem),
        # Each is written once and A is read once, but each 64 rows of A read the whole of B.
        shared_rows=2 * tile.m + (1 + tile.m // ATOM_ROWS) * tile.n,
        boxes=boxes,
        copied_rows=copied_rows,
        split_rows=split_rows,
        # A ring that holds all of K never runs dry, however short it is.
        stages=blocks * max(config.stages, 4 * (config.stages * tile.k >= problem.k)),
        is_ping_pong_column=config.ping_pong and cluster_m > 1 and problem.m > tile.m * cluster_m,
    )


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
        operations=sum(_INSTRUCTIONS.get(x.op, 1) for x in problem.epilogue.expression.walk() if x.operands),
        early_matrices=early / steps,
        late_matrices=sum(all(source.strides[2:]) for source in problem.sources) - early,
    )


def _traffic(
    problem: Problem, config: KernelConfig, design: Design, slices: int, loaded: int, gpu: Gpu
) -> Traffic:
    """`loaded` is the bytes of A and B that the blocks ask for."""
    sizes, nanoseconds = streamed_bytes(problem), 1000 / gpu.bytes_per_microsecond
    output, by_tma = (
        problem.batch_count * problem.m * problem.n * problem.d.element.size,
        design.store.by == "tma",
    )
    return Traffic(
        read=(sum(sizes.values()) - sizes["d"]) * nanoseconds,
        reread=(loaded - sizes["a"] - sizes["b"]) * nanoseconds,
        written=output * slices * nanoseconds,
        askew=straddling(problem.d, 32) * by_tma,
        is_unaligned=not by_tma,
        is_uneven=problem.n > config.tile.n and config.tile.n.bit_count() > 1,
        is_large=config.tile.m * config.tile.n > 128 * 128,
    )
