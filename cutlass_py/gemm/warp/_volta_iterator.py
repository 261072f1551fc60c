"""Loads the operands of Volta's tensor cores."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.coord import CoordLike
from ...core.overloads import integer
from ...core.pointer import Pointer
from ...core.shapes import Array
from ...core.template import static_assert
from ...core.threads import Values, gather
from ...layout import PitchLinearShape
from .._shapes import Operand
from ._iterator import LANES, NestedPolicy, Table, contiguous_axis, whole_steps
from ._multiplicand import Multiplicand, MultiplicandType

TILE = 32
"""The rows of A, or columns of B, that two instructions interleave."""
_DEPTH = 4
"""The K of an instruction."""


def first_line(operand: Operand) -> Values:
    """For each lane, the first of the 8 rows of A, or columns of B, that its group of 4 lanes holds."""
    return 16 * (LANES // 16) + 8 * (LANES // (4 if operand is Operand.kA else 8) % 2)


class _Iterator(Multiplicand):
    _type: ClassVar[MmaVoltaTensorOpMultiplicandTileIterator]

    def set_kgroup_index(self, k_group: int) -> None:
        """Does nothing. C++ needs it to undo the crosswise swizzle; here the layout does that."""
        integer(k_group, "k_group")

    def _read(self, pointer: Pointer, tiles: CoordLike) -> Values:
        if not self._type._is_crosswise:
            return super()._read(pointer, tiles)
        offsets = self._offsets(self._lanes, tiles)
        first, second = offsets[..., ::2], offsets[..., 1::2]
        if (first ^ second != _DEPTH).any():
            return gather(pointer, offsets, vector=_DEPTH)
        # The swizzle puts a lane's two lines into one vector of 16 bytes, in either order.
        lines = gather(pointer, np.minimum(first, second), vector=2 * _DEPTH)
        pairs = lines.reshape(*lines.shape[:-1], -1, 2, _DEPTH)
        return np.where((first > second)[..., None, None], pairs[..., ::-1, :], pairs).reshape(lines.shape)


class _Policy(NestedPolicy):
    """How one k-group divides into loads from shared memory."""

    kElementsPerAccess: int
    """Elements that a lane loads at once: the k-group of two lines."""
    kContiguousElementsPerLine: int
    """Elements of one line that are neighbours in memory."""

    def __init__(self, _owner: MmaVoltaTensorOpMultiplicandTileIterator) -> None:
        super().__init__(_owner)
        is_crosswise, count = _owner._is_crosswise, _owner._lines // TILE
        counts_across = is_crosswise or _owner.kOperand is Operand.kA
        self.LdsShape = PitchLinearShape(1, TILE) if is_crosswise else PitchLinearShape(TILE, _DEPTH)
        """What one load of the warp covers: 32 lines of one k-group."""
        self.LdsIterations = PitchLinearShape(1, count) if counts_across else PitchLinearShape(count, 1)
        """The loads that a k-group takes."""
        if is_crosswise:
            self.kElementsPerAccess = 2 * _DEPTH
            self.kContiguousElementsPerLine = _DEPTH


class MmaVoltaTensorOpMultiplicandTileIterator(MultiplicandType[_Iterator]):
    """Loads a warp's A or B from shared memory, into the registers where Volta's ``mma.sync`` wants them.

    Volta has no ``ldmatrix``, so each lane loads its own 16 bytes, which serve two instructions. Out of
    every 32 rows of A, or columns of B, a group of 4 lanes takes 8. With a congruous layout each lane has
    one k of all 8. With a crosswise layout it has the whole k-group of two, which lie 4 apart. Two groups
    of lanes need each element, and both load it.

    Args:
        Shape: The warp's tile: a `MatrixShape`, or a `PitchLinearShape` if the layout is pitch-linear.
        Operand: `gemm.Operand.kA` or ``kB``.
        Element: A type of 16 bits.
        Layout: `VoltaTensorOpMultiplicandCrosswise`, `VoltaTensorOpMultiplicandCongruous` for A or
            `VoltaTensorOpMultiplicandBCongruous` for B; or the row-major or column-major form of one.
        InstructionShape: This operand's part of one instruction, of the same kind as `Shape`.
        OpDelta: Must be 1.
        Threads: Must be 32.
    """

    _object, _crosswise_member = _Iterator, "kKBlock"
    _vector = 2 * _DEPTH

    kKBlock: int
    """The K of the block's tile, as the layout has it."""
    Policy: _Policy
    """How one k-group divides into loads from shared memory."""
    Base: MmaVoltaTensorOpMultiplicandTileIterator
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
    ) -> None:
        super().__init__(Shape, Operand, Element, Layout, InstructionShape, OpDelta, Threads)
        self._check_swizzle()
        static_assert(self.Element.bits == 16, "Element must have 16 bits", Element=self.Element)
        static_assert(
            self._depth == _DEPTH, "an instruction's K must be 4", InstructionShape=InstructionShape
        )
        whole_steps(self._lines, TILE, "the tile's M or N")
        self._check_vectors(contiguous_axis(Layout), _DEPTH if self._is_crosswise else self._vector)
        self.Fragment = Array(self.Element, 2 * Shape.kCount // WARP_SIZE)
        """One lane's registers. There is room for the warp's whole K, but a load fills only one k-group."""
        if self._is_crosswise:
            self.kKBlock = self._swizzle.kKBlock
        if not self._is_matrix:
            self.Policy = _Policy(self)
        elif self._swizzle is not Layout:
            self.Base = self._pitch_linear()

    def _coordinates(self) -> Table:
        first = first_line(self.kOperand) + np.arange(0, self._lines, TILE)
        if not self._is_crosswise:
            return self._by_axis(first, LANES % 4)
        return self._by_axis(((first + LANES % 4)[..., None] + [0, 4]).reshape(WARP_SIZE, -1), 0)
