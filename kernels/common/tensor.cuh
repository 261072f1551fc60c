/// @file
/// @brief Batches of matrices in global memory.
#pragma once

#include "common/types.cuh"

namespace cutlass_py {

/// @brief One matrix of a batch with two axes.
struct Batch {
  int outer, inner;
};

/// @brief What is known of a stride when the kernel is compiled.
enum class Step { kZero, kOne, kAny };

/// @brief Whether a tensor is a pointer array: a table of each matrix's address, or of its address and
/// stride.
enum class Listing { kNone, kAddresses, kStrides };

/// @brief A batch of matrices. Strides are in elements, and may be negative or zero.
/// @tparam kAccess_ Elements that one access may move along the axis of step one: the address, the other
///   strides and that axis's extent are all multiples of it.
/// @tparam kListing Unless `kNone`, `data` points to an `Entry` for each inner batch.
template <class Element_, Step kRowStep_, Step kColumnStep_, int kAccess_, Listing kListing = Listing::kNone>
struct Tensor {
  using Element = Element_;
  static constexpr Step kRowStep = kRowStep_, kColumnStep = kColumnStep_;
  static constexpr int kAccess = kAccess_;
  static constexpr bool kIsListed = kListing != Listing::kNone;
  static constexpr bool kRowMajor = kColumnStep == Step::kOne;
  static constexpr bool kColumnMajor = kRowStep == Step::kOne && !kRowMajor;

  Element* data;
  int64_t outer_stride, inner_stride, any_row_stride, any_column_stride;

  struct Entry {
    int64_t address, stride, batches;
  };

  DEVICE int64_t row_stride() const {
    return kRowStep == Step::kAny ? stride(any_row_stride) : int(kRowStep);
  }
  DEVICE int64_t column_stride() const {
    return kColumnStep == Step::kAny ? stride(any_column_stride) : int(kColumnStep);
  }

  DEVICE Element* at(Batch batch, int row = 0, int column = 0) const {
    if constexpr (kListing != Listing::kNone)
      return reinterpret_cast<Element*>(__ldg(&table()[batch.inner].address)) + row * row_stride() +
             column * column_stride();
    return data + batch.outer * outer_stride + batch.inner * inner_stride + row * row_stride() +
           column * column_stride();
  }

  /// @brief Reads `N` neighbours in a row, of which the first `valid` exist; the rest are zero.
  /// @param first Its column must be a multiple of `N`.
  template <int N, class Result = Vector<Element, N>>
  DEVICE Result load(Element const* first, int valid) const {
    constexpr int kWidth = access_width(N);
    // Narrow elements would be unpacked under each load's guard, and so one load would wait for another.
    using Part = Bits<kWidth * sizeof(Element)>;
    Vector<Part, N / kWidth> parts = {};
#pragma unroll
    for (int i = 0; i < N; i += kWidth)
      if (i < valid) parts[i / kWidth] = *reinterpret_cast<Part const*>(first + i * column_stride());
    return bit_cast<Result>(parts);
  }

  /// @brief Writes the first `valid` of `N` neighbours in a row. See `load`.
  template <int N>
  DEVICE void store(Element* first, int valid, Vector<Element, N> const& values) const {
    constexpr int kWidth = access_width(N);
    auto const parts = bit_cast<Vector<Vector<Element, kWidth>, N / kWidth>>(values);
#pragma unroll
    for (int i = 0; i < N; i += kWidth)
      if (i < valid)
        *reinterpret_cast<Vector<Element, kWidth>*>(first + i * column_stride()) = parts[i / kWidth];
  }

 private:
  DEVICE Entry const* table() const { return reinterpret_cast<Entry const*>(data); }

  /// Where strides are listed, the grid has a block for each tile, so a block's index tells its batch.
  DEVICE int64_t stride(int64_t common) const {
    if constexpr (kListing != Listing::kStrides) return common;
    return __ldg(&table()[blockIdx.x / (gridDim.x / uint32_t(__ldg(&table()->batches)))].stride);
  }

  static DEVICE constexpr int access_width(int count) {
    int const power_of_two = count & -count;
    return !kRowMajor ? 1 : power_of_two < kAccess ? power_of_two : kAccess;
  }
};

/// @brief Reads 16 bytes at any element's address, of which the first `valid` elements exist; the rest
/// are zero. Reading starts on a 4-byte boundary, and stops at the last of them.
template <class Element>
DEVICE uint4 load_unaligned(Element const* first, int valid) {
  int const bytes = min(max(valid, 0), int(16 / sizeof(Element))) * sizeof(Element);
  int const skipped = sizeof(Element) < 4 ? reinterpret_cast<uint64_t>(first) % 4 : 0;
  auto const* source = reinterpret_cast<uint32_t const*>(reinterpret_cast<char const*>(first) - skipped);
  int const end = bytes ? skipped + bytes : 0;
  // The array may end inside a word.
  constexpr int kPerWord = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
  uint32_t last = 0, words[5];
#pragma unroll
  for (int i = 0; i < kPerWord - 1; ++i) {
    if (i * int(sizeof(Element)) >= end % 4) continue;
    auto const* const word = source + end / 4;
    last |= kPerWord == 2 ? *reinterpret_cast<uint16_t const*>(word)
                          : reinterpret_cast<uint8_t const*>(word)[i] << 8 * i;
  }
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = i < end / 4 ? source[i] : last;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    uint32_t const wanted = __funnelshift_lc(~0u, 0, max(8 * (bytes - 4 * i), 0));
    words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skipped) & wanted;
  }
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace cutlass_py
