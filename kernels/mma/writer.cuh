/// @file
/// @brief Applies the epilogue to a warp's sums and stores them, 8 rows at a time.
///
/// A lane's two outputs are too few bytes for a good store unless they are wide, so most pass through shared
/// memory, where they lie at their global addresses modulo 16.
#pragma once

#include "common/epilogue.cuh"
#include "mma/constants.cuh"
#include "mma/store_run.cuh"
#include "mma/warp_product.cuh"

namespace cutlass_py {

enum class Store {
  kRegisters,  ///< Straight from the accumulators.
  kRows,       ///< Each row as a run.
  kFlat,       ///< The warp has whole rows with no gaps between them, which make one run.
};

constexpr auto kStore = Store(kStoreKind);

class Writer {
  static constexpr int kSize = sizeof(ElementD), kRowBytes = kWarpN * kSize;
  static constexpr int kAlignment = TensorD::kAccess * kSize == 16 ? 16 : kSize;

 public:
  /// @param row, column The warp's first element.
  /// @param staging Shared memory for 8 rows of `kPitchD`.
  DEVICE Writer(Params const& params, Batch batch, int row, int column, char* staging)
      : epilogue{params, batch, row + lane_row(), column + lane_column()},
        first(reinterpret_cast<char*>(params.d.at(batch, row, column))),
        stride(params.d.row_stride() * kSize),
        rows(params.m - row),
        bytes(min(params.n - column, kWarpN) * kSize),
        staging(staging) {}

  DEVICE void operator()(WarpProduct<kWarpM, kWarpN, kLags> const& product) const {
    // Inputs are fetched for several outputs at once, to keep several loads in flight.
    constexpr int kAtOnce = kWarpN % 32 == 0 ? 32 : kWarpN % 16 == 0 ? 16 : 8;
#pragma unroll
    for (int i = 0; i < kWarpM; i += 8) {
      if (i >= rows) break;
#pragma unroll
      for (int start = 0; start < kWarpN; start += kAtOnce) {
        Epilogue::Inputs<2> inputs[kAtOnce / 8];
#pragma unroll
        for (int j = 0; j < kAtOnce; j += 8) inputs[j / 8] = epilogue.fetch<2>(i, start + j);
#pragma unroll
        for (int j = 0; j < kAtOnce; j += 8)
          put(i, start + j, epilogue.apply(product.pair(i, start + j), inputs[j / 8]));
      }
      if constexpr (kStore != Store::kRegisters) {
        __syncwarp();
        flush(i);
        __syncwarp();
      }
    }
  }

 private:
  static DEVICE int lane_row() { return threadIdx.x % 32 / 4; }
  static DEVICE int lane_column() { return threadIdx.x % 4 * 2; }

  /// The low bits of a row's address.
  DEVICE uint32_t low_address(int row) const {
    return uint32_t(reinterpret_cast<uint64_t>(first)) + row * uint32_t(stride);
  }

  /// Where row `i + row` is staged.
  DEVICE char* staged(int i, int row) const {
    if constexpr (kAlignment == 16) return staging + row * (kStore == Store::kFlat ? bytes : kPitchD);
    // Eight rows later an address is the same modulo 16, unless elements are single bytes.
    int const shifted = kSize > 1 ? 0 : i;
    if constexpr (kStore == Store::kFlat) return staging + low_address(shifted) % 16 + row * bytes;
    return staging + row * kPitchD + low_address(shifted + row) % 16;
  }

  DEVICE void put(int i, int j, Vector<ElementD, 2> const& outputs) const {
    if constexpr (kStore == Store::kRegisters) {
      epilogue.store(i, j, outputs);
    } else {
      int const valid = kStore == Store::kFlat ? bytes / kSize - lane_column() - j : 2;
      SharedMatrix<ElementD, true, 0, kAlignment>{staged(i, lane_row())}.store(0, lane_column() + j, outputs,
                                                                               valid);
    }
  }

  DEVICE void flush(int i) const {
    constexpr unsigned kLanes = kRowBytes > 128 ? 16 : kRowBytes > 64 ? 8 : 4;
    constexpr int kPassRows = 32 / kLanes;
    int const first_row = threadIdx.x % 32 / kLanes;
    char* line = first + first_row * stride + i * stride;
    if constexpr (kStore == Store::kFlat) {
      store_run<kAlignment, 32>(first + i * stride, staged(i, 0), min(rows - i, 8) * bytes, 8 * kRowBytes);
    } else {
      constexpr int kUnrolled = kAlignment == 16 ? 4 : 2;
#pragma unroll kUnrolled
      for (int pass = 0; pass < 8; pass += kPassRows, line += kPassRows * stride) {
        int const row = first_row + pass;
        store_run<kAlignment, kLanes>(line, staged(i, row), i + row < rows ? bytes : 0, kRowBytes);
      }
    }
  }

  Epilogue const epilogue;
  char* const first;
  int64_t const stride;
  int const rows;   ///< Rows of D from the warp's first to the last.
  int const bytes;  ///< How much of the warp's part of a row lies inside D.
  char* const staging;
};

}  // namespace cutlass_py
