"""How long a `wgmma` kernel takes: the slowest of its blocks' own work, L2 and memory.

The constants are a least-squares fit to the logarithms of times on an H100, of the best ten or so kernels for
each of a few hundred problems of every kind. Times are in nanoseconds, and a step covers 128 bytes of K.
"""

from __future__ import annotations

from typing import NamedTuple

from ..problem import KernelConfig, Operand, Problem
from .gpu import Gpu
from .scheduler import ceil_div, split_range

# What can bound a step.
_TENSOR_CORES = 0.0207  # For each element of the tile.
_PROMOTION = 1.35  # For each row of a warpgroup.
_SHARED_ROW = 0.442  # For each 128 bytes through shared memory.
_ISSUE = 35.4
_ISSUE_BOX = 10.2
_COPY_ROW = 1.23
_COPY_ASKEW_ROW = 0.708  # More for one that straddles two sectors.
_COPY_SPLIT_ROW = 0.179  # More for one that straddles two lines.
_LATENCY = 1290.0

# A tile, and the epilogue of 64 of its rows.
_TILE = 140.0
_PIECE = 120.0
_TMA_BYTE = 2.03  # This and the next three are for each column.
_ROWS_BYTE = 1.73
_REGISTERS_COLUMN = 20.5
_OPERATION = 0.898
_ROWS_FLUSH = 632.0
_EARLY_MATRIX = 3.0
_LATE_MATRIX = 12.0
_DEFERRED = 0.4  # The share of a piece's cost that deferring leaves exposed.
_ALONE = 1.27  # A warpgroup's epilogue is slower without another to fill its stalls.
_SHADOW = 0.0247  # The share of a hidden epilogue that still delays the products.
_LAST_EPILOGUE = 0.234

# The whole kernel.
_START = 1870.0
_FIRST_STEPS = 0.04
_CLUSTER = 205.0
_IDLE = 0.324  # Power limits the clock, so idle processors speed up the rest,
_L2_POWER = 0.02  # and traffic from L2 slows them.
_L2_BYTES = 13000.0  # In a nanosecond.
_L2_SPLIT = 2.22
_READ = 0.995  # These are relative to the best rate of memory.
_WRITE = 0.993
_REREAD = 0.0143
_UNALIGNED_WRITE = 0.373
_ASKEW_WRITE = 0.731
_NARROW_WRITE = 0.02

# How sharply the slowest of overlapping costs stands out.
_STEP_NORM = 6.24
_KERNEL_NORM = 3.06

_INSTRUCTIONS = {"gelu": 25, "gelu_tanh": 12, "silu": 10, "sigmoid": 9, "tanh": 20}


class Design(NamedTuple):
    """What `wgmma.py` decides for a kernel beyond its configuration."""

    store: str
    piece_columns: int
    defers_stores: bool
    early_matrices: int
    """How many of the sources that are whole matrices load during the products."""
    mn_major: tuple[bool, bool]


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
    products = steps * step + _TILE / blocks
    if config.ping_pong or blocks == 2:
        each = _norm(_STEP_NORM, products + _SHADOW * epilogue, (products + _ALONE * epilogue) / 2)
        ends = _LAST_EPILOGUE * epilogue
    else:
        each, ends = products + epilogue * (_ALONE if is_lone else 1), 0
    work = (waves - _IDLE * (waves - tiles / gpu.processors)) * each + ends

    depth = problem.batch_count * problem.k * problem.a.element.size
    loads = (depth * problem.m * columns, problem.a), (depth * problem.n * rows, problem.b)
    l2 = sum(size * (1 + _L2_SPLIT * _straddling(x, 128)) for size, x in loads) / _L2_BYTES
    memory = _traffic(problem, design, slices, sum(size for size, _ in loads)) / gpu.bytes_per_microsecond
    start = _START + _FIRST_STEPS * step * min(steps, 2) + _CLUSTER * (config.cluster != (1, 1))
    return (start + _norm(_KERNEL_NORM, work + _L2_POWER * l2, l2, 1000 * memory)) / 1000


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
        straddles = _COPY_ASKEW_ROW * _straddling(operand, 32) + _COPY_SPLIT_ROW * _straddling(operand, 128)
        copy += _COPY_ROW * rows + straddles * min(rows, whole)
    return _norm(_STEP_NORM, tensor_cores, shared, copy, issue / blocks, _LATENCY / config.stages / blocks)


def _epilogue(problem: Problem, config: KernelConfig, design: Design) -> float:
    """One warpgroup's share of one tile."""
    size, widest = problem.d.element.size, min(problem.n, config.tile.n)
    nodes = problem.epilogue.expression.walk()
    column = (
        {"tma": _TMA_BYTE * size, "rows": _ROWS_BYTE * size}.get(design.store, _REGISTERS_COLUMN)
        + _OPERATION * sum(_INSTRUCTIONS.get(node.op, 1) for node in nodes if node.operands)
        + _EARLY_MATRIX * design.early_matrices
        + _LATE_MATRIX * (_matrices(problem) - design.early_matrices)
    )
    atom = column * problem.n / ceil_div(problem.n, config.tile.n)
    atom += _PIECE * ceil_div(widest, design.piece_columns) * (_DEFERRED if design.defers_stores else 1)
    if design.store == "rows":
        atom += _ROWS_FLUSH * ceil_div(widest * size, 256)
    return atom * ceil_div(min(problem.m, config.warp.m), 64)


def _traffic(problem: Problem, design: Design, slices: int, loaded: int) -> float:
    """Bytes to and from memory, weighted by how well they stream."""
    copies_a, copies_b = (x.distinct_matrices(problem.batch) for x in (problem.a, problem.b))
    rows = copies_a[0] * copies_a[1] * problem.m + copies_b[0] * copies_b[1] * problem.n
    operands = rows * problem.k * problem.a.element.size
    size = problem.d.element.size
    output = problem.batch_count * problem.m * problem.n * size
    write = _WRITE + (
        _ASKEW_WRITE * _straddling(problem.d, 32) if design.store == "tma" else _UNALIGNED_WRITE
    )
    if problem.n > design.piece_columns:
        write += _NARROW_WRITE * 128 / (design.piece_columns * size)
    read = operands + output * _matrices(problem)
    return _READ * read + _REREAD * (loaded - operands) + write * output * slices


def _straddling(operand: Operand, unit: int) -> float:
    """The share of an operand's rows that start inside a `unit` of bytes."""
    pitch = max(operand.strides[2:]) * operand.element.size | unit
    return 1 - (pitch & -pitch) / unit


def _matrices(problem: Problem) -> int:
    return sum(all(source.strides[2:]) for source in problem.sources)


def _norm(power: float, *costs: float) -> float:
    return float(sum(cost**power for cost in costs) ** (1 / power))
