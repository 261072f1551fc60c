/// @file
/// @brief Conversions between element types. Each rounds once, and saturates to integers and fp8.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

/// @brief Numbered as `FloatRoundStyle`.
enum class Rounding { kTowardZero = 1, kNearest, kUp, kDown };

namespace detail {

#define CUTLASS_PY_BY_ROUNDING(intrinsic, x)                \
  (kRounding == Rounding::kNearest      ? intrinsic##_rn(x) \
   : kRounding == Rounding::kTowardZero ? intrinsic##_rz(x) \
   : kRounding == Rounding::kUp         ? intrinsic##_ru(x) \
                                        : intrinsic##_rd(x))

template <class T>
DEVICE float widen(T x) {
  if constexpr (kSame<T, bfloat16_t>) {
    return __uint_as_float(uint32_t(x.bits) << 16);
  } else if constexpr (kSame<T, half_t>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
  } else if constexpr (kSame<T, float_e5m2_t>) {
    return widen(half_t{uint16_t(x.bits << 8)});
  } else {
    // As a half, an e4m3 reads 2^8 too small; its one NaN has no counterpart there.
    int const magnitude = x.bits & 0x7F;
    return 256 * widen(half_t{uint16_t(magnitude == 0x7F ? 0x7FFF : (x.bits & 0x80) << 8 | magnitude << 7)});
  }
}

/// Any narrow type and rounding, on any GPU. The common cases have instructions instead.
template <class T, Rounding kRounding>
DEVICE T narrow_in_software(double x) {
  using Bits = decltype(T::bits);
  constexpr int kSign = 1 << (8 * sizeof(T) - 1);
  if (x != x) return T{Bits(kSign - 1)};
  bool const negative = __double2hiint(x) < 0;
  int const exponent = min(max((__double2hiint(x) >> 20 & 0x7FF) - 1023, 1 - T::kBias), T::kBias + 2);
  double const in_ulps = x * __hiloint2double((1023 + T::kFractionBits - exponent) << 20, 0);
  int const significand = abs(CUTLASS_PY_BY_ROUNDING(__double2int, fmin(fmax(in_ulps, -65536.0), 65536.0)));
  // The significand's leading bit carries into the exponent field.
  int const magnitude = ((exponent + T::kBias - 1) << T::kFractionBits) + significand;
  bool const outward =
      kRounding == Rounding::kNearest || kRounding == (negative ? Rounding::kDown : Rounding::kUp);
  bool const reaches_infinity = sizeof(T) == 2 && (outward || isinf(x));
  return T{Bits((negative ? kSign : 0) | min(magnitude, T::kLargest + reaches_infinity))};
}

template <class To, class From>
DEVICE To saturate(From x) {
  constexpr uint64_t kMax = ~0ull >> (64 - 8 * sizeof(To) + kIsSigned<To>);
  constexpr int64_t kMin = kIsSigned<To> ? -int64_t(kMax) - 1 : 0;
  if constexpr (kIsSigned<From> && (!kIsSigned<To> || sizeof(From) > sizeof(To)))
    x = x < From(kMin) ? From(kMin) : x;
  if constexpr (sizeof(From) > sizeof(To) || (sizeof(From) == sizeof(To) && !kIsSigned<From>))
    x = x > From(kMax) ? From(kMax) : x;
  return To(x);
}

}  // namespace detail

template <class To, Rounding kRounding = Rounding::kNearest, class From>
DEVICE To convert(From x);

/// @brief Converts two values, in one instruction where the GPU has one.
template <class To, Rounding kRounding = Rounding::kNearest, class From>
DEVICE Vector<To, 2> convert_pair(From x, From y) {
  [[maybe_unused]] constexpr bool kUsual = kSame<From, float> && kRounding == Rounding::kNearest;
#if __CUDA_ARCH__ >= 800
  if constexpr (kUsual && kOneOf<To, half_t, bfloat16_t>) {
    uint32_t pair;
    if constexpr (kSame<To, half_t>) asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
    if constexpr (kSame<To, bfloat16_t>) asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
    return bit_cast<Vector<To, 2>>(pair);
  }
#endif
#if __CUDA_ARCH__ >= 890
  if constexpr (kUsual && kOneOf<To, float_e4m3_t, float_e5m2_t>) {
    uint16_t pair;
    if constexpr (kSame<To, float_e4m3_t>)
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(x), "f"(y));
    if constexpr (kSame<To, float_e5m2_t>)
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(x), "f"(y));
    return bit_cast<Vector<To, 2>>(pair);
  }
#endif
  return {convert<To, kRounding>(x), convert<To, kRounding>(y)};
}

/// @brief Converts one value. NaN becomes 0 as an integer.
template <class To, Rounding kRounding, class From>
DEVICE To convert(From x) {
  [[maybe_unused]] constexpr bool kUsual = kSame<From, float> && kRounding == Rounding::kNearest;
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {convert<typename To::Real, kRounding>(x.real), convert<typename To::Real, kRounding>(x.imag)};
  } else if constexpr (kIsComplex<To>) {
    return {convert<typename To::Real, kRounding>(x), 0};
  } else if constexpr (kSame<From, tfloat32_t>) {
    return convert<To, kRounding>(x.value);
  } else if constexpr (kSame<To, tfloat32_t>) {
    return {convert<float, kRounding>(x)};
  } else if constexpr (kIsNarrowFloat<From>) {
    return convert<To, kRounding>(detail::widen(x));
  } else if constexpr (kSame<To, half_t> && kUsual) {
    half_t narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
  } else if constexpr (kIsNarrowFloat<To> && kUsual && __CUDA_ARCH__ >= (sizeof(To) == 2 ? 800 : 890)) {
    return convert_pair<To>(x, 0.f)[0];
  } else if constexpr (kIsNarrowFloat<To>) {
    return detail::narrow_in_software<To, kRounding>(convert<double, kRounding>(x));
  } else if constexpr (kIsInteger<To> && kIsInteger<From>) {
    return detail::saturate<To>(x);
  } else if constexpr (kIsInteger<To>) {
    if (x != x) return 0;
    if constexpr (kSame<To, uint64_t>) return CUTLASS_PY_BY_ROUNDING(__double2ull, x);
    if constexpr (kSame<From, float> && (sizeof(To) < 4 || kSame<To, int32_t>))
      return detail::saturate<To>(CUTLASS_PY_BY_ROUNDING(__float2int, x));
    return detail::saturate<To>(CUTLASS_PY_BY_ROUNDING(__double2ll, x));
  } else if constexpr (kSame<To, float>) {
    if constexpr (kSame<From, double>) return CUTLASS_PY_BY_ROUNDING(__double2float, x);
    if constexpr (kSame<From, uint64_t>) return CUTLASS_PY_BY_ROUNDING(__ull2float, x);
    if constexpr (kOneOf<From, int64_t, uint32_t>) return CUTLASS_PY_BY_ROUNDING(__ll2float, x);
    return CUTLASS_PY_BY_ROUNDING(__int2float, x);
  } else {
    if constexpr (kSame<From, uint64_t>) return CUTLASS_PY_BY_ROUNDING(__ull2double, x);
    if constexpr (kSame<From, int64_t>) return CUTLASS_PY_BY_ROUNDING(__ll2double, x);
    return x;
  }
}

#undef CUTLASS_PY_BY_ROUNDING

}  // namespace cutlass_py
