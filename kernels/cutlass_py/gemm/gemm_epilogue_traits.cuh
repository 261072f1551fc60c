/**
 * @file
 * @brief The parts that GemmEpilogue is assembled from.
 */
#pragma once

#include "cutlass_py/gemm/gemm_global_tile.cuh"
#include "cutlass_py/gemm/gemm_shared_tile.cuh"
#include "cutlass_py/tile_iterator.cuh"

namespace cutlass_py::gemm {

/// Every type that GemmEpilogue needs. SimplifiedGemmEpilogueTraits derives them from a configuration.
template <typename OutputTile_, typename Accumulators_, typename GlobalLoadIteratorC_,
          typename GlobalTransformerC_, typename GlobalTransformerD_, typename GlobalStoreIteratorD_,
          typename SharedStoreIteratorD_, typename SharedStoreTransformerD_, typename SharedLoadIteratorD_,
          typename Iterations_, typename Delta_, typename Functor_, typename Index_ = int>
struct GemmEpilogueTraits {
  using OutputTile = OutputTile_;                            ///< The block's tile, as `Shape<K, N, M>`.
  using Accumulators = Accumulators_;                        ///< A thread's accumulators.
  using GlobalLoadIteratorC = GlobalLoadIteratorC_;          ///< Reads C.
  using GlobalTransformerC = GlobalTransformerC_;            ///< Prepares C for the functor.
  using GlobalTransformerD = GlobalTransformerD_;            ///< Prepares the functor's result for D.
  using GlobalStoreIteratorD = GlobalStoreIteratorD_;        ///< Writes D.
  using SharedStoreIteratorD = SharedStoreIteratorD_;        ///< Writes accumulators to shared memory.
  using SharedStoreTransformerD = SharedStoreTransformerD_;  ///< Picks one pass's accumulators.
  using SharedLoadIteratorD = SharedLoadIteratorD_;          ///< Reads them back in D's order.
  using Iterations = Iterations_;  ///< Passes: `kH` groups of `kW` neighbouring columns.
  using Delta = Delta_;            ///< `kH` is the columns skipped between groups.
  using Functor = Functor_;        ///< Combines accumulators with C.
  using Index = Index_;            ///< The type of sizes and strides.

  using Scalar = typename Functor::Scalar;                ///< The type of the functor's arithmetic.
  using ScalarC = typename GlobalLoadIteratorC::Scalar;   ///< The type of C.
  using ScalarD = typename GlobalStoreIteratorD::Scalar;  ///< The type of D.

  static_assert(Iterations::kD == 1 && Iterations::kC == 1, "Iterations must have kD == 1 and kC == 1");

  /// The arguments that all blocks share.
  struct Params {
    Index stride_h;                                                 ///< `Delta::kH` columns of D, in scalars.
    Index stride_w;                                                 ///< Scalars skipped between passes: 0.
    typename GlobalLoadIteratorC::Params iterator_c;                ///< C and its steps.
    typename GlobalStoreIteratorD::Params iterator_d;               ///< D and its steps.
    typename SharedStoreIteratorD::Params shared_store_iterator_d;  ///< For the stores to shared memory.
    typename SharedLoadIteratorD::Params shared_load_iterator_d;    ///< For the loads from it.
    typename Functor::Params functor;                               ///< Alpha and beta.

    /// Fills every field from a GemmDesc. Returns 0, or the functor's error code.
    template <typename GemmDesc_>
    __host__ __device__ int initialize(GemmDesc_ const& desc) {
      stride_h = desc.ldd * Delta::kH;
      stride_w = 0;
      iterator_c.initialize(static_cast<ScalarC const*>(desc.d_c), desc.ldc, desc.n, stride_w, Delta::kW);
      iterator_d.initialize(static_cast<ScalarD*>(desc.d_d), desc.ldd, desc.n, stride_w, Delta::kW);
      return functor.initialize(desc);
    }
  };

  /// The tile in shared memory. It is a union because both iterators use the same bytes.
  union StreamSharedStorage {
    typename SharedStoreIteratorD::SharedStorage store;  ///< As the stores see it.
    typename SharedLoadIteratorD::SharedStorage load;    ///< As the loads see it.
  };

  /// All the shared memory that the epilogue uses.
  struct SharedStorage {
    StreamSharedStorage shared_stream;  ///< The tile that accumulators pass through.
  };
};

/// Derives the epilogue's iterators from a configuration such as SgemmConfig.
template <typename GemmConfig_, typename EpilogueFunctor_, typename Index_ = int>
struct GemmEpilogueTraitsHelper {
 private:
  using Config = GemmConfig_;
  using Scalar = typename EpilogueFunctor_::Scalar;
  using Tile = typename Config::OutputTile;
  using Warps = typename Config::Warps;
  using Lanes = typename Config::ThreadsPerWarp;

  static constexpr int kGroup = Config::kAccumulatorsPerLdsB;
  static constexpr int kColumnsPerPass = Warps::kH * Lanes::kH;
  // Row padding: 64 of the 128 bytes that the banks span, so even and odd lanes store to different banks.
  static constexpr int kSkew = 64 / sizeof(Scalar) / Config::kScalarsPerStsD * Config::kScalarsPerStsD;

  template <typename Element, int kAccessSize>
  using GlobalTile =
      GemmGlobalTileCdTraits<Element, Shape<1, kColumnsPerPass, Tile::kW>,
                             Shape<1, ShapeCount<Warps>::kCount, kWarpSize>, kGroup, kAccessSize>;

  static_assert(kColumnsPerPass % ShapeCount<Warps>::kCount == 0, "Warps::kD * Warps::kW must be 1, 2 or 4");
  static_assert(Tile::kW % kWarpSize == 0, "The tile's M must be a multiple of 32");

 public:
  /// Passes: `kH` groups of `kW` neighbouring columns.
  using Iterations = Shape<1, Config::AccumulatorsPerThread::kH / kGroup, kGroup>;
  /// `kH` is the columns skipped between groups.
  using Delta = Shape<0, kGroup*(kColumnsPerPass - 1), 0>;

  /// Writes accumulators to shared memory.
  using SharedStoreIteratorD = TileStoreIterator<
      GemmSharedStoreTileDTraits<Scalar, Tile, Warps, Lanes, Config::kScalarsPerStsD, kSkew>>;
  /// Reads them back in D's order.
  using SharedLoadIteratorD = TileLoadIterator<
      GemmSharedLoadTileDTraits<Scalar, Tile, Warps, Lanes, kColumnsPerPass, Config::kScalarsPerLdsD, kSkew>>;
  /// Reads C.
  using GlobalLoadIteratorC =
      GemmGlobalIteratorCd<GlobalTile<typename Config::ScalarC const, Config::kScalarsPerLdgC>, Index_>;
  /// Writes D.
  using GlobalStoreIteratorD =
      GemmGlobalIteratorCd<GlobalTile<typename Config::ScalarD, Config::kScalarsPerStgD>, Index_>;

  using SharedStoreTransformerD = Copy<typename SharedStoreIteratorD::Fragment>;  ///< A plain copy.
  using GlobalTransformerC = Copy<typename GlobalLoadIteratorC::Fragment>;        ///< A plain copy.
  using GlobalTransformerD = Copy<typename GlobalStoreIteratorD::Fragment>;       ///< A plain copy.
};

/// The GemmEpilogueTraits that suit a configuration and a functor.
template <typename GemmConfig_, typename EpilogueFunctor_, typename Index_ = int,
          typename Helper_ = GemmEpilogueTraitsHelper<GemmConfig_, EpilogueFunctor_, Index_>>
struct SimplifiedGemmEpilogueTraits
    : GemmEpilogueTraits<typename GemmConfig_::OutputTile, typename GemmConfig_::Accumulators,
                         typename Helper_::GlobalLoadIteratorC, typename Helper_::GlobalTransformerC,
                         typename Helper_::GlobalTransformerD, typename Helper_::GlobalStoreIteratorD,
                         typename Helper_::SharedStoreIteratorD, typename Helper_::SharedStoreTransformerD,
                         typename Helper_::SharedLoadIteratorD, typename Helper_::Iterations,
                         typename Helper_::Delta, EpilogueFunctor_, Index_> {};

}  // namespace cutlass_py::gemm
