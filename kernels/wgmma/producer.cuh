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
  int prefetches_source;  ///< Whether `SourcePrefetcher` is worth running.
};

/// @brief A factor's tensor maps. If it is K-major, `edge` has a box of just the rows that end the matrix.
struct FactorMaps {
  ptx::TensorMap const &whole, &edge;
};

/// @brief A tensor map has extent 1 along an axis on which the operand is broadcast.
template <class AnyTensor>
DEVICE Batch stored_batch(AnyTensor const& tensor, Batch batch) {
  return {tensor.outer_stride ? batch.outer : 0, tensor.inner_stride ? batch.inner : 0};
}

/// @brief Loads one factor's part of a stage: up to `kExtent` of M or N, by `kTileK`.
///
/// TMA is slow to fill a box with zeros where it overhangs the matrix, so rows past M or N are not loaded.
/// Whatever shared memory holds in their place only reaches sums that are never stored.
template <bool kMnMajor, int kExtent>
struct Loader {
  FactorMaps maps;
  int extent, tile_extent;  ///< The M or N of the matrix, and of a tile.
  uint64_t policy;
  int part, parts;  ///< `parts` blocks need the same data, and this one loads share number `part` for all.
  uint16_t blocks;  ///< Their ranks, as `TensorMap::load` takes them.

  /// @brief What those blocks together load of each step of the tile that starts at `mn`.
  DEVICE int bytes(int mn) const { return factor_bytes(kMnMajor, min(max(extent - mn, 0), tile_extent)); }

  DEVICE void load(uint32_t to, ptx::Barrier landed, int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch, [&](auto const& map, int offset, int4 at) {
      map.load(to + offset, at, landed, blocks, policy);
    });
  }

  DEVICE void prefetch(int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch, [&](auto const& map, int, int4 at) { map.prefetch_box(at); });
  }

 private:
  template <class Visit>
  DEVICE void for_each_box(int mn, int k, Batch batch, Visit visit) const {
    if constexpr (kMnMajor) {
      // float64's many small boxes, unrolled, would need more registers than the producer keeps.
      constexpr int kBoxes = ceil_div(kExtent, kBoxSide), kUnrolled = sizeof(ElementA) == 8 ? 1 : kBoxes;
#pragma unroll kUnrolled
      for (int box = 0; box < kBoxes; ++box)
        if ((box & (parts - 1)) == part && kBoxSide * box < min(extent - mn, tile_extent))
          visit(maps.whole, kBoxBytes * box, {mn + kBoxSide * box, k, batch.inner, batch.outer});
    } else {
      int const rows = tile_extent >> (__ffs(parts) - 1), first = part * rows, left = extent - mn - first;
      if (left > 0)
        visit(left < rows ? maps.edge : maps.whole, kRowBytes * first,
              {k, mn + first, batch.inner, batch.outer});
    }
  }
};

class Producer {
 public:
  /// @param first_rank That of the first block among those that share loads with this one.
  DEVICE Producer(Params const& params, Ring const& ring, Cluster const& cluster, int first_rank,
                  Hints const& hints, FactorMaps a, FactorMaps b)
      : params_(params),
        cluster_(cluster),
        a_{a,
           params.m,
           kTileM,
           hints.policy_a,
           cluster.column(),
           cluster.columns,
           uint16_t(cluster.row_mask() << first_rank)},
        b_{b,
           params.n,
           ring.tile_n(),
           hints.policy_b,
           cluster.row(),
           cluster.rows,
           uint16_t(cluster.column_mask() << first_rank)} {}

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
      int const bytes = a_.bytes(tile.row) + b_.bytes(tile.column);
#pragma unroll 1
      for (int k = tile.k_begin; k < tile.k_end; k += kTileK, pipeline.advance()) {
        ptx::Barrier const landed = pipeline.acquire(bytes);
        a_.load(pipeline.address(), landed, tile.row, k, batch_a);
        b_.load(pipeline.address() + kBytesA, landed, tile.column, k, batch_b);
      }
    }
    if (cluster_.size() > 1) pipeline.drain();
  }

 private:
  Params const& params_;
  Cluster const& cluster_;
  Loader<kMnMajorA, kTileM> const a_;
  Loader<kMnMajorB, kTileN> const b_;
};

}  // namespace cutlass_py
