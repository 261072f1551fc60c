"""How a block's threads pass accumulators through shared memory in the epilogue."""

from __future__ import annotations

from typing import Any

from ...core.arch import WARP_SIZE
from ...core.coord import Coord
from ...core.instantiation import PointerType, at_least, whole_element
from ...core.shape_algebra import Shape, ShapeCount, positive, thread_index
from ...core.struct import NestedType
from ...core.template import Object, TypeValue
from ...core.tile_enums import MemorySpace
from .shared_tile import ThreadPlace


class SharedTileDTraits(TypeValue[Any]):
    """The epilogue's tile in shared memory: the members that the store and load traits have in common."""

    _namespace = "gemm::"

    def __init__(
        self, Scalar: Any, tile: Shape, warps: Shape, lanes: Shape, access: int, skew: int, const: bool
    ) -> None:
        positive(OutputTile=tile, Warps=warps, ThreadsPerWarp=lanes)
        element, (skew,) = whole_element(Scalar, "Scalar"), at_least(0, kSkew=skew)
        per_thread, threads = tile.kW // warps.kW // lanes.kW, ShapeCount(warps).kCount * WARP_SIZE
        pitch = threads // 2 * per_thread + skew
        self._const = bool(const)
        self.Scalar = element
        """The type of an element, without any const."""
        self.Pointer = PointerType(element, const=const)
        """The type of a pointer into the tile; to const, if the traits were made with ``const=True``."""
        self.OutputTile = tile
        """The block's tile, as ``Shape(K, N, M)``. Its `kW` is the length of one column of the output."""
        self.Warps = warps
        """How the block's warps are arranged along K, N and M."""
        self.ThreadsPerWarp = lanes
        """A warp's lanes along K, N and M. Only ``Shape(1, 4, 8)`` agrees with `ThreadOffset`."""
        self.kAccessSize = access
        """Scalars that one instruction moves."""
        self.kSkew = skew
        """Unused scalars after each of the two rows. Neighbouring lanes store to the same place in different
        rows, so a skew of 64 bytes, half the banks, keeps them apart."""
        self.kMemorySpace = MemorySpace.kShared
        """Always shared memory."""
        self.kScalarsPerThread = per_thread
        """Accumulators that a thread holds of one column, and so hands over in one pass."""
        self.kThreads = threads
        """Threads in the block."""
        self.kScalarsPerRow = pitch
        """The row pitch, in scalars: what half the threads hand over in one pass, plus the skew."""
        self.Tile = Shape(1, 2, pitch // access, access)
        """The shared memory to allocate: two rows, counted in accesses of `kAccessSize` scalars."""


class _StoreOffset(Object):
    def __call__(self, thread: int) -> Coord:
        """``(0, 0, offset, 0)``, with the scalars from the tile's start to `thread`'s first store.

        Bit 0 of the lane's number picks the row. The warp's place along N and K, and bit 4, pick a column of
        the output within that row. The thread's place along M is then the same as when it loaded A.
        """
        traits = self._type._owner
        at, lanes = ThreadPlace.of(thread, traits.Warps), traits.ThreadsPerWarp
        column = (at.slice * traits.Warps.kH + at.warp_n) * (lanes.kH // 2) + at.lane_n // 2
        along = (at.warp_m * lanes.kW + at.lane_m) * traits.kAccessSize
        return Coord(0, 0, at.lane_n % 2 * traits.kScalarsPerRow + column * traits.OutputTile.kW + along, 0)


class GemmSharedStoreTileDTraits(SharedTileDTraits):
    """Where each thread puts its accumulators in shared memory, in one pass of `GemmEpilogue`.

    In a pass, every thread hands over its part of one column of the output. The lanes along M between them
    hold a whole column, so the tile is a series of whole columns: one for each lane along N in the block.
    It has two rows, and those columns take the rows in turn. `TileStoreIterator` performs the stores.

    Args:
        Scalar: The type of an accumulator.
        OutputTile: The block's tile, as ``Shape(K, N, M)``.
        Warps: The block's warps along K, N and M.
        ThreadsPerWarp: A warp's lanes along K, N and M: ``Shape(1, 4, 8)``.
        kScalarsPerSts: Scalars in one store: the neighbouring rows that a thread owns.
        kSkew: Unused scalars after each row.
        const: Stands for C++'s ``Scalar const``, which changes only `Pointer`.
    """

    def __init__(
        self,
        Scalar: Any,
        OutputTile: Shape,
        Warps: Shape,
        ThreadsPerWarp: Shape,
        kScalarsPerSts: int,
        kSkew: int = 0,
        *,
        const: bool = False,
    ) -> None:
        (access,) = at_least(1, kScalarsPerSts=kScalarsPerSts)
        super().__init__(Scalar, OutputTile, Warps, ThreadsPerWarp, access, kSkew, const)
        self._arguments = self.Scalar, OutputTile, Warps, ThreadsPerWarp, access, self.kSkew
        delta = Shape(0, 0, Warps.kW * ThreadsPerWarp.kW * access)
        self.Iterations = Shape(1, 1, self.kScalarsPerThread // access)
        """The stores that a thread makes in one pass, in `kW`."""
        self.Delta = delta
        """Scalars from one of those stores to the next, in `kW`: past the stores of every thread along M."""
        self.ImmediateOffsetStrides = delta
        """The same as `Delta`. Being a constant, the step is folded into the store instructions."""

    @property
    def ThreadOffset(self) -> NestedType[_StoreOffset]:
        """The functor that says where each thread's first store is: ``traits.ThreadOffset()(thread)[2]``."""
        return _Store.ThreadOffset(self)


class _LoadOffset(Object):
    def __call__(self, thread: int) -> Coord:
        """``(0, 0, offset, 0)``, where `offset` is in scalars from the tile's start to `thread`'s first load.

        Each warp starts at the top of the first of its own columns, and its lanes follow one another down it.
        """
        traits = self._type._owner
        warp, lane = divmod(thread_index(thread), WARP_SIZE)
        # If each warp reads one row of the tile, even warps take the first row and odd warps the second.
        turn, row = divmod(warp, 2 // traits.kIterationsH)
        column_start = row * ShapeCount(traits.Tile).kWc + turn * traits.kIterationsD * traits.OutputTile.kW
        return Coord(0, 0, column_start + lane * traits.kAccessSize, 0)


class GemmSharedLoadTileDTraits(SharedTileDTraits):
    """How the threads read back the tile that `GemmSharedStoreTileDTraits` lays out.

    The columns are dealt out to the warps, and a warp's 32 lanes read neighbouring scalars down each. That is
    the order in which a column-major D lies, so the writes that follow are coalesced. `TileLoadIterator`
    performs the loads.

    Args:
        Scalar: The type of an accumulator.
        OutputTile: The block's tile, as ``Shape(K, N, M)``.
        Warps: The block's warps along K, N and M.
        ThreadsPerWarp: A warp's lanes along K, N and M: ``Shape(1, 4, 8)``.
        kTileH: Columns of the output that one pass carries.
        kScalarsPerLds: Scalars in one load.
        kSkew: Unused scalars after each row; the same as for the stores.
        const: Stands for C++'s ``Scalar const``, which changes only `Pointer`.
    """

    def __init__(
        self,
        Scalar: Any,
        OutputTile: Shape,
        Warps: Shape,
        ThreadsPerWarp: Shape,
        kTileH: int,
        kScalarsPerLds: int,
        kSkew: int = 0,
        *,
        const: bool = False,
    ) -> None:
        columns, access = at_least(1, kTileH=kTileH, kScalarsPerLds=kScalarsPerLds)
        super().__init__(Scalar, OutputTile, Warps, ThreadsPerWarp, access, kSkew, const)
        self._arguments = self.Scalar, OutputTile, Warps, ThreadsPerWarp, columns, access, self.kSkew
        per_warp = columns // ShapeCount(Warps).kCount
        rows = 1 if per_warp == 1 else 2
        split = OutputTile.kW * ThreadsPerWarp.kH // 2 * Warps.kH
        delta = Shape(OutputTile.kW, self.kScalarsPerRow, WARP_SIZE * access, split)
        self.kIterationsInHPerWarp = per_warp
        """Columns of the output that one warp reads in a pass."""
        self.kIterationsH = rows
        """Rows of the tile that a warp reads from: both, unless it has only one column."""
        self.kIterationsD = per_warp // rows
        """Columns that a warp reads from each of those rows."""
        self.kSplitK = split
        """Scalars between the partial sums that two neighbouring slices of K hold of the same output."""
        self.Iterations = Shape(per_warp // rows, rows, OutputTile.kW // WARP_SIZE // access, Warps.kD)
        """A thread's loads in one pass: over a row's columns (`kD`), the rows (`kH`), down a column (`kW`),
        and the slices of K (`kC`). Slices are innermost, so the partial sums of an output end up side by
        side."""
        self.ImmediateOffsetStrides = delta
        """The same as `Delta`. Being constants, these steps are folded into the load instructions."""
        self.Delta = delta
        """The step of each loop of `Iterations`, in scalars: a column, a row, a warp's loads, and
        `kSplitK`."""

    @property
    def ThreadOffset(self) -> NestedType[_LoadOffset]:
        """The functor that says where each thread's first load is: ``traits.ThreadOffset()(thread)[2]``."""
        return _Load.ThreadOffset(self)


# C++ calls both functors ThreadOffset. The outer classes let them share that name in one module.
class _Store:
    class ThreadOffset(NestedType[_StoreOffset]):
        """The functor that says where in the tile each thread's first store is."""

        _object = _StoreOffset


class _Load:
    class ThreadOffset(NestedType[_LoadOffset]):
        """The functor that says where in the tile each thread's first load is."""

        _object = _LoadOffset
