/// @file
/// @brief Adds up split-K's partial sums in order, and applies the epilogue once.
///
/// A is the workspace, with rows padded to whole vectors, and `k` counts its slices. With none, this is the
/// whole GEMM for an empty K.
#include "common/epilogue.cuh"
#include "common/schedulers/grid.cuh"
#include "common/warp_slices.cuh"

namespace cutlass_py {

using host::kThreads, host::kTileM, host::kTileN;

constexpr int kPerThread = kTileM * kTileN / kThreads, kThreadsPerRow = kTileN / kPerThread;
constexpr int kInFlight = 64 / kPerThread * 4 / (sizeof(Accumulator) < 4 ? 4 : sizeof(Accumulator));
using Sums = Vector<Accumulator, kPerThread>;

extern "C" __global__ void __launch_bounds__(kThreads)
    reduce(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid) {
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  int const row = tile.row + threadIdx.x / kThreadsPerRow,
            column = tile.column + threadIdx.x % kThreadsPerRow * kPerThread;
  follow_previous_kernel();
  if (row >= params.m || column >= params.n) return;

  Epilogue const epilogue{params, tile.batch, row, column};
  auto const inputs = epilogue.fetch<kPerThread>(0, 0);
  Sums sums = {};
  for (int first = 0; first < params.k; first += kInFlight) {
    Sums partials[kInFlight] = {};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      if (first + i < params.k)
        partials[i] = *reinterpret_cast<Sums const*>(
            params.a.at(params.output_batch(tile.batch, first + i), row, column));
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) sums[j] = add_partial_sums(sums[j], partials[i][j]);
  }
  epilogue.store(0, 0, epilogue.apply(sums, inputs));
}

}  // namespace cutlass_py
