/**
 * @file
 * @brief A thread's registers, and the structs that copy and scale them.
 */
#pragma once

namespace cutlass_py {

/// The scalars that one thread holds in registers.
template <typename Element_, int kElements_>
struct Fragment {
  using Element = Element_;                     ///< The type of a scalar.
  static constexpr int kElements = kElements_;  ///< How many scalars there are.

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

// The scalars of one load or store. Its alignment lets the compiler use vector instructions.
template <typename Element, int kElements>
struct alignas(access_alignment(kElements * sizeof(Element))) Access : Fragment<Element, kElements> {};

// Sets each `fragment[i]` to `scalar_at(i)`. It is unrolled, since registers cannot be indexed at run time.
template <typename AnyFragment, typename ScalarAt>
__device__ void generate(AnyFragment& fragment, ScalarAt scalar_at) {
#pragma unroll
  for (int i = 0; i < AnyFragment::kElements; ++i) fragment[i] = scalar_at(i);
}

// Intrinsics fix where rounding happens: the compiler may fuse a plain `*` with a later `+`.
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

/// A transformer that copies a fragment unchanged.
template <typename Fragment_>
struct Copy {
  using InputFragment = Fragment_;   ///< What it reads.
  using OutputFragment = Fragment_;  ///< What it writes.

  /// Copies `src` to `dst`.
  __device__ void transform(Fragment_ const& src, Fragment_& dst) const { dst = src; }

  /// Fills `dst` from a longer fragment, starting at scalar `offset` of `src`.
  template <typename InputFragment_>
  __device__ void transform(InputFragment_ const& src, int offset, Fragment_& dst) const {
    detail::generate(dst, [&](int i) { return src[offset + i]; });
  }
};

namespace gemm {

/**
 * @brief Scales a fragment by a scalar.
 *
 * `b` may be `r` times as long as `d`. Then `d[i]` sums the products of `b[r * i]` to `b[r * i + r - 1]`, in
 * that order. This adds up the partial sums that warps leave when they split K into `r` slices.
 */
template <typename Scalar_>
struct FragmentMultiplyAdd {
  using ScalarC = Scalar_;  ///< The type of the factors, the sums and the result.

  /// `d = a * b`.
  template <typename FragmentB_, typename FragmentCd_>
  __device__ void multiply(Scalar_ a, FragmentB_ const& b, FragmentCd_& d) const {
    sum_slices(a, b, d, [&](auto term, int) { return detail::product(a, term); });
  }

  /// `d = a * b + c`, by fused multiply-adds.
  template <typename FragmentB_, typename FragmentCd_>
  __device__ void multiply_add(Scalar_ a, FragmentB_ const& b, FragmentCd_ const& c, FragmentCd_& d) const {
    sum_slices(a, b, d, [&](auto term, int i) { return detail::product_plus(a, term, c[i]); });
  }

 private:
  // `start(term, i)` begins sum `i` from its term in slice 0. Each later slice is then added to all the sums.
  template <typename Terms, typename Sums, typename Start>
  __device__ static void sum_slices(Scalar_ factor, Terms const& terms, Sums& sums, Start start) {
    static_assert(Terms::kElements % Sums::kElements == 0, "b's length must be a multiple of d's");
    constexpr int kSlices = Terms::kElements / Sums::kElements;
    detail::generate(sums, [&](int i) { return start(terms[i * kSlices], i); });
#pragma unroll
    for (int slice = 1; slice < kSlices; ++slice) {
      detail::generate(
          sums, [&](int i) { return detail::product_plus(factor, terms[i * kSlices + slice], sums[i]); });
    }
  }
};

}  // namespace gemm
}  // namespace cutlass_py
