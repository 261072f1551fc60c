"""Loads the operands of Turing's tensor cores with ``ldmatrix``."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ...arch._ldsm import load_matrices
from ...core.arch import ACCESS_BITS, WARP_SIZE
from ...core.coord import CoordLike
from ...core.instantiation import at_least
from ...core.overloads import integer
from ...core.pointer import Pointer
from ...core.shapes import Array
from ...core.template import static_assert
from ...core.threads import Values
from ...layout import PitchLinearShape
from .._shapes import Operand
from ._iterator import LANES, NestedPolicy, Table, contiguous_axis, whole_steps
from ._multiplicand import Multiplicand, MultiplicandType

_ROWS = 8
"""Rows of 16 bytes in each matrix that ``ldmatrix`` loads."""


class _Iterator(Multiplicand):
    _type: ClassVar[MmaTensorOpMultiplicandTileIterator]

    def decrement(self) -> Self:
        """``--it``: move back by one k-group, and return the iterator.

        Where warps share out K, only a crosswise iterator skips the other warps' parts on the way back.
        """
        kind = self._type
        if kind._is_crosswise:
            parts, self._k_group = divmod(self._k_group - 1, kind._groups)
            self._move(kind._step, parts * kind._groups * (kind._partitions - 1))
        return super().decrement()

    def set_kgroup_index(self, k_group: int) -> None:
        """Tell a crosswise iterator which of its warp's k-groups it is at. It does not move.

        That decides when `increment` skips the other warps' parts of K. Other iterators count for themselves.
        """
        if self._type._is_crosswise:
            self._k_group = integer(k_group, "k_group") % self._type._groups

    def _read(self, pointer: Pointer, tiles: CoordLike) -> Values:
        kind, lanes = self._type, self._lanes
        if kind.Element.kind == "complex":
            return super()._read(pointer, tiles)
        # A lane's registers come from addresses that other lanes give, so even one lane needs its warp.
        offsets = self._offsets(self._whole_warps("ldmatrix"), tiles)
        values = load_matrices(pointer, offsets, kind._matrices, transposes=not kind._is_crosswise)
        return values if lanes.ndim else values[lanes]


class _Policy(NestedPolicy):
    """How one k-group divides into ``ldmatrix`` instructions."""

    def __init__(self, _owner: MmaTensorOpMultiplicandTileIterator) -> None:
        super().__init__(_owner)
        matrices, count = _owner._matrices, _owner._lines // (_ROWS * _owner._matrices)
        shape = PitchLinearShape(*_owner._by_axis(matrices, 1))
        self.kLdsmOpOuter = _owner._vector
        """Elements in a row of one matrix: 16 bytes of them."""
        self.kLdsmOpInner = _ROWS
        """Rows in one matrix."""
        self.LdsmShapeContiguous = shape.kContiguous
        """The matrices of one instruction, along memory."""
        self.LdsmShapeStrided = shape.kStrided
        """The matrices of one instruction, across memory."""
        self.LdsmShape = shape
        """Those two as a shape. The matrices lie along M or N."""
        self.LdsmIterations = PitchLinearShape(*_owner._by_axis(count, 1))
        """The instructions of one load."""
        self.kGroupsPerTile = _owner._groups * (_owner._partitions if _owner._is_crosswise else 1)
        """The k-groups in the layout's `kCrosswise` if it has one, and otherwise in the warp's tile."""


class MmaTensorOpMultiplicandTileIterator(MultiplicandType[_Iterator]):
    """Loads a warp's A or B from shared memory, into the registers where Turing's ``mma.sync`` wants them.

    It uses ``ldmatrix``, in which each lane gives the address of a row of 16 bytes and gets pieces of other
    lanes' rows. For each 8 rows of A or columns of B, lane ``4 * r + q`` ends up with quarter ``q`` of the
    k-group in line ``r``. The addresses come from the layout, so a layout without the swizzle loads the
    same fragments, with bank conflicts.

    A complex operand has a plain layout, and an instruction that takes one element from each lane.

    Args:
        Shape: The warp's tile: a `MatrixShape`, or a `PitchLinearShape` if the layout is pitch-linear.
        Operand: `gemm.Operand.kA` or ``kB``.
        Element: The type of an element. A congruous layout needs 16 bits, which ``ldmatrix`` can transpose.
        Layout: `TensorOpMultiplicandCrosswise` or `TensorOpMultiplicandCongruous`, or the row-major or
            column-major form of one. For complex elements, `RowMajor` or `ColumnMajor`.
        InstructionShape: This operand's part of one instruction, of the same kind as `Shape`.
        OpDelta: Must be 1.
        Threads: Must be 32.
        PartitionsK: Warps that share out the block's K.
    """

    _object, _crosswise_member = _Iterator, "kCrosswise"

    kCrosswise: int
    """The K that the layout keeps together: that of the block's tile."""
    kPartitionsK: int
    """Warps that share out the block's K."""
    Policy: _Policy
    """How one k-group divides into ``ldmatrix`` instructions."""
    Base: MmaTensorOpMultiplicandTileIterator
    """The same iterator, addressed as (contiguous, strided)."""

    def __init__(
        self,
        Shape: Any,
        Operand: Operand,
        Element: Any,
        Layout: Any,
        InstructionShape: Any,
        OpDelta: int,
        Threads: int,
        PartitionsK: int = 1,
    ) -> None:
        super().__init__(Shape, Operand, Element, Layout, InstructionShape, OpDelta, Threads)
        (self._partitions,) = at_least(1, PartitionsK=PartitionsK)
        self._arguments += (self._partitions,)
        self._groups, self._matrices = (
            self._k_groups,
            min(4, whole_steps(self._lines, _ROWS, "the tile's M or N")),
        )
        if self.Element.kind == "complex":
            static_assert(
                self._depth == 4, "a complex instruction's K must be 4", InstructionShape=InstructionShape
            )
        else:
            self._check_ldmatrix()
        self.Fragment = Array(self.Element, Shape.kCount // WARP_SIZE)
        """One lane's registers. There is room for the warp's whole K, but a load fills only one k-group."""
        if self._is_crosswise:
            self.kCrosswise = self._swizzle.kCrosswise
            self._groups = whole_steps(self.kCrosswise, self._depth * self._partitions, "kCrosswise")
        if not self._is_matrix:
            self.kPartitionsK = self._partitions
            self.Policy = _Policy(self)
        elif self._swizzle is not Layout:
            self.Base = self._pitch_linear()

    def _check_ldmatrix(self) -> None:
        self._check_swizzle()
        self._vector = ACCESS_BITS // self.Element.bits
        is_transposable = self._is_crosswise or self.Element.bits == 16
        static_assert(is_transposable, "a congruous layout needs elements of 16 bits", Element=self.Element)
        static_assert(
            self._depth == self._vector == getattr(self.Layout, "kElementsPerAccess", None),
            "an instruction's K and the layout's vectors must both be 16 bytes",
            InstructionShape=self.InstructionShape,
            Layout=self.Layout,
        )
        if not (self._is_crosswise and self._matrices < 3):
            whole_steps(self._lines, 4 * _ROWS, "the tile's M or N")
        self._check_vectors(contiguous_axis(self.Layout), self._vector)

    def _coordinates(self) -> Table:
        if self.Element.kind == "complex":
            return self._by_axis(np.arange(0, self._lines, _ROWS) + LANES // 4, LANES % 4)
        span = _ROWS * self._matrices
        first, row = np.arange(0, self._lines, span) + LANES % span // _ROWS * _ROWS, LANES % _ROWS
        return self._by_axis(first + row, 0) if self._is_crosswise else self._by_axis(first, row)
