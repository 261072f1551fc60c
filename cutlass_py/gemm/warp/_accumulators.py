"""Which lane holds which accumulator of the tensor cores."""

from __future__ import annotations

from typing import Any, Self, overload

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.coord import CoordLike
from ...core.elements import float32, half_t
from ...core.instantiation import of_kind
from ...core.named_coords import MatrixCoord
from ...core.pointer import Pointer
from ...core.shapes import Array, GemmShape, MatrixShape
from ...core.sizes import RealType
from ...core.template import static_assert
from ...core.threads import Values
from .._shapes import Operand
from ._iterator import LANES, IteratorType, NestedPolicy, Table, TensorOpIterator, whole_steps
from ._volta_iterator import TILE, first_line


class _Accumulators(TensorOpIterator):
    def increment(self) -> Self:
        """``++it`` does nothing but return the iterator, since the accumulators have no K."""
        return self

    def decrement(self) -> Self:
        """``--it`` does nothing but return the iterator."""
        return self

    @overload
    def load(self, frag: Any) -> None: ...
    @overload
    def load(self, frag: Any, tile_offset: CoordLike) -> None: ...
    @overload
    def load(self, frag: Any, tile_offset: CoordLike, pointer_offset: Any) -> None: ...
    def load(self, frag: Any, tile_offset: CoordLike = (0, 0), pointer_offset: Any = 0) -> None:
        """Fill `frag` with each lane's elements of the tile. The iterator does not move.

        Despite its name, `tile_offset` counts elements here: its offset in the layout is added to
        `pointer_offset`.
        """
        self._load(frag, self._beyond(tile_offset, pointer_offset))

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory."""
        self._load(frag, pointer_offset)

    def load_with_byte_offset(self, frag: Any, byte_offset: Any) -> None:
        """`load`, from `byte_offset` bytes further on in memory."""
        self._load(frag, self._from_bytes(byte_offset))

    @overload
    def store(self, frag: Any) -> None: ...
    @overload
    def store(self, frag: Any, tile_offset: CoordLike) -> None: ...
    @overload
    def store(self, frag: Any, tile_offset: CoordLike, pointer_offset: Any) -> None: ...
    def store(self, frag: Any, tile_offset: CoordLike = (0, 0), pointer_offset: Any = 0) -> None:
        """Write `frag` to where `load` would find it, given the same offsets."""
        self._store(frag, self._beyond(tile_offset, pointer_offset))

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`store`, `pointer_offset` elements further on in memory."""
        self._store(frag, pointer_offset)

    def store_with_byte_offset(self, frag: Any, byte_offset: Any) -> None:
        """`store`, `byte_offset` bytes further on in memory."""
        self._store(frag, self._from_bytes(byte_offset))

    def _beyond(self, coord: CoordLike, pointer_offset: Any) -> Any:
        return self._ref.offset(MatrixCoord(*self._pair(coord))) + self._each(
            pointer_offset, "pointer_offset"
        )

    def _read(self, pointer: Pointer, tiles: CoordLike) -> Values:
        values = super()._read(pointer, tiles)
        return np.concatenate([values.real, values.imag], axis=-1) if values.dtype.kind == "c" else values

    def _write(self, pointer: Pointer, held: Values) -> None:
        if pointer.element.kind == "complex":
            held = np.stack(np.split(held, 2, axis=-1), axis=-1).view(pointer.element.dtype)[..., 0]
        super()._write(pointer, held)


class _AccumulatorType(IteratorType[_Accumulators]):
    _object = _Accumulators

    kOperand = Operand.kC
    """Which matrix it moves."""
    kThreads = WARP_SIZE
    """The threads that share a tile."""

    def __init__(
        self, Shape: MatrixShape, Element: Any, Layout: Any, InstructionShape: GemmShape, OpDelta: MatrixShape
    ) -> None:
        super().__init__(of_kind(Shape, MatrixShape, "Shape"), Element, Layout)
        static_assert(self.TensorCoord is MatrixCoord, "Layout must be a matrix layout", Layout=Layout)
        static_assert(
            of_kind(OpDelta, MatrixShape, "OpDelta").kCount > 0, "OpDelta must be positive", OpDelta=OpDelta
        )
        self._arguments = Shape, self.Element, Layout, InstructionShape, OpDelta
        self._tile = Shape.kRow, Shape.kColumn
        self.InstructionShape = of_kind(InstructionShape, GemmShape, "InstructionShape")
        """One instruction of the warp."""
        self.OpDelta = OpDelta
        """Rows and columns from one instruction's tile to the next, in such tiles. Usually 1 by 1."""

    def _count(self, rows: int, columns: int) -> MatrixShape:
        """How many tiles of this size cover `Shape`."""
        return MatrixShape(
            whole_steps(self.Shape.kRow, rows, "Shape.kRow"),
            whole_steps(self.Shape.kColumn, columns, "Shape.kColumn"),
        )


class _Policy(NestedPolicy):
    """How the tile divides into instructions."""

    def __init__(self, _owner: MmaTensorOpAccumulatorTileIterator) -> None:
        super().__init__(_owner)
        self.MmaIterations = _owner._count(_owner.InstructionShape.kM, _owner.InstructionShape.kN)
        """The instructions down and across the tile."""


class MmaTensorOpAccumulatorTileIterator(_AccumulatorType):
    """Moves the accumulators of Turing's tensor cores between a warp's registers and a matrix.

    In each 8 by 8 block, lane ``4 * r + q`` holds columns ``2 * q`` and ``2 * q + 1`` of row ``r``. A
    fragment has those pairs for the blocks down the tile's first 8 columns, then for the next 8, and so on.
    A fragment of complex numbers has all the real parts, and then all the imaginary ones.

    Args:
        Shape: The warp's tile, a `MatrixShape`.
        Element: The type of an accumulator.
        Layout: `RowMajor`, `ColumnMajor` or a `ColumnMajorInterleaved`.
        InstructionShape: One instruction, a `GemmShape`.
        OpDelta: A `MatrixShape` that spreads the instructions' tiles apart, unless the layout is interleaved.
    """

    AccessType: Array
    """The neighbours in a row that a lane holds."""

    def __init__(
        self, Shape: MatrixShape, Element: Any, Layout: Any, InstructionShape: GemmShape, OpDelta: MatrixShape
    ) -> None:
        super().__init__(Shape, Element, Layout, InstructionShape, OpDelta)
        whole_steps(InstructionShape.kM, 8, "InstructionShape.kM")
        whole_steps(InstructionShape.kN, 4, "InstructionShape.kN")
        self.Policy = _Policy(self)
        """How the tile divides into instructions."""
        part = RealType(self.Element).Type
        self.Fragment = Array(part, Shape.kCount // WARP_SIZE * self.Element.bits // part.bits)
        """One lane's accumulators."""
        self._delta = OpDelta
        if hasattr(Layout, "kInterleave"):
            is_square = InstructionShape.kM == InstructionShape.kN == 8
            static_assert(
                is_square,
                "an interleaved layout needs an 8 by 8 instruction",
                InstructionShape=InstructionShape,
            )
            self._delta = MatrixShape(1, 1)
            self.AccessType = Array(self.Element, 2)

    def _coordinates(self) -> Table:
        (rows, columns, _), count = self.InstructionShape.toCoord(), self.Policy.MmaIterations
        n, m, block, column = np.indices((count.kColumn, count.kRow, rows // 8, columns // 4)).reshape(4, -1)
        return (
            m * rows * self._delta.kRow + 8 * block + LANES // 4,
            n * columns * self._delta.kColumn + LANES % 4 * (columns // 4) + column,
        )


class _VoltaPolicy(NestedPolicy):
    """How the tile divides into instructions."""

    InterleavedTile = MatrixShape(TILE, TILE)
    """The block in which four instructions interleave their rows and columns."""
    MmaIterations = MatrixShape(2, 2)
    """The instructions down and across such a block."""

    def __init__(self, _owner: MmaVoltaTensorOpAccumulatorTileIterator) -> None:
        super().__init__(_owner)
        self.TileIterations = _owner._count(TILE, TILE)
        """Those blocks down and across the warp's tile."""


class MmaVoltaTensorOpAccumulatorTileIterator(_AccumulatorType):
    """Moves the accumulators of Volta's tensor cores between a warp's registers and a matrix.

    Four instructions interleave in each 32 by 32 block, in runs of 4 rows and 4 columns. One instruction
    gives a group of 4 lanes two squares of 4 by 4, which lie 16 columns apart. With ``half_t`` each lane has
    a row of each square. With ``float32`` it has two neighbours in each of two rows, which lie 2 apart.

    Args:
        Shape: The warp's tile, a `MatrixShape` of multiples of 32.
        Element: ``half_t`` or ``float32``.
        Layout: A matrix layout.
        InstructionShape: One instruction of the whole warp, which is 16x16x4.
        OpDelta: A `MatrixShape`, which is ignored.
    """

    def __init__(
        self, Shape: MatrixShape, Element: Any, Layout: Any, InstructionShape: GemmShape, OpDelta: MatrixShape
    ) -> None:
        super().__init__(Shape, Element, Layout, InstructionShape, OpDelta)
        static_assert(
            self.Element in (half_t, float32), "Element must be half_t or float32", Element=self.Element
        )
        is_whole_warp = InstructionShape.kM == InstructionShape.kN == 16
        static_assert(is_whole_warp, "InstructionShape must be 16 by 16", InstructionShape=InstructionShape)
        self.Policy = _VoltaPolicy(self)
        """How the tile divides into instructions."""
        self.Fragment = Array(self.Element, Shape.kCount // WARP_SIZE)
        """One lane's accumulators: 8 for each instruction."""

    def _coordinates(self) -> Table:
        count = self.Policy.TileIterations
        across, down, n, m, square, i = np.indices((count.kColumn, count.kRow, 2, 2, 2, 4)).reshape(6, -1)
        row, column = (LANES & 1 | i & 2, LANES & 2 | i & 1) if self.Element is float32 else (LANES % 4, i)
        return (
            TILE * down + first_line(Operand.kA) + 4 * m + row,
            TILE * across + 16 * square + first_line(Operand.kB) % 16 + 4 * n + column,
        )
