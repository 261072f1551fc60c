/**
 * @file
 * @brief A thread's registers, and what copies and scales them.
 */
#pragma once

namespace cutlass_py {

/// The scalars that one thread holds in registers.
template <typename Element_, int kElements_>
struct Fragment {
  using Element = Element_;                     ///< The type of a scalar.
  static constexpr int kElements = kElements_;  ///< Scalars a thread.

  /// Scalar `i`.
  __device__ Element& operator[](int i) { return elements[i]; }
  /// Scalar `i`, read-only.
  __device__ Element const& operator[](int i) const { return elements[i]; }

  /// The scalars.
  Element elements[kElements];
};

/// @cond
namespace detail {

__host__ __device__ constexpr int access_alignment(int bytes) { return bytes % 16 ? bytes & -bytes : 16; }

// Aligned, so that the compiler moves it with as few instructions as it can.
template <typename Element, int kElements>
struct alignas(access_alignment(kElements * sizeof(Element))) Access : Fragment<Element, kElements> {};

// Spelt out so that the result does not depend on how the compiler contracts.
__device__ inline float product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double product(double a, double b) { return __dmul_rn(a, b); }
__device__ inline float product_plus(float a, float b, float c) { return __fmaf_rn(a, b, c); }
__device__ inline double product_plus(double a, double b, double c) { return __fma_rn(a, b, c); }

template <typename Scalar>
__device__ Scalar product(Scalar a, Scalar b) {
  return a * b;
}
template <typename Scalar>
__device__ Scalar product_plus(Scalar a, Scalar b, Scalar c) {
  if constexpr (__is_class(Scalar) && sizeof(Scalar) == 2) {
    return __hfma(a, b, c);
  } else {
    return a * b + c;
  }
}

}  // namespace detail
/// @endcond

/// The transformer that changes nothing.
template <typename Fragment_>
struct Copy {
  using InputFragment = Fragment_;   ///< What it reads.
  using OutputFragment = Fragment_;  ///< What it writes.

  /// Copies `src` to `dst`.
  __device__ void transform(Fragment_ const& src, Fragment_& dst) const { transform(src, 0, dst); }

  /// Fills `dst` from a longer fragment, starting at scalar `offset` of `src`.
  template <typename InputFragment_>
  __device__ void transform(InputFragment_ const& src, int offset, Fragment_& dst) const {
#pragma unroll
    for (int i = 0; i < Fragment_::kElements; ++i) dst[i] = src[offset + i];
  }
};

namespace gemm {

/**
 * @brief Scales a fragment by a scalar.
 *
 * When `b` is `r` times as long as `d`, each run of `r` scalars is summed into one. That is how the
 * partial sums of warps that split K come together.
 */
template <typename Scalar_>
struct FragmentMultiplyAdd {
  using ScalarC = Scalar_;  ///< The type of the factors, the sums and the result.

  /// `d = a * b`.
  template <typename FragmentB_, typename FragmentCd_>
  __device__ void multiply(Scalar_ a, FragmentB_ const& b, FragmentCd_& d) const {
    constexpr int kRun = FragmentB_::kElements / FragmentCd_::kElements;
#pragma unroll
    for (int i = 0; i < FragmentB_::kElements; ++i) {
      d[i / kRun] = i % kRun ? detail::product_plus(a, b[i], d[i / kRun]) : detail::product(a, b[i]);
    }
  }

  /// `d = a * b + c`, by fused multiply-adds.
  template <typename FragmentB_, typename FragmentCd_>
  __device__ void multiply_add(Scalar_ a, FragmentB_ const& b, FragmentCd_ const& c, FragmentCd_& d) const {
    constexpr int kRun = FragmentB_::kElements / FragmentCd_::kElements;
#pragma unroll
    for (int i = 0; i < FragmentB_::kElements; ++i) {
      d[i / kRun] = detail::product_plus(a, b[i], i % kRun ? d[i / kRun] : c[i / kRun]);
    }
  }
};

}  // namespace gemm
}  // namespace cutlass_py
