"""Explains the instruction that a kernel repeats."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..core.arch import WARP_SIZE
from ..core.descriptions import MathInstructionDescription
from ..core.type_ids import NumericTypeID, OpcodeClassID
from ._explanation import Explanation, counted
from ._svg import PALETTE, WIDTH, Figure

_GAP = 6


@dataclass(frozen=True, eq=False, repr=False)
class InstructionExplanation(Explanation):
    """The product that one instruction computes, and the threads that share it."""

    shape: tuple[int, int, int]
    """Its m, n and k."""
    threads: int
    """Those that execute it together."""

    def _lines(self) -> list[str]:
        m, n, k = self.shape
        return [
            f"One instruction adds the product of A, {m}x{k}, and B, {k}x{n}, to D, {m}x{n}: "
            f"{counted(math.prod(self.shape), 'multiply-add')}.",
            f"It takes {counted(self.threads, 'thread')}, and a thread holds "
            f"{counted(m * n // self.threads, 'accumulator')}.",
        ]

    def _figure(self) -> Figure:
        m, n, k = self.shape
        figure = Figure("The operands of one instruction")
        figure.heading("One instruction, to scale")
        for line in self._lines():
            figure.paragraph(line)
        scale = min((WIDTH - _GAP) / (k + n), 280 / (k + m), 60)
        corner = k * scale + _GAP
        left = (WIDTH - corner - n * scale) / 2
        places = {"A": (0, corner, k, m), "B": (corner, 0, n, k), "D": (corner, corner, n, m)}
        for (name, (x, y, columns, rows)), colour in zip(places.items(), PALETTE, strict=False):
            box = left + x, 4 + y, columns * scale, rows * scale
            figure.box(*box, colour)
            figure.label_inside(*box, f"{name} {rows}x{columns}", name)
        figure.y += 4 + corner + m * scale
        return figure


def explain_instruction(description: MathInstructionDescription) -> InstructionExplanation:
    m, n, k = description.instruction_shape
    if min(m, n, k) < 1 or description.opcode_class is OpcodeClassID.kInvalid:
        raise ValueError(f"the instruction needs a shape and an opcode class, but is {description}")
    if description.opcode_class is OpcodeClassID.kSimt:
        threads = 1
    elif m == 64:
        threads = 4 * WARP_SIZE  # Hopper's warpgroup.
    elif (m, n, k) == (8, 8, 4) and description.element_accumulator is not NumericTypeID.kF64:
        threads = 8  # Volta's pair of quads.
    else:
        threads = WARP_SIZE
    return InstructionExplanation((m, n, k), threads)
