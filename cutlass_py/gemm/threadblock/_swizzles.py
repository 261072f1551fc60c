"""Swizzles: maps between a grid's blocks and a problem's tiles."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.coord import CoordLike
from ...core.named_coords import GemmCoord, dim3
from ...core.overloads import Named, integer

_MAX_GRID_Z = 65535


class GemmBatchedIdentityThreadblockSwizzle(metaclass=Named):
    """Gives block (x, y, z) the tile in row x and column y of batch z.

    A grid is at most 65,535 blocks deep, so a block goes on to batch ``z + gridDim.z`` and so on.
    The methods that read ``blockIdx`` in C++ take it here as `block`.
    """

    def get_tiled_shape(self, problem_size: CoordLike, batch_count: int, tile_size: CoordLike) -> GemmCoord:
        """Tiles along M and along N, partial ones included, and in k, the depth of the grid.

        The depth is `batch_count` modulo 65,536, or 65,535 where that would leave batches no block.
        Note the order: the other swizzles take the count last.
        """
        (m, n, _), tile = GemmCoord(problem_size), GemmCoord(tile_size)
        if min(m, n, integer(batch_count, "batch_count")) < 0 or min(tile.m(), tile.n()) < 1:
            raise ValueError(
                "sizes must not be negative nor a tile empty, but "
                f"problem_size = {problem_size}, batch_count = {batch_count}, tile_size = {tile_size}"
            )
        depth = batch_count % (_MAX_GRID_Z + 1) or min(batch_count, _MAX_GRID_Z)
        return GemmCoord(-(-m // tile.m()), -(-n // tile.n()), depth)

    def get_grid_shape(self, tiled_shape: CoordLike) -> dim3:
        """The grid to launch, in blocks: `tiled_shape`, axis for axis."""
        return dim3(*GemmCoord(tiled_shape))

    def get_tile_offset(self, block: Sequence[int]) -> GemmCoord:
        """Which tile `block` computes, counted in tiles. Its k is 0, since a block covers all of K."""
        x, y, _ = block
        return GemmCoord(x, y, 0)

    def get_batch_idx(self, block: Sequence[int]) -> int:
        """The first batch that `block` works on."""
        _, _, z = block
        return integer(z, "block.z")
