"""Runs the real instructions on GPU arrays, through ``kernels/instructions.cu``."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..backends import twins
from ..backends.cuda.common.gpu import Gpu
from ..backends.cuda.common.kernel import Source
from ..core.arch import ACCESS_BITS, WARP_SIZE, OpMultiplyAddSaturate, OpXorPopc
from ..core.arrays import View
from ..core.elements import (
    ElementType,
    complex64,
    complex128,
    float32,
    float64,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    uint4b_t,
    uint8_t,
)
from ..core.integers import ceil_div
from ..core.layouts import RowMajor
from ..core.pointer import Pointer

BYTE_FOR: dict[ElementType, ElementType] = {int4b_t: int8_t, uint4b_t: uint8_t}
"""The type that holds a 4-bit element of a fragment on a GPU, where no library has its own."""

_SCALARS = {(half_t, half_t, float32), (int32_t,) * 3} | {
    types
    for real, full in ((float32, complex64), (float64, complex128))
    for types in ((real, real, real), (full, real, full), (real, full, full), (full, full, full))
}


class Instruction(NamedTuple):
    """A struct of the kernel, and the PTX that it runs."""

    twin: str
    opcode: str
    capability: int
    """Of the oldest GPU that has it."""

    def source(self, gpu: Gpu) -> Source:
        if gpu.capability < self.capability:
            raise RuntimeError(
                f"{self.opcode} needs compute capability {self.capability / 10}, but {gpu.name} has "
                f"{gpu.capability / 10}; NumPy arrays run its model"
            )
        header = f'#define TWIN {self.twin}\n#define OPCODE "{self.opcode}"\n'
        return Source("instructions.cu", header, gpu.architecture)


def multiply_add(kind: Any) -> Instruction:
    """The instruction of an `arch.Mma`."""
    shape, (a, b, c) = kind.Shape, kind._elements
    if shape.kCount == 1:
        if kind._elements not in _SCALARS:
            raise TypeError(f"no instruction multiplies {a} by {b} into {c}, so this Mma takes NumPy arrays")
        return Instruction(f"Scalar<{a}, {b}, {c}>", "fma", 50)
    if shape.kK == 1:
        return Instruction(
            f"Paired<{shape.kM}, {shape.kN}, {int(kind.LayoutC is RowMajor)}>", "fma.rn.f16x2", 60
        )

    fragments = kind.FragmentA, kind.FragmentB, kind.FragmentC
    twin = f"Packed<{', '.join(f'Registers<{each.Element.bits}, {each.kElements}>' for each in fragments)}>"
    if kind._threads == 1:
        return Instruction(twin, "dp4a.s32.s32", 61)
    parts = [
        "mma.sync.aligned",
        "m8n8k4" if kind._is_volta else f"m{shape.kM}n{shape.kN}k{shape.kK}",
        *("row" if layout is RowMajor else "col" for layout in (kind.LayoutA, kind.LayoutB)),
        *["satfinite"] * (kind.Operator is OpMultiplyAddSaturate),
        *(each.short_name for each in (c, a, b, c)),
        *["xor.popc"] * (kind.Operator is OpXorPopc),
    ]
    if c is float64:
        return Instruction("Doubles", ".".join(parts), 80)
    return Instruction(twin, ".".join(parts), 70 if kind._is_volta else 75)


def load_matrices(count: int, transposes: bool) -> Instruction:
    opcode = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * transposes}.shared.b16"
    return Instruction(f"LoadMatrices<{count}>", opcode, 75)


def run_mma(kind: Any, views: list[View]) -> None:
    """Fill the first of the fragments d, a, b and c."""
    leading = views[0].shape[:-1]
    if any(each.shape[:-1] != leading for each in views):
        shapes = ", ".join(str(tuple(each.shape)) for each in views)
        raise ValueError(f"on a GPU, fragments do not broadcast, but d, a, b and c have the shapes {shapes}")
    threads = math.prod(leading)
    arguments = threads, *(each.address for each in views)
    twins.run(
        views[0], multiply_add(kind).source, arguments, blocks=ceil_div(threads, WARP_SIZE), threads=WARP_SIZE
    )


def run_ldsm(registers: View, pointer: Pointer, transposes: bool) -> None:
    lanes, count = registers.shape
    element, offsets = pointer.element, np.broadcast_to(pointer.offset, lanes)
    start, row = pointer._with(0, element, True), ACCESS_BITS // element.bits
    followed = offsets[np.arange(lanes) % WARP_SIZE < 8 * count]
    twins.reach(start, np.add.outer(followed, [0, row - 1]), "ptr", writes=False)
    for offset in followed[followed % row != 0][:1]:
        raise ValueError(f"misaligned address: a row starts at element {offset}, not at a multiple of {row}")
    arguments = registers.address, start.address, offsets.astype(np.int64) * element.bits // 8
    twins.run(
        registers,
        load_matrices(count, transposes).source,
        arguments,
        blocks=lanes // WARP_SIZE,
        threads=WARP_SIZE,
    )
