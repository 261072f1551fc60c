"""How each kind of warp divides its accumulators into the epilogue's iterations."""

from __future__ import annotations

from typing import Any

from ...core.blocked_layouts import ColumnMajorInterleaved
from ...core.elements import element_type, float32, half_t
from ...core.instantiation import of_kind
from ...core.layouts import RowMajor
from ...core.shapes import AlignedArray, Array, GemmShape, MatrixShape
from ...core.template import TypeValue, static_assert

VOLTA_TILE = GemmShape(32, 32, 4)


def count_of(whole: str, part: str, **shapes: GemmShape) -> MatrixShape:
    """How many of the second of two `shapes` lie down and across the first. None may be left over."""
    outer, inner = (of_kind(shape, GemmShape, name) for name, shape in shapes.items())
    divides = outer.kMN > 0 and inner.kMN > 0 and outer.kM % inner.kM == 0 and outer.kN % inner.kN == 0
    static_assert(divides, f"{whole} must be a whole number of {part} down and across", **shapes)
    return MatrixShape(outer.kM // inner.kM, outer.kN // inner.kN)


def require_row_major(Layout: Any, name: str = "Layout") -> None:
    static_assert(Layout is RowMajor, f"{name} must be RowMajor", Layout=Layout)


class SimtPolicy(TypeValue[Any]):
    """How the epilogue takes a SIMT warp's accumulators: in each iteration, one row from every lane.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        Operator: One thread's product, a ``gemm.thread.Mma``.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
        MmaSimtPolicy: How the lanes share the tile, a ``gemm.warp.MmaSimtPolicy``.
    """

    def __init__(self, WarpShape: GemmShape, Operator: Any, Layout: Any, MmaSimtPolicy: Any) -> None:
        require_row_major(Layout)
        lanes, piece = MmaSimtPolicy.WarpShape, MmaSimtPolicy.LaneMmaShape
        step = GemmShape(lanes.kRow * piece.kM, lanes.kColumn * piece.kN)
        count_of("the warp's tile", "its lanes' blocks", WarpShape=WarpShape, lanes_times_LaneMmaShape=step)
        self._arguments = WarpShape, Operator, Layout, MmaSimtPolicy
        self.WarpShape = WarpShape
        """The warp's tile."""
        self.Operator = Operator
        """One thread's product, which gives the accumulators' type."""
        self.MmaSimtPolicy = MmaSimtPolicy
        """How the lanes share the tile."""
        self.kIterations: int = WarpShape.kM // lanes.kRow
        """Iterations that cover the warp's tile: the rows that one lane holds."""
        self.kElementsPerIteration: int = WarpShape.kN // lanes.kColumn
        """Accumulators that a lane has in each of its rows."""
        self.kAccumulatorElementCount = self.kIterations * self.kElementsPerIteration
        """All the accumulators of a lane."""
        self.kElementsPerAccess: int = piece.kN
        """Neighbours in a row that a lane holds."""
        self.kRowsPerIteration: int = lanes.kRow
        """Rows that the warp moves in one iteration: one for each row of lanes."""
        self.kAccessesPerIteration = self.kElementsPerIteration // self.kElementsPerAccess
        """Runs of neighbours that a lane has in each of its rows."""


class TensorOpPolicy(TypeValue[Any]):
    """How the epilogue takes the accumulators of ``mma.sync``: eight rows in each iteration.

    Four lanes share each of those rows, and a lane holds two neighbours out of every eight columns.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One instruction, a `GemmShape` that is 8 wide and a multiple of 8 high.
        Layout: `RowMajor`, for iterations as wide as the warp's tile; or a `ColumnMajorInterleaved`, for
            iterations as wide as one group of columns.
    """

    def __init__(self, WarpShape: GemmShape, OperatorShape: GemmShape, Layout: Any) -> None:
        count = count_of("the warp's tile", "instructions", WarpShape=WarpShape, OperatorShape=OperatorShape)
        static_assert(
            OperatorShape.kM % 8 == 0 and OperatorShape.kN == 8,
            "an instruction must be 8 wide and a multiple of 8 high",
            OperatorShape=OperatorShape,
        )
        is_interleaved = isinstance(Layout, ColumnMajorInterleaved)
        rule = "Layout must be RowMajor or a ColumnMajorInterleaved"
        static_assert(is_interleaved or Layout is RowMajor, rule, Layout=Layout)
        self._columns: int = Layout.kInterleave if is_interleaved else WarpShape.kN
        static_assert(
            WarpShape.kN % self._columns == 0 and self._columns % OperatorShape.kN == 0,
            "a group of columns must divide the warp's tile, and hold whole instructions",
            WarpShape=WarpShape,
            Layout=Layout,
        )
        self._arguments = WarpShape, OperatorShape, Layout
        self.OperatorCount = count
        """The instructions down and across the warp's tile."""
        self.kElementsPerAccess = 2
        """Always 2: the neighbours in a row that a lane holds."""
        self.kRowsPerIteration = 8
        """Always 8: the rows that the warp moves in one iteration."""
        self.kIterationsPerInstruction = OperatorShape.kM // self.kRowsPerIteration
        """Iterations that cover the height of one instruction."""
        self.kIterations = WarpShape.kMN // (self.kRowsPerIteration * self._columns)
        """Iterations that cover the warp's tile."""

    @property
    def kAccumulatorRowStride(self) -> int:
        """Registers from an accumulator to the one eight rows below it. Only `RowMajor` has it."""
        if self._arguments[-1] is not RowMajor:
            raise AttributeError("only the RowMajor policy has strides")
        return self.kElementsPerAccess

    @property
    def kAccumulatorColumnStride(self) -> int:
        """Registers from an accumulator to the one eight columns to its right. Only `RowMajor` has it."""
        return self.kAccumulatorRowStride * self.kIterations


class VoltaTensorOpPolicy(TypeValue[Any]):
    """How the epilogue takes the accumulators of Volta's tensor cores: 16 rows in each iteration.

    A warp's tile is made of 32 x 32 tiles. In each of those, four 16 x 16 products interleave, four rows and
    four columns at a time, so an iteration takes every other run of four rows.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        InterleavedTileShape: Only ``GemmShape(32, 32, 4)`` is defined.
        ElementC: The accumulators' type: ``half_t`` or ``float32``.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    def __init__(
        self, WarpShape: GemmShape, InterleavedTileShape: GemmShape, ElementC: Any, Layout: Any
    ) -> None:
        element, tile = element_type(ElementC), InterleavedTileShape
        require_row_major(Layout)
        static_assert(
            tile == VOLTA_TILE, f"the interleaved tile must be {VOLTA_TILE}", InterleavedTileShape=tile
        )
        static_assert(
            element in (half_t, float32), "Volta accumulates in half_t or float32", ElementC=element
        )
        tiles = count_of(
            "the warp's tile", "interleaved tiles", WarpShape=WarpShape, InterleavedTileShape=tile
        )
        self._arguments = WarpShape, tile, element, Layout
        self.WarpShape = WarpShape
        """The warp's tile."""
        self.InterleavedTileShape = tile
        """The tile in which four products interleave."""
        self.ElementC = element
        """The accumulators' type."""
        self.Layout: type[RowMajor] = Layout
        """The layout in shared memory."""
        self.InstructionShape = GemmShape(16, 16, 4)
        """What the warp computes with one instruction: four 8 x 8 products, by eight lanes each."""
        self.MmaIterations = MatrixShape(2, 2)
        """The instructions down and across an interleaved tile."""
        self.TileIterations = tiles
        """The interleaved tiles down and across the warp's tile."""
        self.kElementsPerMma = 8
        """Always 8: a lane's accumulators for one instruction."""
        self.kRowsPerIteration = 16
        """Always 16: the rows that the warp moves in one iteration."""
        self.kElementsPerAccess = 64 // element.bits
        """Neighbours in a row that a lane holds: eight bytes of them."""
        self.kAccessesPerInterleavedTile = 16 // self.kElementsPerAccess
        """A lane's accesses to each interleaved tile in one iteration."""
        self.kIterations = WarpShape.kM // self.kRowsPerIteration
        """Iterations that cover the warp's tile."""
        self.AccessType = AlignedArray(element, self.kElementsPerAccess)
        """What one access moves."""
        self.Fragment = Array(element, 16 * tiles.kColumn)
        """What a lane moves in one iteration."""
        self.AccumulatorTile = Array(element, self.Fragment.kElements * self.kIterations)
        """All the accumulators of a lane."""
        self._rows_per_lane = element.bits // 16

    @property
    def kRowsPerMmaTile(self) -> int:
        """Always 2: the rows over which a lane's part of an instruction lies. Only ``float32`` has it."""
        if self.ElementC is not float32:
            raise AttributeError("only the float32 policy has kRowsPerMmaTile")
        return self._rows_per_lane
