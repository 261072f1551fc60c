"""The parts of a main loop that CUTLASS chooses for given shapes, types and layouts."""

from __future__ import annotations

from typing import Any

from ...core import arch
from ...core.elements import element_type, int4b_t, int8_t, uint4b_t, uint8_t
from ...core.instantiation import at_least, of_kind
from ...core.shapes import GemmShape
from ...core.template import TypeValue, static_assert
from . import _mma_base
from ._cores import derive


class DefaultMmaCore(TypeValue[Any]):
    """Chooses how A and B reach the warps: the thread maps, the layouts in shared memory, and the product.

    The operator class and the instruction select the kind of core, and each kind has some members of its own.

    ============================== ==================================== =====================================
    Core                           Threads load                         Shared memory
    ============================== ==================================== =====================================
    SIMT, 1x1x1                    One element each, in order           Contiguous along M and N
    SIMT, 1x1x4, for ``int8_t``    4 by 4 elements each                 The same, with 4 of K interleaved
    Tensor op, 8x8x4               128 bits each, a patch for each warp Volta's swizzled layouts
    Tensor op, other instructions  128 bits each, a patch for each warp Turing's swizzled layouts
    WMMA                           128 bits each, in order              As in global memory, padded
    ============================== ==================================== =====================================

    Args:
        Shape: The block's tile and its step over K.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        ElementA: The type of A.
        LayoutA: `RowMajor` or `ColumnMajor`; for Turing's tensor cores, also ``ColumnMajorInterleaved(n)``.
        ElementB: The type of B.
        LayoutB: `RowMajor` or `ColumnMajor`; with an interleaved A, ``RowMajorInterleaved(n)``.
        ElementC: The type of the accumulators.
        LayoutC: Their matrix's layout.
        OperatorClass: Which unit multiplies.
        Stages: Steps over K that shared memory holds at once: 2, or for WMMA any number.
        Operator: The inner operation. By default it saturates for 8-bit and 4-bit integers on tensor cores.
        AccumulatorsInRowMajor: Whether a warp keeps its instructions' sums row by row. Interleaved only.
    """

    SmemLayoutA: Any
    """How A lies in shared memory."""
    SmemLayoutB: Any
    """How B lies in shared memory."""
    IteratorThreadMapA: Any
    """Which thread loads which part of A's tile from global memory."""
    IteratorThreadMapB: Any
    """Which thread loads which part of B's tile from global memory."""
    SmemThreadMapA: Any
    """`IteratorThreadMapA` in the axes of shared memory. It exists if they differ from global memory's."""
    SmemThreadMapB: Any
    """`IteratorThreadMapB` in the axes of shared memory. It exists if they differ from global memory's."""
    SmemIteratorA: Any
    """What stores a tile of A in shared memory."""
    SmemIteratorB: Any
    """What stores a tile of B in shared memory."""
    Policy: Any
    """The policy of the warp's product: how its lanes are arranged, or which instruction it runs."""
    MmaPolicy: _mma_base.MmaPolicy
    """The warp's product and the padding of shared memory, as a main loop takes them."""
    kElementsPerAccess: int
    """Elements that a thread loads at once."""

    MmaWarpSimt: Any
    """One warp's product, in a SIMT core."""
    WarpMma: Any
    """Another name for `MmaWarpSimt`, in the core that transposes neither factor."""
    PartitionsK: int
    """Warps that share each step over K."""
    WarpNumThreadsM: int
    """Lanes down the warp's tile: 8 if it is taller than wide, else 4."""
    WarpNumThreadsN: int
    """Lanes across the warp's tile."""
    ThreadTileM: int
    """Rows of the output that one thread sums."""
    ThreadTileN: int
    """Columns of the output that one thread sums."""
    LaneLayout: int
    """The interleaving of the lanes' numbers: 2 if a thread has over 4 rows and over 4 columns, else 1."""
    numElementsA: int
    """Elements of A in 128 bits, the widest load from shared memory."""
    numElementsB: int
    """Elements of B in 128 bits."""
    LaneM: int
    """Neighbouring rows that a lane takes in one load of A."""
    LaneN: int
    """Neighbouring columns that a lane takes in one load of B."""
    LaneMmaShape: GemmShape
    """The product of one load of A and one of B."""
    kPaddingM: int
    """Rows to add to A in shared memory, so that the stores that transpose it reach different banks."""
    kPaddingN: int
    """Columns to add to B in shared memory, so that the stores that transpose it reach different banks."""

    MmaTensorOp: Any
    """One warp's product, on tensor cores."""
    kAccessSizeInBits: int
    """Always 128: the bits that a thread moves at once from global to shared memory."""
    kWarpThreadArrangementContiguousA: int
    """Lanes that share a row of a row-major A. Together they cover the step over K."""
    kWarpThreadArrangementStridedA: int
    """Rows of a row-major A that a warp loads at once."""
    kWarpThreadArrangementContiguousB: int
    """Lanes that share a column of a column-major B. Together they cover the step over K."""
    kWarpThreadArrangementStridedB: int
    """Columns of a column-major B that a warp loads at once."""
    kInterleavedK: int
    """Elements of K that are neighbours in interleaved factors."""
    kWarpThreadArrangementContiguous: int
    """Lanes that share one such group of K."""
    kWarpThreadArrangementStrided: int
    """Rows of an interleaved A, or columns of B, that a warp loads at once."""
    kPaddingA: int
    """Elements that a WMMA core adds to each line of A in shared memory: 128 bits' worth."""
    kPaddingB: int
    """Elements that a WMMA core adds to each line of B in shared memory: 128 bits' worth."""

    def __init__(
        self,
        Shape: GemmShape,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        OperatorClass: Any,
        Stages: int = 2,
        Operator: Any = None,
        AccumulatorsInRowMajor: bool = False,
    ) -> None:
        a, b, c = map(element_type, (ElementA, ElementB, ElementC))
        (stages,), row_major_sums = at_least(1, Stages=Stages), bool(AccumulatorsInRowMajor)
        saturates = OperatorClass is arch.OpClassTensorOp and a in (int8_t, uint8_t, int4b_t, uint4b_t)
        self.Shape = Shape
        """The block's tile of the output, and its step over K."""
        self.WarpShape = WarpShape
        """One warp's share of that tile."""
        self.InstructionShape = of_kind(InstructionShape, GemmShape, "InstructionShape")
        """The product that one instruction computes."""
        self.ElementA = a
        """The type of A."""
        self.LayoutA = LayoutA
        """How A lies in global memory."""
        self.ElementB = b
        """The type of B."""
        self.LayoutB = LayoutB
        """How B lies in global memory."""
        self.ElementC = c
        """The type of the accumulators."""
        self.LayoutC = LayoutC
        """The layout of the matrix that the accumulators stand for."""
        self.OperatorClass = OperatorClass
        """Which unit multiplies."""
        self.Operator = Operator or (arch.OpMultiplyAddSaturate if saturates else arch.OpMultiplyAdd)
        """The inner operation on one element of A, one of B and the sum."""
        self.WarpCount = _mma_base.warp_count(Shape, WarpShape)
        """The warps along each axis of `Shape`."""
        self.kWarpSize = arch.WARP_SIZE
        """Always 32: the threads in a warp."""
        self.kThreads = self.WarpCount.kCount * arch.WARP_SIZE
        """Threads in the block."""
        shapes, types = (Shape, WarpShape, InstructionShape), (a, LayoutA, b, LayoutB, c, LayoutC)
        self._arguments = *shapes, *types, OperatorClass, stages, self.Operator, row_major_sums
        static_assert(
            OperatorClass is arch.OpClassWmmaTensorOp
            or (stages == 2 and OperatorClass in (arch.OpClassSimt, arch.OpClassTensorOp)),
            "the core must be OpClassWmmaTensorOp, or have two stages and be OpClassSimt or OpClassTensorOp",
            OperatorClass=OperatorClass,
            Stages=stages,
        )
        static_assert(
            self.kThreads <= arch.MAX_THREADS,
            f"a block has at most {arch.MAX_THREADS} threads",
            kThreads=self.kThreads,
        )
        derive(self, row_major_sums)
