"""A warp's product on the tensor cores of Turing and Volta."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

import numpy as np

from ... import arch
from ...core.arch import WARP_SIZE, OpClassTensorOp, OpMultiplyAdd
from ...core.instantiation import at_least, of_kind
from ...core.layouts import ColumnMajor, RowMajor
from ...core.overloads import integer
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import Object, TypeValue, static_assert
from ...core.threads import Values, fragment
from .._shapes import Operand
from ._accumulators import MmaTensorOpAccumulatorTileIterator, MmaVoltaTensorOpAccumulatorTileIterator
from ._iterator import whole_steps
from ._mma import WarpMma
from ._turing_iterator import MmaTensorOpMultiplicandTileIterator
from ._volta_iterator import TILE, MmaVoltaTensorOpMultiplicandTileIterator

_Object = TypeVar("_Object", bound=Object)


class MmaTensorOpPolicy(TypeValue[Any]):
    """Names the tensor-core instruction that a warp's product is made of.

    Args:
        Operator: An `arch.Mma` or an `arch.Wmma`.
        OpDelta: A `MatrixShape`, usually 1 by 1.
    """

    def __init__(self, Operator: Any, OpDelta: MatrixShape) -> None:
        if not isinstance(getattr(Operator, "Shape", None), GemmShape):
            raise TypeError(f"Operator must be an instruction such as an arch.Mma, not {Operator!r}")
        self._arguments = Operator, of_kind(OpDelta, MatrixShape, "OpDelta")
        self.Operator = Operator
        """The instruction."""
        self.OpDelta = OpDelta
        """Rows and columns from one instruction's tile to the next, in such tiles."""
        self.MmaShape = Operator.Shape
        """The instruction's size. Its K is one step of the main loop."""


class TensorOp(WarpMma[_Object]):
    """A warp's product as a grid of instructions, each on one part of A, one of B and one of C."""

    OperatorClass = OpClassTensorOp
    """Says that it uses tensor cores."""
    kThreadCount = WARP_SIZE
    """The threads that compute it together."""

    _partitions_n = 1

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        step = self.Policy.Operator.Shape
        self._grid = (
            whole_steps(self.Shape.kM, step.kM, "Shape.kM"),
            whole_steps(self.Shape.kN, step.kN, "Shape.kN"),
        )
        if self._grid[1] > self._partitions_n:
            whole_steps(self.Shape.kN, step.kN * self._partitions_n, "Shape.kN")
        static_assert(
            self._real_elements() == tuple(getattr(self.Policy.Operator, f"Element{name}") for name in "ABC"),
            "the instruction must take the elements of A, B and C",
            Operator=self.Policy.Operator,
            Elements=(self.ElementA, self.ElementB, self.ElementC),
        )

    def _real_elements(self) -> tuple[Any, ...]:
        return self.ElementA, self.ElementB, self.ElementC

    def _iterators_from(self, multiplicand: Any, accumulator: Any, *more: int) -> tuple[Any, Any, Any]:
        (m, n, k), step, delta = self.Shape.toCoord(), self.Policy.Operator.Shape, self.Policy.OpDelta
        a = MatrixShape(m, k), Operand.kA, self.ElementA, self.LayoutA, MatrixShape(step.kM, step.kK)
        b = MatrixShape(k, n), Operand.kB, self.ElementB, self.LayoutB, MatrixShape(step.kK, step.kN)
        return (
            multiplicand(*a, delta.kRow, WARP_SIZE, *more),
            multiplicand(*b, delta.kRow, WARP_SIZE, *more),
            accumulator(MatrixShape(m, n), self.ElementC, self.LayoutC, step, delta),
        )

    def _order(self) -> tuple[Values, Values]:
        """The row and column in the grid of each instruction, in the order of their accumulators."""
        column, row = np.indices(self._grid[::-1]).reshape(2, -1)
        return row, column

    @property
    def _places(self) -> Values | None:
        """The row and column of each lane's accumulators: ``(2, lanes, registers)``. WMMA does not say."""
        step, (rows, columns) = self.Policy.Operator.Shape, self._order()
        one = MmaTensorOpAccumulatorTileIterator(
            MatrixShape(step.kM, step.kN), self.ElementC, RowMajor, step, MatrixShape(1, 1)
        )
        corners = np.array([rows * step.kM, columns * step.kN])[:, None, :, None]
        return np.reshape(corners + np.array(one._table)[:, :, None], (2, WARP_SIZE, -1))

    def _instructions(self, partition: int) -> tuple[Values, Values, Values]:
        """The parts of C, A and B that each instruction of a partition of N takes."""
        count, columns = self._partitions_n, self._grid[1]
        if not 0 <= integer(partition, "partitionN_idx") < count:
            raise ValueError(f"partitionN_idx must be from 0 to {count - 1}, but is {partition}")
        first, (row, column) = partition * columns // count, self._order()
        (parts,) = np.nonzero((column >= first) & (column < first + max(columns // count, 1)))
        return parts, row[parts], column[parts]

    def _check_fragments(self, D: Any, A: Any, B: Any, C: Any) -> None:
        threads = fragment(C, self.FragmentC, np.shape(C)[:-1], "C").shape[:-1]
        if len(threads) != 1 or not threads[0] or threads[0] % WARP_SIZE:
            raise ValueError(
                f"whole warps run a tensor core, so C needs 32 lanes or a multiple, not {C.shape}"
            )
        fragment(A, self.FragmentA, threads, "A")
        fragment(B, self.FragmentB, threads, "B")
        fragment(D, self.FragmentC, threads, "D", writes=True)

    def _product(self, mma: Any, A: Values, B: Values, C: Values, partition: int = 0) -> Values:
        """`C` after all the instructions. They are independent, so `mma` takes them as so many more warps."""
        instruction, threads = self.Policy.Operator, len(C)
        in_c, in_a, in_b = self._instructions(partition)

        def parts(frag: Values, kind: Any) -> Values:
            return frag.reshape(threads, -1, kind.kElements).swapaxes(0, 1)

        result = C.copy()
        a, b, c = (
            parts(A, instruction.FragmentA),
            parts(B, instruction.FragmentB),
            parts(result, instruction.FragmentC),
        )
        x, y, z = (each.reshape(len(in_c) * threads, -1) for each in (a[in_a], b[in_b], c[in_c]))
        mma(z, x, y, z)
        c[in_c] = z.reshape(len(in_c), threads, -1)
        return result


class _TensorOp(Object):
    _type: ClassVar[TensorOp[Any]]

    def __init__(self) -> None:
        """There is nothing to set."""
        self.mma = self._type.Policy.Operator()
        """The instruction."""

    def __call__(self, D: Any, A: Any, B: Any, C: Any, partitionN_idx: int = 0) -> None:
        """Fill `D` with ``A @ B + C`` for the k-group at the start of `A` and `B`. `D` may be `C`.

        The fragments have a leading axis of 32 lanes for each warp. Where N is partitioned, only the
        columns of part `partitionN_idx` are computed, and the others are copied from `C`.
        """
        self._type._check_fragments(D, A, B, C)
        D[...] = self._type._product(self.mma, A, B, C, partitionN_idx)


class MmaTensorOp(TensorOp[_TensorOp]):
    """A warp's product on Turing's tensor cores.

    A 64 by 64 tile of halves takes 4 by 8 instructions of 16x8x8 for each step along K. Each part of A serves
    a row of them and each part of B a column, so 12 loaded parts feed 32 instructions.

    Args:
        Shape: The warp's tile, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: `RowMajorTensorOpMultiplicandCrosswise` or `ColumnMajorTensorOpMultiplicandCongruous`.
        ElementB: The type of B's elements.
        LayoutB: `ColumnMajorTensorOpMultiplicandCrosswise` or `RowMajorTensorOpMultiplicandCongruous`.
        ElementC: The type of the accumulators.
        LayoutC: The layout that `IteratorC` takes.
        Policy: A `MmaTensorOpPolicy` of an `arch.Mma`.
        PartitionsK: Warps that share out the block's K.
        AccumulatorsInRowMajor: Order the instructions' accumulators by rows, as the epilogue for an
            interleaved output wants them. `IteratorC` still assumes columns.
        PartitionsN: Parts into which N is cut, of which a call computes one.
    """

    _object = _TensorOp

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
        AccumulatorsInRowMajor: bool = False,
        PartitionsN: int = 1,
    ) -> None:
        k_parts, n_parts = at_least(1, PartitionsK=PartitionsK, PartitionsN=PartitionsN)
        self.kPartitionsK = k_parts
        """Warps that share out the block's K."""
        self.kPartitionsN = n_parts
        """Parts into which N is cut."""
        self._partitions_n, self._by_rows = n_parts, bool(AccumulatorsInRowMajor)
        operands = ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC
        super().__init__(Shape, *operands, Policy, k_parts, self._by_rows, n_parts)
        static_assert(
            hasattr(Policy.Operator.FragmentC, "kElements"), "a WMMA needs MmaTensorOpWmma", Policy=Policy
        )

    def _iterators(self) -> tuple[Any, Any, Any]:
        return self._iterators_from(
            MmaTensorOpMultiplicandTileIterator, MmaTensorOpAccumulatorTileIterator, self.kPartitionsK
        )

    def _order(self) -> tuple[Values, Values]:
        row, column = np.indices(self._grid).reshape(2, -1) if self._by_rows else super()._order()
        return row, column


class DefaultMmaTensorOp(TypeValue[Any]):
    """Chooses Turing's instruction for these types, and builds the `MmaTensorOp` that uses it.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        InstructionShape: The size of the `arch.Mma`.
        ElementA: The type of A's elements.
        LayoutA: The layout of A in shared memory.
        ElementB: The type of B's elements.
        LayoutB: The layout of B in shared memory.
        ElementC: The type of the accumulators.
        LayoutC: The layout that ``Type.IteratorC`` takes.
        Operator: A tag such as `arch.OpMultiplyAdd`.
        PartitionsK: As in `MmaTensorOp`.
        AccumulatorsInRowMajor: As in `MmaTensorOp`.
        PartitionsN: As in `MmaTensorOp`.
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
        AccumulatorsInRowMajor: bool = False,
        PartitionsN: int = 1,
    ) -> None:
        mma = arch.Mma(
            InstructionShape,
            WARP_SIZE,
            ElementA,
            RowMajor,
            ElementB,
            ColumnMajor,
            ElementC,
            RowMajor,
            Operator,
        )
        operands = ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC
        self.Policy = MmaTensorOpPolicy(mma, MatrixShape(1, 1))
        """Names the instruction: row by column whatever the layouts, since ``ldmatrix`` can transpose."""
        self.Type = MmaTensorOp(
            WarpShape, *operands, self.Policy, PartitionsK, AccumulatorsInRowMajor, PartitionsN
        )
        """The warp's product."""
        self._arguments = (
            WarpShape,
            InstructionShape,
            *self.Type._arguments[1:7],
            Operator,
            *self.Type._arguments[8:],
        )


class MmaVoltaTensorOp(TensorOp[_TensorOp]):
    """A warp's product on Volta's tensor cores.

    One instruction is 16x16x4. Four of them interleave in each 32 by 32 block, so that one load of 16 bytes
    gives a lane its operands for two.

    Args:
        Shape: The warp's tile, a `GemmShape` whose M and N are multiples of 32.
        ElementA: ``half_t``.
        LayoutA: `RowMajorVoltaTensorOpMultiplicandCrosswise` or
            `ColumnMajorVoltaTensorOpMultiplicandCongruous`.
        ElementB: ``half_t``.
        LayoutB: `ColumnMajorVoltaTensorOpMultiplicandCrosswise` or
            `RowMajorVoltaTensorOpMultiplicandBCongruous`.
        ElementC: ``half_t`` or ``float32``.
        LayoutC: The layout that `IteratorC` takes.
        Policy: A `MmaTensorOpPolicy` of the 16x16x4 `arch.Mma` whose layouts are those of A and B.
    """

    _object = _TensorOp

    InterleavedTileShape = GemmShape(TILE, TILE, 4)
    """The block that four instructions cover."""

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
    ) -> None:
        super().__init__(Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Policy)
        a = RowMajor if self.IteratorA._is_crosswise else ColumnMajor
        b = ColumnMajor if self.IteratorB._is_crosswise else RowMajor
        static_assert(
            (a, b) == (Policy.Operator.LayoutA, Policy.Operator.LayoutB),
            f"Volta cannot transpose as it loads, so the instruction must take A as {a} and B as {b}",
            Operator=Policy.Operator,
        )

    def _iterators(self) -> tuple[Any, Any, Any]:
        return self._iterators_from(
            MmaVoltaTensorOpMultiplicandTileIterator, MmaVoltaTensorOpAccumulatorTileIterator
        )

    @property
    def _places(self) -> Values:
        return np.array(self.IteratorC._table)

    def _order(self) -> tuple[Values, Values]:
        rows, columns = self._grid
        across, down, n, m = np.indices((columns // 2, rows // 2, 2, 2)).reshape(4, -1)
        return 2 * down + m, 2 * across + n
