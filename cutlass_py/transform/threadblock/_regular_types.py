"""The iterators over tiles in shared memory, which are always whole."""

from __future__ import annotations

import math
from typing import Any, TypeVar

import numpy as np

from ...core.arch import ACCESS_BITS
from ...core.instantiation import at_least
from ...core.layouts import PitchLinear
from ...core.shapes import Array, alignment
from ...core.template import static_assert
from ...core.threads import Values
from ...layout import (
    PitchLinearShape,
    TensorOpMultiplicandCongruous,
    TensorOpMultiplicandCrosswise,
    VoltaTensorOpMultiplicandCrosswise,
)
from .._thread_maps import PitchLinearStripminedThreadMap
from ._regular import Regular, RegularAccesses, RegularBlocks, RegularTiles
from ._tile import IteratorType, Pair, thread_tile

_ALONG_K = {
    TensorOpMultiplicandCongruous: 1,
    TensorOpMultiplicandCrosswise: 0,
    VoltaTensorOpMultiplicandCrosswise: 0,
}
"""The swizzles whose iterators step along K whatever `AdvanceRank` says: 0 if K is contiguous, else 1."""

_Regular = TypeVar("_Regular", bound=Regular)


class _RegularType(IteratorType[_Regular]):
    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, Alignment: int | None
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap)
        bits, vector = self.Element.bits, ThreadMap.kElementsPerAccess
        (self.kAlignment,) = at_least(0, Alignment=bits * vector // 8 if Alignment is None else Alignment)
        self._arguments += (self.kAlignment,)
        self._base: Any = getattr(Layout, "Base", PitchLinear) if self._is_matrix else Layout
        """The layout as it is addressed by (contiguous, strided)."""

        rule = "Layout must be for elements of Element's size"
        static_assert(getattr(Layout, "kElementSize", bits) == bits, rule, Layout=Layout, Element=Element)
        unit, rule = getattr(Layout, "kElementsPerAccess", 1), "an access must be whole vectors of Layout"
        static_assert(vector % unit == 0, rule, kElementsPerAccess=vector, Layout=Layout)
        length, rule = self._tile[0], "a line of Shape must be the KBlock of Layout"
        static_assert(getattr(self._base, "kKBlock", length) == length, rule, Shape=Shape, Layout=Layout)

    kAlignment: int
    """Bytes that each access is aligned to, and so the most that one moves."""

    def _share_out_aligned(self, elements: int, lines: int = 1) -> None:
        """Deal out the tile, and move each `elements` in the widest accesses that a GPU could use."""
        widest = min(8 * alignment(self.kAlignment, "Alignment"), ACCESS_BITS) // self.Element.bits
        vector = math.gcd(elements, max(widest, 1), getattr(self.Layout, "kElementsPerAccess", elements))
        self._share_out(vector, lines)

    def _check_layout(self) -> None:
        """Refuse, before any object exists, a layout that would tear an access apart."""
        extent = self.TensorCoord(*self._ordered(*self._tile))
        self._locate(self.Layout.packed(extent), np.arange(self.ThreadMap.kThreads), (0, 0))

    def _locate(self, layout: Any, threads: Values, tile: Pair) -> Values:
        """Where each access of `threads` to tile number `tile` starts, in elements from the first tile."""

        def offset(contiguous: Any, strided: Any) -> Any:
            return layout(self.TensorCoord(*self._ordered(contiguous, strided)))

        origin = [np.asarray(count * size)[..., None] for count, size in zip(tile, self._tile, strict=True)]
        offsets = offset(*(np.maximum(origin[axis], 0) + self._elements[axis][threads] for axis in (0, 1)))
        if min(each.min() for each in origin) < 0:
            # Layouts are not made for negative coordinates, so go back as ``TensorRef -=`` does.
            offsets = offsets - offset(*(np.maximum(-each, 0) for each in origin))
        accesses = offsets.reshape(*threads.shape, -1, self._vector)
        rule = f"Layout must keep the {self._vector} elements of each access next to each other"
        static_assert(bool((np.diff(accesses) == 1).all()), rule, Layout=self.Layout)
        return np.ascontiguousarray(accesses[..., 0])


class _Uninterleaved(_RegularType[_Regular]):
    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, Alignment: int | None
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, Alignment)
        rule = "an interleaved Layout needs RegularTileIterator2dThreadTile"
        static_assert(getattr(Layout, "kInterleave", 1) == 1, rule, Layout=Layout)

    @property
    def UnderlyingIterator(self) -> Any:
        """The pitch-linear iterator that makes the same accesses. Only a matrix layout has one."""
        return self._pitch_linear(self._base)


class RegularTileAccessIterator(_Uninterleaved[RegularAccesses]):
    """The addresses of `RegularTileIterator`, one access at a time, for code that moves the data itself.

    `get` points at the current access, and `increment` goes to the next. `add_tile_offset` moves to another
    tile.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: A plain layout, or a swizzle of ``TensorOpMultiplicand``'s family.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: Which elements of the tile each thread moves.
        Alignment: Bytes that each access is aligned to; by default its size.
    """

    _object = RegularAccesses

    def __init__(
        self,
        Shape: Any,
        Element: Any,
        Layout: Any,
        AdvanceRank: int,
        ThreadMap: Any,
        Alignment: int | None = None,
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, Alignment)
        self._share_out(ThreadMap.kElementsPerAccess)
        self._check_layout()
        self.AccessType = Array(self.Element, self._vector)
        """The elements that one access moves."""

    @property
    def kCrosswise(self) -> int:
        """Elements of K in one section of the swizzle. Only a crosswise `Layout` has it."""
        return int(self._base.kCrosswise)


class RegularTileIterator(_Uninterleaved[RegularTiles]):
    """Stores a tile to shared memory or loads it, in any layout and with no test of bounds.

    A GEMM's threads load a tile with `PredicatedTileIterator`, and store the same fragments with this. The
    thread map says which coordinates each thread holds, and the layout says where those go. So a transposing
    map or a swizzled layout rearranges the tile on its way, at no extra cost.

    With Turing's swizzles and Volta's crosswise one, `increment` moves along K whatever `AdvanceRank` says:
    along the lines of a crosswise layout, and across those of a congruous one.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: A plain layout, a swizzle for tensor cores, or your own. It must keep the elements of an
            access next to each other.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: Which elements of the tile each thread moves.
        Alignment: Bytes that each access is aligned to; by default the size of the thread map's access.
            With fewer, that access is made in pieces.
    """

    _object = RegularTiles

    def __init__(
        self,
        Shape: Any,
        Element: Any,
        Layout: Any,
        AdvanceRank: int,
        ThreadMap: Any,
        Alignment: int | None = None,
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, Alignment)
        self._share_out_aligned(ThreadMap.kElementsPerAccess)
        self._check_layout()
        swizzle = getattr(self._base, "_type", self._base)  # A user's subclass steps as its base does.
        self._step_axis = next((k for each, k in _ALONG_K.items() if isinstance(swizzle, each)), self._axis)
        self.Fragment = Array(self.Element, self._elements.shape[-1])
        """A thread's part of a tile: its accesses along a line, and then those of its next line."""

    @property
    def Underlying(self) -> Any:
        """The name that the forms for `RowMajor` and `ColumnMajor` give to `UnderlyingIterator`."""
        return self._pitch_linear(self._base, self.kAlignment if self._is_row_major else None)

    @property
    def TileAccessIterator(self) -> RegularTileAccessIterator:
        """The iterator that gives the same accesses one at a time."""
        return RegularTileAccessIterator(*self._arguments[:5])


class RegularTileIterator2dThreadTile(_RegularType[RegularBlocks]):
    """`RegularTileIterator` for threads that each hold blocks of 4 x 4 bytes, as the ``dp4a`` GEMM needs.

    Shared memory interleaves 4 lines, so that each word holds 4 elements of K, and a thread's block is 16
    bytes in a row. The fragment must be in that order already: each register one place of the 4 lines.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: ``RowMajorInterleaved(4)`` or ``ColumnMajorInterleaved(4)``; or `PitchLinear`, whose stride
            is then that from one group of lines to the next.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: A map whose `ThreadAccessShape` is a thread's block.
        Alignment: Bytes that each access is aligned to; by default the size of one line of a block.
    """

    _object = RegularBlocks

    def __init__(
        self,
        Shape: Any,
        Element: Any,
        Layout: Any,
        AdvanceRank: int,
        ThreadMap: Any,
        Alignment: int | None = None,
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, Alignment)
        block = thread_tile(ThreadMap)
        fits = Layout is PitchLinear or getattr(Layout, "kInterleave", None) == block.kStrided
        rule = "Layout must be PitchLinear, or interleave the lines of the ThreadMap's ThreadAccessShape"
        static_assert(fits, rule, Layout=Layout, ThreadAccessShape=block)
        self._share_out_aligned(block.kCount, block.kStrided)
        blocks = self._elements.reshape(2, ThreadMap.kThreads, -1, block.kStrided, block.kContiguous)
        self._elements = blocks.swapaxes(-1, -2).reshape(self._elements.shape)
        self._step_axis = self._axis
        self.Fragment = Array(self.Element, self._elements.shape[-1])
        """A thread's part of a tile: its blocks one after another."""

    @property
    def Underlying(self) -> Any:
        """The `PitchLinear` iterator that makes the same accesses. Only a matrix layout has one."""
        return self._pitch_linear(PitchLinear, self.kAlignment if self._is_row_major else None)

    @property
    def PitchLinearThreadMap(self) -> PitchLinearStripminedThreadMap:
        """A plain map of the tile with accesses of one block's size. The iterator does not use it."""
        threads, block = self.ThreadMap.kThreads, self.ThreadMap.ThreadAccessShape
        return PitchLinearStripminedThreadMap(PitchLinearShape(*self._tile), threads, block.kCount)
