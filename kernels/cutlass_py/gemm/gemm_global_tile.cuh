/**
 * @file
 * @brief Which thread touches which element of a matrix in device memory, and the iterator over C and D.
 */
#pragma once

#include "cutlass_py/coord.cuh"
#include "cutlass_py/fragment.cuh"
#include "cutlass_py/gemm/gemm_operand.cuh"

namespace cutlass_py::gemm {

/**
 * @brief How a block's threads cover a tile of a matrix. W is contiguous, and H strided.
 * @tparam Tile_ The tile, in scalars.
 * @tparam Threads_ The threads, along H and W.
 * @tparam kAccessSize_ Scalars in one access.
 */
template <GemmOperand::Kind kOperand_, v1::MatrixLayout::Kind kLayout_, typename Scalar_, typename Tile_,
          typename Threads_, int kAccessSize_>
struct GemmGlobalTileTraits {
  using Scalar = typename detail::RemoveConst<Scalar_>::Type;  ///< The element type, without const.
  using Pointer = Scalar_*;                                    ///< A pointer to an element.

  static constexpr GemmOperand::Kind kOperand = kOperand_;                 ///< Which matrix.
  static constexpr v1::MatrixLayout::Kind kLayout = kLayout_;              ///< Its layout.
  static constexpr MemorySpace::Kind kMemorySpace = MemorySpace::kGlobal;  ///< Device memory.
  static constexpr int kAccessSize = kAccessSize_;                         ///< Scalars in one access.

  /// The tile, with W counted in accesses.
  using Tile = typename ReshapeTile<Tile_, kAccessSize>::Tile;
  /// The threads along H and W. If `Threads_` is wider than the tile, the excess moves to further rows.
  using Threads = typename detail::Select<(Tile::kW < Threads_::kW),
                                          Shape<Threads_::kD, ShapeCount<Threads_>::kHw / Tile::kW, Tile::kW>,
                                          Threads_>::Type;
  /// Rows (`kH`) and scalars (`kW`) between neighbouring threads.
  using ThreadsDelta = Shape<1, 1, Tile::kC>;
  /// Accesses that a thread makes.
  using Iterations = Shape<1, Tile::kH / Threads::kH, Tile::kW / Threads::kW, Tile::kC / kAccessSize>;
  /// Rows (`kH`) and scalars (`kW`) between those accesses.
  using Delta = Shape<0, Threads::kH, Threads::kW * kAccessSize>;
  /// The strides that do not depend on the leading dimension, in scalars.
  using ImmediateOffsetStrides = Shape<0, 0, Threads::kW * ThreadsDelta::kW, kAccessSize>;
  /// Whether K is the strided dimension. For A and B only.
  using MultiplicandTraits = GemmMultiplicandTraits<Tile, kOperand, kLayout>;

  /// Where a thread starts.
  struct ThreadOffset {
    /// Components 1 and 2 are the H and W of `thread`'s first access, in rows and scalars.
    __host__ __device__ constexpr Coord<4> operator()(int thread) const {
      return make_Coord(0, thread / Threads::kW, thread % Threads::kW * ThreadsDelta::kW, 0);
    }
    /// The same for the calling thread.
    __device__ Coord<4> operator()() const { return (*this)(threadIdx.x); }
  };
};

/**
 * @brief How threads cover the columns of C or D that the epilogue handles at once.
 * @tparam kStrideH_ Columns of the matrix from one of the tile's columns to the next.
 */
template <typename Scalar_, typename Tile_, typename Threads_, int kStrideH_, int kAccessSize_>
struct GemmGlobalTileCdTraits : GemmGlobalTileTraits<GemmOperand::kC, v1::MatrixLayout::kColumnMajor, Scalar_,
                                                     Tile_, Threads_, kAccessSize_> {
  /// The same tile, if its columns were adjacent in the matrix.
  using Base = GemmGlobalTileTraits<GemmOperand::kC, v1::MatrixLayout::kColumnMajor, Scalar_, Tile_, Threads_,
                                    kAccessSize_>;
  /// Columns of the matrix between a thread's accesses.
  static constexpr int kStrideH = kStrideH_;
  /// Scalars between a thread's accesses down a column (`kW`).
  using Delta = Shape<0, 0, Base::Delta::kW, Base::Delta::kC>;

  /// Where a thread starts.
  struct ThreadOffset {
    /// Components 1 and 2 are the column and the row of `thread`'s first access.
    __host__ __device__ constexpr Coord<4> operator()(int thread) const {
      Coord<4> const dense = typename Base::ThreadOffset()(thread);
      return make_Coord(0, dense[1] * Base::Iterations::kH * kStrideH, dense[2], 0);
    }
    /// The same for the calling thread.
    __device__ Coord<4> operator()() const { return (*this)(threadIdx.x); }
  };
};

/// Reads C or writes D, column-major, and skips what lies outside the matrix.
template <typename TileTraits_, typename Index_ = int>
struct GemmGlobalIteratorCd {
  using Traits = TileTraits_;                      ///< A GemmGlobalTileCdTraits.
  using Scalar = typename Traits::Scalar;          ///< The type of an element.
  using Pointer = typename Traits::Pointer;        ///< A pointer to one.
  using Iterations = typename Traits::Iterations;  ///< The accesses that a thread makes for one fragment.
  using Index = Index_;                            ///< The type of strides.

  static_assert(Traits::kAccessSize == 1 && Iterations::kC == 1, "C and D move one scalar at a time");

  /// A thread's share of the tile, column by column.
  using Fragment = cutlass_py::Fragment<Scalar, ShapeCount<Iterations>::kCount>;

  /// The matrix, and the steps through it.
  struct Params {
    Pointer pointer;              ///< Its first element.
    Index stride_h;               ///< Scalars between columns.
    Index inc_h;                  ///< Scalars between a fragment's columns.
    Index inc_advance;            ///< Scalars from a fragment's last column to the next fragment's first.
    Index predicate_inc_h;        ///< #inc_h, in columns.
    Index predicate_inc_advance;  ///< #inc_advance, in columns.
    Index predicate_offset;       ///< Columns left before the matrix ends.

    /// Describes a matrix of `bound` columns, `ld` scalars apart. Returns 0.
    __host__ __device__ int initialize(Pointer pointer_, Index ld, Index bound, Index epilogue_stride_w,
                                       Index epilogue_delta_w) {
      constexpr int kAdvance = 1 - Traits::kStrideH * (Iterations::kH - 1);
      pointer = pointer_;
      stride_h = ld;
      inc_h = ld * Traits::kStrideH;
      inc_advance = ld * kAdvance + epilogue_stride_w;
      predicate_inc_h = Traits::kStrideH;
      predicate_inc_advance = kAdvance - epilogue_delta_w;
      predicate_offset = bound;
      return 0;
    }
  };

  /**
   * @brief Points the calling thread at its first element.
   * @param params_ The matrix.
   * @param bounds `(0, columns, rows)` of the matrix.
   * @param block `(0, column, row)` of the tile's corner.
   * @param offset Scalars to add to the thread's pointer.
   * @param pred_offset `offset` in columns, for the bounds check.
   */
  __device__ GemmGlobalIteratorCd(Params const& params_, Coord<3> const& bounds, Coord<3> const& block,
                                  long long offset = 0, int pred_offset = 0)
      : params(params_) {
    Coord<4> const start = typename Traits::ThreadOffset()();
    long long const column = block[1] + start[1];
    int const row = block[2] + start[2];
    params.pointer += column * params.stride_h + row + offset;
    params.predicate_offset -= column + pred_offset;
    rows_left = bounds[2] - row;
  }

  /// Fills `fragment`, with zeros outside the matrix, and moves one column on.
  __device__ void load_post_increment(Fragment& fragment) {
    walk([&](int i, Pointer element, bool inside) { fragment[i] = inside ? *element : Scalar(); });
  }

  /// Writes the part of `fragment` that is inside the matrix, and moves one column on.
  __device__ void store_post_increment(Fragment const& fragment) {
    walk([&](int i, Pointer element, bool inside) {
      if (inside) *element = fragment[i];
    });
  }

 private:
  template <typename Visit>
  __device__ void walk(Visit visit) {
#pragma unroll
    for (int h = 0; h < Iterations::kH; ++h) {
#pragma unroll
      for (int w = 0; w < Iterations::kW; ++w) {
        int const row = w * Traits::Delta::kW;
        visit(h * Iterations::kW + w, params.pointer + row, row < rows_left && params.predicate_offset > 0);
      }
      bool const last = h == Iterations::kH - 1;
      params.pointer += last ? params.inc_advance : params.inc_h;
      params.predicate_offset -= last ? params.predicate_inc_advance : params.predicate_inc_h;
    }
  }

  Params params;
  int rows_left;
};

}  // namespace cutlass_py::gemm
