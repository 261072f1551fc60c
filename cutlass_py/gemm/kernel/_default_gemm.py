"""Whole kernels from the arguments of a device operator."""

from __future__ import annotations

from typing import Any

from ...core import arch
from ...core.blocked_layouts import ColumnMajorInterleaved, RowMajorInterleaved
from ...core.elements import ElementType, element_type, int32_t
from ...core.layouts import RowMajor
from ...core.shapes import GemmShape
from ...core.template import TypeValue, static_assert
from ...epilogue import threadblock as epilogues
from ..threadblock._cores import DP4A, VOLTA
from ..threadblock._default_mma import DefaultMma
from ._gemm import Gemm
from ._gemm_splitk_parallel import GemmSplitKParallel


class DefaultGemm(TypeValue[Any]):
    """Chooses a main loop and an epilogue that suit each other, and makes a `Gemm` of them.

    The arguments are a device operator's. CUTLASS 2.0 has kernels for `OpClassSimt`, for
    `OpClassWmmaTensorOp`, and for `OpClassTensorOp` on `Sm70` (the 8x8x4 instruction) and `Sm75`. They write
    rows, so a device operator with a column-major output asks for the transposed product.

    `Sm75` also takes interleaved integers. That kernel skips shared memory on the way out, so a thread writes
    its scattered columns side by side. To undo that, reorder B's columns beforehand, as CUTLASS's
    ``reorder_column`` does: within each group of n, move column ``j`` to
    ``j % (n // 4) // 2 * 8 + j // (n // 4) * 2 + j % 2``.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor`, `ColumnMajor` or ``ColumnMajorInterleaved(n)``.
        kAlignmentA: Elements of A in one load.
        ElementB: The type of B.
        LayoutB: `RowMajor`, `ColumnMajor` or ``RowMajorInterleaved(n)``.
        kAlignmentB: Elements of B in one load.
        ElementC: The type of C and D.
        LayoutC: `RowMajor`, or with interleaved factors, ``ColumnMajorInterleaved(n)``.
        ElementAccumulator: The type of the sums.
        OperatorClass: Which unit multiplies.
        ArchTag: The generation of its tensor cores.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What turns a sum into an output.
        ThreadblockSwizzle: How blocks map to tiles.
        Stages: 2, or with WMMA, 1.
        SplitKSerial: Whether K may be split.
        Operator: The inner operation.
        IsBetaZero: Whether the interleaved epilogue leaves out its loads of C. The others ignore it.
    """

    kPartitionsK: int
    """Warps that share each step over K, in a kernel for tensor cores."""
    kEpilogueElementsPerAccess: int
    """Always 1: the elements that a SIMT epilogue stores at once."""
    LayoutA: Any
    """The layout of A in the interleaved kernel."""
    LayoutB: Any
    """The layout of B in the interleaved kernel."""
    LayoutC: Any
    """The layout of C and D in the interleaved kernel."""
    ElementAccumulator: ElementType
    """``int32_t``, the type of the interleaved kernel's sums."""
    InstructionShape: GemmShape
    """1x1x4, a dot product of four bytes. Only that instruction's specialization names it."""
    ElementA: ElementType
    """``int8_t``, the type of A for the 1x1x4 instruction."""
    ElementB: ElementType
    """``int8_t``, the type of B for the 1x1x4 instruction."""
    OperatorClass: Any
    """`OpClassSimt`, which runs the 1x1x4 instruction."""

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        kAlignmentA: int,
        ElementB: Any,
        LayoutB: Any,
        kAlignmentB: int,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any,
        OperatorClass: Any,
        ArchTag: Any,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        EpilogueOutputOp: Any,
        ThreadblockSwizzle: Any,
        Stages: int,
        SplitKSerial: bool,
        Operator: Any,
        IsBetaZero: bool = False,
    ) -> None:
        a, b, c, total = map(element_type, (ElementA, ElementB, ElementC, ElementAccumulator))
        factors = a, LayoutA, kAlignmentA, b, LayoutB, kAlignmentB
        tiling, op = (OperatorClass, ArchTag, ThreadblockShape, WarpShape, InstructionShape), EpilogueOutputOp
        options = Stages, bool(SplitKSerial), Operator, bool(IsBetaZero)
        self._arguments = *factors, c, LayoutC, total, *tiling, op, ThreadblockSwizzle, *options
        static_assert(
            OperatorClass is not arch.OpClassTensorOp
            or ArchTag is (arch.Sm70 if InstructionShape == VOLTA else arch.Sm75),
            "CUTLASS 2.0's OpClassTensorOp kernels are for Sm70, with the 8x8x4 instruction, and for Sm75",
            ArchTag=ArchTag,
            InstructionShape=InstructionShape,
        )
        static_assert(
            (op.ElementOutput, op.ElementAccumulator) == (c, total),
            "EpilogueOutputOp must take ElementAccumulator and give ElementC",
            EpilogueOutputOp=op,
            ElementC=c,
            ElementAccumulator=total,
        )
        group = _interleaving(LayoutA, LayoutB, LayoutC, total)
        self.Mma = DefaultMma(*factors, total, LayoutC, *tiling, Stages, Operator, group > 0).ThreadblockMma
        """The main loop."""
        parts = ThreadblockShape, self.Mma.Operator
        if OperatorClass is arch.OpClassSimt:
            static_assert(op.kCount == 1, "a SIMT epilogue stores one element at a time", EpilogueOutputOp=op)
            self.kEpilogueElementsPerAccess = 1
            default: Any = epilogues.DefaultEpilogueSimt(*parts, op, 1)
        else:
            self.kPartitionsK = partitions = self.Mma.WarpCount.kK
            if group:
                chooser: Any = epilogues.DefaultInterleavedEpilogueTensorOp
                default = chooser(*parts, partitions, op, 64 // c.bits, group, IsBetaZero)
            else:
                default = _epilogue_chooser(OperatorClass, ArchTag)(*parts, partitions, op, op.kCount)
        self.Epilogue = default.Epilogue
        """What takes the main loop's accumulators to D."""
        self.GemmKernel = Gemm(self.Mma, self.Epilogue, ThreadblockSwizzle, SplitKSerial)
        """The kernel."""
        if group:
            self.LayoutA, self.LayoutB, self.LayoutC, self.ElementAccumulator = (
                LayoutA,
                LayoutB,
                LayoutC,
                total,
            )
        if InstructionShape == DP4A:
            self.InstructionShape, self.OperatorClass = InstructionShape, OperatorClass
            self.ElementA, self.ElementB = a, b


def _interleaving(a: Any, b: Any, c: Any, total: ElementType) -> int:
    """The n of the interleaved kernel's layouts, or 0 for the other kernels."""
    if c is RowMajor:
        return 0
    group = getattr(c, "kInterleave", 1)
    columns, rows = ColumnMajorInterleaved(group), RowMajorInterleaved(group)
    static_assert(
        (a, b, c, total) == (columns, rows, columns, int32_t),
        "LayoutC must be RowMajor, or else A and C must be ColumnMajorInterleaved(n), "
        "B RowMajorInterleaved(n), and the sums int32_t",
        LayoutA=a,
        LayoutB=b,
        LayoutC=c,
        ElementAccumulator=total,
    )
    return group


def _epilogue_chooser(operator_class: Any, arch_tag: Any) -> Any:
    if operator_class is arch.OpClassWmmaTensorOp:
        return epilogues.DefaultEpilogueWmmaTensorOp
    return (
        epilogues.DefaultEpilogueVoltaTensorOp if arch_tag is arch.Sm70 else epilogues.DefaultEpilogueTensorOp
    )


class DefaultGemmSplitKParallel(TypeValue[Any]):
    """Makes a `GemmSplitKParallel` of the parts that `DefaultGemm` chooses for an output of accumulators.

    Args:
        ElementA: The type of A.
        LayoutA: `RowMajor` or `ColumnMajor`.
        kAlignmentA: Elements of A in one load.
        ElementB: The type of B.
        LayoutB: `RowMajor` or `ColumnMajor`.
        kAlignmentB: Elements of B in one load.
        ElementC: Changes nothing: the kernel stores `ElementAccumulator`.
        LayoutC: `RowMajor`.
        ElementAccumulator: The type of the sums.
        OperatorClass: Which unit multiplies.
        ArchTag: The generation of its tensor cores.
        ThreadblockShape: One block's tile.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        EpilogueOutputOp: What a slice's sums pass through: usually a `Convert` that keeps their type.
        ThreadblockSwizzle: How blocks map to tiles and slices.
        Stages: 2, or with WMMA, 1.
        Operator: The inner operation.
    """

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        kAlignmentA: int,
        ElementB: Any,
        LayoutB: Any,
        kAlignmentB: int,
        ElementC: Any,
        LayoutC: Any,
        ElementAccumulator: Any,
        OperatorClass: Any,
        ArchTag: Any,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        EpilogueOutputOp: Any,
        ThreadblockSwizzle: Any,
        Stages: int,
        Operator: Any,
    ) -> None:
        a, b, c, total = map(element_type, (ElementA, ElementB, ElementC, ElementAccumulator))
        factors = a, LayoutA, kAlignmentA, b, LayoutB, kAlignmentB
        tiling = OperatorClass, ArchTag, ThreadblockShape, WarpShape, InstructionShape
        rest = (LayoutC, total, *tiling, EpilogueOutputOp, ThreadblockSwizzle, Stages)
        self._arguments = *factors, c, *rest, Operator
        arguments: tuple[Any, ...] = *factors, total, *rest, False, Operator
        self.Default = DefaultGemm(*arguments)
        """The `DefaultGemm` whose parts it borrows."""
        self.Mma = self.Default.Mma
        """The main loop."""
        self.Epilogue = self.Default.Epilogue
        """What stores a slice's sums."""
        self.GemmKernel = GemmSplitKParallel(self.Mma, self.Epilogue, ThreadblockSwizzle)
        """The kernel."""
