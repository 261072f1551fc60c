"""Swizzles: maps between a grid's blocks and a problem's tiles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized
from typing import Any, ClassVar, Self, overload

from ...backends.problem import TileOrder
from ...core.coord import CoordLike
from ...core.instantiation import at_least
from ...core.integers import ceil_div
from ...core.named_coords import BatchedGemmCoord, GemmCoord, dim3
from ...core.overloads import Named, integer, other_order

_MAX_GRID_Z = 65535


class GemmBatchedIdentityThreadblockSwizzle(metaclass=Named):
    """Gives block (x, y, z) the tile in row x and column y of batch z.

    A grid is at most 65,535 blocks deep, so a block goes on to batch ``z + gridDim.z`` and so on.
    The methods that read ``blockIdx`` in C++ take it here as `block`.
    """

    _order: ClassVar[TileOrder] = "columns"

    @other_order(1, lambda argument: isinstance(argument, Sized), "tile_size", "batch_count")
    def get_tiled_shape(self, problem_size: CoordLike, batch_count: int, tile_size: CoordLike) -> GemmCoord:
        """Tiles along M and along N, partial ones included, and in k, the depth of the grid.

        The depth is `batch_count` modulo 65,536, or 65,535 where that would leave batches no block.
        The count may also come last, as in the other swizzles and from CUTLASS 2.1 on.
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


class BandedSwizzle(Swizzle):
    """A template of `N`. With no state beyond that, one value serves as its type and as its object."""

    kTile = 1
    """Columns of tiles that consecutive blocks spread over: `N`."""

    _order = "columns"

    def __init__(self, N: int = 1) -> None:
        """The swizzle of width `N`, as a type or an object. With 1 it equals the bare name."""
        (width,) = at_least(1, N=N)
        if width > 1:
            vars(self).update(kTile=width, _order=f"columns{min(1 << width.bit_length() - 1, 8)}")

    def get_log_tile(self, tiled_shape: CoordLike) -> int:
        """The logarithm of a band's columns: of 1, 2, 4 or 8, up to `N`, and fewer if most would be empty."""
        columns = GemmCoord(tiled_shape).n()
        return sum(self.kTile >= width and 4 * columns >= 3 * width for width in (2, 4, 8))

    def get_grid_shape(self, tiled_shape: CoordLike) -> dim3:
        """The grid to launch, in blocks: x runs through one band, and y counts the bands."""
        (m, n, k), width = GemmCoord(tiled_shape), 1 << self.get_log_tile(tiled_shape)
        return dim3(m * width, ceil_div(n, width), k)

    @overload
    def get_tile_offset(self, block: Sequence[int]) -> GemmCoord: ...
    @overload
    def get_tile_offset(self, log_tile: int, block: Sequence[int]) -> GemmCoord: ...
    @other_order(0, lambda argument: not isinstance(argument, Iterable), "log_tile", "block")  # type: ignore[misc]
    def get_tile_offset(self, block: Sequence[int], log_tile: int | None = None) -> GemmCoord:
        """Which tile `block` computes, counted in tiles, and in k, which slice. `block` is ``blockIdx``.

        `log_tile` is from `get_log_tile`, and may come first. Only a width of 1 can do without it.
        """
        if log_tile is None and self.kTile > 1:
            raise TypeError(f"{self} needs log_tile, which get_log_tile(tiled_shape) gives")
        (x, y, z), width = block, 1 << integer(log_tile or 0, "log_tile")
        return GemmCoord(x // width, y * width + x % width, z)

    def __call__(self) -> Self:
        return self

    def __eq__(self, other: Any) -> bool:
        return (other is type(self) or type(other) is type(self)) and other.kTile == self.kTile

    def __hash__(self) -> int:
        return hash(type(self))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "kTile":
            raise AttributeError(f"{self} is a type, so its kTile cannot change")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.kTile})"


class GemmIdentityThreadblockSwizzle(BandedSwizzle, SerialSwizzle):
    """Gives block (x, y) the tile in row x and column y, so consecutive blocks share a strip of B.

    ``GemmIdentityThreadblockSwizzle(N)``, of CUTLASS 2.2, goes down a band of `N` columns of tiles at once.
    Blocks that run together then share strips of both factors, and a large product reads less past L2.
    """


class GemmHorizontalThreadblockSwizzle(SerialSwizzle):
    """Gives block (x, y) the tile in row y and column x, so consecutive blocks share a strip of A."""

    _order = "rows"


class GemmSplitKIdentityThreadblockSwizzle(BandedSwizzle, ParallelSwizzle):
    """Gives block (x, y, z) the tile in row x and column y, and partition z of K.

    It takes a width `N`, as `GemmIdentityThreadblockSwizzle` does.
    """


class GemmSplitKHorizontalThreadblockSwizzle(ParallelSwizzle):
    """Gives block (x, y, z) the tile in row y and column x, and partition z of K."""

    _order = "rows"


class ThreadblockSwizzleStreamK(metaclass=Named):
    """Asks a `GemmUniversal` to share K among blocks where its tiles alone would leave multiprocessors idle.

    It is only a tag. The operator picks how many equal slices each tile gets, and adds them in order, so the
    result is the same at every run.
    """

    _order: ClassVar[TileOrder] = "bands"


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
