/// @file
/// @brief The one thread that feeds the ring, by TMA.
#pragma once

#include "common/cluster.cuh"
#include "common/schedulers/grid.cuh"
#include "wgmma/pipeline.cuh"

namespace cutlass_py {

/// @brief What the host knows of how the operands will use L2.
struct Hints {
  uint64_t policy_a, policy_b, policy_d;
  int prefetch_steps;
};

/// @brief Loads one factor's part of a stage: `kExtent` of M or N, by `kTileK`.
template <bool kMnMajor, int kExtent>
struct Loader {
  ptx::TensorMap const& map;
  uint64_t policy;
  int part, parts;  ///< `parts` blocks need the same data, and this one loads share number `part` for all.
  uint16_t blocks;  ///< Their ranks, as `TensorMap::load` takes them.

  DEVICE void load(uint32_t to, ptx::Barrier landed, int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch,
                 [&](int offset, int4 at) { map.load(to + offset, at, landed, blocks, policy); });
  }

  DEVICE void prefetch(int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch, [&](int, int4 at) { map.prefetch_box(at); });
  }

 private:
  template <class Visit>
  DEVICE void for_each_box(int mn, int k, Batch batch, Visit visit) const {
    if constexpr (kMnMajor) {
#pragma unroll
      for (int box = 0; box < ceil_div(kExtent, kBoxSide); ++box)
        if ((box & (parts - 1)) == part)
          visit(kBoxBytes * box, {mn + kBoxSide * box, k, batch.inner, batch.outer});
    } else {
      int const first = part * kExtent >> (__ffs(parts) - 1);
      visit(kRowBytes * first, {k, mn + first, batch.inner, batch.outer});
    }
  }
};

class Producer {
 public:
  DEVICE Producer(Params const& params, Cluster const& cluster, Hints const& hints,
                  ptx::TensorMap const& map_a, ptx::TensorMap const& map_b)
      : params_(params),
        cluster_(cluster),
        a_{map_a, hints.policy_a, cluster.column(), cluster.columns, cluster.row_mask()},
        b_{map_b, hints.policy_b, cluster.row(), cluster.rows, cluster.column_mask()} {}

  /// @brief Asks L2 for the first steps. L2 is coherent, so this may run before the previous kernel ends.
  template <class Scheduler>
  DEVICE void prefetch(Scheduler scheduler, int steps) const {
    Tile tile;
    if (!scheduler.next(tile)) return;
#pragma unroll 1
    for (int k = tile.k_begin; k < min(tile.k_end, tile.k_begin + steps * kTileK); k += kTileK) {
      a_.prefetch(tile.row, k, stored_batch(params_.a, tile.batch));
      b_.prefetch(tile.column, k, stored_batch(params_.b, tile.batch));
    }
  }

  template <class Scheduler>
  DEVICE void run(Scheduler scheduler, Pipeline pipeline) const {
    for (Tile tile; scheduler.next(tile);) {
      Batch const batch_a = stored_batch(params_.a, tile.batch),
                  batch_b = stored_batch(params_.b, tile.batch);
#pragma unroll 1
      for (int k = tile.k_begin; k < tile.k_end; k += kTileK, pipeline.advance()) {
        ptx::Barrier const landed = pipeline.acquire(kStageBytes);
        a_.load(pipeline.address(), landed, tile.row, k, batch_a);
        b_.load(pipeline.address() + kBytesA, landed, tile.column, k, batch_b);
      }
    }
    if (cluster_.size() > 1) pipeline.drain();
  }

 private:
  /// A tensor map has extent 1 along an axis on which the operand is broadcast.
  template <class AnyTensor>
  static DEVICE Batch stored_batch(AnyTensor const& tensor, Batch batch) {
    return {tensor.outer_stride ? batch.outer : 0, tensor.inner_stride ? batch.inner : 0};
  }

  Params const& params_;
  Cluster const& cluster_;
  Loader<kMnMajorA, kTileM> const a_;
  Loader<kMnMajorB, kTileN> const b_;
};

}  // namespace cutlass_py
