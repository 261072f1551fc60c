"""Moves a warp's WMMA accumulators to and from a row-major tile."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, overload

import numpy as np

from ...backends import twins
from ...backends.twins import Values
from ...core.arch import WARP_SIZE
from ...core.arrays import CPU
from ...core.coord import CoordLike
from ...core.instantiation import of_kind
from ...core.layouts import RowMajor
from ...core.named_coords import MatrixCoord
from ...core.overloads import bind, integer
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType, as_ref
from ...core.wmma import WmmaAccumulator, WmmaFragmentArray

_ALIGNMENT = 16


class WmmaTensorOpPolicy(TypeValue[Any]):
    """How a warp's tile divides into WMMA fragments, and how many of them the epilogue handles at once.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One WMMA, a `GemmShape`.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    _namespace = "epilogue::warp::"

    def __init__(self, WarpShape: GemmShape, OperatorShape: GemmShape, Layout: Any) -> None:
        warp, operator = (
            of_kind(WarpShape, GemmShape, "WarpShape"),
            of_kind(OperatorShape, GemmShape, "OperatorShape"),
        )
        static_assert(Layout is RowMajor, "Layout must be RowMajor", Layout=Layout)
        static_assert(operator.kMN > 0, "OperatorShape must have rows and columns", OperatorShape=operator)
        self._arguments = warp, operator, Layout
        count = MatrixShape(warp.kM // operator.kM, warp.kN // operator.kN)
        self.OperatorCount = count
        """The fragments down and across the warp's tile. Each count rounds down, so a remainder is left
        out."""
        self.kRowsPerIteration = operator.kM
        """Rows of the warp's tile that one iteration of the epilogue moves: the height of a fragment."""
        self.kIterations = count.kRow
        """Iterations that cover the warp's tile: one for each row of fragments."""
        self.kElementsPerAccess = 2
        """Always 2: the neighbours in a row that a lane stores together. Here it only sizes the padding."""
        self.kWmmaFragmentsPerAccess = 1
        """Always 1: the fragments that one WMMA store or load moves."""


class _TileIterator(Object):
    _type: ClassVar[TileIteratorWmmaTensorOp]

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, ref: Any, lane_id: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Point at the first element of `ref`, a `TensorRef` or ``(buffer, stride)``; or at nothing.

        The iterator keeps a copy of `ref`. `lane_id`, from 0 to 31, changes nothing: one call acts for the
        whole warp, and WMMA knows each lane's part.
        """
        given = bind("TileIteratorWmmaTensorOp", ([], ["ref", "lane_id"]), args, kwargs)
        if not 0 <= integer(given.get("lane_id", 0), "lane_id") < WARP_SIZE:
            raise ValueError(f"lane_id must be from 0 to 31, but is {given['lane_id']}")
        self._ref = as_ref(given.get("ref", ()), self._type.TensorRef, "ref")

    def add_pointer_offset(self, pointer_offset: int) -> Self:
        """Move by `pointer_offset` elements in memory, and return the iterator."""
        self._ref.add_pointer_offset(pointer_offset)
        return self

    def add_tile_offset(self, tile_offset: CoordLike) -> Self:
        """Move by ``(rows, columns)`` of whole tiles, and return the iterator.

        A tile is `Shape`. So one step down is the height of a fragment, not of the warp's tile, while one
        step across is the warp's whole width. Either may be negative.
        """
        tiles, shape = MatrixCoord(tile_offset), self._type.Shape
        self._ref.add_coord_offset((tiles.row() * shape.kRow, tiles.column() * shape.kColumn))
        return self

    def __iadd__(self, tile_offset: CoordLike) -> Self:
        """The same as `add_tile_offset`."""
        return self.add_tile_offset(tile_offset)

    def store_with_pointer_offset(self, frag: Any, pointer_offset: int) -> None:
        """`store`, `pointer_offset` elements further on in memory. The iterator does not move."""
        self._move(frag, integer(pointer_offset, "pointer_offset"), stores=True)

    def store(self, frag: Any) -> None:
        """Write `frag`, an array of shape ``(fragments, M, N)``, with its fragments side by side.

        Fragment i goes to the columns from ``i * OperatorShape.kN`` on. The iterator does not move.
        """
        self.store_with_pointer_offset(frag, 0)

    def load_with_pointer_offset(self, frag: Any, pointer_offset: int) -> None:
        """`load`, from `pointer_offset` elements further on in memory. The iterator does not move."""
        self._move(frag, integer(pointer_offset, "pointer_offset"), stores=False)

    def load(self, frag: Any) -> None:
        """Fill `frag`, an array of shape ``(fragments, M, N)``, from where `store` would put it."""
        self.load_with_pointer_offset(frag, 0)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _ref=copy.copy(self._ref))
        return other

    def _offsets(self) -> Values:
        """Where each element of a `Fragment` lies, in elements from the iterator."""
        shape = self._type.OperatorShape
        fragment, row, column = np.indices((self._type.Fragment.kElements, shape.kM, shape.kN))
        return np.asarray(row * self._ref.stride(0) + fragment * shape.kN + column)

    def _move(self, frag: Any, pointer_offset: int, stores: bool) -> None:
        element, stride, offsets = self._type.Element, self._ref.stride(0), self._offsets()
        held = twins.registers(frag, "frag", element, offsets.shape, writes=not stores)
        base = self._ref.data()
        corner = twins.reach(base and base + pointer_offset, offsets, "the tile", writes=stores)

        # On the CPU the array stands for shared memory, whose start is aligned.
        first_byte = corner.offset * element.size if corner._memory.device == CPU else corner.address
        if first_byte % _ALIGNMENT or stride * element.size % _ALIGNMENT:
            raise ValueError(
                f"WMMA needs a start and a stride aligned to {_ALIGNMENT} bytes, but the tile starts at "
                f"element {corner.offset} of its array and has a stride of {stride} {element}"
            )
        if stride < 0 or (stores and stride < offsets[:, 0].size):
            raise ValueError(f"the stride of {stride} is shorter than a row of {offsets[:, 0].size} elements")

        if memory := twins.gpu_memory(self, frag=held, ref=corner):
            arguments, shared_bytes = (corner.address, stride, held.address), offsets.size * element.size
            twins.launch(
                memory,
                "MoveWmma",
                (self._type, stores),
                arguments,
                threads=WARP_SIZE,
                shared_bytes=shared_bytes,
            )
        elif stores:
            twins.elements(corner)[corner.offset + offsets] = twins.values(held)
        else:
            twins.values(held)[...] = twins.elements(corner)[corner.offset + offsets]


class TileIteratorWmmaTensorOp(TypeValue[_TileIterator]):
    """Moves one row of a warp's WMMA accumulators to or from a row-major tile in shared memory.

    WMMA does not say which lane holds which element of a fragment, so an epilogue cannot tell where its
    registers belong in D. It must first store them with WMMA's own instruction, and that is this class's
    job. A warp with a 64 x 64 tile of 16 x 16 fragments stores 4 fragments side by side, the block writes
    those 16 rows to D, and so on 4 times. That needs a quarter of the whole tile's shared memory.

    Here a WMMA fragment is a whole M by N matrix, so `Fragment` has the shape ``(fragments, M, N)``. The
    start and the stride must be multiples of 16 bytes, as on a GPU. Given GPU arrays, one warp runs the
    CUDA struct of the same name.

    Args:
        WarpShape: The warp's tile, a `GemmShape`.
        OperatorShape: One WMMA: 16x16x16, 32x8x16 or 8x32x16.
        OperatorFragment: Its accumulator, an `arch.WmmaAccumulator`.
        Layout: The layout in shared memory. Only `RowMajor` is defined.
    """

    _namespace, _object = "epilogue::warp::", _TileIterator

    def __init__(
        self, WarpShape: GemmShape, OperatorShape: GemmShape, OperatorFragment: WmmaAccumulator, Layout: Any
    ) -> None:
        policy = WmmaTensorOpPolicy(WarpShape, OperatorShape, Layout)
        fragment = of_kind(OperatorFragment, WmmaAccumulator, "OperatorFragment")
        static_assert(
            fragment.Shape == OperatorShape,
            "OperatorFragment must be the accumulator of OperatorShape",
            OperatorShape=OperatorShape,
            OperatorFragment=fragment,
        )
        static_assert(
            policy.OperatorCount.kColumn > 0,
            "the warp's tile must be at least one fragment wide",
            WarpShape=WarpShape,
            OperatorShape=OperatorShape,
        )
        self._arguments = WarpShape, OperatorShape, fragment, Layout
        ref = TensorRefType(fragment.element_type, Layout)
        self.WarpShape = WarpShape
        """The warp's tile. Only its N matters to the iterator; its M sets the policy's iterations."""
        self.OperatorShape = OperatorShape
        """One WMMA. A fragment is its M by N."""
        self.OperatorFragment = fragment
        """The accumulator of one WMMA."""
        self.Layout: type[RowMajor] = Layout
        """The layout of the tile in memory."""
        self.WmmaDataType = fragment.element_type
        """The accumulator's element type, as WMMA names it."""
        self.Element = fragment.element_type
        """That type as CUTLASS names it. In C++ the two differ for halves; in Python they are one."""
        self.TensorRef = ref
        """What the constructor takes: a pointer to `Element`, and a row stride."""
        self.TensorCoord: type[MatrixCoord] = MatrixCoord
        """What `add_tile_offset` takes: rows and columns of tiles."""
        self.Index = ref.Index
        """The integer type of a stride, and of a pointer offset."""
        self.LongIndex = ref.LongIndex
        """The integer type of an offset that may span a whole tensor."""
        self.Policy = policy
        """How many fragments the warp has, and how many iterations they take."""
        self.Shape = MatrixShape(policy.kRowsPerIteration, WarpShape.kN)
        """The elements that one store covers: the height of a fragment by the width of the warp's tile."""
        self.Fragment = WmmaFragmentArray(
            fragment, policy.OperatorCount.kColumn * policy.kWmmaFragmentsPerAccess
        )
        """What one store moves: the fragments across the warp's tile, from left to right."""
        self.Padding = MatrixShape(0, 4 * policy.kElementsPerAccess)
        """Rows and columns to add when allocating the tile, so that its rows start on different banks. The
        iterator does not apply it: it must be in the stride that the iterator is given."""
