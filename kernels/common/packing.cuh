/// @file
/// @brief The private order of 4-bit codes, which `backends/packing.py` describes and writes.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

constexpr int kSquareSide = 16, kSquareBytes = kSquareSide * kSquareSide / 2;

/// @brief How many codes come before this one in its matrix. The first code of a byte is in its low bits.
/// @param depth The index along the axis whose stride is 1.
/// @param row_stride The other axis's stride, in codes.
DEVICE int64_t packed_position(int row, int depth, int64_t row_stride) {
  int64_t const square = (row & -kSquareSide) * row_stride + int64_t(depth & -kSquareSide) * kSquareSide;
  return square + (row & 7) * 32 + (depth & 7) * 4 + (depth >> 3 & 1) * 2 + (row >> 3 & 1);
}

}  // namespace cutlass_py
