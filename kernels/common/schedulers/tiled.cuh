/// @file
/// @brief The scheduler that deals whole tiles to persistent clusters in turn.
///
/// A scheduler is one role's walk over its block's work: `for (Tile tile; scheduler.next(tile);)`. The
/// producer and each consumer make their own from the same arguments, and so agree without communicating.
#pragma once

#include "common/cluster.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

class TiledScheduler {
 public:
  /// The kernel's argument. It counts a cluster's tiles as one.
  using Arguments = TileGrid;

  DEVICE TiledScheduler(Params const& params, TileGrid const& grid, Cluster const& cluster, int tile_m,
                        int tile_n)
      : params_(params),
        grid_(grid),
        cluster_(cluster),
        tile_m_(tile_m),
        tile_n_(tile_n),
        index_(cluster.index()) {}

  /// @brief Which of the cluster's slices of K this block takes.
  DEVICE int slice() const { return 0; }

  DEVICE bool has_next() const { return index_ < grid_.tile_count; }

  /// @brief Gives the block's next piece of work, unless it has done them all.
  DEVICE bool next(Tile& tile) {
    if (!has_next()) return false;
    tile = grid_.locate(params_, index_, tile_m_ * cluster_.rows, tile_n_ * cluster_.columns);
    tile.row += tile_m_ * cluster_.row(), tile.column += tile_n_ * cluster_.column();
    index_ += cluster_.count();
    return true;
  }

 private:
  Params const& params_;
  TileGrid const& grid_;
  Cluster const& cluster_;
  int const tile_m_, tile_n_;
  int index_;
};

}  // namespace cutlass_py
