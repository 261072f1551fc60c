"""The iterator by which an epilogue reads C and writes D, when their columns are interleaved."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ...core.blocked_layouts import ColumnMajorInterleaved
from ...core.coord import CoordLike
from ...core.named_coords import PitchLinearCoord
from ...core.overloads import Integers, integer
from ...core.struct import NestedType
from ...core.threads import Values
from ._output_iterator import OutputCursor, OutputIterator, Steps

_LEAST_PREDICATES = 8


class GroupSteps(Steps):
    """Distances in bytes. A line is a group of columns."""

    advance_row: int
    """What every iteration adds, to move down a group of columns."""
    advance_column: int
    """What is added too after a warp's last rows, to reach its first rows in the next group."""

    _fields = ("stride", "advance_row", "advance_column")

    def _derive(self, thread_map: Any) -> None:
        self.advance_row = thread_map.Delta.kContiguous * self._type._owner.Element.bits // 8
        self.advance_column = self.stride - thread_map.Iterations.kContiguous * self.advance_row


class Params(NestedType[GroupSteps]):
    """Distances in bytes. A line is a group of columns."""

    _object = GroupSteps


class _Iterator(OutputCursor):
    _type: ClassVar[InterleavedPredicatedTileIterator]

    def __init__(
        self,
        params: Any,
        pointer: Any,
        extent: CoordLike,
        thread_idx: Integers,
        threadblock_offset: CoordLike,
    ) -> None:
        """Start at the tile whose corner is `threadblock_offset`, in a matrix of size `extent` at `pointer`.

        Both are (rows, columns), and the columns must be whole groups. `params` is a `Params`, or the layout
        to make one from.
        """
        thread_map, corner = self._type.ThreadMap, self._as_stored(threadblock_offset, "threadblock_offset")
        end, self._end_group = self._as_stored(extent, "extent")
        position, self._group = self._start(params, pointer, thread_idx) + corner
        self._offset = self._group * self._elements(self._params.stride) + position
        along = thread_map.Delta.kContiguous * np.arange(thread_map.Iterations.kContiguous)
        self._mask.predicates = np.ones((*self._threads, self._type._predicates), bool)
        self._mask.predicates[..., : len(along)] = np.add.outer(position, along) < end
        self._iteration = 0

    def set_iteration_index(self, iteration: int) -> None:
        """Say which iteration this is. That chooses the guards, but does not move the pointer."""
        if not 0 <= integer(iteration, "iteration") < self._type.kIterations:
            raise IndexError(f"iteration must be from 0 to {self._type.kIterations - 1}, but is {iteration}")
        self._iteration = int(iteration)

    def increment(self) -> Self:
        """Move to the next rows, or after the last to the next group of columns, and return the iterator."""
        self._iteration = (self._iteration + 1) % self._type.kIterations
        wraps = self._iteration % self._type.ThreadMap.Iterations.kContiguous == 0
        self._offset = self._offset + self._elements(
            self._params.advance_row + wraps * self._params.advance_column
        )
        return self

    def _as_stored(self, coord: CoordLike, name: str) -> PitchLinearCoord:
        """(rows, columns) as (elements along a group, groups)."""
        (rows, columns), width = PitchLinearCoord(coord), self._type.Layout.kInterleave
        if np.any(columns % width):
            raise ValueError(f"the columns of {name} must be a multiple of {width}, but are {columns}")
        return PitchLinearCoord(rows * width, columns // width)

    def _accesses(self) -> tuple[Values, Values]:
        thread_map = self._type.ThreadMap
        across, along = divmod(self._iteration, thread_map.Iterations.kContiguous)
        in_groups = self._group + across * thread_map.Delta.kStrided < self._end_group
        return np.zeros(1, np.int64), (in_groups & self._mask.predicates[..., along])[..., None]


class InterleavedPredicatedTileIterator(OutputIterator):
    """Reads or writes a block's tile of a `ColumnMajorInterleaved` output, one access in each iteration.

    Accesses beyond the matrix are left out, so a tile may hang over its edges.

    Args:
        ThreadMap: An `InterleavedOutputTileThreadMap`.
        Element: The output's type.
        InterleavedK: Columns in a group.
    """

    _object = _Iterator

    def __init__(self, ThreadMap: Any, Element: Any, InterleavedK: int) -> None:
        super().__init__(ThreadMap, Element, ColumnMajorInterleaved(InterleavedK), accesses=1)
        self._arguments = ThreadMap, self.Element, self.Layout.kInterleave
        self._predicates = max(ThreadMap.Iterations.kContiguous, _LEAST_PREDICATES)
        self.TensorCoord: type[PitchLinearCoord] = PitchLinearCoord
        """The type of an extent or an offset: rows are contiguous, and columns strided."""
        self.kIterations: int = ThreadMap.Iterations.kCount
        """Iterations that cover the tile."""

    @property
    def Params(self) -> Params:
        """The struct of distances in bytes, which is made from the output's layout."""
        return Params(self)
