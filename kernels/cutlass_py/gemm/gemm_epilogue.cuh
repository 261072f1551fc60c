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
 * The main loop leaves each thread with short runs of many columns, which would make scattered writes.
 * So, one column from each thread at a time, the block stores its accumulators in shared memory and
 * reads them back with each warp along one column. Then it applies the functor and writes D coalesced.
 * @tparam GemmEpilogueTraits_ A GemmEpilogueTraits.
 */
template <typename GemmEpilogueTraits_>
struct GemmEpilogue {
  using Traits = GemmEpilogueTraits_;                    ///< The parts.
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
  /// Copies what was read back. The epilogue itself has no need of it.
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
   * @param accumulators The calling thread's.
   */
  __device__ void epilogue(Coord<3> const& block, Accumulators& accumulators) {
    if (params.functor.beta == Scalar(0)) {
      epilogue_with_or_without_beta<true>(block, accumulators);
    } else {
      epilogue_with_or_without_beta<false>(block, accumulators);
    }
  }

  /// epilogue(), with the choice made by the caller: `kBetaIsZero_` leaves C out, whatever beta is.
  template <bool kBetaIsZero_>
  __device__ void epilogue_with_or_without_beta(Coord<3> const& block, Accumulators& accumulators) {
    Functor functor(params.functor);
    SharedStoreIteratorD to_shared(params.shared_store_iterator_d, shared_storage.shared_stream.store);
    SharedLoadIteratorD from_shared(params.shared_load_iterator_d, shared_storage.shared_stream.load);

#pragma unroll
    for (int group = 0; group < Iterations::kH; ++group) {
      // CUTLASS steps through C by D's stride here, which is wrong whenever ldc != ldd.
      long long const skip_c = static_cast<long long>(params.iterator_c.stride_h) * Traits::Delta::kH;
      auto from_c = at_group<GlobalLoadIteratorC>(params.iterator_c, skip_c, block, group);
      auto to_d = at_group<GlobalStoreIteratorD>(params.iterator_d, params.stride_h, block, group);

#pragma unroll
      for (int pass = group * Iterations::kW; pass < (group + 1) * Iterations::kW; ++pass) {
        // C is requested first, so that it arrives while the accumulators change hands.
        typename GlobalLoadIteratorC::Fragment c;
        if constexpr (!kBetaIsZero_) from_c.load_post_increment(c);

        typename SharedStoreTransformerD::OutputFragment sent;
        typename SharedLoadIteratorD::Fragment received;
        SharedStoreTransformerD().transform(accumulators, pass * SharedStoreIteratorD::Fragment::kElements,
                                            sent);
        shared_load_fence();
        to_shared.store(sent);
        shared_store_fence();
        from_shared.load(received);

        typename GlobalTransformerD::InputFragment result;
        if constexpr (kBetaIsZero_) {
          functor.evaluate(received, result);
        } else {
          typename GlobalTransformerC::OutputFragment old;
          GlobalTransformerC().transform(c, old);
          functor.evaluate(received, old, result);
        }

        typename GlobalTransformerD::OutputFragment d;
        GlobalTransformerD().transform(result, d);
        to_d.store_post_increment(d);
      }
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
  // A group starts where the last one's passes ended, plus `skip` scalars.
  template <typename Iterator>
  __device__ Iterator at_group(typename Iterator::Params const& matrix, long long skip, Coord<3> const& block,
                               int group) const {
    constexpr long long kInner = Iterator::Iterations::kH - 1;
    long long const scalars = (matrix.inc_h * kInner + matrix.inc_advance) * Iterations::kW + skip;
    int const columns =
        (matrix.predicate_inc_h * kInner + matrix.predicate_inc_advance) * Iterations::kW + Traits::Delta::kH;
    return Iterator(matrix, make_Coord(0, n, m), block, group * scalars, group * columns);
  }
};

}  // namespace cutlass_py::gemm
