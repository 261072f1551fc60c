/// @file
/// @brief Loads a tile's codes into a stage, by TMA.
#pragma once

#include "common/packing.cuh"
#include "wgmma/loader.cuh"
#include "wgmma/weights/constants.cuh"

namespace cutlass_py {

/// @brief The producer's loader of A.
///
/// To TMA, packed codes are a matrix of 8-byte elements, with a row for each strip of squares.
class CodeLoader {
 public:
  DEVICE CodeLoader(Params const& params, Ring const&, Cluster const&, int, Hints const& hints,
                    FactorMaps maps)
      : params_(params), maps_(maps), policy_(hints.policy_a) {}

  DEVICE int bytes(Tile const&) const { return kBytesA; }

  DEVICE void load(uint32_t to, ptx::Barrier landed, Tile const& tile, int k) const {
    for_each_box(tile, k, [&](auto const& map, int offset, int4 at) {
      map.load(to + offset, at, landed, 0, policy_);
    });
  }

  DEVICE void prefetch(Tile const& tile, int k) const {
    for_each_box(tile, k, [&](auto const& map, int, int4 at) { map.prefetch_box(at); });
  }

 private:
  template <class Visit>
  DEVICE void for_each_box(Tile const& tile, int k, Visit visit) const {
    constexpr int kBoxes = kCodesAlong / kCodeBoxWidth;
    Batch const batch = stored_batch(params_.a, tile.batch);
    int const along = kAreCodesMnMajor ? tile.row : k;
    int const across = unsigned(kAreCodesMnMajor ? k : tile.row) / (kBitsA == 4 ? kSquareSide : 1);
#pragma unroll
    for (int box = 0; box < kBoxes << kGatedA; ++box)
      visit(box < kBoxes ? maps_.whole : maps_.other, kCodeBoxBytes * box,
            {along + box % kBoxes * kCodeBoxWidth, across, batch.inner, batch.outer});
  }

  Params const& params_;
  FactorMaps const maps_;
  uint64_t const policy_;
};

}  // namespace cutlass_py
