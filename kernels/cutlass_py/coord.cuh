/**
 * @file
 * @brief Integer coordinates.
 */
#pragma once

namespace cutlass_py {

/// Threads in a warp.
constexpr int kWarpSize = 32;

/// A point with `Rank` integer components.
template <int Rank>
struct Coord {
  /// The components, outermost first.
  int idx[Rank];

  /// Component `i`.
  __host__ __device__ constexpr int operator[](int i) const { return idx[i]; }
};

/// Builds a Coord whose rank is the number of arguments.
template <typename... Components>
__host__ __device__ constexpr Coord<sizeof...(Components)> make_Coord(Components... components) {
  return {{static_cast<int>(components)...}};
}

}  // namespace cutlass_py
