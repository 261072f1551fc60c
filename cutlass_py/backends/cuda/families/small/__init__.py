"""The ``small`` family: ``kernels/small/small.cu``, which is bound by memory.

A configuration's tile is the whole product, or a slab of its rows if only B is small. Its warp shape is the
part of that which one worker multiplies: a warp on the tensor cores, or a thread if the instruction is 1x1x1.
"""

from __future__ import annotations

import math
from ctypes import c_int32
from typing import Any

from .....core.arch import WARP_SIZE
from .....core.integers import ceil_div, round_up
from .....core.type_ids import OpcodeClassID
from ....problem import MAX_ALIGNMENT, KernelConfig, Mnk, Problem
from ...common.arguments import Argument, Divisor, divisor, params
from ...common.codegen import problem_header
from ...common.family import Family
from ...common.gpu import Gpu
from ...common.invariance import adds_in_order
from ...common.kernel import Kernel, Source
from ...common.rules import require, spell
from ...common.scheduler import MAX_TILES
from ..warp_product import instruction_header, instructions
from . import cost
from .layout import FIXED_SIZE, FMA, GROUP_BYTES, THREADS, Block, is_fixed, layout, slab_count, stage

MIN_BATCH = 2048
"""Fewer matrices take microseconds in any family, which does not repay a compile for their size."""

MIN_SLABS = 1024
"""The same for slabs, which are larger."""

_MAX_MATRIX_BYTES = 40 << 10
_MAX_B_BYTES = 32 << 10
_SLAB_SHARE = 2
"""A slab's bytes over B's, which every block loads again."""


class Staging(Argument):
    _fields_ = (
        *((name, c_int32) for name in ("offset", "pitch", "capacity")),
        *((name, Divisor) for name in ("lines", "accesses")),
    )


class Layout(Argument):
    _fields_ = (
        *((name, c_int32) for name in ("m", "n", "k", "group", "parts_m")),
        *((name, Divisor) for name in ("parts_n", "parts")),
        *((name, Staging) for name in "abd"),
    )


class Small(Family):
    name = "small"
    summary = "Blocks take whole matrices or whole rows, so that memory moves in long runs."
    opcode_class = OpcodeClassID.kSimt
    is_tiled = False

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        if problem.batch_count >= MIN_BATCH and (whole := configurations(problem, gpu)):
            return whole
        # The other families do as well on rows of whole sectors.
        if problem.k * problem.a.element.size % 16 == problem.n * problem.d.element.size % 32 == 0:
            return []
        return [
            x
            for x in slab_configurations(problem, gpu)
            if problem.batch_count * slab_count(problem, x) >= MIN_SLABS
        ]

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> cost.Counts:
        return cost.count(problem, config, layout(problem, config), gpu)

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        return adds_in_order(problem, config)

    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        whole, size, part = Mnk(problem.m, problem.n, problem.k), config.tile, config.warp
        is_slab = 0 < size.m < whole.m and size[1:] == whole[1:] and _has_rows(problem)
        require(not (fault := _type_fault(problem)), fault)
        require(
            (size == whole or is_slab) and config.stages == 1,
            f"a small kernel holds the whole of a {spell(whole)} product, or whole rows of a row-major A "
            f"and D, in one stage, but got the tile {spell(config.tile)} and {config.stages} stages",
        )
        require(
            config.instruction in (FMA, *instructions(problem, gpu))
            and part.m % config.instruction.m == part.n % config.instruction.n == 0,
            f"the {gpu.name} cannot multiply parts of {spell(part)} {problem.a.element} "
            f"by the instruction {spell(config.instruction)}",
        )

        block = layout(problem, config)
        shared = block.shared_bytes
        require(
            shared <= gpu.shared_bytes,
            f"a {spell(size)} product takes {shared} bytes of shared memory, "
            f"but the {gpu.name} has {gpu.shared_bytes}",
        )

        fixed, vector = is_fixed(problem, size), MAX_ALIGNMENT // problem.accumulator.size
        a, b, d = block.staged
        step_k = (
            math.gcd(size.k, vector) if config.instruction == FMA and (fixed or not size.k % vector) else 1
        )
        constants = {"kPartM": part.m, "kPartN": part.n, "kStepK": step_k}
        constants |= {"kFixed": fixed, "kSlabs": is_slab, "kThreads": block.threads}
        for name, x in zip("ABD", block.staged, strict=True):
            constants |= {
                f"kAlignment{name}": x.alignment,
                f"kDense{name}": x.is_dense,
                f"kFlat{name}": x.is_flat,
            }
        sizes = _layout_fields(config, block)
        header = problem_header(problem, (a.width, b.width), d.width, "bands", **constants)
        header += f"#define SMALL_LAYOUT {sizes if fixed else ()}\n".replace("(", "{").replace(")", "}")
        if config.instruction != FMA:
            header += instruction_header(problem, config.instruction)
        source = Source("small/small.cu", header, gpu.architecture)
        blocks = ceil_div(problem.batch_count, block.group) * slab_count(problem, config)
        require(blocks <= MAX_TILES, f"the problem has {blocks} slabs, but a kernel can walk {MAX_TILES}")
        arguments = (
            params(problem, 1, problem.k),
            Layout(*sizes),
            Divisor(*divisor(slab_count(problem, config))),
        )
        return Kernel(source, "small_gemm", blocks, block.threads, shared, arguments)


def _layout_fields(config: KernelConfig, block: Block) -> tuple[Any, ...]:
    """Those of `Layout`, as nested tuples."""
    parts_m, parts_n = ceil_div(config.tile.m, config.warp.m), ceil_div(config.tile.n, config.warp.n)
    stagings = (
        (
            offset,
            x.pitch,
            capacity,
            divisor(x.lines),
            divisor(x.line_bytes // x.operand.element.size // x.width),
        )
        for x, offset, capacity in zip(block.staged, block.offsets, block.capacities, strict=True)
    )
    return *config.tile, block.group, parts_m, divisor(parts_n), divisor(parts_m * parts_n), *stagings


def configurations(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """The ways to run `problem` on whole matrices, whatever its batch count."""
    if _type_fault(problem) or _matrix_bytes(problem) > _MAX_MATRIX_BYTES:
        return []
    size = Mnk(problem.m, problem.n, problem.k)
    parts = {FMA: _thread_part(problem, size)}
    if shape := _instruction(problem, size, gpu):
        parts[shape] = _warp_part(problem, shape)
    return _configs(problem, size, parts)


def slab_configurations(problem: Problem, gpu: Gpu) -> list[KernelConfig]:
    """The ways to run `problem` on slabs of rows, however few."""
    n, k = problem.n, problem.k
    if _type_fault(problem) or not _has_rows(problem) or n * k * problem.b.element.size > _MAX_B_BYTES:
        return []
    b_bytes = stage(problem, problem.b, k, n, None).bytes
    row_bytes = k * problem.a.element.size + n * problem.d.element.size
    most = round_up(ceil_div(max(GROUP_BYTES, int(_SLAB_SHARE * b_bytes)), row_bytes), 16)
    # Slabs whose height is compiled in are not evened out, so that they share a kernel whatever M is.
    size = Mnk(most if max(n, k) <= FIXED_SIZE else _even_share(problem.m, most, 16), n, k)
    parts = {FMA: _thread_part(problem, size)}
    if shape := _instruction(problem, size, gpu):
        columns = _even_share(n, 256 // problem.accumulator.size, shape.n)
        parts[shape] = Mnk(32 if size.m * ceil_div(n, columns) >= 256 else 16, columns, k)
    configs = _configs(problem, size, parts)
    # One block's loads must overlap another's arithmetic.
    return [
        x for x in configs if size.m < problem.m and 2 * layout(problem, x).shared_bytes < gpu.shared_bytes
    ]


def _configs(problem: Problem, size: Mnk, parts: dict[Mnk, Mnk]) -> list[KernelConfig]:
    """One for each instruction and its part. Kernels that take any size have few shapes of part."""
    if not is_fixed(problem, size):
        parts = {shape: Mnk(_round_part(m), _round_part(n), k) for shape, (m, n, k) in parts.items()}
    return [KernelConfig("small", size, part, shape, stages=1) for shape, part in parts.items()]


def _round_part(extent: int) -> int:
    return min(1 << (extent - 1).bit_length(), round_up(extent, 16))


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
    return sum(stage(problem, x, rows, columns, None).bytes for x, rows, columns in shapes)


def _even_share(extent: int, most: int, unit: int = 1) -> int:
    """The least multiple of `unit` that covers `extent` in as few parts as `most` does."""
    return round_up(ceil_div(extent, ceil_div(extent, most)), unit)


def _instruction(problem: Problem, size: Mnk, gpu: Gpu) -> Mnk | None:
    """The tensor cores' shape that pads `size` least. A K that may be a sequence's length has no say."""
    return min(
        instructions(problem, gpu),
        key=lambda x: (round_up(size.m, x.m) * round_up(min(size.k, FIXED_SIZE), x.k), -x.m * x.k),
        default=None,
    )


def _thread_part(problem: Problem, size: Mnk) -> Mnk:
    # A thread needs more sums, to load less for each product, as K grows.
    most_rows = min(4, ceil_div(size.k, 4), 32 // problem.accumulator.size)
    return Mnk(_even_share(size.m, most_rows), _even_share(size.n, 4), size.k)


def _warp_part(problem: Problem, shape: Mnk) -> Mnk:
    """The largest part, up to 32x32, that leaves work for every warp of a block."""
    matrices = max(1, round(GROUP_BYTES / _matrix_bytes(problem)))
    for rows, columns in ((32, 32), (16, 32), (8, 32), (8, 16), (8, 8)):
        part_m = _even_share(problem.m, max(rows, shape.m), shape.m)
        part_n = _even_share(problem.n, columns, shape.n)
        fits_registers = part_m * part_n * problem.accumulator.size <= 4096
        parts = matrices * ceil_div(problem.m, part_m) * ceil_div(problem.n, part_n)
        if fits_registers and parts >= THREADS // WARP_SIZE - 1:
            break
    return Mnk(part_m, part_n, problem.k)
