"""What the kernels share: a block's way from global memory to its accumulators, and on to D."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ...core import arch
from ...core.arch import WARP_SIZE
from ...core.device_kernel import triple
from ...core.integers import ceil_div
from ...core.named_coords import GemmCoord
from ...core.struct import NestedType, object_of
from ...core.template import Object, TypeValue, static_assert
from ...core.threads import Values
from ...core.wmma import WmmaFragmentArray
from ..threadblock._main_loops import block_fragment
from ..threadblock._swizzles import BandedSwizzle


class _Storage(Object):
    _type: ClassVar[SharedStorage]

    def __init__(self) -> None:
        """Allocate one block's shared memory."""
        kernel = self._type._owner
        self.main_loop = kernel.Mma.SharedStorage()
        """The stages of A and B."""
        self.epilogue = kernel.Epilogue.SharedStorage()
        """Where the accumulators change threads on their way to D."""


class SharedStorage(NestedType[_Storage]):
    """One block's shared memory. Its two members are a union on a GPU; here both stay to be looked at."""

    _object = _Storage


class Block(Object):
    """One block of a kernel, with all its threads."""

    _type: ClassVar[GemmKernel]

    def __init__(self) -> None:
        """A kernel has no state: a call brings all that it needs."""

    def _tile(self, params: Any, shared_storage: Any, block: Sequence[int]) -> GemmCoord | None:
        """Check a call's arguments. Returns the tile of `block`, or None if that is outside the product."""
        kind = self._type
        object_of(params, kind.Params, "params", "kernel")
        object_of(shared_storage, kind.SharedStorage, "shared_storage", "kernel")
        self._check(params)
        swizzle, tiles = kind.ThreadblockSwizzle(), params.grid_tiled_shape
        if isinstance(swizzle, BandedSwizzle) and swizzle.kTile > 1:
            tile = swizzle.get_tile_offset(swizzle.get_log_tile(tiles), triple(block, "block"))
        else:
            tile = swizzle.get_tile_offset(triple(block, "block"))
        return tile if tile.m() < tiles.m() and tile.n() < tiles.n() else None

    def _slice(self, params: Any, tile: GemmCoord) -> int:
        if tile.k() >= (slices := params.grid_tiled_shape.k()):
            raise ValueError(f"the block is for slice {tile.k()} of K, but grid_tiled_shape.k() is {slices}")
        return tile.k()

    def _check(self, params: Any) -> None:
        """Refuse a problem that any block of the grid would get wrong."""
        raise NotImplementedError

    def _check_launch(self, params: Any) -> None:
        """What `Kernel` asks before the first block, which is when no semaphore is in use."""
        object_of(params, self._type.Params, "params", "kernel")
        self._check(params)

    @property
    def _ids(self) -> tuple[Values, ...]:
        """Each thread's index, warp and lane."""
        thread = np.arange(self._type.kThreadCount)
        return thread, *divmod(thread, WARP_SIZE)

    def _accumulate(
        self, params: Any, storage: Any, tile: GemmCoord, k: range, offsets: tuple[int, int] = (0, 0)
    ) -> Values:
        """The block's sums over the range `k`, with A and B moved on by `offsets` elements."""
        Mma, (m, n, _), ids = self._type.Mma, params.problem_size, self._ids
        sums = block_fragment(Mma.FragmentC, Mma.WarpCount.kCount)
        if k:
            row, column = self._corner(tile)
            a = Mma.IteratorA(params.params_A, params.ref_A.data(), (m, k.stop), ids[0], (row, k.start))
            b = Mma.IteratorB(params.params_B, params.ref_B.data(), (k.stop, n), ids[0], (k.start, column))
            a.add_pointer_offset(offsets[0])
            b.add_pointer_offset(offsets[1])
            Mma(storage.main_loop, *ids)(ceil_div(len(k), Mma.Shape.kK), sums, a, b, sums)
        return sums

    def _output(self, params: Any, operand: str, tile: GemmCoord, offset: int = 0) -> Any:
        """An iterator over the block's tile of C or D, moved on by `offset` elements."""
        own, ref = getattr(params, f"params_{operand}"), getattr(params, f"ref_{operand}")
        kind, extent = self._type.Epilogue.OutputTileIterator, params.problem_size.mn()
        iterator = kind(own, ref.data(), extent, self._ids[0], self._corner(tile))
        if ref.good():
            iterator.add_pointer_offset(offset)
        return iterator

    def _finish(self, storage: Any, output_op: Any, destination: Any, sums: Values, source: Any) -> None:
        self._type.Epilogue(storage.epilogue, *self._ids)(output_op, destination, sums, source)

    def _corner(self, tile: GemmCoord) -> tuple[int, int]:
        shape = self._type.Mma.Shape
        return tile.m() * shape.kM, tile.n() * shape.kN


class GemmKernel(TypeValue[Any]):
    """The members that every kernel has."""

    def __init__(self, Mma: Any, Epilogue: Any, ThreadblockSwizzle: Any) -> None:
        self._arguments = Mma, Epilogue, ThreadblockSwizzle
        self.Mma = Mma
        """The main loop, which takes A and B from global memory to the accumulators."""
        self.Epilogue = Epilogue
        """What takes the accumulators to D."""
        self.OutputOp = Epilogue.OutputOp
        """What turns a sum into an output."""
        self.ThreadblockSwizzle = ThreadblockSwizzle
        """How blocks map to tiles."""
        self.Shape = Mma.Shape
        """One block's tile, in elements."""
        self.WarpCount = Mma.WarpCount
        """The warps along each axis of the tile."""
        self.kThreadCount = WARP_SIZE * Mma.WarpCount.kCount
        """Threads in a block."""
        static_assert(
            (Epilogue.WarpCount, Epilogue.Shape.kM, Epilogue.Shape.kN)
            == (Mma.WarpCount, Mma.Shape.kM, Mma.Shape.kN),
            "Mma and Epilogue must have the same tile and warps",
            **{"Mma's": (Mma.Shape, Mma.WarpCount), "Epilogue's": (Epilogue.Shape, Epilogue.WarpCount)},
        )
        warps = Mma.Operator, getattr(Epilogue, "WarpMmaOperator", None)
        mine, its = (getattr(each, "_places", None) for each in warps)
        static_assert(
            Mma.FragmentC == getattr(Epilogue, "AccumulatorTile", Mma.FragmentC)
            and (mine is None or its is None or np.array_equal(mine, its)),
            "Epilogue must be made for a warp's product that holds its accumulators as Mma's does",
            **{"Mma's": warps[0], "Epilogue's": warps[1]},
        )

    def __hash__(self) -> int:
        return hash((self.Shape, self.OutputOp))  # As the description in a released pickle, which equals it.

    @property
    def family(self) -> str:
        """Which of the package's families of GPU kernels multiplies as this one does."""
        if isinstance(self.Mma.FragmentC, WmmaFragmentArray):
            return "wmma"
        return "simt" if self.Mma.Operator.OperatorClass is arch.OpClassSimt else "mma"

    @property
    def Params(self) -> NestedType[Any]:
        raise NotImplementedError

    @property
    def SharedStorage(self) -> SharedStorage:
        """One block's shared memory."""
        return SharedStorage(self)

    def _iterator(self, operand: str) -> Any:
        """What moves the operand "A", "B", "C" or "D" to or from global memory."""
        return (
            getattr(self.Mma, f"Iterator{operand}") if operand in "AB" else self.Epilogue.OutputTileIterator
        )

    def _alignment(self, operand: str) -> int:
        iterator = self._iterator(operand)
        return int(iterator.AccessType.kElements if operand in "AB" else iterator.kElementsPerAccess)
