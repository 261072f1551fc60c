"""What all tile iterators share: a tile seen as lines in memory, and the elements that each thread holds.

Inside an iterator every coordinate is (contiguous, strided), so a row-major form is only a transpose.
"""

from __future__ import annotations

import functools
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ...core.coord import CoordLike
from ...core.elements import element_type
from ...core.instantiation import of_kind
from ...core.overloads import Integers, integer
from ...core.pointer import Pointer
from ...core.shapes import MatrixShape
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType
from ...core.threads import Values, per_thread, thread_ids
from ...layout import PitchLinearShape
from .._thread_maps import thread_map

Pair = tuple[Any, Any]


class Iterator(Object):
    """An iterator's methods replace its data members and never change them, so a shallow copy is enough."""

    _type: ClassVar[IteratorType[Any]]
    _threads: Values
    """The ids that it acts for: one, or a vector."""
    _pointer: Pointer | None
    _offset: Integers = 0
    """Elements that it has moved in memory."""

    def add_pointer_offset(self, pointer_offset: Any) -> None:
        """Move by `pointer_offset` elements in memory, whatever the layout. Nothing else changes."""
        self._offset = self._offset + self._each(pointer_offset, "pointer_offset")

    def _at(self, pointer_offset: Any) -> Pointer:
        if self._pointer is None:
            raise ValueError("the iterator's pointer is null")
        moved: Pointer = self._pointer + (self._offset + self._each(pointer_offset, "pointer_offset"))
        return moved

    def _act_for(self, thread_id: Any, name: str) -> None:
        self._threads = np.asarray(thread_ids(thread_id, name, self._type.ThreadMap.kThreads))

    def _each(self, value: Any, name: str) -> Integers:
        return per_thread(value, name, self._threads.shape)

    def _pair(self, coord: CoordLike, name: str) -> Pair:
        """The argument `name`, a `TensorCoord`, as (contiguous, strided)."""
        first, second = (self._each(each, name) for each in self._type.TensorCoord(coord))
        return self._type._ordered(first, second)


class AccessIterator(Iterator):
    """Steps through a thread's accesses, one at a time."""

    _index = 0

    def set_iteration_index(self, index: int) -> None:
        """Go to access number `index` of the tile. They count in the order in which they fill a fragment."""
        index, count = integer(index, "index"), self._type._accesses
        if not 0 <= index < count:
            raise IndexError(f"index is {index}, but a thread makes {count} accesses")
        self._index = index

    def increment(self) -> Self:
        """``++it``: go to the next access, or from the last to the first, and return the iterator.

        It stays in the same tile. `add_tile_offset` moves to another.
        """
        self._index = (self._index + 1) % self._type._accesses
        return self


_Iterator = TypeVar("_Iterator", bound=Iterator)


class IteratorType(TypeValue[_Iterator]):
    """The type of a tile iterator."""

    _elements: Values
    """Where each element of each thread's fragment lies in the tile: ``(2, threads, elements)``."""
    _vector: int
    """Elements in one access."""

    def __init__(self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any) -> None:
        element, rank = element_type(Element), integer(AdvanceRank, "AdvanceRank")
        ref = TensorRefType(element, Layout)
        static_assert(Layout.kRank == 2, "Layout must have the rank 2", Layout=Layout)
        static_assert(rank in (0, 1), "AdvanceRank must be 0 or 1", AdvanceRank=rank)
        self._arguments = Shape, element, Layout, rank, thread_map(ThreadMap)
        self.Shape = Shape
        """The tile, in elements: a `MatrixShape`, or a `PitchLinearShape` if `Layout` is pitch-linear."""
        self.Element = element
        """The type of an element."""
        self.Layout = Layout
        """The layout of the tensor in memory."""
        self.kAdvanceRank = rank
        """The component of `TensorCoord` along which the tiles follow each other. In a GEMM it is K."""
        self.ThreadMap = ThreadMap
        """Which elements of the tile each thread moves. It always counts in (contiguous, strided)."""
        self.Index = ref.Index
        """The integer type of a stride, and of a coordinate's components."""
        self.LongIndex = ref.LongIndex
        """The integer type of an offset that may span a whole tensor."""
        self.TensorRef = ref
        """A pointer to `Element`, with a `Layout`."""
        self.TensorCoord = Layout.TensorCoord
        """The type of a coordinate: (row, column), or (contiguous, strided) if `Layout` is pitch-linear."""

        self._is_matrix = not hasattr(Layout.TensorCoord, "contiguous")
        self._is_row_major = self._is_matrix and _lines_are_rows(Layout)
        of_kind(Shape, MatrixShape if self._is_matrix else PitchLinearShape, f"the Shape for {Layout}")
        self._tile = self._ordered(*Shape._arguments)
        self._axis = rank ^ self._is_row_major
        """`kAdvanceRank` among (contiguous, strided)."""

    def _ordered(self, first: Any, second: Any) -> Pair:
        """A `TensorCoord`'s components as (contiguous, strided), and the other way round."""
        return (second, first) if self._is_row_major else (first, second)

    def _share_out(self, vector: int, lines: int = 1) -> None:
        """Deal the tile to the threads. An iteration covers `lines` lines, in accesses of `vector`."""
        rule = "an access must be a whole number of bytes"
        static_assert(vector * self.Element.bits % 8 == 0, rule, Element=self.Element, elements=vector)
        self._elements, self._vector = _elements(self.ThreadMap, self._tile, lines), vector

    @property
    def _places(self) -> Values:
        """The `TensorCoord` of each element of each thread's fragment: ``(2, threads, elements)``."""
        return np.array(self._ordered(*self._elements))

    @property
    def _accesses(self) -> int:
        """Accesses that a thread makes to a tile."""
        return int(self._elements.shape[-1]) // self._vector

    def _pitch_linear(self, Layout: Any, *rest: Any) -> Any:
        """The iterator over the same tile in the pitch-linear `Layout`."""
        if not self._is_matrix:
            raise AttributeError(f"{self} has no underlying iterator, since it is pitch-linear itself")
        shape = PitchLinearShape(*self._tile)
        return type(self)(shape, self.Element, Layout, self._axis, self.ThreadMap, *rest)


def thread_tile(ThreadMap: Any) -> Any:
    """The block of elements that a thread moves in one iteration of a 2D thread tile."""
    if not hasattr(ThreadMap, "ThreadAccessShape"):
        raise TypeError(f"ThreadMap must have a ThreadAccessShape, but {ThreadMap!r} has none")
    block, vector = ThreadMap.ThreadAccessShape, ThreadMap.kElementsPerAccess
    rule = "a line of the ThreadMap's ThreadAccessShape must be one access"
    static_assert(block.kContiguous == vector, rule, ThreadAccessShape=block, kElementsPerAccess=vector)
    return block


@functools.lru_cache(maxsize=256)
def _lines_are_rows(Layout: Any) -> bool:
    """Whether a step along a row is the shorter one in memory. Asking the layout serves a user's own too."""
    step = getattr(Layout, "kInterleave", 1)
    layout, coord = Layout.packed(Layout.TensorCoord(256 * step, 256 * step)), Layout.TensorCoord
    origin, along_row, along_column = (layout(coord(*each)) for each in ((0, 0), (0, step), (step, 0)))
    return bool(abs(along_row - origin) < abs(along_column - origin))


def element_table(ThreadMap: Any, lines: int) -> Values:
    """Each thread's elements, if an iteration covers `lines` lines: ``(2, threads, elements)``."""
    iterations, delta = ThreadMap.Iterations, ThreadMap.Delta
    counts = iterations.kStrided, iterations.kContiguous, lines, ThreadMap.kElementsPerAccess
    across, along, line, element = np.indices(counts).reshape(4, -1)
    steps = np.array([along * delta.kContiguous + element, across * delta.kStrided + line])
    # One id at a time, so that a user's map may branch on it.
    starts = np.array([tuple(ThreadMap.initial_offset(thread)) for thread in range(ThreadMap.kThreads)])
    table: Values = starts.T[:, :, None] + steps[:, None, :]
    return table


@functools.lru_cache(maxsize=256)
def _elements(ThreadMap: Any, tile: Pair, lines: int) -> Values:
    """The coordinates of each thread's elements, which between them must cover `tile`."""
    table = element_table(ThreadMap, lines)
    rule = f"ThreadMap must cover the tile of {tile[1]} lines of {tile[0]} elements"
    outside = ((table < 0) | (table >= np.reshape(tile, (2, 1, 1)))).any(axis=0)
    if outside.any():
        thread, index = np.argwhere(outside)[0]
        raise ValueError(f"{rule}, but thread {thread} reaches {tuple(table[:, thread, index].tolist())}")
    missed = np.ones(tile, bool)
    missed[table[0], table[1]] = False
    if missed.any():
        raise ValueError(f"{rule}, but no thread has {tuple(np.argwhere(missed)[0].tolist())}")
    table.flags.writeable = False
    return table
