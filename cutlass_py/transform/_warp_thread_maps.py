"""Thread maps that fix the patch which a warp covers with one access, and then deal patches to warps."""

from __future__ import annotations

from typing import Any, ClassVar

from ..core.instantiation import at_least
from ..core.template import static_assert
from ..layout import PitchLinearShape
from ._thread_maps import ShapedThreadMap, in_accesses, quotient, tile


class WarpThreadMap(ShapedThreadMap):
    """A map whose warps' lanes lie as `_lanes`, with the contiguous axis running fastest."""

    _lanes: PitchLinearShape

    def _corner(self, warp: Any) -> tuple[Any, Any]:
        """Where a warp starts, in patches."""
        raise NotImplementedError

    def _start(self, thread: Any) -> tuple[Any, Any]:
        lanes = self._lanes
        warp, lane = divmod(thread, lanes.kCount)
        (along, across), (line, access) = self._corner(warp), divmod(lane, lanes.kContiguous)
        return (along * lanes.kContiguous + access) * self.kElementsPerAccess, across * lanes.kStrided + line


def warp_count(threads: int, lanes: PitchLinearShape) -> int:
    rule = "the threads must be a whole number of warps"
    static_assert(threads % lanes.kCount == 0, rule, Threads=threads, WarpThreadArrangement=lanes)
    return threads // lanes.kCount


class _DealsPatches(WarpThreadMap):
    _is_striped: ClassVar[bool]

    def __init__(
        self,
        Shape: PitchLinearShape,
        Threads: int,
        WarpThreadArrangement: PitchLinearShape,
        ElementsPerAccess: int = 1,
    ) -> None:
        shape, lanes = tile(Shape, "Shape"), tile(WarpThreadArrangement, "WarpThreadArrangement")
        threads, vector = at_least(1, Threads=Threads, ElementsPerAccess=ElementsPerAccess)
        self._arguments = shape, threads, lanes, vector
        self._shape, self._access, self._lanes = shape, PitchLinearShape(vector, 1), lanes

        patches = quotient(
            in_accesses(shape, vector),
            (lanes.kContiguous, lanes.kStrided),
            "Shape must be a whole number of the patches that a warp covers with one access",
            Shape=shape,
            WarpThreadArrangement=lanes,
            ElementsPerAccess=vector,
        )
        warps = warp_count(threads, lanes)
        along, across = (1, warps) if warps <= patches.kStrided else self._arrange(warps, patches)
        rule = "the tile's patches must divide equally among the warps"
        values = {"patches": patches, "warps": warps, "their arrangement": (along, across)}
        static_assert(along * across == warps, rule, **values)
        each = quotient(patches, (along, across), rule, **values)

        self._warps_along = along
        delta = lanes.kContiguous * vector, lanes.kStrided * (across if self._is_striped else 1)
        super().__init__(threads, vector, (each.kContiguous, each.kStrided), delta)

    def _arrange(self, warps: int, patches: PitchLinearShape) -> tuple[int, int]:
        """The warps along and across a tile that has more of them than lines of patches."""
        raise NotImplementedError

    def _corner(self, warp: Any) -> tuple[Any, Any]:
        across, along = divmod(warp, self._warps_along)
        return along * self.Iterations.kContiguous, across * (
            1 if self._is_striped else self.Iterations.kStrided
        )


class PitchLinearWarpRakedThreadMap(_DealsPatches):
    """Gives each warp one rectangle of the tile, which it covers patch by patch.

    A patch is what the warp's lanes touch in one access. The tensor-core kernels choose its shape to suit
    their swizzle, so that a store has no bank conflict. Warps divide the lines among them first, and share a
    line of patches only if there are too few. With 2 warps and 4 lines of 2 patches, the owners are::

        0 0
        0 0
        1 1
        1 1

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it.
        WarpThreadArrangement: A patch, in lanes along the lines and across them.
        ElementsPerAccess: Neighbouring elements in one access.
    """

    _is_striped = False

    def _arrange(self, warps: int, patches: PitchLinearShape) -> tuple[int, int]:
        return warps // patches.kStrided, patches.kStrided


class PitchLinearWarpStripedThreadMap(_DealsPatches):
    """`PitchLinearWarpRakedThreadMap` in which the warps take the lines of patches in turn.

    With 2 warps and 4 lines of 2 patches, the owners are::

        0 0
        1 1
        0 0
        1 1

    With more warps than lines of patches, CUTLASS's arrangement of them seldom covers the tile, and is then
    refused.

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it.
        WarpThreadArrangement: A patch, in lanes along the lines and across them.
        ElementsPerAccess: Neighbouring elements in one access.
    """

    _is_striped = True

    def _arrange(self, warps: int, patches: PitchLinearShape) -> tuple[int, int]:
        across = warps // patches.kStrided
        return patches.kContiguous // across, across
