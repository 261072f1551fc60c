/**
 * @file
 * @brief Iterators that move fragments to and from a tile in shared memory.
 */
#pragma once

#include "cutlass_py/fragment.cuh"
#include "cutlass_py/shape.cuh"

namespace cutlass_py {

/**
 * @brief What the shared-memory iterators have in common.
 *
 * A thread starts at its `ThreadOffset` and makes `Iterations` accesses, `ImmediateOffsetStrides` apart.
 * @tparam Traits_ Shared-tile traits, such as gemm::GemmSharedLoadTileATraits.
 */
template <typename Traits_>
struct TileIteratorBase {
  using Traits = Traits_;                          ///< The tile and its threads.
  using Scalar = typename Traits::Scalar;          ///< The type of an element.
  using Iterations = typename Traits::Iterations;  ///< The accesses that a thread makes for one fragment.

  /// A thread's share of the tile: its accesses in order, with dimension C varying fastest.
  using Fragment = cutlass_py::Fragment<Scalar, ShapeCount<Iterations>::kCount * Traits::kAccessSize>;

  /// Memory for the whole tile, skew included.
  struct alignas(16) SharedStorage : cutlass_py::Fragment<Scalar, ShapeCount<typename Traits::Tile>::kCount> {
  };

  /// Empty, because every stride is a constant.
  struct Params {};

  /// Points the calling thread at its first access in `storage`.
  __device__ TileIteratorBase(Params const&, SharedStorage& storage)
      : pointer(storage.elements + typename Traits::ThreadOffset()()[2]) {}

  /// Moves by `offset` scalars, for example to another stage of the tile.
  __device__ void add_pointer_offset(int offset) { pointer += offset; }

 protected:
  /// @cond
  using Access = detail::Access<Scalar, Traits::kAccessSize>;

  __device__ Access& access(int i, int d) const {
    using Count = ShapeCount<Iterations>;
    return *reinterpret_cast<Access*>(pointer +
                                      ComputeOffsetFromStrides<typename Traits::ImmediateOffsetStrides>::get(
                                          d + i / Count::kHwc, i / Count::kWc % Iterations::kH,
                                          i / Iterations::kC % Iterations::kW, i % Iterations::kC));
  }

  Scalar* pointer;
  /// @endcond
};

/// Reads a tile in shared memory.
template <typename Traits_>
struct TileLoadIterator : TileIteratorBase<Traits_> {
  using TileIteratorBase<Traits_>::TileIteratorBase;

  /// Fills `fragment`, starting `d` strides along D. For A and B, `d` is the step over K.
  __device__ void load(typename TileIteratorBase<Traits_>::Fragment& fragment, int d = 0) const {
#pragma unroll
    for (int i = 0; i < ShapeCount<typename Traits_::Iterations>::kCount; ++i) {
      auto const access = this->access(i, d);
#pragma unroll
      for (int c = 0; c < Traits_::kAccessSize; ++c) fragment[i * Traits_::kAccessSize + c] = access[c];
    }
  }
};

/// Writes a tile in shared memory.
template <typename Traits_>
struct TileStoreIterator : TileIteratorBase<Traits_> {
  using TileIteratorBase<Traits_>::TileIteratorBase;

  /// Writes `fragment`.
  __device__ void store(typename TileIteratorBase<Traits_>::Fragment const& fragment) const {
#pragma unroll
    for (int i = 0; i < ShapeCount<typename Traits_::Iterations>::kCount; ++i) {
      typename TileIteratorBase<Traits_>::Access access;
#pragma unroll
      for (int c = 0; c < Traits_::kAccessSize; ++c) access[c] = fragment[i * Traits_::kAccessSize + c];
      this->access(i, 0) = access;
    }
  }
};

}  // namespace cutlass_py
