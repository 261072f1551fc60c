"""What a warp's tile iterators share: a position, and a table of the coordinates that each lane touches."""

from __future__ import annotations

import functools
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, overload

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.coord import CoordLike
from ...core.elements import element_type
from ...core.overloads import bind
from ...core.pointer import Pointer
from ...core.struct import NestedType
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType, as_ref
from ...core.threads import Values, fragment, gather, per_thread, scatter, thread_ids

Table: TypeAlias = tuple[Values, Values]
"""The two components of a coordinate, each with the shape ``(lanes, accesses)``."""

LANES = np.arange(WARP_SIZE)[:, None]
_PERIOD = 1024
"""Every swizzle repeats after this many elements along either axis."""


def contiguous_axis(Layout: Any) -> int:
    """The component of a coordinate along which neighbours are neighbours in memory too."""
    layout, coord = Layout(_PERIOD), Layout.TensorCoord
    return int(layout(coord(0, 1)) - layout(coord(0, 0)) == 1)


def whole_steps(extent: int, step: int, name: str) -> int:
    """How many times `step` fits in the extent `name`, which must leave no remainder."""
    is_whole = extent > 0 and step > 0 and extent % step == 0
    static_assert(is_whole, f"{name} must be a positive multiple of {step}", **{name: extent})
    return extent // step


class Iterator(Object):
    """A position in a tensor. Its members are replaced and never changed, so a copy is independent."""

    _type: ClassVar[IteratorType[Any]]

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, ref: Any, lane_id: Any) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Point at the first tile of `ref`, a `TensorRef` or ``(buffer, stride)``; or at nothing.

        `lane_id` is one lane, from 0 to 31, or an array of them. With ``thread % 32``, one iterator acts for
        all the warps of a block, and an array of tile offsets then sends each warp to its own tile.
        """
        given = bind(type(self._type).__name__, ([], ["ref", "lane_id"]), args, kwargs)
        self._ref = as_ref(given.get("ref", ()), self._type.TensorRef, "ref")
        self._lanes = np.array(thread_ids(given.get("lane_id", 0), "lane_id", WARP_SIZE))
        self._origin: tuple[Any, Any] = 0, 0
        self._pointer_offset: Any = 0
        self._k_group = 0

    def add_pointer_offset(self, offset: Any) -> Self:
        """Move by `offset` elements in memory, whatever the layout, and return the iterator."""
        self._pointer_offset = self._pointer_offset + self._each(offset, "offset")
        return self

    def increment(self) -> Self:
        """``++it``: move to the next step along K, and return the iterator.

        Where warps share out K, the step after a warp's last one skips the other warps' parts.
        """
        kind, steps = self._type, 1
        self._k_group += 1
        if self._k_group == kind._groups:
            self._k_group, steps = 0, 1 + kind._groups * (kind._partitions - 1)
        return self._move(kind._step, steps)

    def decrement(self) -> Self:
        """``--it``: move back by one step, and return the iterator."""
        return self._move(self._type._step, -1)

    def _each(self, value: Any, name: str) -> Any:
        return per_thread(value, name, self._lanes.shape)

    def _pair(self, coord: CoordLike) -> tuple[Any, Any]:
        first, second = (self._each(each, "a tile offset") for each in self._type.TensorCoord(coord))
        return first, second

    def _moved(self, tiles: CoordLike, times: int = 1) -> tuple[Any, Any]:
        """The coordinate that lies `times` times `tiles` further on."""
        (first, second), (down, across), tile = self._origin, tiles, self._type._tile
        return first + down * tile[0] * times, second + across * tile[1] * times

    def _move(self, tiles: CoordLike, times: int = 1) -> Self:
        self._origin = self._moved(tiles, times)
        return self

    def _from_bytes(self, byte_offset: Any) -> Any:
        """A distance in bytes, as one in elements."""
        element = self._type.Element
        elements, rest = divmod(8 * self._each(byte_offset, "byte_offset"), element.bits)
        if np.any(rest):
            raise ValueError(f"byte_offset must span whole elements of {element}, but is {byte_offset}")
        return elements

    def _pointer(self, pointer_offset: Any) -> Pointer:
        offset = self._pointer_offset + self._each(pointer_offset, "pointer_offset")
        pointer: Pointer = self._ref._target() + offset
        return pointer

    def _offsets(self, lanes: Values, tiles: CoordLike = (0, 0)) -> Values:
        """Where each access of `lanes` starts, in elements from the pointer."""
        layout, coord = self._ref.layout(), self._type.TensorCoord
        origin = [np.asarray(each)[..., None] for each in self._moved(tiles)]
        first, second = (start + table[lanes] for start, table in zip(origin, self._type._table, strict=True))
        lowest = int(min(origin[0].min(), origin[1].min()))
        if lowest >= 0:
            return np.asarray(layout(coord(first, second)))
        # Layouts are not made for negative coordinates, so measure from a corner whole periods further back.
        shift = -lowest + lowest % (_PERIOD * getattr(layout, "kInterleave", 1))
        return np.asarray(layout(coord(first + shift, second + shift)) - layout(coord(shift, shift)))

    def _whole_warps(self, instruction: str) -> Values:
        """The lanes that run `instruction` together. A single lane stands for its warp."""
        lanes = self._lanes if self._lanes.ndim else LANES[:, 0]
        if lanes.size % WARP_SIZE or (lanes.reshape(-1, WARP_SIZE) != LANES.T).any():
            raise ValueError(f"whole warps run {instruction}, so lane_id must count from 0 to 31 for each")
        return lanes

    def _fragment(self, frag: Any, *, writes: bool) -> Values:
        return fragment(frag, self._type.Fragment, self._lanes.shape, "frag", writes=writes)

    def _load(self, frag: Any, pointer_offset: Any, tiles: CoordLike = (0, 0)) -> None:
        held = self._fragment(frag, writes=True)
        values = self._read(self._pointer(pointer_offset), tiles)
        held[..., : values.shape[-1]] = values

    def _read(self, pointer: Pointer, tiles: CoordLike) -> Values:
        """The first elements of each thread's fragment."""
        return gather(pointer, self._offsets(self._lanes, tiles), vector=self._type._vector)

    def _store(self, frag: Any, pointer_offset: Any) -> None:
        held = self._fragment(frag, writes=False)
        self._write(self._pointer(pointer_offset), held)

    def _write(self, pointer: Pointer, held: Values) -> None:
        scatter(pointer, self._offsets(self._lanes), held, vector=self._type._vector)


class TensorOpIterator(Iterator):
    """The moves that every iterator for tensor cores has."""

    def add_tile_offset(self, tile_offset: CoordLike) -> Self:
        """Move by whole tiles, and return the iterator. A component may be an array, with one a thread.

        Along M and N a tile is `Shape`. Along K it is one instruction's K: a *k-group*.
        """
        return self._move(self._pair(tile_offset))

    def __iadd__(self, tile_offset: CoordLike) -> Self:
        """The same as `add_tile_offset`."""
        return self._move(self._pair(tile_offset))

    def __isub__(self, tile_offset: CoordLike) -> Self:
        """Move back by whole tiles."""
        return self._move(self._pair(tile_offset), -1)


_Iterator = TypeVar("_Iterator", bound=Iterator)


class IteratorType(TypeValue[_Iterator]):
    """The type of a warp's tile iterator."""

    Fragment: Any
    _tile: tuple[int, int]
    """Elements that a tile offset of one spans, along each axis."""
    _step = 0, 0
    """The tile offset of an increment."""
    _groups = 1
    """Increments that cover this warp's part of the block's K."""
    _partitions = 1
    """Warps that share out the block's K."""
    _vector = 1
    """Elements in one access."""

    def __init__(self, Shape: Any, Element: Any, Layout: Any) -> None:
        ref = TensorRefType(element_type(Element), Layout)
        static_assert(ref.kRank == 2, "Layout must have two dimensions", Layout=Layout)
        self.Shape = Shape
        """The warp's tile of this operand, in elements."""
        self.Element = ref.Element
        """The type of an element."""
        self.Layout = Layout
        """The layout of the tile in memory. Every address is found through it."""
        self.TensorRef = ref
        """What the constructor takes: a pointer to `Element`, and a `Layout`."""
        self.Index = ref.Index
        """The integer type of a stride, and of a coordinate's components."""
        self.LongIndex = ref.LongIndex
        """The integer type of an offset that may span a whole tensor."""
        self.TensorCoord = ref.TensorCoord
        """What `add_tile_offset` takes: the layout's coordinate."""

    def _coordinates(self) -> Table:
        """Where in the tile each access of each lane starts. The two arrays may need broadcasting."""
        raise NotImplementedError

    def _check_vectors(self, axis: int, run: int) -> None:
        """Refuse a layout that parts the `run` neighbours along `axis` which a lane loads at once."""
        extent = self.TensorCoord(*self._tile)
        places = np.moveaxis(np.indices(self._tile), 1 + axis, -1)
        offsets = np.reshape(self.Layout.packed(extent)(self.TensorCoord(*places)), (-1, run))
        rule = f"Layout must keep the {run} elements of each access next to each other"
        static_assert(bool((np.diff(offsets) == 1).all()), rule, Layout=self.Layout)

    @functools.cached_property
    def _table(self) -> Table:
        first, second = np.broadcast_arrays(*self._coordinates())
        return first.copy(), second.copy()


class NestedPolicy(NestedType[Any]):
    """The struct ``Policy`` inside an iterator."""

    def __repr__(self) -> str:
        return f"{self._owner}.Policy"
