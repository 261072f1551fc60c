/// @file
/// @brief Element types and small utilities. No system header is included, which halves compile time.
#pragma once

#define DEVICE __device__ __forceinline__

namespace cutlass_py {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using float32 = float;
using float64 = double;

/// @brief A floating-point value narrower than `float`, as its bits.
/// @tparam kLargestBits The encoding of the largest finite value.
template <class Bits, int kFractionBits_, int kBias_, int kLargestBits>
struct NarrowFloat {
  static constexpr int kFractionBits = kFractionBits_, kBias = kBias_, kLargest = kLargestBits;
  Bits bits;
};

using half_t = NarrowFloat<uint16_t, 10, 15, 0x7BFF>;
using bfloat16_t = NarrowFloat<uint16_t, 7, 127, 0x7F7F>;
using float_e4m3_t = NarrowFloat<uint8_t, 3, 7, 0x7E>;
using float_e5m2_t = NarrowFloat<uint8_t, 2, 15, 0x7B>;

/// @brief A `float` of which the tensor cores read the top 19 bits.
struct tfloat32_t {
  float value;
};

template <class Real_>
struct alignas(2 * sizeof(Real_)) Complex {
  using Real = Real_;
  Real real, imag;
};

using complex64 = Complex<float>;
using complex128 = Complex<double>;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T, class... Options>
constexpr bool kOneOf = (kSame<T, Options> || ...);

template <bool kCondition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool kCondition, class Then, class Else>
using Conditional = typename Choice<kCondition, Then, Else>::Type;

template <class T>
constexpr bool kIsSigned = kOneOf<T, int8_t, int16_t, int32_t, int64_t>;
template <class T>
constexpr bool kIsInteger = kIsSigned<T> || kOneOf<T, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T>
constexpr bool kIsNarrowFloat = kOneOf<T, half_t, bfloat16_t, float_e4m3_t, float_e5m2_t>;
template <class T>
constexpr bool kIsComplex = kOneOf<T, complex64, complex128>;

/// @brief `N` elements that move in one access of at most 16 bytes, or in several of 16.
template <class T, int N>
struct alignas(N * sizeof(T) >= 16  ? 16
               : (N & (N - 1)) == 0 ? N * sizeof(T)
                                    : sizeof(T)) Vector {
  T values[N];

  DEVICE T& operator[](int i) { return values[i]; }
  DEVICE T const& operator[](int i) const { return values[i]; }
};

/// @brief Storage for `kBytes` of any type, in as few registers as possible.
template <int kBytes>
struct Bits : Vector<uint32_t, kBytes / 4> {};
template <>
struct Bits<2> : Vector<uint16_t, 1> {};
template <>
struct Bits<1> : Vector<uint8_t, 1> {};

template <class To, class From>
DEVICE To bit_cast(From const& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
DEVICE constexpr T ceil_div(T dividend, T divisor) {
  return (dividend + divisor - 1) / divisor;
}

}  // namespace cutlass_py
