"""The output map that makes each access of a warp fill cache lines."""

from __future__ import annotations

from typing import Any

from ...core.arch import WARP_SIZE
from ...core.instantiation import at_least
from ...core.named_coords import MatrixCoord
from ...core.struct import NestedType
from ...core.template import TypeValue, static_assert
from ...core.threads import thread_ids
from ._thread_maps import OutputTileShape, check_tile, spacing, whole_warps

_LINE_BYTES = 128
"""What a warp tries to write of each row at once: one cache line."""


def _share(things: int, warps: int, level: str) -> tuple[int, int]:
    """Deal clusters or groups to warps: how many a warp takes, and how many warps take each."""
    static_assert(
        things % warps == 0 or warps % things == 0,
        f"the {level} must divide evenly among their warps, or the warps among the {level}",
        **{level: things, "warps": warps},
    )
    return max(things // warps, 1), max(warps // things, 1)


def _warp_access(shape: OutputTileShape, warps: int, elements: int, bits: int) -> tuple[int, int]:
    """The lanes down and across one access of a warp, when `warps` warps share a group's rows."""
    static_assert(
        shape.kRow % warps == 0,
        "a group's rows must divide evenly among its warps",
        rows=shape.kRow,
        warps=warps,
    )
    rows, across = shape.kRow // warps, WARP_SIZE
    if rows > 1:
        access_bytes = elements * bits // 8
        is_sized = 1 <= access_bytes <= _LINE_BYTES
        static_assert(is_sized, f"an access must be from 1 to {_LINE_BYTES} bytes", bits=elements * bits)
        line = _LINE_BYTES // access_bytes
        # A warp with too few rows for one cache line of each takes more of each.
        across = (
            WARP_SIZE // rows if WARP_SIZE // line > rows else min(shape.kColumn // elements, line, across)
        )
    static_assert(
        across > 0 and shape.kColumn % (across * elements) == 0,
        "the tile's columns must be a multiple of those that a warp writes at once",
        columns=shape.kColumn,
        lanes_across=across,
        ElementsPerAccess=elements,
    )
    static_assert(
        WARP_SIZE % across == 0 and rows % (WARP_SIZE // across) == 0,
        "a warp's lanes must form whole rows, whose number divides the warp's rows",
        lanes_across=across,
        rows=rows,
    )
    return WARP_SIZE // across, across


class OutputTileOptimalThreadMap(TypeValue[Any]):
    """The output map that the epilogues use: a warp writes 128 neighbouring bytes of a row where it can.

    Warps are dealt to clusters, then to a cluster's groups, then to a group's rows. A warp's lanes form a
    rectangle, which steps across and down its rows. Sizes that do not divide evenly are refused, since
    elements would be missed or written twice.

    Args:
        Shape: The columns, rows, groups and clusters of one iteration, an `OutputTileShape`.
        Count: The iterations at each level, which set how far apart the groups and clusters lie.
        Threads: Threads in the block.
        ElementsPerAccess: Neighbours in a row that one access moves.
        ElementSize: Bits in an element.
    """

    def __init__(
        self,
        Shape: OutputTileShape,
        Count: OutputTileShape,
        Threads: int,
        ElementsPerAccess: int,
        ElementSize: int,
    ) -> None:
        check_tile(Shape, Count)
        threads, elements, bits = at_least(
            1, Threads=Threads, ElementsPerAccess=ElementsPerAccess, ElementSize=ElementSize
        )
        warps = whole_warps(threads)
        clusters, self._cluster_warps = _share(Shape.kCluster, warps, "clusters")
        static_assert(
            clusters == 1 or warps == 1 or Shape.kGroup == Count.kGroup == 1,
            "several warps cannot share more clusters than there are warps, unless a cluster is one group",
            Shape=Shape,
            Count=Count,
            warps=warps,
        )
        groups, self._group_warps = _share(Shape.kGroup, self._cluster_warps, "groups")
        down, self._lanes_across = _warp_access(Shape, self._group_warps, elements, bits)
        self._arguments = Shape, Count, threads, elements, bits
        self.Shape = Shape
        """The columns, rows, groups and clusters of one iteration."""
        self.Count = Count
        """The iterations at each level. ``kTile`` is their total."""
        self.kWarpSize = WARP_SIZE
        """Threads in a warp."""
        self.kThreads = threads
        """Threads in the block."""
        self.kWarpCount = warps
        """Warps in the block."""
        self.kElementsPerAccess = elements
        """Neighbours in a row that one access moves."""
        self.kElementSize = bits
        """Bits in an element."""
        width, height = self._lanes_across * elements, Shape.kRow // self._group_warps
        self.Iterations = OutputTileShape(Shape.kColumn // width, height // down, groups, clusters, 1)
        """A thread's accesses at each level, in one iteration."""
        self.Delta = self._delta(*spacing(Shape, Count))
        """The columns or rows between a thread's accesses. It is 1 for a single group or cluster."""

    @property
    def CompactedThreadMap(self) -> CompactedThreadMap:
        """The same map with no gaps between groups and clusters, as an iteration lies in shared memory."""
        return CompactedThreadMap(self)

    def initial_offset(self, thread_idx: Any) -> MatrixCoord:
        """The row and column of a thread's first access, or of each thread's."""
        return self._first_access(thread_idx, *spacing(self.Shape, self.Count))

    def _delta(self, group_rows: int, cluster_rows: int) -> OutputTileShape:
        return OutputTileShape(
            self._lanes_across * self.kElementsPerAccess,
            WARP_SIZE // self._lanes_across,
            group_rows * self._cluster_warps if self.Iterations.kGroup > 1 else 1,
            cluster_rows * self.kWarpCount if self.Iterations.kCluster > 1 else 1,
            1,
        )

    def _first_access(self, thread_idx: Any, group_rows: int, cluster_rows: int) -> MatrixCoord:
        warp, lane = divmod(thread_ids(thread_idx, "thread_idx", self.kThreads), WARP_SIZE)
        cluster, in_cluster = divmod(warp, self._cluster_warps)
        group, in_group = divmod(in_cluster, self._group_warps)
        down, across = divmod(lane, self._lanes_across)
        top = cluster * cluster_rows + group * group_rows + in_group * (self.Shape.kRow // self._group_warps)
        return MatrixCoord(top + down, across * self.kElementsPerAccess)


class CompactedThreadMap(NestedType[Any]):
    """An output map with no gaps between groups and clusters, as one iteration lies in shared memory.

    Each thread reads from there exactly the elements that the full map has it write to the output.
    """

    def __init__(self, _owner: OutputTileOptimalThreadMap) -> None:
        super().__init__(_owner)
        shape = _owner.Shape
        self._spacing = shape.kRow, shape.kRow * shape.kGroup
        self.Shape = shape
        """The columns, rows, groups and clusters of one iteration."""
        self.Iterations = _owner.Iterations
        """A thread's accesses at each level."""
        self.Delta = _owner._delta(*self._spacing)
        """The columns or rows between a thread's accesses. It is 1 for a single group or cluster."""
        self.kElementsPerAccess = _owner.kElementsPerAccess
        """Neighbours in a row that one access moves."""
        self.kThreads = _owner.kThreads
        """Threads in the block."""

    def initial_offset(self, thread_idx: Any) -> MatrixCoord:
        """The row and column in shared memory of a thread's first access, or of each thread's."""
        first: MatrixCoord = self._owner._first_access(thread_idx, *self._spacing)
        return first
