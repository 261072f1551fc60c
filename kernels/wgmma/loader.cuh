/// @file
/// @brief Loads one factor's part of a stage, by TMA.
#pragma once

#include "common/cluster.cuh"
#include "common/schedulers/grid.cuh"
#include "wgmma/ptx.cuh"
#include "wgmma/ring.cuh"

namespace cutlass_py {

/// @brief What the host knows of how the operands will use L2.
struct Hints {
  uint64_t policy_a, policy_b, policy_d;
  int prefetch_steps;
  int prefetches_source;  ///< Whether `SourcePrefetcher` is worth running.
};

/// @brief A factor's tensor maps.
struct FactorMaps {
  ptx::TensorMap const& whole;
  /// A gate's partner. Otherwise, if the factor is K-major, its box is just the rows that end the matrix.
  ptx::TensorMap const& other;
};

/// @brief A tensor map has extent 1 along an axis on which the operand is broadcast.
template <class AnyTensor>
DEVICE Batch stored_batch(AnyTensor const& tensor, Batch batch) {
  return {tensor.outer_stride ? batch.outer : 0, tensor.inner_stride ? batch.inner : 0};
}

/// @brief Loads a tile's rows of A if `kAxis` is M, or else its columns of B, by `kPanelK`.
///
/// TMA is slow to fill a box with zeros where it overhangs the matrix, so rows past M or N are not loaded.
/// Whatever shared memory holds in their place only reaches sums that are never stored. The same goes for
/// the next group's rows, some of which a box may bring.
template <Axis kAxis>
class Loader {
 public:
  /// @param first_rank That of the first block among those that share loads with this one.
  DEVICE Loader(Params const& params, Ring const& ring, Cluster const& cluster, int first_rank,
                Hints const& hints, FactorMaps maps)
      : params_(params),
        maps_(maps),
        tile_extent_(kIsA ? kTileM : ring.tile_n()),
        policy_(kIsA ? hints.policy_a : hints.policy_b),
        part_(kIsA ? cluster.column() : cluster.row()),
        parts_(kIsA ? cluster.columns : cluster.rows),
        blocks_((kIsA ? cluster.row_mask() : cluster.column_mask()) << first_rank) {}

  /// @brief What the blocks that share this factor together load of each step.
  DEVICE int bytes(Tile const& tile) const {
    int const rows = min(max(left(tile), 0), tile_extent_);
    if (kIsGate) return rows ? factor_bytes(kMnMajor, kExtent) : 0;
    return factor_bytes(kMnMajor, kIsGrouped ? ceil_div(rows, kBoxRows) * kBoxRows : rows);
  }

  DEVICE void load(uint32_t to, ptx::Barrier landed, Tile const& tile, int k) const {
    for_each_box(tile, k, [&](auto const& map, int offset, int4 at) {
      map.load(to + offset, at, landed, blocks_, policy_);
    });
  }

  DEVICE void prefetch(Tile const& tile, int k) const {
    for_each_box(tile, k, [&](auto const& map, int, int4 at) { map.prefetch_box(at); });
  }

 private:
  static constexpr bool kIsA = kAxis == Axis::kM, kIsGrouped = kAxis == kGroupAxis;
  static constexpr bool kMnMajor = kIsA ? kMnMajorA : kMnMajorB, kIsGate = kIsA ? kGatedA : kGatedB;
  static constexpr int kExtent = kIsA ? kTileM : kTileN;
  /// Of the boxes in which a factor comes, unless each block loads its share in one.
  static constexpr int kBoxRows = kMnMajor ? kBoxSide : kIsGate ? kExtent / 2 : kGroupBoxRows;
  static_assert(!kIsGate || kExtent / 2 % kBoxRows == 0, "a box cannot hold both a gate and its partner");
  static_assert(!kIsGrouped || (!kMnMajor && kExtent % kBoxRows == 0), "a group starts at any row of boxes");

  static DEVICE int first(Tile const& tile) { return kIsA ? tile.row : tile.column; }
  static DEVICE int left(Tile const& tile) { return (kIsA ? tile.row_end : tile.column_end) - first(tile); }

  /// The coordinates of the box that starts `row` rows into the tile.
  ///
  /// With groups along K, the map has two axes for K that add up: a box's depth, and the whole. A step that
  /// starts before its group does so on the first, where TMA gives zeros instead of the other group's values.
  DEVICE int4 box_at(Tile const& tile, int row, int k) const {
    int const mn = first(tile) + row;
    if (kGroupAxis == Axis::kK) return {mn, min(k - tile.k_begin, 0), max(k, tile.k_begin), 0};
    Batch const batch = kIsA ? stored_batch(params_.a, tile.batch) : stored_batch(params_.b, tile.batch);
    return {kMnMajor ? mn : k, kMnMajor ? k : mn, batch.inner, batch.outer};
  }

  template <class Visit>
  DEVICE void for_each_box(Tile const& tile, int k, Visit visit) const {
    if constexpr (kMnMajor || kIsGate || kIsGrouped) {
      // float64's many small boxes, unrolled, would need more registers than the producer keeps.
      constexpr int kBoxes = ceil_div(kExtent, kBoxRows), kUnrolled = sizeof(ElementA) == 8 ? 1 : kBoxes;
#pragma unroll kUnrolled
      for (int box = 0; box < kBoxes; ++box) {
        int const row = kBoxRows * box;
        // Steps of quantized weights pass so quickly that the producer's branches count.
        if (WGMMA_DEQUANTIZES && row >= left(tile)) break;
        bool const is_up = kIsGate && row >= kExtent / 2;
        if ((box & (parts_ - 1)) == part_ && (kIsGate ? 0 : row) < min(left(tile), tile_extent_))
          visit(is_up ? maps_.other : maps_.whole, kRowBytes * row,
                box_at(tile, row - is_up * kExtent / 2, k));
      }
    } else {
      int const rows = tile_extent_ >> (__ffs(parts_) - 1), row = part_ * rows;
      if (int const rest = left(tile) - row; rest > 0)
        visit(rest < rows ? maps_.other : maps_.whole, kRowBytes * row, box_at(tile, row, k));
    }
  }

  Params const& params_;
  FactorMaps const maps_;
  int const tile_extent_;
  uint64_t const policy_;
  int const part_, parts_;  ///< `parts_` blocks need the same data, and this one loads share `part_` for all.
  uint16_t const blocks_;   ///< Their ranks, as `TensorMap::load` takes them.
};

}  // namespace cutlass_py
