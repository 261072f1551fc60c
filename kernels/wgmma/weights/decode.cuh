/// @file
/// @brief Makes weights of codes, two at a time: `(code - zero) * scale`, rounded once to B's type.
///
/// The zero point is split into the nearest code, which is subtracted exactly, and a rest, which is seldom
/// anything. The rest is no greater than any `code - zero`, so rounding it costs a weight half a unit at
/// most. An fp8 code has all of its zero point subtracted in float32.
#pragma once

#include "wgmma/weights/constants.cuh"

namespace cutlass_py {

/// @brief Arithmetic on pairs of `T`.
template <class T>
struct Pairs {
  static DEVICE Pair of(float x, float y) { return bit_cast<Pair>(convert_pair<T>(x, y)); }
  static DEVICE float widen(Pair x, int half) { return convert<float>(bit_cast<Vector<T, 2>>(x)[half]); }

  /// @brief One half in both places. The assembler folds this into the instruction that uses it.
  static DEVICE Pair both(Pair x, int half) {
    T const value = bit_cast<Vector<T, 2>>(x)[half];
    Pair pair;
    asm("mov.b32 %0, {%1, %1};" : "=r"(pair) : "h"(value.bits));
    return pair;
  }

#define CUTLASS_PY_ON_PAIRS(name, operands, ...)                \
  Pair result;                                                  \
  if constexpr (kSame<T, half_t>)                               \
    asm(name ".f16x2 " operands : "=r"(result) : __VA_ARGS__);  \
  else                                                          \
    asm(name ".bf16x2 " operands : "=r"(result) : __VA_ARGS__); \
  return result
  static DEVICE Pair subtract(Pair x, Pair y) {
    CUTLASS_PY_ON_PAIRS("sub.rn", "%0, %1, %2;", "r"(x), "r"(y));
  }
  static DEVICE Pair multiply(Pair x, Pair y) {
    CUTLASS_PY_ON_PAIRS("mul.rn", "%0, %1, %2;", "r"(x), "r"(y));
  }
  static DEVICE Pair fma(Pair x, Pair y, Pair z) {
    CUTLASS_PY_ON_PAIRS("fma.rn", "%0, %1, %2, %3;", "r"(x), "r"(y), "r"(z));
  }
#undef CUTLASS_PY_ON_PAIRS
};

/// @brief Gives the exact difference of two codes, as a `T`, with no instruction that converts integers.
///
/// A small integer in the low bits of `kBase` is added to its value, since that power of two has a unit of 1.
template <class T>
struct Centring {
  /// @brief What `subtract` needs of the code that stands for zero.
  static DEVICE float origin(float code) { return code - kLeastCode + (kTakesTopBit ? -128 : kBase); }

  static DEVICE Pair subtract(uint32_t codes, Pair origin) {
    if constexpr (kAreCodesFloats) {
      static_assert(!kAreCodesFloats || kSame<T, half_t>);
      Pair pair;
      if constexpr (kSame<ElementA, float_e4m3_t>)
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(codes)));
      else
        pair = __byte_perm(codes, 0, 0x1404);
      return pair;
    } else if constexpr (kTakesTopBit) {
      // The top bit falls into the exponent, where it doubles `kBase`: a signed byte's weight for it.
      Pair const value =
          Pairs<T>::subtract(onto_base(codes, 0x7F, 0), onto_base(codes, 0x80, 128 + kLeastCode));
      return kHasZeroTable || kZeroPoint != 128 + kLeastCode ? Pairs<T>::subtract(value, origin) : value;
    } else {
      return Pairs<T>::subtract(onto_base(codes, (1 << kBitsA) - 1, -kLeastCode), origin);
    }
  }

 private:
  static constexpr int kBase = 1 << T::kFractionBits;
  static constexpr uint32_t kBaseBits = (T::kBias + T::kFractionBits) << T::kFractionBits;
  static constexpr bool kTakesTopBit = kBitsA > T::kFractionBits;

  /// `(codes & mask) ^ flipped ^ kBaseBits` in each half. The compiler would make two instructions of it.
  static DEVICE Pair onto_base(uint32_t codes, uint32_t mask, uint32_t flipped) {
    Pair pair;
    asm("lop3.b32 %0, %1, %2, %3, 0x6A;"
        : "=r"(pair)
        : "r"(codes), "r"(mask * 0x10001), "r"((kBaseBits | flipped) * 0x10001));
    return pair;
  }
};

/// @brief The scales and zero points of a thread's two rows in one atom, in the form in which they are used.
///
/// The arithmetic is on pairs where that loses nothing: if the scales have B's type, or if that is bfloat16,
/// whose range lets a scale be the sum of two. Otherwise it is in float32.
/// @tparam Scale Their type, or `void` if the caller applies `scale` to the sums instead.
template <class Scale>
class Decoder {
 public:
  Decoder() = default;

  DEVICE Decoder(Vector<float, 2> scales, Vector<float, 2> zeros) : scales_(bit_cast<Words>(scales)) {
    Vector<float, 2> origins, shifts;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float const nearest = fminf(fmaxf(rintf(zeros[half]), kLeastCode), kGreatestCode);
      origins[half] = Centring<Exact>::origin(nearest);
      shifts[half] = kAreCodesFloats ? zeros[half] : (nearest - zeros[half]) * (kScales ? scales[half] : -1);
    }
    origins_ = Pairs<Exact>::of(origins[0], origins[1]);
    shifts_ = kInPairs ? Words{P::of(shifts[0], shifts[1])} : bit_cast<Words>(shifts);
    if constexpr (kInPairs && kScales) {
      Pair const high = P::of(scales[0], scales[1]);
      scales_ = {high, P::of(scales[0] - P::widen(high, 0), scales[1] - P::widen(high, 1))};
    }
  }

  /// @brief That of `lane`, among the four that have the same rows. Call it with the whole warp.
  DEVICE Decoder of_lane(int lane) const {
    Decoder other = *this;
    auto const fetch = [&](uint32_t& word) { word = __shfl_sync(~0u, word, lane, 4); };
    if constexpr (kHasZeroTable) fetch(other.origins_);
    fetch(other.scales_[0]);
    if constexpr (!kSame<Scale, ElementB> || !kInPairs) fetch(other.scales_[1]);
    if constexpr (kHasShifts) fetch(other.shifts_[0]);
    if constexpr (kHasShifts && !kInPairs) fetch(other.shifts_[1]);
    return other;
  }

  /// @param half Which of the two rows `codes` are from.
  DEVICE Pair operator()(uint32_t codes, int half) const {
    Pair const centred = Centring<Exact>::subtract(codes, Pairs<Exact>::both(origins_, half));
    if constexpr (kInPairs) {
      auto const times = [&](Pair factor, bool adds, Pair term) {
        return adds ? P::fma(centred, P::both(factor, half), term)
                    : P::multiply(centred, P::both(factor, half));
      };
      Pair const shift = P::both(shifts_[0], half);
      if constexpr (!kScales) return kHasShifts ? P::subtract(centred, shift) : centred;
      if constexpr (kSame<Scale, ElementB>) return times(scales_[0], kHasShifts, shift);
      return times(scales_[0], true, times(scales_[1], kHasShifts, shift));
    } else {
      float const shift = kHasShifts ? __uint_as_float(shifts_[half]) : -0.f;
      auto const weight = [&](int i) {
        float const value = Pairs<Exact>::widen(centred, i);
        if constexpr (kAreCodesFloats && kHasShifts) return (value - shift) * (kScales ? scale(half) : 1);
        return kScales ? fmaf(value, scale(half), shift) : value;
      };
      return P::of(weight(0), weight(1));
    }
  }

  /// @brief A row's, unless the decoder applies it in pairs.
  DEVICE float scale(int half) const { return __uint_as_float(scales_[half]); }

 private:
  static constexpr bool kScales = !kSame<Scale, void>;
  static constexpr bool kIsZeroACode =
      kAreCodesFloats
          ? kZeroPoint == 0
          : kLeastCode <= kZeroPoint && kZeroPoint <= kGreatestCode && kZeroPoint == int(kZeroPoint);
  static constexpr bool kHasShifts = kHasZeroTable || !kIsZeroACode;
  // Hopper converts fp8 only to float16, in which a difference of two is not exact.
  static constexpr bool kInPairs = kSame<ElementB, half_t>
                                       ? kOneOf<Scale, void, half_t> && !(kAreCodesFloats && kHasShifts)
                                       : !kAreCodesFloats;
  using Exact = Conditional<kInPairs, ElementB, half_t>;  ///< Holds `code - nearest`.
  using P = Pairs<ElementB>;
  using Words = Vector<uint32_t, 2>;

  Pair origins_;
  Words scales_;  ///< In pairs: the leading parts of both rows', then the rest. Otherwise each row's.
  Words shifts_;  ///< The rest of the zero point: to add after scaling, or with no scale to subtract.
};

}  // namespace cutlass_py
