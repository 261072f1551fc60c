"""The output map that suits each kind of warp: it follows the order in which the warps give up their rows."""

from __future__ import annotations

from typing import Any

from ...core.arch import WARP_SIZE
from ...core.elements import element_type
from ...core.instantiation import at_least
from ...core.layouts import RowMajor
from ...core.shapes import GemmShape
from ...core.template import TypeValue, static_assert
from ...layout import PitchLinearShape
from ..warp._policies import VOLTA_TILE, VoltaTensorOpPolicy, count_of
from ._optimal_thread_map import OutputTileOptimalThreadMap
from ._thread_maps import InterleavedOutputTileThreadMap, OutputTileShape

_TENSOR_OP_ROWS = 8


def warp_count(ThreadblockShape: GemmShape, WarpShape: GemmShape, PartitionsK: int) -> GemmShape:
    """The warps of a block along M, N and K."""
    count = count_of(
        "the block's tile", "warps' tiles", ThreadblockShape=ThreadblockShape, WarpShape=WarpShape
    )
    return GemmShape(count.kRow, count.kColumn, *at_least(1, PartitionsK=PartitionsK))


class DefaultThreadMap(TypeValue[Any]):
    """What the default maps share."""

    def __init__(self, block: GemmShape, warp: GemmShape, partitions: int, element: Any, access: int) -> None:
        self._warps, self._element = warp_count(block, warp, partitions), element_type(element)
        self.ThreadblockShape = block
        """The block's tile."""
        self.WarpShape = warp
        """A warp's tile."""
        self.kPartitionsK = self._warps.kK
        """Warps that share each tile along K."""
        self.kElementsPerAccess = at_least(1, ElementsPerAccess=access)[0]
        """Neighbours that one access moves."""
        self._sizes = self._warps.kCount * WARP_SIZE, self.kElementsPerAccess, self._element.bits

    def _steps(self, rows: int) -> int:
        """How many times `rows` goes into the height of a warp's tile."""
        divides = rows > 0 and self.WarpShape.kM % rows == 0
        static_assert(divides, f"the warp's tile must be a multiple of {rows} high", WarpShape=self.WarpShape)
        return self.WarpShape.kM // rows

    def _by_warps(self, rows: int) -> OutputTileOptimalThreadMap:
        """The map for warps that give `rows` neighbouring rows in an iteration. Each is a group."""
        steps = self._steps(rows)
        shape = OutputTileShape(self.ThreadblockShape.kN, rows, self._warps.kM, 1, 1)
        return OutputTileOptimalThreadMap(shape, OutputTileShape(1, steps, 1, 1, steps), *self._sizes)

    def _by_groups(self, rows: int, groups: int, steps: int) -> OutputTileOptimalThreadMap:
        """The map for warps that give `groups` runs of `rows`, `steps` runs apart. Each is a cluster."""
        laps = self._steps(rows * groups * steps)
        shape = OutputTileShape(self.ThreadblockShape.kN, rows, groups, self._warps.kM, 1)
        return OutputTileOptimalThreadMap(
            shape, OutputTileShape(1, steps, laps, 1, steps * laps), *self._sizes
        )


class WithElement(DefaultThreadMap):
    @property
    def Element(self) -> Any:
        """The output's type."""
        return self._element


class DefaultThreadMapSimt(WithElement):
    """The output map for SIMT warps, which give one row from each row of lanes in an iteration.

    Args:
        ThreadblockShape: The block's tile, a `GemmShape`.
        WarpShape: A warp's tile.
        MmaSimtPolicy: How a warp's lanes share its tile, a ``gemm.warp.MmaSimtPolicy``.
        PartitionsK: Warps that share each tile along K.
        Element: The output's type.
        ElementsPerAccess: Neighbours in a row that one access moves.
    """

    def __init__(
        self,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        MmaSimtPolicy: Any,
        PartitionsK: int,
        Element: Any,
        ElementsPerAccess: int,
    ) -> None:
        super().__init__(ThreadblockShape, WarpShape, PartitionsK, Element, ElementsPerAccess)
        self._arguments = (
            ThreadblockShape,
            WarpShape,
            MmaSimtPolicy,
            PartitionsK,
            self._element,
            ElementsPerAccess,
        )
        self.MmaSimtPolicy = MmaSimtPolicy
        """How a warp's lanes share its tile."""
        self.Type = self._by_groups(1, MmaSimtPolicy.WarpShape.kRow, MmaSimtPolicy.LaneMmaShape.kM)
        """The map: a group for each row of lanes, and a cluster for each row of warps."""


class DefaultThreadMapTensorOp(WithElement):
    """The output map for warps of ``mma.sync``, which give eight neighbouring rows in an iteration.

    Args:
        ThreadblockShape: The block's tile, a `GemmShape`.
        WarpShape: A warp's tile.
        PartitionsK: Warps that share each tile along K.
        Element: The output's type.
        ElementsPerAccess: Neighbours in a row that one access moves.
    """

    def __init__(
        self,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        PartitionsK: int,
        Element: Any,
        ElementsPerAccess: int,
    ) -> None:
        super().__init__(ThreadblockShape, WarpShape, PartitionsK, Element, ElementsPerAccess)
        self._arguments = ThreadblockShape, WarpShape, PartitionsK, self._element, ElementsPerAccess
        self.Type = self._by_warps(_TENSOR_OP_ROWS)
        """The map: a group of eight rows for each row of warps."""


class DefaultThreadMapWmmaTensorOp(WithElement):
    """The output map for WMMA warps, which give one row of fragments in an iteration.

    Args:
        ThreadblockShape: The block's tile, a `GemmShape`.
        WarpShape: A warp's tile.
        InstructionShape: One WMMA.
        PartitionsK: Warps that share each tile along K.
        Element: The output's type.
        ElementsPerAccess: Neighbours in a row that one access moves.
    """

    def __init__(
        self,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        PartitionsK: int,
        Element: Any,
        ElementsPerAccess: int,
    ) -> None:
        super().__init__(ThreadblockShape, WarpShape, PartitionsK, Element, ElementsPerAccess)
        self._arguments = (
            ThreadblockShape,
            WarpShape,
            InstructionShape,
            PartitionsK,
            self._element,
            ElementsPerAccess,
        )
        self.InstructionShape = InstructionShape
        """One WMMA."""
        self.Type = self._by_warps(InstructionShape.kM)
        """The map: a group as high as a fragment for each row of warps."""


class DefaultThreadMapVoltaTensorOp(DefaultThreadMap):
    """The output map for Volta's warps, which give every other run of four rows out of 32 in an iteration.

    Args:
        ThreadblockShape: The block's tile, a `GemmShape`.
        WarpShape: A warp's tile.
        PartitionsK: Warps that share each tile along K.
        ElementOutput: The output's type.
        ElementsPerAccess: Neighbours in a row that one access moves.
        ElementAccumulator: ``half_t`` or ``float32``. The map is the same for both.
    """

    def __init__(
        self,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        PartitionsK: int,
        ElementOutput: Any,
        ElementsPerAccess: int,
        ElementAccumulator: Any,
    ) -> None:
        super().__init__(ThreadblockShape, WarpShape, PartitionsK, ElementOutput, ElementsPerAccess)
        accumulator = VoltaTensorOpPolicy(WarpShape, VOLTA_TILE, ElementAccumulator, RowMajor).ElementC
        self._arguments = (
            ThreadblockShape,
            WarpShape,
            PartitionsK,
            self._element,
            ElementsPerAccess,
            accumulator,
        )
        self.ElementOutput = self._element
        """The output's type."""
        self.ElementAccumulator = accumulator
        """The accumulators' type."""
        self.Type = self._by_groups(rows=4, groups=4, steps=2)
        """The map: a group for each run of four rows, and a cluster for each row of warps."""


class DefaultInterleavedThreadMapTensorOp(WithElement):
    """The output map for an interleaved layout: a warp writes eight rows of a group of columns at once.

    Args:
        ThreadblockShape: The block's tile, a `GemmShape`.
        WarpShape: A warp's tile.
        PartitionsK: It must be 1, since nothing adds the sums of different warps.
        Element: The output's type.
        ElementsPerAccess: A quarter of `InterleavedK`, since four lanes share a row.
        InterleavedK: Columns in a group.
    """

    def __init__(
        self,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        PartitionsK: int,
        Element: Any,
        ElementsPerAccess: int,
        InterleavedK: int,
    ) -> None:
        super().__init__(ThreadblockShape, WarpShape, PartitionsK, Element, ElementsPerAccess)
        (group,) = at_least(1, InterleavedK=InterleavedK)
        static_assert(
            PartitionsK == 1, "an interleaved output needs PartitionsK of 1", PartitionsK=PartitionsK
        )
        static_assert(
            WARP_SIZE * ElementsPerAccess == _TENSOR_OP_ROWS * group and WarpShape.kN % group == 0,
            "a group of columns must be four accesses wide, and divide the warp's tile",
            InterleavedK=group,
            ElementsPerAccess=ElementsPerAccess,
            WarpShape=WarpShape,
        )
        self._arguments = ThreadblockShape, WarpShape, PartitionsK, self._element, ElementsPerAccess, group
        self.kInterleavedK = group
        """Columns in a group."""
        warps = PitchLinearShape(self._warps.kM, self._warps.kN)
        accesses = PitchLinearShape(self._steps(_TENSOR_OP_ROWS), WarpShape.kN // group)
        self.Type = InterleavedOutputTileThreadMap(warps, accesses, *self._sizes)
        """The map, in which each warp writes its own tile."""
