"""The epilogue that saves raw accumulators for a later kernel."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ..core.arch import ACCESS_BITS, WARP_SIZE
from ..core.coord import CoordLike
from ..core.instantiation import at_least, of_kind
from ..core.named_coords import GemmCoord
from ..core.overloads import Integers, integer
from ..core.pointer import Pointer, as_pointer
from ..core.shapes import Array, GemmShape
from ..core.struct import Empty, NestedType, Struct
from ..core.template import Object, TypeValue, static_assert
from ..core.threads import fragment, scatter, thread_ids
from .threadblock._epilogue import SharedStorage
from .threadblock._epilogue_base import check_storage


class WorkspaceParams(Struct):
    """Where the workspace is, and how its tiles lie. Tiles along M follow each other with no gap."""

    ptr_C: Pointer | None
    """The workspace."""
    stride_n: int
    """Accesses, not elements, from a tile to the next along N."""
    stride_k: int
    """Accesses, not elements, from a tile to the next along K."""

    _fields = ("ptr_C", "stride_n", "stride_k")

    def __init__(self, ptr_C: Any, stride_n: int, stride_k: int) -> None:
        """Here the strides are in elements. They must be whole accesses."""
        self.ptr_C, count = ptr_C, self._type._owner.kElementsPerAccess
        for name, stride in ("stride_n", stride_n), ("stride_k", stride_k):
            if integer(stride, name) % count:
                raise ValueError(f"{name} must be a multiple of {count} elements, but is {stride}")
            setattr(self, name, stride // count)

    def _converted(self, field: str, value: Any) -> Any:
        return (
            as_pointer(value, self._type._owner.ElementC, field)
            if field == "ptr_C"
            else integer(value, field)
        )


class Params(NestedType[WorkspaceParams]):
    """Where the workspace is, and how its tiles lie. Tiles along M follow each other with no gap."""

    _object = WorkspaceParams


class _Epilogue(Object):
    _type: ClassVar[EpilogueWorkspace]

    def __init__(self, params: Any, shared_storage: Empty, warp_idx: Integers, lane_idx: Integers) -> None:
        """Act for one thread, or for many if the ids are arrays."""
        kind = self._type
        check_storage(shared_storage, kind)
        self._params = kind.Params._coerce(params, "params")
        warp = thread_ids(warp_idx, "warp_idx", kind.kWarpCount)
        lane = thread_ids(lane_idx, "lane_idx", WARP_SIZE)
        self._accesses = np.add.outer(
            warp * kind.kWarpAccesses + lane, WARP_SIZE * np.arange(kind.kIterations)
        )

    def __call__(self, problem_size: CoordLike, tb_tile_coord: CoordLike, accum: Any) -> None:
        """Write `accum` to tile number `tb_tile_coord`. All of it is written, whatever `problem_size`."""
        kind, params, count = self._type, self._params, self._type.kElementsPerAccess
        held = fragment(accum, kind.FragmentC, self._accesses.shape[:-1], "accum")
        m, n, k = GemmCoord(tb_tile_coord)
        tile = m * kind.kThreadblockAccesses + n * params.stride_n + k * params.stride_k
        scatter(params.ptr_C, (tile + self._accesses) * count, held, vector=count)


class EpilogueWorkspace(TypeValue[_Epilogue]):
    """Writes a block's accumulators to a workspace in the order of its registers, and not as a matrix.

    Each access of a warp is then 512 neighbouring bytes, with no need of shared memory. Whoever reads the
    workspace must know which register holds which element.

    Args:
        Shape: The block's tile, a `GemmShape`.
        WarpCount: Warps in the block.
        FragmentC: A thread's accumulators, an `Array`.
    """

    _object = _Epilogue

    def __init__(self, Shape: GemmShape, WarpCount: int, FragmentC: Array) -> None:
        (warps,) = at_least(1, WarpCount=WarpCount)
        self._arguments = of_kind(Shape, GemmShape, "Shape"), warps, of_kind(FragmentC, Array, "FragmentC")
        self.Shape = Shape
        """The block's tile."""
        self.FragmentC = FragmentC
        """A thread's accumulators."""
        self.ElementC = FragmentC.Element
        """Their type."""
        self.kWarpCount = warps
        """Warps in the block."""
        self.kAccessSizeInBits = ACCESS_BITS
        """Always 128: the widest store that a thread has."""
        self.kWarpSize = WARP_SIZE
        """Threads in a warp."""
        self.kElementsPerAccess = self.kAccessSizeInBits // self.ElementC.bits
        """Accumulators in one access."""
        self.kIterations = FragmentC.kElements // self.kElementsPerAccess
        """A thread's accesses."""
        self.kWarpAccesses = self.kIterations * WARP_SIZE
        """The accesses of all a warp's threads."""
        self.kThreadblockAccesses = self.kWarpAccesses * warps
        """The accesses of all the block's threads."""
        is_whole = FragmentC.kElements % self.kElementsPerAccess == 0
        static_assert(is_whole, "the accumulators must fill whole accesses of 128 bits", FragmentC=FragmentC)

    @property
    def Params(self) -> Params:
        """The struct that says where the workspace is, and how its tiles lie."""
        return Params(self)

    @property
    def SharedStorage(self) -> SharedStorage:
        """An empty struct, since this epilogue needs no shared memory."""
        return SharedStorage(self)
