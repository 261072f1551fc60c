"""The parts of a kernel that multiplies rows by matrices."""

from __future__ import annotations

from typing import Any

from ...core.elements import element_type
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import TypeValue
from ...transform.threadblock import PredicatedTileIterator
from ..threadblock import GemvBatchedStridedThreadblockDefaultSwizzle
from ..threadblock._gemv import DefaultGemvCore, Gemv


class DefaultGemv(TypeValue[Any]):
    """Chooses the parts of a batched GEMV kernel: its main loop, its iterators and its blocks' order.

    A block makes `IteratorA` and `IteratorB`, runs `ThreadBlockGemv` on them, and stores its accumulators
    with `IteratorCD`.

    Args:
        ThreadBlockShape: What a block does in one step, a `GemmShape` whose M is 1.
        ThreadShape: 1, the columns of one thread, and the elements along K in one access.
        ElementA: The type of A's elements.
        LayoutA: `RowMajor` or `ColumnMajor`.
        ElementB: The type of B's elements.
        LayoutB: `RowMajor` or `ColumnMajor`.
        ElementCD: The type of C's and D's elements.
        LayoutCD: `RowMajor` or `ColumnMajor`.
        ElementAccumulator: The type of the sums; by default `ElementCD`.
    """

    def __init__(
        self,
        ThreadBlockShape: GemmShape,
        ThreadShape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementCD: Any,
        LayoutCD: Any,
        ElementAccumulator: Any = None,
    ) -> None:
        output = element_type(ElementCD)
        sums = output if ElementAccumulator is None else element_type(ElementAccumulator)
        core = DefaultGemvCore(
            ThreadBlockShape, ThreadShape, ElementA, LayoutA, ElementB, LayoutB, sums, LayoutCD
        )
        self._arguments = *core._arguments[:6], output, LayoutCD, sums
        self.ThreadBlockShape = ThreadBlockShape
        """What a block does in one step."""
        self.ThreadShape = ThreadShape
        """1, the columns of one thread, and the elements along K in one access."""
        self.ElementA = core.ElementA
        """The type of A's elements."""
        self.LayoutA = LayoutA
        """The layout of A."""
        self.ElementB = core.ElementB
        """The type of B's elements."""
        self.LayoutB = LayoutB
        """The layout of B."""
        self.ElementAccumulator = sums
        """The type of the sums."""
        self.LayoutAccumulator = LayoutCD
        """The same as `LayoutCD`."""
        self.ElementCD = output
        """The type of C's and D's elements."""
        self.LayoutCD = LayoutCD
        """The layout of C and D."""
        self.Core = core
        """The parts of the main loop."""
        self.ThreadBlockGemv = Gemv(core)
        """The main loop."""
        self.IteratorA = core.IteratorA
        """What reads A from global memory. Make it with the thread id 0."""
        self.IteratorB = core.IteratorB
        """What reads B from global memory."""
        self.IteratorPolicyCD = core.IteratorPolicyC
        """The thread map of C and D, which gives each thread the columns of its accumulators."""
        tile = MatrixShape(1, ThreadBlockShape.kN)
        self.IteratorCD = PredicatedTileIterator(tile, output, LayoutCD, 0, self.IteratorPolicyCD)
        """What reads C and writes D."""
        self.FragmentCD = self.IteratorCD.Fragment
        """A thread's part of C or D."""
        self.ThreadBlockSwizzle = GemvBatchedStridedThreadblockDefaultSwizzle
        """Which columns and which batches each block takes."""
