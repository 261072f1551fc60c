"""Moves a warp's WMMA accumulators to and from a row-major tile."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...backends import twins
from ...backends.twins import Values
from ...core.arch import WARP_SIZE
from ...core.arrays import CPU
from ...core.instantiation import of_kind
from ...core.layouts import RowMajor
from ...core.named_coords import MatrixCoord
from ...core.overloads import Integers
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import TypeValue, static_assert
from ...core.tensor_ref import TensorRefType
from ...core.threads import gather, scatter
from ...core.wmma import WmmaAccumulator, WmmaFragmentArray
from ._policies import require_row_major
from ._tile_iterators import WarpCursor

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
        warp = of_kind(WarpShape, GemmShape, "WarpShape")
        operator = of_kind(OperatorShape, GemmShape, "OperatorShape")
        require_row_major(Layout)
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


class _TileIterator(WarpCursor):
    _type: ClassVar[TileIteratorWmmaTensorOp]

    def _offsets(self) -> Values:
        """Where each element of a `Fragment` lies, in elements from the iterator."""
        shape = self._type.OperatorShape
        fragment, row, column = np.indices((self._type.Fragment.kElements, shape.kM, shape.kN))
        return np.asarray(row * self._ref.stride(0) + fragment * shape.kN + column)

    def _warp_starts(self, offset: Integers) -> Values:
        """Where each warp's tile starts in the array, if each thread's starts at `offset`."""
        if np.ndim(self._lanes) == np.ndim(offset) == 0:
            return np.array([offset])
        lanes, starts = np.broadcast_arrays(self._lanes, offset)
        if lanes.size % WARP_SIZE or (lanes.reshape(-1, WARP_SIZE) != np.arange(WARP_SIZE)).any():
            raise ValueError("WMMA needs whole warps, so for many threads lane_id must be thread % 32")
        starts = starts.reshape(-1, WARP_SIZE)
        if (starts != starts[:, :1]).any():
            raise ValueError("WMMA needs all the lanes of a warp to point at the same tile")
        return np.asarray(starts[:, 0])

    def _move(self, frag: Any, pointer_offset: Integers, stores: bool) -> None:
        element, stride, offsets = self._type.Element, self._ref.stride(0), self._offsets()
        base = self._ref.data()
        starts = self._warp_starts(pointer_offset + (base.offset if base else 0))
        tiles = np.add.outer(starts, offsets)
        held = twins.registers(frag, "frag", element, tiles.shape[len(starts) == 1 :], writes=not stores)
        array = twins.reach(base and base._with(0, element, base._const), tiles, "the tile", writes=stores)

        # On the CPU the array stands for shared memory, whose start is aligned.
        first_bytes = starts * element.size + (0 if array._memory.device == CPU else array.address)
        if (first_bytes % _ALIGNMENT).any() or stride * element.size % _ALIGNMENT:
            start = starts[np.argmax(first_bytes % _ALIGNMENT)]
            raise ValueError(
                f"WMMA needs a start and a stride aligned to {_ALIGNMENT} bytes, but the tile starts at "
                f"element {start} of its array and has a stride of {stride} {element}"
            )
        if stride < 0 or (stores and stride < offsets[:, 0].size):
            raise ValueError(f"the stride of {stride} is shorter than a row of {offsets[:, 0].size} elements")

        if memory := twins.gpu_memory(self, frag=held, ref=array):
            if len(starts) > 1:
                raise TypeError("on GPU arrays this iterator acts for one warp; several need NumPy arrays")
            twins.launch(
                memory,
                "MoveWmma",
                (self._type, stores),
                ((array + int(starts[0])).address, stride, held.address),
                threads=WARP_SIZE,
                shared_bytes=offsets.size * element.size,
            )
            return

        # WMMA does not say which lane moves which element. Here the lanes take pairs in turn.
        pair = self._type.Policy.kElementsPerAccess
        by_lane = _dealt_to_lanes(tiles, len(starts), pair)[:, ::pair]
        if stores:
            scatter(array, by_lane, _dealt_to_lanes(twins.values(held), len(starts), pair), vector=pair)
        else:
            loaded = gather(array, by_lane, vector=pair).reshape(len(starts), WARP_SIZE, -1, pair)
            twins.values(held)[...] = loaded.swapaxes(1, 2).reshape(held.shape)


def _dealt_to_lanes(fragments: Values, warps: int, run: int) -> Values:
    """A row for each thread, when each warp deals out its `fragments` in runs of neighbours."""
    return fragments.reshape(warps, -1, WARP_SIZE, run).swapaxes(1, 2).reshape(warps * WARP_SIZE, -1)


class TileIteratorWmmaTensorOp(TypeValue[_TileIterator]):
    """Moves one row of a warp's WMMA accumulators to or from a row-major tile in shared memory.

    WMMA does not say which lane holds which element of a fragment, so an epilogue cannot tell where its
    registers belong in D. It must first store them with WMMA's own instruction, and that is this class's
    job. A warp with a 64 x 64 tile of 16 x 16 fragments stores 4 fragments side by side, the block writes
    those 16 rows to D, and so on 4 times. That needs a quarter of the whole tile's shared memory.

    Here a WMMA fragment is a whole M by N matrix, so `Fragment` has the shape ``(fragments, M, N)``, and
    fragment i goes to the columns from ``i * N`` on. One call acts for the whole warp, whichever lane it is
    given. With the lane ids of several warps, fragments have the shape ``(warps, fragments, M, N)``.

    The start and the stride must be multiples of 16 bytes, as on a GPU. Given GPU arrays, one warp runs the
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
