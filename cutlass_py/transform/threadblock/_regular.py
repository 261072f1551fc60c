"""The objects of the regular iterators: a thread's coordinates in a tile, put through the layout."""

from __future__ import annotations

from typing import Any, ClassVar, Self, overload

from ...core.blocked_layouts import ColumnMajorInterleaved
from ...core.coord import CoordLike
from ...core.overloads import bind, integer
from ...core.pointer import Pointer
from ...core.tensor_ref import as_ref
from ...core.threads import Values, fragment, gather, scatter
from ._tile import AccessIterator, Iterator, Pair


class Regular(Iterator):
    _type: ClassVar[Any]
    _position: Pair = (0, 0)
    """The current tile, counted in tiles."""

    def _start(self, ref: Any = (), **thread: Any) -> None:
        """Begin at the first tile of `ref`. The specializations differ in what they call the `thread`."""
        name, ids = thread.popitem() if thread else ("thread_id", 0)
        self._act_for(ids, name)
        ref = as_ref(ref, self._type.TensorRef, "ref")
        self._pointer = ref.data()
        self._layout = ref.layout()
        self._known: dict[Pair, Values] = {}

    def add_tile_offset(self, coord: CoordLike) -> None:
        """Move by whole tiles along each component of `coord`. Either may be negative."""
        self._position = self._moved(self._pair(coord, "coord"))

    def _moved(self, tiles: Pair) -> Pair:
        return self._position[0] + tiles[0], self._position[1] + tiles[1]

    def _offsets(self, tiles: Pair = (0, 0)) -> Values:
        """Where each access starts, in elements from the pointer, in the tile that is `tiles` further on."""
        position = self._moved(tiles)
        if not all(isinstance(each, int) for each in position):
            offsets: Values = self._type._locate(self._layout, self._threads, position)
            return offsets
        # A pipeline comes back to the same few stages.
        if position not in self._known:
            self._known[position] = self._type._locate(self._layout, self._threads, position)
        return self._known[position]


class RegularAccesses(Regular, AccessIterator):
    def __init__(self, ref: Any, thread_id: Any) -> None:
        """Start at the first access to the first tile of `ref`. `thread_id` is one id or an array of them."""
        self._start(ref, thread_id=thread_id)

    def get(self) -> Pointer:
        """A pointer to the first element of the current access, for each thread."""
        return self._at(self._offsets()[..., self._index])


class RegularTiles(Regular):
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, ref: Any, thread_idx: Any) -> None: ...
    @overload
    def __init__(self, ref: Any, thread_id: Any) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Start at the first tile of `ref`, a `TensorRef` or ``(buffer, stride)``; or at nothing.

        The second argument is one thread's id, or an array of them.
        """
        forms = (), ("ref", "thread_idx"), ("ref", "thread_id")
        self._start(**bind("RegularTileIterator", forms, args, kwargs))

    def increment(self) -> Self:
        """``++it``: move to the next tile, which in a GEMM is the next stage, and return the iterator."""
        self._position = self._moved((1 - self._type._step_axis, self._type._step_axis))
        return self

    def decrement(self) -> Self:
        """``--it``: move back to the previous tile, and return the iterator."""
        self._position = self._moved((self._type._step_axis - 1, -self._type._step_axis))
        return self

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        self._load(frag, pointer_offset, (0, 0))

    def load(self, frag: Any, tile_offset: CoordLike | None = None) -> None:
        """Fill `frag` from the tile, or from the one that is `tile_offset` tiles away."""
        if tile_offset is None:
            self.load_with_pointer_offset(frag, 0)
        else:
            self._load(frag, 0, self._pair(tile_offset, "tile_offset"))

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`store`, `pointer_offset` elements further on in memory. The iterator does not move."""
        self._store(frag, pointer_offset, (0, 0))

    def store(self, frag: Any, tile_offset: CoordLike | None = None) -> None:
        """Write `frag` to the tile, or to the one that is `tile_offset` tiles away."""
        if tile_offset is None:
            self.store_with_pointer_offset(frag, 0)
        else:
            self._store(frag, 0, self._pair(tile_offset, "tile_offset"))

    def _load(self, frag: Any, pointer_offset: Any, tiles: Pair) -> None:
        kind, pointer = self._type, self._at(pointer_offset)
        held = fragment(frag, kind.Fragment, self._threads.shape, "frag", writes=True)
        gather(pointer, self._offsets(tiles), into=held, vector=kind._vector, threads=self._threads)

    def _store(self, frag: Any, pointer_offset: Any, tiles: Pair) -> None:
        kind, pointer = self._type, self._at(pointer_offset)
        held = fragment(frag, kind.Fragment, self._threads.shape, "frag")
        scatter(pointer, self._offsets(tiles), held, vector=kind._vector, threads=self._threads)


class RegularBlocks(RegularTiles):
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, ref: Any, thread_idx: Any) -> None: ...
    @overload
    def __init__(self, ref: Any, thread_idx: Any, interleave: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Start at the first tile of `ref`, a `TensorRef` or ``(buffer, stride)``; or at nothing.

        `thread_idx` is one id or an array of them. A `PitchLinear` layout does not say how many of its lines
        interleave, so that form takes `interleave`, which must be the lines of a thread's block.
        """
        kind, names = self._type, ["ref", "thread_idx"] + ["interleave"] * (not self._type._is_matrix)
        given = bind("RegularTileIterator2dThreadTile", ([], names), args, kwargs)
        lines = kind.ThreadMap.ThreadAccessShape.kStrided
        if (interleave := integer(given.pop("interleave", lines), "interleave")) != lines:
            raise ValueError(f"interleave must be the {lines} lines of a thread's block, but is {interleave}")
        self._start(**given)
        if not kind._is_matrix:
            self._layout = ColumnMajorInterleaved(lines)(self._layout.stride()[0])
