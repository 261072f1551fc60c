"""Which elements of the output each thread of a block writes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.instantiation import at_least, of_kind
from ...core.named_coords import MatrixCoord, PitchLinearCoord
from ...core.template import TypeValue, static_assert
from ...core.threads import Values, thread_ids
from ...layout import PitchLinearShape


class OutputTileShape(TypeValue[Any]):
    """Five numbers that describe an output tile, whose rows nest in groups, and whose groups in clusters.

    One iteration of the epilogue takes a few rows from each warp, and those lie far apart in the output.
    Thread maps use this type for four things: the sizes of one iteration (``Shape``), how many iterations
    there are at each level (``Count``), a thread's accesses (``Iterations``) and their spacing (``Delta``).
    """

    def __init__(self, Column: int, Row: int, Group: int, Cluster: int, Tile: int) -> None:
        self._arguments = tuple(at_least(0, Column=Column, Row=Row, Group=Group, Cluster=Cluster, Tile=Tile))
        column, row, group, cluster, tile = self._arguments
        self.kColumn: int = column
        """The number for columns."""
        self.kRow: int = row
        """The number for neighbouring rows."""
        self.kGroup: int = group
        """The number for groups of rows."""
        self.kCluster: int = cluster
        """The number for clusters of groups."""
        self.kTile: int = tile
        """The number for the whole tile. In a ``Count``, it is the epilogue's iterations."""
        self.kCount: int = column * row * group * cluster * tile
        """The product of all five."""


def access_grid(iterations: Any) -> Values:
    """The (cluster, group, row, column) number of each of a thread's accesses, in a fragment's order."""
    counts = iterations.kCluster, iterations.kGroup, iterations.kRow, iterations.kColumn
    return np.indices(counts).reshape(4, -1)


def access_offsets(thread_map: Any) -> tuple[Values, Values]:
    """The row and column of each of a thread's accesses, from its first."""
    (cluster, group, row, column), delta = access_grid(thread_map.Iterations), thread_map.Delta
    return cluster * delta.kCluster + group * delta.kGroup + row * delta.kRow, column * delta.kColumn


def element_places(thread_map: Any) -> Values:
    """The row and column of each element of each thread's fragment: ``(2, threads, elements)``."""
    first, count = thread_map.initial_offset(np.arange(thread_map.kThreads)), thread_map.kElementsPerAccess
    down, across = access_offsets(thread_map)
    steps = np.array([down.repeat(count), np.add.outer(across, np.arange(count)).ravel()])
    return np.asarray(np.array(np.broadcast_arrays(*first))[..., None] + steps[:, None])


def spacing(shape: Any, count: Any) -> tuple[int, int]:
    """Rows of the output from one group to the next, and from one cluster to the next."""
    group = shape.kRow * count.kRow
    return group, group * shape.kGroup * count.kGroup


def check_tile(shape: Any, count: Any) -> None:
    for name, value in ("Shape", shape), ("Count", count):
        is_whole = of_kind(value, OutputTileShape, name).kCount > 0
        static_assert(is_whole, f"the numbers of {name} must be positive", **{name: value})


def whole_warps(threads: int) -> int:
    static_assert(threads % WARP_SIZE == 0, "Threads must be a whole number of warps", Threads=threads)
    return threads // WARP_SIZE


class OutputTileThreadMap(TypeValue[Any]):
    """An output map made from a pitch-linear one, whose lines it spreads over rows, groups and clusters.

    Args:
        ThreadMap: A pitch-linear thread map, which gives each thread's first access.
        Shape: The columns, rows, groups and clusters of one iteration, an `OutputTileShape`.
        Iterations: A thread's accesses at each level.
        Delta: The columns or rows between those accesses.
        Count: The iterations at each level.
    """

    def __init__(
        self,
        ThreadMap: Any,
        Shape: OutputTileShape,
        Iterations: OutputTileShape,
        Delta: OutputTileShape,
        Count: OutputTileShape,
    ) -> None:
        check_tile(Shape, Count)
        self._arguments = ThreadMap, Shape, Iterations, Delta, Count
        self.ThreadMap = ThreadMap
        """The pitch-linear map."""
        self.kThreads: int = ThreadMap.kThreads
        """Threads in the block."""
        self.kElementsPerAccess: int = ThreadMap.kElementsPerAccess
        """Neighbours in a row that one access moves."""
        self.Shape = Shape
        """The columns, rows, groups and clusters of one iteration."""
        self.Iterations = of_kind(Iterations, OutputTileShape, "Iterations")
        """A thread's accesses at each level, in one iteration."""
        self.Delta = of_kind(Delta, OutputTileShape, "Delta")
        """The columns or rows between a thread's accesses, at each level."""
        self.Count = Count
        """The iterations at each level. ``kTile`` is their total."""
        rule = "the threads' accesses must cover Shape exactly once"
        static_assert(self._covers(), rule, Shape=Shape, Iterations=Iterations, Delta=Delta, Count=Count)

    def initial_offset(self, thread_idx: Any) -> MatrixCoord:
        """The row and column of a thread's first access, or of each thread's."""
        first = self.ThreadMap.initial_offset(thread_ids(thread_idx, "thread_idx", self.kThreads))
        return MatrixCoord(self._row_of(first.strided()), first.contiguous())

    def _row_of(self, line: Any) -> Any:
        groups, row = divmod(line, self.Shape.kRow)
        cluster, group = divmod(groups, self.Shape.kGroup)
        group_rows, cluster_rows = spacing(self.Shape, self.Count)
        return cluster * cluster_rows + group * group_rows + row

    def _covers(self) -> bool:
        shape = self.Shape
        first = self.initial_offset(np.arange(self.kThreads))
        down, across = access_offsets(self)
        rows, columns = np.add.outer(first.row(), down), np.add.outer(first.column(), across)
        reached = np.add.outer(rows * shape.kColumn + columns, np.arange(self.kElementsPerAccess))
        lines = self._row_of(np.arange(shape.kRow * shape.kGroup * shape.kCluster))
        wanted = np.add.outer(lines * shape.kColumn, np.arange(shape.kColumn))
        in_rows = (columns + self.kElementsPerAccess <= shape.kColumn).all()
        return bool(in_rows) and np.array_equal(np.sort(reached, axis=None), wanted.ravel())


class InterleavedOutputTileThreadMap(TypeValue[Any]):
    """The output map for an interleaved layout, in which each access of a warp is one run of memory.

    Its coordinates are (position in a group of columns, as that lies in memory; which group).

    Args:
        WarpCount: The warps along a group and across the groups, a `PitchLinearShape`.
        MmaCount: A warp's accesses in those two directions, a `PitchLinearShape`.
        Threads: Threads in the block.
        ElementsPerAccess: Neighbours that one access moves.
        ElementSize: Bits in an element.
    """

    def __init__(
        self,
        WarpCount: PitchLinearShape,
        MmaCount: PitchLinearShape,
        Threads: int,
        ElementsPerAccess: int,
        ElementSize: int,
    ) -> None:
        threads, elements, bits = at_least(
            1, Threads=Threads, ElementsPerAccess=ElementsPerAccess, ElementSize=ElementSize
        )
        static_assert(
            of_kind(WarpCount, PitchLinearShape, "WarpCount").kCount == whole_warps(threads),
            "Threads must be exactly the warps of WarpCount",
            WarpCount=WarpCount,
            Threads=threads,
        )
        has_accesses = of_kind(MmaCount, PitchLinearShape, "MmaCount").kCount > 0
        static_assert(has_accesses, "a warp must have at least one access", MmaCount=MmaCount)
        self._arguments = WarpCount, MmaCount, threads, elements, bits
        self.WarpCount = WarpCount
        """The warps along a group of columns, and across the groups."""
        self.MmaCount = MmaCount
        """A warp's accesses along a group of columns, and across the groups."""
        self.kWarpSize = WARP_SIZE
        """Threads in a warp."""
        self.kThreads = threads
        """Threads in the block."""
        self.kWarpCount = threads // WARP_SIZE
        """Warps in the block."""
        self.kElementsPerAccess = elements
        """Neighbours that one access moves."""
        self.kElementSize = bits
        """Bits in an element."""
        self.Iterations = MmaCount
        """A thread's accesses: the same as `MmaCount`."""
        self.Delta = PitchLinearShape(WARP_SIZE * elements, 1)
        """The elements, and the groups, between a thread's accesses."""

    def initial_offset(self, thread_idx: Any) -> PitchLinearCoord:
        """Where a thread's first access is, or each thread's."""
        warp, lane = divmod(thread_ids(thread_idx, "thread_idx", self.kThreads), WARP_SIZE)
        across, along = divmod(warp, self.WarpCount.kContiguous)
        access = along * self.Iterations.kContiguous * WARP_SIZE + lane
        return PitchLinearCoord(access * self.kElementsPerAccess, across * self.Iterations.kStrided)
