/// @file
/// @brief Copies tiles of a quantized A or B to shared memory, as the `float`s that its codes stand for.
///
/// Each element finds its own scale, so any block, zero point and order will do.
#pragma once

#include "common/packing.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

/// @brief How a factor's codes become numbers, along its rows in `x` and its columns in `y`.
///
/// See `Scale` in `backends/problem.py`.
struct Coding {
  int bits;  ///< Of a code, or 0 if the factor is not quantized.
  bool is_signed, is_row_major, has_zero_table;
  uint32_t zero;  ///< The bits of the `float` that is every block's zero point, unless there is a table.
  int2 block, shift;
};

constexpr Coding kCodingA = SIMT_CODING_A, kCodingB = SIMT_CODING_B;

/// @brief Does what `OperandLoader` does, with the same arguments.
template <class Source, bool kIsA, class Stage, int kExtent, int kDepth, int kThreads>
class DequantizingLoader {
 public:
  static constexpr bool kAsync = true;  ///< Nothing waits in registers.

  DEVICE DequantizingLoader(Source const& source, Params const& params, Tile const& tile, void* stages)
      : source_(source),
        params_(params),
        stages_(static_cast<float*>(stages)),
        batch_(tile.batch),
        first_mn_(kIsA ? tile.row : tile.column),
        k_begin_(tile.k_begin),
        k_(tile.k_end - max(ceil_div(tile.k_end - tile.k_begin, kDepth), 1) * kDepth) {}

  /// Waits for the loads, since to hold codes, scales and zero points would take too many registers.
  template <bool kFirst>
  DEVICE void request(int stage, bool wanted) {
    constexpr bool kAlongK = kIsA ? kCodingA.is_row_major : !kCodingB.is_row_major;
    constexpr int kInner = kAlongK ? kDepth : kExtent;
    // Lines past the edge repeat the last, so that the loads need no guard and overlap.
    int const last_mn = (kIsA ? params_.m : params_.n) - 1;
    if (!wanted) return;
#pragma unroll 4
    for (unsigned first = 0; first < kExtent * kDepth; first += kThreads) {
      unsigned const index = first + threadIdx.x;
      if (kExtent * kDepth % kThreads != 0 && index >= kExtent * kDepth) break;
      int const across = kAlongK ? index / kInner : index % kInner,
                down = kAlongK ? index % kInner : index / kInner;
      int const mn = min(first_mn_ + across, last_mn), k = k_ + down;
      bool const exists = !kFirst || k >= k_begin_;
      stages_[stage * Stage::kSize + Stage::offset(across, down)] =
          exists ? number(params_, kIsA ? mn : k, kIsA ? k : mn) : 0;
    }
    k_ += kDepth;
  }

  DEVICE void deliver(int) const {}

 private:
  template <class AnyParams>
  DEVICE float number(AnyParams const& params, int row, int column) const {
    constexpr Coding kForm = kIsA ? kCodingA : kCodingB;
    int const i = row + kForm.shift.x, j = column + kForm.shift.y;
    auto const entry = [&](auto const& table) {
      return convert<float>(*table.at(batch_, unsigned(i) / kForm.block.x, unsigned(j) / kForm.block.y));
    };

    float code, scale, zero = __uint_as_float(kForm.zero);
    if constexpr (kForm.bits > 4)
      code = convert<float>(*source_.at(batch_, row, column));
    else if constexpr (kForm.is_row_major)
      code = packed_code<kForm.is_signed>(source_, batch_, i, j, source_.row_stride());
    else
      code = packed_code<kForm.is_signed>(source_, batch_, j, i, source_.column_stride());
    if constexpr (kIsA) {
      scale = entry(params.a_scale);
      if constexpr (kForm.has_zero_table) zero = entry(params.a_zero);
    } else {
      scale = entry(params.b_scale);
      if constexpr (kForm.has_zero_table) zero = entry(params.b_zero);
    }
    return op::multiply(op::subtract(code, zero), scale);
  }

  Source const& source_;
  Params const& params_;
  float* const stages_;
  Batch const batch_;
  int const first_mn_, k_begin_;
  int k_;  ///< Where the next step starts. The first one is padded in front.
};

}  // namespace cutlass_py
