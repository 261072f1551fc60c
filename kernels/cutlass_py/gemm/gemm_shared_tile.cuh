/**
 * @file
 * @brief Which thread touches which scalar of a GEMM's tiles in shared memory.
 *
 * A warp is 8 lanes along M by 4 along N. Bits 1 to 3 of a lane's number give its place along M, and
 * bits 4 and 0 its place along N. Warps are numbered along M first, then N, then K.
 */
#pragma once

#include "cutlass_py/coord.cuh"
#include "cutlass_py/gemm/gemm_operand.cuh"

namespace cutlass_py::gemm {

/// A thread's lane and warp along M and N, and its slice of K.
template <typename Warps_>
struct ThreadPlace {
  int lane_m;  ///< 0 to 7.
  int lane_n;  ///< 0 to 3.
  int warp_m;  ///< Below `Warps_::kW`.
  int warp_n;  ///< Below `Warps_::kH`.
  int slice;   ///< Which of the `Warps_::kD` groups that split K.

  /// Decodes `threadIdx.x == thread`.
  __host__ __device__ constexpr explicit ThreadPlace(unsigned thread)
      : lane_m(thread / 2 % 8),
        lane_n(thread / 16 % 2 * 2 + thread % 2),
        warp_m(thread / kWarpSize % Warps_::kW),
        warp_n(thread / kWarpSize / Warps_::kW % Warps_::kH),
        slice(thread / kWarpSize / ShapeCount<Warps_>::kHw) {}
};

/**
 * @brief How threads read A or B from shared memory in the main loop.
 *
 * A stage holds one row for each step over K. Each thread reads `Iterations::kW` accesses from a row.
 * @tparam kOperand_ A or B.
 * @tparam Scalar_ The element type, const or not.
 * @tparam OutputTile_ The block's tile, as `Shape<K, N, M>`.
 * @tparam Warps_ Warps along K, N and M.
 * @tparam ThreadsPerWarp_ Lanes along K, N and M. `ThreadOffset` assumes `Shape<1, 4, 8>`.
 * @tparam InstructionShape_ What one multiply-add consumes; its `kD` values of K lie side by side in a row.
 * @tparam kStages_ Copies of the tile.
 * @tparam kScalarsPerLds_ Scalars in one load.
 * @tparam kSkew_ Scalars of padding after each row.
 */
template <GemmOperand::Kind kOperand_, typename Scalar_, typename OutputTile_, typename Warps_,
          typename ThreadsPerWarp_, typename InstructionShape_, int kStages_, int kScalarsPerLds_, int kSkew_>
struct GemmSharedLoadTileAbTraits {
  using Scalar = typename detail::RemoveConst<Scalar_>::Type;  ///< The element type, without const.
  using Pointer = Scalar_*;                                    ///< A pointer to an element.
  using Warps = Warps_;                                        ///< Warps along K, N and M.
  using ThreadsPerWarp = ThreadsPerWarp_;                      ///< Lanes along K, N and M.

  static constexpr GemmOperand::Kind kOperand = kOperand_;                 ///< A or B.
  static constexpr MemorySpace::Kind kMemorySpace = MemorySpace::kShared;  ///< Shared memory.
  static constexpr int kAccessSize = kScalarsPerLds_;                      ///< Scalars in one load.
  static constexpr int kSkew = kSkew_;                                     ///< Padding per row, in scalars.

  /// Warps side by side along a row.
  static constexpr int kWarps = GetExtent<kOperand, Warps>::kExtent;
  /// Lanes of a warp side by side along a row.
  static constexpr int kThreadsPerWarp = GetExtent<kOperand, ThreadsPerWarp>::kExtent;

  /// Stages (`kD`), rows per stage (`kH`) and scalars per row (`kW`), without the padding.
  using TileWithoutSkew_ = Shape<kStages_, OutputTile_::kD / InstructionShape_::kD,
                                 GetExtent<kOperand, OutputTile_>::kExtent * InstructionShape_::kD>;
  /// The same with the padding: its `kW` is the row pitch.
  using TileWithSkew = Shape<kStages_, TileWithoutSkew_::kH, TileWithoutSkew_::kW + kSkew>;
  /// #TileWithoutSkew_, with rows counted in accesses.
  using TileWithoutSkew = typename ReshapeTile<TileWithoutSkew_, kAccessSize>::Tile;
  /// #TileWithSkew, with rows counted in accesses: what is allocated.
  using Tile = typename ReshapeTile<TileWithSkew, kAccessSize>::Tile;

  /// Loads that a thread makes for one step over K.
  using Iterations = Shape<1, 1, TileWithoutSkew::kW / kWarps / kThreadsPerWarp>;
  /// Scalars between a thread's steps over K (`kD`), and between its loads in one step (`kW`).
  using Delta = Shape<TileWithSkew::kW * Warps::kD, 0, kWarps * kThreadsPerWarp * kAccessSize, 0>;
  /// The same as #Delta. These strides become immediate operands of the loads.
  using ImmediateOffsetStrides = Delta;

  /// Where a thread starts.
  struct ThreadOffset {
    /// Component 2 is the offset of `thread`'s first load, in scalars; the rest are 0.
    __host__ __device__ constexpr Coord<4> operator()(int thread) const {
      ThreadPlace<Warps> const at(thread);
      int const access = kOperand == GemmOperand::kA ? at.warp_m * kThreadsPerWarp + at.lane_m
                                                     : at.warp_n * kThreadsPerWarp + at.lane_n;
      return make_Coord(0, 0, at.slice * TileWithSkew::kW + access * kAccessSize, 0);
    }
    /// The same for the calling thread.
    __device__ Coord<4> operator()() const { return (*this)(threadIdx.x); }
  };
};

/// How threads read A: a row runs along M. GemmSharedLoadTileAbTraits has the parameters and members.
template <typename Scalar_, typename OutputTile_, typename Warps_, typename ThreadsPerWarp_,
          typename InstructionShape_, int kStages_, int kScalarsPerLds_, int kSkew_ = 0>
struct GemmSharedLoadTileATraits
    : GemmSharedLoadTileAbTraits<GemmOperand::kA, Scalar_, OutputTile_, Warps_, ThreadsPerWarp_,
                                 InstructionShape_, kStages_, kScalarsPerLds_, kSkew_> {};

/// How threads read B: a row runs along N. GemmSharedLoadTileAbTraits has the parameters and members.
template <typename Scalar_, typename OutputTile_, typename Warps_, typename ThreadsPerWarp_,
          typename InstructionShape_, int kStages_, int kScalarsPerLds_, int kSkew_ = 0>
struct GemmSharedLoadTileBTraits
    : GemmSharedLoadTileAbTraits<GemmOperand::kB, Scalar_, OutputTile_, Warps_, ThreadsPerWarp_,
                                 InstructionShape_, kStages_, kScalarsPerLds_, kSkew_> {};

/**
 * @brief The tile through which the epilogue passes accumulators, one column from each thread at a time.
 *
 * It has two rows: even lanes fill the first, and odd lanes the second. Each row holds whole columns of
 * the output tile. Padding (the skew) follows them, so that the two rows start on different banks.
 */
template <typename Scalar_, typename OutputTile_, typename Warps_, typename ThreadsPerWarp_, int kAccessSize_,
          int kSkew_>
struct GemmSharedTileDTraits {
  using Scalar = typename detail::RemoveConst<Scalar_>::Type;  ///< The element type, without const.
  using Pointer = Scalar_*;                                    ///< A pointer to an element.
  using OutputTile = OutputTile_;                              ///< The block's tile, as `Shape<K, N, M>`.
  using Warps = Warps_;                                        ///< Warps along K, N and M.
  using ThreadsPerWarp = ThreadsPerWarp_;                      ///< Lanes along K, N and M.

  static constexpr MemorySpace::Kind kMemorySpace = MemorySpace::kShared;  ///< Shared memory.
  static constexpr int kAccessSize = kAccessSize_;                         ///< Scalars in one access.
  static constexpr int kSkew = kSkew_;                                     ///< Padding per row, in scalars.

  /// A thread's accumulators in one column.
  static constexpr int kScalarsPerThread = OutputTile::kW / Warps::kW / ThreadsPerWarp::kW;
  /// Threads in the block.
  static constexpr int kThreads = ShapeCount<Warps>::kCount * kWarpSize;
  /// The row pitch, in scalars.
  static constexpr int kScalarsPerRow = kThreads / 2 * kScalarsPerThread + kSkew;

  /// Two rows, counted in accesses.
  using Tile = Shape<1, 2, kScalarsPerRow / kAccessSize, kAccessSize>;
};

/// How threads write their accumulators to the tile that GemmSharedTileDTraits describes.
template <typename Scalar_, typename OutputTile_, typename Warps_, typename ThreadsPerWarp_,
          int kScalarsPerSts_, int kSkew_ = 0>
struct GemmSharedStoreTileDTraits
    : GemmSharedTileDTraits<Scalar_, OutputTile_, Warps_, ThreadsPerWarp_, kScalarsPerSts_, kSkew_> {
  /// Stores that a thread makes for one column.
  using Iterations = Shape<1, 1, GemmSharedStoreTileDTraits::kScalarsPerThread / kScalarsPerSts_>;
  /// Scalars between those stores (`kW`).
  using Delta = Shape<0, 0, Warps_::kW * ThreadsPerWarp_::kW * kScalarsPerSts_>;
  /// The same as #Delta. These strides become immediate operands of the stores.
  using ImmediateOffsetStrides = Delta;

  /// Where a thread starts.
  struct ThreadOffset {
    /// Component 2 is the offset of `thread`'s first store, in scalars; the rest are 0.
    __host__ __device__ constexpr Coord<4> operator()(int thread) const {
      ThreadPlace<Warps_> const at(thread);
      int const column = (at.slice * Warps_::kH + at.warp_n) * (ThreadsPerWarp_::kH / 2) + at.lane_n / 2;
      int const access = at.warp_m * ThreadsPerWarp_::kW + at.lane_m;
      int const row_start = at.lane_n % 2 * GemmSharedStoreTileDTraits::kScalarsPerRow;
      return make_Coord(0, 0, row_start + column * OutputTile_::kW + access * kScalarsPerSts_, 0);
    }
    /// The same for the calling thread.
    __device__ Coord<4> operator()() const { return (*this)(threadIdx.x); }
  };
};

/**
 * @brief How threads read that tile back: each warp takes whole columns, so that it writes D coalesced.
 * @tparam kTileH_ Columns of the output tile that pass through shared memory at once.
 */
template <typename Scalar_, typename OutputTile_, typename Warps_, typename ThreadsPerWarp_, int kTileH_,
          int kScalarsPerLds_, int kSkew_ = 0>
struct GemmSharedLoadTileDTraits
    : GemmSharedTileDTraits<Scalar_, OutputTile_, Warps_, ThreadsPerWarp_, kScalarsPerLds_, kSkew_> {
  /// Columns that a warp reads.
  static constexpr int kIterationsInHPerWarp = kTileH_ / ShapeCount<Warps_>::kCount;
  /// Rows of the shared tile that a warp reads from.
  static constexpr int kIterationsH = kIterationsInHPerWarp == 1 ? 1 : 2;
  /// Columns that a warp reads from each such row.
  static constexpr int kIterationsD = kIterationsInHPerWarp / kIterationsH;
  /// Scalars between one output's partial sums, when warps split K.
  static constexpr int kSplitK = OutputTile_::kW * ThreadsPerWarp_::kH / 2 * Warps_::kH;

  /// A thread's loads: over columns (`kD`), the two rows (`kH`), down a column (`kW`) and slices (`kC`).
  using Iterations =
      Shape<kIterationsD, kIterationsH, OutputTile_::kW / kWarpSize / kScalarsPerLds_, Warps_::kD>;
  /// Scalars between those loads.
  using Delta =
      Shape<OutputTile_::kW, GemmSharedLoadTileDTraits::kScalarsPerRow, kWarpSize * kScalarsPerLds_, kSplitK>;
  /// The same as #Delta. These strides become immediate operands of the loads.
  using ImmediateOffsetStrides = Delta;

  /// Where a thread starts.
  struct ThreadOffset {
    /// Component 2 is the offset of `thread`'s first load, in scalars; the rest are 0.
    __host__ __device__ constexpr Coord<4> operator()(int thread) const {
      // If a warp reads only one column, even warps read the first row and odd warps the second.
      constexpr int kTurns = 2 / kIterationsH;
      int const warp = thread / kWarpSize, lane = thread % kWarpSize;
      int const row_start = warp % kTurns * ShapeCount<typename GemmSharedLoadTileDTraits::Tile>::kWc;
      int const column = warp / kTurns * kIterationsD;
      return make_Coord(0, 0, row_start + column * OutputTile_::kW + lane * kScalarsPerLds_, 0);
    }
    /// The same for the calling thread.
    __device__ Coord<4> operator()() const { return (*this)(threadIdx.x); }
  };
};

}  // namespace cutlass_py::gemm
