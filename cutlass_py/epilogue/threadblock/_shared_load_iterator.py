"""The iterator by which an epilogue takes accumulators back out of shared memory."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...core.coord import CoordLike
from ...core.layouts import RowMajor
from ...core.named_coords import MatrixCoord
from ...core.overloads import Integers
from ...core.shapes import AlignedArray, alignment
from ...core.template import Object
from ...core.tensor_ref import as_ref
from ...core.threads import Values, fragment, gather, thread_ids
from ..warp._tile_iterators import vector_width
from ._output_iterator import MappedIterator
from ._thread_maps import access_offsets, element_places


class _Iterator(Object):
    _type: ClassVar[SharedLoadIterator]

    def __init__(self, ref: Any, thread_idx: Integers) -> None:
        """Point each thread at its first element of `ref`, a `TensorRef` or ``(buffer, stride)``."""
        kind, ids = self._type, thread_ids(thread_idx, "thread_idx", self._type.kThreads)
        ref = as_ref(ref, kind.TensorRef, "ref").add_coord_offset(kind.ThreadMap.initial_offset(ids))
        self._pointer, self._stride = ref.data(), ref.stride(0)

    def add_pointer_offset(self, pointer_offset: Integers) -> None:
        """Move by `pointer_offset` elements in memory."""
        self._pointer += pointer_offset

    def add_tile_offset(self, offset: CoordLike) -> None:
        """Move by `offset`, which counts single rows down, but whole tiles across."""
        rows, tiles = MatrixCoord(offset)
        self._pointer += rows * self._stride + tiles * self._type.Shape.kColumn

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Integers) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        kind, pointer = self._type, self._pointer + pointer_offset
        held = fragment(frag, kind.Fragment, np.shape(pointer.offset), "frag", writes=True)
        gather(pointer, (kind._down * self._stride + kind._across).ravel(), vector=kind._vector, into=held)

    def load(self, frag: Any) -> None:
        """Fill `frag` with the thread's elements, in the order in which it will write them to the output."""
        self.load_with_pointer_offset(frag, 0)


class SharedLoadIterator(MappedIterator):
    """Reads one iteration of the epilogue from shared memory, giving each thread runs of neighbours in a row.

    Args:
        ThreadMap: The ``CompactedThreadMap`` of the output's thread map.
        Element: The accumulators' type.
        MaxAlignment: The bytes to which rows are aligned, which limits the width of a load. By default it
            is the size of an access.
    """

    _object = _Iterator

    def __init__(self, ThreadMap: Any, Element: Any, MaxAlignment: int | None = None) -> None:
        down, across = access_offsets(ThreadMap)
        super().__init__(ThreadMap, Element, RowMajor, len(down))
        element, count, size = self.Element, self.kElementsPerAccess, self.AccessType.Alignment
        limit = size if MaxAlignment is None else alignment(MaxAlignment, "MaxAlignment")
        self._arguments = ThreadMap, element, limit
        self.Shape = ThreadMap.Shape
        """The columns, rows, groups and clusters of one iteration."""
        self.TensorCoord: type[MatrixCoord] = MatrixCoord
        """What `add_tile_offset` takes."""
        self.kMinAlignment = size
        """Bytes in an access."""
        self.kAlignment = min(size, limit)
        """The bytes to which an access is aligned. A wider access takes several loads."""
        self.AccessType = AlignedArray(element, count, self.kAlignment)
        self._vector = vector_width(element, count, 8 * self.kAlignment)
        self._down, self._across = down[:, None], across[:, None] + np.arange(0, count, self._vector)

    @property
    def _places(self) -> Values:
        return element_places(self.ThreadMap)
