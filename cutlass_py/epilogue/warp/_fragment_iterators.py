"""Iterators that pick, from a lane's accumulators, those of each iteration of the epilogue."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ...core.elements import complex64, complex128, element_type, float32, float64
from ...core.instantiation import of_kind
from ...core.layouts import RowMajor
from ...core.overloads import integer
from ...core.shapes import Array, GemmShape
from ...core.template import Object, TypeValue, static_assert
from ...core.threads import Values, fragment
from ...core.wmma import WmmaAccumulator, WmmaFragmentArray
from ._policies import SimtPolicy, TensorOpPolicy, VoltaTensorOpPolicy, count_of, require_row_major
from ._tile_iterator_wmma_tensor_op import WmmaTensorOpPolicy


class _Iterator(Object):
    _type: ClassVar[FragmentIterator]

    def __init__(self, accum: Any) -> None:
        """Start at the first iteration of `accum`: one lane's accumulators, or a row of them for each lane.

        They are not copied, so a load sees what they hold at that time.
        """
        self._leading = np.shape(accum)[: -self._type._rank][:1]
        self._accumulators = self._type._checked(accum, self._type.AccumulatorTile, self._leading, "accum")
        self._index = 0

    def increment(self) -> Self:
        """Move to the next iteration, and return the iterator."""
        self._index += 1
        return self

    def decrement(self) -> Self:
        """Move to the previous iteration, and return the iterator."""
        self._index -= 1
        return self

    def load(self, frag: Any, index_offset: int = 0) -> None:
        """Fill `frag` with the accumulators of this iteration, or of the one `index_offset` further on."""
        kind, index = self._type, self._index + integer(index_offset, "index_offset")
        held = kind._checked(frag, kind.Fragment, self._leading, "frag", writes=True)
        if not 0 <= index < len(kind._registers):
            raise IndexError(f"there is no iteration {index}: the accumulators make {len(kind._registers)}")
        kind._fill(held, self._accumulators.take(kind._registers[index], axis=len(self._leading)))


class FragmentIterator(TypeValue[_Iterator]):
    """What the fragment iterators share. They differ only in `_registers`, and touch no memory."""

    _object = _Iterator
    _rank = 1
    """Axes of an `AccumulatorTile`."""

    def __init__(self, WarpShape: GemmShape, Layout: Any, policy: Any, kind: Any, registers: Values) -> None:
        """Row i of `registers` says which accumulators, of type `kind`, make iteration i's fragment."""
        self._registers = registers.reshape(policy.kIterations, -1)
        array = WmmaFragmentArray if isinstance(kind, WmmaAccumulator) else Array
        self.WarpShape = WarpShape
        """The warp's tile."""
        self.Layout = Layout
        """The layout that the accumulators are on their way to."""
        self.Policy = policy
        """How the tile divides into iterations."""
        self.Fragment: Any = array(kind, self._registers.shape[1])
        """The accumulators of one iteration, in the order in which the tile iterator stores them."""
        self.AccumulatorTile: Any = array(kind, registers.size)
        """All the accumulators, in the order in which the warp's product leaves them."""
        self.OutputAccumulatorTile = self.AccumulatorTile
        """The same as `AccumulatorTile`."""

    def _checked(self, array: Any, kind: Any, leading: Any, name: str, writes: bool = False) -> Values:
        return fragment(array, kind, leading, name, writes=writes)

    def _fill(self, frag: Values, picked: Values) -> None:
        frag[...] = picked


class LaneFragmentIterator(FragmentIterator):
    """A fragment iterator for which it is known what each lane holds."""

    @property
    def kIterations(self) -> int:
        """Iterations that cover the warp's tile."""
        return len(self._registers)


def _numbered(*shape: int) -> Values:
    """Register numbers, in an array of `shape`."""
    return np.arange(np.prod(shape)).reshape(shape)


class FragmentIteratorSimt(LaneFragmentIterator):
    """Takes a SIMT lane's accumulators one row at a time.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        Operator: One thread's product, a ``gemm.thread.Mma``.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
        MmaSimtPolicy: How the lanes share the tile, a ``gemm.warp.MmaSimtPolicy``.
    """

    def __init__(self, WarpShape: GemmShape, Operator: Any, Layout: Any, MmaSimtPolicy: Any) -> None:
        policy = SimtPolicy(WarpShape, Operator, Layout, MmaSimtPolicy)
        registers = _numbered(policy.kIterations, policy.kElementsPerIteration)
        super().__init__(WarpShape, Layout, policy, Operator.ElementC, registers)
        self._arguments = policy._arguments
        self.Operator = Operator
        """One thread's product, which gives the accumulators' type."""


class FragmentIteratorVoltaTensorOp(LaneFragmentIterator):
    """Takes a lane's accumulators of Volta's tensor cores, for 16 rows of the warp's tile at a time.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        InterleavedTileShape: Only ``GemmShape(32, 32, 4)`` is defined.
        ElementC: The accumulators' type: ``half_t`` or ``float32``.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    def __init__(
        self, WarpShape: GemmShape, InterleavedTileShape: GemmShape, ElementC: Any, Layout: Any
    ) -> None:
        policy = VoltaTensorOpPolicy(WarpShape, InterleavedTileShape, ElementC, Layout)
        tiles = policy.TileIterations
        # Tiles across (T) and down (t), instructions across (I) and down (i), then within an instruction
        # the left or right half (H), the lane's row (r) and neighbours (N).
        held = _numbered(tiles.kColumn, tiles.kRow, 2, 2, 2, policy._rows_per_lane, policy.kElementsPerAccess)
        super().__init__(WarpShape, Layout, policy, policy.ElementC, np.einsum("TtIiHrN->tirTHIN", held))
        self._arguments = policy._arguments
        self.InterleavedTileShape = InterleavedTileShape
        """The tile in which four products interleave."""
        self.ElementC = policy.ElementC
        """The accumulators' type."""
        self.AccessType = policy.AccessType
        """A run of neighbours in a row."""


class InstructionTypedefs(FragmentIterator):
    def _describe(self, OperatorShape: GemmShape, OperatorElementC: Any, OperatorFragmentC: Any) -> None:
        self._arguments = self.WarpShape, OperatorShape, OperatorElementC, OperatorFragmentC, self.Layout

    @property
    def OperatorShape(self) -> Any:
        """One instruction, a `GemmShape`."""
        return self._arguments[1]

    @property
    def OperatorElementC(self) -> Any:
        """The type in which the instruction accumulates."""
        return self._arguments[2]

    @property
    def OperatorFragmentC(self) -> Any:
        """The accumulators of one instruction."""
        return self._arguments[3]


def _tensor_op_registers(policy: TensorOpPolicy, OperatorFragmentC: Any) -> Values:
    """The registers of each iteration, with the axes (iteration, instruction across, neighbour)."""
    _, instruction, layout = policy._arguments
    count, slices, pair = policy.OperatorCount, policy.kIterationsPerInstruction, policy.kElementsPerAccess
    static_assert(
        OperatorFragmentC.kElements == slices * pair,
        "OperatorFragmentC must be one lane's share of the instruction's accumulators",
        OperatorShape=instruction,
        OperatorFragmentC=OperatorFragmentC,
    )
    if layout is RowMajor:
        return _numbered(count.kColumn, policy.kIterations, pair).swapaxes(0, 1)
    # For this layout the warp's product orders its instructions by rows (m), and so by groups of columns (G),
    # instructions in a group (I), slices of eight rows (s) and neighbours (N).
    per_group = layout.kInterleave // instruction.kN
    held = _numbered(count.kRow, count.kColumn // per_group, per_group, slices, pair)
    return np.asarray(np.einsum("mGIsN->GmsIN", held))


class FragmentIteratorTensorOp(InstructionTypedefs, LaneFragmentIterator):
    """Takes a lane's accumulators of ``mma.sync``, for eight rows of the warp's tile at a time.

    With `RowMajor`, an iteration spans the tile, and the instructions' accumulators must lie column by
    column. With a `ColumnMajorInterleaved`, it spans one group of columns, and they must lie row by row, as
    ``gemm.warp.MmaTensorOp`` leaves them with ``AccumulatorsInRowMajor``.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One instruction, a `GemmShape`.
        OperatorElementC: The accumulators' type.
        OperatorFragmentC: A lane's accumulators for one instruction, an `Array`.
        Layout: `RowMajor` or a `ColumnMajorInterleaved`.
    """

    def __init__(
        self,
        WarpShape: GemmShape,
        OperatorShape: GemmShape,
        OperatorElementC: Any,
        OperatorFragmentC: Any,
        Layout: Any,
    ) -> None:
        policy, element = TensorOpPolicy(WarpShape, OperatorShape, Layout), element_type(OperatorElementC)
        super().__init__(WarpShape, Layout, policy, element, _tensor_op_registers(policy, OperatorFragmentC))
        self._describe(OperatorShape, element, OperatorFragmentC)

    @property
    def kInterleavedK(self) -> int:
        """Columns in a group. Only the interleaved layout has it."""
        return int(self.Layout.kInterleave)


class FragmentIteratorComplexTensorOp(InstructionTypedefs, LaneFragmentIterator):
    """`FragmentIteratorTensorOp` for a complex product: it joins real and imaginary parts as it takes them.

    Tensor cores multiply real numbers, so a lane holds all its real parts, and then all its imaginary parts.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One instruction, a `GemmShape`.
        OperatorElementC: The type of a part: ``float32`` or ``float64``.
        OperatorFragmentC: A lane's accumulators for one real instruction, an `Array`.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    def __init__(
        self,
        WarpShape: GemmShape,
        OperatorShape: GemmShape,
        OperatorElementC: Any,
        OperatorFragmentC: Any,
        Layout: Any,
    ) -> None:
        require_row_major(Layout)
        policy, part = TensorOpPolicy(WarpShape, OperatorShape, Layout), element_type(OperatorElementC)
        static_assert(part in (float32, float64), "a part must be float32 or float64", OperatorElementC=part)
        whole = complex64 if part is float32 else complex128
        real = _tensor_op_registers(policy, OperatorFragmentC)
        super().__init__(WarpShape, Layout, policy, part, np.stack([real, real + real.size], axis=-1))
        self._describe(OperatorShape, part, OperatorFragmentC)
        self.kRealIndex = 0
        """The register at which the real parts start."""
        self.kImaginaryIndex = real.size
        """The register at which the imaginary parts start."""
        self.Fragment = Array(whole, real[0].size)
        """The complex accumulators of one iteration."""
        self.OutputAccumulatorTile = Array(whole, real.size)
        """All of a lane's accumulators, as complex numbers."""

    def _fill(self, frag: Values, picked: Values) -> None:
        frag[...] = picked.view(frag.dtype)


class FragmentIteratorWmmaTensorOp(InstructionTypedefs):
    """Takes a warp's WMMA accumulators one row of fragments at a time.

    The accumulators have the shape ``(fragments, M, N)`` for one warp, or ``(warps, fragments, M, N)``.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One WMMA, a `GemmShape`.
        OperatorElementC: The accumulators' type.
        OperatorFragmentC: The accumulator of one WMMA, an `arch.WmmaAccumulator`.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    _rank = 3

    def __init__(
        self,
        WarpShape: GemmShape,
        OperatorShape: GemmShape,
        OperatorElementC: Any,
        OperatorFragmentC: WmmaAccumulator,
        Layout: Any,
    ) -> None:
        count = count_of("the warp's tile", "instructions", WarpShape=WarpShape, OperatorShape=OperatorShape)
        policy, element = WmmaTensorOpPolicy(WarpShape, OperatorShape, Layout), element_type(OperatorElementC)
        static_assert(
            of_kind(OperatorFragmentC, WmmaAccumulator, "OperatorFragmentC")._arguments
            == (OperatorShape, element),
            "OperatorFragmentC must be the accumulator of OperatorShape and OperatorElementC",
            OperatorShape=OperatorShape,
            OperatorElementC=element,
            OperatorFragmentC=OperatorFragmentC,
        )
        super().__init__(WarpShape, Layout, policy, OperatorFragmentC, _numbered(count.kRow, count.kColumn))
        self._describe(OperatorShape, element, OperatorFragmentC)

    def _checked(self, array: Any, kind: Any, leading: Any, name: str, writes: bool = False) -> Values:
        matrix = self.OperatorShape
        row = Array(self.OperatorElementC, matrix.kN)
        return fragment(array, row, (*leading, kind.kElements, matrix.kM), name, writes=writes)
