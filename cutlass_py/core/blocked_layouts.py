"""The matrix layouts beyond row-major and column-major: interleaved, block-linear, or chosen at run time."""

from __future__ import annotations

from typing import Any, ClassVar, Self, overload

from .coord import Coord, CoordLike
from .elements import int32_t, int64_t
from .integers import ceil_div
from .layouts import TRANSPOSED, Layout, LayoutObject
from .named_coords import MatrixCoord
from .overloads import Integers, bind, integer, integers, truncated_divmod
from .status import ScopedEnum
from .template import TypeValue, static_assert


class Matrix(ScopedEnum):
    """Which way a `ContiguousMatrix` lies."""

    kColumnMajor = 0
    """Each column is contiguous."""
    kRowMajor = 1
    """Each row is contiguous."""


class MatrixLayout(ScopedEnum):
    """Which way a `GeneralMatrix` lies. CUTLASS 1.x, in ``cutlass_py.v1``, exchanges the two numbers."""

    kColumnMajor = 0
    """Columns lie one leading dimension apart."""
    kRowMajor = 1
    """Rows lie one leading dimension apart."""


class _MatrixTypedefs:
    kRank = 2
    """Components in a coordinate."""
    kStrideRank = 1
    """Strides to store: only the leading dimension."""
    Index = int32_t
    """The type of a stride, and of a coordinate's components."""
    LongIndex = int64_t
    """The type of an offset, which may exceed 2**31 although no stride does."""
    TensorCoord = MatrixCoord
    """The type of a coordinate: (row, column)."""
    Stride = Coord.of(1)
    """The type that holds the strides."""


class BlockedLayout(_MatrixTypedefs, Layout):
    """Lines (rows or columns) in groups that start one leading dimension apart.

    A group is a run of blocks. Each block holds a piece of its first line, then of its second, and so on.
    """

    @property
    def _is_row_major(self) -> bool:
        raise NotImplementedError

    @property
    def _block(self) -> tuple[int, int]:
        """A block's size: elements along a line, and lines."""
        return 1, 1

    def __call__(self, coord: CoordLike) -> int:
        """The offset of `coord` from the first element, in elements. Bounds are not checked."""
        (position, line), (piece, lines) = self._split(coord), self._block
        block, in_piece = truncated_divmod(position, piece)
        group, in_group = truncated_divmod(line, lines)
        return group * self._stride[0] + (block * lines + in_group) * piece + in_piece

    @overload
    def stride(self) -> Coord: ...
    @overload
    def stride(self, idx: int) -> int: ...
    def stride(self, idx: int | None = None) -> Coord | int:
        """The layout's own `Stride`, or number `idx` of it. Number 0 is the leading dimension, in elements.

        Change it with ``layout.stride()[0] = ldm``.
        """
        return self._stride if idx is None else self._stride[idx]

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a matrix of size `extent`, a last partial group included."""
        return ceil_div(self._split(extent)[1], self._block[1]) * self._stride[0]

    def _split(self, coord: CoordLike) -> tuple[int, int]:
        """`coord` as (position in its line, line)."""
        row, column = MatrixCoord(coord)
        return (column, row) if self._is_row_major else (row, column)

    def _packed(self, extent: CoordLike) -> Self:
        piece, lines = self._block
        self._stride[0] = self._split(extent)[0] * piece * lines
        return self


class InvertibleLayout(BlockedLayout):
    def inverse(self, offset: int) -> MatrixCoord:
        """The row and column that lie `offset` elements after the first."""
        if self._stride[0] == 0:
            raise ValueError(f"{self} has no inverse, since its leading dimension is 0")
        piece, lines = self._block
        group, rest = truncated_divmod(integers(offset, "the offset"), self._stride[0])
        block, in_block = truncated_divmod(rest, piece * lines)
        in_group, in_piece = truncated_divmod(in_block, piece)
        return MatrixCoord(self._split((block * piece + in_piece, group * lines + in_group)))


class ContiguousMatrix(InvertibleLayout):
    """`RowMajor` or `ColumnMajor`, chosen at run time."""

    def __init__(self, ldm: int = 0, layout: Matrix = Matrix.kColumnMajor) -> None:
        """Set the leading dimension, in elements, and the way that the matrix lies."""
        self._stride, self._layout = Coord(integer(ldm, "ldm")), _enumerator(layout, Matrix, "layout")

    @classmethod
    def packed(cls, extent: CoordLike, layout: Matrix = Matrix.kColumnMajor) -> Self:
        """The layout with no gap between lines, for a matrix of size `extent`."""
        return cls(0, layout)._packed(extent)

    @property
    def _is_row_major(self) -> bool:
        return self._layout is Matrix.kRowMajor

    def __repr__(self) -> str:
        return f"ContiguousMatrix({self._stride[0]}, {self._layout})"


class GeneralMatrix(BlockedLayout):
    """Any row-major, column-major or interleaved layout, chosen at run time."""

    kStrideRank = 2
    """Strides to store: the leading dimension, then the number of lines that interleave."""
    Stride = Coord.of(2)
    """The type that holds those two."""

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, layout_id: MatrixLayout, ldm: int, interleave: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Column-major with a leading dimension of 0; or groups of `interleave` lines, `ldm` apart."""
        given = bind("GeneralMatrix", ((), ("layout_id", "ldm", "interleave")), args, kwargs)
        layout_id, ldm, interleave = given.values() if given else (MatrixLayout.kColumnMajor, 0, 1)
        if integer(interleave, "interleave") < 1:
            raise ValueError(f"interleave must be at least 1, but is {interleave}")
        self._stride = Coord(ldm, interleave)
        self._layout_id: MatrixLayout = _enumerator(layout_id, MatrixLayout, "layout_id")

    @classmethod
    def packed(
        cls, extent: CoordLike, layout_id: MatrixLayout = MatrixLayout.kColumnMajor, interleave: int = 1
    ) -> Self:
        """The layout with no gap between groups of lines, for a matrix of size `extent`."""
        return cls(layout_id, 0, interleave)._packed(extent)

    def layout_id(self) -> MatrixLayout:
        """Whether its lines are rows or columns. To change that, make another layout."""
        return self._layout_id

    @property
    def _is_row_major(self) -> bool:
        return self._layout_id is MatrixLayout.kRowMajor

    @property
    def _block(self) -> tuple[int, int]:
        return 1, self._stride[1]

    def __repr__(self) -> str:
        return f"GeneralMatrix({self._layout_id}, {self._stride[0]}, {self._stride[1]})"


class InstantiatedLayout(InvertibleLayout, LayoutObject):
    _type: ClassVar[LayoutTemplate]

    @overload
    def __init__(self, ldm: int = 0) -> None: ...
    @overload
    def __init__(self, stride: CoordLike) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set the leading dimension: elements from the start of one group of lines to that of the next."""
        given = bind(repr(self._type), ((), ("ldm",), ("stride",)), args, kwargs)
        self._stride = Coord.of(1)(*given.values())

    @property
    def _is_row_major(self) -> bool:
        return self._type._is_row_major

    @property
    def _block(self) -> tuple[int, int]:
        return self._type._block

    def __repr__(self) -> str:
        return f"{self._type}({self._stride[0]})"


class LayoutTemplate(_MatrixTypedefs, TypeValue[InstantiatedLayout]):
    """An instantiated layout template."""

    _object = InstantiatedLayout
    _is_row_major: ClassVar[bool]
    _block: tuple[int, int]
    """A block's size: elements along a line, and lines."""

    def packed(self, extent: CoordLike) -> InstantiatedLayout:
        """The layout that CUTLASS allocates for a matrix of size `extent`.

        An interleaved one has no gaps. A block-linear one reserves a whole block for each element of a line.
        """
        return self()._packed(extent)


def _block_extents(**given: int) -> tuple[int, ...]:
    extents = {name: integer(extent, name) for name, extent in given.items()}
    static_assert(min(extents.values()) > 0, "a block's extents must be positive", **extents)
    return tuple(extents.values())


class Interleaved(LayoutTemplate):
    def __init__(self, Interleave: int) -> None:
        self._arguments = (self.Interleave,) = _block_extents(Interleave=Interleave)
        self._block = 1, self.Interleave

    @property
    def kInterleave(self) -> int:
        """Lines in a group."""
        return self.Interleave


class RowMajorInterleaved(Interleaved):
    """Rows in groups, each stored column by column: the layout of B for interleaved integer kernels.

    The offset is ``row // Interleave * ldm + column * Interleave + row % Interleave``.

    Args:
        Interleave: Rows in a group.
    """

    _is_row_major = True


class ColumnMajorInterleaved(Interleaved):
    """Columns in groups, each stored row by row: the layout of A and C for interleaved integer kernels.

    The offset is ``column // Interleave * ldm + row * Interleave + column % Interleave``.

    Args:
        Interleave: Columns in a group.
    """

    _is_row_major = False


class BlockLinear(LayoutTemplate):
    def __init__(self, BlockRows: int, BlockColumns: int) -> None:
        self._arguments = rows, columns = _block_extents(BlockRows=BlockRows, BlockColumns=BlockColumns)
        self.BlockRows, self.BlockColumns = rows, columns
        self._block = (columns, rows) if self._is_row_major else (rows, columns)

    @property
    def kBlockRows(self) -> int:
        """Rows in a block."""
        return self.BlockRows

    @property
    def kBlockColumns(self) -> int:
        """Columns in a block."""
        return self.BlockColumns


class RowMajorBlockLinear(BlockLinear):
    """A row-major matrix of row-major blocks. The leading dimension separates rows of blocks.

    Args:
        BlockRows: Rows in a block.
        BlockColumns: Columns in a block.
    """

    _is_row_major = True


class ColumnMajorBlockLinear(BlockLinear):
    """A column-major matrix of column-major blocks. The leading dimension separates columns of blocks.

    Args:
        BlockRows: Rows in a block.
        BlockColumns: Columns in a block.
    """

    _is_row_major = False


class LayoutTranspose(TypeValue[Any]):
    """Names the layout that reads a matrix's memory as its transpose.

    Args:
        Layout: `RowMajor`, `ColumnMajor`, or as an extension an interleaved layout.
    """

    def __init__(self, Layout: Any) -> None:
        rule = "Layout must be RowMajor, ColumnMajor or interleaved"
        static_assert(is_operand_layout(Layout), rule, Layout=Layout)
        self._arguments, self.Layout = (Layout,), Layout

    @property
    def type(self) -> Any:
        """The layout with rows and columns exchanged. It takes the same leading dimension."""
        if isinstance(self.Layout, Interleaved):
            other = ColumnMajorInterleaved if self.Layout._is_row_major else RowMajorInterleaved
            return other(self.Layout.Interleave)
        return TRANSPOSED[self.Layout]

    def __repr__(self) -> str:
        return f"LayoutTranspose(Layout={self.Layout})"


def is_operand_layout(layout: object) -> bool:
    """Whether an operator can take a matrix of this layout."""
    return isinstance(layout, Interleaved) or (isinstance(layout, type) and layout in TRANSPOSED)


def reordered_column(column: Integers, interleave: int) -> Integers:
    """Where ``reorder_column`` puts a column of B, so that each lane's outputs are neighbours in D.

    A group of `interleave` columns is four lanes' runs of pairs, and becomes runs of four lanes' pairs.
    """
    lane, in_run = divmod(column % interleave, interleave // 4)
    return column - column % interleave + in_run // 2 * 8 + lane * 2 + in_run % 2


def _enumerator(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
    return value
