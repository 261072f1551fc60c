/// @file
/// @brief A matrix in shared memory.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

/// @brief A matrix whose lines, its rows or its columns, are `pitch` bytes apart.
/// @tparam kAlignment_ Bytes, up to 16, of which the address of every line is a multiple.
template <class Element_, bool kRowMajor_, int kPitch, int kAlignment_ = 16>
struct SharedMatrix {
  using Element = Element_;
  static constexpr bool kRowMajor = kRowMajor_;
  static constexpr int kAlignment = kAlignment_;

  char* first;
  int pitch = kPitch;

  /// @brief The part from an element on.
  DEVICE SharedMatrix from(int row, int column) const {
    constexpr int kSize = sizeof(Element);
    return {first + row * (kRowMajor ? pitch : kSize) + column * (kRowMajor ? kSize : pitch), pitch};
  }

  DEVICE SharedMatrix<Element, !kRowMajor, kPitch, kAlignment> transposed() const { return {first, pitch}; }

  /// @brief Reads `N` neighbours in a row, from a column that is a multiple of `N`.
  template <int N>
  DEVICE Vector<Element, N> load(int row, int column) const {
    constexpr int kWidth = access_width(N);
    Vector<Vector<Element, kWidth>, N / kWidth> parts;
#pragma unroll
    for (int i = 0; i < N; i += kWidth)
      parts[i / kWidth] = *reinterpret_cast<Vector<Element, kWidth> const*>(from(row, column + i).first);
    return bit_cast<Vector<Element, N>>(parts);
  }

  /// @brief Writes the first `valid` of `N` neighbours in a row. See `load`.
  template <int N>
  DEVICE void store(int row, int column, Vector<Element, N> const& values, int valid = N) const {
    constexpr int kWidth = access_width(N);
    auto const parts = bit_cast<Vector<Vector<Element, kWidth>, N / kWidth>>(values);
#pragma unroll
    for (int i = 0; i < N; i += kWidth)
      if (i < valid)
        *reinterpret_cast<Vector<Element, kWidth>*>(from(row, column + i).first) = parts[i / kWidth];
  }

 private:
  static DEVICE constexpr int access_width(int count) {
    int const either = count | (kRowMajor ? kAlignment / int(sizeof(Element)) : 1);
    return either & -either;
  }
};

/// @brief The bytes by which an address is past a multiple of 16.
DEVICE int misalignment(void const* address) { return reinterpret_cast<uint64_t>(address) % 16; }

}  // namespace cutlass_py
