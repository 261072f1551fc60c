"""How Turing's tensor-core kernels keep their operands in shared memory."""

from __future__ import annotations

from typing import Any

from ..core.instantiation import at_least
from ..core.integers import ceil_div
from ..core.overloads import integer
from ..core.template import static_assert
from ._shape import PitchLinearShape
from ._swizzled import InvertibleSwizzledLayout, Swizzled, Tiled, TiledMatrixView

_SLOTS = 8
"""Vectors of 16 bytes in one row of shared memory's 32 banks."""


class _XorSwizzled(Tiled):
    """Each 128-byte row holds a piece of `_factor` lines, and XORs its slots with a key of its own."""

    def __init__(self, ElementSize: int, Crosswise: int) -> None:
        super().__init__(ElementSize)
        self._arguments = self.kElementSize, *at_least(1, Crosswise=Crosswise)
        self._factor = self._lines_in_a_row()
        self._tile = PitchLinearShape(_SLOTS, max(_SLOTS // self._factor, 4))
        self._partition = PitchLinearShape(4, 4)

    def _lines_in_a_row(self) -> int:
        bits, crosswise = self._arguments
        rule = "Crosswise elements must take 16, 32, 64 or 128 bytes"
        static_assert(bits * crosswise in (128, 256, 512, 1024), rule, ElementSize=bits, Crosswise=crosswise)
        return int(_SLOTS * self.kElementsPerAccess // crosswise)

    def _key(self, row: Any) -> Any:
        return row % self._tile.kStrided

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        piece = _SLOTS // self._factor
        vector, element = divmod(contiguous, self.kElementsPerAccess)
        (section, in_piece), (row, line) = divmod(vector, piece), divmod(strided, self._factor)
        slot = (line * piece + in_piece) ^ self._key(row)
        return row * self._factor * ldm + (section * _SLOTS + slot) * self.kElementsPerAccess + element

    def _coordinate(self, offset: Any, ldm: int) -> tuple[Any, Any]:
        piece = _SLOTS // self._factor
        row, in_row = divmod(offset, self._factor * ldm)
        vector, element = divmod(in_row, self.kElementsPerAccess)
        section, slot = divmod(vector, _SLOTS)
        line, in_piece = divmod(slot ^ self._key(row), piece)
        return (section * piece + in_piece) * self.kElementsPerAccess + element, row * self._factor + line


class _ShowsFactor(_XorSwizzled):
    @property
    def kCrosswise(self) -> int:
        """Elements of a line that stay together in one 128-byte row."""
        return int(self._arguments[1])

    @property
    def kFactor(self) -> int:
        """Lines that share a 128-byte row."""
        return self._factor


class TensorOpMultiplicand(_ShowsFactor):
    """The swizzle that lets a tile be written along its lines and read across them, with no bank conflict.

    Shared memory serves 128 bytes a cycle, if they lie in different banks. Think of it as rows of 8 slots,
    each a vector of 16 bytes: 8 vectors can move at once if no two have the same slot. A store of 8
    neighbouring vectors is fine in any layout. But ``ldmatrix`` reads the same vector of 8 lines, and in a
    plain layout those all have one slot, which takes 8 cycles.

    So vector ``v`` of row ``r`` goes to the slot ``v ^ r % 8``. XOR with a constant only permutes, so every
    row and every column of this table has each slot once::

        vector   0 1 2 3 4 5 6 7
        row 0    0 1 2 3 4 5 6 7
        row 1    1 0 3 2 5 4 7 6
        row 2    2 3 0 1 6 7 4 5
        ...
        row 7    7 6 5 4 3 2 1 0

    If `Crosswise` elements are less than 128 bytes, `kFactor` lines share a row. Then 8 lines span at most 4
    rows, and the key is ``r % 4``. Longer lines are cut into sections of `Crosswise` elements, so the leading
    dimension must be a multiple of that.

    Args:
        ElementSize: Bits in an element.
        Crosswise: Elements of a line that stay together in one row: 16, 32, 64 or 128 bytes of them.
    """

    kTileShapeContiguous = _SLOTS
    """Vectors in a 128-byte row."""

    @property
    def kTileShapeStride(self) -> int:
        """Rows after which the pattern repeats: those that 8 lines span, or the 4 that a warp stores."""
        return self._tile.kStrided


class TensorOpMultiplicandCongruous(_XorSwizzled):
    """`TensorOpMultiplicand` for an operand whose lines run along M or N: a column-major A, a row-major B.

    Elements of 32 bits have a swizzle of their own, since ``ldmatrix`` cannot transpose them. A warp reads
    them with plain loads, 2 vectors from each of 4 lines. So vector ``v`` of line ``s`` goes to the slot
    ``v ^ 2 * (s % 4)``, which gives each line another pair of slots.

    Args:
        ElementSize: Bits in an element.
        Crosswise: Elements of a line that stay together in one row, usually 128 bytes of them. It is
            ignored for elements of 32 bits.
    """

    _object = InvertibleSwizzledLayout

    def __init__(self, ElementSize: int, Crosswise: int) -> None:
        super().__init__(ElementSize, Crosswise)
        if self.kElementSize == 32:
            self._tile = self._partition = PitchLinearShape(_SLOTS, 4)

    @property
    def Base(self) -> TensorOpMultiplicand:
        """The swizzle that it uses. There is none for elements of 32 bits."""
        if self.kElementSize == 32:
            raise AttributeError(f"{self} has no Base, since elements of 32 bits have their own swizzle")
        return TensorOpMultiplicand(*self._arguments)

    def _lines_in_a_row(self) -> int:
        return 1 if self.kElementSize == 32 else super()._lines_in_a_row()

    def _key(self, row: Any) -> Any:
        return super()._key(row) * (2 if self.kElementSize == 32 else 1)


class TensorOpMultiplicandCrosswise(_ShowsFactor):
    """`TensorOpMultiplicand` for an operand whose lines run along K: a row-major A, a column-major B.

    Such lines are short, so several may share a 128-byte row. Each stage of a pipeline is one section of
    `Crosswise` elements, and the leading dimension is `Crosswise` times the stages.

    Args:
        ElementSize: Bits in an element.
        Crosswise: The K of the block's tile: 16, 32, 64 or 128 bytes of elements.
    """

    _object = InvertibleSwizzledLayout

    @property
    def Base(self) -> TensorOpMultiplicand:
        """The swizzle that it uses."""
        return TensorOpMultiplicand(*self._arguments)


class _CongruousView(TiledMatrixView):
    def __init__(self, ElementSize: int, Crosswise: int) -> None:
        super().__init__(TensorOpMultiplicandCongruous(ElementSize, Crosswise))


class ColumnMajorTensorOpMultiplicandCongruous(_CongruousView):
    """`TensorOpMultiplicandCongruous` whose lines are columns: the layout of a column-major A.

    Args:
        ElementSize: Bits in an element.
        Crosswise: Elements of a column that stay together, usually 128 bytes of them.
    """

    _is_row_major = False


class RowMajorTensorOpMultiplicandCongruous(_CongruousView):
    """`TensorOpMultiplicandCongruous` whose lines are rows: the layout of a row-major B.

    Args:
        ElementSize: Bits in an element.
        Crosswise: Elements of a row that stay together, usually 128 bytes of them.
    """

    _is_row_major = True


class _CrosswiseView(TiledMatrixView):
    def __init__(self, ElementSize: int, Crosswise: int) -> None:
        super().__init__(TensorOpMultiplicandCrosswise(ElementSize, Crosswise))


class ColumnMajorTensorOpMultiplicandCrosswise(_CrosswiseView):
    """`TensorOpMultiplicandCrosswise` whose lines are columns: the layout of a column-major B.

    Args:
        ElementSize: Bits in an element.
        Crosswise: The K of the block's tile.
    """

    _is_row_major = False


class RowMajorTensorOpMultiplicandCrosswise(_CrosswiseView):
    """`TensorOpMultiplicandCrosswise` whose lines are rows: the layout of a row-major A.

    Args:
        ElementSize: Bits in an element.
        Crosswise: The K of the block's tile.
    """

    _is_row_major = True


class _Interleaved(Swizzled):
    def __init__(self, ElementSize: int, InterleavedK: int) -> None:
        super().__init__(ElementSize)
        length = integer(InterleavedK, "InterleavedK")
        static_assert(length > 0 and 128 % length == 0, "InterleavedK must divide 128", InterleavedK=length)
        self._arguments = self.kElementSize, length
        self.kInterleavedK = length
        """Elements in a line."""

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        row, line = divmod(strided, 128 // self.kInterleavedK)
        return row * 128 + ((line * self.kInterleavedK + contiguous) ^ row % 2 * 16)


class TensorOpMultiplicandColumnMajorInterleaved(_Interleaved):
    """Lines of `InterleavedK` elements, end to end, with a swizzle for 8-bit elements. No kernel uses it.

    In every other row of 128 elements, neighbouring runs of 16 change places. With lines of 32 bytes, the
    first vectors of 4 lines then take the even slots, and those of the next 4 the odd ones. The leading
    dimension only enters `capacity`, so a tile must be `InterleavedK` elements wide.

    Args:
        ElementSize: Bits in an element.
        InterleavedK: Elements in a line.
    """

    def _leading_dimension(self, contiguous: int, strided: int) -> int:
        return contiguous * self.kInterleavedK

    def _lines(self, contiguous: int, strided: int) -> int:
        return ceil_div(strided, self.kInterleavedK)


class TensorOpMultiplicandRowMajorInterleaved(_Interleaved):
    """The offsets of `TensorOpMultiplicandColumnMajorInterleaved`, with the axes of `packed` exchanged.

    Args:
        ElementSize: Bits in an element.
        InterleavedK: Elements in a line.
    """

    def _leading_dimension(self, contiguous: int, strided: int) -> int:
        return strided * self.kInterleavedK

    def _lines(self, contiguous: int, strided: int) -> int:
        return ceil_div(contiguous, self.kInterleavedK)
