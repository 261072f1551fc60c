"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory.

A call at new sizes waits for each operation on a column. So what depends only on the problem is weighed as
plain numbers first, and the finer effects are left to the correction.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....problem import KernelConfig, Operand, Problem
from ...common.columns import Column, ceil_div, round_up
from ...common.correction import Correction
from ...common.cost import slowest, streamed_bytes
from ...common.gpu import Gpu
from .design import (
    ATOM_ROWS,
    ROW_BYTES,
    consumer_count,
    design,
    is_mn_major,
    promotes,
    usable_processors,
)
from .hints import straddling

# The instructions that an activation takes; any other operation counts as one.
_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}

CORRECTION = Correction(Path(__file__).with_suffix(".npz"), leaders=24)


class Weights(NamedTuple):
    """Times are in nanoseconds, and a step covers 128 bytes of K."""

    # What can bound a step.
    tensor_cores: float = 0.0219  # For each element of the tile.
    double_cores: float = 0.0469  # More for float64.
    copy_row: float = 1.02
    copy_split_row: float = 0.304  # More for one that straddles two lines.
    latency: float = 1510

    # The epilogue of 64 rows of a tile.
    piece: float = 216
    tma_byte: float = 0.904  # This and the next four are for each column.
    rows_byte: float = 1.45
    operation: float = 0.853
    early_matrix: float = 11.1
    late_matrix: float = 30.3
    deferred: float = 0.514  # The share that leaves during the next tile's steps.

    # The whole kernel.
    start: float = 2210
    late_reduction: float = 1370  # With most processors taken, a second kernel cannot start early.
    exchanged_output: float = 0.0662  # For a cluster to add up its slices of K.
    idle: float = 0.24  # The share of a wave's idle part that the rest gain, as power limits the clock.
    idle_memory: float = 0.212  # How much memory slows as processors fall idle.
    l2_bytes: float = 13300  # In a nanosecond.
    l2_split_row: float = 1.29  # More L2 traffic, for rows that straddle two lines.
    offset_line: float = 1.37  # The same where tiles of a contiguous M or N start inside a line,
    offset_sector: float = 1.15  # and more inside a sector.
    zero_fill: float = 3.28  # For each byte of a box that lies outside the matrix.

    # What a byte of traffic costs, relative to the best rate of memory.
    read: float = 0.963
    reread: float = 0.236  # More for each doubling of the clusters that read it.
    write: float = 1.04
    unaligned_write: float = 0.531  # More, without TMA.
    askew_write: float = 0.769  # More for TMA, if rows straddle sectors.

    # How sharply the slowest of overlapping costs stands out.
    step_sharpness: float = 6.29
    kernel_sharpness: float = 4.23


class Traits(NamedTuple):
    """What the model needs of a kernel's design."""

    is_turned: bool
    """Whether it multiplies the transpose of the problem that `count` is given."""
    is_lone: bool
    """Whether it has one consumer, and so leaves room for a second block."""
    piece_columns: int
    tma_bytes: int
    """Of each output that TMA stores. The next is for `RowStore`."""
    rows_bytes: int
    defers_stores: bool
    early_matrices: int

    @classmethod
    def of(cls, product: Problem, config: KernelConfig, is_turned: bool) -> Traits:
        x, size = design(product, config), product.d.element.size
        return cls(
            is_turned,
            is_lone=consumer_count(config) == 1,
            piece_columns=x.store.piece_columns,
            tma_bytes=size * (x.store.by in ("tma", "columns")),
            rows_bytes=size * (x.store.by == "rows"),
            defers_stores=x.defers_stores,
            early_matrices=x.early_matrices.bit_count(),
        )


class Output(NamedTuple):
    """What the model needs of D and the epilogue."""

    size: int
    askew: float
    operations: int
    matrices: int
    """The sources that are whole matrices."""

    @classmethod
    def of(cls, problem: Problem) -> Output:
        matrices = sum(all(source.strides[2:]) for source in problem.sources)
        return cls(problem.d.element.size, straddling(problem.d, 32), operation_count(problem), matrices)


class Factor(NamedTuple):
    extent: float
    """M or N. This and the next five are the problem's."""
    loaded: float
    """Bytes, with a broadcast matrix counted for each batch."""
    nanoseconds: float
    """To read it once, at memory's best rate."""
    straddling: float
    zero_fill: float
    """The bytes of its boxes that lie past the end of its contiguous axis, for each that does not."""
    is_mn_major: bool
    tile: Column
    copied_rows: Column
    offset_lines: Column
    """Whether its tiles, where its rows would not, make boxes start inside lines. The next is for sectors."""
    offset_sectors: Column
    sharers: Column
    """The blocks of a cluster that share its loads."""
    readers: Column
    """The clusters that load each element."""

    def step(self, w: Weights) -> Column:
        return (w.copy_row + w.copy_split_row * self.straddling) * self.copied_rows

    def l2(self, w: Weights) -> Column:
        slowness = 1 + w.l2_split_row * self.straddling + w.zero_fill * self.zero_fill
        slowness += w.offset_line * self.offset_lines + w.offset_sector * self.offset_sectors
        return self.loaded * slowness / w.l2_bytes * self.readers

    def rereads(self, w: Weights) -> Column:
        return self.nanoseconds * w.reread * np.log2(self.readers)


class Counts(NamedTuple):
    a: Factor
    b: Factor
    traits: Traits
    output: Output
    k: float
    batch: float
    is_double: bool
    is_promoted: bool
    sources: float
    """This and the next are nanoseconds at memory's best rate: for all the sources, and a byte an output."""
    outputs: float

    area: Column
    """What a block multiplies. A consumer whose rows are all past the edge does not."""
    atoms: Column
    """This and the next are of one consumer's epilogue."""
    columns: Column
    stages: Column
    steps: Column
    slices: Column
    partial_sums: Column
    delays_reduction: Column
    exchanges: Column
    ping_pong: Column
    is_elastic: Column
    waves: Column
    idle: Column
    """The share of the card's waves that no block fills."""

    def weigh(self, w: Weights = Weights()) -> Column:
        a, b, x, d = self.a, self.b, self.traits, self.output
        is_doubled = x.is_lone * (self.waves > 1)  # Two blocks share each processor.
        step = slowest(
            w.step_sharpness,
            (w.tensor_cores + w.double_cores * self.is_double) * self.area,
            a.step(w) + b.step(w),
            w.latency / (self.stages * (1 + is_doubled)),
        )
        column = w.piece / x.piece_columns + w.tma_byte * x.tma_bytes + w.rows_byte * x.rows_bytes
        column *= 1 - w.deferred * x.defers_stores
        column += w.operation * d.operations + w.late_matrix * d.matrices
        column += (w.early_matrix - w.late_matrix) * x.early_matrices
        products, epilogue = self.steps * step, self.atoms * self.columns * column
        # A second consumer or block multiplies meanwhile, and so hides all but the last epilogue.
        hidden = (self.ping_pong + is_doubled) * np.minimum(epilogue, (products + epilogue) / 2)
        work = (products + epilogue - hidden) * self.waves * (1 - w.idle * self.idle) + hidden

        write = np.where(x.tma_bytes, w.write + w.askew_write * d.askew, w.write + w.unaligned_write)
        memory = w.read * (a.nanoseconds + b.nanoseconds + self.sources) + a.rereads(w) + b.rereads(w)
        memory += self.outputs * d.size * write * self.partial_sums
        memory *= 1 + w.idle_memory * self.idle
        start = w.start + w.exchanged_output * self.exchanges * self.area
        start += w.late_reduction * self.delays_reduction
        return (start + slowest(w.kernel_sharpness, work, a.l2(w) + b.l2(w), memory)) / 1000


def count(problem: Problem, config: KernelConfig, traits: Traits, output: Output, gpu: Gpu) -> Counts:
    def turned(x: Column, y: Column) -> tuple[Column, Column]:
        """From the kernel's axes to the problem's, or back."""
        return np.where(traits.is_turned, y, x), np.where(traits.is_turned, x, y)

    tile, slices, depth = config.tile, config.split_k, ROW_BYTES // problem.a.element.size
    m, n, k, batch = map(float, (problem.m, problem.n, problem.k, problem.batch_count))
    (tile_m, tile_n), (cluster_m, cluster_n) = turned(tile.m, tile.n), turned(*config.cluster)
    rows, columns = ceil_div(m, tile_m * cluster_m), ceil_div(n, tile_n * cluster_n)
    sharing, partial_sums = cluster_m * cluster_n, np.where(config.cluster_split, 1, slices)
    blocks = rows * columns * sharing * slices * batch
    waves = ceil_div(blocks, usable_processors(gpu, sharing * slices / partial_sums))
    sizes, nanoseconds = streamed_bytes(problem), 1000 / gpu.bytes_per_microsecond

    def factor(operand: Operand, size: float, extent: float, side: Column, *readers: Column) -> Factor:
        line = extent if (mn_major := is_mn_major(operand)) else k
        used, askew = np.minimum(side, extent), straddling(operand, ROW_BYTES)
        if mn_major:
            cuts = (side < extent) * (1 - askew)
            loads = round_up(used, depth), cuts * (side % depth > 0), cuts * (side % (depth // 4) > 0)
        else:
            loads = used, 0, 0
        return Factor(
            extent,
            batch * extent * k * operand.element.size,
            size * nanoseconds,
            askew,
            -line % depth / line,
            mn_major,
            side,
            *loads,
            *readers,
        )

    kernel_m = np.minimum(tile.m, np.where(traits.is_turned, round_up(n, ATOM_ROWS), round_up(m, ATOM_ROWS)))
    return Counts(
        factor(problem.a, sizes.pop("a"), m, tile_m, cluster_n, columns),
        factor(problem.b.transposed(), sizes.pop("b"), n, tile_n, cluster_m, rows),
        traits,
        output,
        k,
        batch,
        is_double=problem.a.element.size == 8,
        is_promoted=promotes(problem),
        sources=(sum(sizes.values()) - sizes["d"]) * nanoseconds,
        outputs=batch * m * n * nanoseconds,
        area=kernel_m * tile.n,
        atoms=np.minimum(kernel_m, config.warp.m) / ATOM_ROWS,
        columns=np.minimum(tile.n, np.where(traits.is_turned, m, n)),
        # A ring that holds all of K never runs dry, however short it is.
        stages=np.maximum(config.stages, 4) if k <= 3 * depth else config.stages,
        steps=ceil_div(k / depth, slices),
        slices=slices,
        partial_sums=partial_sums,
        delays_reduction=(partial_sums > 1) & (blocks > gpu.processors / 2 * (1 + traits.is_lone)),
        exchanges=config.cluster_split,
        ping_pong=config.ping_pong,
        is_elastic=config.elastic,
        waves=waves,
        idle=1 - blocks / (waves * gpu.processors),
    )


def operation_count(problem: Problem) -> int:
    """The instructions of the epilogue, for one output."""
    return sum(_INSTRUCTIONS.get(x.op, 1) for x in problem.epilogue.expression.walk() if x.operands)
