"""The objects of the predicated iterators: a position in a tensor, and a mask of the accesses inside it."""

from __future__ import annotations

from typing import Any, ClassVar, Self, overload

import numpy as np

from ...core.coord import CoordLike
from ...core.overloads import bind
from ...core.pointer import Pointer, as_pointer
from ...core.struct import NestedType, Struct
from ...core.threads import Values, fragment, gather, scatter
from ._tile import AccessIterator, Iterator, Pair

_NAMES = ["params", "pointer", "extent", "thread_id", "threadblock_offset"]


class _Params(Struct):
    _fields = ()

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, layout: Any) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Keep the stride of `layout`, a layout object or a leading dimension. Without one it is 0."""
        kind = self._type._owner
        layout = kind.TensorRef(None, bind("Params", ([], ["layout"]), args, kwargs).get("layout")).layout()
        if not kind._is_strided(layout):
            raise ValueError(f"{layout} does not lie in memory as the iterator's {kind.Layout} does")
        vars(self)["_stride"] = layout.stride()[0]

    def __repr__(self) -> str:
        return f"Params({self._stride})"


class Params(NestedType[_Params]):
    """What the host works out once for all blocks, from the tensor's layout."""

    _object = _Params


class Predicated(Iterator):
    _type: ClassVar[Any]
    _bits: Values
    """Each thread's `Mask`, one truth value a bit."""

    @overload
    def __init__(
        self, params: Any, pointer: Any, extent: CoordLike, thread_id: Any, threadblock_offset: CoordLike
    ) -> None: ...
    @overload
    def __init__(self, params: Any, pointer: Any, extent: CoordLike, thread_id: Any) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Start on the partial tile of the tensor at `pointer`, whose size is `extent`.

        `params` is a `Params`, or the layout to make one from. `thread_id` is one id or an array of them.
        The tiles run from the element `threadblock_offset`, by default the first, to the end of `extent`.
        """
        kind, given = self._type, bind(type(self).__name__, (_NAMES, _NAMES[:-1]), args, kwargs)
        params = given["params"] if isinstance(given["params"], Struct | tuple) else (given["params"],)
        self._act_for(given["thread_id"], "thread_id")
        self._stride = kind.Params._coerce(params, "params")._stride
        self._pointer = as_pointer(given["pointer"], kind.Element, "pointer")
        extent = self._in_lines(given["extent"], "extent")
        origin = self._in_lines(given.get("threadblock_offset", (0, 0)), "threadblock_offset")

        axis, length = kind._axis, kind._tile[kind._axis]
        span = extent[axis] - origin[axis]
        partial = (span - 1) % length + 1
        # Where the partial tile starts, and how far the first whole one is from it.
        start, self._first_step = (span - partial, partial - span) if kind._ends_partial else (0, partial)

        within = kind._elements[:, self._threads, :: kind._vector]
        contiguous, strided = (within[each] + _column(origin[each]) for each in (0, 1))
        self._offsets = contiguous + strided * self._stride
        self._offset = start * (1, self._stride)[axis]
        self._inside = (contiguous, strided)[1 - axis] < _column(extent[1 - axis])
        self._allow(self._inside & (within[axis] < _column(np.minimum(partial, span))))

    def clear_mask(self) -> None:
        """Turn every access off, as a main loop does before it fetches past its last tile.

        Leaving the first tile computes the mask anew, so clear it after that.
        """
        self._bits = np.zeros_like(self._bits)

    def enable_mask(self) -> None:
        """Turn every access on, even those outside the extent."""
        self._bits = np.ones_like(self._bits)

    def set_mask(self, mask: Any) -> None:
        """Use `mask`, a `Mask` for all threads or one for each."""
        words = fragment(mask, self._type.Mask, self._threads.shape * (np.ndim(mask) > 1), "mask")
        bits = np.unpackbits(words.astype("<u4", order="C").view(np.uint8), axis=-1, bitorder="little")
        self._bits = np.broadcast_to(bits.astype(bool), self._bits.shape)

    def get_mask(self, mask: Any) -> None:
        """Fill `mask` with each thread's `Mask`."""
        words = fragment(mask, self._type.Mask, self._threads.shape, "mask", writes=True)
        words[...] = self._bits.reshape(*words.shape, 32) @ (1 << np.arange(32))

    def _in_lines(self, coord: CoordLike, name: str) -> Pair:
        """The argument `name` as (contiguous, strided). A group of interleaved lines counts as one line."""
        (contiguous, strided), group = self._pair(coord, name), self._type._interleave
        if np.any(strided % group):
            raise ValueError(f"{name} must hold whole groups of {group} interleaved lines, but is {coord}")
        return contiguous * group, strided // group

    def _allow(self, accesses: Values) -> None:
        self._bits = np.zeros((*self._threads.shape, 32 * self._type.Mask.kElements), bool)
        self._bits[..., self._type._slots] = accesses

    def _move(self, tiles: Pair) -> None:
        kind = self._type
        steps = [count * length for count, length in zip(tiles, kind._tile, strict=True)]
        if self._first_step is not None:
            steps[kind._axis] += self._first_step - kind._tile[kind._axis]
            self._first_step = None
            self._allow(self._inside)
        self._offset = self._offset + steps[0] + steps[1] * self._stride


def _column(value: Any) -> Any:
    """`value`, for all threads or for each, made to broadcast along their accesses."""
    return np.asarray(value)[..., None]


class PredicatedAccesses(Predicated, AccessIterator):
    def add_tile_offset(self, tile_offset: CoordLike) -> None:
        """Move by whole tiles. The first call also leaves the partial tile, and computes the mask anew.

        That mask is for the block's own rows or columns, and does not follow a move across `kAdvanceRank`.
        """
        self._move(self._pair(tile_offset, "tile_offset"))

    def get(self) -> Pointer:
        """A pointer to the first element of the current access, for each thread. Check `valid` first."""
        return self._at(self._offsets[..., self._index])

    def valid(self) -> Any:
        """Whether the mask allows the current access: a truth value, or one for each thread."""
        allowed = self._bits[..., self._type._slots[self._index]]
        return allowed.copy() if allowed.ndim else bool(allowed)


class PredicatedTiles(Predicated):
    def increment(self) -> Self:
        """``++it``: move to the next tile along `kAdvanceRank`, and return the iterator.

        The first call leaves the partial tile. From then on the mask guards only the other dimension, so
        the caller must count the tiles.
        """
        self._move((1 - self._type._axis, self._type._axis))
        return self

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        held = fragment(frag, self._type.Fragment, self._threads.shape, "frag", writes=True)
        gather(self._at(pointer_offset), self._offsets, into=held, **self._access())
        if self._type._transposes:
            self._type.Transform().transform(held, held)

    def load(self, frag: Any) -> None:
        """Fill `frag` from the tile. A masked access leaves its elements as they were, so clear it first."""
        self.load_with_pointer_offset(frag, 0)

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`store`, `pointer_offset` elements further on in memory. The iterator does not move."""
        held = fragment(frag, self._type.Fragment, self._threads.shape, "frag")
        scatter(self._at(pointer_offset), self._offsets, held, **self._access())

    def store(self, frag: Any) -> None:
        """Write `frag` to the tile, but for the accesses that are masked."""
        self.store_with_pointer_offset(frag, 0)

    def _access(self) -> dict[str, Any]:
        kind = self._type
        return {"vector": kind._vector, "mask": self._bits[..., kind._slots], "threads": self._threads}
