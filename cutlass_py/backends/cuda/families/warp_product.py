"""The host's half of ``kernels/mma/warp_product.cuh``: which ``mma.sync`` a GPU has, and how fast it is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set

from ....core import elements as e
from ....core.elements import ElementType
from ...problem import MAX_ALIGNMENT, Mnk, Operand, Problem
from ..common.gpu import Gpu
from .one_group import conjugation_constants

_BYTES = frozenset({e.int8_t, e.uint8_t})
_HALF_SHAPES = {Mnk(16, 8, 16): 80, Mnk(16, 8, 8): 75}
_TF32_SHAPES = {Mnk(16, 8, 8): 80, Mnk(16, 8, 4): 80}
_DOUBLE_SHAPES = {Mnk(16, 8, 4): 90, Mnk(16, 8, 8): 90, Mnk(16, 8, 16): 90, Mnk(8, 8, 4): 80}

# Operand types, their accumulators, and each shape with the first GPU to have it; the best shape first.
_INSTRUCTIONS = (
    ({e.half_t}, {e.float32, e.half_t}, _HALF_SHAPES),
    ({e.bfloat16_t}, {e.float32}, dict.fromkeys(_HALF_SHAPES, 80)),
    ({e.tfloat32_t}, {e.float32}, _TF32_SHAPES),
    (_BYTES, {e.int32_t}, {Mnk(16, 8, 32): 80, Mnk(16, 8, 16): 80, Mnk(8, 8, 16): 75}),
    ({e.float64}, {e.float64}, _DOUBLE_SHAPES),
    ({e.complex128}, {e.complex128}, _DOUBLE_SHAPES),
)

# Operators whose factors and sums have one type: the types that it may be, the instruction's, and its shapes.
OPERATORS = {
    "f16": ({e.float32}, e.half_t, _HALF_SHAPES),
    "bf16": ({e.float32}, e.bfloat16_t, dict.fromkeys(_HALF_SHAPES, 80)),
    "tf32": ({e.complex64}, e.tfloat32_t, _TF32_SHAPES),
    "tf32x3": ({e.float32, e.complex64}, e.tfloat32_t, _TF32_SHAPES),
    "gaussian": ({e.complex128}, e.float64, _DOUBLE_SHAPES),
}


def instructions(problem: Problem, gpu: Gpu) -> list[Mnk]:
    """The shapes in which `gpu` multiplies the problem's types, the best first."""
    known: Iterable[tuple[Set[ElementType], Set[ElementType], Mapping[Mnk, int]]] = _INSTRUCTIONS
    if problem.operator in OPERATORS:
        elements, _, its_shapes = OPERATORS[problem.operator]
        known = [({element}, {element}, its_shapes) for element in elements]
    for operands, accumulators, shapes in known:
        if {problem.a.element, problem.b.element} <= operands and problem.accumulator in accumulators:
            return [shape for shape, first in shapes.items() if gpu.capability >= first]
    return []


def instruction_header(problem: Problem, shape: Mnk) -> str:
    """The lines of ``problem.cuh`` that choose the instruction."""
    a, b = problem.a.element, problem.b.element
    if problem.operator in OPERATORS:
        a = b = OPERATORS[problem.operator][1]
    elements = problem.accumulator, a, b, problem.accumulator
    types = ".".join(element.short_name.removeprefix("c") for element in elements)
    types = "satfinite." * problem.may_saturate + types
    flags = {"kSplitsFactors": problem.operator == "tf32x3", "kIsGaussian": problem.operator == "gaussian"}
    flags |= conjugation_constants(problem)
    return (
        f'#define CUTLASS_PY_MMA "mma.sync.aligned.m{shape.m}n8k{shape.k}.row.col.{types}"\n'
        f"constexpr int kInstructionM = {shape.m}, kInstructionK = {shape.k};\n"
        f"constexpr bool {', '.join(f'{name} = {value:d}' for name, value in flags.items())};\n"
        f"using Multiplicand = cutlass_py::{(e.float64 if a is e.complex128 else a).name};\n"
    )


def products_per_clock(element: ElementType, shape: Mnk, gpu: Gpu) -> float:
    """Multiply-adds that one processor's tensor cores make by `shape`."""
    if element.size >= 8:
        rate = {80: 64, 90: 8 * shape.m, 100: 64}.get(gpu.capability, 2)
        return rate / 4 if element.kind == "complex" else rate
    return {80: 2048, 90: 2600, 100: 2600}.get(gpu.capability, 1024) / element.size


def line_alignment(operand: Operand) -> int:
    """Bytes, up to 16, of which the address of each of its contiguous rows or columns is a multiple."""
    outer, inner, row, column = operand.strides
    multiples = (outer | inner | (row if column == 1 else column)) * operand.element.size
    multiples |= operand.alignment | MAX_ALIGNMENT
    return multiples & -multiples


def line_pitch(element: ElementType, line_bytes: int, along_k: bool) -> int:
    """The least pitch in shared memory at which the lines of a fragment lie in different banks."""
    # Lines that are read together each give this many bytes, so an odd multiple of it spreads them out.
    piece = max(16, 4 * element.size) if along_k else 32 if element.size >= 4 else 16
    return line_bytes + (piece - line_bytes) % (2 * piece)
