"""The host's half of ``kernels/passes/quantize.cu`` and ``quantize_columns.cu``."""

from __future__ import annotations

import math
from ctypes import c_float, c_int32
from dataclasses import dataclass

from ....core import elements as e
from ....core.arch import MAX_THREADS, WARP_SIZE
from ....core.elements import ElementType
from ....core.integers import ceil_div
from ...expression import ACCUMULATOR, Epilogue
from ...problem import CODE_RANGES, MAX_ALIGNMENT, Operand, Problem
from ..common.arguments import Argument, Divisor, divisor, params
from ..common.codegen import problem_header
from ..common.gpu import Gpu
from ..common.kernel import Kernel, Source
from ..common.rules import require
from ..common.scheduler import MAX_TILES
from .passes import Copy
from .step import Scratch

BUFFERS = ("x", "values", "scale")

_THREADS, _HELD = 256, 4
_MOST_PARTS = 1024  # Every part reads the maxima of all.
_STRIP_RUNS, _LEAST_STRIP_ROWS, _MOST_STRIP_THREADS = 8, 16, 512
_MOST_RUNS = MAX_TILES - _MOST_PARTS * _THREADS * _HELD


class Quantization(Argument):
    _fields_ = (
        *((name, Divisor) for name in ("parts", "across", "down", "row_runs")),
        *((name, c_int32) for name in ("teams", "rows", "columns")),
        ("largest_code", c_float),
        *((name, c_int32) for name in ("zero", "measures")),
    )


@dataclass
class Quantize(Copy):
    entry: str
    arguments: Quantization
    run: int
    blocks: int
    threads: int
    constants: dict[str, int]

    def kernel(self, gpu: Gpu) -> Kernel:
        problem, run, threads = self.problem, self.run, self.threads
        header = problem_header(
            problem, (run, 1), run, "bands", kThreads=threads, kRun=run, kHeld=_HELD, **self.constants
        )
        source = Source(f"passes/{self.entry}.cu", header, gpu.architecture)
        return Kernel(source, self.entry, self.blocks, threads, 0, (params(problem, 1, 1), self.arguments))


def quantizing(
    m: int,
    n: int,
    batch: tuple[int, int],
    x: Operand,
    values: Operand,
    scale: Operand,
    block: tuple[int, int],
    codes: ElementType,
    scratch: Scratch,
) -> list[Quantize]:
    """One launch, or two if a block is too large for one thread block's registers. See `QuantizePlan`."""
    if 0 in (m, n, *batch):
        return []
    if (x.is_column_major and m > 1) or (n == 1 and m > 1):
        m, n, block = n, m, block[::-1]
        x, values, scale = x.transposed(), values.transposed(), scale.transposed()
    rows, columns = min(block[0], m), min(block[1], n)
    down, across = ceil_div(m, rows), ceil_div(n, columns)
    by_strips = columns == 1 < n and rows >= _LEAST_STRIP_ROWS
    run = math.gcd(MAX_ALIGNMENT // x.element.size, columns if across > 1 and not by_strips else 0)
    runs, blocks = rows * ceil_div(columns, run), math.prod(batch) * down * across

    team, parts = 1 << (ceil_div(runs, _HELD) - 1).bit_length(), 1
    if team > MAX_THREADS and not by_strips:
        team, parts = _THREADS, min(ceil_div(runs, _THREADS * _HELD), _MOST_PARTS)
    require(
        max(m, n, blocks * parts) <= MAX_TILES and runs <= _MOST_RUNS,
        f"a GPU quantizes at most {MAX_TILES} rows, columns or blocks, and blocks of {run * _MOST_RUNS} "
        f"elements, but got {m} by {n} in {blocks} blocks of {rows} by {columns}",
    )
    maxima, buffer = Operand(e.uint32_t, (0, 0, 0, 1)), "scale"
    if parts > 1:
        _, buffer = scratch.matrices(e.uint32_t, (1, 1), 1, blocks * parts)
    if by_strips:
        entry, across = "quantize_columns", ceil_div(n, _STRIP_RUNS * run)
        threads = min(max(team * _STRIP_RUNS, _STRIP_RUNS * run, WARP_SIZE), _MOST_STRIP_THREADS)
        grid, constants = math.prod(batch) * down * across, {"kStripRuns": _STRIP_RUNS}
    else:
        entry, threads = "quantize", team if team > WARP_SIZE else _THREADS
        grid = ceil_div(blocks * parts, threads // team)
        constants = {"kTeam": team, "kOneRow": rows == 1, "kInParts": parts > 1}

    # Scales are written one at a time, so tables of any alignment share a kernel.
    table, unused = scale._replace(alignment=scale.element.size), Epilogue(ACCUMULATOR, e.float32)
    problem = Problem(m, n, n, batch, x, maxima, values, (table,), e.float32, unused)
    buffers = {"a": "x", "b": buffer, "d": "values", "source0": "scale"}
    shape = *map(divisor, (parts, across, down, ceil_div(columns, run))), blocks * parts, rows, columns
    launches = [Quantization(*shape, *CODE_RANGES[codes], x) for x in [True] * (parts > 1) + [False]]
    return [Quantize(problem, buffers, entry, each, run, grid, threads, constants) for each in launches]
