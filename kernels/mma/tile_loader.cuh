/// @file
/// @brief Copies tiles of A or B to shared memory in aligned vectors, however their lines are aligned.
#pragma once

#include "common/schedulers/grid.cuh"
#include "mma/constants.cuh"
#include "mma/ptx.cuh"
#include "mma/shared_matrix.cuh"

namespace cutlass_py {

/// @brief Moves `words` down by `shift` bytes, fewer than 16. The last four words are left undefined.
template <int N>
DEVICE void shift_down(Vector<uint32_t, N>& words, int shift) {
#pragma unroll
  for (int i = 0; i < N - 2; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < N - 3; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < N - 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
}

/// @brief One thread's part in copying A or B to shared memory, one step over K after another.
///
/// A line is a row or a column of the tile, whichever is contiguous, and each warp owns a range of lines.
/// What lies beyond K becomes zero; what lies beyond M or N may be anything, as it only reaches sums that are
/// never stored.
///
/// `cp.async` needs lines aligned to 4 bytes. Any other line is copied as the aligned vectors that cover it,
/// which may be one more than its length needs, and `realign` then shifts it into place.
/// @tparam kExtent The tile's M or N.
/// @tparam kAlignment Bytes of which the global address of every line is a multiple.
/// @tparam kLanes The lanes that share the copying of a line.
template <class AnyTensor, bool kIsA, int kExtent, int kAlignment, int kPitch, unsigned kLanes>
class TileLoader {
  using Element = typename AnyTensor::Element;
  static constexpr int kSize = sizeof(Element);
  static constexpr bool kAlongK = kIsA == AnyTensor::kRowMajor, kShifted = kAlignment < 4;
  static constexpr int kLines = kAlongK ? kExtent : kTileK, kLineBytes = (kAlongK ? kTileK : kExtent) * kSize;
  static constexpr int kCopyBytes = kShifted ? 16 : kAlignment, kCopiedBytes = kLineBytes + 16 * kShifted;

  static constexpr int kWarpLines = ceil_div(kLines, kThreads / 32);
  static constexpr int kPassLines = 32 / kLanes, kPasses = ceil_div(kWarpLines, kPassLines);
  static constexpr int kSpan = kLanes * kCopyBytes;

 public:
  using Matrix = SharedMatrix<Element, AnyTensor::kRowMajor, kPitch>;
  static constexpr int kBytes = kLines * kPitch;

  /// @brief Whether later steps lie at higher addresses, as `request_inner` needs.
  static DEVICE bool ascends(AnyTensor const& tensor) { return kAlongK || line_stride(tensor) > 0; }

  DEVICE TileLoader() {}

  DEVICE TileLoader(Params const& params, AnyTensor const& tensor, Tile const& tile)
      : extent(min(kExtent, kIsA ? params.m - tile.row : params.n - tile.column)) {
    auto const* corner =
        reinterpret_cast<char const*>(kIsA ? tensor.at(tile.batch, tile.row, tile.k_begin)
                                           : tensor.at(tile.batch, tile.k_begin, tile.column));
    next = corner + (warp_line() + lane_line()) * line_stride(tensor) + first_byte();
    shift = misalignment(corner + (warp_line() + Runs::line()) * line_stride(tensor));

    auto const highest = [](int64_t stride, int count) { return stride > 0 ? count - 1 : 0; };
    Batch const last_batch = {highest(tensor.outer_stride, params.outer_batches),
                              highest(tensor.inner_stride, params.inner_batches.value)};
    auto const* last = tensor.at(AnyTensor::kIsListed ? tile.batch : last_batch,
                                 highest(tensor.row_stride(), kIsA ? params.m : params.k),
                                 highest(tensor.column_stride(), kIsA ? params.k : params.n));
    end = reinterpret_cast<uint64_t>(last + 1) & -kCopyBytes;
  }

  /// @brief If `wanted`, starts to copy a step with no bounds along K. At least 16 bytes of K must follow.
  DEVICE void request_inner(AnyTensor const& tensor, char* stage, bool wanted) const {
    for_each_copy<true>(tensor, stage, kTileK, [&](char* to, char const* from, int valid, bool exists) {
      copy_async<kCopyBytes>(to, from, valid, wanted && exists);
    });
  }

  /// @brief Starts to copy any step, of which `depth` along K exists.
  DEVICE void request(AnyTensor const& tensor, char* stage, int depth) const {
    bool has_end = false;
    for_each_copy<false>(tensor, stage, depth, [&](char* to, char const* from, int valid, bool exists) {
      copy_async<kCopyBytes>(to, from, valid, exists && !is_end(from));
      has_end |= is_end(from);
    });
    if (has_end) {
      for_each_copy<false, true>(tensor, stage, depth,
                                 [&](char* to, char const* from, int valid, bool exists) {
                                   if (exists && is_end(from)) copy_part<kCopyBytes>(to, from, valid);
                                 });
    }
    if (!kAlongK && depth < kTileK) {
      for_each([&](int line, int offset, bool exists) {
        if (exists && warp_line() + lane_line() + line >= depth)
          *reinterpret_cast<Vector<char, kCopyBytes>*>(piece(stage, line, offset)) = {};
      });
    }
  }

  DEVICE void advance(AnyTensor const& tensor) {
    next += kAlongK ? kLineBytes : kTileK * line_stride(tensor);
  }

  /// @brief Shifts this warp's lines of a step of the tile, once this thread's copies have landed.
  /// @param depth How much of K is left from that step on.
  DEVICE void realign(char* stage, int depth) const {
    if constexpr (kShifted) {
      if (!__any_sync(~0u, warp_line() < (kAlongK ? extent : min(depth, kLines)))) return;
      __syncwarp();
#pragma unroll
      for (int first = 0; first < kWarpLines; first += Runs::kLines) {
        bool const exists = Runs::exists() && owns(first + Runs::line(), first + Runs::kLines);
        // Lanes with no run read the warp's first, which costs less than a branch.
        char* const run =
            stage + warp_line() * kPitch + (exists ? (first + Runs::line()) * kPitch + Runs::byte() : 0);
        auto words = *reinterpret_cast<Vector<uint32_t, Runs::kWords + 4> const*>(run);
        shift_down(words, shift);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < Runs::kWords; i += 4)
          if (exists)
            reinterpret_cast<uint4*>(run)[i / 4] = {words[i], words[i + 1], words[i + 2], words[i + 3]};
      }
    }
  }

 private:
  /// How a warp shares out `realign`. Each lane's run reads an extra vector, so long runs waste least.
  struct Runs {
    static constexpr int kVectors = kLineBytes / 16;
    static constexpr unsigned kLines = kWarpLines > 16 ? 32 : kWarpLines > 8 ? 16 : kWarpLines > 4 ? 8 : 4;
    static constexpr unsigned kPerLine = (kVectors | 32 / kLines) & -(kVectors | 32 / kLines);
    static constexpr int kWords = 4 * kVectors / kPerLine;

    // Eight lanes access shared memory together. Eight lines, or else one line's runs, share no bank.
    static DEVICE int line() { return kLines >= 8 ? threadIdx.x % kLines : threadIdx.x % 32 / 8; }
    static DEVICE int index() { return kLines >= 8 ? threadIdx.x % 32 / kLines : threadIdx.x % 8; }
    static DEVICE int byte() { return index() * 4 * kWords; }
    static DEVICE bool exists() { return kLines * kPerLine == 32 || index() < kPerLine; }
  };

  static DEVICE int warp_line() { return threadIdx.x / 32 * kWarpLines; }
  static DEVICE int lane_line() { return threadIdx.x % 32 / kLanes; }
  static DEVICE int first_byte() { return threadIdx.x % 32 % kLanes * kCopyBytes; }

  /// Whether this offset from the warp's first line is one of its lines. It must be under `bound`.
  static DEVICE bool owns(int line, int bound) {
    return (bound <= kWarpLines || line < kWarpLines) &&
           (kLines % (kThreads / 32) == 0 || warp_line() + line < kLines);
  }

  static DEVICE int64_t line_stride(AnyTensor const& tensor) {
    return (AnyTensor::kRowMajor ? tensor.row_stride() : tensor.column_stride()) * kSize;
  }

  static DEVICE char* piece(char* stage, int line, int offset) {
    return stage + ((warp_line() + lane_line()) * kPitch + first_byte()) + line * kPitch + offset;
  }

  /// Visits each of this thread's pieces: its lines and bytes from the thread's first, and whether it exists.
  template <bool kRolled = false, class Visit>
  static DEVICE void for_each(Visit visit) {
    constexpr int kUnrolled = kRolled ? 1 : kPasses;
    bool const has_group = 32 % kLanes == 0 || lane_line() < kPassLines;
#pragma unroll kUnrolled
    for (int pass = 0; pass < kPasses; ++pass) {
      int const line = pass * kPassLines;
      bool const has_line = has_group && owns(lane_line() + line, kPassLines + line);
#pragma unroll
      for (int offset = 0; offset < kCopiedBytes; offset += kSpan)
        visit(line, offset,
              has_line && (offset + kSpan <= kCopiedBytes || first_byte() + offset < kCopiedBytes));
    }
  }

  /// Visits each of this thread's pieces that a step needs: where it goes, where from, and its valid bytes.
  template <bool kWholeVectors, bool kRolled = false, class Visit>
  DEVICE void for_each_copy(AnyTensor const& tensor, char* stage, int depth, Visit visit) const {
    int const lines = (kAlongK ? extent : depth) - warp_line() - lane_line();
    int const bytes = (kAlongK ? depth : extent) * kSize - first_byte();
    for_each<kRolled>([&](int line, int offset, bool exists) {
      char const* const first = next + line * line_stride(tensor);
      int const left = bytes + (kShifted ? misalignment(first) : 0) - offset;
      // A step that is whole along K needs no test on that axis.
      bool const has_line = (kWholeVectors && !kAlongK) || line < lines;
      bool const has_bytes = !kWholeVectors || kAlongK || left > 0;
      auto const vector = reinterpret_cast<uint64_t>(first) & (kShifted ? ~15ull : ~0ull);
      visit(piece(stage, line, offset), reinterpret_cast<char const*>(vector) + offset,
            kWholeVectors ? kCopyBytes : min(max(left, 0), kCopyBytes), exists && has_line && has_bytes);
    });
  }

  /// Whether the array may end inside this piece. A false alarm costs only time.
  DEVICE bool is_end(char const* from) const {
    return kCopyBytes > kSize && uint32_t(reinterpret_cast<uint64_t>(from)) == end;
  }

  /// Where this thread's first piece of the next step would start, if unshifted.
  char const* next = nullptr;
  int extent = 0;    ///< How much of the tile's M or N exists.
  int shift = 0;     ///< Of the lines that this thread realigns.
  uint32_t end = 0;  ///< The low bits of the address of the piece that the array ends in.
};

}  // namespace cutlass_py
