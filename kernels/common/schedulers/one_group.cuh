/// @file
/// @brief Runs a plain kernel on a grouped problem: each block takes one tile, and sees only that tile's
/// group.
///
/// `backends/cuda/families/one_group.py` is the host's half.
#pragma once

#include "common/schedulers/grid.cuh"
#include "common/schedulers/groups.cuh"

namespace cutlass_py {

using host::kListsSizes;  ///< Whether each batch has its own sizes, in tables of `SizedEntry`.

/// @brief Stands in for a `TileGrid` in which this block has just one tile.
struct OneTile {
  Tile tile;
  int tile_count = blockIdx.x + 1;

  template <int, int>
  DEVICE Tile locate(Params const&, int) const {
    return tile;
  }
};

/// @brief One matrix of an operand. `extent` is M in A's table, N in B's and K in D's.
///
/// The sources' tables follow D's, and after them comes the number of tiles up to the end of each batch.
struct SizedEntry {
  int64_t address, stride, extent;
};

/// @brief Turns `tensor`, a table in a copy of `Params`, into one of its matrices.
/// @return That entry's `extent`.
template <class AnyTensor>
DEVICE int enter_matrix(AnyTensor const& tensor, int index) {
  auto const [address, stride, extent] = reinterpret_cast<SizedEntry const*>(tensor.data)[index];
  const_cast<AnyTensor&>(tensor) = {reinterpret_cast<decltype(tensor.data)>(address), 0, 0, stride, stride};
  return extent;
}

/// @brief Finds this block's tile where the batches' sizes differ, and makes `params` describe its batch.
template <int kTileM, int kTileN>
DEVICE void enter_batch(Params& params, TileGrid const& grid, Tile& tile) {
  auto const* const ends =
      reinterpret_cast<SizedEntry const*>(params.d.data) + (1 + kSourceCount) * params.batches;
  // The batches divide the tiles as groups would divide a K of that length.
  struct Tiles : Params {
    Tensor<int const, Step::kZero, Step::kOne, 1> offsets;
  } tiles{params, {reinterpret_cast<int const*>(ends)}};
  tiles.k = grid.tile_count;
  GroupFinder finder(tiles, 1);
  finder.has_strip(blockIdx.x);
  Group const group = finder.find_strip(blockIdx.x);

  params.m = enter_matrix(params.a, group.index);
  params.n = enter_matrix(params.b, group.index);
  params.k = enter_matrix(params.d, group.index);
  params.sources.for_each([&](auto const& source, int) { enter_matrix(source, group.index); });
  int const index = blockIdx.x - group.begin, rows = ceil_div(params.m, kTileM);
  tile = {index % rows * kTileM, index / rows * kTileN, 0, params.k, {}, {}, params.m, params.n};
}

/// @brief Finds this block's tile, if it has one, and makes `params` end where the tile's group does.
template <int kTileM, int kTileN, class AnyParams>
DEVICE bool enter_group(AnyParams& params, TileGrid const& grid, Tile& tile) {
  constexpr bool kRows = kGroupAxis == Axis::kM;
  constexpr int kWidth = kRows ? kTileM : kTileN;
  GroupFinder finder(params, kWidth);
  if constexpr (kGroupAxis == Axis::kK) {
    tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
    Group const group = finder.find_group(tile.batch.inner);
    tile.k_begin = group.begin, tile.k_end = group.end;
    return true;
  } else {
    // Along the grouped axis, the grid counts as many strips as any offsets could make.
    tile = grid.locate(params, blockIdx.x, kRows ? 1 : kTileM, kRows ? kTileN : 1);
    int& start = kRows ? tile.row : tile.column;
    bool const exists = finder.has_strip(start);
    Group const group = exists ? finder.find_strip(start) : Group{};
    int64_t const warps = blockDim.x / 32;
    zero_past_groups(params, finder.covered(), blockIdx.x * warps + threadIdx.x / 32, gridDim.x * warps);
    if (!exists) return false;
    start = group.begin + (start - group.first_strip) * kWidth;
    (kRows ? params.m : params.n) = (kRows ? tile.row_end : tile.column_end) = group.end;
    tile.batch = tile.output_batch = {0, group.index};
    return true;
  }
}

/// @brief Calls `run(params, grid)`: with the kernel's own, unless the problem has groups or several sizes.
template <int kTileM, int kTileN, class AnyParams, class Run>
DEVICE void in_own_group(AnyParams const& params, TileGrid const& grid, Run run) {
  if constexpr (kListsSizes || kGroupAxis != Axis::kNone) {
    follow_previous_kernel();
    AnyParams own = params;
    OneTile one;
    if constexpr (kListsSizes)
      enter_batch<kTileM, kTileN>(own, grid, one.tile);
    else if (!enter_group<kTileM, kTileN>(own, grid, one.tile))
      return;
    run(own, one);
  } else {
    run(params, grid);
  }
}

}  // namespace cutlass_py
