"""Which element of a matrix each lane holds in each place of its fragment, as the PTX manual gives it."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ..core.arch import WARP_SIZE
from ..core.arrays import Values
from ..core.elements import ElementType
from ..core.layouts import ColumnMajor, RowMajor
from ..core.shapes import GemmShape


class Held(NamedTuple):
    """Where a warp's fragments lie in an operand. Each field has the shape ``(32, kElements)``."""

    product: Values
    """Always 0, except on Volta, where one instruction computes four products side by side."""
    row: Values
    column: Values

    def places(self) -> Values:
        """The inverse: at ``[product, row, column]``, ``lane * kElements + element``."""
        places = np.empty([axis.max() + 1 for axis in self], np.intp)
        places[self] = np.arange(self.row.size).reshape(self.row.shape)
        return places


def _held(product: Any, row: Values, column: Values) -> Held:
    return Held(*np.broadcast_arrays(product, row, column))


def _transposed(held: Held) -> Held:
    return Held(held.product, held.column, held.row)


def _by_quads(rows: int, columns: int) -> Held:
    """Turing's rule: four neighbouring lanes share a row, and hold it again 8 rows further down."""
    run = columns // 4
    lane, element = np.indices((WARP_SIZE, run * rows // 8))
    return _held(0, lane // 4 + element // run * 8, lane % 4 * run + element % run)


@functools.cache
def turing(shape: GemmShape) -> tuple[Held, Held, Held]:
    """A, B and C of the instructions m16n8k8, m8n8k16, m8n8k32 and m8n8k128, and Ampere's m8n8k4."""
    m, n, k = shape.kM, shape.kN, shape.kK
    return _by_quads(m, k), _transposed(_by_quads(n, k)), _by_quads(m, n)


@functools.cache
def volta(layout_a: Any, layout_b: Any, element_c: ElementType) -> tuple[Held, Held, Held]:
    """A, B and C of m8n8k4. Quad q of the warp's lower half shares product q with quad q of the upper."""
    lane = np.arange(WARP_SIZE)[:, None]
    product, in_quad, upper = lane // 4 % 4, lane % 4, lane // 16 * 4
    four, eight = np.arange(4), np.arange(8)
    along_k, across_k = _held(product, upper + in_quad, four), _held(product, upper + four, in_quad)
    if element_c.bits == 16:
        c = _held(product, upper + in_quad, eight)
    else:
        c = _held(product, upper + (lane & 1) + (eight & 2), (lane & 2) + (eight & 0b101))
    a = along_k if layout_a is RowMajor else across_k
    return a, _transposed(along_k if layout_b is ColumnMajor else across_k), c


@functools.cache
def ldmatrix(count: int, transposes: bool) -> Held:
    """The 16-bit pieces that ``ldmatrix`` delivers. Lane ``8 * product + row`` points at each row."""
    lane, piece = np.indices((WARP_SIZE, 2 * count))
    held = _held(piece // 2, lane // 4, lane % 4 * 2 + piece % 2)
    return _transposed(held) if transposes else held
