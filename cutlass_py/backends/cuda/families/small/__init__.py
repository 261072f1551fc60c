"""The ``small`` family: ``kernels/small/small.cu``, compiled for one size of matrix and bound by memory.

A configuration's tile is the whole product, or a slab of its rows if only B is small. Its warp shape is the
part of that which one worker multiplies: a warp on the tensor cores, or a thread if the instruction is 1x1x1.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Operand, Problem
from ...common.codegen import problem_header, widest_access
from ...common.gpu import Gpu
from ...common.kernel import Kernel, Source, slowest
from ...common.rules import require, spell
from ...common.scheduler import MAX_TILES
from ..warp_product import instruction_header, instructions, is_row_major, line_pitch, products_per_clock

FMA = Mnk(1, 1, 1)

MIN_BATCH = 2048
"""Fewer matrices take microseconds in any family, which does not repay a compile for their size."""

MIN_SLABS = 1024
"""The same for slabs, which are larger."""

_THREADS = 128
_GROUP_BYTES = 16 << 10
_PADDED_LINE_BYTES = 128
_MAX_MATRIX_BYTES = 40 << 10
_MAX_B_BYTES = 32 << 10
_SLAB_SHARE = 2
"""A slab's bytes over B's, which every block loads again."""


class _Staged(NamedTuple):
    """How the matrices of A, B or D lie in shared memory."""

    operand: Operand
    lines: int
    line_bytes: int
    pitch: int
    alignment: int
    access: int
    """Bytes of one copy from or to global memory."""
    is_dense: bool
    is_broadcast: bool

    @property
    def bytes(self) -> int:
        return self.lines * self.pitch


class _Block(NamedTuple):
    """What one block holds. Each tuple is of A, B and D."""

    staged: tuple[_Staged, _Staged, _Staged]
    group: int
    """Matrices."""
    capacities: tuple[int, ...]
    offsets: tuple[int, int, int]
    shared_bytes: int
    threads: int


def candidates(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    if problem.batch_count >= MIN_BATCH and (whole := configurations(problem, gpu)):
        return whole
    # The other families do as well on rows of whole sectors, with no compile for their length.
    if problem.k * problem.a.element.size % 16 == problem.n * problem.d.element.size % 32 == 0:
        return []
    return [
        x for x in slab_configurations(problem, gpu) if problem.batch_count * _slabs(problem, x) >= MIN_SLABS
    ]


def configurations(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """The ways to run `problem` on whole matrices, whatever its batch count."""
    if _type_fault(problem) or _matrix_bytes(problem) > _MAX_MATRIX_BYTES:
        return []
    size = Mnk(problem.m, problem.n, problem.k)
    parts = {FMA: _thread_part(problem, size)}
    if shape := _instruction(problem, size, gpu):
        parts[shape] = _warp_part(problem, shape)
    return [KernelConfig("small", size, part, shape, stages=1) for shape, part in parts.items()]


def slab_configurations(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """The ways to run `problem` on slabs of rows, however few."""
    n, k = problem.n, problem.k
    if _type_fault(problem) or not _has_rows(problem) or n * k * problem.b.element.size > _MAX_B_BYTES:
        return []
    b_bytes = _stage(problem, problem.b, k, n, None).bytes
    row_bytes = k * problem.a.element.size + n * problem.d.element.size
    most = round_up(ceil_div(max(_GROUP_BYTES, int(_SLAB_SHARE * b_bytes)), row_bytes), 16)
    # Many slabs need not be even, and so share a kernel whatever M is.
    size = Mnk(most if problem.m > 8 * most else _even_share(problem.m, most, 16), n, k)
    parts = {FMA: _thread_part(problem, size)}
    if shape := _instruction(problem, size, gpu):
        columns = _even_share(n, 256 // problem.accumulator.size, shape.n)
        parts[shape] = Mnk(32 if size.m * ceil_div(n, columns) >= 256 else 16, columns, k)
    configs = [KernelConfig("small", size, part, shape, stages=1) for shape, part in parts.items()]
    # One block's loads must overlap another's arithmetic.
    return [
        x for x in configs if size.m < problem.m and 2 * _block(problem, x).shared_bytes < gpu.shared_bytes
    ]


def microseconds(problem: Problem, config: KernelConfig, gpu: Gpu) -> float:
    block = _block(problem, config)
    staged = a, b, _ = block.staged
    (_, n, k), part = config.tile, config.warp
    parts = _parts(config)
    rows, columns = parts * part.m, parts * part.n
    outputs = rows * part.n / WARP_SIZE

    # What one matrix costs a processor, in cycles of shared memory and in instructions.
    copies = (
        sum(
            x.lines * x.line_bytes / x.access * size / block.group
            for x, size in zip(staged, block.capacities, strict=True)
        )
        / WARP_SIZE
    )
    cycles = 5 * copies + outputs * (1 + 3 * len(problem.sources))
    issued = (8 if all(x.is_dense for x in staged) else 30) * copies
    issued += outputs * (3 + len(problem.epilogue.expression.walk()) + 4 * len(problem.sources))
    if config.instruction == FMA:
        products, factors = outputs * k, (rows + columns) * k / WARP_SIZE
        cycles += factors * max(4, problem.a.element.size) / 4
        if is_row_major(b.operand) and b.alignment < MAX_ALIGNMENT:
            # Threads take neighbouring runs an element at a time, so those 128 bytes apart share a bank.
            sharing = min(part.n, ceil_div(b.line_bytes, 128))
            cycles += (sharing - 1) * (columns * k / WARP_SIZE + outputs)
        issued += products * _fma_slots(problem, gpu) + factors * _widening_slots(problem)
        arithmetic = 0.0
    else:
        depth = round_up(k, config.instruction.k)
        for operand, extent, along_k in (
            (a, rows, is_row_major(a.operand)),
            (b, columns, not is_row_major(b.operand)),
        ):
            loads, conflicts = _fragment_loads(operand, along_k)
            words = extent * depth * min(4, problem.a.element.size) / 128
            cycles += words * loads * conflicts
            issued += words * 1.5 * loads
        issued += 40 * parts
        arithmetic = rows * part.n * depth / products_per_clock(problem.a.element, config.instruction, gpu)

    matrices = problem.batch_count * _slabs(problem, config)
    resident = max(1, gpu.shared_bytes // block.shared_bytes)
    workers = block.group * parts * (1 if config.instruction == FMA else WARP_SIZE)
    # A lone warp issues an instruction every few clocks.
    issue_rate = min(3, resident * min(workers, block.threads) / (3 * WARP_SIZE))
    busy = max(cycles, issued / issue_rate, arithmetic) * matrices / (gpu.processors * 1750)
    operands = (
        (problem.a, problem.m * k),
        (problem.b, k * n),
        *((x, problem.m * n) for x in (problem.d, *problem.sources)),
    )
    moved = sum(
        math.prod(x.distinct_matrices(problem.batch)) * elements * x.element.size
        for x, elements in operands
        if all(x.strides[2:]) or x not in problem.sources
    )
    memory = moved / gpu.bytes_per_microsecond
    # The fewer blocks a processor holds, the less their phases overlap.
    sharpness = min(4, 1 + 0.6 * resident)
    return 2 + slowest(sharpness, busy, memory)


def kernel(problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
    whole, size, part = Mnk(problem.m, problem.n, problem.k), config.tile, config.warp
    is_slab = 0 < size.m < whole.m and size[1:] == whole[1:] and _has_rows(problem)
    require(not (fault := _type_fault(problem)), fault)
    require(
        (size == whole or is_slab) and (config.split_k, config.stages, config.cluster) == (1, 1, (1, 1)),
        f"a small kernel holds the whole of a {spell(whole)} product, or whole rows of a row-major A "
        f"and D, but got the tile "
        f"{spell(config.tile)}, {config.stages} stages, {config.split_k} slices and "
        f"a cluster of {spell(config.cluster)}",
    )
    require(
        config.instruction in (FMA, *instructions(problem, gpu))
        and part.m % config.instruction.m == part.n % config.instruction.n == 0,
        f"the {gpu.name} cannot multiply parts of {spell(part)} {problem.a.element} "
        f"by the instruction {spell(config.instruction)}",
    )

    block = _block(problem, config)
    shared = block.shared_bytes
    require(
        shared <= gpu.shared_bytes,
        f"a {spell(size)} product takes {shared} bytes of shared memory, "
        f"but the {gpu.name} has {gpu.shared_bytes}",
    )

    step_k = math.gcd(size.k, MAX_ALIGNMENT // problem.accumulator.size)
    sizes = {"kM": size.m, "kN": size.n, "kK": size.k, "kPartM": part.m, "kPartN": part.n, "kStepK": step_k}
    constants = {"kThreads": block.threads, "kGroup": block.group, "kSlabs": is_slab}
    for name, each, capacity, offset in zip(
        "ABD", block.staged, block.capacities, block.offsets, strict=True
    ):
        layout = {"Offset": offset, "Pitch": each.pitch, "Alignment": each.alignment, "Capacity": capacity}
        constants |= {f"k{field}{name}": value for field, value in {**layout, "Dense": each.is_dense}.items()}
    header = problem_header(problem, None, 16, **sizes, **constants)
    if config.instruction != FMA:
        header += instruction_header(problem, config.instruction)
    source = Source("small/small.cu", header, gpu.architecture)
    blocks = ceil_div(problem.batch_count, block.group) * _slabs(problem, config)
    require(blocks <= MAX_TILES, f"the problem has {blocks} slabs, but a kernel can walk {MAX_TILES}")
    return Kernel(source, "small_gemm", blocks, block.threads, shared)


def _block(problem: Problem, config: KernelConfig) -> _Block:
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
    return _Block(staged, group, capacities, offsets, shared, _THREADS * (1 + (shared > 48 << 10)))


def _slabs(problem: Problem, config: KernelConfig) -> int:
    return ceil_div(problem.m, config.tile.m)


def _has_rows(problem: Problem) -> bool:
    return problem.a.strides[3] == problem.d.strides[3] == 1


def _type_fault(problem: Problem) -> str:
    a, b, accumulator = problem.a.element, problem.b.element, problem.accumulator
    is_alike = all(x.is_integer == accumulator.is_integer and 8 <= x.bits <= accumulator.bits for x in (a, b))
    return (
        ""
        if is_alike and accumulator.bits >= 32
        else f"small kernels do not sum {a} times {b} in {accumulator}"
    )


def _matrix_bytes(problem: Problem) -> int:
    """Of one A, B and D in shared memory, with the most padding."""
    shapes = (
        (problem.a, problem.m, problem.k),
        (problem.b, problem.k, problem.n),
        (problem.d, problem.m, problem.n),
    )
    return sum(_stage(problem, x, rows, columns, None).bytes for x, rows, columns in shapes)


def _even_share(extent: int, most: int, unit: int = 1) -> int:
    """The least multiple of `unit` that covers `extent` in as few parts as `most` does."""
    return round_up(ceil_div(extent, ceil_div(extent, most)), unit)


def _instruction(problem: Problem, size: Mnk, gpu: Gpu) -> Mnk | None:
    """The tensor cores' shape that pads `size` least."""
    return min(
        instructions(problem, gpu),
        key=lambda x: (round_up(size.m, x.m) * round_up(size.k, x.k), -x.m * x.k),
        default=None,
    )


def _thread_part(problem: Problem, size: Mnk) -> Mnk:
    # A thread needs more sums, to load less for each product, as K grows.
    most_rows = min(4, ceil_div(size.k, 4), 32 // problem.accumulator.size)
    return Mnk(_even_share(size.m, most_rows), _even_share(size.n, 4), size.k)


def _warp_part(problem: Problem, shape: Mnk) -> Mnk:
    """The largest part, up to 32x32, that leaves work for every warp of a block."""
    matrices = max(1, round(_GROUP_BYTES / _matrix_bytes(problem)))
    for rows, columns in ((32, 32), (16, 32), (8, 32), (8, 16), (8, 8)):
        part_m = _even_share(problem.m, max(rows, shape.m), shape.m)
        part_n = _even_share(problem.n, columns, shape.n)
        fits_registers = part_m * part_n * problem.accumulator.size <= 4096
        parts = matrices * ceil_div(problem.m, part_m) * ceil_div(problem.n, part_n)
        if fits_registers and parts >= _THREADS // WARP_SIZE - 1:
            break
    return Mnk(part_m, part_n, problem.k)


def _parts(config: KernelConfig) -> int:
    return ceil_div(config.tile.m, config.warp.m) * ceil_div(config.tile.n, config.warp.n)


def _group(config: KernelConfig, staged: tuple[_Staged, ...]) -> int:
    """Matrices in a block: whole rounds of work for its workers, in about `_GROUP_BYTES`."""
    workers = _THREADS if config.instruction == FMA else _THREADS // WARP_SIZE
    fitting = _GROUP_BYTES / sum(x.bytes for x in staged if not x.is_broadcast)
    rounds = max(1, round(fitting * _parts(config) / workers))
    group = max(1, min(rounds * workers // _parts(config), int(1.75 * fitting)))
    # A round number starts each block on a boundary of the cache's lines.
    return group - group % (1 << max(0, group.bit_length() - 3))


def _stage_all(problem: Problem, config: KernelConfig) -> tuple[_Staged, _Staged, _Staged]:
    (m, n, k), on_cores = config.tile, config.instruction == FMA
    a = _stage(problem, problem.a, problem.m, k, None if on_cores else is_row_major(problem.a))
    b = _stage(problem, problem.b, k, n, None if on_cores else not is_row_major(problem.b))
    d = _stage(problem, problem.d, problem.m, n, None)._replace(is_broadcast=False)
    return (a._replace(lines=m), b, d._replace(lines=m)) if m < problem.m else (a, b, d)


def _stage(problem: Problem, operand: Operand, rows: int, columns: int, along_k: bool | None) -> _Staged:
    """`along_k` says whether K is contiguous, for an operand of the tensor cores."""
    outer, inner, *strides = operand.strides
    (lines, length), (across, along) = (rows, columns), strides
    if not is_row_major(operand):
        lines, length, across, along = length, lines, along, across
    size, (outer_count, inner_count) = operand.element.size, problem.batch
    is_broadcast = outer == inner == 0
    packed = (lines * length * inner_count * (outer_count > 1), lines * length * (inner_count > 1))
    is_dense = along == 1 and (lines == 1 or across == length) and (is_broadcast or (outer, inner) == packed)

    line_bytes, access = length * size, size * widest_access(operand, rows, columns)
    # Padding short lines breaks a copy into so many requests that it costs more than the bank conflicts do.
    if is_dense and (access < MAX_ALIGNMENT or line_bytes < _PADDED_LINE_BYTES):
        pitch, alignment, access = line_bytes, math.gcd(operand.alignment, line_bytes), MAX_ALIGNMENT
    elif along_k is None:
        pitch, alignment = round_up(line_bytes, MAX_ALIGNMENT) | MAX_ALIGNMENT, MAX_ALIGNMENT
    else:
        pitch, alignment = line_pitch(operand.element, line_bytes, along_k), MAX_ALIGNMENT
    return _Staged(operand, lines, line_bytes, pitch, alignment, access, is_dense, is_broadcast)


def _span(staged: _Staged, rows: int, columns: int) -> int:
    """Bytes from one element to the one that is `rows` and `columns` further."""
    lines, elements = (rows, columns) if is_row_major(staged.operand) else (columns, rows)
    return lines * staged.pitch + elements * staged.operand.element.size


def _fragment_loads(staged: _Staged, along_k: bool) -> tuple[float, float]:
    """The loads that one register of a fragment takes, and the cycles of shared memory that each does."""
    size = staged.operand.element.size
    per_word = max(1, 4 // size)
    if staged.alignment == MAX_ALIGNMENT and size <= 4 and (along_k or size == 2):
        return 0.25, 4 * math.gcd(staged.pitch, 128) / 16
    row_step, k_step = (staged.pitch, size) if along_k else (size, staged.pitch)
    words = {(lane // 4 * row_step + lane % 4 * per_word * k_step) // 4 for lane in range(WARP_SIZE)}
    conflicts = max(Counter(word % 32 for word in words).values())
    return max(1, 4 // staged.alignment) if along_k else per_word, max(conflicts, size // 4)


def _fma_slots(problem: Problem, gpu: Gpu) -> float:
    """The instruction slots that a multiply-add in the accumulator's type is worth."""
    accumulator = problem.accumulator
    is_complex = accumulator.kind == "complex"
    slots = 2 if gpu.capability <= 80 or accumulator.is_integer else 1
    if accumulator.size == (16 if is_complex else 8):
        slots = 2 * slots if gpu.capability in (80, 90, 100) else 64
    return 4 * slots if is_complex else slots


def _widening_slots(problem: Problem) -> float:
    """The same for loading an element and converting it to that type."""
    element = problem.a.element
    return (
        0.5 if element is problem.accumulator else 6 if element.kind == "float" and element.size == 1 else 1.5
    )
