"""Layouts with a stride for every axis, so that no axis need be contiguous."""

from __future__ import annotations

import itertools
import operator
from typing import Any, ClassVar, Self, overload

from .coord import Coord, CoordLike
from .elements import int32_t, int64_t
from .instantiation import at_least
from .layouts import Layout, LayoutObject
from .named_coords import MatrixCoord
from .overloads import bind
from .template import TypeValue, static_assert


class AffineLayout(Layout):
    """The offset is the dot product of a coordinate and the strides."""

    _pair: ClassVar[tuple[str, str]]
    """The names of the constructor's two strides."""
    _strided_axis: ClassVar[int] = 0
    """The axis that a lone stride is for. The other's is 1."""
    kRank: int
    TensorCoord: Any
    Stride: Any

    def _construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = [*bind(type(self).__name__, ((), ("stride",), self._pair), args, kwargs).values()]
        parts = [x for each in given for x in (each if hasattr(each, "__len__") else [each])]
        if len(parts) == 1 < self.kRank:
            parts.insert(1 - self._strided_axis, 1)
        self._stride = self.Stride(parts or 0)

    def __call__(self, coord: CoordLike) -> int:
        """The offset of `coord` from the first element, in elements. Bounds are not checked."""
        return sum(map(operator.mul, self.TensorCoord(coord), self._stride))

    @overload
    def stride(self) -> Coord: ...
    @overload
    def stride(self, idx: int) -> int: ...
    def stride(self, idx: int | None = None) -> Coord | int:
        """The layout's own `Stride`, or the elements between neighbours along axis `idx`.

        Change it with ``layout.stride()[idx] = x``.
        """
        return self._stride if idx is None else self._stride[idx]

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tensor of size `extent`: the outermost axis's extent by its stride.

        Where that would not hold the last element, it is just enough to.
        """
        sizes, axis = self.TensorCoord(extent), self._outermost_axis
        reach = all(sizes) and 1 + self([size - 1 for size in sizes])
        return max(int(sizes[axis] * self._stride[axis]), int(reach))

    @property
    def _outermost_axis(self) -> int:
        return self._strided_axis


class AffineMatrix(AffineLayout):
    kRank = 2
    """Components in a coordinate."""
    kStrideRank = 2
    """Strides to store: between rows, then between columns."""
    TensorCoord = MatrixCoord
    """The type of a coordinate: (row, column)."""
    Stride = Coord.of(2, int64_t)
    """The type that holds the strides."""

    _pair = ("row_stride", "column_stride")

    @overload
    def __init__(self, stride: CoordLike | int = (0, 0)) -> None: ...
    @overload
    def __init__(self, row_stride: int, column_stride: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set both strides, in elements. One integer is a leading dimension, and makes the other 1."""
        self._construct(args, kwargs)

    @classmethod
    def packed(cls, extent: CoordLike) -> Self:
        """The layout with no gaps, for a matrix of size `extent`."""
        return cls(MatrixCoord(extent)[1 - cls._strided_axis])


class AffineRank2RowMajor(AffineMatrix):
    """`RowMajor` with gaps within a row too: the offset is ``row * row_stride + column * column_stride``."""


class AffineRank2ColumnMajor(AffineMatrix):
    """`ColumnMajor` with gaps within a column too. Its offset is `AffineRank2RowMajor`'s."""

    _strided_axis = 1


class AffineTensor(AffineLayout, LayoutObject):
    _type: ClassVar[AffineRankN]
    _pair = ("stride_m", "stride_n")

    @overload
    def __init__(self, stride: CoordLike | int = ()) -> None: ...
    @overload
    def __init__(self, stride_m: CoordLike | int, stride_n: CoordLike | int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set the strides, whole or in two halves. For rank 2, one integer separates the *rows*."""
        self._construct(args, kwargs)

    @property
    def _outermost_axis(self) -> int:
        return self._stride.max_dim_index()

    def __repr__(self) -> str:
        return f"{self._type}({tuple(self._stride)})"


class AffineRankN(TypeValue[AffineTensor]):
    """A tensor with any stride along each axis. With rank 2, an operator takes it for any operand.

    Args:
        Rank: Axes.
    """

    _object = AffineTensor

    def __init__(self, Rank: int) -> None:
        self._arguments = (rank,) = tuple(at_least(1, Rank=Rank))
        self.kRank = rank
        """Components in a coordinate."""
        self.kStrideRank = rank
        """Strides to store: one for each axis."""
        self.Index = int32_t
        """The type of a coordinate's components."""
        self.LongIndex = int64_t
        """The type of a stride, and of an offset."""
        self.TensorCoord = Coord.of(rank)
        """The type of a coordinate."""
        self.Stride = Coord.of(rank, int64_t)
        """The type that holds the strides."""

    def packed(self, extent: CoordLike) -> AffineTensor:
        """The layout with no gaps, whose last axis is contiguous, for a tensor of size `extent`."""
        _, *inner = self.TensorCoord(extent)
        return self([*itertools.accumulate(inner[::-1], operator.mul, initial=1)][::-1])


class Affine2Layout_Factory(TypeValue[Any]):
    """Makes a matrix layout with gaps, where the layout can have them.

    Args:
        Affine2Layout: Any layout of rank 2.
    """

    def __init__(self, Affine2Layout: Any) -> None:
        rule = "Affine2Layout must be a layout of rank 2"
        static_assert(getattr(Affine2Layout, "kRank", 0) == 2, rule, Affine2Layout=Affine2Layout)
        self._arguments = (Affine2Layout,)

    def layout_factory(self, extent: CoordLike, stride_factor: CoordLike) -> Any:
        """The layout of a matrix of size `extent` that is spread out by `stride_factor` along each axis.

        Rows are outermost in an `AffineRank2RowMajor`, and columns in the other two affine layouts. Any
        other layout is packed.
        """
        (kind,), (rows, columns) = self._arguments, extent
        if not is_affine(kind):
            return kind.packed(extent)
        down, across = stride_factor
        if kind is AffineRank2RowMajor:
            return kind(down * across * columns, across)
        return kind(down, down * across * rows)


def is_affine(layout: object) -> bool:
    """Whether it is one of the affine layouts of a matrix."""
    return layout in (AffineRank2RowMajor, AffineRank2ColumnMajor, _AFFINE_RANK_2)


_AFFINE_RANK_2 = AffineRankN(2)
