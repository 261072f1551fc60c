"""A whole main loop from the arguments of a device operator."""

from __future__ import annotations

from typing import Any

from ...core import arch
from ...core.elements import ElementType
from ...core.instantiation import at_least
from ...core.shapes import GemmShape
from ...core.template import TypeValue, static_assert
from ...layout import ColumnMajorInterleaved, RowMajor
from ...transform.threadblock import PredicatedTileIterator, PredicatedTileIterator2dThreadTile
from ._cores import DP4A, Factor, factors
from ._default_mma_core import DefaultMmaCore
from ._main_loops import MmaPipelined, MmaSingleStage


class DefaultMma(TypeValue[Any]):
    """Completes a `DefaultMmaCore` with iterators over global memory, and makes a main loop of it.

    Args:
        ElementA: The type of A.
        LayoutA: How A lies in global memory.
        kAlignmentA: Elements of A in one load.
        ElementB: The type of B.
        LayoutB: How B lies in global memory.
        kAlignmentB: Elements of B in one load.
        ElementAccumulator: The type of the sums.
        LayoutC: `RowMajor`, or for interleaved factors, ``ColumnMajorInterleaved(n)``.
        OperatorClass: Which unit multiplies.
        ArchTag: Changes nothing: the instruction's shape selects the core.
        ThreadblockShape: The block's tile and its step over K.
        WarpShape: One warp's share of it.
        InstructionShape: One instruction's share of that.
        Stages: 2 for `MmaPipelined`; or with WMMA, 1 for `MmaSingleStage`.
        Operator: The inner operation.
        AccumulatorsInRowMajor: True if `LayoutC` is interleaved, and only then.
    """

    InstructionShape: GemmShape
    """1x1x4, a dot product of four bytes. Only that instruction's specialization names it."""
    ElementA: ElementType
    """``int8_t``, the type of A for the 1x1x4 instruction."""
    ElementB: ElementType
    """``int8_t``, the type of B for the 1x1x4 instruction."""
    OperatorClass: Any
    """`OpClassSimt`, which runs the 1x1x4 instruction."""
    transposeA: bool
    """Whether a thread transposes its 4 by 4 bytes of A, so that each word holds four neighbours along K."""
    transposeB: bool
    """Whether a thread transposes its 4 by 4 bytes of B."""

    def __init__(
        self,
        ElementA: Any,
        LayoutA: Any,
        kAlignmentA: int,
        ElementB: Any,
        LayoutB: Any,
        kAlignmentB: int,
        ElementAccumulator: Any,
        LayoutC: Any,
        OperatorClass: Any,
        ArchTag: Any,
        ThreadblockShape: GemmShape,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        Stages: int,
        Operator: Any,
        AccumulatorsInRowMajor: bool = False,
    ) -> None:
        align_a, align_b, stages = at_least(
            1, kAlignmentA=kAlignmentA, kAlignmentB=kAlignmentB, Stages=Stages
        )
        static_assert(stages <= 2, "CUTLASS 2.0's main loops have one stage or two", Stages=stages)
        if is_interleaved := bool(AccumulatorsInRowMajor):
            is_known = LayoutC == ColumnMajorInterleaved(getattr(LayoutC, "kInterleave", 1))
        else:
            is_known = LayoutC is RowMajor or OperatorClass is arch.OpClassWmmaTensorOp
        rule = "LayoutC must be RowMajor, or with AccumulatorsInRowMajor, ColumnMajorInterleaved(n)"
        static_assert(is_known, rule, LayoutC=LayoutC, AccumulatorsInRowMajor=is_interleaved)
        shapes = ThreadblockShape, WarpShape, InstructionShape
        types = ElementA, LayoutA, ElementB, LayoutB, ElementAccumulator, LayoutC
        core = DefaultMmaCore(*shapes, *types, OperatorClass, stages, Operator, is_interleaved)
        a, b = factors(core)
        self._arguments = (
            *(a.element, LayoutA, align_a, b.element, LayoutB, align_b, core.ElementC, LayoutC),
            *(OperatorClass, ArchTag, *shapes, stages, core.Operator, is_interleaved),
        )
        self.MmaCore = core
        """The thread maps, the layouts in shared memory and the warp's product."""
        self.IteratorA = _loader(core, a, core.IteratorThreadMapA, align_a)
        """What loads tiles of A from global memory, stepping along K."""
        self.IteratorB = _loader(core, b, core.IteratorThreadMapB, align_b)
        """What loads tiles of B from global memory, stepping along K."""
        iterators = self.IteratorA, core.SmemIteratorA, self.IteratorB, core.SmemIteratorB
        loop = MmaPipelined if stages == 2 else MmaSingleStage
        self.ThreadblockMma = loop(ThreadblockShape, *iterators, core.ElementC, LayoutC, core.MmaPolicy)
        """The main loop."""
        if InstructionShape == DP4A:
            self.InstructionShape, self.OperatorClass = InstructionShape, OperatorClass
            self.ElementA, self.ElementB = a.element, b.element
            self.transposeA, self.transposeB = not a.is_crosswise, not b.is_crosswise


def _loader(core: DefaultMmaCore, x: Factor, thread_map: Any, alignment: int) -> Any:
    tile = x.shape, x.element, x.layout, x.k_axis, thread_map
    if core.InstructionShape == DP4A:
        return PredicatedTileIterator2dThreadTile(*tile, not x.is_crosswise)
    static_assert(
        alignment == x.vector or not hasattr(core, "kInterleavedK"),
        f"an interleaved factor is loaded {x.vector} elements at a time",
        **{f"kAlignment{x.name}": alignment},
    )
    return PredicatedTileIterator(*tile, alignment)
