"""What a `wgmma` kernel does beyond its configuration: how it spends its registers and shared memory."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from .....core import elements as e
from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem, replaced
from ...common.codegen import widest_access
from ...common.columns import Column
from ...common.gpu import Gpu
from .hints import band, straddling

# As in ``kernels/wgmma/constants.cuh``.
ROW_BYTES = 128
"""Of a row in shared memory, which is one swizzle wide: a step over K, or 64 of an MN-major operand."""
STEP_INSTRUCTIONS = 4
ATOM_ROWS = 64
"""The M of one instruction."""
WARPGROUP_WARPS = 4
WARP_ROWS = ATOM_ROWS // WARPGROUP_WARPS
BOX_SIDE = 64
"""Of the square boxes in which a 16-bit MN-major operand is loaded. For any type, it is the tile's K."""
BARRIER_BYTES = 16
"""For each stage."""
ROW_STORE_BYTES = WARP_ROWS * (256 + MAX_ALIGNMENT)

MAX_STAGES = 16
ELASTIC_SPAN = 64
"""An elastic kernel serves the widths that round up to one multiple of this."""

MAX_CLUSTER = 8
# By a cluster's size, as `cuOccupancyMaxActiveClusters` gave them on one card. Others differ by a few.
_H100_PROCESSORS = np.array([132, 132, 132, 117, 120, 110, 102, 105, 120])
# The share of those that surely take a second block. Beyond it, recorded times jump.
_SECOND_BLOCKS = np.array([1, 1, 1, 0.92, 0.92, 0.92, 0.92, 0.92, 0.7])


class Store(NamedTuple):
    """How a warp writes its 16 rows; see ``kernels/wgmma/writer.cuh``."""

    by: Literal["tma", "columns", "rows", "strips", "registers"]
    """TMA stores the first two: a row-major D, and a column-major one."""
    piece_columns: int
    least_bytes: int
    """Of one warp's staging memory."""


FROM_REGISTERS = Store("registers", 32, 0)


class Design(NamedTuple):
    store: Store
    defers_stores: bool
    """Whether a tile's outputs wait in registers, and leave during the next tile's products."""
    early_rows: int
    """A bit for each source that repeats one row and loads before the products, as a bias does."""
    early_columns: int
    """The same for one column, as a scale for each row is, or a transposed product's bias."""
    early_matrices: int
    """A bit for each source that is a whole matrix and loads during the last of the products."""
    mn_major: tuple[bool, bool]
    band: int


def design(problem: Problem, config: KernelConfig) -> Design:
    config = widest(config)
    if not config.elastic or is_upright(problem, config):
        output = store(problem, outputs(problem, config.warp))
    else:
        output = column_store(config.tile) if config.split_k == 1 else FROM_REGISTERS
    rows, columns, matrices = _early_sources(problem, config)
    by_tma = output.by == "tma"
    return Design(
        output,
        by_tma and _can_defer_stores(problem, config, matrices | columns),
        rows,
        columns,
        matrices,
        (is_mn_major(problem.a), is_mn_major(problem.b.transposed())),
        band(problem, by_tma),
    )


def widest(config: KernelConfig) -> KernelConfig:
    """The shapes that its kernel is compiled for."""
    if not config.elastic:
        return config
    n = round_up(config.tile.n, ELASTIC_SPAN)
    tile, warp, instruction = (x._replace(n=n) for x in (config.tile, config.warp, config.instruction))
    return replaced(config, tile=tile, warp=warp, instruction=instruction, stages=MAX_STAGES)


def is_upright(problem: Problem, config: KernelConfig) -> bool:
    """Whether it is elastic and stores rows. Other elastic kernels store columns or partial sums."""
    return config.elastic and config.split_k == 1 and problem.is_ordinary and not has_aligned_columns(problem)


def outputs(problem: Problem, shape: Mnk) -> Mnk:
    """Those of a tile, or of a warpgroup's share. A gate and its partner make one of two sums."""
    if problem.a.up:
        return shape._replace(m=shape.m // 2)
    return shape._replace(n=shape.n // 2) if problem.b.up else shape


def width_step(problem: Problem, config: KernelConfig) -> int:
    """Between the widths of an elastic kernel's main loops. With groups, they span the whole tile."""
    if not problem.groups:
        return 16 if dequantizes(problem) or is_upright(problem, config) else 8
    if config.tile.n > 128 and dequantizes(problem):
        return 32  # Each of its loops is slow to compile.
    return 16 if config.tile.n > 64 or problem.b.element.is_integer else 8


def group_box_rows(problem: Problem, tile: Mnk) -> int:
    """Of the boxes that load a factor whose rows are grouped. The producer has time for about four a step."""
    extent = tile.n if problem.groups and problem.groups.axis == "n" else tile.m
    return 64 if extent > 128 else 32 if extent > 64 else 16 if extent == 64 else 8


def store(problem: Problem, warp: Mnk) -> Store:
    size, tile_n = problem.d.element.size, warp.n
    if dequantizes(problem) and has_aligned_columns(problem) and tile_n % 16 == 0:
        columns = 16 if tile_n % 32 else 32
        return Store("strips", columns, WARP_ROWS * columns * size)
    if problem.groups and problem.groups.axis == "n":
        return FROM_REGISTERS
    # A piece's inputs are all fetched at once, into the registers that the sums leave free.
    most = 32 if problem.sources and (warp.m * tile_n > ATOM_ROWS * 256 or len(problem.sources) > 2) else 64
    # A piece is as wide as TMA's swizzle, and a whole number of the accumulators' 8-column blocks.
    width = min(ROW_BYTES, most * size, tile_n * size & -(tile_n * size))
    is_whole = (
        is_addressable(problem.d) and problem.n * size % MAX_ALIGNMENT == 0 and width >= max(32, 8 * size)
    )
    # TMA is slow to write parts of sectors, which shows if a short K leaves little else to do.
    is_short = problem.k * problem.a.element.size <= 192 <= problem.n * size and problem.m >= 32
    if is_whole and (problem.groups or not (is_short and straddling(problem.d, 32))):
        return Store("tma", width // size, 2 * WARP_ROWS * width)
    if problem.d.strides[3] == 1 and min(problem.n, tile_n) * size > 32:
        return Store("rows", min(most, ROW_BYTES // size), ROW_STORE_BYTES)
    return FROM_REGISTERS


def has_aligned_columns(problem: Problem) -> bool:
    """Whether the output has a 16-bit type, and columns that are whole vectors of 16 bytes."""
    return problem.d.element.size == 2 and is_addressable(problem.d.transposed()) and problem.m % 8 == 0


def instruction_shape(problem: Problem, tile: Mnk) -> Mnk:
    """The widest product does not fit in registers beside sums of its own, so it is made in halves."""
    depth = ROW_BYTES // problem.b.element.size // STEP_INSTRUCTIONS
    return Mnk(ATOM_ROWS, 128 if promotes(problem) and tile.n == 256 else tile.n, depth)


def warpgroup_shape(tile: Mnk, ping_pong: bool) -> Mnk:
    return tile._replace(m=tile.m if ping_pong else 128 if tile.m == 256 else ATOM_ROWS)


def prefetched_source(problem: Problem, config: KernelConfig) -> int:
    """The slot of the first whole matrix of which TMA can ask L2 for a tile, or -1."""
    for slot, source in enumerate(problem.sources if problem.is_ordinary and not config.elastic else ()):
        # A box must fit in shared memory, though this one never goes there.
        size, (rows, columns, _) = source.element.size, config.tile
        has_box = size <= 8 and columns * size % MAX_ALIGNMENT == 0 and rows * columns * size <= 1 << 17
        if source.strides[2] and is_addressable(source) and has_box:
            return slot
    return -1


def column_store(tile: Mnk) -> Store:
    """An elastic kernel's. Wider pieces are faster, but would cost a large tile one of its stages."""
    columns = 32 + 32 * ((tile.m <= 128) & (tile.n <= 128))
    return Store("columns", columns, 2 * WARP_ROWS * columns * 2)


def consumer_count(config: KernelConfig) -> int:
    """The warpgroups that multiply."""
    return config.tile.m // config.warp.m + config.ping_pong


def sum_registers(problem: Problem, config: KernelConfig) -> int:
    """The registers that a thread's main loop holds: its sums, and any two sets of fragments."""
    atoms, size = config.warp.m // ATOM_ROWS, problem.accumulator.size
    fragments = (16 * atoms + 32) * (size == 8)
    if dequantizes(problem):
        fragments = atoms * (8 * chunk(config) + scales_sums(problem, config) * config.tile.n // 2)
    atom = ATOM_ROWS * config.tile.n * size // (4 * WARPGROUP_WARPS * WARP_SIZE)
    product = config.instruction.n // 2 + scales_each_column(problem) * config.tile.n // 4
    return atoms * atom + promotes(problem) * product + fragments


def dequantizes(problem: Problem) -> bool:
    """Whether A is codes, which become B's 16-bit type in registers."""
    return bool(problem.a.scale) and problem.b.element in (e.half_t, e.bfloat16_t)


def block_k(problem: Problem) -> int:
    """The values of K that share a scale of A's, or 0 if all do."""
    assert problem.a.scale
    return problem.a.scale.block[1] * (problem.a.scale.block[1] < problem.k)


def span(problem: Problem, config: KernelConfig) -> int:
    """The longest range of K that always lies within one step, and one block of A's."""
    return math.gcd(block_k(problem), config.tile.k)


def scales_sums(problem: Problem, config: KernelConfig) -> bool:
    """Whether each span's sums are scaled instead of its weights, which for a few tokens takes less work."""
    return (
        block_k(problem) > 0 and config.tile.n <= 32 and span(problem, config) >= 4 * max(config.tile.n, 16)
    )


def chunk(config: KernelConfig) -> int:
    """The instructions along K whose weights are decoded together."""
    return 4 if config.tile.k > 64 and config.warp.m * config.tile.n <= ATOM_ROWS * 64 else 2


def promotes(problem: Problem) -> bool:
    """Whether each step's product is added to the sums on the CUDA cores."""
    return problem.b.element in (e.float_e4m3_t, e.float_e5m2_t) or bool(problem.a.scale and problem.b.scale)


def product_type(problem: Problem) -> e.ElementType:
    """That of the instruction's sums. Scaled integers become float32 after each step."""
    return e.int32_t if problem.b.scale and problem.b.element.is_integer else problem.accumulator


def scale_bytes(problem: Problem, tile: Mnk) -> int:
    """Those that travel with each stage; see ``kernels/wgmma/scales.cuh``."""
    if not (problem.a.scale and problem.b.scale):
        return 0
    return 4 * (tile.m + round_up(tile.n if scales_each_column(problem) else 1, WARP_SIZE))


def scales_each_column(problem: Problem) -> bool:
    """Whether each stage brings a scale for each column of B, because its blocks are narrow."""
    side = problem.b.scale.block[1] if problem.a.scale and problem.b.scale else problem.n
    return side < problem.n and side % 32 > 0


def stage_bytes(problem: Problem, tile: Mnk) -> int:
    """One step of A and B, and its barriers."""
    a, b = problem.a.element, problem.b.element
    columns = round_up(tile.n, ROW_BYTES // b.size if is_mn_major(problem.b.transposed()) else 8)
    return tile.k * (tile.m * a.bits + columns * b.bits) // 8 + BARRIER_BYTES


def cluster_size(config: KernelConfig) -> int:
    return config.cluster[0] * config.cluster[1] * (1 + (config.split_k - 1) * config.cluster_split)


def usable_processors(gpu: Gpu, blocks: Column) -> Column:
    """How many run clusters of so many `blocks` at once. A cluster cannot span two groups of processors."""
    return (gpu.processors * _H100_PROCESSORS // 132).take(np.intp(blocks), mode="clip")


def blocks_at_once(gpu: Gpu, blocks: Column, is_lone: Column) -> Column:
    """How many run together in such clusters. Two that have a lone consumer share a processor, with gaps."""
    return usable_processors(gpu, blocks) * (1 + is_lone * _SECOND_BLOCKS.take(np.intp(blocks), mode="clip"))


def exchange_bytes(config: KernelConfig) -> int:
    """The most that a block receives of the other slices' sums; see ``kernels/wgmma/exchange.cuh``."""
    owned_warps = ceil_div(WARPGROUP_WARPS * consumer_count(config), config.split_k)
    return owned_warps * (config.split_k - 1) * config.warp.m // WARPGROUP_WARPS * config.tile.n * 4


def is_addressable(operand: Operand) -> bool:
    """Whether a tensor map can describe `operand` with its columns innermost."""
    outer, inner, row, column = operand.strides
    # Sizes are powers of two, so this is negative, too great or unaligned if any one stride is.
    steps = (outer | inner | row) * operand.element.size
    return (
        column == 1
        and operand.alignment == MAX_ALIGNMENT
        and 0 <= steps < 1 << 40
        and not steps % MAX_ALIGNMENT
    )


def is_loadable(factor: Operand, extent: int, k: int) -> bool:
    """Whether TMA can load an `extent` by `k` factor where it lies."""
    if is_mn_major(factor):
        factor, extent = factor.transposed(), k
    # The driver does not promise that a zero stride repeats a row.
    return is_addressable(factor) and (factor.strides[2] > 0 or extent == 1)


def is_mn_major(factor: Operand) -> bool:
    """Of a factor whose columns run along K: whether it is loaded with M or N contiguous instead.

    Only 16-bit types and float64 can be. Packing keeps their order, and so the answer.
    """
    return factor.element.size in (2, 8) and factor.is_column_major


def _can_defer_stores(problem: Problem, config: KernelConfig, early: int) -> bool:
    """Whether a tile's outputs fit in registers beside the next tile's sums."""
    # Each of an elastic kernel's loops would hold the stores, which makes it spill and compile slowly.
    if config.ping_pong or config.cluster_split or config.elastic:
        return False
    warp = outputs(problem, config.warp)
    if warp.m > ATOM_ROWS or promotes(problem) or problem.a.element.size == 8 or consumer_count(config) > 2:
        return False
    # A matrix that loads late needs those registers.
    if any(source.strides[2] and not early >> slot & 1 for slot, source in enumerate(problem.sources)):
        return False
    return sum_registers(problem, config) + warp.n * problem.d.element.size // 8 <= 192


def _early_sources(problem: Problem, config: KernelConfig) -> tuple[int, int, int]:
    """The rows, columns and matrices that registers have room for; see ``kernels/wgmma/sources.cuh``."""
    free = {1: 160, 2: 192, 3: 96, 4: 64}[consumer_count(config)] - sum_registers(problem, config)
    rows = columns = matrices = 0
    for slot, source in enumerate(problem.sources):
        if source.element.size > 4:
            continue
        registers = config.warp.m // ATOM_ROWS * config.tile.n // 4 * ceil_div(source.element.size, 2)
        in_pairs = source.strides[3] == 1 and widest_access(source, problem.m, problem.n) > 1
        if not source.strides[2] and rows.bit_count() < 2:
            rows |= 1 << slot
        elif not source.strides[3] and columns.bit_count() < 2:
            columns |= 1 << slot
        elif source.strides[2] and in_pairs and registers <= free:
            matrices, free = matrices | 1 << slot, free - registers
    return rows, columns, matrices
