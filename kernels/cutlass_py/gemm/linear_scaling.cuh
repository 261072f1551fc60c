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
  using FragmentMultiplyAdd = FragmentMultiplyAdd_;  ///< What does the arithmetic.

  /// The two factors.
  struct Params {
    Scalar alpha;  ///< Scales the accumulators.
    Scalar beta;   ///< Scales C.

    /// Takes both from a GemmDesc. Returns 0.
    template <typename GemmDesc_>
    __host__ __device__ int initialize(GemmDesc_ const& desc) {
      alpha = desc.alpha;
      beta = desc.beta;
      return 0;
    }
  };

  /// Copies the factors.
  __device__ LinearScaling(Params const& params) : alpha(params.alpha), beta(params.beta) {}

  /// `output = alpha * accum`.
  template <typename FragmentA_, typename FragmentB_>
  __device__ void evaluate(FragmentA_ const& accum, FragmentB_& output) const {
    FragmentMultiplyAdd().multiply(alpha, accum, output);
  }

  /// `output = alpha * accum + beta * old`.
  template <typename FragmentA_, typename FragmentB_>
  __device__ void evaluate(FragmentA_ const& accum, FragmentB_ const& old, FragmentB_& output) const {
    FragmentB_ scaled;
    FragmentMultiplyAdd().multiply(beta, old, scaled);
    FragmentMultiplyAdd().multiply_add(alpha, accum, scaled, output);
  }

  Scalar alpha;  ///< Scales the accumulators.
  Scalar beta;   ///< Scales C.
};

}  // namespace cutlass_py::gemm
