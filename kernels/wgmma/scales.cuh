/// @file
/// @brief The scales that change along K, and so travel with each stage. The host names one `WGMMA_SCALES`.
#pragma once

#include "common/schedulers/grid.cuh"
#include "wgmma/constants.cuh"
#include "wgmma/ptx.cuh"

namespace cutlass_py {

/// @brief For factors that have no such scales.
struct NoScales {
  static constexpr int kStageBytes = 0, kArrivals = 0, kRunColumns = kTileN;

  static DEVICE void load(Params const&, uint32_t, ptx::Barrier, Tile const&, int) {}
  static DEVICE float of_row(uint32_t, int) { return 1; }
  static DEVICE float of_run(uint32_t, int) { return 1; }
};

/// @brief A stage's `float` scales: one for each row of A, then one for each *run* of B's columns.
///
/// They may have any strides, which TMA cannot follow, so the producer's lanes copy them one by one.
/// @tparam kRowsA, kDepthA, kDepthB, kColumnsB The extents of A's blocks and of B's.
template <int kRowsA, int kDepthA, int kDepthB, int kColumnsB>
struct BlockScales {
  /// @brief The widest run that never crosses the edge of a block or a tile, if it is a power of two.
  static constexpr int kRunColumns = (kColumnsB | kOutputN) & -(kColumnsB | kOutputN);
  static constexpr int kRuns = kTileN / kRunColumns;
  static constexpr int kStageBytes = (kTileM + kWarpThreads) * sizeof(float);
  static constexpr int kArrivals = kWarpThreads;  ///< At a stage's full barrier.

  static_assert(kDepthA % kTileK == 0 && kDepthB % kTileK == 0, "a step lies in one block");
  static_assert(kRunColumns >= 8 && kRuns <= kWarpThreads && !kGatedA);

  /// @brief Starts the copies, for which `landed` then waits. Call it with the whole warp.
  template <class AnyParams>
  static DEVICE void load(AnyParams const& params, uint32_t to, ptx::Barrier landed, Tile const& tile,
                          int k) {
    unsigned const lane = threadIdx.x % kWarpThreads;
#pragma unroll
    for (unsigned i = lane; i < lane + kTileM; i += kWarpThreads)
      if (unsigned const row = tile.row + i; row < tile.row_end)
        ptx::copy_word(to + i * sizeof(float),
                       params.a_scale.at(tile.batch, row / kRowsA, unsigned(k) / kDepthA));

    unsigned const column = tile.column + lane * kRunColumns % kOutputN;
    auto const locate = [&](auto const& scale) {
      return scale.at(tile.batch, unsigned(k) / kDepthB, column / kColumnsB);
    };
    float const* from = locate(params.b_scale);
    if constexpr (kGatedB) from = lane < kRuns / 2 ? from : locate(params.b_up_scale);
    if (lane < kRuns && column < tile.column_end) ptx::copy_word(to + (kTileM + lane) * sizeof(float), from);
    landed.arrive_after_copies();
  }

  static DEVICE float of_row(uint32_t scales, int row) {
    return ptx::load_shared(scales + row * sizeof(float));
  }
  static DEVICE float of_run(uint32_t scales, int run) { return of_row(scales, kTileM + run); }
};

using Scales = WGMMA_SCALES;

}  // namespace cutlass_py
