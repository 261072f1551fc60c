"""Sizes that C++ fixes at compile time."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from .coord import Coord
from .elements import ElementType, element_type, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from .instantiation import PointerType, at_least
from .integers import ceil_div, round_up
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


class ContainerTypedefs:
    """The names by which C++'s generic code knows a container."""

    size_type = uint64_t
    """The type of a count."""
    difference_type = int64_t
    """The type of a distance between elements."""

    _arguments: tuple[Any, ...]

    @property
    def value_type(self) -> ElementType:
        """The type of each element."""
        return element_type(self._arguments[0])

    @property
    def reference(self) -> ElementType:
        """What indexing gives: a value, since Python has no references."""
        return self.value_type

    @property
    def const_reference(self) -> ElementType:
        """The same as `reference`."""
        return self.value_type

    @property
    def pointer(self) -> PointerType:
        """A pointer to an element."""
        return PointerType(self.value_type)

    @property
    def const_pointer(self) -> PointerType:
        """A pointer to an element that cannot write."""
        return PointerType(self.value_type, const=True)


class Array(ContainerTypedefs, TypeValue[Any]):
    """The type of a fragment: a few elements in one thread's registers. Its objects are NumPy arrays.

    A GPU packs narrow elements into words, and `Storage` and the constants say how.

    Args:
        T: The type of each element.
        N: How many there are.
        RegisterSized: Whether each element is stored apart; by default, those of 32 bits or more are.
    """

    _object: ClassVar[Any] = Registers

    def __init__(self, T: Any, N: int, RegisterSized: bool | None = None) -> None:
        static_assert(integer(N, "N") > 0, "an Array needs at least one element", N=N)
        self._arguments = element, count = element_type(T), int(N)
        self._is_packed = element.bits < 32
        if RegisterSized is not None and bool(RegisterSized) == self._is_packed:
            static_assert(self._is_packed, "only elements of under 32 bits can be packed", T=element)
            self._arguments, self._is_packed = (element, count, True), False
        self.Element = element
        """The type of each element."""
        self.kElements = count
        """How many there are."""

    @property
    def kSizeBits(self) -> int:
        """The bits of all the elements."""
        return self.kElements * self.Element.bits

    @property
    def Storage(self) -> ElementType:
        """The type of a stored item: an element, or the widest word that packed elements fill evenly."""
        if not self._is_packed:
            return self.Element
        return next((word for word in (uint32_t, uint16_t) if self.kSizeBits % word.bits == 0), uint8_t)

    @property
    def kElementsPerStoredItem(self) -> int:
        """Elements in one `Storage`. The first has the lowest bits."""
        return self.Storage.bits // self.Element.bits

    @property
    def kStorageElements(self) -> int:
        """How many `Storage` items hold the elements."""
        return ceil_div(self.kElements, self.kElementsPerStoredItem)

    @property
    def kMask(self) -> int:
        """As many ones as an element has bits."""
        return (1 << self.Element.bits) - 1

    def __call__(self, x: Any = None, *, threads: int | None = None) -> Registers:
        copied = [] if x is None else [self._checked(x, "x")]
        leading = copied[0].shape[:-1] if copied else ()
        if threads is not None:
            leading = (*at_least(1, threads=threads),)
        fragment = np.ndarray.__new__(Registers, (*leading, self.kElements), self.Element.dtype)
        Registers.__init__(fragment, *copied)
        return fragment

    def __instancecheck__(self, value: object) -> bool:
        wanted = self.Element.dtype, (self.kElements,)
        return isinstance(value, np.ndarray) and (value.dtype, value.shape[-1:]) == wanted

    @property
    def _bytes(self) -> int:
        """C++'s ``sizeof``."""
        return self.kStorageElements * self.Storage.size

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
        self.Alignment = alignment(super()._bytes if Alignment is None else Alignment, "Alignment")
        self._arguments = self.Element, self.kElements, self.Alignment

    @property
    def _bytes(self) -> int:
        return round_up(super()._bytes, self.Alignment)


def alignment(value: Any, name: str) -> int:
    """The template argument `name`, which is an alignment in bytes."""
    count = integer(value, name)
    static_assert(count > 0 and count.bit_count() == 1, f"{name} must be a power of two", **{name: count})
    return count
