"""Iterators by which a warp puts one iteration's accumulators into a row-major tile in shared memory."""

from __future__ import annotations

import copy
import math
from typing import Any, ClassVar, Self, overload

import numpy as np

from ...core.arch import ACCESS_BITS, WARP_SIZE
from ...core.coord import CoordLike
from ...core.elements import ElementType, element_type, float32
from ...core.instantiation import whole_element
from ...core.layouts import RowMajor
from ...core.named_coords import MatrixCoord
from ...core.overloads import Integers, bind, integers
from ...core.shapes import Array, GemmShape, MatrixShape
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType, as_ref
from ...core.threads import Values, fragment, gather, scatter, thread_ids
from ._policies import SimtPolicy, TensorOpPolicy, VoltaTensorOpPolicy, require_row_major


def vector_width(element: ElementType, run: int, bits: int = ACCESS_BITS) -> int:
    """Elements in each instruction that moves a `run` of neighbours, if an instruction can move `bits`."""
    return math.gcd(run, max(min(bits, ACCESS_BITS) // element.bits, 1))


class WarpCursor(Object):
    """A warp's position in a tile. A subclass says how a fragment lies there."""

    _lanes: Integers = 0

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, ref: Any, lane_id: Integers) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Point at the first element of `ref`, a `TensorRef` or ``(buffer, stride)``; or at nothing.

        The iterator keeps a copy of `ref`. `lane_id` is from 0 to 31, or an array of such ids. For all the
        warps of a block, pass ``thread % 32``, and then give `add_tile_offset` each thread's warp's offset.
        """
        given = bind(type(self).__name__, ([], ["ref", "lane_id"]), args, kwargs)
        self._lanes = thread_ids(given.get("lane_id", 0), "lane_id", WARP_SIZE)
        self._ref = as_ref(given.get("ref", ()), self._type.TensorRef, "ref")

    def add_pointer_offset(self, pointer_offset: Integers) -> Self:
        """Move by `pointer_offset` elements in memory, and return the iterator."""
        self._ref.add_pointer_offset(pointer_offset)
        return self

    def add_tile_offset(self, tile_offset: CoordLike) -> Self:
        """Move by ``(rows, columns)`` of whole tiles, and return the iterator.

        A tile is `Shape`. So one step down is the height of one iteration, not of the warp's tile, while
        one step across is the warp's whole width. Either may be negative.
        """
        tiles, shape = MatrixCoord(tile_offset), self._type.Shape
        self._ref.add_coord_offset((tiles.row() * shape.kRow, tiles.column() * shape.kColumn))
        return self

    def __iadd__(self, tile_offset: CoordLike) -> Self:
        """The same as `add_tile_offset`."""
        return self.add_tile_offset(tile_offset)

    def store_with_pointer_offset(self, frag: Any, pointer_offset: Integers) -> None:
        """`store`, `pointer_offset` elements further on in memory. The iterator does not move."""
        self._move(frag, integers(pointer_offset, "pointer_offset"), stores=True)

    def store(self, frag: Any) -> None:
        """Write `frag`, one iteration's accumulators, to their places. The iterator does not move."""
        self.store_with_pointer_offset(frag, 0)

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Integers) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        self._move(frag, integers(pointer_offset, "pointer_offset"), stores=False)

    def load(self, frag: Any) -> None:
        """Fill `frag` from where `store` would put it."""
        self.load_with_pointer_offset(frag, 0)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _ref=copy.copy(self._ref))
        return other

    def _move(self, frag: Any, pointer_offset: Integers, stores: bool) -> None:
        raise NotImplementedError


class _Iterator(WarpCursor):
    _type: ClassVar[LaneTileIterator]

    def _move(self, frag: Any, pointer_offset: Integers, stores: bool) -> None:
        kind, corner = self._type, self._ref.data()
        if corner is None:
            raise ValueError("the tile is null")
        corner += pointer_offset
        vector = kind._store_width if stores else kind._load_width
        rows, columns = kind._places[:, self._lanes, ::vector]
        offsets = rows * self._ref.stride(0) + columns
        threads = np.broadcast_shapes(np.shape(self._lanes), np.shape(corner.offset))
        held = fragment(frag, kind.Fragment, threads, "frag", writes=not stores)
        if stores:
            scatter(corner, offsets, held, vector=vector)
        else:
            gather(corner, offsets, vector=vector, into=held)


class LaneTileIterator(TypeValue[_Iterator]):
    """What the tile iterators share, where it is known what each lane holds."""

    _object = _Iterator

    def __init__(
        self, WarpShape: GemmShape, element: ElementType, policy: Any, rows: Any, columns: Any
    ) -> None:
        """`rows` and `columns` say where each element goes. Their first axis is the lanes."""
        self._places: Values = np.stack(np.broadcast_arrays(rows, columns)).reshape(2, WARP_SIZE, -1)
        self._store_width = self._load_width = vector_width(element, policy.kElementsPerAccess)
        self.WarpShape = WarpShape
        """The warp's tile."""
        self.Element = element
        """The accumulators' type."""
        self.Layout: type[RowMajor] = RowMajor
        """The layout of the tile in memory."""
        self.TensorRef = TensorRefType(element, RowMajor)
        """What the constructor takes: a pointer to `Element`, and a row stride."""
        self.TensorCoord: type[MatrixCoord] = MatrixCoord
        """What `add_tile_offset` takes: rows and columns of tiles."""
        self.Index = RowMajor.Index
        """The integer type of a stride, and of a pointer offset."""
        self.LongIndex = RowMajor.LongIndex
        """The integer type of an offset that may span a whole tensor."""
        self.Policy = policy
        """How the warp's tile divides into iterations."""
        self.Shape = MatrixShape(policy.kRowsPerIteration, WarpShape.kN)
        """The elements that one store of the warp covers."""
        self.Fragment = Array(element, self._places.shape[-1])
        """What one lane stores in an iteration."""
        self.kIterations: int = policy.kIterations
        """Iterations that cover the warp's tile."""
        self.Padding = MatrixShape(0, 4 * policy.kElementsPerAccess)
        """Rows and columns to add when allocating the tile, so that its rows start on different banks. The
        iterator does not apply it: it must be in the stride that the iterator is given."""


class TileIteratorSimt(LaneTileIterator):
    """Puts one row of each SIMT lane's accumulators into shared memory, a row for each row of lanes.

    It stores one element at a time, as CUTLASS does, and loads a run of neighbours at once.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        Operator: One thread's product, a ``gemm.thread.Mma``.
        Element: The accumulators' type.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
        MmaSimtPolicy: How the lanes share the tile, a ``gemm.warp.MmaSimtPolicy``.
    """

    def __init__(
        self, WarpShape: GemmShape, Operator: Any, Element: Any, Layout: Any, MmaSimtPolicy: Any
    ) -> None:
        policy = SimtPolicy(WarpShape, Operator, Layout, MmaSimtPolicy)
        element = whole_element(Element, "Element")
        is_same, lanes = element is element_type(Operator.ElementC), MmaSimtPolicy.WarpShape
        static_assert(is_same, "Element must be the operator's ElementC", Element=element, Operator=Operator)
        static_assert(lanes.kCount == WARP_SIZE, "the policy must arrange 32 lanes", lanes=lanes)
        lane, run, neighbour = np.ogrid[
            :WARP_SIZE, : policy.kAccessesPerIteration, : policy.kElementsPerAccess
        ]
        down, across = MmaSimtPolicy.get_lane_layout().inverse(lane)
        columns = (run * lanes.kColumn + across) * policy.kElementsPerAccess + neighbour
        super().__init__(WarpShape, element, policy, down, columns)
        self._arguments, self._store_width = (WarpShape, Operator, element, Layout, MmaSimtPolicy), 1
        self.Operator = Operator
        """One thread's product."""
        self.AccumulatorTile = Array(element, policy.kAccumulatorElementCount)
        """All the accumulators of a lane."""


class TileIteratorTensorOp(LaneTileIterator):
    """Puts eight rows of a warp's ``mma.sync`` accumulators into shared memory.

    Lane i writes row ``i // 4``: two neighbours out of every eight columns, from ``2 * (i % 4)`` on.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One instruction, a `GemmShape`.
        Element: The accumulators' type.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    def __init__(self, WarpShape: GemmShape, OperatorShape: GemmShape, Element: Any, Layout: Any) -> None:
        require_row_major(Layout)
        policy, element = TensorOpPolicy(WarpShape, OperatorShape, Layout), whole_element(Element, "Element")
        lane, instruction, neighbour = np.ogrid[:WARP_SIZE, : policy.OperatorCount.kColumn, :2]
        super().__init__(WarpShape, element, policy, lane // 4, 8 * instruction + 2 * (lane % 4) + neighbour)
        self._arguments = WarpShape, OperatorShape, element, Layout
        self.OperatorShape = OperatorShape
        """One instruction."""


class TileIteratorVoltaTensorOp(LaneTileIterator):
    """Puts 16 rows of the accumulators of Volta's tensor cores into shared memory.

    Four neighbouring lanes share four rows. With ``half_t`` each takes one of them, and with ``float32``
    each takes half the columns of two.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        InterleavedTileShape: Only ``GemmShape(32, 32, 4)`` is defined.
        ElementC: The accumulators' type: ``half_t`` or ``float32``.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    def __init__(
        self, WarpShape: GemmShape, InterleavedTileShape: GemmShape, ElementC: Any, Layout: Any
    ) -> None:
        policy = VoltaTensorOpPolicy(WarpShape, InterleavedTileShape, ElementC, Layout)
        element, run = policy.ElementC, policy.kElementsPerAccess
        lane, row, sixteen, instruction, neighbour = np.ogrid[
            :WARP_SIZE, : policy._rows_per_lane, : WarpShape.kN // 16, :2, :run
        ]
        down, across = (lane % 2 + 2 * row, lane & 2) if element is float32 else (lane % 4, 0)
        rows = 8 * (lane // 16) + (lane & 4) + down
        columns = 16 * sixteen + (lane & 8) + 4 * instruction + across + neighbour
        super().__init__(WarpShape, element, policy, rows, columns)
        self._arguments = policy._arguments
        self.InterleavedTileShape = InterleavedTileShape
        """The tile in which four products interleave."""
        self.AccessType = policy.AccessType
        """What one access moves."""
        self.AccumulatorTile = policy.AccumulatorTile
        """All the accumulators of a lane."""
        self.kElementsPerAccess = run
        """Neighbours in a row that one access moves: eight bytes of them."""
        self.Padding = MatrixShape(0, run)
