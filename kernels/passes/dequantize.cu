/// @file
/// @brief Writes the numbers that A's codes stand for to a row-major D, each rounded once from `float`.
///
/// The first source has each block's scale, and the second its zero point. With none, codes are only widened.
#include "common/packing.cuh"
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

using host::kPacked, host::kSigned;  ///< Whether A has 4-bit codes in the private order, and their sign.
using host::kThreads, host::kTileM, host::kTileN;

constexpr int kPerThread = kTileM * kTileN / kThreads, kThreadsPerRow = kTileN / kPerThread;

/// @brief Which block an element is in. See `Scale` in `backends/problem.py`.
struct Blocks {
  Divisor rows, columns;
  int row_shift, column_shift;  ///< Packed codes are shifted too.
  float zero;                   ///< Of every block, unless a source lists them.
};

/// @brief The codes of a run of neighbours in a row, of which the first `valid` exist.
template <class Codes>
DEVICE Vector<float, kPerThread> load_codes(Codes const& a, Blocks const& blocks, Batch batch, int row,
                                            int column, int valid) {
  Vector<float, kPerThread> codes;
  if constexpr (kPacked) {
#pragma unroll
    for (int i = 0; i < kPerThread; ++i)
      codes[i] = packed_code<kSigned>(a, batch, row + blocks.row_shift,
                                      column + min(i, valid - 1) + blocks.column_shift, a.row_stride());
  } else {
    auto const stored = a.template load<kPerThread>(a.at(batch, row, column), valid);
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) codes[i] = convert<float>(stored[i]);
  }
  return codes;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    dequantize(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid,
               __grid_constant__ Blocks const blocks) {
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  int const row = tile.row + threadIdx.x / kThreadsPerRow,
            column = tile.column + threadIdx.x % kThreadsPerRow * kPerThread, valid = params.n - column;
  follow_previous_kernel();
  if (row >= params.m || valid <= 0) return;

  auto const codes = load_codes(params.a, blocks, tile.batch, row, column, valid);
  int const block_row = blocks.rows.divide(row + blocks.row_shift).x;
  Vector<ElementD, kPerThread> numbers;
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    int const block_column = blocks.columns.divide(column + min(i, valid - 1) + blocks.column_shift).x;
    float scale = 1, zero = blocks.zero;
    params.sources.for_each([&](auto const& table, int slot) {
      (slot == 0 ? scale : zero) = convert<float>(*table.at(tile.batch, block_row, block_column));
    });
    numbers[i] = convert<ElementD>(op::multiply(op::subtract(codes[i], zero), scale));
  }
  params.d.store(params.d.at(tile.batch, row, column), valid, numbers);
}

}  // namespace cutlass_py
