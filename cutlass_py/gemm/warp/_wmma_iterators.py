"""Moves a warp's WMMA fragments to and from memory."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np

from ...core.arch import ACCESS_BITS, WARP_SIZE
from ...core.coord import CoordLike
from ...core.instantiation import of_kind
from ...core.layouts import ColumnMajor, RowMajor
from ...core.pointer import Pointer
from ...core.shapes import Array, MatrixShape
from ...core.template import static_assert
from ...core.threads import Values, fragment, gather, scatter
from ...core.wmma import WmmaFragment, WmmaFragmentArray
from .._shapes import Operand
from ._iterator import LANES, IteratorType, Table, TensorOpIterator, whole_steps
from ._multiplicand import check_multiplicand


def matrices(
    frag: Any, kind: WmmaFragmentArray, warps: tuple[int, ...], name: str, *, writes: bool = False
) -> Values:
    """The argument `name`: the fragments `kind` of each warp. `warps` is empty for a single one."""
    rows, columns = kind.Element._extent
    return fragment(
        frag, Array(kind.Element.element_type, columns), (*warps, kind.kElements, rows), name, writes=writes
    )


class _Iterator(TensorOpIterator):
    _type: ClassVar[_IteratorType]

    def load(self, frag: Any) -> None:
        """Fill `frag`: ``(fragments, rows, columns)`` for one warp, with a leading axis of warps for more."""
        self._load(frag, 0)

    def store(self, frag: Any) -> None:
        """Write `frag` to where `load` would find it."""
        self._store(frag, 0)

    def set_kgroup_index(self, k_group: int) -> None:
        """Does nothing. It lets one main loop serve the iterators that must be told their step along K."""

    def _fragment(self, frag: Any, *, writes: bool) -> Values:
        """A view of `frag` whose last axis runs along memory."""
        warps = self._whole_warps("a WMMA").size // WARP_SIZE
        held = matrices(frag, self._type.Fragment, (warps,) * (warps > 1), "frag", writes=writes)
        return held if self._type.Layout is RowMajor else held.swapaxes(-1, -2)

    def _aligned_offsets(self, pointer: Pointer) -> Values:
        for each in (pointer.offset, *self._origin):
            if np.ndim(each) and np.ptp(np.reshape(each, (-1, WARP_SIZE)), axis=1).any():
                raise ValueError("a WMMA takes one address, so a warp's lanes must all be at one place")
        offsets, stride = self._offsets(self._whole_warps("a WMMA")), self._ref.stride(0)
        corners = (pointer.offset + offsets[:, 0])[::WARP_SIZE]
        if (np.append(corners, stride) * pointer.element.bits % ACCESS_BITS).any():
            raise ValueError(
                f"WMMA needs a start and a stride aligned to 16 bytes, but the tiles start at elements "
                f"{corners.tolist()} of their array and have a stride of {stride} {pointer.element}"
            )
        return offsets

    def _read(self, pointer: Pointer, tiles: CoordLike) -> Values:
        kind = self._type
        values = gather(pointer, self._aligned_offsets(pointer), vector=kind._vector)
        by_fragment = values.reshape(
            len(values) // WARP_SIZE, WARP_SIZE, kind.Fragment.kElements, -1
        ).swapaxes(1, 2)
        return by_fragment.reshape(-1, kind.Fragment.kElements, *kind._in_memory)

    def _write(self, pointer: Pointer, held: Values) -> None:
        kind, offsets = self._type, self._aligned_offsets(pointer)
        by_lane = held.reshape(len(offsets) // WARP_SIZE, kind.Fragment.kElements, WARP_SIZE, -1).swapaxes(
            1, 2
        )
        scatter(pointer, offsets, by_lane.reshape(len(offsets), -1), vector=kind._vector)


class _Multiplicand(_Iterator):
    def load_with_byte_offset(self, frag: Any, byte_offset: Any) -> None:
        """`load`, from `byte_offset` bytes further on in memory."""
        self._load(frag, self._from_bytes(byte_offset))

    def store_with_byte_offset(self, frag: Any, byte_offset: Any) -> None:
        """`store`, `byte_offset` bytes further on in memory."""
        self._store(frag, self._from_bytes(byte_offset))


class _Accumulators(_Iterator):
    def increment(self) -> Self:
        """``++it``: move down by one tile, and return the iterator."""
        return super().increment()

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory."""
        self._load(frag, pointer_offset)

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`store`, `pointer_offset` elements further on in memory."""
        self._store(frag, pointer_offset)


class _IteratorType(IteratorType[_Iterator]):
    """WMMA hides which lane moves what. Here each moves a 32nd of a fragment, in memory order."""

    def __init__(self, Shape: MatrixShape, Element: Any, Layout: Any, Policy: Any, operand: Operand) -> None:
        super().__init__(of_kind(Shape, MatrixShape, "Shape"), Element, Layout)
        name, instruction = operand.name[1], Policy.Operator
        held = of_kind(
            getattr(instruction, f"Fragment{name}"), WmmaFragment, f"Policy.Operator.Fragment{name}"
        )
        static_assert(
            Layout in (RowMajor, ColumnMajor), "Layout must be RowMajor or ColumnMajor", Layout=Layout
        )
        static_assert(
            self.Element is held.element_type
            and (operand is Operand.kC or Layout is getattr(instruction, f"Layout{name}")),
            f"Element and Layout must be those of the instruction's {name}",
            Element=self.Element,
            Layout=Layout,
            Operator=instruction,
        )
        rows, columns = held._extent
        down, across = (
            whole_steps(Shape.kRow, rows, "Shape.kRow"),
            whole_steps(Shape.kColumn, columns, "Shape.kColumn"),
        )
        count = MatrixShape(1 if operand is Operand.kB else down, 1 if operand is Operand.kA else across)
        self.Policy = Policy
        """Names the instruction."""
        self.WmmaShape = MatrixShape(rows, columns)
        """One fragment."""
        self.WmmaDataType = self.Element
        """`Element` as WMMA names it. In Python the two are one."""
        self.Iterations = count
        """The fragments that one load covers, down and across."""
        self.Fragment = WmmaFragmentArray(held, count.kCount)
        """Those fragments, row by row."""
        self._tile = count.kRow * rows, count.kColumn * columns
        self._step = (0, 1) if operand is Operand.kA else (1, 0)
        self._in_memory = (rows, columns) if Layout is RowMajor else (columns, rows)
        self._vector = math.gcd(
            rows * columns // WARP_SIZE, self._in_memory[1], ACCESS_BITS // self.Element.bits
        )

    def _coordinates(self) -> Table:
        shape, count, share = self.WmmaShape, self.Iterations, self.WmmaShape.kCount // WARP_SIZE
        down, across, access = np.indices((count.kRow, count.kColumn, share // self._vector)).reshape(3, -1)
        line, along = np.divmod(LANES * share + access * self._vector, self._in_memory[1])
        row, column = (line, along) if self.Layout is RowMajor else (along, line)
        return down * shape.kRow + row, across * shape.kColumn + column


class MmaTensorOpWmmaMultiplicandTileIterator(_IteratorType):
    """Loads one k-group of a warp's A or B as WMMA fragments, each a whole matrix.

    Args:
        Shape: The warp's tile, a `MatrixShape`.
        Operand: `gemm.Operand.kA` or ``kB``.
        Element: The type of an element.
        Layout: `RowMajor` or `ColumnMajor`. The start and the stride must be multiples of 16 bytes.
        OpDelta: Must be 1.
        Threads: Must be 32.
        Policy: A `MmaTensorOpPolicy` of an `arch.Wmma`.
    """

    _object = _Multiplicand

    def __init__(
        self,
        Shape: MatrixShape,
        Operand: Operand,
        Element: Any,
        Layout: Any,
        OpDelta: int,
        Threads: int,
        Policy: Any,
    ) -> None:
        check_multiplicand(Operand, OpDelta, Threads)
        super().__init__(Shape, Element, Layout, Policy, Operand)
        self._arguments = Shape, Operand, self.Element, Layout, 1, WARP_SIZE, Policy
        self.kOperand = Operand
        """Which matrix it loads."""
        self.kOpDelta = 1
        """Always 1: a warp's fragments are neighbours."""


class MmaTensorOpWmmaAccumulatorTileIterator(_IteratorType):
    """Moves all of a warp's WMMA accumulators to or from a matrix.

    Args:
        Shape: The warp's tile, a `MatrixShape`.
        Element: The type of an accumulator.
        Layout: `RowMajor` or `ColumnMajor`. The start and the stride must be multiples of 16 bytes.
        OpDelta: A `MatrixShape`, which is ignored.
        Policy: A `MmaTensorOpPolicy` of an `arch.Wmma`.
    """

    _object = _Accumulators

    kThreads = WARP_SIZE
    """The threads that share a tile."""

    def __init__(
        self, Shape: MatrixShape, Element: Any, Layout: Any, OpDelta: MatrixShape, Policy: Any
    ) -> None:
        super().__init__(Shape, Element, Layout, Policy, Operand.kC)
        self._arguments = Shape, self.Element, Layout, of_kind(OpDelta, MatrixShape, "OpDelta"), Policy
        self.OpDelta = OpDelta
        """The template argument, which is ignored."""
