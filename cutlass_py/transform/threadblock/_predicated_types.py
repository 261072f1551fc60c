"""The iterators over tiles of a tensor in global memory, whose edges may cut a tile short."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from ...core.elements import uint32_t
from ...core.instantiation import PointerType, at_least
from ...core.integers import ceil_div
from ...core.layouts import PitchLinear
from ...core.shapes import AlignedArray, Array
from ...core.struct import NestedType, Struct
from ...core.template import static_assert
from ...core.tensor_view import TensorView
from ...core.threads import Values
from ...layout import PitchLinearShape
from .. import thread
from ._predicated import Params, Predicated, PredicatedAccesses, PredicatedTiles
from ._tile import IteratorType, thread_tile

_PER_BYTE, _PER_WORD, _MOST_WORDS = 4, 16, 4

_Predicated = TypeVar("_Predicated", bound=Predicated)


class _PredicatedType(IteratorType[_Predicated]):
    _ends_partial = False
    """Whether the partial tile is the tensor's last, rather than its first."""
    _transposes = False

    def __init__(self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap)
        self.TensorView = TensorView.of(self.Element, Layout)
        """A `TensorRef` with an extent."""
        self.Pointer = PointerType(self.Element)
        """What the constructor takes: an array, or a pointer into one."""
        self.NonConstPointer = self.Pointer
        """The same as `Pointer`. Here it is the array that is read-only or not."""

        self._interleave = group = getattr(Layout, "kInterleave", 1)
        rule = "Layout must be PitchLinear, RowMajor or ColumnMajor, or interleave rows or columns"
        example = Layout.packed(self.TensorCoord(128 * group, 128 * group))
        static_assert(self._is_strided(example), rule, Layout=Layout)
        rule = "Shape must hold whole groups of interleaved lines"
        static_assert(self._tile[1] % group == 0, rule, Shape=Shape, Layout=Layout)
        self._tile = self._tile[0] * group, self._tile[1] // group

    def _is_strided(self, layout: Any) -> bool:
        """Whether one stride is all there is to `layout`, as far as a sample of coordinates can tell."""
        contiguous, strided = np.array([0, 1, 0, 5, 16, 77, 127]), np.array([0, 0, 1, 3, 6, 41, 127])
        groups, line = divmod(strided, self._interleave)
        expected = contiguous * self._interleave + line + groups * layout.stride()[0]
        return np.array_equal(layout(self.TensorCoord(*self._ordered(contiguous, strided))), expected)

    def _share_out(self, vector: int, lines: int = 1) -> None:
        whole = self.ThreadMap.kElementsPerAccess
        rule = "an access must divide the ThreadMap's kElementsPerAccess"
        static_assert(whole % vector == 0, rule, access=vector, kElementsPerAccess=whole)
        super()._share_out(vector, lines)
        count, most = self._accesses, _MOST_WORDS * _PER_WORD
        static_assert(count <= most, f"a thread may make at most {most} accesses to a tile", accesses=count)
        byte, bit = divmod(np.arange(count), _PER_BYTE)
        self._slots = 8 * byte + bit
        """The bit of the mask that guards each access."""
        self._mask = Array(uint32_t, ceil_div(count, _PER_WORD))

    @property
    def _places(self) -> Values:
        elements = self._elements
        if self._transposes:
            elements = elements.reshape(2, -1, 4, 4).swapaxes(2, 3).reshape(elements.shape)
        contiguous, line = divmod(elements[0], self._interleave)
        return np.array(self._ordered(contiguous, elements[1] * self._interleave + line))

    @property
    def Params(self) -> Params:
        """The constructor's first argument, made from the tensor's layout."""
        return Params(self)

    @property
    def Mask(self) -> Array:
        """A thread's predicates. Access i happens if bit ``i % 4`` of byte ``i // 4`` is set."""
        return self._mask

    @property
    def UnderlyingIterator(self) -> Any:
        """The `PitchLinear` iterator that makes the same accesses. Only a matrix layout has one."""
        return self._pitch_linear(PitchLinear, self._arguments[-1])


class _Vectors(_PredicatedType[_Predicated]):
    """The members of the forms that are not 2D."""

    @property
    def kAccessesPerVector(self) -> int:
        """Accesses that make up one iteration of `ThreadMap`. There are several where alignment is low."""
        return int(self.ThreadMap.kElementsPerAccess) // self._vector

    @property
    def kInterleavedK(self) -> int:
        """Lines in a group. Only an interleaved `Layout` has it."""
        return int(self.Layout.kInterleave)


class _ShowsMask(_PredicatedType[PredicatedAccesses]):
    _object = PredicatedAccesses

    kPredicatesPerByte = _PER_BYTE
    """Bits of each byte of `Mask` that are used: the low 4."""
    kPredicatesPerWord = _PER_WORD
    """Predicates in one 32-bit word of `Mask`."""
    kPredicateMask = 2**_PER_BYTE - 1
    """A byte of `Mask` with all its predicates set."""

    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, AccessType: Any
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap)
        if not hasattr(AccessType, "kElements"):
            raise TypeError(f"AccessType must be an Array or an AlignedArray, not {AccessType!r}")
        rule = "AccessType must hold Element"
        static_assert(
            getattr(AccessType, "Element", self.Element) == self.Element, rule, AccessType=AccessType
        )
        self._arguments += (AccessType,)
        self.AccessType = AccessType
        """The elements that one access moves, and that one predicate guards."""

    @property
    def kPredicateByteCount(self) -> int:
        """Bytes of `Mask` that hold predicates."""
        return ceil_div(self._accesses, _PER_BYTE)

    @property
    def kPredicateWordCount(self) -> int:
        """Words in `Mask`: at most 4."""
        return self.Mask.kElements


class PredicatedTileAccessIterator(_ShowsMask, _Vectors[PredicatedAccesses]):
    """The addresses of `PredicatedTileIterator`, one access at a time, for code that moves the data itself.

    `get` points at the current access, `valid` says whether it lies in the tensor, and `increment` goes to
    the next. `add_tile_offset` moves to another tile.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: `PitchLinear`, `RowMajor`, `ColumnMajor`, or an interleaved layout.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: Which elements of the tile each thread moves.
        AccessType: The `AlignedArray` that one access moves.
    """

    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, AccessType: Any
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, AccessType)
        self._share_out(AccessType.kElements)
        self.kPredicateCount = self._accesses
        """Accesses that a thread makes to a tile. Each has a predicate."""


class PredicatedTileIterator(_Vectors[PredicatedTiles]):
    """Loads or stores a tensor tile by tile, and skips the accesses that fall outside it.

    This is how a GEMM reads A and B. Testing every access of every tile would cost a main loop dearly, so
    each thread keeps one bit an access, its *predicate*, and computes those only twice. The partial tile
    comes first for that reason: with K = 20 and tiles of 8, the iterator visits 0 to 3, 4 to 11, and 12 to
    19. After the first tile all are whole along K, and one mask serves them all.

    A predicate guards a whole access by its first element. So the extent along a line must be a multiple
    of `AccessSize`, or the last access reaches beyond it. That is what a GEMM's alignment is for.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: `PitchLinear`, `RowMajor`, `ColumnMajor`, or an interleaved layout.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: Which elements of the tile each thread moves. With an interleaved layout, a group of
            lines counts as one long line.
        AccessSize: Elements in one access; by default the thread map's `kElementsPerAccess`.
    """

    _object = PredicatedTiles

    def __init__(
        self,
        Shape: Any,
        Element: Any,
        Layout: Any,
        AdvanceRank: int,
        ThreadMap: Any,
        AccessSize: int | None = None,
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap)
        (vector,) = at_least(1, AccessSize=ThreadMap.kElementsPerAccess if AccessSize is None else AccessSize)
        self._arguments += (vector,)
        self._share_out(vector)
        self.AccessType = AlignedArray(self.Element, vector)
        """The elements that one access moves, and that one predicate guards."""
        self.Fragment = Array(self.Element, self._elements.shape[-1])
        """A thread's part of a tile: its accesses along a line, and then those of its next line."""

    @property
    def TileAccessIterator(self) -> PredicatedTileAccessIterator:
        """The iterator that gives the same accesses one at a time."""
        return PredicatedTileAccessIterator(*self._arguments[:5], self.AccessType)  # type: ignore[call-arg]


def _share_out_blocks(kind: _PredicatedType[Any], vector: int) -> None:
    """Deal out a tile in the 2D thread tiles of its thread map."""
    block = thread_tile(kind.ThreadMap)
    static_assert(kind._interleave == 1, "Layout must not be interleaved", Layout=kind.Layout)
    static_assert(kind.Element.bits >= 8, "Element must be at least one byte wide", Element=kind.Element)
    rule = "an access must be one line of the ThreadMap's ThreadAccessShape"
    static_assert(vector == block.kContiguous, rule, access=vector, ThreadAccessShape=block)
    kind._share_out(vector, block.kStrided)


class PredicatedTileAccessIterator2dThreadTile(_ShowsMask):
    """The addresses of `PredicatedTileIterator2dThreadTile`, one access at a time.

    An access is one line of a thread's block, so `increment` goes down the block before it goes to the next.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: `PitchLinear`, `RowMajor` or `ColumnMajor`.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: A map whose `ThreadAccessShape` is a thread's block.
        AccessType: The array that one access moves: one line of that block.
    """

    _ends_partial = True

    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, AccessType: Any
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap, AccessType)
        _share_out_blocks(self, AccessType.kElements)


class _Line(Struct):
    _fields = ("storage",)

    def __init__(self) -> None:
        self.storage = self._converted("storage", None)
        """The elements."""

    def _converted(self, field: str, value: Any) -> Any:
        return Array(self._type._owner.Element, self._type.kElements)(value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and np.array_equal(self.storage, other.storage)


class AccessType(NestedType[_Line]):
    """What one access moves: one line of a thread's block."""

    _object = _Line

    @property
    def kElements(self) -> int:
        """Elements in it."""
        return int(self._owner.ThreadMap.kElementsPerAccess)


class PredicatedTileIterator2dThreadTile(_PredicatedType[PredicatedTiles]):
    """`PredicatedTileIterator` for threads that each hold blocks of 4 x 4 bytes, as the ``dp4a`` GEMM needs.

    ``dp4a`` wants 4 elements of K in one register. Where K is the strided dimension, a thread loads a
    word from each of 4 lines, and `Transpose` then turns the block within its registers.

    The partial tile comes first here too, but it is the tensor's last: with K = 20 and tiles of 8, the
    iterator visits 16 to 19, 0 to 7, and 8 to 15.

    Args:
        Shape: The tile, in elements.
        Element: The type of an element.
        Layout: `PitchLinear`, `RowMajor` or `ColumnMajor`.
        AdvanceRank: The component of a coordinate along which the tiles follow each other.
        ThreadMap: A map whose `ThreadAccessShape` is a thread's block.
        Transpose: Whether a load transposes each block of the fragment. A store never does.
    """

    _object, _ends_partial = PredicatedTiles, True

    def __init__(
        self, Shape: Any, Element: Any, Layout: Any, AdvanceRank: int, ThreadMap: Any, Transpose: bool = False
    ) -> None:
        super().__init__(Shape, Element, Layout, AdvanceRank, ThreadMap)
        self._arguments += (bool(Transpose),)
        _share_out_blocks(self, ThreadMap.kElementsPerAccess)
        self.Fragment = Array(self.Element, self._elements.shape[-1])
        """A thread's part of a tile: its blocks one after another, each line by line."""
        self.Transpose = self._transposes = bool(Transpose)
        """Whether a load ends by transposing each block of the fragment, masked accesses included."""
        self.transpose = self.Transpose
        """The pitch-linear form's name for `Transpose`."""
        if Transpose:
            block, rule = ThreadMap.ThreadAccessShape, "Transpose needs a ThreadAccessShape of 4 x 4"
            static_assert(block == self.Transform.TransposeShape, rule, ThreadAccessShape=block)

    @property
    def AccessType(self) -> Any:
        """What one access moves: one line of a thread's block."""
        return self.UnderlyingIterator.AccessType if self._is_matrix else AccessType(self)

    @property
    def Transform(self) -> thread.Transpose:
        """What transposes the blocks. It is defined only for `int8_t`."""
        return thread.Transpose(self.Fragment.kElements, PitchLinearShape(4, 4), self.Element)

    @property
    def TileAccessIterator(self) -> PredicatedTileAccessIterator2dThreadTile:
        """The iterator that gives the same accesses one at a time."""
        return PredicatedTileAccessIterator2dThreadTile(*self._arguments[:5], self.AccessType)  # type: ignore[call-arg]
