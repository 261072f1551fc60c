"""Reads, from a class's constants, where in shared memory each of its threads goes."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable
from importlib import resources
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arch import ACCESS_BITS, WARP_SIZE
from ..core.elements import ElementType
from ..core.shape_algebra import extents
from ._banks import IDLE, Access

Integers = NDArray[np.int64]

MAX_SCALARS, MAX_THREADS = 1 << 20, 1 << 14
"""Each is 16 times what a block can have, counting a scalar a register."""


class Walk(NamedTuple):
    """One kind of access to a tile, in terms that hold for any skew."""

    kind: Literal["load", "store"]
    scalars: int
    """In one access."""
    starts: Integers
    """The (row, column) of each access of each thread."""


class Tile(NamedTuple):
    """A tile in shared memory, and the threads that use it."""

    title: str
    scope: str
    """The work that `accesses` cover."""
    element: ElementType
    width: int
    """Scalars of data in a row."""
    skew: int
    alignment: int | None
    """Scalars that the row pitch must be a multiple of; None for a swizzled layout, which takes no skew."""
    accesses: Callable[[int], tuple[Access, ...]]
    """The stores and loads with a given skew."""
    thread_map: Integers
    picture: Integers
    """`thread_map`, or a part of it, as (line, position) in the figure."""
    caption: str


def by_instruction(kind: Literal["load", "store"], firsts: Integers, size: int) -> Access:
    """Accesses of `size` bytes, which start at the addresses `firsts`: a row of them for each thread."""
    piece = math.gcd(size, ACCESS_BITS // 8)  # A wider or uneven access takes several instructions.
    firsts = np.pad(firsts, [(0, -len(firsts) % WARP_SIZE), (0, 0)], constant_values=IDLE)[..., None]
    addresses = np.where(firsts == IDLE, IDLE, firsts + np.arange(0, size, piece))
    by_warp = addresses.reshape(len(addresses) // WARP_SIZE, WARP_SIZE, -1)
    return Access(kind, piece, by_warp.mT.reshape(-1, WARP_SIZE))


def _walked(walks: tuple[Walk, ...], element: ElementType, width: int, skew: int) -> tuple[Access, ...]:
    return tuple(
        by_instruction(kind, starts @ np.array([width + skew, 1]) * element.size, scalars * element.size)
        for kind, scalars, starts in walks
    )


def operand_tile(traits: Any) -> Tile:
    operand, axis = ("A", "M") if traits.kOperand.name == "kA" else ("B", "N")
    pitch = traits.TileWithSkew.kW
    walk = _walk(traits, "load", pitch)
    thread_map = _scalars(walk)
    caption = (
        f"A row of {operand}'s tile, along {axis}. Several threads read each scalar; the first is shown."
    )
    return _tile(traits, "one step over K", pitch, (walk,), thread_map, thread_map, caption)


def output_tile(traits: Any, kind: Literal["load", "store"]) -> Tile:
    pitch, height = traits.kScalarsPerRow, traits.OutputTile.kW
    walk = _walk(traits, kind, pitch)
    thread_map = _scalars(walk)
    picture = np.stack(np.divmod(thread_map @ [pitch - traits.kSkew, 1], height), axis=-1)
    caption = (
        f"The tile's two rows, cut into lines of {height} scalars. Each line is one column of the output."
    )
    return _tile(traits, "one pass", pitch, (walk,), thread_map, picture, caption)


def epilogue_tile(epilogue: Any) -> Tile:
    store, load = epilogue.SharedStoreIteratorD.Traits, epilogue.SharedLoadIteratorD.Traits
    pitch, group = store.kScalarsPerRow, epilogue.Iterations.kW
    count = epilogue.Iterations.kH * group
    stores, loads = _walk(store, "store", pitch, count), _walk(load, "load", pitch, count)
    passes = np.arange(count)[:, None]

    # A pass carries one column from each lane along N, and the tile's two rows take them in turn.
    shared_row, shared_column = np.moveaxis(_scalars(stores)[:, None], -1, 0)
    run, row = np.divmod(shared_column, store.OutputTile.kW)
    lanes = store.Warps.kH * store.ThreadsPerWarp.kH
    column = (passes // group * lanes + (2 * run + shared_row) % lanes) * group + passes % group
    thread_map = np.stack(np.broadcast_arrays(row, column), axis=-1).reshape(len(row), -1, 2)

    walks = tuple(x._replace(starts=np.tile(x.starts, (1, len(passes), 1))) for x in (stores, loads))
    caption = (
        "The accumulators of the output tile, with M across and N down, as column-major memory has them."
    )
    tile = _tile(store, f"all {len(passes)} passes", pitch, walks, thread_map, thread_map[..., ::-1], caption)
    return tile._replace(title=type(epilogue).__name__)


def wmma_tile(iterator: Any) -> Tile:
    shape, element = iterator.OperatorShape, iterator.Element
    check_size(shape.kM * iterator.Shape.kColumn, "scalars in a row of fragments")
    lanes = recorded_lanes()[f"{shape.kM}x{shape.kN}x{shape.kK} {element.short_name}"]
    held = moved = np.stack(np.divmod(lanes, shape.kN), axis=-1)
    is_along_rows = bool((np.diff(lanes)[:, ::2] == 1).all())
    if not is_along_rows and element.bits == 16:
        # Each 8x8 block is transposed between the lanes first, so that pairs lie along rows.
        moved, is_along_rows = held // 8 * 8 + held[..., ::-1] % 8, True
    scalars = 2 if is_along_rows else 1

    def across(places: Integers) -> Integers:
        count = iterator.Policy.OperatorCount.kColumn
        return np.concatenate([np.add(places, [0, i * shape.kN]) for i in range(count)], axis=1)

    starts = across(moved[:, ::scalars])
    walks = Walk("store", scalars, starts), Walk("load", scalars, starts)
    return Tile(
        title=type(iterator).__name__,
        scope="one row of fragments",
        element=element,
        width=iterator.Shape.kColumn,
        skew=iterator.Padding.kColumn,
        alignment=ACCESS_BITS // 8 // element.size,
        accesses=functools.partial(_walked, walks, element, iterator.Shape.kColumn),
        thread_map=across(held),
        picture=held,
        caption=f"One {shape.kM}x{shape.kN} fragment, as recorded on an H100; other GPUs may differ.",
    )


@functools.cache
def recorded_lanes() -> dict[str, Integers]:
    """For each kind of fragment, the row-major index of each element of each lane."""
    recording = json.loads(resources.files(__package__).joinpath("wmma_lanes.json").read_bytes())
    return {row["fragment"]: np.array(row["lanes"]) for row in recording["rows"]}


def _tile(
    traits: Any,
    scope: str,
    pitch: int,
    walks: tuple[Walk, ...],
    threads: Integers,
    picture: Integers,
    caption: str,
) -> Tile:
    element, skew = traits.Scalar, traits.kSkew
    alignment = math.lcm(*(walk.scalars for walk in walks))
    title, accesses = type(traits).__name__, functools.partial(_walked, walks, element, pitch - skew)
    return Tile(title, scope, element, pitch - skew, skew, alignment, accesses, threads, picture, caption)


def check_size(count: int, what: str, limit: int = MAX_SCALARS) -> None:
    if count > limit:
        raise ValueError(f"the tile has {count:,} {what}, but explain's limit is {limit:,}")


def _walk(traits: Any, kind: Literal["load", "store"], pitch: int, passes: int = 1) -> Walk:
    counts, strides = (extents(shape) for shape in (traits.Iterations, traits.ImmediateOffsetStrides))
    if 0 in counts:
        raise ValueError(f"the threads make no access, because Iterations is {traits.Iterations}")
    threads = math.prod(extents(traits.Warps)) * WARP_SIZE
    check_size(threads, "threads", MAX_THREADS)
    check_size(threads * passes * math.prod(counts) * traits.kAccessSize, f"scalars to {kind}")
    check_size(pitch, "scalars in a row with its skew")
    offset = traits.ThreadOffset()
    firsts = [offset(thread)[2] for thread in range(threads)]
    offsets = np.add.outer(firsts, np.dot(list(np.ndindex(counts)), strides))
    return Walk(kind, traits.kAccessSize, np.stack(np.divmod(offsets, pitch), axis=-1))


def _scalars(walk: Walk) -> Integers:
    """The (row, column) of each scalar of each thread."""
    steps = np.outer(np.arange(walk.scalars), [0, 1])
    return (walk.starts[:, :, None] + steps).reshape(len(walk.starts), -1, 2)
