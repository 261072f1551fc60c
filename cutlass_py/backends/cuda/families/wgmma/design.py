"""What a `wgmma` kernel does beyond its configuration: how it spends its registers and shared memory."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .....core import elements as e
from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem
from ...common.codegen import widest_access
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
"""Of the square boxes in which an MN-major operand is loaded."""
BARRIER_BYTES = 16
"""For each stage."""
ROW_STORE_BYTES = WARP_ROWS * (256 + MAX_ALIGNMENT)

MAX_CLUSTER = 8
# By a cluster's size, as `cuOccupancyMaxActiveClusters` gave them on one card. Others differ by a few.
_H100_PROCESSORS = {3: 117, 4: 120, 5: 110, 6: 102, 7: 105, 8: 120}


class Store(NamedTuple):
    """How a warp writes its 16 rows; see ``kernels/wgmma/writer.cuh``."""

    by: Literal["tma", "rows", "registers"]
    piece_columns: int
    least_bytes: int
    """Of one warp's staging memory."""


class Design(NamedTuple):
    store: Store
    defers_stores: bool
    """Whether a tile's outputs wait in registers, and leave during the next tile's products."""
    early_rows: int
    """A bit for each source that repeats one row and loads before the products, as a bias does."""
    early_matrices: int
    """A bit for each source that is a whole matrix and loads during the last of the products."""
    mn_major: tuple[bool, bool]
    band: int


def design(problem: Problem, config: KernelConfig) -> Design:
    output = store(problem, config.warp)
    rows, matrices = _early_sources(problem, config)
    by_tma = output.by == "tma"
    return Design(
        output,
        by_tma and _can_defer_stores(problem, config, matrices),
        rows,
        matrices,
        (is_mn_major(problem.a), is_mn_major(problem.b.transposed())),
        band(problem, by_tma),
    )


def store(problem: Problem, warp: Mnk) -> Store:
    size, tile_n = problem.d.element.size, warp.n
    # A piece's inputs are all fetched at once, into the registers that the sums leave free.
    most = 32 if problem.sources and (warp.m * tile_n > ATOM_ROWS * 256 or len(problem.sources) > 2) else 64
    # A piece is as wide as TMA's swizzle, and a whole number of the accumulators' 8-column blocks.
    width = min(ROW_BYTES, most * size, tile_n * size & -(tile_n * size))
    is_whole = (
        is_addressable(problem.d) and problem.n * size % MAX_ALIGNMENT == 0 and width >= max(32, 8 * size)
    )
    # TMA is slow to write parts of sectors, which shows if a short K leaves little else to do.
    is_short = problem.k * problem.a.element.size <= 192 <= problem.n * size and problem.m >= 32
    if is_whole and not (is_short and straddling(problem.d, 32)):
        return Store("tma", width // size, 2 * WARP_ROWS * width)
    if problem.d.strides[3] == 1 and min(problem.n, tile_n) * size > 32:
        return Store("rows", min(most, ROW_BYTES // size), ROW_STORE_BYTES)
    return Store("registers", 32, 0)


def consumer_count(config: KernelConfig) -> int:
    """The warpgroups that multiply."""
    return 2 if config.ping_pong else config.tile.m // config.warp.m


def sum_registers(problem: Problem, config: KernelConfig) -> int:
    """The accumulator registers of one thread."""
    return (config.warp.m // ATOM_ROWS + promotes(problem)) * atom_registers(problem, config)


def atom_registers(problem: Problem, config: KernelConfig) -> int:
    """Those of one instruction."""
    return ATOM_ROWS * config.tile.n * problem.accumulator.size // (4 * WARPGROUP_WARPS * WARP_SIZE)


def promotes(problem: Problem) -> bool:
    """Whether each step's product is added to the sums on the CUDA cores."""
    return problem.a.element in (e.float_e4m3_t, e.float_e5m2_t)


def stage_bytes(problem: Problem, tile: Mnk) -> int:
    """One step of A and B, and its barriers."""
    rows = tile.m + round_up(tile.n, BOX_SIDE if is_mn_major(problem.b.transposed()) else 8)
    return ROW_BYTES * rows + BARRIER_BYTES


def cluster_size(config: KernelConfig) -> int:
    return config.cluster[0] * config.cluster[1] * (config.split_k if config.cluster_split else 1)


def usable_processors(gpu: Gpu, blocks: int) -> int:
    """How many run clusters of so many `blocks` at once. A cluster cannot span two groups of processors."""
    return gpu.processors * _H100_PROCESSORS.get(blocks, 132) // 132


def exchange_bytes(config: KernelConfig) -> int:
    """The most that a block receives of the other slices' sums; see ``kernels/wgmma/exchange.cuh``."""
    owned_warps = ceil_div(WARPGROUP_WARPS * consumer_count(config), config.split_k)
    return owned_warps * (config.split_k - 1) * config.warp.m // WARPGROUP_WARPS * config.tile.n * 4


def is_addressable(operand: Operand) -> bool:
    """Whether a tensor map can describe `operand` with its columns innermost."""
    *strides, column = operand.strides
    size = operand.element.size
    return (
        column == 1
        and operand.alignment == MAX_ALIGNMENT
        and all(0 <= s * size < 1 << 40 and s * size % MAX_ALIGNMENT == 0 for s in strides)
    )


def is_mn_major(factor: Operand) -> bool:
    """Of a factor whose columns run along K: whether it is loaded with M or N contiguous instead.

    Only 16-bit types can be. Packing keeps their order, so the answer is the same before and after it.
    """
    return factor.element.size == 2 and factor.strides[2] == 1 and factor.strides[3] != 1


def _can_defer_stores(problem: Problem, config: KernelConfig, early_matrices: int) -> bool:
    """Whether a tile's outputs fit in registers beside the next tile's sums."""
    if config.ping_pong or config.cluster_split:
        return False
    if config.warp.m > ATOM_ROWS or promotes(problem) or consumer_count(config) > 2:
        return False
    # A matrix that loads late needs those registers.
    if any(
        source.strides[2] and not early_matrices >> slot & 1 for slot, source in enumerate(problem.sources)
    ):
        return False
    return sum_registers(problem, config) + config.tile.n * problem.d.element.size // 8 <= 192


def _early_sources(problem: Problem, config: KernelConfig) -> tuple[int, int]:
    """The rows and the matrices that registers have room for; see ``kernels/wgmma/sources.cuh``."""
    free = {1: 160, 2: 192, 3: 96, 4: 64}[consumer_count(config)] - sum_registers(problem, config)
    rows = matrices = 0
    for slot, source in enumerate(problem.sources):
        if source.element.size > 4:
            continue
        registers = config.warp.m // ATOM_ROWS * config.tile.n // 4 * ceil_div(source.element.size, 2)
        in_pairs = source.strides[3] == 1 and widest_access(source, problem.m, problem.n) > 1
        if not source.strides[2] and rows.bit_count() < 2:
            rows |= 1 << slot
        elif source.strides[2] and in_pairs and registers <= free:
            matrices, free = matrices | 1 << slot, free - registers
    return rows, matrices
