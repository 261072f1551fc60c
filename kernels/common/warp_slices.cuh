/// @file
/// @brief Adds up the sums of warps that split a tile's K.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

/// @brief `x + y`, rounded once to their own type.
template <class Sum>
DEVICE Sum add_partial_sums(Sum x, Sum y) {
  if constexpr (kIsNarrowFloat<Sum>)
    return convert<Sum>(convert<float>(x) + convert<float>(y));
  else if constexpr (kSaturate)
    return convert<Sum>(int64_t(x) + y);
  else
    return op::add(x, y);
}

/// @brief Adds each later slice's `registers`, in order, to the first slice's. The whole block calls it.
///
/// The block's threads form `kSlices` equal runs, in each of which a thread holds the same outputs.
/// @tparam Sum The type of the values in `registers`.
/// @param shared `kBytes` that are free once all threads have arrived. The sums pass through in turns.
/// @return Whether this thread holds totals.
template <class Sum, int kSlices, int kThreads, int kBytes, class Registers>
DEVICE bool add_warp_slices(Registers& registers, void* shared) {
  if constexpr (kSlices == 1) {
    return true;
  } else {
    constexpr int kCount = sizeof(Registers) / sizeof(Sum), kSliceThreads = kThreads / kSlices;
    constexpr int kSenders = kThreads - kSliceThreads, kAtOnce = kBytes / (kSenders * sizeof(Sum));
    static_assert(kAtOnce > 0);
    auto* const passed = static_cast<Sum(*)[kSenders]>(shared);
    bool const is_first = threadIdx.x < kSliceThreads;
    Sum sums[kCount];
    memcpy(sums, &registers, sizeof(sums));
#pragma unroll
    for (int first = 0; first < kCount; first += kAtOnce) {
      int const count = min(kAtOnce, kCount - first);
      __syncthreads();
      if (!is_first) {
#pragma unroll
        for (int i = 0; i < count; ++i) passed[i][threadIdx.x - kSliceThreads] = sums[first + i];
      }
      __syncthreads();
      if (is_first) {
#pragma unroll
        for (int i = 0; i < count; ++i)
#pragma unroll
          for (int sender = 0; sender < kSenders; sender += kSliceThreads)
            sums[first + i] = add_partial_sums(sums[first + i], passed[i][sender + threadIdx.x]);
      }
    }
    memcpy(&registers, sums, sizeof(sums));
    return is_first;
  }
}

}  // namespace cutlass_py
