"""Coordinates whose components have names."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple, overload

from .coord import Coord, CoordLike
from .elements import int32_t
from .overloads import bind


class NamedCoord(Coord):
    """A coordinate of a fixed rank, whose constructor takes `_axes`. Arithmetic keeps its class."""

    _axes: ClassVar[tuple[str, ...]]
    _is_subclassed = True

    def _construct(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if kwargs or len(args) != len(self._axes):
            given = bind(type(self).__name__, ((), ("coord",), self._axes), args, kwargs)
            args = given["coord"] if "coord" in given else (*given.values(),) or (0,) * len(self._axes)
        self._assign(args)


class MatrixCoord(NamedCoord):
    """A position in a matrix, or a matrix's extent: the row, then the column."""

    Index = int32_t
    """The type of a component."""
    Base = Coord.of(2)
    """The plain coordinate type whose operations it inherits."""

    _type = Base
    _axes = ("row", "column")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, coord: CoordLike) -> None: ...
    @overload
    def __init__(self, row: int, column: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The origin, a copy of `coord`, or the given row and column."""
        self._construct(args, kwargs)

    def row(self) -> int:
        """Component 0: the row, or the number of rows."""
        return self._values[0]

    def column(self) -> int:
        """Component 1: the column, or the number of columns."""
        return self._values[1]


class PitchLinearCoord(NamedCoord):
    """A position as (contiguous, strided), so that one iterator serves row-major and column-major data."""

    Index = int32_t
    """The type of a component."""
    Base = Coord.of(2)
    """The plain coordinate type whose operations it inherits."""

    _type = Base
    _axes = ("contiguous", "strided")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, coord: CoordLike) -> None: ...
    @overload
    def __init__(self, contiguous: int, strided: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The origin, a copy of `coord`, or the given components."""
        self._construct(args, kwargs)

    def contiguous(self) -> int:
        """Component 0: the position within a line, along which elements are neighbours in memory."""
        return self._values[0]

    def strided(self) -> int:
        """Component 1: which line. Lines lie one leading dimension apart."""
        return self._values[1]


class GemmCoord(NamedCoord):
    """The size of a matrix product, or a position in it. A is m by k, B is k by n, and D is m by n."""

    Index = int32_t
    """The type of a component."""
    Base = Coord.of(3)
    """The plain coordinate type whose operations it inherits."""
    kM = 0
    """Where m is among the components: write it with ``coord[GemmCoord.kM] = m``."""
    kN = 1
    """Where n is among the components."""
    kK = 2
    """Where k is among the components."""

    _type = Base
    _axes = ("m", "n", "k")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, coord: CoordLike) -> None: ...
    @overload
    def __init__(self, m: int, n: int, k: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The origin, a copy of `coord`, or the given m, n and k."""
        self._construct(args, kwargs)

    def m(self) -> int:
        """Rows of A and of the output."""
        return self._values[0]

    def n(self) -> int:
        """Columns of B and of the output."""
        return self._values[1]

    def k(self) -> int:
        """Terms in each inner product: columns of A, and rows of B."""
        return self._values[2]

    def mnk(self) -> Coord:
        """(m, n, k), as a plain coordinate."""
        return self._pick("mnk")

    def knm(self) -> Coord:
        """(k, n, m): the order in which CUTLASS 1.x lists a product's axes."""
        return self._pick("knm")

    def nm(self) -> Coord:
        """(n, m): the extent of the output, transposed."""
        return self._pick("nm")

    def mn(self) -> Coord:
        """(m, n): the extent of C and D."""
        return self._pick("mn")

    def mk(self) -> Coord:
        """(m, k): the extent of A."""
        return self._pick("mk")

    def km(self) -> Coord:
        """(k, m): the extent of A, transposed."""
        return self._pick("km")

    def nk(self) -> Coord:
        """(n, k): the extent of B, transposed."""
        return self._pick("nk")

    def kn(self) -> Coord:
        """(k, n): the extent of B."""
        return self._pick("kn")

    def _pick(self, axes: str) -> Coord:
        return Coord([self._values[self._axes.index(axis)] for axis in axes])


class BatchedGemmCoord(NamedCoord):
    """The size of a batch of matrix products, or a position in it."""

    Index = int32_t
    """The type of a component."""
    Base = Coord.of(4)
    """The plain coordinate type whose operations it inherits."""
    kM = 0
    """Where m is among the components."""
    kN = 1
    """Where n is among the components."""
    kK = 2
    """Where k is among the components."""
    kBatch = 3
    """Where the batch is among the components: write it with ``coord[BatchedGemmCoord.kBatch] = b``."""

    _type = Base
    _axes = ("m", "n", "k", "b")

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, coord: CoordLike) -> None: ...
    @overload
    def __init__(self, m: int, n: int, k: int, b: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The origin, a copy of `coord`, or the given m, n, k and batch."""
        self._construct(args, kwargs)

    def m(self) -> int:
        """Rows of A and of the output."""
        return self._values[0]

    def n(self) -> int:
        """Columns of B and of the output."""
        return self._values[1]

    def k(self) -> int:
        """Terms in each inner product."""
        return self._values[2]

    def batch(self) -> int:
        """Which product, or the number of products."""
        return self._values[3]

    def mnk(self) -> GemmCoord:
        """The coordinate within one product."""
        return GemmCoord(self._values[:3])

    def mnkb(self) -> Coord:
        """(m, n, k, batch), as a plain coordinate."""
        return Coord(self._values)


class dim3(NamedTuple):
    """CUDA's triple: the size of a grid in blocks, or the index of one block."""

    x: int = 1
    """The axis that varies fastest."""
    y: int = 1
    """The second axis."""
    z: int = 1
    """The axis that varies slowest."""
