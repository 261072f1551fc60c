/// @file
/// @brief Copies A, with any strides, to a row-major D whose rows are padded to whole 16-byte vectors.
#include "common/schedulers/grid.cuh"

namespace cutlass_py {

using host::kThreads, host::kTileM, host::kTileN;

constexpr int kPerVector = 16 / sizeof(ElementA), kVectorsPerRow = kTileN / kPerVector;
constexpr int kPasses = kTileM * kVectorsPerRow / kThreads;
using Elements = Vector<ElementA, kPerVector>;

extern "C" __global__ void __launch_bounds__(kThreads)
    pack(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid) {
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  ElementA const* const from = params.a.at(tile.batch, tile.row, tile.column);
  int const rows = params.m - tile.row, columns = params.n - tile.column;
  int const column = threadIdx.x % kVectorsPerRow * kPerVector;
  auto const row = [](int pass) { return int(pass * kThreads + threadIdx.x) / kVectorsPerRow; };
  follow_previous_kernel();

  Elements vectors[kPasses];
  if constexpr (TensorA::kColumnMajor) {
    // An odd pitch in words spreads a column over the banks.
    __shared__ ElementA turned[kTileN][kTileM + (sizeof(ElementA) < 4 ? 4 / sizeof(ElementA) : 1)];
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      int const index = (pass * kThreads + threadIdx.x) * kPerVector, i = index % kTileM, j = index / kTileM;
      vectors[pass] = bit_cast<Elements>(
          load_unaligned(from + i + j * params.a.column_stride(), j < columns ? rows - i : 0));
#pragma unroll
      for (int e = 0; e < kPerVector; ++e) turned[j][i + e] = vectors[pass][e];
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass)
#pragma unroll
      for (int e = 0; e < kPerVector; ++e) vectors[pass][e] = turned[column + e][row(pass)];
  } else {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      ElementA const* const first =
          from + row(pass) * params.a.row_stride() + column * params.a.column_stride();
      int const valid = row(pass) < rows ? columns - column : 0;
      vectors[pass] = TensorA::kRowMajor ? bit_cast<Elements>(load_unaligned(first, valid))
                                         : params.a.load<kPerVector>(first, valid);
    }
  }

#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass)
    if (row(pass) < rows && column < columns)
      *reinterpret_cast<uint4*>(params.d.at(tile.batch, tile.row + row(pass), tile.column + column)) =
          bit_cast<uint4>(vectors[pass]);
}

}  // namespace cutlass_py
