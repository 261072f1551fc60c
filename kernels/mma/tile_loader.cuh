/// @file
/// @brief Copies tiles of A or B to shared memory in aligned vectors, however their lines are aligned.
#pragma once

#include "common/scheduler.cuh"
#include "mma/ptx.cuh"
#include "mma/shared_matrix.cuh"

namespace cutlass_py {

/// @brief Reads the 16 bytes that start `shift` bytes into an aligned vector of shared memory.
DEVICE uint4 load_shifted(char const* vector, int shift) {
  uint4 const low = reinterpret_cast<uint4 const*>(vector)[0],
              high = reinterpret_cast<uint4 const*>(vector)[1];
  uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
  return {words[0], words[1], words[2], words[3]};
}

/// @brief One thread's part in copying A or B to shared memory, one step over K after another.
///
/// A line is a row or a column of the tile, whichever is contiguous, and all of it belongs to one warp. What
/// lies beyond K becomes zero; what lies beyond M or N may be anything, as it only reaches sums that are
/// never stored.
///
/// `cp.async` needs lines aligned to 4 bytes. Any other line is copied as the aligned vectors that cover it,
/// which are one more than it fills, and `realign` then shifts it into place.
/// @tparam kExtent The tile's M or N.
/// @tparam kAlignment Bytes of which the global address of every line is a multiple.
/// @tparam kLanes The lanes that share a line: a power of two.
template <class AnyTensor, bool kIsA, int kExtent, int kAlignment, int kPitch, unsigned kLanes>
class TileLoader {
  using Element = typename AnyTensor::Element;
  static constexpr int kSize = sizeof(Element);
  static constexpr bool kAlongK = kIsA == AnyTensor::kRowMajor, kShifted = kAlignment < 4;
  static constexpr int kLines = kAlongK ? kExtent : kTileK, kLineBytes = (kAlongK ? kTileK : kExtent) * kSize;
  static constexpr int kCopyBytes = kShifted ? 16 : kAlignment;

  static constexpr int kSpan = kLanes * kCopyBytes, kSpans = ceil_div(kLineBytes, kSpan);
  static constexpr int kPassLines = kThreads / kLanes, kPasses = ceil_div(kLines, kPassLines);
  static_assert(!kShifted || kPassLines * kSize % 16 == 0, "a thread's lines must all shift alike");

 public:
  using Matrix = SharedMatrix<Element, AnyTensor::kRowMajor, kPitch>;
  static constexpr int kBytes = kLines * kPitch;

  DEVICE TileLoader() {}

  DEVICE TileLoader(Params const& params, AnyTensor const& tensor, Tile const& tile)
      : extent(min(kExtent, kIsA ? params.m - tile.row : params.n - tile.column)) {
    auto const* corner = kIsA ? tensor.at(tile.batch, tile.row, tile.k_begin)
                              : tensor.at(tile.batch, tile.k_begin, tile.column);
    char const* line = reinterpret_cast<char const*>(corner) + first_line() * line_stride(tensor);
    shift = kShifted ? misalignment(line) : 0;
    next = line + (first_byte() - shift);
  }

  /// @brief If `wanted`, starts to copy a step that 16 bytes or more of K follow, and so may be read past.
  DEVICE void request_inner(AnyTensor const& tensor, char* stage, bool wanted) const {
    copy<true>(tensor, stage, kTileK, wanted);
  }

  /// @brief Starts to copy any step, of which `depth` along K exists.
  DEVICE void request(AnyTensor const& tensor, char* stage, int depth) const {
    copy<false>(tensor, stage, depth, true);
    if (!kAlongK && depth < kTileK) {
      for_each<kShifted>([&](int pass, int offset, bool exists) {
        int const line = first_line() + pass * kPassLines;
        if (exists && line >= depth && line < kLines)
          *reinterpret_cast<Vector<char, kCopyBytes>*>(piece(stage, pass, offset)) = {};
      });
    }
  }

  DEVICE void advance(AnyTensor const& tensor) {
    next += kAlongK ? kLineBytes : kTileK * line_stride(tensor);
  }

  /// @brief Shifts this warp's lines of any step of the tile, once this thread's copies have landed.
  DEVICE void realign(char* stage) const {
    if constexpr (kShifted) {
      uint4 vectors[kPasses][kSpans] = {};
      __syncwarp();
      for_each([&](int pass, int offset, bool exists) {
        // Lanes with no piece read the line's first, which costs less than a branch.
        vectors[pass][offset / kSpan] =
            load_shifted(exists ? piece(stage, pass, offset) : piece(stage, 0, -first_byte()), shift);
      });
      __syncwarp();
      for_each([&](int pass, int offset, bool exists) {
        if (exists) *reinterpret_cast<uint4*>(piece(stage, pass, offset)) = vectors[pass][offset / kSpan];
      });
    }
  }

 private:
  static DEVICE int first_line() { return threadIdx.x / kLanes; }
  static DEVICE int first_byte() { return threadIdx.x % kLanes * kCopyBytes; }

  static DEVICE int64_t line_stride(AnyTensor const& tensor) {
    return (AnyTensor::kRowMajor ? tensor.row_stride() : tensor.column_stride()) * kSize;
  }

  static DEVICE char* piece(char* stage, int pass, int offset) {
    return stage + (first_line() * kPitch + first_byte()) + pass * kPassLines * kPitch + offset;
  }

  /// Visits each of this thread's pieces: the pass that has its line, its offset from the thread's first in
  /// that line, and whether it lies within a line. If `kExtra`, they include the vector that follows a line.
  template <bool kExtra = false, class Visit>
  static DEVICE void for_each(Visit visit) {
    if (kPassLines > kLines && first_line() >= kLines) return;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      bool const has_line = (pass + 1) * kPassLines <= kLines || first_line() + pass * kPassLines < kLines;
#pragma unroll
      for (int offset = 0; offset < kLineBytes; offset += kSpan)
        visit(pass, offset,
              has_line && (offset + kSpan <= kLineBytes || first_byte() + offset < kLineBytes + 16 * kExtra));
      // If no lane is free for it, the lanes of a line take the extra vectors of different passes.
      if (kExtra && kLineBytes % kSpan == 0 && pass % kLanes == 0) {
        int const other = pass + threadIdx.x % kLanes;
        visit(other, kLineBytes - first_byte(), first_line() + other * kPassLines < kLines);
      }
    }
  }

  template <bool kWholeVectors>
  DEVICE void copy(AnyTensor const& tensor, char* stage, int depth, bool wanted) const {
    int64_t const pass_stride = kPassLines * line_stride(tensor);
    int const lines = (kAlongK ? extent : depth) - first_line();
    int const bytes = (kAlongK ? depth : extent) * kSize + shift - first_byte();
    for_each<kShifted>([&](int pass, int offset, bool exists) {
      // A step that is whole along K needs no test on that axis.
      bool const has_line = (kWholeVectors && !kAlongK) || pass * kPassLines < lines;
      bool const has_bytes = !kWholeVectors || kAlongK || offset < bytes;
      copy_async<kCopyBytes>(piece(stage, pass, offset), next + pass * pass_stride + offset,
                             kWholeVectors ? kCopyBytes : min(max(bytes - offset, 0), kCopyBytes),
                             wanted && exists && has_line && has_bytes);
    });
  }

  char const* next = nullptr;  ///< This thread's first piece of the next step.
  int extent = 0;              ///< How much of the tile's M or N exists.
  int shift = 0;
};

}  // namespace cutlass_py
