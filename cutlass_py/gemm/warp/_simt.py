"""A warp's product without tensor cores."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...core.arch import OpClassSimt, OpMultiplyAdd
from ...core.elements import int8_t
from ...core.instantiation import at_least
from ...core.layouts import ColumnMajor, RowMajor
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import Object, static_assert
from ...core.threads import Values
from .. import thread
from .._shapes import Operand
from ._iterator import contiguous_axis, whole_steps
from ._mma import WarpMma
from ._simt_iterator import MmaSimtTileIterator


class _MmaSimt(Object):
    _type: ClassVar[MmaSimt]

    def __init__(self) -> None:
        """There is nothing to set."""
        self._mma = self._type.ThreadMma()

    def __call__(self, d: Any, a: Any, b: Any, c: Any, group_idx: int = 0) -> None:
        """Fill `d` with ``a @ b + c`` for one step along K. `d` may be `c`, and `group_idx` is unused.

        No lane needs another's registers, so the fragments may be those of one thread or of any number.
        """
        self._mma(d, a, b, c)


class MmaSimt(WarpMma[_MmaSimt]):
    """A warp's product in which each lane multiplies its own rows of A by its own columns of B.

    A step along K is an outer product: a lane loads m elements of A and n of B, and makes m * n
    multiply-adds with them. With interleaved ``int8_t`` operands a step is 4 deep, and uses ``dp4a``.

    Args:
        Shape: The warp's tile, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: `ColumnMajor`, or ``ColumnMajorInterleaved(4)`` for ``int8_t``.
        ElementB: The type of B's elements.
        LayoutB: `RowMajor`, or ``RowMajorInterleaved(4)`` for ``int8_t``.
        ElementC: The type of the accumulators.
        LayoutC: `RowMajor` or `ColumnMajor`. It also orders a lane's accumulators.
        Policy: A `MmaSimtPolicy`.
        PartitionsK: Warps that share out the block's K.
    """

    _object = _MmaSimt

    OperatorClass = OpClassSimt
    """Says that it uses no tensor cores."""
    ThreadLayoutA = ColumnMajor
    """The order of a lane's elements of A: `LayoutA` without its interleaving."""
    ThreadLayoutB = RowMajor
    """The order of a lane's elements of B: `LayoutB` without its interleaving."""

    def __init__(
        self,
        Shape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Policy: Any,
        PartitionsK: int = 1,
    ) -> None:
        (self._partitions,) = at_least(1, PartitionsK=PartitionsK)
        super().__init__(
            Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Policy, self._partitions
        )
        whole_steps(Shape.kK, Policy.LaneMmaShape.kK, "Shape.kK")
        interleaved = [hasattr(each, "kInterleave") for each in (self.IteratorA, self.IteratorB)]
        self.use_dp4a = all(interleaved) and self.ElementA is self.ElementB is int8_t
        """Whether one instruction multiplies 4 pairs of bytes and adds them up."""
        static_assert(
            self.use_dp4a or not any(interleaved),
            "A and B must both be plain, or both be interleaved int8_t",
            ElementA=self.ElementA,
            LayoutA=LayoutA,
            ElementB=self.ElementB,
            LayoutB=LayoutB,
        )
        self.dp4a_type = int8_t if self.use_dp4a else bool
        """The last template argument of `ThreadMma`: ``int8_t`` selects the form for interleaved operands."""
        held = self.IteratorC.ThreadShape
        self.ThreadMma = thread.Mma(
            GemmShape(held.kRow, held.kColumn, Policy.LaneMmaShape.kK),
            self.ElementA,
            ColumnMajor,
            self.ElementB,
            RowMajor,
            self.ElementC,
            (ColumnMajor, RowMajor)[contiguous_axis(LayoutC)],
            OpMultiplyAdd,
            self.dp4a_type,
        )
        """One lane's part of a step."""

    @property
    def _places(self) -> Values:
        """The row and column of each lane's accumulators: ``(2, lanes, registers)``."""
        return np.array(self.IteratorC._table)

    def _iterators(self) -> tuple[Any, Any, Any]:
        (m, n, k), step = self.Shape.toCoord(), self.Policy.LaneMmaShape.kK
        sharing = self.Policy, self._partitions, k
        return (
            MmaSimtTileIterator(MatrixShape(m, step), Operand.kA, self.ElementA, self.LayoutA, *sharing),
            MmaSimtTileIterator(MatrixShape(step, n), Operand.kB, self.ElementB, self.LayoutB, *sharing),
            MmaSimtTileIterator(MatrixShape(m, n), Operand.kC, self.ElementC, self.LayoutC, self.Policy),
        )
