/// @file
/// @brief The private order of 4-bit codes, which `backends/packing.py` describes and writes.
#pragma once

#include "common/tensor.cuh"

namespace cutlass_py {

constexpr int kSquareSide = 16, kSquareBytes = kSquareSide * kSquareSide / 2;

/// @brief Reads one code of a tensor of bytes whose strides count codes. A byte's first is in its low bits.
/// @param depth The index along the axis whose stride is 1.
/// @param row_stride The other axis's stride.
template <bool kSigned, class Codes>
DEVICE int packed_code(Codes const& codes, Batch batch, int row, int depth, int64_t row_stride) {
  int64_t const matrix = batch.outer * codes.outer_stride + batch.inner * codes.inner_stride;
  int64_t const square = (row & -kSquareSide) * row_stride + int64_t(depth & -kSquareSide) * kSquareSide;
  int64_t const position =
      matrix + square + (row & 7) * 32 + (depth & 7) * 4 + (depth >> 3 & 1) * 2 + (row >> 3 & 1);
  int const bits = codes.data[position >> 1] >> 4 * (position & 1) & 15;
  return kSigned ? (bits ^ 8) - 8 : bits;
}

}  // namespace cutlass_py
