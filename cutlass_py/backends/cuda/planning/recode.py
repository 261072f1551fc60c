"""The passes of ``kernels/passes/recode.cu``, which give the families plain operands of whole bytes."""

from __future__ import annotations

import dataclasses
import struct

from ....core.elements import ElementType, half_t, int8_t, uint8_t
from ...expression import ACCUMULATOR, Epilogue
from ...problem import PLAIN, Family, Operand, Problem
from ..common.gpu import Gpu
from ..common.kernel import Kernel
from . import passes

_TILE, _THREADS = 32, 256


def readable(element: ElementType, family: Family | None = None) -> ElementType:
    """The type in which `family` takes `element`. It holds every value exactly."""
    if element.bits < 8:
        return int8_t if element.kind == "int" else uint8_t
    return half_t if family == "mma" and (element.kind, element.bits) == ("float", 8) else element


def is_needed(operand: Operand, family: Family | None = None) -> bool:
    """Whether a factor of `family`, or else an epilogue's operand, is beyond the families' kernels."""
    encoding = operand.encoding
    is_plain = encoding is PLAIN or encoding._replace(listing="") == PLAIN
    return not is_plain or readable(operand.element, family) is not operand.element


def multiplying(problem: Problem) -> Problem:
    """`problem` as a sum of products. To count differing bits, each is unpacked beside its complement."""
    is_counting = problem.operator == "xor_popc"
    return dataclasses.replace(problem, k=2 * problem.k, operator="add") if is_counting else problem


def unpacking(problem: Problem, operand: Operand, extent: int, k: int, family: Family) -> tuple[Problem, int]:
    """The pass that copies an `extent` by `k` factor to row-major scratch memory, and that memory's bytes."""
    batch, element = operand.distinct_matrices(problem.batch), readable(operand.element, family)
    target, size = passes.padded(element, batch, extent, k)
    types = readable(operand.element), Epilogue(ACCUMULATOR, element)
    return Problem(extent, k, 1, batch, operand, operand, target, (), *types, problem.operator), size


def finishing(problem: Problem, sums: Operand) -> Problem:
    """The pass that applies `problem`'s epilogue to its `sums`."""
    return dataclasses.replace(problem, k=1, a=sums, b=sums, operator="add")


def kernel(problem: Problem, gpu: Gpu, complement_first: bool = False) -> Kernel:
    def typed(operand: Operand) -> Operand:
        return operand._replace(element=readable(operand.element))

    a, d, *sources = map(typed, operands := (problem.a, problem.d, *problem.sources))
    plain = passes.pass_kernel(
        "recode",
        dataclasses.replace(problem, a=a, b=a, d=d, sources=tuple(sources)),
        gpu,
        _THREADS,
        1,
        kTileM=_TILE,
        kTileN=_TILE,
        kSpreadBits=problem.operator == "xor_popc",
        kComplementFirst=complement_first,
    )
    # C++ has no empty arrays, so the kernel's has a spare entry.
    encodings = b"".join(map(_encoding, (*operands, problem.d)))
    return dataclasses.replace(plain, arguments=(*plain.arguments, encodings))


def _encoding(operand: Operand) -> bytes:
    groups, conjugate, imaginary, _ = operand.encoding
    return struct.pack(
        "q3i2?2x", imaginary or 0, *groups, operand.element.bits, imaginary is not None, conjugate
    )
