"""The layout of a tensor of rank 1."""

from __future__ import annotations

from typing import Self

from ..core.coord import Coord, CoordLike
from ..core.layouts import Layout


class PackedVectorLayout(Layout):
    """A vector with no gaps: an element's offset is its index."""

    kRank = 1
    """Components in a coordinate."""
    kStrideRank = 1
    """Components in `Stride`."""
    TensorCoord = Coord.of(1)
    """The type of a coordinate: the index alone."""
    Stride = Coord.of(1)
    """The type that holds the stride."""

    def __init__(self) -> None:
        """There is nothing to set."""
        self._stride = self.Stride(1)

    @classmethod
    def packed(cls, size: CoordLike) -> Self:
        """The layout of a vector of any `size`."""
        return cls()

    def __call__(self, coord: CoordLike) -> int:
        """The index in `coord`. Bounds are not checked."""
        return self.TensorCoord(coord)[0]

    def stride(self) -> Coord:
        """Always ``Coord(1)``. Changing it does not change the layout."""
        return self.Stride(1)

    def capacity(self, size: CoordLike) -> int:
        """Elements to allocate for a vector of `size`: its length."""
        return self(size)

    def __repr__(self) -> str:
        return "PackedVectorLayout()"
