/// @file
/// @brief One instruction's product, where the factors in memory are wider than the tensor cores take.
///
/// `problem.cuh` names the instruction's `Multiplicand`, and says whether it `kSplitsFactors`.
#pragma once

#include "mma/ptx.cuh"

namespace cutlass_py {

/// @brief Rounds the floats of an operand to `Multiplicand`, two to a register.
///
/// A register's two are four apart along K. They are so in both factors, and so each meets its partner.
/// @tparam kBlocks The operand's blocks along M or N.
template <int kBlocks, int N>
DEVICE Vector<uint32_t, N / 2> narrowed(Vector<uint32_t, N> const& floats) {
  Vector<uint32_t, N / 2> pairs;
#pragma unroll
  for (int i = 0; i < N / 2; ++i) {
    int const first = 2 * i - i % kBlocks;
    pairs[i] = bit_cast<uint32_t>(
        convert_pair<Multiplicand>(__uint_as_float(floats[first]), __uint_as_float(floats[first + kBlocks])));
  }
  return pairs;
}

/// @brief What the tensor cores ignore of each float, rounded to tf32.
template <int N>
DEVICE Vector<uint32_t, N> small_parts(Vector<uint32_t, N> floats) {
  for (uint32_t& x : floats.values) {
    uint32_t const rest = __float_as_uint(__uint_as_float(x) - __uint_as_float(x & ~0x1FFFu));
    // They will cut this in turn, so half a unit rounds it. Only a NaN would overflow, and so be the less.
    x = max(int(rest + 0x1000), int(rest));
  }
  return floats;
}

/// @brief `sums += a * b`, for one instruction's operands as they lie in memory.
/// @param term Which of a split product's three: with A's small parts, with B's, or with neither.
template <class Register, int kD, int kA, int kB>
DEVICE void multiply_add(Vector<Register, kD>& sums, Vector<Register, kA> const& a,
                         Vector<Register, kB> const& b, int term) {
  if constexpr (kSplitsFactors) {
    mma(sums, term == 0 ? small_parts(a) : a, term == 1 ? small_parts(b) : b);
  } else if constexpr (kSame<ElementA, float> && kIsNarrowFloat<Multiplicand>) {
    mma(sums, narrowed<2>(a), narrowed<1>(b));
  } else {
    mma(sums, a, b);
  }
}

}  // namespace cutlass_py
