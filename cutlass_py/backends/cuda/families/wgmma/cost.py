"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory.

The constants are a least-squares fit to the logarithms of times on an H100, of the best ten or so kernels for
each of a few hundred problems of every kind. Times are in nanoseconds, and a step covers 128 bytes of K.
"""

from __future__ import annotations

from typing import NamedTuple

from .....core.integers import ceil_div
from ....problem import KernelConfig, Problem
from ...common.gpu import Gpu
from ...common.kernel import slowest
from ...common.scheduler import split_range
from .hints import straddling

# What can bound a step.
_TENSOR_CORES = 0.0211  # For each element of the tile.
_PROMOTION = 1.55  # For each row of a warpgroup.
_SHARED_ROW = 0.468  # For each 128 bytes through shared memory.
_ISSUE = 24.8
_ISSUE_BOX = 8.22
_COPY_ROW = 1.32
_COPY_SPLIT_ROW = 0.626  # More for one that straddles two lines.
_LATENCY = 1440.0
_THREE_STAGES = 1.06  # So short a ring runs dry whenever memory is late.

# A tile, and the epilogue of 64 of its rows.
_TILE = 192.0
_PIECE = 109.0
_ROWS_FLUSH = 811.0
_TMA_BYTE = 1.23  # This and the next four are for each column.
_REGISTERS_COLUMN = 10.8
_OPERATION = 0.818
_EARLY_MATRIX = 5.32
_LATE_MATRIX = 20.7
_DEFERRED = 0.815  # The share of a piece's cost that deferring leaves exposed.
_ALONE = 1.35  # A warpgroup's epilogue is slower without another to fill its stalls.
_CROWDED = 1.55  # Three warpgroups' epilogues compete.
_SHADOW = 0.04  # The share of a hidden epilogue that still delays the products.
_PING_PONG_COLUMN = 1.02  # Ping-pong is slower when neighbouring clusters share what each multicasts.
_LAST_EPILOGUE = 0.221

# The whole kernel.
_START = 1510.0
_FIRST_STEPS = 0.616
_LAST_BYTE = 0.0121  # Nothing hides the stores of the last tile.
_FULL_CARD = 88.3  # With no room left, the next kernel cannot start early;
_FULL_CARD_SPLIT = 3730.0  # nor can split-K's reduction.
_IDLE = 0.395  # Power limits the clock, so idle processors speed up the rest,
_L2_POWER = 0.0134  # and traffic from L2 slows them.
_IDLE_MEMORY = 0.146  # It takes every processor to keep memory busy.
_L2_BYTES = 12400.0  # In a nanosecond.
_COALESCED = 0.309  # Neighbouring processors' requests for the same line partly merge.
_L2_SPLIT_ROW = 2.69

# What a byte of traffic costs, relative to the best rate of memory.
_READ = 0.944
_WRITE = 0.987
_REREAD = 0.0676  # Of an operand that L2 should still hold.
_UNALIGNED_WRITE = 0.377
_ASKEW_WRITE = 0.276  # For TMA, if rows straddle sectors.
_UNEVEN_WRITE = 0.0821  # For tiles whose width is not a power of two.
_LARGE_TILE_WRITE = 0.0176

# How sharply the slowest of overlapping costs stands out.
_STEP_SHARPNESS = 8.52
_KERNEL_SHARPNESS = 3.89

_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}


class Design(NamedTuple):
    """What `wgmma.py` decides for a kernel beyond its configuration."""

    store: str
    piece_columns: int
    defers_stores: bool
    early_matrices: int
    """How many of the sources that are whole matrices load during the products."""
    mn_major: tuple[bool, bool]
    band: int


def microseconds(problem: Problem, config: KernelConfig, design: Design, gpu: Gpu) -> float:
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    slices, slice_k = split_range(problem.k, config)
    steps = slice_k // tile.k
    rows, columns = ceil_div(problem.m, tile.m * cluster_m), ceil_div(problem.n, tile.n * cluster_n)
    tiles = rows * cluster_m * columns * cluster_n * problem.batch_count * slices
    waves = ceil_div(tiles, gpu.processors)
    is_lone = tile.m == 64 and not config.ping_pong
    blocks = 2 if is_lone and waves > 1 else 1

    step, epilogue = _step(problem, config, design, blocks), _epilogue(problem, config, design)
    if config.ping_pong and cluster_m > 1 and rows > 1:
        step *= _PING_PONG_COLUMN
    products = steps * step + _TILE / blocks
    if config.ping_pong or blocks == 2:
        each = slowest(_STEP_SHARPNESS, products + _SHADOW * epilogue, (products + _ALONE * epilogue) / 2)
        ends = _LAST_EPILOGUE * epilogue
    else:
        each, ends = products + epilogue * {64: _ALONE, 192: _CROWDED}.get(tile.m, 1), 0
    work = (waves - _IDLE * (waves - tiles / gpu.processors)) * each + ends

    depth = problem.batch_count * problem.k * problem.a.element.size
    loads = depth * problem.m * columns, depth * problem.n * rows
    l2 = _through_l2(problem, loads, min(rows, max(1, design.band // (tile.m * cluster_m))), columns)
    memory = 1000 * _traffic(problem, config, design, slices, sum(loads)) / gpu.bytes_per_microsecond
    memory *= 1 + _IDLE_MEMORY * (1 - tiles / waves / gpu.processors)

    start = _START + _FIRST_STEPS * step * min(steps, 2)
    start += _LAST_BYTE * min(tile.m, problem.m) * min(tile.n, problem.n) * problem.d.element.size
    if tiles > gpu.processors * (1 if is_lone else 0.5):
        start += _FULL_CARD_SPLIT if slices > 1 else _FULL_CARD
    return (start + slowest(_KERNEL_SHARPNESS, work + _L2_POWER * l2, l2, memory)) / 1000


def _step(problem: Problem, config: KernelConfig, design: Design, blocks: int) -> float:
    """One step of one of the `blocks` that share a processor."""
    tile, (cluster_m, cluster_n) = config.tile, config.cluster
    tensor_cores = _TENSOR_CORES * tile.m * tile.n
    if problem.a.element.size == 1 and not problem.accumulator.is_integer:
        tensor_cores += _PROMOTION * config.warp.m
    # Each 64 rows of A read the whole of B.
    shared = _SHARED_ROW * (2 * tile.m + (1 + tile.m // 64) * tile.n)

    issue, copy = _ISSUE, 0.0
    sides = (problem.a, tile.m, problem.m, cluster_n), (problem.b, tile.n, problem.n, cluster_m)
    for (operand, extent, whole, sharers), mn_major in zip(sides, design.mn_major, strict=True):
        issue += _ISSUE_BOX * (ceil_div(extent, 64 * sharers) if mn_major else 1)
        rows = ceil_div(extent, 64) * 64 if mn_major else extent
        copy += _COPY_ROW * rows + _COPY_SPLIT_ROW * straddling(operand, 128) * min(rows, whole)
    # A ring that holds a whole tile is short by choice.
    stages = blocks * max(config.stages, 4 * (config.stages * tile.k >= problem.k))
    step = slowest(_STEP_SHARPNESS, tensor_cores, shared, copy, issue / blocks, _LATENCY / stages)
    return step * (_THREE_STAGES if stages <= 3 else 1)


def _epilogue(problem: Problem, config: KernelConfig, design: Design) -> float:
    """One warpgroup's share of one tile."""
    size, widest = problem.d.element.size, min(problem.n, config.tile.n)
    nodes = problem.epilogue.expression.walk()
    steps = ceil_div(problem.k, config.tile.k)
    exposed = 1 - (1 - _DEFERRED) * design.defers_stores * min(1, steps / 16)
    column = (
        {"tma": _TMA_BYTE * size * exposed, "rows": 0}.get(design.store, _REGISTERS_COLUMN)
        + _OPERATION * sum(_INSTRUCTIONS.get(node.op, 1) for node in nodes if node.operands)
        + _EARLY_MATRIX * design.early_matrices / steps
        + _LATE_MATRIX * (_matrices(problem) - design.early_matrices)
    )
    atom = column * problem.n / ceil_div(problem.n, config.tile.n)
    atom += _PIECE * ceil_div(widest, design.piece_columns) * exposed
    if design.store == "rows":
        atom += _ROWS_FLUSH * ceil_div(widest * size, 256)
    return atom * ceil_div(min(problem.m, config.warp.m), 64)


def _through_l2(problem: Problem, loads: tuple[int, int], band_rows: int, columns: int) -> float:
    """The time to deliver `loads` bytes of A and B."""
    # Of eight clusters that start together, those in one row share A, and those in one column B.
    sharers = min(8 / min(8, band_rows), columns), min(8, band_rows)
    return sum(
        size * (1 + _L2_SPLIT_ROW * straddling(x, 128)) * (1 - _COALESCED * (1 - 1 / count)) / _L2_BYTES
        for size, x, count in zip(loads, (problem.a, problem.b), sharers, strict=True)
    )


def _traffic(problem: Problem, config: KernelConfig, design: Design, slices: int, loaded: int) -> float:
    """Bytes to and from memory, weighted by how well they stream."""
    copies_a, copies_b = (x.distinct_matrices(problem.batch) for x in (problem.a, problem.b))
    rows = copies_a[0] * copies_a[1] * problem.m + copies_b[0] * copies_b[1] * problem.n
    operands = rows * problem.k * problem.a.element.size
    size = problem.d.element.size
    output = problem.batch_count * problem.m * problem.n * size
    write = _WRITE + (_ASKEW_WRITE * straddling(problem.d, 32) if design.store == "tma" else _UNALIGNED_WRITE)
    if config.tile.m * config.tile.n > 128 * 128:
        write += _LARGE_TILE_WRITE
    if problem.n > config.tile.n and config.tile.n.bit_count() > 1:
        write += _UNEVEN_WRITE
    read = operands + output * _matrices(problem)
    return _READ * read + _REREAD * (loaded - operands) + write * output * slices


def _matrices(problem: Problem) -> int:
    return sum(all(source.strides[2:]) for source in problem.sources)
