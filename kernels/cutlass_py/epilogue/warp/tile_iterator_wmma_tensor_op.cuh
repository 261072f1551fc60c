/**
 * @file
 * @brief Moves a warp's WMMA accumulators to and from a row-major tile.
 */
#pragma once

#include <mma.h>

#include "cutlass_py/fragment.cuh"
#include "cutlass_py/tensor_ref.cuh"

namespace cutlass_py {

/// `N` WMMA fragments, side by side.
template <typename T, int N>
using WmmaFragmentArray = Fragment<T, N>;

namespace arch {

/// The accumulator of one WMMA of `Shape_`, a gemm::GemmShape. `Element_` is `__half`, `float` or `int`.
template <typename Shape_, typename Element_>
using WmmaAccumulator =
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, Shape_::kM, Shape_::kN, Shape_::kK, Element_>;

}  // namespace arch

namespace epilogue::warp {

/// How a warp's tile divides into WMMA fragments. Only `layout::RowMajor` is defined.
template <typename WarpShape, typename OperatorShape, typename Layout>
struct WmmaTensorOpPolicy;

/// The policy for a row-major tile: one row of fragments at a time.
template <typename WarpShape, typename OperatorShape>
struct WmmaTensorOpPolicy<WarpShape, OperatorShape, layout::RowMajor> {
  /// Whole fragments down and across the warp's tile.
  using OperatorCount = MatrixShape<WarpShape::kM / OperatorShape::kM, WarpShape::kN / OperatorShape::kN>;

  static constexpr int kElementsPerAccess = 2;                 ///< Here it only sizes the padding.
  static constexpr int kRowsPerIteration = OperatorShape::kM;  ///< Rows that one store covers.
  static constexpr int kWmmaFragmentsPerAccess = 1;            ///< Fragments that one instruction moves.
  static constexpr int kIterations = OperatorCount::kRow;      ///< Stores that cover the warp's tile.
};

/// Moves one row of WMMA fragments to or from memory. Only `layout::RowMajor` is defined.
template <typename WarpShape, typename OperatorShape, typename OperatorFragment, typename Layout>
class TileIteratorWmmaTensorOp;

/**
 * @brief Moves one row of WMMA fragments to or from a row-major tile.
 *
 * WMMA does not say which lane holds which element, so an epilogue must store the fragments before it can
 * tell where an element belongs. All 32 lanes must make each call together. Each fragment's address and
 * the stride must be multiples of 16 bytes.
 * @tparam WarpShape_ The warp's tile, a gemm::GemmShape.
 * @tparam OperatorShape_ One WMMA: 16x16x16, 32x8x16 or 8x32x16.
 * @tparam OperatorFragment_ Its arch::WmmaAccumulator.
 */
template <typename WarpShape_, typename OperatorShape_, typename OperatorFragment_>
class TileIteratorWmmaTensorOp<WarpShape_, OperatorShape_, OperatorFragment_, layout::RowMajor> {
 public:
  using WarpShape = WarpShape_;                                  ///< The warp's tile.
  using OperatorShape = OperatorShape_;                          ///< One WMMA.
  using OperatorFragment = OperatorFragment_;                    ///< Its accumulator.
  using Layout = layout::RowMajor;                               ///< The layout in memory.
  using WmmaDataType = typename OperatorFragment::element_type;  ///< The accumulator's element type.
  using Element = WmmaDataType;                                  ///< The element type in memory.
  using TensorRef = cutlass_py::TensorRef<Element, Layout>;      ///< Refers to the memory.
  using TensorCoord = MatrixCoord;                               ///< An offset, in tiles.
  using Index = typename TensorRef::Index;                       ///< The type of a stride.
  using LongIndex = typename TensorRef::LongIndex;               ///< The type of an offset.

  /// How the warp's tile divides into fragments.
  using Policy = WmmaTensorOpPolicy<WarpShape, OperatorShape, Layout>;
  /// The rows and columns that one store covers.
  using Shape = MatrixShape<Policy::kRowsPerIteration, WarpShape::kN>;
  /// The fragments that one store moves, left to right.
  using Fragment =
      WmmaFragmentArray<OperatorFragment, Policy::OperatorCount::kColumn * Policy::kWmmaFragmentsPerAccess>;
  /// Rows and columns to add to a tile in shared memory, so that its rows start on different banks.
  using Padding = MatrixShape<0, 4 * Policy::kElementsPerAccess>;

  /// Points at nothing.
  TileIteratorWmmaTensorOp() = default;

  /// Points at the first element of `ref`. `lane_id` is unused, since WMMA finds each lane's part itself.
  __device__ TileIteratorWmmaTensorOp(TensorRef const& ref, unsigned lane_id)
      : corner_(ref.data()), pitch_(ref.stride(0)) {}

  /// Moves by `pointer_offset` elements.
  __device__ TileIteratorWmmaTensorOp& add_pointer_offset(Index pointer_offset) {
    return move(0, pointer_offset);
  }

  /// Moves down and right by whole tiles of #Shape.
  __device__ TileIteratorWmmaTensorOp& add_tile_offset(TensorCoord const& tile_offset) {
    return *this += tile_offset;
  }

  /// The same as add_tile_offset().
  __device__ TileIteratorWmmaTensorOp& operator+=(TensorCoord const& tile_offset) {
    return move(tile_offset.row() * Shape::kRow, tile_offset.column() * Shape::kColumn);
  }

  /// Writes `frag` at the iterator, which does not move.
  __device__ void store(Fragment const& frag) {
    for_each_fragment(
        [&](int i, Element* corner) { nvcuda::wmma::store_matrix_sync(corner, frag[i], pitch_, kOrder); });
  }

  /// Fills `frag` from where store() would write it.
  __device__ void load(Fragment& frag) const {
    for_each_fragment(
        [&](int i, Element* corner) { nvcuda::wmma::load_matrix_sync(frag[i], corner, pitch_, kOrder); });
  }

  /// Like store(), but `pointer_offset` elements further on.
  __device__ void store_with_pointer_offset(Fragment const& frag, Index pointer_offset) {
    TileIteratorWmmaTensorOp(*this).move(0, pointer_offset).store(frag);
  }

  /// Like load(), but `pointer_offset` elements further on.
  __device__ void load_with_pointer_offset(Fragment& frag, Index pointer_offset) const {
    TileIteratorWmmaTensorOp(*this).move(0, pointer_offset).load(frag);
  }

 private:
  static constexpr auto kOrder = nvcuda::wmma::mem_row_major;

  __device__ TileIteratorWmmaTensorOp& move(LongIndex rows, Index columns) {
    corner_ += rows * pitch_ + columns;
    return *this;
  }

  // Calls `visit` with each fragment's index and the address of its first element.
  template <typename Visit>
  __device__ void for_each_fragment(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Fragment::kElements; ++i) visit(i, corner_ + i * OperatorShape::kN);
  }

  Element* corner_ = nullptr;  // The first element of the leftmost fragment.
  Index pitch_ = 0;            // Elements between rows.
};

}  // namespace epilogue::warp
}  // namespace cutlass_py
