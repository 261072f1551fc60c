"""The layout with a stride for every axis."""

from __future__ import annotations

from typing import ClassVar

from .coord import Coord, CoordLike
from .elements import int32_t, int64_t
from .layouts import LayoutObject
from .template import TypeValue


class Strides(LayoutObject):
    _type: ClassVar[IdentityTensorLayout]

    def __init__(self, stride: CoordLike | None = None) -> None:
        """Set the stride of each axis, in elements; by default, zeros."""
        self._stride = self._type.Stride(0 if stride is None else stride)

    def __call__(self, coord: CoordLike) -> int:
        """The offset of `coord` from the first element: its inner product with the strides."""
        return self._stride.dot(coord)

    def stride(self) -> Coord:
        """The layout's own strides. Change one with ``layout.stride()[axis] = n``."""
        return self._stride

    def capacity(self, size: CoordLike) -> int:
        """Elements to allocate for a tensor of extent `size`: the largest stride times that axis's extent.

        Where that would leave out the last element, it is just enough to hold it.
        """
        extent, axis = self._type.TensorCoord(size), self._stride.max_dim_index()
        needed = self(extent - self._type.TensorCoord(1)) + 1 if extent.product() else 0
        return max(self._stride[axis] * extent[axis], needed)

    def __repr__(self) -> str:
        return f"{self._type}({tuple(self._stride)})"


class IdentityTensorLayout(TypeValue[Strides]):
    """A layout of `Rank` axes with a stride for each, as a NumPy array has."""

    _object = Strides

    def __init__(self, Rank: int) -> None:
        vector = Coord.of(Rank)
        self._arguments = (vector.kRank,)
        self.kRank = vector.kRank
        """Components in a coordinate."""
        self.kStrideRank = vector.kRank
        """Strides to store: one for each axis."""
        self.Index = int32_t
        """The type of a stride, and of a coordinate's components."""
        self.LongIndex = int64_t
        """The type of an offset."""
        self.TensorCoord = vector
        """The type of a coordinate."""
        self.Stride = vector
        """The type that holds the strides."""
