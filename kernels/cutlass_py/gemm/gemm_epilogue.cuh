/**
 * @file
 * @brief CUTLASS 1.0's epilogue. This header brings everything needed to instantiate it.
 */
#pragma once

#include "cutlass_py/gemm/gemm_config.cuh"
#include "cutlass_py/gemm/gemm_epilogue_traits.cuh"
#include "cutlass_py/gemm/linear_scaling.cuh"

namespace cutlass_py::gemm {

/**
 * @brief Turns a block's accumulators into its tile of D.
 *
 * After the main loop, each thread holds a few rows of many columns, so direct writes to D would be
 * scattered. The block therefore exchanges its accumulators through shared memory, in passes. In a pass,
 * each thread stores one of its columns, and each warp loads whole columns. The warp then applies the
 * functor and writes neighbouring elements of D.
 * @tparam GemmEpilogueTraits_ A GemmEpilogueTraits.
 */
template <typename GemmEpilogueTraits_>
struct GemmEpilogue {
  using Traits = GemmEpilogueTraits_;                    ///< The types that it is built from.
  using Params = typename Traits::Params;                ///< The arguments that all blocks share.
  using SharedStorage = typename Traits::SharedStorage;  ///< The shared memory to declare.
  using OutputTile = typename Traits::OutputTile;        ///< The block's tile, as `Shape<K, N, M>`.
  using Iterations = typename Traits::Iterations;        ///< Passes: `kH` groups of `kW` columns.
  using Accumulators = typename Traits::Accumulators;    ///< A thread's accumulators.
  using Functor = typename Traits::Functor;              ///< Combines accumulators with C.
  using Index = typename Traits::Index;                  ///< The type of sizes and strides.
  using Scalar = typename Traits::Scalar;                ///< The type of the functor's arithmetic.
  using ScalarC = typename Traits::ScalarC;              ///< The type of C.
  using ScalarD = typename Traits::ScalarD;              ///< The type of D.

  /// Picks one pass's accumulators.
  using SharedStoreTransformerD = typename Traits::SharedStoreTransformerD;
  /// Writes them to shared memory.
  using SharedStoreIteratorD = typename Traits::SharedStoreIteratorD;
  /// Reads them back in D's order.
  using SharedLoadIteratorD = typename Traits::SharedLoadIteratorD;
  /// Unused here; it is declared because CUTLASS documents it.
  using SharedLoadTransformerD = Copy<typename SharedLoadIteratorD::Fragment>;
  /// Reads C.
  using GlobalLoadIteratorC = typename Traits::GlobalLoadIteratorC;
  /// Prepares C for the functor.
  using GlobalTransformerC = typename Traits::GlobalTransformerC;
  /// Prepares the functor's result for D.
  using GlobalTransformerD = typename Traits::GlobalTransformerD;
  /// Writes D.
  using GlobalStoreIteratorD = typename Traits::GlobalStoreIteratorD;

  /// Keeps references to `params_` and `shared_storage_`, for a D of `m_` rows and `n_` columns.
  __device__ GemmEpilogue(Params const& params_, SharedStorage& shared_storage_, Index m_, Index n_)
      : params(params_), shared_storage(shared_storage_), m(m_), n(n_) {}

  /**
   * @brief Writes the tile. Every thread of the block must call it. C is not read if beta is zero.
   * @param block `(0, column, row)` of the tile's corner in D.
   * @param accumulators The calling thread's accumulators.
   */
  __device__ void epilogue(Coord<3> const& block, Accumulators& accumulators) {
    bool const ignores_c = params.functor.beta == Scalar(0);
    ignores_c ? write_tile(block, accumulators) : write_tile(block, accumulators, matrix_c());
  }

  /// Like epilogue(), but `kBetaIsZero_` decides whether C is left out, whatever beta is.
  template <bool kBetaIsZero_>
  __device__ void epilogue_with_or_without_beta(Coord<3> const& block, Accumulators& accumulators) {
    if constexpr (kBetaIsZero_) {
      write_tile(block, accumulators);
    } else {
      write_tile(block, accumulators, matrix_c());
    }
  }

  /// Waits until every thread has finished reading shared memory, so that it may be overwritten.
  __device__ void shared_load_fence() { __syncthreads(); }

  /// Waits until every thread has finished writing shared memory, so that it may be read.
  __device__ void shared_store_fence() { __syncthreads(); }

  Params const& params;           ///< The arguments that all blocks share.
  SharedStorage& shared_storage;  ///< The block's shared memory.
  Index m;                        ///< Rows of D.
  Index n;                        ///< Columns of D.

 private:
  // C or D, as the groups of passes step through it.
  template <typename Iterator>
  struct Matrix {
    typename Iterator::Params const& steps;
    long long gap;  // Scalars from the end of one group to the start of the next.

    __device__ Iterator at_group(int group, Coord<3> const& bounds, Coord<3> const& block) const {
      constexpr long long kStepsPerPass = Iterator::Iterations::kH - 1;
      long long const scalars = (steps.inc_h * kStepsPerPass + steps.inc_advance) * Iterations::kW + gap;
      int const columns =
          (steps.predicate_inc_h * kStepsPerPass + steps.predicate_inc_advance) * Iterations::kW +
          Traits::Delta::kH;
      return Iterator(steps, bounds, block, group * scalars, group * columns);
    }
  };

  __device__ Matrix<GlobalLoadIteratorC> matrix_c() const {
    // C's gap comes from its own stride. CUTLASS uses D's, which is wrong whenever ldc != ldd.
    return {params.iterator_c, static_cast<long long>(params.iterator_c.stride_h) * Traits::Delta::kH};
  }

  // Here and below, the pack `c` holds one argument, or none if C is left out. So one body serves both
  // cases, and calls the functor's `evaluate` with or without C.
  template <typename... MatrixC>
  __device__ void write_tile(Coord<3> const& block, Accumulators& accumulators, MatrixC... c) {
    Functor functor(params.functor);
    Matrix<GlobalStoreIteratorD> const d{params.iterator_d, params.stride_h};
    Coord<3> const bounds = make_Coord(0, n, m);
#pragma unroll
    for (int group = 0; group < Iterations::kH; ++group) {
      write_group(group, functor, accumulators, d.at_group(group, bounds, block),
                  c.at_group(group, bounds, block)...);
    }
  }

  template <typename... IteratorC>
  __device__ void write_group(int group, Functor& functor, Accumulators& accumulators, GlobalStoreIteratorD d,
                              IteratorC... c) {
#pragma unroll
    for (int pass = group * Iterations::kW; pass < (group + 1) * Iterations::kW; ++pass) {
      // C is loaded before the pass's barriers, so that its latency overlaps the exchange.
      d.store_post_increment(run_pass(pass, functor, accumulators, load_next(c)...));
    }
  }

  // Returns the calling thread's elements of D.
  template <typename... FragmentC>
  __device__ auto run_pass(int pass, Functor& functor, Accumulators& accumulators, FragmentC const&... c) {
    auto sums = exchange(
        transformed<SharedStoreTransformerD>(accumulators, pass * SharedStoreIteratorD::Fragment::kElements));
    typename GlobalTransformerD::InputFragment result;
    functor.evaluate(sums, transformed<GlobalTransformerC>(c)..., result);
    return transformed<GlobalTransformerD>(result);
  }

  // Trades one of the thread's columns for the sums that it will write to D.
  __device__ auto exchange(typename SharedStoreTransformerD::OutputFragment const& column) {
    auto& tile = shared_storage.shared_stream;
    typename SharedLoadIteratorD::Fragment sums;
    shared_load_fence();
    SharedStoreIteratorD(params.shared_store_iterator_d, tile.store).store(column);
    shared_store_fence();
    SharedLoadIteratorD(params.shared_load_iterator_d, tile.load).load(sums);
    return sums;
  }

  __device__ static auto load_next(GlobalLoadIteratorC& c) {
    typename GlobalLoadIteratorC::Fragment fragment;
    c.load_post_increment(fragment);
    return fragment;
  }

  template <typename Transformer, typename... Inputs>
  __device__ static auto transformed(Inputs const&... inputs) {
    typename Transformer::OutputFragment output;
    Transformer().transform(inputs..., output);
    return output;
  }
};

}  // namespace cutlass_py::gemm
