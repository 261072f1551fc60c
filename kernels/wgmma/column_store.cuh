/// @file
/// @brief Stores pieces of a column-major D by TMA, as an elastic kernel does.
#pragma once

#include "wgmma/constants.cuh"
#include "wgmma/ptx.cuh"
#include "wgmma/staged_lines.cuh"

namespace cutlass_py {

/// @brief Stores 64 rows by `kPieceColumns` of 16-bit outputs. Call it with the whole warpgroup.
///
/// A warp's rows make only 32 bytes of a column, so the warpgroup pools its staging to make whole lines. They
/// leave 8 at a time, so that a tile may end at any multiple of 8. A group may end anywhere.
struct ColumnStore {
  Params const& params;
  ptx::TensorMap const& map;
  uint64_t policy;
  int block_warp;

  /// @param staging This warp's own. Its stores from `buffer` must have been read.
  /// @param at The piece's first column and row, and its batch.
  /// @param columns How many are left in the tile, from this piece on.
  template <class Outputs>
  DEVICE void operator()(Outputs const& outputs, char* staging, int buffer, int4 at, int columns) const {
    static_assert(sizeof(Outputs) == kPieceColumns && kPieceColumns % (8 * kWarpgroupWarps) == 0);
    int const warp = block_warp % kWarpgroupWarps, lane = threadIdx.x % kWarpThreads;
    int const barrier = kFirstBarrier + block_warp / kWarpgroupWarps;
    int const offset = buffer * kPieceColumns * kRowBytes - warp * kStagingBytes;
    uint32_t const lines = ptx::shared_address(staging) + offset;
    auto const matrices = bit_cast<Vector<uint4, sizeof(Outputs) / 16>>(outputs);

    ptx::named_sync(barrier, kWarpgroupThreads);
#pragma unroll
    for (int i = 0; i < kPieceColumns / 16; ++i) {
      int const line = 16 * i + lane / 16 * 8 + lane % 8, vector = 2 * warp + lane / 8 % 2;
      ptx::store_matrices<true>(lines + line * kRowBytes + (vector ^ lane % 8) * 16, matrices[i]);
    }
    ptx::fence_async_shared();
    ptx::named_sync(barrier, kWarpgroupThreads);

    if (ptx::elect_one()) {
#pragma unroll
      for (int i = 0; i < kPieceColumns; i += 8 * kWarpgroupWarps)
        if (int const line = i + 8 * warp; line + (kIsCut ? 7 : 0) < columns)
          map.store(lines + line * kRowBytes, {at.y, at.x + line, at.z, at.w}, policy);
      ptx::commit_stores();
    }
    if (int const line = columns & -8; kIsCut && line < kPieceColumns && line / 8 % kWarpgroupWarps == warp)
      store_lines<kRowBytes>(staging + offset + line * kRowBytes, params.d.at({}, at.y, at.x + line),
                             params.d.column_stride(), columns - line, params.m - at.y);
  }

 private:
  static constexpr bool kIsCut = kGroupAxis == Axis::kN;
  static constexpr int kFirstBarrier = 3;  ///< After the block's, and ping-pong's two.
};

}  // namespace cutlass_py
