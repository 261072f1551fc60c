/**
 * @file
 * @brief A CUTLASS 1.x GEMM's arguments, and how it divides its tile among threads.
 */
#pragma once

#include "cutlass_py/coord.cuh"
#include "cutlass_py/fragment.cuh"
#include "cutlass_py/shape.cuh"

namespace cutlass_py::gemm {

/// The arguments of `D = alpha * A * B + beta * C`. C and D are column-major; strides are in scalars.
template <typename Scalar_, typename Index_ = int>
struct GemmDesc {
  Index_ m;         ///< Rows of D.
  Index_ n;         ///< Columns of D.
  Index_ k;         ///< The length of each dot product.
  Scalar_ alpha;    ///< Scales the product.
  Scalar_ beta;     ///< Scales C.
  void const* d_a;  ///< A.
  Index_ lda;       ///< A's leading dimension.
  void const* d_b;  ///< B.
  Index_ ldb;       ///< B's leading dimension.
  void const* d_c;  ///< C.
  Index_ ldc;       ///< C's leading dimension.
  void* d_d;        ///< D.
  Index_ ldd;       ///< D's leading dimension.
};

/**
 * @brief Divides a tile among warps of 4 x 8 lanes, each lane with its own block of accumulators.
 * @tparam Scalar_ The type of the matrices and the accumulators.
 * @tparam OutputTile_ The block's tile, as `Shape<K, N, M>`.
 * @tparam AccumulatorsPerThread_ A thread's share. If its K is less than the tile's, warps split K.
 * @tparam kPerLdsA_ Scalars of A in one load from shared memory. A thread's rows come in runs of this many.
 * @tparam kPerLdsB_ The same for B, and a thread's columns.
 */
template <typename Scalar_, typename OutputTile_, typename AccumulatorsPerThread_, int kPerLdsA_,
          int kPerLdsB_>
struct SimtConfig {
  using ScalarA = Scalar_;                               ///< The type of A.
  using ScalarB = Scalar_;                               ///< The type of B.
  using ScalarC = Scalar_;                               ///< The type of C.
  using ScalarD = Scalar_;                               ///< The type of D.
  using OutputTile = OutputTile_;                        ///< The block's tile.
  using AccumulatorsPerThread = AccumulatorsPerThread_;  ///< A thread's share of it.
  using ThreadsPerWarp = Shape<1, 4, 8>;                 ///< Lanes along K, N and M.
  using InstructionShape = Shape<1, 1, 1>;               ///< One scalar multiply-add.

  /// This struct again, so that CUTLASS's spelling `MultiplyAdd::ThreadsPerWarp` works.
  using MultiplyAdd = SimtConfig;
  /// A warp's share of the tile.
  using AccumulatorsPerWarp = typename ShapeMul<AccumulatorsPerThread, ThreadsPerWarp>::Shape;
  /// Warps along K, N and M.
  using Warps = typename ShapeDiv<OutputTile, AccumulatorsPerWarp>::Shape;
  /// A thread's accumulators, column by column.
  using Accumulators = Fragment<Scalar_, ShapeCount<AccumulatorsPerThread>::kHw>;

  static constexpr int kThreads = ShapeCount<Warps>::kCount * kWarpSize;  ///< Threads in the block.
  static constexpr int kScalarsPerLdsA = kPerLdsA_;       ///< Scalars in one load of A from shared memory.
  static constexpr int kScalarsPerLdsB = kPerLdsB_;       ///< Scalars in one load of B from shared memory.
  static constexpr int kAccumulatorsPerLdsA = kPerLdsA_;  ///< Neighbouring rows that a thread owns.
  static constexpr int kAccumulatorsPerLdsB = kPerLdsB_;  ///< Neighbouring columns that a thread owns.
  static constexpr int kScalarsPerStsD = kPerLdsA_;       ///< Scalars in one store to the epilogue's tile.
  static constexpr int kScalarsPerLdsD = 1;               ///< Scalars in one load from that tile.
  static constexpr int kScalarsPerLdgC = 1;               ///< Scalars in one load of C.
  static constexpr int kScalarsPerStgD = 1;               ///< Scalars in one store of D.

  static_assert(OutputTile::kD % AccumulatorsPerWarp::kD == 0 &&
                    OutputTile::kH % AccumulatorsPerWarp::kH == 0 &&
                    OutputTile::kW % AccumulatorsPerWarp::kW == 0,
                "The tile must be a whole number of warps");
  static_assert(AccumulatorsPerThread::kW % kPerLdsA_ == 0 && AccumulatorsPerThread::kH % kPerLdsB_ == 0,
                "A thread's rows and columns must be whole loads from shared memory");
};

/// Single precision, with 16-byte accesses to shared memory.
template <typename OutputTile_, typename AccumulatorsPerThread_, int kScalarsPerLdgA_ = 1,
          int kScalarsPerLdgB_ = 1>
struct SgemmConfig : SimtConfig<float, OutputTile_, AccumulatorsPerThread_, 4, 4> {
  static constexpr int kStages = 2;                         ///< Copies of A's and B's tiles in shared memory.
  static constexpr int kScalarsPerLdgA = kScalarsPerLdgA_;  ///< Scalars in one global load of A.
  static constexpr int kScalarsPerLdgB = kScalarsPerLdgB_;  ///< Scalars in one global load of B.
};

/// Double precision, with 16-byte accesses to shared memory.
template <typename OutputTile_, typename AccumulatorsPerThread_, int kScalarsPerLdgA_ = 1,
          int kScalarsPerLdgB_ = 1>
struct DgemmConfig : SimtConfig<double, OutputTile_, AccumulatorsPerThread_, 2, 2> {
  static constexpr int kStages = 2;                         ///< Copies of A's and B's tiles in shared memory.
  static constexpr int kScalarsPerLdgA = kScalarsPerLdgA_;  ///< Scalars in one global load of A.
  static constexpr int kScalarsPerLdgB = kScalarsPerLdgB_;  ///< Scalars in one global load of B.
};

}  // namespace cutlass_py::gemm
