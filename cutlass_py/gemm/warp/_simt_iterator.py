"""How the lanes of a warp share a tile when each multiplies on its own."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np

from ...core.arch import ACCESS_BITS, WARP_SIZE
from ...core.coord import CoordLike
from ...core.instantiation import at_least, of_kind
from ...core.named_coords import MatrixCoord
from ...core.shapes import Array, GemmShape, MatrixShape
from ...core.template import TypeValue, static_assert
from .._shapes import Operand
from ._iterator import Iterator, IteratorType, Table, contiguous_axis, whole_steps


class MmaSimtPolicy(TypeValue[Any]):
    """Arranges a warp's 32 lanes in a grid, and gives each a small block of the output.

    The grid of blocks repeats until it covers the warp's tile. Lanes in one row of the grid read the same
    elements of A, and lanes in one column the same of B, which shared memory broadcasts at no cost.

    Args:
        WarpShape: Rows and columns of lanes, a `MatrixShape` of 32.
        LaneLayout: The layout that numbers the lanes in that grid.
        LaneMmaShape: One lane's block, a `GemmShape`.
    """

    def __init__(self, WarpShape: MatrixShape, LaneLayout: Any, LaneMmaShape: GemmShape) -> None:
        grid, block = (
            of_kind(WarpShape, MatrixShape, "WarpShape"),
            of_kind(LaneMmaShape, GemmShape, "LaneMmaShape"),
        )
        static_assert(grid.kCount == WARP_SIZE, "WarpShape must have 32 lanes", WarpShape=grid)
        static_assert(block.kCount > 0, "LaneMmaShape must not be empty", LaneMmaShape=block)
        is_layout = getattr(LaneLayout, "TensorCoord", None) is MatrixCoord
        static_assert(is_layout, "LaneLayout must be a matrix layout", LaneLayout=LaneLayout)
        self._arguments = grid, LaneLayout, block
        self.WarpShape = grid
        """Rows and columns of lanes."""
        self.LaneLayout = LaneLayout
        """The layout whose offsets are the lanes' numbers."""
        self.LaneMmaShape = block
        """The neighbouring rows and columns that one lane computes, and the K of one step."""
        self.MmaShape = block
        """The same as `LaneMmaShape`, under the name that every warp policy has."""
        static_assert(
            set(_lane_places(self)) == set(np.ndindex(grid.kRow, grid.kColumn)),
            "LaneLayout must give each lane its own place in WarpShape",
            LaneLayout=LaneLayout,
            WarpShape=grid,
        )

    def get_lane_layout(self) -> Any:
        """The `LaneLayout` packed for `WarpShape`. Its ``inverse(lane)`` is a lane's row and column."""
        return self.LaneLayout.packed(MatrixCoord(self.WarpShape.kRow, self.WarpShape.kColumn))


def _lane_places(policy: Any) -> list[tuple[int, ...]]:
    layout = policy.get_lane_layout()
    return [tuple(layout.inverse(lane)) for lane in range(WARP_SIZE)]


class _SimtIterator(Iterator):
    _type: ClassVar[MmaSimtTileIterator]

    def add_tile_offset(self, coord: CoordLike) -> Self:
        """Move by ``(rows, columns)`` of whole `Shape` tiles, and return the iterator.

        A component may be an array, with one for each thread.
        """
        return self._move(self._pair(coord))

    def increment(self) -> Self:
        """``++it``: move A or B by one tile along K, or C by one tile down, and return the iterator.

        Where warps share out K, the step after a warp's last one skips the other warps' parts.
        """
        return super().increment()

    def load(self, frag: Any) -> None:
        """Fill `frag` with each lane's `ThreadShape` of the tile, packed in the order of `Layout`."""
        self._load(frag, 0)

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        self._load(frag, pointer_offset)

    def store(self, frag: Any) -> None:
        """Write `frag` to where `load` would find it."""
        self._store(frag, 0)

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`store`, `pointer_offset` elements further on in memory. The iterator does not move."""
        self._store(frag, pointer_offset)


class _SimtMultiplicand(_SimtIterator):
    def add_pointer_offset(self, offset: Any) -> Self:
        """Move in memory by `offset` times one lane's block of this operand, and return the iterator.

        The unit is not an element: for A it is ``LaneMmaShape.kM`` of them, or ``kMK`` if interleaved.
        """
        return super().add_pointer_offset(self._each(offset, "offset") * math.prod(self._type._block))

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move.

        The offset rounds toward zero to whole lanes' blocks. If interleaved, it counts groups of 4 elements.
        """
        self._load(frag, self._in_blocks(pointer_offset))

    def store(self, frag: Any, pointer_offset: Any = 0) -> None:
        """Write `frag` to where `load_with_pointer_offset` would find it.

        Several lanes hold each element of A or B, so they should agree on its value.
        """
        self._store(frag, self._in_blocks(pointer_offset))

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """Write `frag` to where `load_with_pointer_offset` would find it. The iterator does not move."""
        self._store(frag, self._in_blocks(pointer_offset))

    def set_kgroup_index(self, k_group: int) -> None:
        """Does nothing. It lets one main loop serve the iterators that must be told their step along K."""

    def _in_blocks(self, pointer_offset: Any) -> Any:
        (width, depth), offset = self._type._block, self._each(pointer_offset, "pointer_offset")
        return (offset - np.fmod(offset, width)) * depth


class MmaSimtTileIterator(IteratorType[_SimtIterator]):
    """Moves a warp's tile of A, B or C between memory and the registers of its lanes, for `MmaSimt`.

    A lane's rows are not all neighbours. It takes ``LaneMmaShape.kM`` of them, skips those of the other
    lanes, and takes as many again; and likewise for columns. So one access of the warp reads a contiguous
    run of memory, which has no bank conflicts.

    Args:
        Shape: The warp's tile, a `MatrixShape`. For A and B it has the K of one step.
        Operand: `gemm.Operand.kA`, ``kB`` or ``kC``.
        Element: The type of an element.
        Layout: For A, `ColumnMajor` or ``ColumnMajorInterleaved(4)``. For B, `RowMajor` or
            ``RowMajorInterleaved(4)``. For C, `RowMajor` or `ColumnMajor`.
        Policy: A `MmaSimtPolicy`.
        PartitionsK: Warps that share out the block's K.
        PartitionGroupSize: The elements of K that each of those warps takes at a time.
    """

    _object: Any = _SimtIterator  # type: ignore[misc]  # A and B have objects of another class.

    Delta: MatrixShape
    """For C: rows and columns from one of a lane's blocks to its next."""
    kInterleave: int
    """Always 4: the neighbours along K that one ``dp4a`` instruction multiplies."""
    kPartitionsK: int
    """Warps that share out the block's K."""
    kGroupPerTile: int
    """Increments that cover one warp's share."""

    def __init__(
        self,
        Shape: MatrixShape,
        Operand: Operand,
        Element: Any,
        Layout: Any,
        Policy: Any,
        PartitionsK: int = 1,
        PartitionGroupSize: int = 1,
    ) -> None:
        super().__init__(of_kind(Shape, MatrixShape, "Shape"), Element, Layout)
        partitions, group_size = at_least(1, PartitionsK=PartitionsK, PartitionGroupSize=PartitionGroupSize)
        self._arguments = Shape, Operand, self.Element, Layout, Policy, partitions, group_size
        self._tile, self._partitions = (Shape.kRow, Shape.kColumn), partitions
        self._interleave = interleave = getattr(Layout, "kInterleave", 1)
        self._is_row_major = contiguous_axis(Layout) == (interleave == 1)
        k_axis = self._k_axis(Operand)

        # Along K, every lane holds every element.
        lanes, block = [Policy.WarpShape.kRow, Policy.WarpShape.kColumn], [*Policy.LaneMmaShape.toCoord()][:2]
        if k_axis is not None:
            lanes[k_axis], block[k_axis] = 1, interleave
        self._lanes, self._extents = lanes, block
        delta = MatrixShape(lanes[0] * block[0], lanes[1] * block[1])
        self.kOperand = Operand
        """Which matrix it moves."""
        self.Policy = Policy
        """The arrangement of the lanes."""
        self.Iterations = MatrixShape(
            whole_steps(Shape.kRow, delta.kRow, "Shape.kRow"),
            whole_steps(Shape.kColumn, delta.kColumn, "Shape.kColumn"),
        )
        """How many blocks of neighbouring elements a lane has, down and across the tile."""
        self.ThreadShape = MatrixShape(Shape.kRow // lanes[0], Shape.kColumn // lanes[1])
        """The rows and columns that one lane holds."""
        self.Fragment = Array(self.Element, self.ThreadShape.kCount)
        """One lane's registers: its `ThreadShape`, packed in the order of `Layout`."""
        if k_axis is None:
            self._step = 1, 0
            self.Delta = delta
            return

        self._object, self._step = _SimtMultiplicand, (1 - k_axis, k_axis)
        self._block = block[1 - k_axis], interleave
        self._vector = math.gcd(math.prod(block), ACCESS_BITS // self.Element.bits)
        self._check_vectors(*((k_axis, interleave) if interleave > 1 else (1 - k_axis, self._vector)))
        if partitions > 1:
            self._groups = whole_steps(group_size, self._tile[k_axis], "PartitionGroupSize")
        if interleave > 1:
            self.kInterleave = interleave
            self.kPartitionsK = partitions
            self.kGroupPerTile = group_size // self._tile[k_axis]

    def _k_axis(self, operand: Operand) -> int | None:
        """The component of a coordinate that runs along K, once the layout is known to suit `operand`."""
        _, _, _, layout, policy, *partitioning = self._arguments
        static_assert(self.TensorCoord is MatrixCoord, "Layout must be a matrix layout", Layout=layout)
        static_assert(self.Element.bits >= 8, "Element must be at least one byte wide", Element=self.Element)
        if of_kind(operand, Operand, "Operand") is Operand.kC:
            static_assert(self._interleave == 1, "C must be row-major or column-major", Layout=layout)
            static_assert(partitioning == [1, 1], "C has no K to partition", PartitionsK=self._partitions)
            return None
        static_assert(operand is not Operand.kD, "Operand must be kA, kB or kC", Operand=operand)
        static_assert(
            self._is_row_major == (operand is Operand.kB) and self._interleave in (1, 4),
            "A must be column-major and B row-major, either plain or interleaved by 4",
            Operand=operand,
            Layout=layout,
        )
        static_assert(
            self._interleave in (1, policy.LaneMmaShape.kK),
            "an interleaved layout needs a LaneMmaShape.kK of 4",
            LaneMmaShape=policy.LaneMmaShape,
        )
        return int(operand is Operand.kA)

    def _coordinates(self) -> Table:
        # Unpack each register's index by the layout: a group of lines, a place along them, and a line.
        length = self.ThreadShape.kColumn if self._is_row_major else self.ThreadShape.kRow
        packed, line = np.divmod(np.arange(0, self.Fragment.kElements, self._vector), self._interleave)
        along, line = packed % length, packed // length * self._interleave + line
        row, column = (
            (index // extent * lanes + place[:, None] % lanes) * extent + index % extent
            for index, extent, lanes, place in zip(
                (line, along) if self._is_row_major else (along, line),
                self._extents,
                self._lanes,
                np.transpose(_lane_places(self.Policy)),
                strict=True,
            )
        )
        return row, column
