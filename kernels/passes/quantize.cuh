/// @file
/// @brief The arithmetic of quantizing A by each block's largest magnitude. D gets the codes, and the one
/// source the scales.
#pragma once

#include "common/params.cuh"

namespace cutlass_py {

using host::kHeld;  ///< Runs in a thread's registers.
using host::kRun;   ///< Neighbours in a row that a thread loads at once.
using host::kThreads;

/// @brief The blocks of the whole batch, and what codes they get.
struct Quantization {
  Divisor parts, across, down;  ///< Parts of a block; blocks in a row of a matrix, and in a column.
  Divisor row_runs;             ///< In a row of a block.
  int teams, rows, columns;
  float largest_code;
  int zero;      ///< Added to each integer code.
  int measures;  ///< Whether this is the first of two launches.

  /// @brief That of a block whose largest `magnitude` is `most`.
  DEVICE float scale(uint32_t most) const {
    float const quotient = __fdiv_rn(__uint_as_float(most), largest_code);
    return quotient == 0 ? 1 : quotient;
  }
};

using Run = Bits<kRun * sizeof(ElementA)>;

/// @brief Divides a block's values by its scale, and rounds as `/` does, for a third of the instructions.
///
/// With a correctly rounded reciprocal, one correction by the exact remainder gives the exact rounding.
struct Divider {
  float boost;  ///< A power of two for both operands, which keeps the remainders from underflowing.
  float divisor, reciprocal;

  Divider() = default;
  DEVICE explicit Divider(float scale) : boost(scale < 0x1p-40f ? 0x1p80f : 1) {
    reciprocal = __frcp_rn(scale * boost);
    divisor = isinf(scale) ? 0 : scale * boost;  // An infinite one would make NaN of every remainder.
  }

  DEVICE float operator()(float x) const {
    float const dividend = op::multiply(x, boost), guess = op::multiply(dividend, reciprocal);
    return op::fma(op::fma(divisor, guess, -dividend), -reciprocal, guess);
  }
};

/// @brief The bits of an absolute value as a `float`. They order as values do, with NaN above infinity.
template <class T>
DEVICE uint32_t magnitude(T value) {
  return __float_as_uint(convert<float>(value)) & 0x7FFFFFFF;
}

/// @brief The codes of `run`, whose element `i` has the `Divider` `divider(i)`.
template <class Code, class Dividers>
DEVICE Vector<Code, kRun> encode(Run const& run, Quantization const& q, Dividers divider) {
  auto const values = bit_cast<Vector<ElementA, kRun>>(run);
  auto const quotient = [&](int i) { return divider(i)(convert<float>(values[i])); };
  Vector<Code, kRun> codes;
  if constexpr (kIsInteger<Code>) {
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      codes[i] = min(max(__float2int_rn(quotient(i)), -int(q.largest_code)), int(q.largest_code)) + q.zero;
  } else {
#pragma unroll
    for (int i = 0; i + 1 < kRun; i += 2) {
      auto const pair = convert_pair<Code>(quotient(i), quotient(i + 1));
      codes[i] = pair[0], codes[i + 1] = pair[1];
    }
    if (kRun == 1) codes[0] = convert<Code>(quotient(0));
  }
  return codes;
}

}  // namespace cutlass_py
