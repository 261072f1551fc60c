/// @file
/// @brief Stores pieces of a column-major D, a warp at a time.
#pragma once

#include "wgmma/ptx.cuh"
#include "wgmma/staged_lines.cuh"

namespace cutlass_py {

/// @brief Stores a warp's 16 rows by `kPieceColumns` of 16-bit outputs, a sector of each column.
///
/// Unlike `ColumnStore` it needs no other warp, and so serves a cluster that splits K.
/// @param rows, columns How many are left, from `first` on.
template <class Outputs>
DEVICE void store_strips(Outputs const& outputs, char* staging, ElementD* first, int64_t stride, int rows,
                         int columns) {
  constexpr int kLineBytes = 32;
  static_assert(sizeof(Outputs) == kPieceColumns && kPieceColumns * kLineBytes <= kStagingBytes);
  auto const matrices = bit_cast<Vector<uint4, sizeof(Outputs) / 16>>(outputs);
  int const lane = threadIdx.x % kWarpThreads;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kPieceColumns / 16; ++i) {
    int const offset = swizzled_offset<kLineBytes>(16 * i + lane / 16 * 8 + lane % 8, lane / 8 % 2 * 16);
    ptx::store_matrices<true>(ptx::shared_address(staging) + offset, matrices[i]);
  }
  __syncwarp();
  store_lines<kLineBytes>(staging, first, stride, min(columns, kPieceColumns), rows);
}

}  // namespace cutlass_py
