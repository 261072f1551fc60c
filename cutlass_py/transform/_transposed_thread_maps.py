"""Thread maps that store a tile the other way round from how another map loaded it."""

from __future__ import annotations

from typing import Any

from ..core.template import static_assert
from ..layout import PitchLinearShape
from ._thread_maps import ShapedThreadMap, thread_map, tile
from ._warp_thread_maps import WarpThreadMap, warp_count


class _Transposing(ShapedThreadMap):
    def __init__(self, source: Any, access: PitchLinearShape, delta: tuple[int, int]) -> None:
        iterations = source.Iterations
        static_assert(iterations.kCount > 0, "ThreadMap must make an access", Iterations=iterations)
        self.ThreadMap = source
        """The map that loaded the tile."""
        self._shape, self._access = source.Shape, access
        swapped = iterations.kStrided, iterations.kContiguous
        super().__init__(source.kThreads, source.kElementsPerAccess, swapped, delta)


class _Mirrored(_Transposing):
    """Each thread keeps its elements, and their two coordinates change places."""

    def __init__(self, ThreadMap: Any) -> None:
        self._arguments = (source,) = (thread_map(ThreadMap, "Shape", "ThreadAccessShape"),)
        self._check(source)
        super().__init__(source, source.ThreadAccessShape, (source.Delta.kStrided, source.Delta.kContiguous))

    def _check(self, source: Any) -> None:
        raise NotImplementedError

    def _start(self, thread: Any) -> tuple[Any, Any]:
        start = self.ThreadMap.initial_offset(thread)
        return start.strided(), start.contiguous()


class TransposePitchLinearThreadMapSimt(_Mirrored):
    """A thread map with its two axes exchanged.

    A SIMT kernel wants lines along M or N in shared memory. If an operand's lines run along K, it loads with
    `ThreadMap` and stores with this, so that the tile arrives transposed.

    Args:
        ThreadMap: The map that loads. Its accesses must be single elements, as a vector cannot turn.
    """

    def _check(self, source: Any) -> None:
        vector = source.kElementsPerAccess
        static_assert(vector == 1, "ThreadMap must access single elements", kElementsPerAccess=vector)


class TransposePitchLinearThreadMap2DThreadTile(_Mirrored):
    """A `PitchLinear2DThreadTileStripminedThreadMap` with its two axes exchanged.

    It moves whole blocks. `transform.thread.Transpose` turns the elements inside each.

    Args:
        ThreadMap: The map that loads. Its accesses must be square blocks.
    """

    def _check(self, source: Any) -> None:
        block = source.ThreadAccessShape
        rule = "ThreadMap must access square blocks of several elements"
        static_assert(block.kContiguous == block.kStrided > 1, rule, ThreadAccessShape=block)


class TransposePitchLinearThreadMap(WarpThreadMap, _Transposing):
    """A warp-raked map with its grid of patches transposed, and the lanes of each patch arranged anew.

    Interleaved operands need it. In global memory, one long line holds a short piece of K from each of many
    rows, and a warp loads a run of it. In shared memory each piece is a line of its own, so that run is
    folded into `WarpThreadArrangement`. The stored tile has as many elements as `Shape`, in another shape.

    Args:
        ThreadMap: The map that loads, such as a `PitchLinearWarpRakedThreadMap`.
        WarpThreadArrangement: A patch of the stored tile, in lanes along the lines and across them.
    """

    def __init__(self, ThreadMap: Any, WarpThreadArrangement: PitchLinearShape) -> None:
        source, lanes = thread_map(ThreadMap, "Shape"), tile(WarpThreadArrangement, "WarpThreadArrangement")
        self._arguments, self._lanes, vector = (source, lanes), lanes, source.kElementsPerAccess
        super().__init__(source, PitchLinearShape(vector, 1), (lanes.kContiguous * vector, lanes.kStrided))

        # The warps that lie side by side in the source lie one below the other here.
        width = source.Iterations.kContiguous * source.Delta.kContiguous
        self._warps_across, remainder = divmod(source.Shape.kContiguous, width)
        static_assert(
            remainder == 0 and warp_count(source.kThreads, lanes) % self._warps_across == 0,
            "ThreadMap must divide its lines equally among whole warps",
            ThreadMap=source,
            WarpThreadArrangement=lanes,
        )

    def _corner(self, warp: Any) -> tuple[Any, Any]:
        along, across = divmod(warp, self._warps_across)
        return along * self.Iterations.kContiguous, across * self.Iterations.kStrided
