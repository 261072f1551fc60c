/// @file
/// @brief Keeps memory busy with a source, where a short K leaves too few loads in flight.
#pragma once

#include "wgmma/loader.cuh"

namespace cutlass_py {

/// @brief Asks L2 for the block's next tile of a source.
///
/// A consumer does it, since the producer runs so many tiles ahead that L2 would drop them unread.
struct SourcePrefetcher {
  ptx::TensorMap const& map;
  bool is_wanted;

  /// @brief Call it with one whole warp.
  template <class Scheduler>
  DEVICE void operator()(Params const& params, Scheduler scheduler) const {
    Tile tile;
    if (!is_wanted || !scheduler.next(tile)) return;
    params.sources.for_each([&](auto const& source, int slot) {
      if (slot != kPrefetchedSource) return;
      Batch const batch = stored_batch(source, tile.output_batch);
      if (ptx::elect_one()) map.prefetch_box({tile.column, tile.row, batch.inner, batch.outer});
    });
  }
};

}  // namespace cutlass_py
