"""Sizes that C++ fixes at compile time."""

from __future__ import annotations

from typing import Any

import numpy as np

from .coord import Coord
from .elements import element_type
from .integers import round_up
from .overloads import integer
from .registers import Registers, as_values
from .template import TypeValue, static_assert


def _extents(**given: int) -> tuple[int, ...]:
    extents = {name: integer(extent, name) for name, extent in given.items()}
    static_assert(min(extents.values()) >= 0, "extents must not be negative", **extents)
    return tuple(extents.values())


class GemmShape(TypeValue[Any]):
    """The size of a matrix product in elements: a block's tile, a warp's, or one instruction's."""

    _namespace = "gemm::"

    def __init__(self, M: int = 1, N: int = 1, K: int = 1) -> None:
        self._arguments = m, n, k = _extents(M=M, N=N, K=K)
        self.kM = m
        """Rows of A and of the output."""
        self.kN = n
        """Columns of B and of the output."""
        self.kK = k
        """Columns of A and rows of B: the terms of the inner product that one step takes."""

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


class MatrixShape(TypeValue[Any]):
    """The size of a matrix: a tile in elements, a grid of instructions, or the padding of a buffer."""

    def __init__(self, Row: int, Column: int) -> None:
        self._arguments = rows, columns = _extents(Row=Row, Column=Column)
        self.kRow = rows
        """The number of rows."""
        self.kColumn = columns
        """The number of columns."""

    @property
    def kCount(self) -> int:
        """Rows times columns."""
        return self.kRow * self.kColumn

    def toCoord(self) -> Coord:
        """(kRow, kColumn), as a run-time coordinate."""
        return Coord(self.kRow, self.kColumn)


class Array(TypeValue[Any]):
    """The type of a fragment: a few elements in one thread's registers. Its objects are NumPy arrays."""

    def __init__(self, T: Any, N: int) -> None:
        static_assert(integer(N, "N") > 0, "an Array needs at least one element", N=N)
        self._arguments = element, count = element_type(T), int(N)
        self.Element = element
        """The type of each element."""
        self.kElements = count
        """How many there are."""

    def __call__(self, x: Any = None, *, threads: int | None = None) -> Registers:
        """A fragment of zeros, or a copy of the fragment `x`. With `threads`, a row for each thread.

        An element is one NumPy item, even if its type is narrower than a byte.
        """
        values = np.zeros(self.kElements, self.Element.dtype) if x is None else self._checked(x, "x")
        if threads is not None:
            values = np.broadcast_to(values, (integer(threads, "threads"), self.kElements))
        return values.copy().view(Registers)

    @property
    def _bits(self) -> int:
        return round_up(self.kElements * self.Element.bits, 8)

    def _checked(self, value: Any, name: str) -> np.ndarray[Any, Any]:
        """The argument `name`, which must be a fragment of this type for one thread or many."""
        values = as_values(value, self.Element, name)
        if values.shape[-1:] != (self.kElements,):
            raise ValueError(
                f"{name} must have {self.kElements} elements in its last axis, but has shape {values.shape}"
            )
        return values


class AlignedArray(Array):
    """An `Array` whose address is a multiple of `Alignment` bytes, so that one instruction can move it.

    Iterators name it as their ``AccessType``.

    Args:
        T: The type of each element.
        N: How many there are.
        Alignment: A power of two; by default the size of the whole array.
    """

    def __init__(self, T: Any, N: int, Alignment: int | None = None) -> None:
        super().__init__(T, N)
        self.Alignment = alignment(self._bits // 8 if Alignment is None else Alignment, "Alignment")
        self._arguments = self.Element, self.kElements, self.Alignment


def alignment(value: Any, name: str) -> int:
    """The template argument `name`, which is an alignment in bytes."""
    count = integer(value, name)
    static_assert(count > 0 and count.bit_count() == 1, f"{name} must be a power of two", **{name: count})
    return count
