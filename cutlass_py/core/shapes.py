"""Sizes that C++ fixes at compile time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .coord import Coord
from .elements import ElementType, element_type
from .overloads import integer
from .template import TypeValue, static_assert


def _set_extents(shape: object, **extents: int) -> None:
    extents = {name: integer(extent, name) for name, extent in extents.items()}
    static_assert(min(extents.values()) >= 0, "extents must not be negative", **extents)
    vars(shape).update({f"k{name}": extent for name, extent in extents.items()})


@dataclass(frozen=True, init=False, repr=False)
class GemmShape(TypeValue[Any]):
    """The size of a matrix product in elements: a block's tile, a warp's, or one instruction's."""

    kM: int
    """Rows of A and of the output."""
    kN: int
    """Columns of B and of the output."""
    kK: int
    """Columns of A and rows of B: the terms of the inner product that one step takes."""

    def __init__(self, M: int = 1, N: int = 1, K: int = 1) -> None:
        _set_extents(self, M=M, N=N, K=K)

    @property
    def kMN(self) -> int:
        """Elements of the output, and so accumulators."""
        return self.kM * self.kN

    @property
    def kMK(self) -> int:
        """Elements of A."""
        return self.kM * self.kK

    @property
    def kKN(self) -> int:
        """Elements of B."""
        return self.kK * self.kN

    @property
    def kMNK(self) -> int:
        """Multiply-adds in the product."""
        return self.kM * self.kN * self.kK

    @property
    def kCount(self) -> int:
        """The same as `kMNK`, under the name that every shape has."""
        return self.kM * self.kN * self.kK

    def toCoord(self) -> Coord:
        """(kM, kN, kK), as a run-time coordinate."""
        return Coord(self.kM, self.kN, self.kK)

    def __repr__(self) -> str:
        return f"GemmShape({self.kM}, {self.kN}, {self.kK})"


@dataclass(frozen=True, init=False, repr=False)
class MatrixShape(TypeValue[Any]):
    """The size of a matrix: a tile in elements, a grid of instructions, or the padding of a buffer."""

    kRow: int
    """The number of rows."""
    kColumn: int
    """The number of columns."""

    def __init__(self, Row: int, Column: int) -> None:
        _set_extents(self, Row=Row, Column=Column)

    @property
    def kCount(self) -> int:
        """Rows times columns."""
        return self.kRow * self.kColumn

    def toCoord(self) -> Coord:
        """(kRow, kColumn), as a run-time coordinate."""
        return Coord(self.kRow, self.kColumn)

    def __repr__(self) -> str:
        return f"MatrixShape({self.kRow}, {self.kColumn})"


@dataclass(frozen=True, init=False, repr=False)
class Array:
    """The type of a fragment: a few elements in one thread's registers. Its objects are NumPy arrays."""

    Element: ElementType
    """The type of each element."""
    kElements: int
    """How many there are."""

    def __init__(self, T: Any, N: int) -> None:
        static_assert(integer(N, "N") > 0, "an Array needs at least one element", N=N)
        vars(self).update(Element=element_type(T), kElements=int(N))

    def __call__(self) -> np.ndarray[Any, Any]:
        """A fragment of zeros, one NumPy item an element even for sub-byte types."""
        return np.zeros(self.kElements, self.Element.dtype)

    def __repr__(self) -> str:
        return f"Array({self.Element}, {self.kElements})"
