"""Layouts: functions from a coordinate to an offset in elements."""

from __future__ import annotations

from typing import Any, ClassVar, Self, overload

from .coord import Coord, CoordLike
from .elements import int32_t, int64_t
from .named_coords import MatrixCoord, PitchLinearCoord
from .overloads import Named, bind, integers, truncated_divmod
from .template import Object, _ShowsTypeMembers


class Layout(metaclass=Named):
    """What every layout has: strides that can be changed. Layouts are copied and compared by value."""

    Index = int32_t
    """The type of a stride, and of a coordinate's components."""
    LongIndex = int64_t
    """The type of an offset, which may exceed 2**31 although no stride does."""

    _stride: Coord

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _stride=self._stride._copy())
        return copy

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self._stride))})"


class _NamedAndInstantiated(_ShowsTypeMembers, Named):
    """Joins the metaclasses of `Layout` and `Object`, so that a class can derive from both."""


class LayoutObject(Layout, Object, metaclass=_NamedAndInstantiated):
    """An object of a layout template."""


class LeadingDimensionLayout(Layout):
    """Lines of neighbouring elements that start one leading dimension apart."""

    kRank = 2
    """Components in a coordinate."""
    kStrideRank = 1
    """Strides to store: only the leading dimension, since the other is 1."""
    Stride = Coord.of(1)
    """The type that holds the leading dimension."""

    TensorCoord: ClassVar[Any]
    _strided_axis: ClassVar[int]

    @overload
    def __init__(self, ldm: int = 0) -> None: ...
    @overload
    def __init__(self, stride: CoordLike) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set the leading dimension: elements from the start of one line to the start of the next."""
        given = bind(type(self).__name__, ((), ("ldm",), ("stride",)), args, kwargs)
        self._stride = LeadingDimensionLayout.Stride(*given.values())

    @classmethod
    def packed(cls, extent: CoordLike) -> Self:
        """The layout with no gap between lines, for a tensor of size `extent`."""
        return cls(cls._split(extent)[0])

    def __call__(self, coord: CoordLike) -> int:
        """The offset of `coord` from the first element, in elements. Bounds are not checked."""
        contiguous, strided = self._split(coord)
        return contiguous + strided * self._stride._values[0]

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tensor of size `extent`, with the gap after its last line."""
        return self._split(extent)[1] * self._stride._values[0]

    @classmethod
    def _split(cls, coord: CoordLike) -> tuple[int, int]:
        """`coord` as (position in its line, line)."""
        values = MatrixCoord(coord)._values
        return values[1 - cls._strided_axis], values[cls._strided_axis]

    def _line_and_position(self, offset: int) -> tuple[int, int]:
        offset, (ldm,) = integers(offset, "the offset"), self._stride
        if ldm == 0:
            raise ValueError(f"{self} has no inverse, since its leading dimension is 0")
        return truncated_divmod(offset, ldm)


class MatrixLayoutBase(LeadingDimensionLayout):
    """A leading-dimension layout that is addressed by row and column."""

    TensorCoord = MatrixCoord
    """The type of a coordinate: (row, column)."""

    def inverse(self, offset: int) -> MatrixCoord:
        """The row and column that lie `offset` elements after the first."""
        line, position = self._line_and_position(offset)
        return MatrixCoord(position, line) if self._strided_axis else MatrixCoord(line, position)

    @overload
    def stride(self) -> Coord: ...
    @overload
    def stride(self, idx: int) -> int: ...
    def stride(self, idx: int | None = None) -> Coord | int:
        """The leading dimension in elements: as the layout's own `Stride`, or for `idx` 0, an integer.

        Change it with ``layout.stride()[0] = ldm``.
        """
        return self._stride if idx is None else self._stride[idx]


class RowMajor(MatrixLayoutBase):
    """Each row is contiguous, as in C and NumPy: the offset is ``row * ldm + column``. BLAS's "T"."""

    _strided_axis = 0


class ColumnMajor(MatrixLayoutBase):
    """Each column is contiguous, as in Fortran: the offset is ``row + column * ldm``. BLAS's "N"."""

    _strided_axis = 1


class PitchLinear(LeadingDimensionLayout):
    """A matrix of either order, indexed as it is stored: the offset is ``contiguous + strided * ldm``."""

    TensorCoord = PitchLinearCoord
    """The type of a coordinate: (contiguous, strided)."""

    _strided_axis = 1

    def inverse(self, index: int) -> PitchLinearCoord:
        """The coordinate that lies `index` elements after the first."""
        line, position = self._line_and_position(index)
        return PitchLinearCoord(position, line)

    @overload
    def stride(self) -> Coord: ...
    @overload
    def stride(self, rank: int) -> int: ...
    def stride(self, rank: int | None = None) -> Coord | int:
        """The pitch in elements: as the layout's own `Stride`, or for `rank` 0, an integer.

        Change it with ``layout.stride()[0] = ldm``.
        """
        return self._stride if rank is None else self._stride[rank]


class NoPermute(metaclass=Named):
    """Leaves D as its layout says. It is the only ``PermuteDLayout`` that an operator takes."""


TRANSPOSED: dict[Any, Any] = {RowMajor: ColumnMajor, ColumnMajor: RowMajor}
"""The layout that reads the same memory as the transposed matrix."""
