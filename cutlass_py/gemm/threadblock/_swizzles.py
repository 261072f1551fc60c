"""Swizzles: maps between a grid's blocks and a problem's tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ...backends.problem import TileOrder
from ...core.coord import CoordLike
from ...core.integers import ceil_div
from ...core.named_coords import BatchedGemmCoord, GemmCoord, dim3
from ...core.overloads import Named, integer

_MAX_GRID_Z = 65535


class GemmBatchedIdentityThreadblockSwizzle(metaclass=Named):
    """Gives block (x, y, z) the tile in row x and column y of batch z.

    A grid is at most 65,535 blocks deep, so a block goes on to batch ``z + gridDim.z`` and so on.
    The methods that read ``blockIdx`` in C++ take it here as `block`.
    """

    _order: ClassVar[TileOrder] = "columns"

    def get_tiled_shape(self, problem_size: CoordLike, batch_count: int, tile_size: CoordLike) -> GemmCoord:
        """Tiles along M and along N, partial ones included, and in k, the depth of the grid.

        The depth is `batch_count` modulo 65,536, or 65,535 where that would leave batches no block.
        Note the order: the other swizzles take the count last.
        """
        m, n, count = _tiled(problem_size, tile_size, batch_count, "batch_count")
        return GemmCoord(m, n, count % (_MAX_GRID_Z + 1) or min(count, _MAX_GRID_Z))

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


class Swizzle(metaclass=Named):
    """Maps the grid's z to slices of K. Its x, which varies fastest, runs along M or N by `_order`."""

    _order: ClassVar[TileOrder]

    def get_grid_shape(self, tiled_shape: CoordLike) -> dim3:
        """The grid to launch, in blocks: one for each tile and slice."""
        return dim3(*self._oriented(GemmCoord(tiled_shape)))

    def get_tile_offset(self, block: Sequence[int]) -> GemmCoord:
        """Which tile `block` computes, counted in tiles, and in k, which slice. `block` is ``blockIdx``."""
        return GemmCoord(self._oriented(block))

    def _oriented(self, triple: CoordLike) -> tuple[int, int, int]:
        x, y, z = triple
        return (x, y, z) if self._order == "columns" else (y, x, z)


class SerialSwizzle(Swizzle):
    def __init__(self) -> None:
        """A swizzle has no state."""

    def get_tiled_shape(
        self, problem_size: CoordLike, tile_size: CoordLike, split_k_slices: int
    ) -> GemmCoord:
        """Tiles along M and along N, partial ones included, and in k, `split_k_slices`."""
        return _tiled(problem_size, tile_size, split_k_slices, "split_k_slices")


class ParallelSwizzle(Swizzle):
    def get_tiled_shape(self, problem_size: CoordLike, tile_size: CoordLike, partitions: int) -> GemmCoord:
        """Tiles along M and along N, partial ones included, and in k, the `partitions` of K."""
        return _tiled(problem_size, tile_size, partitions, "partitions")


class GemmIdentityThreadblockSwizzle(SerialSwizzle):
    """Gives block (x, y) the tile in row x and column y, so consecutive blocks share a strip of B."""

    kTile = 1
    """Columns of tiles that consecutive blocks spread over."""

    _order = "columns"


class GemmHorizontalThreadblockSwizzle(SerialSwizzle):
    """Gives block (x, y) the tile in row y and column x, so consecutive blocks share a strip of A."""

    _order = "rows"


class GemmSplitKIdentityThreadblockSwizzle(ParallelSwizzle):
    """Gives block (x, y, z) the tile in row x and column y, and partition z of K."""

    _order = "columns"


class GemmSplitKHorizontalThreadblockSwizzle(ParallelSwizzle):
    """Gives block (x, y, z) the tile in row y and column x, and partition z of K."""

    _order = "rows"


class GemvBatchedStridedThreadblockDefaultSwizzle(metaclass=Named):
    """For batches of products with one row: x counts tiles along N, y groups of batches, and z slices of K.

    No operator here takes it. The methods that read ``blockIdx`` in C++ take it as `block`.
    """

    def get_tiled_shape(self, problem_size: CoordLike, tile_size: CoordLike) -> BatchedGemmCoord:
        """Tiles along N, K and the batch, partial ones included. There is always one along M."""
        (_, *sizes), (_, *tile) = BatchedGemmCoord(problem_size), BatchedGemmCoord(tile_size)
        return BatchedGemmCoord(1, *_cover(sizes, tile, problem_size=problem_size, tile_size=tile_size))

    def get_grid_shape(self, tiled_shape: CoordLike) -> dim3:
        """The grid to launch, in blocks."""
        _, n, k, batch = BatchedGemmCoord(tiled_shape)
        return dim3(n, batch, k)

    def get_tile_offset(self, block: Sequence[int]) -> BatchedGemmCoord:
        """Which tile `block` computes, counted in tiles."""
        x, y, z = block
        return BatchedGemmCoord(0, x, z, y)

    def get_batch_tile_idx(self, block: Sequence[int]) -> int:
        """Which group of batches `block` works on."""
        _, y, _ = block
        return integer(y, "block.y")

    def get_batch_idx(
        self, block: Sequence[int], thread: Sequence[int], block_dim: Sequence[int] = (1, 1, 1)
    ) -> int:
        """The batch of `thread`, which is ``threadIdx``. Each row of the block, of `block_dim`, takes one."""
        (_, group, _), (_, row, _), (_, rows, _) = block, thread, block_dim
        if not 0 <= row < rows:
            raise ValueError(f"thread {tuple(thread)} is outside a block_dim of {tuple(block_dim)}")
        return integer(rows * group + row, "the batch")


def _tiled(problem_size: CoordLike, tile_size: CoordLike, count: int, name: str) -> GemmCoord:
    (m, n, _), (tile_m, tile_n, _) = GemmCoord(problem_size), GemmCoord(tile_size)
    given = {"problem_size": problem_size, name: count, "tile_size": tile_size}
    return GemmCoord(_cover([m, n, integer(count, name)], [tile_m, tile_n, 1], **given))


def _cover(sizes: list[int], tile: list[int], **given: object) -> list[int]:
    if min(sizes) < 0 or min(tile) < 1:
        found = ", ".join(f"{name} = {value}" for name, value in given.items())
        raise ValueError(f"sizes must not be negative nor a tile empty, but {found}")
    return [ceil_div(size, extent) for size, extent in zip(sizes, tile, strict=True)]
