"""``ldmatrix``: a warp loads 8x8 matrices from shared memory, as the tensor cores want them."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from ..backends import twins
from ..core.arch import ACCESS_BITS, WARP_SIZE
from ..core.arrays import Values, view
from ..core.elements import uint32_t
from ..core.layouts import ColumnMajor, RowMajor
from ..core.overloads import bind, integer
from ..core.pointer import Pointer, as_pointer
from ..core.template import static_assert
from ..core.threads import gather
from . import _gpu
from ._lanes import ldmatrix

_ROWS = 8


@overload
def ldsm(Layout: Any, D: Any, ptr: Any) -> None: ...
@overload
def ldsm(Layout: Any, MatrixCount: int, D: Any, ptr: Any) -> None: ...
def ldsm(*args: Any, **kwargs: Any) -> None:
    """Load one, two or four 8x8 matrices of 16-bit elements, and deal them out to a warp's lanes.

    Lanes 0 to 7 point at the eight rows of the first matrix, lanes 8 to 15 at those of the second, and so
    on. A row is 16 aligned bytes, and may lie anywhere, which is what lets shared memory be swizzled. Each
    lane then gets one register of each matrix: lane ``l`` has columns ``2 * (l % 4)`` and the next, of row
    ``l // 4``. That is how a Turing `Mma` wants its factors.

    On CuPy or PyTorch arrays the GPU copies the rows to shared memory, and runs the instruction on them.

    Args:
        Layout: `RowMajor`, or `ColumnMajor` to transpose each matrix.
        MatrixCount: 1, 2 or 4. It may be left out, since `D` tells it.
        D: The registers to fill: ``uint32_t``, of the shape ``(lanes, MatrixCount)``, for one warp of 32
            lanes or for several in a row. ``D.view(np.float16)`` shows them as halves.
        ptr: A `Pointer` for each lane, such as ``Pointer(tile) + 8 * lanes``, to elements of any type.
            Those of the lanes beyond the last matrix are not followed.
    """
    given = bind("ldsm", (["Layout", "D", "ptr"], ["Layout", "MatrixCount", "D", "ptr"]), args, kwargs)
    layout, shape = given["Layout"], view(given["D"], "D").shape
    static_assert(layout in (RowMajor, ColumnMajor), "Layout must be RowMajor or ColumnMajor", Layout=layout)
    if len(shape) != 2 or not shape[0] or shape[0] % WARP_SIZE:
        raise ValueError(
            f"D must have the shape (lanes, MatrixCount) with a multiple of 32 lanes, not {shape}"
        )
    lanes, count = shape[0], integer(given.get("MatrixCount", shape[1]), "MatrixCount")
    static_assert(count in (1, 2, 4), "MatrixCount must be 1, 2 or 4", MatrixCount=count)
    registers = twins.registers(given["D"], "D", uint32_t, (lanes, count), writes=True)
    pointer = as_pointer(given["ptr"], None, "ptr")
    if pointer is None:
        raise ValueError("ptr is null")
    if np.shape(pointer.offset) not in ((), (lanes,)):
        raise ValueError(
            f"ptr must be a pointer for each of {lanes} lanes, not for {np.shape(pointer.offset)}"
        )

    if twins.gpu_memory(None, D=registers, ptr=pointer):
        _gpu.run_ldsm(registers, pointer, layout is ColumnMajor)
    else:
        values = _load_bytes(pointer, np.zeros((lanes, 1), np.int64), count, layout is ColumnMajor)
        twins.values(registers)[...] = _packed(values, pointer.element.bits).view(np.uint32)


def load_matrices(pointer: Pointer, offsets: Values, count: int, transposes: bool) -> Values:
    """One ``ldmatrix`` for each column of `offsets`, which is ``(lanes, instructions)``.

    Each lane's row of the result holds its registers in order, as elements of the pointer's type.
    """
    return _load_bytes(pointer, offsets, count, transposes).view(pointer.element.dtype)


def _load_bytes(pointer: Pointer, offsets: Values, count: int, transposes: bool) -> Values:
    lanes, instructions = offsets.shape
    is_followed = np.arange(lanes)[:, None] % WARP_SIZE < _ROWS * count
    rows = gather(pointer, offsets, vector=ACCESS_BITS // pointer.element.bits, mask=is_followed)
    # A row has eight pieces of 16 bits. Those of a sub-byte type are longer here, at a byte an element.
    pieces = rows.view(f"V{rows[0].nbytes // instructions // _ROWS}").reshape(
        -1, WARP_SIZE, instructions, _ROWS
    )
    matrix, row, column = (axis[:, None, :] for axis in ldmatrix(count, transposes))
    held = pieces[:, _ROWS * matrix + row, np.arange(instructions)[:, None], column]
    return np.ascontiguousarray(held).reshape(lanes, -1).view(np.uint8)


def _packed(values: Values, bits: int) -> Values:
    """Elements as they lie in a register, where narrow ones share a byte from its low bits up."""
    if bits >= 8:
        return values
    digits = np.unpackbits(values[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(digits.reshape(len(values), -1), axis=-1, bitorder="little")
