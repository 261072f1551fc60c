"""What the swizzled layouts of shared memory have in common.

A type holds the arithmetic, on (contiguous, strided) components that may be arrays. Its objects add a stride.
"""

from __future__ import annotations

from typing import Any, ClassVar, overload

from ..core.coord import Coord, CoordLike
from ..core.elements import int32_t, int64_t
from ..core.instantiation import at_least
from ..core.layouts import LayoutObject
from ..core.named_coords import MatrixCoord, PitchLinearCoord
from ..core.overloads import Integers, bind, integers
from ..core.template import Object, TypeValue, static_assert
from ._shape import PitchLinearShape


class SwizzledLayout(LayoutObject):
    _type: ClassVar[Swizzled]

    @overload
    def __init__(self, ldm: int = 0) -> None: ...
    @overload
    def __init__(self, stride: CoordLike) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set the leading dimension, in elements. `packed` gives the smallest that a tile needs."""
        given = bind(repr(self._type), ((), ("ldm",), ("stride",)), args, kwargs)
        self._stride = self._type.Stride(*given.values())

    def __call__(self, coord: CoordLike) -> Integers:
        """The offset of `coord` from the first element, in elements. Bounds are not checked."""
        return self._type._offset(*self._type._split(coord), self._stride[0])

    def stride(self) -> Coord:
        """The layout's own `Stride`. Change the leading dimension with ``layout.stride()[0] = ldm``."""
        return self._stride

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tile of size `extent`, which must hold the swizzle's pattern whole."""
        return self._type._lines(*self._type._split(extent)) * self._stride[0]

    def __repr__(self) -> str:
        return f"{self._type}({self._stride[0]})"


class InvertibleSwizzledLayout(SwizzledLayout):
    def inverse(self, offset: Integers) -> Any:
        """The coordinate that lies `offset` elements after the first."""
        kind, ldm = self._type, self._stride[0]
        if ldm == 0:
            raise ValueError(f"{self} has no inverse, since its leading dimension is 0")
        return kind.TensorCoord(kind._split(kind._coordinate(integers(offset, "the offset"), ldm)))


class Swizzled(TypeValue[SwizzledLayout]):
    """A layout that permutes a tile's vectors, and keeps the elements of each vector together."""

    _object: ClassVar[type[Object]] = SwizzledLayout

    kRank = 2
    """Components in a coordinate."""
    kStrideRank = 1
    """Strides to store: only the leading dimension."""
    Index = int32_t
    """The type of a stride, and of a coordinate's components."""
    LongIndex = int64_t
    """The type of an offset."""
    TensorCoord: ClassVar[Any] = PitchLinearCoord
    """The type of a coordinate: (contiguous, strided)."""
    Stride = Coord.of(1)
    """The type that holds the leading dimension."""

    def __init__(self, ElementSize: int, access_size: int = 128) -> None:
        (bits,) = at_least(1, ElementSize=ElementSize)
        rule = f"ElementSize must divide an access of {access_size} bits"
        static_assert(access_size % bits == 0, rule, ElementSize=bits)
        self.kAccessSize = access_size
        """Bits in a vector: what one thread moves at once, and the unit that the swizzle permutes."""
        self.kElementSize = bits
        """Bits in an element."""
        self.kElementsPerAccess = access_size // bits
        """Elements in a vector."""

    def packed(self, extent: CoordLike) -> SwizzledLayout:
        """The layout with no gaps, for a tile of size `extent`. A swizzle needs no padding."""
        return self(self._leading_dimension(*self._split(extent)))

    def _split(self, coord: CoordLike) -> tuple[Any, Any]:
        """`coord` as (contiguous, strided), and the other way round."""
        contiguous, strided = PitchLinearCoord(coord)
        return contiguous, strided

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        raise NotImplementedError

    def _coordinate(self, offset: Any, ldm: int) -> tuple[Any, Any]:
        """The inverse of `_offset`."""
        raise NotImplementedError

    def _leading_dimension(self, contiguous: int, strided: int) -> int:
        """The smallest leading dimension for a tile of this size."""
        return contiguous

    def _lines(self, contiguous: int, strided: int) -> int:
        """How many leading dimensions a tile of this size takes."""
        return strided


class Tiled(Swizzled):
    """A swizzle that repeats every `TileShape` vectors."""

    _tile: PitchLinearShape
    _partition: PitchLinearShape

    @property
    def TileShape(self) -> PitchLinearShape:
        """The vectors after which the pattern repeats: 8 across the banks, by rows of 128 bytes."""
        return self._tile

    @property
    def PartitionShape(self) -> PitchLinearShape:
        """A part of `TileShape`, in vectors. The iterators count their steps in these parts."""
        return self._partition

    @property
    def PartitionCount(self) -> PitchLinearShape:
        """The partitions along and across `TileShape`."""
        tile, partition = self._tile, self._partition
        return PitchLinearShape(
            tile.kContiguous // partition.kContiguous, tile.kStrided // partition.kStrided
        )

    @property
    def AccessCount(self) -> PitchLinearShape:
        """The accesses that cover a partition: one for each vector of `PartitionShape`."""
        return self._partition


class MatrixView(Swizzled):
    """A pitch-linear swizzle, addressed by row and column."""

    _object = InvertibleSwizzledLayout
    _is_row_major: ClassVar[bool]

    TensorCoord = MatrixCoord
    """The type of a coordinate: (row, column)."""

    def __init__(self, Base: Swizzled) -> None:
        super().__init__(Base.kElementSize, Base.kAccessSize)
        self._arguments = Base._arguments
        self.Base: Any = Base
        """The same layout, addressed as (contiguous, strided)."""

    def _split(self, coord: CoordLike) -> tuple[Any, Any]:
        row, column = MatrixCoord(coord)
        return (column, row) if self._is_row_major else (row, column)

    def _offset(self, contiguous: Any, strided: Any, ldm: int) -> Any:
        return self.Base._offset(contiguous, strided, ldm)

    def _coordinate(self, offset: Any, ldm: int) -> Any:
        return self.Base._coordinate(offset, ldm)

    def _leading_dimension(self, contiguous: int, strided: int) -> Any:
        return self.Base._leading_dimension(contiguous, strided)

    def _lines(self, contiguous: int, strided: int) -> Any:
        return self.Base._lines(contiguous, strided)


class TiledMatrixView(MatrixView, Tiled):
    def __init__(self, Base: Tiled) -> None:
        super().__init__(Base)
        self._tile, self._partition = Base._tile, Base._partition
