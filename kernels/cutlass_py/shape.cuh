/**
 * @file
 * @brief CUTLASS 1.x's four-dimensional shapes and their algebra.
 */
#pragma once

namespace cutlass_py {

/**
 * @brief Four compile-time integers: extents, strides or loop counts, from outermost to innermost.
 *
 * A GEMM tile is `Shape<K, N, M>`, the reverse of CUTLASS 2.0's order.
 */
template <int kD_ = 1, int kH_ = 1, int kW_ = 1, int kC_ = 1>
struct Shape {
  static constexpr int kD = kD_;  ///< Depth, the outermost dimension.
  static constexpr int kH = kH_;  ///< Height.
  static constexpr int kW = kW_;  ///< Width.
  static constexpr int kC = kC_;  ///< Channels: the scalars that one access moves.
};

/// Products of a shape's extents.
template <typename Shape_>
struct ShapeCount {
  static constexpr int kWc = Shape_::kW * Shape_::kC;  ///< Scalars in a row.
  static constexpr int kHw = Shape_::kH * Shape_::kW;  ///< Accesses in a plane.
  static constexpr int kHwc = Shape_::kH * kWc;        ///< Scalars in a plane.
  static constexpr int kDhw = Shape_::kD * kHw;        ///< Accesses in all.
  static constexpr int kDhwc = Shape_::kD * kHwc;      ///< Scalars in all.
  static constexpr int kCount = kDhwc;                 ///< The same as #kDhwc.
};

/// @cond
namespace detail {

enum class Arithmetic { kAdd, kSub, kMul, kDiv, kDivCeiling, kMax, kMin };

__host__ __device__ constexpr int combine(Arithmetic op, int a, int b) {
  switch (op) {
    case Arithmetic::kAdd:
      return a + b;
    case Arithmetic::kSub:
      return a - b;
    case Arithmetic::kMul:
      return a * b;
    case Arithmetic::kDiv:
      return a / b;
    case Arithmetic::kDivCeiling:
      return (a + b - 1) / b;
    case Arithmetic::kMax:
      return a > b ? a : b;
    default:
      return a < b ? a : b;
  }
}

template <Arithmetic kOp, typename A, typename B>
using Zip = Shape<combine(kOp, A::kD, B::kD), combine(kOp, A::kH, B::kH), combine(kOp, A::kW, B::kW),
                  combine(kOp, A::kC, B::kC)>;

template <bool kFirst, typename First, typename Second>
struct Select {
  using Type = First;
};
template <typename First, typename Second>
struct Select<false, First, Second> {
  using Type = Second;
};

template <typename T>
struct RemoveConst {
  using Type = T;
};
template <typename T>
struct RemoveConst<T const> {
  using Type = T;
};

}  // namespace detail
/// @endcond

/// Multiplies every extent by one factor.
template <typename A_, int kScale_>
struct ShapeScale {
  /// The result.
  using Shape = cutlass_py::Shape<A_::kD * kScale_, A_::kH * kScale_, A_::kW * kScale_, A_::kC * kScale_>;
};

/// Adds two shapes, extent by extent.
template <typename A_, typename B_>
struct ShapeAdd {
  using Shape = detail::Zip<detail::Arithmetic::kAdd, A_, B_>;  ///< The result.
};

/// Subtracts the second shape from the first, extent by extent.
template <typename A_, typename B_>
struct ShapeSub {
  using Shape = detail::Zip<detail::Arithmetic::kSub, A_, B_>;  ///< The result.
};

/// Multiplies two shapes, extent by extent.
template <typename A_, typename B_>
struct ShapeMul {
  using Shape = detail::Zip<detail::Arithmetic::kMul, A_, B_>;  ///< The result.
};

/// Divides extent by extent, truncating: how many whole `B_` fit in `A_`.
template <typename A_, typename B_>
struct ShapeDiv {
  using Shape = detail::Zip<detail::Arithmetic::kDiv, A_, B_>;  ///< The result.
};

/// Divides extent by extent, rounding up: how many `B_` cover `A_`.
template <typename A_, typename B_>
struct ShapeDivCeiling {
  using Shape = detail::Zip<detail::Arithmetic::kDivCeiling, A_, B_>;  ///< The result.
};

/// The larger extent in each dimension.
template <typename A_, typename B_>
struct ShapeMax {
  using Shape = detail::Zip<detail::Arithmetic::kMax, A_, B_>;  ///< The result.
};

/// The smaller extent in each dimension.
template <typename A_, typename B_>
struct ShapeMin {
  using Shape = detail::Zip<detail::Arithmetic::kMin, A_, B_>;  ///< The result.
};

/// The strides of a densely packed tile.
template <typename Shape_, int elementsPerAccess>
struct ShapeStrides {
  /// Scalars between neighbours along D, H and W, then `elementsPerAccess`.
  using Shape =
      cutlass_py::Shape<ShapeCount<Shape_>::kHwc, ShapeCount<Shape_>::kWc, Shape_::kC, elementsPerAccess>;
};

/// Locates a coordinate, given each dimension's stride.
template <typename Strides_>
struct ComputeOffsetFromStrides {
  /// The offset of `(d, h, w, c)`, in the strides' unit.
  __host__ __device__ static constexpr int get(int d, int h, int w, int c) {
    return d * Strides_::kD + h * Strides_::kH + w * Strides_::kW + c * Strides_::kC;
  }
};

/// Locates a coordinate in a densely packed tile.
template <typename Shape_>
struct ComputeOffsetFromShape {
  /// The offset of `(d, h, w, c)`, in scalars.
  __host__ __device__ static constexpr int get(int d, int h, int w, int c) {
    return ((d * Shape_::kH + h) * Shape_::kW + w) * Shape_::kC + c;
  }
};

/// Arranges a block's threads as `Threads_`, C fastest, and locates each by `Strides_`.
template <typename Threads_, typename Strides_>
struct ComputeThreadOffsetFromStrides {
  /// The offset of `thread`, in the strides' unit.
  __host__ __device__ static constexpr int get(int thread) {
    // These two cases matter only for threads beyond `Threads_`, which land where CUTLASS puts them.
    // If both depths are 1, H wraps around and D stays 0. If both C are 1 as well, H keeps counting.
    constexpr bool kFlat = Threads_::kD == 1 && Strides_::kD == 1;
    constexpr bool kEndlessH = kFlat && Threads_::kC == 1 && Strides_::kC == 1;
    int const row = thread / ShapeCount<Threads_>::kWc;
    return ComputeOffsetFromStrides<Strides_>::get(
        kFlat ? 0 : row / Threads_::kH, kEndlessH ? row : row % Threads_::kH,
        thread / Threads_::kC % Threads_::kW, thread % Threads_::kC);
  }

  /// The offset of the calling thread.
  __device__ static int get() { return get(threadIdx.x); }
};

/// Regroups a tile's rows so that its innermost dimension holds at least one access.
template <typename Tile_, int kAccessSize_, bool kRegroup = (Tile_::kC < kAccessSize_)>
struct ReshapeTile {
  static_assert(!kRegroup || (Tile_::kW >= kAccessSize_ && Tile_::kW % kAccessSize_ == 0),
                "The tile's width must be a positive multiple of the access size");

  /// `Tile_`, with W counted in accesses if C was narrower than one.
  using Tile =
      typename detail::Select<kRegroup, Shape<Tile_::kD, Tile_::kH, Tile_::kW / kAccessSize_, kAccessSize_>,
                              Tile_>::Type;
};

}  // namespace cutlass_py
