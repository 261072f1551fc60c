/// @file
/// @brief Stores rows of any alignment in aligned 16-byte accesses.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

/// @brief Stages 16 rows of a row-major D for one warp.
///
/// Each row lies in shared memory at its global address modulo 16, so that all but its two ends move as
/// whole vectors on both sides. Call `put` for every element, then `flush`, with the whole warp.
/// @tparam kRowBytes Bytes of a staged row: 64, 128 or 256.
template <int kRowBytes>
struct RowStore {
  static constexpr int kColumns = kRowBytes / sizeof(ElementD), kPitch = kRowBytes + 16, kBytes = 16 * kPitch;

  char* staging;    ///< `kBytes` of shared memory, aligned to 16.
  ElementD* first;  ///< In global memory.
  int64_t row_stride;

  DEVICE void put(int row, int column, ElementD value) const {
    reinterpret_cast<ElementD*>(staging + row * kPitch + shift(row))[column] = value;
  }

  /// @param rows, columns How many exist in D; more than are staged is fine.
  DEVICE void flush(int rows, int columns) const {
    constexpr int kLanesPerRow = kRowBytes / 16, kPerVector = 16 / sizeof(ElementD);
    int const lane = threadIdx.x % 32, bytes = min(columns, kColumns) * int(sizeof(ElementD));
    __syncwarp();
#pragma unroll 2
    for (int i = 0; i < 16; i += 32 / kLanesPerRow) {
      int const row = i + lane / kLanesPerRow, part = lane % kLanesPerRow;
      int const head = min(-shift(row) & 15, bytes), tail = head + ((bytes - head) & ~15);
      char const* from = staging + row * kPitch + shift(row);
      char* to = reinterpret_cast<char*>(first + row * row_stride);
      if (row >= rows || bytes <= 0) continue;
      if (head + 16 * part < tail) copy<uint4>(to, from, head + 16 * part);
#pragma unroll
      for (int end = part; end < part + ceil_div(2 * kPerVector, kLanesPerRow) * kLanesPerRow;
           end += kLanesPerRow) {
        bool const in_head = end < kPerVector;
        int const offset = (in_head ? 0 : tail - 16) + end * int(sizeof(ElementD));
        if (offset < (in_head ? head : bytes)) copy<ElementD>(to, from, offset);
      }
    }
    __syncwarp();
  }

 private:
  DEVICE int shift(int row) const {
    return (uint32_t(reinterpret_cast<uint64_t>(first)) + row * uint32_t(row_stride * sizeof(ElementD))) % 16;
  }

  template <class T>
  static DEVICE void copy(char* to, char const* from, int offset) {
    *reinterpret_cast<T*>(to + offset) = *reinterpret_cast<T const*>(from + offset);
  }
};

}  // namespace cutlass_py
