/// @file
/// @brief `mma.sync` and `cp.async`.
#pragma once

#include "common/ldmatrix.cuh"
#include "common/params.cuh"

namespace cutlass_py {

/// @brief The block's dynamic shared memory.
DEVICE char* shared_memory() {
  extern __shared__ uint4 storage[];
  // Without the shuffle, Hopper's assembler reads a slow special register for this address at every use.
  return static_cast<char*>(
      __cvta_shared_to_generic(__shfl_sync(~0u, uint32_t(__cvta_generic_to_shared(storage)), 0)));
}

/// @brief If `wanted`, starts to copy the first `valid` of `kBytes` to shared memory, and to zero the rest.
/// Both addresses are multiples of `kBytes`. Before sm_80, and under 4 bytes, it copies at once.
template <int kBytes>
DEVICE void copy_async(char* to, char const* from, int valid, bool wanted) {
  [[maybe_unused]] uint32_t const address = __cvta_generic_to_shared(to);
  if constexpr (kBytes < 4) {
    using Bytes = Vector<char, kBytes>;
    if (wanted) *reinterpret_cast<Bytes*>(to) = valid ? *reinterpret_cast<Bytes const*>(from) : Bytes{};
  } else if constexpr (__CUDA_ARCH__ < 800) {
    // An aligned vector lies within one page, so all of it can be read.
    using Words = Vector<uint32_t, kBytes / 4>;
    Words words = wanted && valid ? *reinterpret_cast<Words const*>(from) : Words{};
#pragma unroll
    for (int i = 0; i < kBytes / 4; ++i) words[i] &= __funnelshift_lc(~0u, 0, max(8 * valid - 32 * i, 0));
    if (wanted) *reinterpret_cast<Words*>(to) = words;
  } else {
    // A predicate, because a branch would make each copy work out its own addresses.
#define CUTLASS_PY_COPY(cache)                                                 \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0; @p cp.async." cache      \
               ".shared.global.L2::128B [%0], [%1], %2, %3; }" ::"r"(address), \
               "l"(from), "n"(kBytes), "r"(valid), "r"(int(wanted)))
    if constexpr (kBytes == 16) CUTLASS_PY_COPY("cg");
    if constexpr (kBytes < 16) CUTLASS_PY_COPY("ca");
#undef CUTLASS_PY_COPY
  }
}

/// @brief Copies the first `valid` of `kBytes` at once, and zeroes the rest. It serves an array's last
/// vector, where `copy_async` would read past the end.
template <int kBytes>
DEVICE void copy_part(char* to, char const* from, int valid) {
  *reinterpret_cast<Vector<char, kBytes>*>(to) = {};
#pragma unroll 1
  for (int i = 0; i < valid; ++i) to[i] = from[i];
}

/// @brief Closes the group of copies that this thread has started.
DEVICE void commit_copies() {
  if constexpr (__CUDA_ARCH__ >= 800) asm volatile("cp.async.commit_group;" ::: "memory");
}

/// @brief Waits until at most `kPending` of this thread's groups are unfinished.
template <int kPending>
DEVICE void await_copies() {
  if constexpr (__CUDA_ARCH__ >= 800) asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

#ifdef CUTLASS_PY_MMA

/// @brief `d += a * b` by the instruction that `problem.cuh` spells in `CUTLASS_PY_MMA`.
template <int kD, int kA, int kB>
DEVICE void mma(Vector<uint32_t, kD>& d, Vector<uint32_t, kA> const& a, Vector<uint32_t, kB> const& b) {
  if constexpr (kD == 4 && kA == 4) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else if constexpr (kD == 4) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  } else if constexpr (kA == 4) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 : "+r"(d[0]), "+r"(d[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else if constexpr (kA == 2) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
                 : "+r"(d[0]), "+r"(d[1])
                 : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  } else {
    asm volatile(CUTLASS_PY_MMA " {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(d[0]), "+r"(d[1])
                 : "r"(a[0]), "r"(b[0]));
  }
}

/// @brief The same in double precision.
template <int kD, int kA, int kB>
DEVICE void mma(Vector<double, kD>& d, Vector<double, kA> const& a, Vector<double, kB> const& b) {
  if constexpr (kA == 8) {
    asm volatile(
        CUTLASS_PY_MMA
        " {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
          "d"(b[1]), "d"(b[2]), "d"(b[3]));
  } else if constexpr (kA == 4) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
  } else if constexpr (kA == 2) {
    asm volatile(CUTLASS_PY_MMA " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                 : "d"(a[0]), "d"(a[1]), "d"(b[0]));
  } else {
    asm volatile(CUTLASS_PY_MMA " {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(d[0]), "+d"(d[1])
                 : "d"(a[0]), "d"(b[0]));
  }
}

#endif

}  // namespace cutlass_py
