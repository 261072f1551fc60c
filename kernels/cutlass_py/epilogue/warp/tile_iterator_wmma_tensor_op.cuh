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

  static constexpr int kElementsPerAccess = 2;                 ///< Elements; the unit of the padding.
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
 * WMMA does not say which lane holds which element, so this is how an epilogue gets at them. All 32
 * lanes must make each call together. Each fragment's address and the stride must be multiples of 16 bytes.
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

  /// Points at the first element of `ref`. The lane is unused, as WMMA knows it.
  __device__ TileIteratorWmmaTensorOp(TensorRef const& ref, unsigned lane_id) : ref_(ref) {}

  /// Moves by `pointer_offset` elements.
  __device__ TileIteratorWmmaTensorOp& add_pointer_offset(Index pointer_offset) {
    ref_.add_pointer_offset(pointer_offset);
    return *this;
  }

  /// Moves down and right by whole tiles of #Shape.
  __device__ TileIteratorWmmaTensorOp& add_tile_offset(TensorCoord const& tile_offset) {
    ref_.add_coord_offset({tile_offset.row() * Shape::kRow, tile_offset.column() * Shape::kColumn});
    return *this;
  }

  /// The same as add_tile_offset().
  __device__ TileIteratorWmmaTensorOp& operator+=(TensorCoord const& tile_offset) {
    return add_tile_offset(tile_offset);
  }

  /// Writes `frag`, `pointer_offset` elements past the iterator, which does not move.
  __device__ void store_with_pointer_offset(Fragment const& frag, Index pointer_offset) {
#pragma unroll
    for (int i = 0; i < Fragment::kElements; ++i) {
      nvcuda::wmma::store_matrix_sync(corner(i) + pointer_offset, frag[i], ref_.stride(0), kOrder);
    }
  }

  /// Writes `frag` at the iterator.
  __device__ void store(Fragment const& frag) { store_with_pointer_offset(frag, 0); }

  /// Fills `frag` from `pointer_offset` elements past the iterator, which does not move.
  __device__ void load_with_pointer_offset(Fragment& frag, Index pointer_offset) const {
#pragma unroll
    for (int i = 0; i < Fragment::kElements; ++i) {
      nvcuda::wmma::load_matrix_sync(frag[i], corner(i) + pointer_offset, ref_.stride(0), kOrder);
    }
  }

  /// Fills `frag` from the iterator's position.
  __device__ void load(Fragment& frag) const { load_with_pointer_offset(frag, 0); }

 private:
  static constexpr auto kOrder = nvcuda::wmma::mem_row_major;

  __device__ Element* corner(int fragment) const { return ref_.data() + fragment * OperatorShape::kN; }

  TensorRef ref_;
};

}  // namespace epilogue::warp
}  // namespace cutlass_py
