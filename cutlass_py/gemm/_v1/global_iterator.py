"""The iterator that reads C and writes D in CUTLASS 1.x's epilogue."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...backends import twins
from ...backends.twins import Values
from ...core.arch import MAX_THREADS
from ...core.coord import Coord, CoordLike
from ...core.elements import ElementType, element_type, int32_t, int64_t
from ...core.instantiation import of_kind
from ...core.overloads import integer, integer_range
from ...core.pointer import Pointer, as_pointer
from ...core.shape_algebra import ShapeCount
from ...core.struct import NestedType, Struct
from ...core.template import Object, TypeValue, static_assert
from .fragment import Fragment
from .global_tile import GemmGlobalTileCdTraits
from .tile_iterator import thread_starts


def index_type(Index: Any) -> ElementType:
    index = element_type(Index)
    static_assert(index in (int32_t, int64_t), "Index must be int32_t or int64_t", Index=index)
    return index


def as_index(value: Any, index: ElementType, name: str) -> int:
    number = integer(value, name)
    if number not in integer_range(index):
        raise ValueError(f"{name} is {number}, which the Index type {index} cannot hold")
    return number


class _Params(Struct):
    pointer: Pointer | None
    """The matrix's first element."""
    stride_h: int
    """Scalars from one column to the next: the leading dimension."""
    inc_h: int
    """Scalars from one column of a fragment to the next."""
    inc_advance: int
    """Scalars from a fragment's last column to the next fragment's first, which is usually backwards."""
    predicate_inc_h: int
    """`inc_h`, in columns."""
    predicate_inc_advance: int
    """`inc_advance`, in columns."""
    predicate_offset: int
    """Columns in the matrix. An iterator counts it down to know when it has left."""

    _fields = (
        *("pointer", "stride_h", "inc_h", "inc_advance"),
        *("predicate_inc_h", "predicate_inc_advance", "predicate_offset"),
    )

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(self._fields, 0), pointer=None)

    def _converted(self, field: str, value: Any) -> Any:
        kind = self._type._owner
        if field == "pointer":
            return as_pointer(value, kind.Scalar, kind._matrix, const=kind.Pointer.const)
        return as_index(value, kind.Index, field)

    def initialize(
        self, pointer: Any, ld: int, bound: int, epilogue_stride_w: int, epilogue_delta_w: int
    ) -> int:
        """Describe a matrix of `bound` columns, `ld` scalars apart. Returns 0."""
        traits = self._type._owner.Traits
        ld, advance = integer(ld, "the leading dimension"), 1 - traits.kStrideH * (traits.Iterations.kH - 1)
        scalars = ld, ld * traits.kStrideH, ld * advance + epilogue_stride_w
        fields = pointer, *scalars, traits.kStrideH, advance - epilogue_delta_w, bound
        vars(self).update(
            {name: self._converted(name, x) for name, x in zip(self._fields, fields, strict=True)}
        )
        return 0

    def _words(self) -> list[int]:
        """The fields as kernel arguments, in the order of ``Matrix`` in ``kernels/twins.cu``."""
        return [
            self.pointer.address if self.pointer else 0,
            *(getattr(self, name) for name in self._fields[1:]),
        ]

    def _fragment_step(self) -> tuple[int, int]:
        """From one fragment to the next, in scalars and in columns."""
        inner = self._type._owner.Iterations.kH - 1
        return (
            self.inc_h * inner + self.inc_advance,
            self.predicate_inc_h * inner + self.predicate_inc_advance,
        )


class Params(NestedType[_Params]):
    """A matrix, and the steps that an iterator takes through it."""

    _object = _Params


class _GlobalIterator(Object):
    _type: ClassVar[GemmGlobalIteratorCd]

    def __init__(
        self, params: Any, bounds: CoordLike, block: CoordLike, offset: int = 0, pred_offset: int = 0
    ) -> None:
        """Point each thread at its first element.

        `bounds` is the matrix's ``(0, columns, rows)``, and `block` the ``(0, column, row)`` of the tile's
        corner. The threads start `offset` scalars further on, which must amount to `pred_offset` columns.
        """
        # Copy field by field, which checks each: `params` may be of an iterator with other types.
        self._params = self._type.Params()
        for field in of_kind(params, _Params, "params")._fields:
            setattr(self._params, field, getattr(params, field))
        self._rows, (_, self._column, self._row) = Coord.of(3)(bounds)[2], Coord.of(3)(block)
        self._offset, self._columns = integer(offset, "offset"), integer(pred_offset, "pred_offset")
        if min(self._column, self._row) < 0:
            raise ValueError(f"block must not be negative, but is {block}")

    def load_post_increment(self, fragment: Any) -> None:
        """Fill `fragment`, a row for each thread, and move one column on. Outside the matrix it is 0."""
        self._move(fragment, stores=False)

    def store_post_increment(self, fragment: Any) -> None:
        """Write the part of `fragment` that is inside the matrix, and move one column on."""
        self._move(fragment, stores=True)

    def _accesses(self) -> tuple[Values, Values]:
        """Each thread's next offsets from the matrix's start, and which of them are inside it."""
        kind, params = self._type, self._params
        starts = thread_starts(kind.Traits, kind._threads)
        h, w = np.indices((kind.Iterations.kH, kind.Iterations.kW)).reshape(2, -1)
        columns, rows = self._column + starts[:, 1:2], self._row + starts[:, 2:3] + w * kind.Traits.Delta.kW
        offsets = columns * params.stride_h + h * params.inc_h + rows + self._offset
        has_column = columns + h * params.predicate_inc_h + self._columns < params.predicate_offset
        return offsets, has_column & (rows < self._rows)

    def _reach(self, stores: bool) -> tuple[Pointer, Values, Values]:
        offsets, inside = self._accesses()
        return twins.reach(self._params.pointer, offsets[inside], self._type._matrix, stores), offsets, inside

    def _advance(self) -> None:
        scalars, columns = self._params._fragment_step()
        self._offset += scalars
        self._columns += columns

    def _move(self, fragment: Any, stores: bool) -> None:
        pointer, offsets, inside = self._reach(stores)
        held = twins.registers(fragment, "fragment", self._type.Scalar, offsets.shape, writes=not stores)
        if memory := twins.gpu_memory(self, fragment=held, matrix=pointer):
            place = self._rows, self._column, self._row, self._offset, self._columns
            arguments = *self._params._words(), *place, held.address
            twins.launch(memory, "MoveGlobal", (self._type, stores), arguments, threads=len(offsets))
        elif stores:
            twins.elements(pointer)[pointer.offset + offsets[inside]] = twins.values(held)[inside]
        else:
            twins.values(held)[...] = 0
            twins.values(held)[inside] = twins.elements(pointer)[pointer.offset + offsets[inside]]
        self._advance()


class GemmGlobalIteratorCd(TypeValue[_GlobalIterator]):
    """Reads C or writes D, column-major, one pass at a time, and skips what is outside the matrix.

    Args:
        TileTraits: A `GemmGlobalTileCdTraits`, with accesses of one scalar.
        Index: The type of strides: ``int32_t`` or ``int64_t``.
    """

    _namespace, _object = "gemm::", _GlobalIterator

    def __init__(self, TileTraits: GemmGlobalTileCdTraits, Index: Any = int32_t) -> None:
        traits, index = of_kind(TileTraits, GemmGlobalTileCdTraits, "TileTraits"), index_type(Index)
        accesses, threads = ShapeCount(traits.Iterations).kCount, ShapeCount(traits.Threads).kCount
        static_assert(traits.Tile.kC == 1, "C and D move one scalar at a time", Tile=traits.Tile)
        static_assert(
            accesses > 0, "the tile must hold an access for every thread", Iterations=traits.Iterations
        )
        static_assert(
            threads <= MAX_THREADS, f"a block has at most {MAX_THREADS} threads", Threads=traits.Threads
        )
        self._arguments = traits, index
        self.Traits = traits
        """Which thread touches which element."""
        self.Scalar = traits.Scalar
        """The type of an element."""
        self.Pointer = traits.Pointer
        """The type of a pointer to one; to const for C."""
        self.Iterations = traits.Iterations
        """The accesses that a thread makes for one fragment: columns in `kH`, and down each in `kW`."""
        self.Index = index
        """The type of strides."""
        self.Fragment = Fragment(traits.Scalar, accesses)
        """One thread's share of a pass, column by column."""
        self._threads = threads
        self._matrix = "C" if traits.Pointer.const else "D"

    @property
    def Params(self) -> Params:
        """A matrix, and the steps that the iterator takes through it."""
        return Params(self)
