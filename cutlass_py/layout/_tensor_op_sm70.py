"""How Volta's tensor-core kernels keep their operands in shared memory."""

from __future__ import annotations

from typing import Any, ClassVar

from ..core.instantiation import at_least
from ._shape import PitchLinearShape
from ._swizzled import MatrixView, Swizzled, Tiled, TiledMatrixView


class _Congruous(Tiled):
    """In a tile of 8 vectors by 4 lines, one bit of a vector's number picks the half of a 128-byte row.

    The other two bits pick the row. XORed with the line, they also pick the slot in that half.
    """

    _tile = PitchLinearShape(8, 4)
    _half_bit: ClassVar[int]
    _row_bits: ClassVar[int]

    def __init__(self, ElementSize: int) -> None:
        super().__init__(ElementSize)
        self._arguments = (self.kElementSize,)

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        vector, element = divmod(contiguous, self.kElementsPerAccess)
        half, row = vector >> self._half_bit & 1, vector >> self._row_bits & 3
        slot = 4 * half + (strided % 4 ^ row)
        return (strided // 4 * 4 + row) * ldm + (vector // 8 * 8 + slot) * self.kElementsPerAccess + element

    def _coordinate(self, offset: Any, ldm: int) -> tuple[Any, Any]:
        row, in_row = divmod(offset, ldm)
        slot, element = divmod(in_row, self.kElementsPerAccess)
        vector = slot // 8 * 8 + (slot // 4 % 2 << self._half_bit) + (row % 4 << self._row_bits)
        return vector * self.kElementsPerAccess + element, row ^ slot % 4


class VoltaTensorOpMultiplicandCongruous(_Congruous):
    """Volta's swizzle for an A whose lines run along M.

    Shared memory is rows of 8 slots, each a vector of 16 bytes, and 8 vectors can move at once if no two have
    the same slot. Volta has no ``ldmatrix``: each lane loads its own vector, and an instruction needs the
    same few vectors from 4 lines of K. So row ``r`` of a tile collects the vectors ``2r`` and ``2r + 1`` of
    4 lines, and half a warp reads one row. An XOR with ``r`` keeps the 8 vectors of each line, which are
    stored together, in different slots too. With the lines a to d::

        row 0    a0 b0 c0 d0 a1 b1 c1 d1
        row 1    b2 a2 d2 c2 b3 a3 d3 c3
        row 2    c4 d4 a4 b4 c5 d5 a5 b5
        row 3    d6 c6 b6 a6 d7 c7 b7 a7

    Args:
        ElementSize: Bits in an element.
    """

    _partition = PitchLinearShape(8, 2)
    _half_bit, _row_bits = 0, 1


class VoltaTensorOpMultiplicandBCongruous(_Congruous):
    """Volta's swizzle for a B whose lines run along N.

    It avoids bank conflicts as `VoltaTensorOpMultiplicandCongruous` does. But lanes share B in another way,
    so row ``r`` collects the vectors ``r`` and ``r + 4``. With the lines a to d::

        row 0    a0 b0 c0 d0 a4 b4 c4 d4
        row 1    b1 a1 d1 c1 b5 a5 d5 c5
        row 2    c2 d2 a2 b2 c6 d6 a6 b6
        row 3    d3 c3 b3 a3 d7 c7 b7 a7

    Args:
        ElementSize: Bits in an element.
    """

    _partition = PitchLinearShape(4, 4)
    _half_bit, _row_bits = 2, 0


class VoltaTensorOpMultiplicandCrosswise(Swizzled):
    """Volta's swizzle for an operand whose lines run along K: a row-major A, a column-major B.

    One instruction takes 4 halves of K, a vector of 8 bytes, from every line. So the tile is transposed by
    vectors: vector ``v`` of all the lines is one run of memory, and the leading dimension counts lines.

    Within a run, each 16 lines fill the banks once, in the order 0, 4, 8, 12, 1, 5 and so on. Lines ``s`` and
    ``s + 4`` are then neighbours, and a lane loads both at once. A store moves the vectors 0, 2, 4 and 6 of 4
    lines together, which would meet in the same banks, so a line's place is XORed with ``v // 2 % 4``. Every
    second 16 lines XOR it with 2 as well.

    Args:
        ElementSize: Bits in an element.
        KBlock: The K of the block's tile. The offsets do not depend on it.
    """

    def __init__(self, ElementSize: int, KBlock: int) -> None:
        super().__init__(ElementSize, access_size=64)
        self._arguments = _, block = self.kElementSize, *at_least(1, KBlock=KBlock)
        self.kKBlock = block
        """The K of the block's tile: the length of a line in one stage."""

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        vector, element = divmod(contiguous, self.kElementsPerAccess)
        place = _transposed(strided) ^ _key(vector, strided)
        return (vector * ldm + place) * self.kElementsPerAccess + element

    def _coordinate(self, offset: Any, ldm: int) -> tuple[Any, Any]:
        slot, element = divmod(offset, self.kElementsPerAccess)
        vector, place = divmod(slot, ldm)
        return vector * self.kElementsPerAccess + element, _transposed(place ^ _key(vector, place))

    def _leading_dimension(self, contiguous: int, strided: int) -> int:
        return strided

    def _lines(self, contiguous: int, strided: int) -> int:
        return contiguous


def _transposed(line: Any) -> Any:
    """Where `line` goes if each 16 lines are transposed as a 4 x 4 matrix."""
    return line // 16 * 16 + line % 4 * 4 + line // 4 % 4


def _key(vector: Any, line: Any) -> Any:
    return vector // 2 % 4 ^ line // 16 % 2 * 2


class _ViewOfA(TiledMatrixView):
    def __init__(self, ElementSize: int) -> None:
        super().__init__(VoltaTensorOpMultiplicandCongruous(ElementSize))


class ColumnMajorVoltaTensorOpMultiplicandCongruous(_ViewOfA):
    """`VoltaTensorOpMultiplicandCongruous` whose lines are columns: the layout of a column-major A.

    Args:
        ElementSize: Bits in an element.
    """

    _is_row_major = False


class RowMajorVoltaTensorOpMultiplicandCongruous(_ViewOfA):
    """`VoltaTensorOpMultiplicandCongruous` whose lines are rows.

    Args:
        ElementSize: Bits in an element.
    """

    _is_row_major = True


class _ViewOfB(TiledMatrixView):
    def __init__(self, ElementSize: int) -> None:
        super().__init__(VoltaTensorOpMultiplicandBCongruous(ElementSize))


class ColumnMajorVoltaTensorOpMultiplicandBCongruous(_ViewOfB):
    """`VoltaTensorOpMultiplicandBCongruous` whose lines are columns.

    Args:
        ElementSize: Bits in an element.
    """

    _is_row_major = False


class RowMajorVoltaTensorOpMultiplicandBCongruous(_ViewOfB):
    """`VoltaTensorOpMultiplicandBCongruous` whose lines are rows: the layout of a row-major B.

    Args:
        ElementSize: Bits in an element.
    """

    _is_row_major = True


class _CrosswiseView(MatrixView):
    def __init__(self, ElementSize: int, KBlock: int) -> None:
        super().__init__(VoltaTensorOpMultiplicandCrosswise(ElementSize, KBlock))


class ColumnMajorVoltaTensorOpMultiplicandCrosswise(_CrosswiseView):
    """`VoltaTensorOpMultiplicandCrosswise` whose lines are columns: the layout of a column-major B.

    Args:
        ElementSize: Bits in an element.
        KBlock: The K of the block's tile.
    """

    _is_row_major = False


class RowMajorVoltaTensorOpMultiplicandCrosswise(_CrosswiseView):
    """`VoltaTensorOpMultiplicandCrosswise` whose lines are rows: the layout of a row-major A.

    Args:
        ElementSize: Bits in an element.
        KBlock: The K of the block's tile.
    """

    _is_row_major = True
