/// @file
/// @brief Writes a run of elements of any alignment in whole vectors.
#pragma once

#include "mma/shared_matrix.cuh"

namespace cutlass_py {

template <int kBytes>
DEVICE void copy_bytes(char* to, char const* from) {
  *reinterpret_cast<Vector<char, kBytes>*>(to) = *reinterpret_cast<Vector<char, kBytes> const*>(from);
}

/// @brief Copies `bytes`, at most `most_bytes`, between two addresses that are equal modulo 16.
/// @tparam kAlignment Bytes of which the addresses and `bytes` are multiples.
/// @tparam kLanes The threads that share the run.
template <int kAlignment, unsigned kLanes>
DEVICE void store_run(char* to, char const* from, int bytes, int most_bytes) {
  int const lane = threadIdx.x % kLanes;
  int const head = kAlignment == 16 ? 0 : min(-misalignment(to) & 15, bytes);
  int const middle = kAlignment == 16 ? bytes : bytes - head & -16;
#pragma unroll
  for (int start = 0; start + 16 <= most_bytes; start += 16 * kLanes)
    if (start + 16 * lane < middle)
      copy_bytes<16>(to + (head + 16 * lane) + start, from + (head + 16 * lane) + start);
#pragma unroll
  for (int start = 0; start < 2 * (16 - kAlignment); start += kAlignment * kLanes) {
    // The pieces on either side of the vectors are numbered together.
    int const piece = start + kAlignment * lane, at = piece < head ? piece : piece + middle;
    if (at < bytes) copy_bytes<kAlignment>(to + at, from + at);
  }
}

}  // namespace cutlass_py
