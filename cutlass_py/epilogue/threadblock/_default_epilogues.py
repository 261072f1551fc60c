"""The iterators and the padding that make an epilogue for each kind of warp."""

from __future__ import annotations

from typing import Any

from ...core.layouts import RowMajor
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import TypeValue, static_assert
from .. import warp
from ..warp._policies import VOLTA_TILE, require_row_major
from ._default_thread_maps import (
    DefaultInterleavedThreadMapTensorOp,
    DefaultThreadMapSimt,
    DefaultThreadMapTensorOp,
    DefaultThreadMapVoltaTensorOp,
    DefaultThreadMapWmmaTensorOp,
)
from ._epilogue import Epilogue, InterleavedEpilogue
from ._interleaved_tile_iterator import InterleavedPredicatedTileIterator
from ._predicated_tile_iterator import PredicatedTileIterator
from ._shared_load_iterator import SharedLoadIterator


class DefaultEpilogue(TypeValue[Any]):
    """What all the default epilogues share."""

    Epilogue: Any
    """The epilogue that is made of these parts."""

    def __init__(self, Shape: GemmShape, mma: Any, partitions: int, OutputOp: Any, access: int) -> None:
        self._mma, self._arguments = mma, (Shape, mma, partitions, OutputOp, access)
        self.Shape = Shape
        """The block's tile."""
        self.kPartitionsK = partitions
        """Warps that share each tile along K."""
        self.OutputOp = OutputOp
        """Makes an element of D from an accumulator and an element of C."""
        self.kElementsPerAccess = access
        """Neighbours that one access to the output moves."""
        self.ElementOutput = OutputOp.ElementOutput
        """The type of C and D."""
        self.LayoutC = mma.LayoutC
        """The layout for which the warp's product holds its accumulators."""
        self.ElementAccumulator = mma.ElementC
        """The accumulators' type."""

    @property
    def OutputTileIterator(self) -> Any:
        """Reads C and writes D."""
        return self.Epilogue.OutputTileIterator

    @property
    def OutputTileThreadMap(self) -> Any:
        """Which elements of the output each thread writes."""
        return self.Epilogue.OutputTileIterator.ThreadMap

    @property
    def AccumulatorFragmentIterator(self) -> Any:
        """Picks each iteration's accumulators."""
        return self.Epilogue.AccumulatorFragmentIterator


class ThroughSharedMemory(DefaultEpilogue):
    """A default that is an `Epilogue`."""

    def _assemble(
        self, default_map: Any, fragments: Any, tiles: Any, padding: MatrixShape, alignment: int | None = None
    ) -> None:
        output = PredicatedTileIterator(default_map.Type, self.ElementOutput)
        loads = SharedLoadIterator(default_map.Type.CompactedThreadMap, self.ElementAccumulator, alignment)
        block = self.Shape, self._mma, self.kPartitionsK
        self.Epilogue = Epilogue(*block, output, fragments, tiles, loads, self.OutputOp, padding)

    @property
    def WarpTileIterator(self) -> Any:
        """Puts those accumulators into shared memory."""
        return self.Epilogue.WarpTileIterator

    @property
    def SharedLoadIterator(self) -> Any:
        """Takes them back out, as the output's threads need them."""
        return self.Epilogue.SharedLoadIterator

    @property
    def Padding(self) -> Any:
        """Rows and columns added in shared memory, so that rows start on different banks."""
        return self.Epilogue.Padding


class DefaultEpilogueSimt(ThroughSharedMemory):
    """The epilogue for a block of SIMT warps.

    Args:
        Shape: The block's tile, a `GemmShape`. Its K over the warp's gives the partitions of K.
        WarpMmaSimt: The warp's product, a ``gemm.warp.MmaSimt``.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: Neighbours in a row that one access to the output moves: the operation's count.
    """

    def __init__(self, Shape: GemmShape, WarpMmaSimt: Any, OutputOp: Any, ElementsPerAccess: int) -> None:
        tile, thread, policy = WarpMmaSimt.Shape, WarpMmaSimt.ThreadMma, WarpMmaSimt.Policy
        divides = tile.kK > 0 and Shape.kK % tile.kK == 0
        static_assert(divides, "the block's K must be a multiple of the warp's", Shape=Shape, WarpShape=tile)
        require_row_major(WarpMmaSimt.LayoutC, "the warp's LayoutC")
        super().__init__(Shape, WarpMmaSimt, Shape.kK // tile.kK, OutputOp, ElementsPerAccess)
        self._arguments = Shape, WarpMmaSimt, OutputOp, ElementsPerAccess
        self.WarpMmaSimt = WarpMmaSimt
        """The warp's product."""
        tiles = warp.TileIteratorSimt(tile, thread, self.ElementAccumulator, RowMajor, policy)
        self._assemble(
            DefaultThreadMapSimt(
                Shape, tile, policy, self.kPartitionsK, self.ElementOutput, ElementsPerAccess
            ),
            warp.FragmentIteratorSimt(tile, thread, RowMajor, policy),
            tiles,
            tiles.Padding,
        )


class ForTensorCores(DefaultEpilogue):
    """A default for warps that use tensor cores."""

    @property
    def WarpMmaTensorOp(self) -> Any:
        """The warp's product."""
        return self._mma

    def _fragments(self, iterator: Any) -> Any:
        """The fragment iterator template `iterator`, instantiated for the warp's instruction."""
        op = self._mma.Policy.Operator
        return iterator(self._mma.Shape, op.Shape, op.ElementC, op.FragmentC, self.LayoutC)

    @property
    def _output(self) -> tuple[int, Any, int]:
        """The arguments that every default thread map takes after its shapes."""
        return self.kPartitionsK, self.ElementOutput, self.kElementsPerAccess


class DefaultEpilogueTensorOp(ForTensorCores, ThroughSharedMemory):
    """The epilogue for a block of warps that use ``mma.sync``, as on Turing.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaTensorOp: The warp's product, a ``gemm.warp.MmaTensorOp``.
        PartitionsK: Warps that share each tile along K.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: Neighbours in a row that one access to the output moves: the operation's count.
    """

    def __init__(
        self, Shape: GemmShape, WarpMmaTensorOp: Any, PartitionsK: int, OutputOp: Any, ElementsPerAccess: int
    ) -> None:
        super().__init__(Shape, WarpMmaTensorOp, PartitionsK, OutputOp, ElementsPerAccess)
        tile, instruction = WarpMmaTensorOp.Shape, WarpMmaTensorOp.Policy.Operator.Shape
        self._assemble(
            DefaultThreadMapTensorOp(Shape, tile, *self._output),
            self._fragments(warp.FragmentIteratorTensorOp),
            warp.TileIteratorTensorOp(tile, instruction, self.ElementAccumulator, self.LayoutC),
            MatrixShape(0, 4 * (64 // self.ElementAccumulator.bits)),
        )


class DefaultEpilogueComplexTensorOp(ForTensorCores, ThroughSharedMemory):
    """The epilogue for a block of warps that multiply complex numbers with ``mma.sync``. It has no padding.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaTensorOp: The warp's product, a ``gemm.warp.MmaComplexTensorOp``.
        PartitionsK: Warps that share each tile along K.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: Neighbours in a row that one access to the output moves: the operation's count.
    """

    def __init__(
        self, Shape: GemmShape, WarpMmaTensorOp: Any, PartitionsK: int, OutputOp: Any, ElementsPerAccess: int
    ) -> None:
        super().__init__(Shape, WarpMmaTensorOp, PartitionsK, OutputOp, ElementsPerAccess)
        tile, instruction = WarpMmaTensorOp.Shape, WarpMmaTensorOp.Policy.Operator.Shape
        self._assemble(
            DefaultThreadMapTensorOp(Shape, tile, *self._output),
            self._fragments(warp.FragmentIteratorComplexTensorOp),
            warp.TileIteratorTensorOp(tile, instruction, self.ElementAccumulator, self.LayoutC),
            MatrixShape(0, 0),
        )


class DefaultEpilogueVoltaTensorOp(ForTensorCores, ThroughSharedMemory):
    """The epilogue for a block of warps that use Volta's tensor cores.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaTensorOp: The warp's product, a ``gemm.warp.MmaVoltaTensorOp``.
        PartitionsK: Warps that share each tile along K.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: Neighbours in a row that one access to the output moves: the operation's count.
    """

    def __init__(
        self, Shape: GemmShape, WarpMmaTensorOp: Any, PartitionsK: int, OutputOp: Any, ElementsPerAccess: int
    ) -> None:
        super().__init__(Shape, WarpMmaTensorOp, PartitionsK, OutputOp, ElementsPerAccess)
        arguments = WarpMmaTensorOp.Shape, VOLTA_TILE, self.ElementAccumulator, self.LayoutC
        tiles = warp.TileIteratorVoltaTensorOp(*arguments)
        self.kSharedMemAlignment = tiles.AccessType.Alignment
        """Always 8: the bytes to which the padding leaves rows aligned in shared memory."""
        self._assemble(
            DefaultThreadMapVoltaTensorOp(
                Shape, WarpMmaTensorOp.Shape, *self._output, self.ElementAccumulator
            ),
            warp.FragmentIteratorVoltaTensorOp(*arguments),
            tiles,
            tiles.Padding,
            self.kSharedMemAlignment,
        )


class DefaultEpilogueWmmaTensorOp(ForTensorCores, ThroughSharedMemory):
    """The epilogue for a block of warps that use WMMA.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaTensorOp: The warp's product, a ``gemm.warp.MmaTensorOpWmma``.
        PartitionsK: Warps that share each tile along K.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: Neighbours in a row that one access to the output moves: the operation's count.
    """

    def __init__(
        self, Shape: GemmShape, WarpMmaTensorOp: Any, PartitionsK: int, OutputOp: Any, ElementsPerAccess: int
    ) -> None:
        super().__init__(Shape, WarpMmaTensorOp, PartitionsK, OutputOp, ElementsPerAccess)
        tile, wmma = WarpMmaTensorOp.Shape, WarpMmaTensorOp.Policy.Operator
        tiles = warp.TileIteratorWmmaTensorOp(tile, wmma.Shape, wmma.FragmentC, self.LayoutC)
        self._assemble(
            DefaultThreadMapWmmaTensorOp(Shape, tile, wmma.Shape, *self._output),
            self._fragments(warp.FragmentIteratorWmmaTensorOp),
            tiles,
            tiles.Padding,
        )


class DefaultInterleavedEpilogueTensorOp(ForTensorCores):
    """The epilogue for a block of ``mma.sync`` warps whose output is `ColumnMajorInterleaved`.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaTensorOp: The warp's product, a ``gemm.warp.MmaTensorOp`` with that layout of C.
        PartitionsK: It must be 1.
        OutputOp: An operation from ``epilogue.thread``.
        ElementsPerAccess: A quarter of `InterleavedK`, and the operation's count.
        InterleavedK: Columns in a group.
        IsBetaZero: A promise that the operation never needs C.
        isSplitK: It changes nothing.
    """

    def __init__(
        self,
        Shape: GemmShape,
        WarpMmaTensorOp: Any,
        PartitionsK: int,
        OutputOp: Any,
        ElementsPerAccess: int,
        InterleavedK: int,
        IsBetaZero: bool = False,
        isSplitK: bool = False,
    ) -> None:
        super().__init__(Shape, WarpMmaTensorOp, PartitionsK, OutputOp, ElementsPerAccess)
        self._arguments += InterleavedK, bool(IsBetaZero), bool(isSplitK)
        default_map = DefaultInterleavedThreadMapTensorOp(
            Shape, WarpMmaTensorOp.Shape, *self._output, InterleavedK
        )
        output = InterleavedPredicatedTileIterator(default_map.Type, self.ElementOutput, InterleavedK)
        is_alike = self.LayoutC == output.Layout
        static_assert(is_alike, f"the warp's LayoutC must be {output.Layout}", LayoutC=self.LayoutC)
        fragments = self._fragments(warp.FragmentIteratorTensorOp)
        self.Epilogue = InterleavedEpilogue(
            Shape, WarpMmaTensorOp, PartitionsK, output, fragments, OutputOp, InterleavedK, IsBetaZero
        )
