"""A warp's product through CUDA's portable WMMA interface."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ... import arch
from ...core.arch import WARP_SIZE, OpMultiplyAdd
from ...core.instantiation import at_least
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import Object, TypeValue
from ...core.threads import Values
from .._shapes import Operand
from ._tensor_op import MmaTensorOpPolicy, TensorOp
from ._wmma_iterators import (
    MmaTensorOpWmmaAccumulatorTileIterator,
    MmaTensorOpWmmaMultiplicandTileIterator,
    matrices,
)


class _Wmma(Object):
    _type: ClassVar[MmaTensorOpWmma]

    def __init__(self) -> None:
        """There is nothing to set."""
        self.wmma = self._type.Policy.Operator()
        """The instruction."""

    def __call__(self, D: Any, A: Any, B: Any, C: Any, partitionN_idx: int = 0) -> None:
        """Fill `D` with ``A @ B + C`` for one k-group. `D` may be `C`.

        Each has the shape ``(fragments, rows, columns)`` for one warp, with a leading axis of warps for more.
        Where N is partitioned, only part `partitionN_idx` is computed, and the others are copied from `C`.
        """
        kind, warps = self._type, np.shape(C)[:-3]
        matrices(A, kind.FragmentA, warps, "A")
        matrices(B, kind.FragmentB, warps, "B")
        matrices(C, kind.FragmentC, warps, "C")
        matrices(D, kind.FragmentC, warps, "D", writes=True)
        in_c, in_a, in_b = kind._instructions(partitionN_idx)
        sums = C.take(in_c, axis=-3)
        self.wmma(sums, A.take(in_a, axis=-3), B.take(in_b, axis=-3), sums)
        D[...] = C
        D[..., in_c, :, :] = sums


class MmaTensorOpWmma(TensorOp[_Wmma]):
    """A warp's product as a grid of WMMA instructions. It needs no swizzle, and runs on any tensor core.

    Args:
        Shape: The warp's tile, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: `RowMajor` or `ColumnMajor`.
        ElementB: The type of B's elements.
        LayoutB: `RowMajor` or `ColumnMajor`.
        ElementC: The type of the accumulators.
        LayoutC: The layout that `IteratorC` takes.
        Policy: A `MmaTensorOpPolicy` of an `arch.Wmma`.
        PartitionsK: Warps that share out the block's K. The iterators do not skip the others' parts.
        PartitionsN: Parts into which N is cut, of which a call computes one.
    """

    _object = _Wmma
    _places = None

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
        PartitionsN: int = 1,
    ) -> None:
        k_parts, self._partitions_n = at_least(1, PartitionsK=PartitionsK, PartitionsN=PartitionsN)
        self.kPartitionsK = k_parts
        """Warps that share out the block's K."""
        self.kPartitionsN = self._partitions_n
        """Parts into which N is cut."""
        operands = ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC
        super().__init__(Shape, *operands, Policy, k_parts, self._partitions_n)

    def _iterators(self) -> tuple[Any, Any, Any]:
        (m, n, k), policy = self.Shape.toCoord(), self.Policy
        a = MatrixShape(m, k), Operand.kA, self.ElementA, self.LayoutA
        b = MatrixShape(k, n), Operand.kB, self.ElementB, self.LayoutB
        return (
            MmaTensorOpWmmaMultiplicandTileIterator(*a, policy.OpDelta.kRow, WARP_SIZE, policy),
            MmaTensorOpWmmaMultiplicandTileIterator(*b, policy.OpDelta.kRow, WARP_SIZE, policy),
            MmaTensorOpWmmaAccumulatorTileIterator(
                MatrixShape(m, n), self.ElementC, self.LayoutC, policy.OpDelta, policy
            ),
        )

    def _order(self) -> tuple[Values, Values]:
        row, column = np.indices(self._grid).reshape(2, -1)
        return row, column


class DefaultMmaTensorOpWmma(TypeValue[Any]):
    """Chooses the WMMA instruction for these types, and builds the `MmaTensorOpWmma` that uses it.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        InstructionShape: The size of the `arch.Wmma`.
        ElementA: The type of A's elements.
        LayoutA: `RowMajor` or `ColumnMajor`.
        ElementB: The type of B's elements.
        LayoutB: `RowMajor` or `ColumnMajor`.
        ElementC: The type of the accumulators.
        LayoutC: The layout that ``Type.IteratorC`` takes.
        Operator: A tag such as `arch.OpMultiplyAdd`.
        PartitionsK: As in `MmaTensorOpWmma`.
        PartitionsN: As in `MmaTensorOpWmma`.
    """

    def __init__(
        self,
        WarpShape: GemmShape,
        InstructionShape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Operator: Any = OpMultiplyAdd,
        PartitionsK: int = 1,
        PartitionsN: int = 1,
    ) -> None:
        operands = ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC
        self.Policy = MmaTensorOpPolicy(arch.Wmma(InstructionShape, *operands, Operator), MatrixShape(1, 1))
        """Names the instruction."""
        self.Type = MmaTensorOpWmma(WarpShape, *operands, self.Policy, PartitionsK, PartitionsN)
        """The warp's product."""
        self._arguments = (
            WarpShape,
            InstructionShape,
            *self.Type._arguments[1:7],
            Operator,
            *self.Type._arguments[8:],
        )
