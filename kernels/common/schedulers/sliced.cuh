/// @file
/// @brief The scheduler that gives each block one slice of one tile's K. See `tiled.cuh` for the interface.
///
/// A tile's slices go to consecutive `Cluster`s, which the launch joins into one cluster of the hardware's.
#pragma once

#include "common/cluster.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

class SlicedScheduler {
 public:
  /// The kernel's argument. It counts all of a tile's slices as one.
  using Arguments = TileGrid;

  DEVICE SlicedScheduler(Params const& params, TileGrid const& grid, Cluster const& cluster, int tile_m,
                         int tile_n)
      : params_(params), grid_(grid), cluster_(cluster), tile_m_(tile_m), tile_n_(tile_n) {}

  DEVICE int slice() const { return unsigned(cluster_.index()) % params_.slices; }

  DEVICE bool has_next() const { return !is_done_; }

  DEVICE bool next(Tile& tile) {
    if (is_done_) return false;
    is_done_ = true;
    tile = grid_.locate(params_, unsigned(cluster_.index()) / params_.slices, tile_m_ * cluster_.rows,
                        tile_n_ * cluster_.columns);
    tile.row += tile_m_ * cluster_.row(), tile.column += tile_n_ * cluster_.column();
    tile.k_begin = slice() * params_.slice_k;
    tile.k_end = tile.k_begin + min(params_.slice_k, params_.k - tile.k_begin);
    return true;
  }

 private:
  Params const& params_;
  TileGrid const& grid_;
  Cluster const& cluster_;
  int const tile_m_, tile_n_;
  bool is_done_ = false;
};

}  // namespace cutlass_py
