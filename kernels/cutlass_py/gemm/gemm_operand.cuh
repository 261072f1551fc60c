/**
 * @file
 * @brief Which dimension of a tile belongs to which operand.
 */
#pragma once

#include "cutlass_py/matrix_traits.cuh"
#include "cutlass_py/shape.cuh"

namespace cutlass_py::gemm {

/// An operand's extent other than K in a `Shape<K, N, M>`.
template <GemmOperand::Kind kOperand_, typename Tile_>
struct GetExtent {
  static_assert(kOperand_ == GemmOperand::kA || kOperand_ == GemmOperand::kB, "The operand must be A or B");

  /// M for A, N for B.
  static constexpr int kExtent = kOperand_ == GemmOperand::kA ? Tile_::kW : Tile_::kH;
};

/// How an operand's part of a `Shape<K, N, M>` lies in memory.
template <typename ThreadBlockTile_, GemmOperand::Kind Usage, v1::MatrixLayout::Kind Layout>
struct GemmMultiplicandTraits {
  using ThreadBlockTile = ThreadBlockTile_;                  ///< The tile.
  static constexpr GemmOperand::Kind kUsage = Usage;         ///< A or B.
  static constexpr v1::MatrixLayout::Kind kLayout = Layout;  ///< The operand's layout.

  /// Whether a step along K crosses the leading dimension: column-major A, or row-major B.
  static constexpr bool kKstrided = (Usage == GemmOperand::kA) != (Layout == v1::MatrixLayout::kRowMajor);

  /// The operand's part, with its contiguous dimension as W.
  using Shape = typename detail::Select<
      kKstrided, cutlass_py::Shape<1, ThreadBlockTile::kD, GetExtent<Usage, ThreadBlockTile>::kExtent>,
      cutlass_py::Shape<1, GetExtent<Usage, ThreadBlockTile>::kExtent, ThreadBlockTile::kD>>::Type;
};

}  // namespace cutlass_py::gemm
