"""The epilogues that write a block's tile through an output iterator."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.blocked_layouts import ColumnMajorInterleaved
from ...core.functional import plus
from ...core.layouts import RowMajor
from ...core.overloads import Integers
from ...core.shapes import GemmShape, MatrixShape
from ...core.shared_memory import syncthreads
from ...core.struct import Empty, NestedType
from ...core.template import Object, static_assert
from ...core.threads import Values, zeros
from . import _epilogue_base
from ._agreement import check_exchange, check_interleaved
from ._epilogue_base import EpilogueBase, Storage, WarpsInStorage, block_ids, check_storage
from ._output import WritesOutput, apply, own_iterators


class _Epilogue(WarpsInStorage):
    _type: ClassVar[Epilogue]

    def __init__(
        self, shared_storage: Storage, thread_idx: Integers, warp_idx: Integers, lane_idx: Integers
    ) -> None:
        """Point each thread at its places in `shared_storage`. The ids are arrays, with an item for each."""
        super().__init__(shared_storage, thread_idx, warp_idx, lane_idx)
        self._shared_load_iterator = self._type.SharedLoadIterator(shared_storage.reference(), self._threads)
        self._partition_rows = shared_storage.Shape.kRow // self._type.kPartitionsK

    def __call__(
        self, output_op: Any, destination_iterator: Any, accumulators: Any, source_iterator: Any
    ) -> None:
        """Write the block's tile of D, from `accumulators` and from C, which is read only if it is needed.

        `accumulators` has a row for each of the block's threads; for WMMA, the fragments of each warp. The
        two iterators are copied, so the caller's do not move.
        """
        kind, count = self._type, self._type.WarpCount.kCount * WARP_SIZE
        if not np.array_equal(self._threads, np.arange(count)):
            raise ValueError(
                f"threads exchange accumulators here, so thread_idx must be all {count}, in order"
            )
        fragments = kind.AccumulatorFragmentIterator(accumulators)
        held = zeros(
            kind.AccumulatorFragmentIterator.Fragment, accumulators.shape[: -kind.AccumulatorTile().ndim]
        )
        source = zeros(kind.OutputTileIterator.Fragment, (count,))
        to_d, from_c = own_iterators(kind, output_op, destination_iterator, source_iterator, source)

        for _ in range(kind.OutputTileIterator.kIterations):
            from_c.load(source)
            fragments.load(held)
            syncthreads()  # The last iteration's loads, or the main loop's, must be over.
            self._warp_tile_iterator.store(held)
            syncthreads()
            to_d.store(apply(output_op, self._load_sums(), source, kind.kElementsPerAccess))
            for iterator in from_c, fragments, to_d:
                iterator.increment()

    def _load_sums(self) -> Values:
        """Each thread's runs of neighbours from shared memory, added over the partitions of K in order."""
        kind, iterator = self._type, self._shared_load_iterator
        iterator.load(sums := zeros(iterator.Fragment, self._threads.shape))
        for partition in range(1, kind.kPartitionsK):
            iterator.add_tile_offset((partition * self._partition_rows, 0))
            iterator.load(part := np.empty_like(sums))
            iterator.add_tile_offset((-partition * self._partition_rows, 0))
            sums = plus(iterator.Fragment)()(sums, part)
        return sums


class Epilogue(EpilogueBase, WritesOutput):
    """Writes a block's accumulators to a row-major output, rearranging them on the way in shared memory.

    A thread's accumulators are scattered over its warp's tile, so writing them directly would waste most of
    each access to global memory. Instead, a few rows at a time, the warps store their accumulators in shared
    memory, and each thread takes back runs of neighbours, applies the output operation and writes them. The
    ``DefaultEpilogue`` classes choose arguments that suit each other. Parts of the package that would take
    an accumulator to another place than its own are refused.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaOperator: The warp's product, from ``gemm.warp``.
        PartitionsK: Warps that share each tile along K. Their sums are added in shared memory's type.
        OutputTileIterator: A `PredicatedTileIterator`.
        AccumulatorFragmentIterator: A fragment iterator from ``epilogue.warp``.
        WarpTileIterator: The tile iterator that goes with it.
        SharedLoadIterator: A `SharedLoadIterator`, with the output's compacted thread map.
        OutputOp: An operation from ``epilogue.thread``. One of your own gets arrays of the shape
            ``(threads, accesses, kElementsPerAccess)``.
        Padding: Rows and columns to add in shared memory against bank conflicts, a `MatrixShape`.
    """

    _object = _Epilogue

    def __init__(
        self,
        Shape: GemmShape,
        WarpMmaOperator: Any,
        PartitionsK: int,
        OutputTileIterator: Any,
        AccumulatorFragmentIterator: Any,
        WarpTileIterator: Any,
        SharedLoadIterator: Any,
        OutputOp: Any,
        Padding: MatrixShape,
    ) -> None:
        block = Shape, WarpMmaOperator, PartitionsK
        iterators = AccumulatorFragmentIterator, WarpTileIterator
        super().__init__(*block, *iterators, Padding)
        self._arguments = *block, OutputTileIterator, *iterators, SharedLoadIterator, OutputOp, Padding
        self.Base = EpilogueBase(*block, *iterators, Padding)
        """The part that lays out shared memory."""
        self.SharedLoadIterator = SharedLoadIterator
        """Takes the accumulators back out of shared memory, as the output's threads need them."""
        self.LongIndex = RowMajor.LongIndex
        """The integer type of an offset in the output."""
        self.ElementAccumulator = WarpTileIterator.Element
        """The accumulators' type in shared memory."""
        self._set_output(OutputTileIterator, OutputOp, SharedLoadIterator.Fragment)
        static_assert(
            OutputTileIterator.kIterations * WarpTileIterator.Shape.kRow == WarpMmaOperator.Shape.kM,
            "the output iterator must take as many iterations as a warp does",
            kIterations=OutputTileIterator.kIterations,
            rows_of_an_iteration=WarpTileIterator.Shape.kRow,
            WarpShape=WarpMmaOperator.Shape,
        )
        check_exchange(self)

    @property
    def SharedStorage(self) -> _epilogue_base.SharedStorage:
        """The struct of shared memory that the constructor takes."""
        return self.Base.SharedStorage


class SharedStorage(NestedType[Empty]):
    """An empty struct, since this epilogue needs no shared memory."""

    _object = Empty


class _InterleavedEpilogue(Object):
    _type: ClassVar[InterleavedEpilogue]

    def __init__(
        self, shared_storage: Empty, thread_idx: Integers, warp_idx: Integers, lane_idx: Integers
    ) -> None:
        """Act for one thread, or for many if the ids are arrays."""
        check_storage(shared_storage, self._type)
        self._threads = np.shape(block_ids(self._type.WarpCount.kCount, thread_idx, warp_idx, lane_idx)[0])

    def __call__(
        self, output_op: Any, destination_iterator: Any, accumulators: Any, source_iterator: Any
    ) -> None:
        """Write the threads' part of D, from `accumulators` and from C, which is read only if it is needed.

        The two iterators are copied, so the caller's do not move.
        """
        kind = self._type
        if kind._is_beta_zero and output_op.is_source_needed():
            raise ValueError("this epilogue has IsBetaZero and so cannot read C, but output_op needs it")
        fragments = kind.AccumulatorFragmentIterator(accumulators)
        held = zeros(kind.AccumulatorFragmentIterator.Fragment, self._threads)
        source = zeros(kind.OutputTileIterator.Fragment, self._threads)
        to_d, from_c = own_iterators(kind, output_op, destination_iterator, source_iterator, source)

        for _ in range(kind.OutputTileIterator.kIterations):
            from_c.load(source)
            fragments.load(held)
            to_d.store(apply(output_op, held, source, kind.kElementsPerAccess))
            for iterator in from_c, fragments, to_d:
                iterator.increment()


class InterleavedEpilogue(WritesOutput):
    """Writes a block's accumulators to a `ColumnMajorInterleaved` output, with no shared memory.

    In each group of columns a lane holds a pair out of every eight, and it writes all its pairs side by side.
    So the columns of a group come out permuted, and B's columns must have been permuted beforehand to undo
    that, as CUTLASS's ``reorder_column`` does.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaOperator: The warp's product, from ``gemm.warp``.
        PartitionsK: It must be 1, since nothing adds the sums of different warps.
        OutputTileIterator: An `InterleavedPredicatedTileIterator`.
        AccumulatorFragmentIterator: A ``FragmentIteratorTensorOp`` for the same layout.
        OutputOp: An operation from ``epilogue.thread``.
        InterleavedK: Columns in a group.
        IsBetaZero: A promise that the operation never needs C.
    """

    _object = _InterleavedEpilogue

    def __init__(
        self,
        Shape: GemmShape,
        WarpMmaOperator: Any,
        PartitionsK: int,
        OutputTileIterator: Any,
        AccumulatorFragmentIterator: Any,
        OutputOp: Any,
        InterleavedK: int,
        IsBetaZero: bool = False,
    ) -> None:
        block = Shape, WarpMmaOperator, PartitionsK
        iterators = OutputTileIterator, AccumulatorFragmentIterator
        super().__init__(*block, AccumulatorFragmentIterator)
        static_assert(
            PartitionsK == 1, "an interleaved output needs PartitionsK of 1", PartitionsK=PartitionsK
        )
        self._is_beta_zero = bool(IsBetaZero)
        self._arguments = *block, *iterators, OutputOp, InterleavedK, self._is_beta_zero
        self.Layout = ColumnMajorInterleaved(InterleavedK)
        """The output's layout."""
        self._set_output(OutputTileIterator, OutputOp, AccumulatorFragmentIterator.Fragment)
        check_interleaved(self)

    @property
    def SharedStorage(self) -> SharedStorage:
        """An empty struct, since this epilogue needs no shared memory."""
        return SharedStorage(self)
