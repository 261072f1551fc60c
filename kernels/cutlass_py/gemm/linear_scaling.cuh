/**
 * @file
 * @brief CUTLASS 1.x's epilogue functor.
 */
#pragma once

#include "cutlass_py/fragment.cuh"

namespace cutlass_py::gemm {

/// Computes `alpha * accumulator + beta * C`: it rounds `beta * C`, then makes one fused multiply-add.
template <typename Scalar_, typename FragmentMultiplyAdd_ = FragmentMultiplyAdd<Scalar_>>
struct LinearScaling {
  using Scalar = Scalar_;                            ///< The type of the arithmetic.
  using FragmentMultiplyAdd = FragmentMultiplyAdd_;  ///< Multiplies and adds whole fragments.

  /// The two factors.
  struct Params {
    Scalar alpha;  ///< Scales the accumulators.
    Scalar beta;   ///< Scales C.

    /// Takes alpha and beta from a GemmDesc. Returns 0.
    template <typename GemmDesc_>
    __host__ __device__ int initialize(GemmDesc_ const& desc) {
      *this = {static_cast<Scalar>(desc.alpha), static_cast<Scalar>(desc.beta)};
      return 0;
    }
  };

  /// Copies the factors.
  __device__ LinearScaling(Params const& params) : alpha(params.alpha), beta(params.beta) {}

  /// `output = alpha * accum`.
  template <typename FragmentA_, typename FragmentB_>
  __device__ void evaluate(FragmentA_ const& accum, FragmentB_& output) const {
    output = scaled<FragmentB_>(alpha, accum);
  }

  /// `output = alpha * accum + beta * old`. `output` may be the same fragment as either input.
  template <typename FragmentA_, typename FragmentB_>
  __device__ void evaluate(FragmentA_ const& accum, FragmentB_ const& old, FragmentB_& output) const {
    FragmentMultiplyAdd().multiply_add(alpha, accum, scaled<FragmentB_>(beta, old), output);
  }

  Scalar alpha;  ///< Scales the accumulators.
  Scalar beta;   ///< Scales C.

 private:
  template <typename Result, typename Terms>
  __device__ static Result scaled(Scalar factor, Terms const& terms) {
    Result result;
    FragmentMultiplyAdd().multiply(factor, terms, result);
    return result;
  }
};

}  // namespace cutlass_py::gemm
