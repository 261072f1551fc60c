"""The iterator by which an epilogue reads C and writes D, when they are row-major."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ...core.coord import CoordLike
from ...core.layouts import RowMajor
from ...core.named_coords import MatrixCoord
from ...core.overloads import Integers
from ...core.struct import NestedType
from ...core.threads import Values
from ._output_iterator import OutputCursor, OutputIterator, Steps
from ._thread_maps import access_grid, access_offsets, element_places, spacing


class RowSteps(Steps):
    """Distances in bytes. An increment leads to the next access, and an advance to the next iteration."""

    increment_row: int
    """From one of a thread's rows to its next."""
    increment_group: int
    """From a thread's last row in a group to its first row in its next group."""
    increment_cluster: int
    """From a thread's last row in a cluster to its first row in its next cluster."""
    advance_row: int
    """What every iteration adds."""
    advance_group: int
    """What is added too after ``Count.kRow`` iterations, to pass over the other groups."""
    advance_cluster: int
    """What is added too after ``Count.kGroup`` of those, to pass over a cluster."""
    advance_tile: int
    """What is added too after ``Count.kCluster`` of those."""

    _fields = (
        "stride",
        *("increment_row", "increment_group", "increment_cluster"),
        *("advance_row", "advance_group", "advance_cluster", "advance_tile"),
    )

    def _derive(self, thread_map: Any) -> None:
        delta, counts = thread_map.Delta, thread_map.Iterations
        last_row = delta.kRow * (counts.kRow - 1)
        last_group = delta.kGroup * (counts.kGroup - 1)
        increments = delta.kRow, delta.kGroup - last_row, delta.kCluster - last_group - last_row
        for field, rows in zip(self._fields[1:], (*increments, *_advances(thread_map)), strict=True):
            setattr(self, field, rows * self.stride)


def _advances(thread_map: Any) -> tuple[int, int, int, int]:
    """The four advances, in rows."""
    shape = thread_map.Shape
    group, cluster = spacing(shape, thread_map.Count)
    return shape.kRow, group * (shape.kGroup - 1), cluster, shape.kCount // shape.kColumn


def _periods(thread_map: Any) -> tuple[int, int, int, int]:
    """After how many iterations each advance is due."""
    count = thread_map.Count
    return 1, count.kRow, count.kRow * count.kGroup, count.kRow * count.kGroup * count.kCluster


class Params(NestedType[RowSteps]):
    """Distances in bytes. An increment leads to the next access, and an advance to the next iteration."""

    _object = RowSteps


class _Iterator(OutputCursor):
    _type: ClassVar[PredicatedTileIterator]

    def __init__(
        self,
        params: Any,
        pointer: Any,
        extent: CoordLike,
        thread_idx: Integers,
        threadblock_offset: CoordLike = (0, 0),
    ) -> None:
        """Start at the tile whose corner is `threadblock_offset`, in a matrix of size `extent` at `pointer`.

        `params` is a `Params`, or the layout to make one from.
        """
        kind, (self._end_row, end_column) = self._type, MatrixCoord(extent)
        self._row, column = self._start(params, pointer, thread_idx) + MatrixCoord(threadblock_offset)
        self._offset = self._row * self._elements(self._params.stride) + column
        self._mask.predicates = np.add.outer(column, kind._across[: kind._predicates]) < end_column
        self._iteration = 0

        steps, counts, (cluster, group, row, _) = self._params, kind.ThreadMap.Iterations, kind._grid
        to_last_row = steps.increment_row * (counts.kRow - 1)
        group_bytes = to_last_row + steps.increment_group
        cluster_bytes = group_bytes * (counts.kGroup - 1) + to_last_row + steps.increment_cluster
        down = cluster * cluster_bytes + group * group_bytes + row * steps.increment_row
        self._offsets = self._elements(down) + kind._across

    def increment(self) -> Self:
        """Move to the rows of the next iteration, and return the iterator."""
        thread_map, steps = self._type.ThreadMap, self._params
        self._iteration += 1
        distances = steps.advance_row, steps.advance_group, steps.advance_cluster, steps.advance_tile
        due = sum(self._iteration % period == 0 for period in _periods(thread_map))
        self._row = self._row + sum(_advances(thread_map)[:due])
        self._offset = self._offset + self._elements(sum(distances[:due]))
        return self

    def _accesses(self) -> tuple[Values, Values]:
        kind = self._type
        in_rows = np.add.outer(self._row, kind._down) < self._end_row
        return self._offsets, in_rows & self._mask.predicates[..., kind._grid[-1]]


class PredicatedTileIterator(OutputIterator):
    """Reads or writes a block's tile of a row-major output, a few rows in each iteration.

    Accesses beyond the matrix are left out, so a tile may hang over its edges. An access is judged by its
    first element: if the matrix's width is not a multiple of `kElementsPerAccess`, the last access of each
    row reaches beyond it.

    Args:
        ThreadMap: An output thread map, such as an `OutputTileOptimalThreadMap`.
        Element: The output's type.
    """

    _object = _Iterator

    def __init__(self, ThreadMap: Any, Element: Any) -> None:
        self._grid, (self._down, self._across) = access_grid(ThreadMap.Iterations), access_offsets(ThreadMap)
        super().__init__(ThreadMap, Element, RowMajor, len(self._down))
        self._arguments, self._predicates = (ThreadMap, self.Element), ThreadMap.Iterations.kColumn
        self.Shape = ThreadMap.Shape
        """The columns, rows, groups and clusters of one iteration."""
        self.TensorCoord: type[MatrixCoord] = MatrixCoord
        """The type of an extent or an offset: rows and columns."""
        self.kIterations: int = ThreadMap.Count.kTile
        """Iterations that cover the tile."""

    @property
    def Params(self) -> Params:
        """The struct of distances in bytes, which is made from the output's layout."""
        return Params(self)

    @property
    def _places(self) -> Values:
        """The row and column of each element that is moved: ``(2, iterations, threads, elements)``."""
        due = np.arange(self.kIterations)[:, None] // _periods(self.ThreadMap)
        moved = np.outer([1, 0], due @ _advances(self.ThreadMap))
        return np.asarray(element_places(self.ThreadMap)[:, None] + moved[..., None, None])
