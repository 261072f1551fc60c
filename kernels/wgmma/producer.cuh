/// @file
/// @brief The warps that feed the ring.
#pragma once

#include "wgmma/loader.cuh"
#include "wgmma/pipeline.cuh"
#include "wgmma/scales.cuh"
#if WGMMA_DEQUANTIZES
#include "wgmma/weights/code_loader.cuh"
#endif

namespace cutlass_py {

/// @brief The steps over K that a tile takes. An empty group takes one, of zeros.
DEVICE int count_steps(Tile const& tile) {
  int const steps = ceil_div(tile.k_end - tile.k_begin, kTileK);
  return kGroupAxis == Axis::kK ? max(steps, 1) : steps;
}

class Producer {
 public:
  /// @brief One thread is enough for TMA, but it takes a warp to read offsets.
  static constexpr bool kIsWholeWarp = kGroupAxis != Axis::kNone;

  /// @param first_rank That of the first block among those that share loads with this one.
  DEVICE Producer(Params const& params, Ring const& ring, Cluster const& cluster, int first_rank,
                  Hints const& hints, FactorMaps a, FactorMaps b)
      : params_(params),
        cluster_(cluster),
        a_(params, ring, cluster, first_rank, hints, a),
        b_(params, ring, WGMMA_DEQUANTIZES ? Cluster{1, 1} : cluster, first_rank, hints, b) {}

  /// @brief Asks L2 for the first steps. L2 is coherent, so this may run before the previous kernel ends.
  template <class Scheduler>
  DEVICE void prefetch(Scheduler scheduler, int steps) const {
    Tile tile;
    if (!scheduler.next(tile)) return;
#pragma unroll 1
    for (int k = tile.k_begin; k < min(tile.k_end, tile.k_begin + steps * kTileK); k += kTileK) {
      a_.prefetch(tile, k);
      if (!WGMMA_DEQUANTIZES) b_.prefetch(tile, k);
    }
  }

  template <class Scheduler>
  DEVICE void run(Scheduler scheduler, Pipeline pipeline) const {
    for (Tile tile; scheduler.next(tile);) {
      int const bytes = a_.bytes(tile) + kPanels * b_.bytes(tile);
      // The partial step of a group along K is its first, since `Loader` can only clip a box's start.
      int const first_k = kGroupAxis == Axis::kK ? tile.k_end - count_steps(tile) * kTileK : tile.k_begin;
#pragma unroll 1
      for (int k = first_k; k < tile.k_end; k += kTileK, pipeline.advance()) {
        ptx::Barrier const landed = pipeline.acquire();
        if (!kIsWholeWarp || ptx::elect_one()) {
          landed.arrive_expecting(bytes);
          a_.load(pipeline.address(), landed, tile, k);
#pragma unroll
          for (int i = 0; i < kPanels; ++i)
            b_.load(pipeline.address() + kBytesA + i * pipeline.ring.panel_bytes(), landed, tile,
                    k + i * kPanelK);
        }
      }
    }
    if (cluster_.size() > 1) pipeline.drain();
  }

 private:
  Params const& params_;
  Cluster const& cluster_;
  WGMMA_LOADER_A const a_;
  Loader<Axis::kN> const b_;
};

/// @brief The work of the warps that bring each stage's scales. `Producer` has no time for it.
template <class AnyScales, class Scheduler>
DEVICE void produce_scales(Params const& params, Scheduler scheduler, Pipeline pipeline) {
  unsigned const copier = threadIdx.x % kWarpgroupThreads - kWarpThreads;
  for (Tile tile; scheduler.next(tile);) {
    typename AnyScales::Cursor cursor(params, tile, copier);
#pragma unroll 1
    for (int k = tile.k_begin; k < tile.k_end; k += kTileK, pipeline.advance())
      cursor.copy(pipeline.scales(), pipeline.acquire(), k);
  }
  ptx::wait_for_copies();
}

}  // namespace cutlass_py
