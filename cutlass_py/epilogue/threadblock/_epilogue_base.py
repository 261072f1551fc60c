"""The shared memory through which an epilogue's warps exchange their accumulators."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

import numpy as np

from ...core.aligned_buffer import AlignedBuffer
from ...core.arch import WARP_SIZE
from ...core.instantiation import of_kind
from ...core.layouts import RowMajor
from ...core.overloads import Integers
from ...core.pointer import Pointer
from ...core.shapes import GemmShape, MatrixShape
from ...core.shared_memory import syncthreads
from ...core.struct import NestedType, object_of
from ...core.template import Object, TypeValue
from ...core.tensor_ref import TensorRef
from ...core.threads import thread_ids
from ._default_thread_maps import warp_count

_Object = TypeVar("_Object", bound=Object)


class Storage(Object):
    """Room for one iteration of every warp's accumulators."""

    _type: ClassVar[SharedStorage]

    def __init__(self) -> None:
        """Allocate the shared memory."""
        self.storage = AlignedBuffer(self._type.Element, self._type.StorageShape.kCount)()
        """The `AlignedBuffer` that holds the tile, with its padding."""

    def data(self) -> Pointer:
        """A pointer to the first element."""
        return self.storage.data()

    def reference(self) -> TensorRef:
        """The tile, as a matrix whose stride includes the padding."""
        kind = self._type
        tile: TensorRef = kind.TensorRef(self.data(), kind.Layout.packed(kind.StorageShape.toCoord()))
        return tile

    def debug_print(self) -> None:
        """Print the tile's rows as integers, without the padding, and then pass a barrier."""
        shape, padded = self._type.Shape, self._type.StorageShape
        tile = self.data()[np.arange(padded.kCount)].reshape(padded.kRow, padded.kColumn)
        for row in tile[: shape.kRow, : shape.kColumn].real.tolist():
            print("".join(f"{int(value) if np.isfinite(value) else value}  " for value in row))
        syncthreads()


class SharedStorage(NestedType[Storage]):
    """Room for one iteration of every warp's accumulators."""

    _object = Storage

    def __init__(self, _owner: EpilogueBase) -> None:
        super().__init__(_owner)
        iterator, warps, padding = _owner.WarpTileIterator, _owner.WarpCount, _owner.Padding
        self.Element = iterator.Element
        """The accumulators' type."""
        self.TensorRef = iterator.TensorRef
        """The type that `reference` gives."""
        self.Layout = iterator.Layout
        """The tile's layout."""
        self.Shape = MatrixShape(warps.kK * warps.kM * iterator.Shape.kRow, warps.kN * iterator.Shape.kColumn)
        """The warps' pieces, arranged as the warps are. Each partition of K has its own rows."""
        self.StorageShape = MatrixShape(self.Shape.kRow + padding.kRow, self.Shape.kColumn + padding.kColumn)
        """`Shape` with the padding."""


def block_ids(warps: int, thread_idx: Any, warp_idx: Any, lane_idx: Any) -> tuple[Integers, ...]:
    """The ids of one thread or many, in a block of `warps` warps. They must agree with each other."""
    thread = thread_ids(thread_idx, "thread_idx", warps * WARP_SIZE)
    ids = divmod(thread, WARP_SIZE)
    for name, given, wanted in zip(("warp_idx", "lane_idx"), (warp_idx, lane_idx), ids, strict=True):
        given = thread_ids(given, name, warps if name == "warp_idx" else WARP_SIZE)
        if np.shape(given) not in ((), np.shape(thread)) or np.any(given != wanted):
            raise ValueError("warp_idx must be thread_idx // 32, and lane_idx must be thread_idx % 32")
    return thread, *ids


def check_storage(shared_storage: Any, kind: Any) -> None:
    object_of(shared_storage, kind.SharedStorage, "shared_storage", "epilogue")


class WarpsInStorage(Object):
    def __init__(
        self, shared_storage: Storage, thread_idx: Integers, warp_idx: Integers, lane_idx: Integers
    ) -> None:
        """Point each warp at its piece of `shared_storage`. The ids have an item for each thread."""
        kind, warps = self._type, self._type.WarpCount
        check_storage(shared_storage, kind)
        self._threads, warp, lane = block_ids(warps.kCount, thread_idx, warp_idx, lane_idx)
        partition, across, down = np.unravel_index(warp, (warps.kK, warps.kN, warps.kM))
        self._warp_tile_iterator = kind.WarpTileIterator(shared_storage.reference(), lane)
        self._warp_tile_iterator.add_tile_offset((partition * warps.kM + down, across))


class BlockEpilogue(TypeValue[_Object]):
    """What the epilogues that walk over a block's accumulators share."""

    def __init__(
        self, Shape: GemmShape, WarpMmaOperator: Any, PartitionsK: int, AccumulatorFragmentIterator: Any
    ) -> None:
        self.Shape = Shape
        """The block's tile."""
        self.WarpMmaOperator = WarpMmaOperator
        """The warp's product, whose ``Shape`` is a warp's tile."""
        self.WarpCount = warp_count(Shape, WarpMmaOperator.Shape, PartitionsK)
        """The warps along M, N and K. They are numbered along M first."""
        self.kPartitionsK = self.WarpCount.kK
        """Warps that share each tile along K, and whose sums must be added."""
        self.AccumulatorFragmentIterator = AccumulatorFragmentIterator
        """Picks each iteration's accumulators."""
        self.AccumulatorTile = AccumulatorFragmentIterator.AccumulatorTile
        """All the accumulators of a thread; for WMMA, of a warp."""
        self.ElementAccumulator = self.AccumulatorTile.Element
        """What `AccumulatorTile` is made of."""


class EpilogueBase(BlockEpilogue[Any]):
    """The part of an `Epilogue` that lays out shared memory, and gives each warp its piece of it.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpMmaOperator: The warp's product, from ``gemm.warp``.
        PartitionsK: Warps that share each tile along K.
        AccumulatorFragmentIterator: A fragment iterator from ``epilogue.warp``.
        WarpTileIterator: The tile iterator that goes with it.
        Padding: Rows and columns to add in shared memory against bank conflicts, a `MatrixShape`.
    """

    _object: ClassVar[type[Object]] = WarpsInStorage

    def __init__(
        self,
        Shape: GemmShape,
        WarpMmaOperator: Any,
        PartitionsK: int,
        AccumulatorFragmentIterator: Any,
        WarpTileIterator: Any,
        Padding: MatrixShape,
    ) -> None:
        super().__init__(Shape, WarpMmaOperator, PartitionsK, AccumulatorFragmentIterator)
        self._arguments = (
            Shape,
            WarpMmaOperator,
            self.kPartitionsK,
            AccumulatorFragmentIterator,
            WarpTileIterator,
            Padding,
        )
        self.WarpTileIterator = WarpTileIterator
        """Puts those accumulators into shared memory."""
        self.Padding = of_kind(Padding, MatrixShape, "Padding")
        """Rows and columns added in shared memory, so that rows start on different banks."""
        self.Layout: type[RowMajor] = RowMajor
        """The output's layout."""

    @property
    def SharedStorage(self) -> SharedStorage:
        """The struct of shared memory that the constructor takes."""
        return SharedStorage(self)
