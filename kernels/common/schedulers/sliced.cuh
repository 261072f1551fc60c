/// @file
/// @brief The scheduler that gives each block one slice of one tile's K. See `tiled.cuh` for the interface.
///
/// A tile's slices go to consecutive `Cluster`s, which the launch joins into one cluster of the hardware's.
#pragma once

#include "common/cluster.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

template <int kTileM, int kTileN>
class SlicedScheduler {
 public:
  /// The kernel's argument. It counts all of a tile's slices as one.
  using Arguments = TileGrid;

  DEVICE SlicedScheduler(Params const& params, TileGrid const& grid, Cluster const& cluster)
      : params_(params), grid_(grid), cluster_(cluster) {}

  DEVICE int slice() const { return unsigned(cluster_.index()) % params_.slices; }

  DEVICE bool has_next() const { return !is_done_; }

  DEVICE bool next(Tile& tile) {
    if (is_done_) return false;
    is_done_ = true;
    tile = grid_.locate(params_, unsigned(cluster_.index()) / params_.slices, kTileM * cluster_.rows,
                        kTileN * cluster_.columns);
    tile.row += kTileM * cluster_.row(), tile.column += kTileN * cluster_.column();
    tile.k_begin = slice() * params_.slice_k;
    tile.k_end = tile.k_begin + min(params_.slice_k, params_.k - tile.k_begin);
    return true;
  }

 private:
  Params const& params_;
  TileGrid const& grid_;
  Cluster const& cluster_;
  bool is_done_ = false;
};

}  // namespace cutlass_py
