"""How a block of a ``small`` kernel lays its matrices out in shared memory."""

from __future__ import annotations

import math
from typing import NamedTuple

from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem
from ...common.codegen import widest_access
from ..warp_product import line_pitch

FMA = Mnk(1, 1, 1)

THREADS = 128
GROUP_BYTES = 16 << 10
FIXED_SIZE = 16
"""Sizes up to this are compiled in. Larger ones may be a sequence's length, and so are arguments."""
_PADDED_LINE_BYTES = 128


class Staged(NamedTuple):
    """How the matrices of A, B or D lie in shared memory."""

    operand: Operand
    lines: int
    line_bytes: int
    pitch: int
    alignment: int
    width: int
    """Elements in the widest access that a line in global memory allows."""
    is_dense: bool
    is_broadcast: bool

    @property
    def bytes(self) -> int:
        return self.lines * self.pitch

    @property
    def is_flat(self) -> bool:
        return self.is_dense and self.pitch == self.line_bytes

    @property
    def access(self) -> int:
        """Bytes of one copy from or to global memory."""
        return MAX_ALIGNMENT if self.is_flat else self.width * self.operand.element.size


class Block(NamedTuple):
    """What one block holds. Each tuple is of A, B and D."""

    staged: tuple[Staged, Staged, Staged]
    group: int
    """Matrices."""
    capacities: tuple[int, ...]
    offsets: tuple[int, int, int]
    shared_bytes: int
    threads: int


def layout(problem: Problem, config: KernelConfig) -> Block:
    staged = a, b, _ = _stage_all(problem, config)
    group = 1 if config.tile.m < problem.m else _group(config, staged)
    capacities = tuple(1 if x.is_broadcast else group for x in staged)
    bytes_a, bytes_b, bytes_d = (
        round_up(capacity * x.bytes + MAX_ALIGNMENT - x.alignment, 128)
        for x, capacity in zip(staged, capacities, strict=True)
    )
    # D comes first, so that parts which overhang A or B never read what is being written.
    offsets = bytes_d, bytes_d + bytes_a, 0
    size, part = config.tile, config.warp
    extra_m, extra_n, extra_k = -size.m % part.m, -size.n % part.n, -size.k % config.instruction.k
    shared = bytes_d + bytes_a + bytes_b + max(_span(a, extra_m, extra_k), _span(b, extra_k, extra_n))
    return Block(staged, group, capacities, offsets, shared, THREADS * (1 + (shared > 48 << 10)))


def is_fixed(problem: Problem, tile: Mnk) -> bool:
    """Whether the kernel is compiled for `tile`. The height of a slab depends on N and K alone."""
    return max(tile.n, tile.k, tile.m * (tile.m == problem.m)) <= FIXED_SIZE


def slab_count(problem: Problem, config: KernelConfig) -> int:
    return ceil_div(problem.m, config.tile.m)


def part_count(config: KernelConfig) -> int:
    return ceil_div(config.tile.m, config.warp.m) * ceil_div(config.tile.n, config.warp.n)


def _group(config: KernelConfig, staged: tuple[Staged, ...]) -> int:
    """Matrices in a block: whole rounds of work for its workers, in about `GROUP_BYTES`."""
    workers = THREADS if config.instruction == FMA else THREADS // WARP_SIZE
    fitting = GROUP_BYTES / sum(x.bytes for x in staged if not x.is_broadcast)
    rounds = max(1, round(fitting * part_count(config) / workers))
    group = max(1, min(rounds * workers // part_count(config), int(1.75 * fitting)))
    # A round number starts each block on a boundary of the cache's lines.
    return group - group % (1 << max(0, group.bit_length() - 3))


def _stage_all(problem: Problem, config: KernelConfig) -> tuple[Staged, Staged, Staged]:
    (m, n, k), on_cores = config.tile, config.instruction == FMA
    a = stage(problem, problem.a, problem.m, k, None if on_cores else not problem.a.is_column_major)
    b = stage(problem, problem.b, k, n, None if on_cores else problem.b.is_column_major)
    d = stage(problem, problem.d, problem.m, n, None)._replace(is_broadcast=False)
    if m < problem.m:
        a, d = a._replace(lines=m), d._replace(lines=m)
    return (a, b, d) if is_fixed(problem, config.tile) else (_coarse(a), _coarse(b), _coarse(d))


def _coarse(staged: Staged) -> Staged:
    """With whole vectors, words or single elements, so that a few kernels serve every length."""
    size = staged.operand.element.size
    return staged._replace(
        alignment=MAX_ALIGNMENT if staged.alignment == MAX_ALIGNMENT else max(size, min(staged.alignment, 4)),
        width=staged.width if staged.width * size == MAX_ALIGNMENT else 1,
    )


def stage(problem: Problem, operand: Operand, rows: int, columns: int, along_k: bool | None) -> Staged:
    """`along_k` says whether K is contiguous, for an operand of the tensor cores."""
    outer, inner, *strides = operand.strides
    (lines, length), (across, along) = (rows, columns), strides
    if operand.is_column_major:
        lines, length, across, along = length, lines, along, across
    size, (outer_count, inner_count) = operand.element.size, problem.batch
    is_broadcast = outer == inner == 0
    packed = (lines * length * inner_count * (outer_count > 1), lines * length * (inner_count > 1))
    is_dense = along == 1 and (lines == 1 or across == length) and (is_broadcast or (outer, inner) == packed)

    line_bytes, width = length * size, widest_access(operand, rows, columns)
    # Padding short lines breaks a copy into so many requests that it costs more than the bank conflicts do.
    if is_dense and (width * size < MAX_ALIGNMENT or line_bytes < _PADDED_LINE_BYTES):
        pitch, alignment = line_bytes, math.gcd(operand.alignment, line_bytes)
    elif along_k is None:
        pitch, alignment = round_up(line_bytes, MAX_ALIGNMENT) | MAX_ALIGNMENT, MAX_ALIGNMENT
    else:
        pitch, alignment = line_pitch(operand.element, line_bytes, along_k), MAX_ALIGNMENT
    return Staged(operand, lines, line_bytes, pitch, alignment, width, is_dense, is_broadcast)


def _span(staged: Staged, rows: int, columns: int) -> int:
    """Bytes from one element to the one that is `rows` and `columns` further."""
    lines, elements = (columns, rows) if staged.operand.is_column_major else (rows, columns)
    return lines * staged.pitch + elements * staged.operand.element.size
