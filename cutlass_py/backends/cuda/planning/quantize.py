"""The host's half of ``kernels/passes/quantize.cu``."""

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
    arguments: Quantization
    run: int
    team: int

    def kernel(self, gpu: Gpu) -> Kernel:
        threads = self.team if self.team > WARP_SIZE else _THREADS
        header = problem_header(
            self.problem,
            (self.run, 1),
            self.run,
            kThreads=threads,
            kTeam=self.team,
            kRun=self.run,
            kHeld=_HELD,
            kOneRow=self.arguments.rows == 1,
            kInParts=self.arguments.parts.value > 1,
        )
        source = Source("passes/quantize.cu", header, gpu.architecture)
        blocks = ceil_div(self.arguments.teams, threads // self.team)
        return Kernel(source, "quantize", blocks, threads, 0, (params(self.problem, 1, 1), self.arguments))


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
    if (x.strides[2] == 1 and x.strides[3] != 1 and m > 1) or (n == 1 and m > 1):
        m, n, block = n, m, block[::-1]
        x, values, scale = x.transposed(), values.transposed(), scale.transposed()
    rows, columns = min(block[0], m), min(block[1], n)
    down, across = ceil_div(m, rows), ceil_div(n, columns)
    run = math.gcd(MAX_ALIGNMENT // x.element.size, columns if across > 1 else 0)
    runs, blocks = rows * ceil_div(columns, run), math.prod(batch) * down * across

    team, parts = 1 << (ceil_div(runs, _HELD) - 1).bit_length(), 1
    if team > MAX_THREADS:
        team, parts = _THREADS, min(ceil_div(runs, _THREADS * _HELD), _MOST_PARTS)
    require(
        max(m, n, blocks * parts) <= MAX_TILES and runs <= _MOST_RUNS,
        f"a GPU quantizes at most {MAX_TILES} rows, columns or blocks, and blocks of {run * _MOST_RUNS} "
        f"elements, but got {m} by {n} in {blocks} blocks of {rows} by {columns}",
    )
    maxima, buffer = Operand(e.uint32_t, (0, 0, 0, 1)), "scale"
    if parts > 1:
        _, buffer = scratch.matrices(e.uint32_t, (1, 1), 1, blocks * parts)

    # Scales are written one at a time, so tables of any alignment share a kernel.
    table = scale._replace(alignment=scale.element.size)
    problem = Problem(
        m, n, n, batch, x, maxima, values, (table,), e.float32, Epilogue(ACCUMULATOR, e.float32)
    )
    buffers = {"a": "x", "b": buffer, "d": "values", "source0": "scale"}
    shape = *map(divisor, (parts, across, down, ceil_div(columns, run))), blocks * parts, rows, columns
    return [
        Quantize(problem, buffers, Quantization(*shape, *CODE_RANGES[codes], measures), run, team)
        for measures in ([True, False] if parts > 1 else [False])
    ]
