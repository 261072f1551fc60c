/// @file
/// @brief Outputs in shared memory, in the swizzled lines that TMA stores.
#pragma once

#include "wgmma/constants.cuh"

namespace cutlass_py {

/// @brief Where a line's `byte` lies in a buffer that has the swizzle of `kLineBytes`.
template <int kLineBytes>
DEVICE int swizzled_offset(int line, int byte) {
  int const offset = line * kLineBytes + byte;
  return offset ^ (offset >> 3 & (kLineBytes - 16));
}

/// @brief Stores lines without TMA, whose boxes have one size. Call it with the whole warp.
/// @param stride The elements between lines in D.
/// @param length The elements left in each line of D: whole 16-byte vectors, and perhaps more than are
/// staged.
template <int kLineBytes>
DEVICE void store_lines(char const* buffer, ElementD* first, int64_t stride, int lines, int length) {
  constexpr int kVectors = kLineBytes / sizeof(uint4), kPerVector = sizeof(uint4) / sizeof(ElementD);
  int const lane = threadIdx.x % kWarpThreads, vector = lane % kVectors;
  if (vector * kPerVector >= length) return;
#pragma unroll 1
  for (int line = lane / kVectors; line < lines; line += kWarpThreads / kVectors)
    reinterpret_cast<uint4*>(first + line * stride)[vector] =
        *reinterpret_cast<uint4 const*>(buffer + swizzled_offset<kLineBytes>(line, vector * sizeof(uint4)));
}

}  // namespace cutlass_py
