"""The coordinate of a tensor of images."""

from __future__ import annotations

from typing import Any, overload

from .coord import Coord, CoordLike
from .elements import int32_t, int64_t
from .named_coords import NamedCoord
from .overloads import Integers


class Tensor4DCoord(NamedCoord):
    """A position in a batch of images, or its extent: the image, the row, the column and the channel."""

    Index = int32_t
    """The type of a component."""
    LongIndex = int64_t
    """The type of an offset."""
    Base = Coord.of(4)
    """The plain coordinate type whose operations it inherits."""
    kN = 0
    """Where n is among the components: write it with ``coord[Tensor4DCoord.kN] = n``."""
    kH = 1
    """Where h is among the components."""
    kW = 2
    """Where w is among the components."""
    kC = 3
    """Where c is among the components."""

    _type = Base
    _axes = ("n", "h", "w", "c")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, coord: CoordLike) -> None: ...
    @overload
    def __init__(self, n: Integers, h: Integers, w: Integers, c: Integers) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The origin, a copy of `coord`, or the given n, h, w and c."""
        self._construct(args, kwargs)

    def n(self) -> Integers:
        """Which image, or the number of images."""
        return self._values[0]

    def h(self) -> Integers:
        """The row, or the height."""
        return self._values[1]

    def w(self) -> Integers:
        """The column, or the width."""
        return self._values[2]

    def c(self) -> Integers:
        """The channel, or the number of channels."""
        return self._values[3]
