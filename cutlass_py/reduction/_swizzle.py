"""Which outputs each block of a batched reduction starts with."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.coord import Coord, CoordLike
from ..core.named_coords import dim3
from ..core.overloads import Named, integer


class DefaultBlockSwizzle(metaclass=Named):
    """Treats the output as one long line, and gives its pieces to the blocks in order.

    The methods that read ``blockIdx`` in C++ take it here as `block`.
    """

    def __init__(self) -> None:
        """A swizzle has no state."""

    def swizzle(self, block: Sequence[int]) -> dim3:
        """The index that `block` acts under: its own."""
        x, y, z = (integer(each, "block") for each in block)
        return dim3(x, y, z)

    def get_grid_layout(self, problem_size: CoordLike, OutputTile: CoordLike) -> dim3:
        """The grid to launch: a block for each `OutputTile`, of which there must be a whole number."""
        size, width = Coord.of(3)(problem_size), _width(OutputTile, "OutputTile")
        if min(size) < 0 or size.product() % width:
            raise ValueError(
                f"problem_size must be a whole number of tiles of {width} elements, but is {size}"
            )
        return dim3(size.product() // width)

    def get_threadblock_offset(self, SubTile: CoordLike, block: Sequence[int]) -> Coord:
        """Where the first `SubTile` of `block` starts. The last component counts elements of the output."""
        return Coord(0, 0, self.swizzle(block).x * _width(SubTile, "SubTile"))


def _width(tile: CoordLike, name: str) -> int:
    depth, height, width = Coord.of(3)(tile)
    if depth != 1 or height != 1 or width < 1:
        raise ValueError(f"{name} must be (1, 1, width), but is {(depth, height, width)}")
    return int(width)
