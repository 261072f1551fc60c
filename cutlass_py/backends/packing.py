"""The private order of 4-bit codes, which is the same on every device.

A matrix is cut into squares of 16 by 16 codes, which follow one another along its depth. A square is an 8 by
8 matrix of 16-bit words, and a word has one code from each quarter. So ``ldmatrix`` hands a lane just the 8
codes that it gives a tensor core, whichever axis is K. Signed codes are in two's complement.

These functions use only what NumPy, CuPy and PyTorch share. ``kernels/common/packing.cuh`` is the GPU's half.
"""

from __future__ import annotations

import math
from typing import Any

ROWS = DEPTH = 16
"""Of a square. A slice of a packed matrix at a multiple of `ROWS` is itself a packed matrix."""


def pack(codes: Any) -> Any:
    """Bytes of shape ``(..., rows, depth // 2)``, from bytes that have a code in their low 4 bits.

    `codes` must be padded to whole squares.
    """
    *batch, rows, depth = codes.shape
    halves = codes.reshape(math.prod(batch) * rows // ROWS, 2, 8, depth // DEPTH, 2, 8)
    pairs = (halves[:, 0] & 15) | (halves[:, 1] << 4)
    return pairs.swapaxes(1, 2).swapaxes(3, 4).reshape(-1).reshape(*batch, rows, depth // 2)


def unpack(packed: Any, codes: Any) -> Any:
    """Fill and return `codes`, contiguous bytes of the shape that `pack` took, with values from 0 to 15."""
    *batch, rows, depth = codes.shape
    strips, squares = math.prod(batch) * rows // ROWS, depth // DEPTH
    pairs = packed.reshape(strips, squares, 8, 8, 2).swapaxes(3, 4).swapaxes(1, 2)
    halves = codes.reshape(strips, 2, 8, squares, 2, 8)
    halves[:, 0], halves[:, 1] = pairs & 15, (pairs >> 4) & 15
    return codes


def position(row: Any, depth: Any, row_stride: int) -> Any:
    """How many codes come before this one in its matrix. The first code of a byte is in its low bits."""
    square = row // ROWS * ROWS * row_stride + depth // DEPTH * ROWS * DEPTH
    return square + row % 8 * 32 + depth % 8 * 4 + depth // 8 % 2 * 2 + row // 8 % 2
