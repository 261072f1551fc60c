/// @file
/// @brief Moves tiles between global and shared memory in aligned vectors, however their lines are aligned.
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

/// @brief The most lanes, a power of two, among which `count` pieces of a line divide evenly.
DEVICE constexpr int lanes_for(int count) { return (count | 32) & -(count | 32); }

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
template <class AnyTensor, bool kIsA, int kExtent, int kAlignment, int kPitch>
class TileLoader {
  using Element = typename AnyTensor::Element;
  static constexpr int kSize = sizeof(Element);
  static constexpr bool kAlongK = kIsA == AnyTensor::kRowMajor, kShifted = kAlignment < 4;
  static constexpr int kLines = kAlongK ? kExtent : kTileK, kLineBytes = (kAlongK ? kTileK : kExtent) * kSize;
  static constexpr int kCopyBytes = kShifted ? 16 : kAlignment;

  // A thread's lines are a multiple of 16 bytes apart if they are shifted, so that all shift alike.
  static constexpr unsigned kLanes =
      lanes_for(kLineBytes / kCopyBytes | (kShifted ? kThreads * kSize / 16 : 0));
  static constexpr int kSpan = kLanes * kCopyBytes, kSpans = kLineBytes / kSpan;
  static constexpr int kPassLines = kThreads / kLanes, kPasses = ceil_div(kLines, kPassLines);

 public:
  using Matrix = SharedMatrix<Element, AnyTensor::kRowMajor, kPitch>;
  static constexpr int kBytes = kLines * kPitch;

  TileLoader() = default;

  DEVICE TileLoader(Params const& params, AnyTensor const& tensor, Tile const& tile)
      : extent(min(kExtent, kIsA ? params.m - tile.row : params.n - tile.column)) {
    auto const* corner = kIsA ? tensor.at(tile.batch, tile.row, tile.k_begin)
                              : tensor.at(tile.batch, tile.k_begin, tile.column);
    char const* line = reinterpret_cast<char const*>(corner) + first_line() * line_stride(tensor);
    shift = kShifted ? misalignment(line) : 0;
    next = line + (first_byte() - shift);
  }

  /// @brief Starts to copy the next step, of which `depth` along K exists.
  DEVICE void request(AnyTensor const& tensor, char* stage, int depth) {
    char* const mine = stage + first_line() * kPitch + first_byte();
    int64_t const pass_stride = kPassLines * line_stride(tensor);
    int const lines = (kAlongK ? extent : depth) - first_line();
    int const bytes = (kAlongK ? depth : extent) * kSize + shift - first_byte();
    for_each<kShifted>([&](int pass, int offset) {
      copy_async<kCopyBytes>(mine + pass * kPassLines * kPitch + offset, next + pass * pass_stride + offset,
                             min(max(bytes - offset, 0), kCopyBytes), pass * kPassLines < lines);
    });
    if (!kAlongK && depth < kTileK) {
      for_each<kShifted>([&](int pass, int offset) {
        if (pass * kPassLines >= lines && first_line() + pass * kPassLines < kLines)
          *reinterpret_cast<Vector<char, kCopyBytes>*>(mine + pass * kPassLines * kPitch + offset) = {};
      });
    }
    next += kAlongK ? kLineBytes : kTileK * line_stride(tensor);
  }

  /// @brief Shifts this warp's lines of any step of the tile, once this thread's copies have landed.
  DEVICE void realign(char* stage) const {
    if constexpr (kShifted) {
      char* const mine = stage + first_line() * kPitch + first_byte();
      uint4 vectors[kPasses][kSpans];
      __syncwarp();
      for_each([&](int pass, int offset) {
        vectors[pass][offset / kSpan] = load_shifted(mine + pass * kPassLines * kPitch + offset, shift);
      });
      __syncwarp();
      for_each([&](int pass, int offset) {
        *reinterpret_cast<uint4*>(mine + pass * kPassLines * kPitch + offset) = vectors[pass][offset / kSpan];
      });
    }
  }

 private:
  static DEVICE int first_line() { return threadIdx.x / kLanes; }
  static DEVICE int first_byte() { return threadIdx.x % kLanes * kCopyBytes; }

  static DEVICE int64_t line_stride(AnyTensor const& tensor) {
    return (AnyTensor::kRowMajor ? tensor.row_stride() : tensor.column_stride()) * kSize;
  }

  /// Visits each of this thread's pieces: the pass that has its line, and its offset from the first in that
  /// line.
  /// @tparam kExtra Whether to include the lines' extra vectors, some of which may be of lines beyond the
  /// tile.
  template <bool kExtra = false, class Visit>
  static DEVICE void for_each(Visit visit) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
#pragma unroll
      for (int offset = 0; offset < kLineBytes; offset += kSpan)
        if ((pass + 1) * kPassLines <= kLines || first_line() + pass * kPassLines < kLines)
          visit(pass, offset);
      // The lanes of a line take the extra vectors of different passes.
      if (kExtra && pass % kLanes == 0) visit(pass + threadIdx.x % kLanes, kLineBytes - first_byte());
    }
  }

  char const* next;  ///< This thread's first piece of the next step.
  int extent;        ///< How much of the tile's M or N exists.
  int shift;
};

/// @brief Copies a warp's `kColumns` of a row-major D out of shared memory, 8 rows at a time.
template <int kColumns, int kPitch>
class RowWriter {
  static constexpr int kSize = sizeof(ElementD), kPerVector = 16 / kSize;
  static constexpr bool kAligned = TensorD::kAccess == kPerVector;
  static constexpr unsigned kLanes = lanes_for(kColumns / kPerVector | 16);
  static constexpr int kSpans = kColumns / kPerVector / kLanes, kPassRows = 32 / kLanes,
                       kPasses = ceil_div(8, kPassRows);
  static constexpr int kEnds = kAligned ? 0 : ceil_div<int>(2 * kPerVector, kLanes);

 public:
  SharedMatrix<ElementD, true, kPitch> const staged;

  DEVICE RowWriter(Params const& params, Batch batch, int row, int column, char* staging)
      : staged{staging},
        first(reinterpret_cast<char*>(params.d.at(batch, row + first_row(), column))),
        stride(params.d.row_stride() * kSize),
        rows(first_row() < 8 ? params.m - row - first_row() : 0),
        bytes(min(params.n - column, kColumns) * kSize) {}

  /// @brief Writes the staged rows from `row` on, a multiple of 8. More may be staged once it returns.
  DEVICE void flush(int row) const {
    uint4 vectors[kPasses][kSpans];
    ElementD ends[kPasses][kEnds + 1];
    __syncwarp();
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      Cut const cut = cut_row(row, pass);
      char const* const from = staged.from(first_row() % 8 + pass * kPassRows, 0).first;
#pragma unroll
      for (int i = 0; i < kSpans; ++i)
        vectors[pass][i] = kAligned ? *reinterpret_cast<uint4 const*>(from + vector(i))
                                    : load_shifted(from + vector(i), cut.head);
#pragma unroll
      for (int i = 0; i < kEnds; ++i)
        if (cut.end(i) < bytes) ends[pass][i] = *reinterpret_cast<ElementD const*>(from + cut.end(i));
    }
    __syncwarp();
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      Cut const cut = cut_row(row, pass);
      char* const to = first + (row + pass * kPassRows) * stride;
      bool const exists = row + pass * kPassRows < rows;
#pragma unroll
      for (int i = 0; i < kSpans; ++i)
        if (exists && vector(i) < cut.middle)
          *reinterpret_cast<uint4*>(to + (cut.head + vector(i))) = vectors[pass][i];
#pragma unroll
      for (int i = 0; i < kEnds; ++i)
        if (exists && cut.end(i) < bytes) *reinterpret_cast<ElementD*>(to + cut.end(i)) = ends[pass][i];
    }
  }

 private:
  /// A row's bytes before its first aligned vector, and in its aligned vectors.
  struct Cut {
    unsigned head, middle;

    /// The offset of this lane's `i`th element among those on either side of the vectors.
    DEVICE unsigned end(int i) const {
      unsigned const offset = (i * kLanes + threadIdx.x % kLanes) * kSize;
      return offset < head ? offset : offset + middle;
    }
  };

  DEVICE Cut cut_row(int row, int pass) const {
    // Eight rows on, elements wider than a byte are aligned as before.
    int const offset = (kSize > 1 ? 0 : row) + pass * kPassRows;
    unsigned const head = kAligned ? 0 : min(-misalignment(first + offset * stride) & 15u, bytes);
    return {head, bytes - head & ~15u};
  }

  static DEVICE int first_row() { return threadIdx.x % 32 / kLanes; }
  static DEVICE unsigned vector(int i) { return (i * kLanes + threadIdx.x % kLanes) * 16; }

  char* const first;  ///< The start of this lane's first row.
  int64_t const stride;
  int const rows;  ///< From that one on.
  unsigned const bytes;
};

}  // namespace cutlass_py
