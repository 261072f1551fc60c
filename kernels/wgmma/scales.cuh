/// @file
/// @brief The scales that change along K, and so travel with each stage. The host names one `WGMMA_SCALES`.
#pragma once

#include "common/schedulers/grid.cuh"
#include "wgmma/constants.cuh"
#include "wgmma/ptx.cuh"

namespace cutlass_py {

/// @brief For factors that have no such scales.
struct NoScales {
  static constexpr int kStageBytes = 0, kCopiers = 0;

  struct Held {
    DEVICE Held(uint32_t, int) {}
    DEVICE float add(float sum, float product, int) const { return sum + product; }
  };
};

/// @brief A stage's `float` scales: one for each row of A, then one for each *run* of B's columns.
///
/// They may have any strides, which TMA cannot follow, so the producer's spare warps copy them one by one.
/// @tparam kRowsA, kDepthA, kDepthB, kColumnsB The extents of A's blocks and of B's.
template <int kRowsA, int kDepthA, int kDepthB, int kColumnsB>
struct BlockScales {
  /// @brief The widest power of two that never crosses the edge of a block or a tile, or else one column.
  static constexpr int kRunColumns = kColumnsB % 32 ? 1 : (kColumnsB | kOutputN) & -(kColumnsB | kOutputN);
  static constexpr int kRuns = kTileN / kRunColumns;
  static constexpr int kStageBytes = (kTileM + ceil_div(kRuns, kWarpThreads) * kWarpThreads) * sizeof(float);
  /// @brief The threads that copy them. While `wgmma` runs, a warp needs some 200 clocks for each copy.
  static constexpr int kCopiers = (kConsumers > 1 ? kWarpgroupWarps - 1 : 1) * kWarpThreads;

  static_assert(kDepthA % kTileK == 0 && kDepthB % kTileK == 0, "a step lies in one block");
  static_assert(kRuns > 0 && !kGatedA, "only B may be a gate");

  /// @brief One copier's walk along K through its share of a tile's scales, which repeat past an edge.
  class Cursor {
   public:
    template <class AnyParams>
    DEVICE Cursor(AnyParams const& params, Tile const& tile, unsigned copier) : copier_(copier) {
      unsigned const k = tile.k_begin;
#pragma unroll
      for (int i = 0; i < kCopies; ++i) {
        unsigned const slot = copier + i * kCopiers, run = slot - kTileM;
        unsigned const row = min(tile.row + slot, tile.row_end - 1u);
        unsigned const column = min(tile.column + run * kRunColumns % kOutputN, tile.column_end - 1u);
        auto const of_b = [&](auto const& scale) {
          return Line{scale.at(tile.batch, k / kDepthB, column / kColumnsB), scale.row_stride()};
        };
        lines_[i] = {params.a_scale.at(tile.batch, row / kRowsA, k / kDepthA),
                     params.a_scale.column_stride()};
        if (slot >= kTileM) lines_[i] = of_b(params.b_scale);
        if constexpr (kGatedB)
          if (slot >= kTileM + kRuns / 2) lines_[i] = of_b(params.b_up_scale);
      }
    }

    /// @brief Starts to copy the scales of the step at `k`, for which `landed` then waits, and moves on.
    DEVICE void copy(uint32_t stage, ptx::Barrier landed, unsigned k) {
#pragma unroll
      for (int i = 0; i < kCopies; ++i)
        if (unsigned const slot = copier_ + i * kCopiers; slot < kTileM + kRuns)
          ptx::copy_word(stage + slot * sizeof(float), lines_[i].next);
      landed.arrive_after_copies();
#pragma unroll
      for (int i = 0; i < kCopies; ++i)
        if (copier_ + i * kCopiers < kTileM ? ends_block<kDepthA>(k) : ends_block<kDepthB>(k))
          lines_[i].next += lines_[i].stride;
    }

   private:
    static constexpr int kCopies = ceil_div(kTileM + kRuns, kCopiers);

    template <int kDepth>
    static DEVICE bool ends_block(unsigned k) {
      return kDepth == kTileK || (k + kTileK) % kDepth == 0;
    }

    unsigned const copier_;
    struct Line {
      float const* next;
      int64_t stride;
    } lines_[kCopies];
  };

  /// @brief One thread's scales for the atom that begins at `row` of the tile.
  class Held {
   public:
    DEVICE Held(uint32_t stage, int row) {
      auto const read = [&](int index) { return ptx::load_shared(stage + index * sizeof(float)); };
      int const lane = threadIdx.x % kWarpThreads, warp = threadIdx.x % kWarpgroupThreads / kWarpThreads;
#pragma unroll
      for (int i = 0; i < 2; ++i) of_rows_[i] = read(row + warp * kWarpRows + lane / 4 + 8 * i);
#pragma unroll
      for (int i = 0; i < kHeldRuns; ++i)
        of_runs_[i] = read(kTileM + (kRunColumns == 1 ? i / 2 * 8 + lane % 4 * 2 + i % 2 : i));
    }

    /// @param i Which of the thread's sums it is.
    DEVICE float add(float sum, float product, int i) const {
      int const run = kRunColumns == 1 ? i / 4 * 2 + i % 2 : 2 * i / kRunColumns;
      return fmaf(product, of_rows_[i / 2 % 2] * of_runs_[run], sum);
    }

   private:
    static constexpr int kHeldRuns = kRunColumns == 1 ? kTileN / 4 : kRuns;
    float of_rows_[2], of_runs_[kHeldRuns];
  };
};

using Scales = WGMMA_SCALES;

}  // namespace cutlass_py
