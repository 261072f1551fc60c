"""Explains a tile iterator, by running it and watching its accesses."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import threads
from ..core.arch import WARP_SIZE
from ..core.integers import ceil_div, round_up
from ..core.pointer import Pointer
from ..core.shared_memory import shared_array
from ..core.wmma import WmmaFragmentArray
from ..epilogue.threadblock import SharedLoadIterator
from ..epilogue.threadblock._output_iterator import MappedIterator
from ..gemm.warp._iterator import IteratorType as WarpIteratorType
from ..transform.threadblock import RegularTileIterator2dThreadTile
from ._banks import IDLE, Access
from ._explanation import counted
from ._layouts import LINE_BITS, all_offsets, is_pitch_linear
from ._owners import Owners
from ._svg import Figure
from ._thread_maps import AS_LINES, OUTPUT_ROWS, ThreadMapExplanation, explain_thread_map, owned
from ._tiles import MAX_SCALARS, Integers, Tile, by_instruction, check_size

_SECTOR_BYTES = 32


@dataclass(frozen=True, eq=False, repr=False)
class SectorExplanation(ThreadMapExplanation):
    """How threads share a tile in global memory, which moves in sectors of 32 bytes."""

    instructions: int
    """Those that load the tile, counting each warp's."""
    sectors: int
    """The sectors that each instruction touches, added up. Each line of the tile starts on a new one."""
    least_sectors: int
    """Those that the same instructions would touch if each one's bytes were all together."""

    def _figure(self) -> Figure:
        figure = super()._figure()
        figure.heading("Sectors of global memory")
        figure.paragraph(self._cost())
        return figure

    def _lines(self) -> list[str]:
        return [self._summary, self._cost(), "", *self._owners.lines()]

    def _cost(self) -> str:
        waste = f"Neighbouring addresses would need only {self.least_sectors:,}."
        return (
            f"The tile takes {counted(self.instructions, 'warp instruction')} and "
            f"{counted(self.sectors, 'sector')} of 32 bytes, which is {self.sectors / self.instructions:.3g} "
            f"an access. {waste if self.sectors > self.least_sectors else 'None is wasted.'}"
        )


class _Trial:
    """An iterator on a tile of its own, whose lines have `skew` elements between them."""

    def __init__(self, kind: Any, skew: int = 0) -> None:
        self.kind, self.is_global = kind, hasattr(kind, "Params")
        self.ids = np.arange(kind.ThreadMap.kThreads if hasattr(kind, "ThreadMap") else WARP_SIZE)
        self.extent, self.line = _extent(kind), getattr(kind.Layout, "kInterleave", 1)
        packed = kind.Layout.packed(kind.Layout.TensorCoord(*self.extent))
        self.width = packed.stride()[0] // self.line
        stride = (self.width + skew) * self.line
        if self.is_global:
            stride = round_up(stride + 1, LINE_BITS // kind.Element.bits)  # As in a wider, aligned matrix.
        self.layout = kind.Layout(stride)
        self.offsets = all_offsets(self.layout, self.extent)
        check_size(int(self.offsets.max()), "scalars with its padding", 4 * MAX_SCALARS)
        memory = np.array(shared_array(kind.Element, int(self.offsets.max()) + 1))
        self.pointer = Pointer(memory, element=kind.Element)

    def move(self, stores: bool = False) -> Any:
        """Load the tile and return the fragments, or store zeros."""
        kind, iterator = self.kind, self._iterator()
        if not hasattr(kind, "Fragment"):
            return self._follow(iterator, stores)
        is_whole = isinstance(kind.Fragment, WmmaFragmentArray)
        frag = kind.Fragment() if is_whole else kind.Fragment(threads=len(self.ids))
        (iterator.store if stores else iterator.load)(frag)
        return frag.reshape(len(frag), -1)

    def _iterator(self) -> Any:
        kind = self.kind
        if self.is_global:
            return kind(kind.Params(self.layout), self.pointer, self.extent, self.ids, (0, 0))
        takes_lines = isinstance(kind, RegularTileIterator2dThreadTile) and is_pitch_linear(kind)
        lines = [kind.ThreadMap.ThreadAccessShape.kStrided] if takes_lines else []
        return kind((self.pointer, self.layout), self.ids, *lines)

    def _follow(self, iterator: Any, stores: bool) -> Any:
        """Make the accesses that an access iterator only points at."""
        starts, vector = [], self.kind._vector
        for _ in range(self.kind._accesses):
            starts.append(iterator.get().offset)
            iterator.increment()
        held = threads.gather(self.pointer, np.transpose(starts), vector=vector)
        if stores:
            threads.scatter(self.pointer, np.transpose(starts), held, vector=vector)
        return held

    def places(self) -> Integers:
        """The (row, column) that each element of each fragment comes from."""
        # An element may be a single bit, so each load carries one bit of every element's number.
        numbers, found = np.arange(1, self.offsets.size + 1), np.zeros((), np.int64)
        for bit in range(self.offsets.size.bit_length()):
            self.pointer._write(self.offsets.ravel(), (numbers >> bit & 1).astype(self.kind.Element.dtype))
            found = found | self.move().astype(bool).astype(np.int64) << bit
        # A load may fill only the start of its fragment.
        places = np.stack(np.unravel_index(found[:, found.all(axis=0)] - 1, self.extent), axis=-1)
        return places[..., ::-1] if is_pitch_linear(self.kind.Layout) else places

    def access(self, stores: bool = False) -> Access:
        with threads.watching() as seen:
            self.move(stores)
        last, bits = seen[-1], self.kind.Element.bits
        firsts = np.where(True if last.mask is None else last.mask, last.starts * bits // 8, IDLE)
        return by_instruction("store" if stores else "load", firsts, last.vector * bits // 8)


def _extent(kind: Any) -> tuple[int, int]:
    """That of a tensor which holds the iterator's first tile."""
    if isinstance(kind, MappedIterator):
        # The epilogue's iterators have only their thread map to say how far they reach.
        down, across = explain_thread_map(kind.ThreadMap).thread_map.max(axis=(0, 1)) + 1
        width = getattr(kind.Layout, "kInterleave", 0)
        return (ceil_div(across, width), down * width) if width else (down, across)
    first, second = kind.Shape._arguments
    unit = LINE_BITS // kind.Element.bits if _is_swizzled(kind) else 1
    return round_up(first, unit), round_up(second, unit)


def _is_swizzled(kind: Any) -> bool:
    return hasattr(kind.Layout, "kElementSize")


def explain_iterator(kind: Any) -> ThreadMapExplanation | Tile:
    trial = _Trial(kind)
    places, caption = trial.places(), AS_LINES if is_pitch_linear(kind.Layout) else "The tile."
    if isinstance(getattr(kind, "Fragment", None), WmmaFragmentArray):
        return owned(kind, places, "What one load covers. WMMA hides its lanes.", "fragment")
    if trial.is_global:
        is_output = isinstance(kind, MappedIterator) and trial.line == 1
        return _with_sectors(kind, places, OUTPUT_ROWS if is_output else caption, trial.access())

    is_warp = isinstance(kind, WarpIteratorType)
    stores = kind.kOperand.name == "kC" if is_warp else not isinstance(kind, SharedLoadIterator)
    if len(np.unique(places.reshape(-1, 2), axis=0)) < places[..., 0].size:
        caption += " Several threads hold each scalar; the first is shown."
    vector = trial.access(stores).bytes * 8 // kind.Element.bits

    @functools.cache
    def accesses(skew: int) -> tuple[Access, ...]:
        return (_Trial(kind, skew).access(stores),)

    return Tile(
        title=type(kind).__name__,
        scope="one step over K" if is_warp and not stores else "one tile",
        element=kind.Element,
        width=trial.width,
        skew=kind.Padding.kColumn if hasattr(kind, "Padding") else 0,
        alignment=None if _is_swizzled(kind) else vector // math.gcd(vector, trial.line),
        accesses=accesses,
        thread_map=places,
        picture=places,
        caption=caption,
    )


def _with_sectors(kind: Any, places: Integers, caption: str, access: Access) -> SectorExplanation:
    sectors = least = 0
    for addresses in access.addresses:
        touched = np.unique(addresses[addresses != IDLE])
        sectors += len(np.unique(touched // _SECTOR_BYTES))
        least += ceil_div(len(touched) * access.bytes, _SECTOR_BYTES)
    summary = f"{type(kind).__name__}: {counted(len(places), 'thread')} move {access.bytes} bytes at a time."
    return SectorExplanation(places, summary, Owners(places, caption), access.instructions, sectors, least)
