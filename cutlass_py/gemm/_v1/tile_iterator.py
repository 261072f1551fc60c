"""Iterators that move a block's fragments to and from a tile in shared memory."""

from __future__ import annotations

import functools
from typing import Any, ClassVar, TypeVar

import numpy as np

from ...backends import twins
from ...backends.twins import Values
from ...core.arch import MAX_THREADS, WARP_SIZE
from ...core.overloads import integer
from ...core.pointer import as_pointer
from ...core.shape_algebra import ShapeCount, extents
from ...core.struct import NestedType, Struct
from ...core.template import Object, TypeValue, static_assert
from .fragment import Fragment
from .shared_tile import SharedLoadTileTraits
from .shared_tile_d import GemmSharedLoadTileDTraits, GemmSharedStoreTileDTraits


@functools.lru_cache(maxsize=256)
def thread_starts(traits: Any, threads: int) -> Values:
    """Row t is ``traits.ThreadOffset()(t)``."""
    offset = traits.ThreadOffset()
    return np.array([list(offset(thread)) for thread in range(threads)])


class _Params(Struct):
    _fields = ()


class Params(NestedType[_Params]):
    """An iterator's run-time parameters. There are none, since every stride is a constant."""

    _object = _Params


class _TileIterator(Object):
    _type: ClassVar[TileIteratorBase[Any]]

    def __init__(self, params: Any, storage: Any) -> None:
        """Point each thread at its first access in `storage`, an array or a `Pointer`."""
        self._storage, self._offset = as_pointer(storage, self._type.Scalar, "storage"), 0

    def add_pointer_offset(self, offset: int) -> None:
        """Move every thread by `offset` scalars, such as to another stage."""
        self._offset += integer(offset, "offset")

    def _move(self, fragment: Any, d: int, stores: bool) -> None:
        kind = self._type
        offsets = kind._offsets(d) + self._offset
        held = twins.registers(fragment, "fragment", kind.Scalar, offsets.shape, writes=not stores)
        storage = twins.reach(self._storage, offsets, "storage", writes=stores)
        if self._offset % kind.Traits.kAccessSize:
            raise ValueError(
                f"an offset of {self._offset} scalars misaligns accesses of {kind.Traits.kAccessSize}"
            )

        if memory := twins.gpu_memory(self, fragment=held, storage=storage):
            first, count = min(0, int(offsets.min())), int(offsets.max()) + 1
            arguments = (storage + first).address, count - first, self._offset - first, d, held.address
            shared_bytes = (count - first) * kind.Scalar.size
            twins.launch(
                memory,
                "MoveShared",
                (kind, stores),
                arguments,
                threads=len(offsets),
                shared_bytes=shared_bytes,
            )
            return

        positions = storage.offset + offsets
        if hazards := getattr(storage.array, "hazards", None):
            threads = np.indices(positions.shape)[0]
            (hazards.store if stores else hazards.load)(positions.ravel(), threads.ravel())
        if stores:
            twins.elements(storage)[positions] = twins.values(held)
        else:
            twins.values(held)[...] = twins.elements(storage)[positions]


_Iterator = TypeVar("_Iterator", bound=_TileIterator)


class TileIteratorBase(TypeValue[_Iterator]):
    """What the loading and the storing iterator have in common."""

    _namespace = ""

    def __init__(self, Traits: Any) -> None:
        if not isinstance(
            Traits, SharedLoadTileTraits | GemmSharedLoadTileDTraits | GemmSharedStoreTileDTraits
        ):
            raise TypeError(f"Traits must describe a tile in shared memory, not be {Traits!r}")
        accesses, size = ShapeCount(Traits.Iterations).kCount, Traits.kAccessSize
        threads = ShapeCount(Traits.Warps).kCount * WARP_SIZE
        static_assert(
            accesses > 0, "the tile must hold an access for every thread", Iterations=Traits.Iterations
        )
        static_assert(
            Traits.kSkew % size == 0, "the skew must be whole accesses", kSkew=Traits.kSkew, kAccessSize=size
        )
        static_assert(
            threads <= MAX_THREADS, f"a block has at most {MAX_THREADS} threads", Warps=Traits.Warps
        )
        self._arguments = (Traits,)
        self.Traits: Any = Traits
        """The tile, and which thread touches which part of it."""
        self.Scalar = Traits.Scalar
        """The type of an element."""
        self.Iterations = Traits.Iterations
        """The accesses that a thread makes for one fragment."""
        self.Fragment = Fragment(Traits.Scalar, accesses * size)
        """One thread's share of the tile: its accesses one after another, with C the fastest loop."""
        self.SharedStorage = Fragment(Traits.Scalar, ShapeCount(Traits.Tile).kCount)
        """Memory for the whole tile, skew included. Calling it gives a flat array."""
        self._threads = threads

    @property
    def Params(self) -> Params:
        """Its run-time parameters. There are none, since every stride is a constant."""
        return Params(self)

    def _accesses(self, d: int = 0) -> Values:
        """Where each access of each thread starts, in scalars: an array of shape (threads, accesses)."""
        strides = extents(self.Traits.ImmediateOffsetStrides)
        steps = np.dot(list(np.ndindex(extents(self.Iterations))), strides) + d * strides[0]
        return np.asarray(np.add.outer(thread_starts(self.Traits, self._threads)[:, 2], steps))

    def _offsets(self, d: int = 0) -> Values:
        """Where each scalar of each thread's fragment lies."""
        return np.asarray(np.add.outer(self._accesses(d), np.arange(self.Traits.kAccessSize))).reshape(
            self._threads, -1
        )


class _TileLoadIterator(_TileIterator):
    def load(self, fragment: Any, d: int = 0) -> None:
        """Fill `fragment`, which has a row for each thread, starting `d` steps of ``Delta.kD`` further on.

        For A and B, `d` is the step over K within a stage.
        """
        self._move(fragment, integer(d, "d"), stores=False)


class TileLoadIterator(TileIteratorBase[_TileLoadIterator]):
    """Reads a tile in shared memory, as `Traits` describes: those of A, of B, or of D's loads.

    Each thread starts at its `ThreadOffset` and makes `Iterations` loads, `ImmediateOffsetStrides` apart.
    Given GPU arrays, the CUDA struct reads a copy of the storage in real shared memory.
    """

    _object = _TileLoadIterator


class _TileStoreIterator(_TileIterator):
    def store(self, fragment: Any) -> None:
        """Write `fragment`, which has a row for each thread."""
        self._move(fragment, 0, stores=True)


class TileStoreIterator(TileIteratorBase[_TileStoreIterator]):
    """Writes a tile in shared memory, as `Traits` describes; usually a `GemmSharedStoreTileDTraits`.

    Each thread starts at its `ThreadOffset` and makes `Iterations` stores, `ImmediateOffsetStrides` apart.
    Given GPU arrays, the CUDA struct writes real shared memory, which is then copied to the storage.
    """

    _object = _TileStoreIterator
