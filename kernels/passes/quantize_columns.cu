/// @file
/// @brief Quantizes in blocks of a single column, which would leave `quantize.cu` no neighbours to load.
///
/// A thread block takes a strip of blocks that lie side by side, and `Quantization::across` counts the
/// strips. One that is too tall for the registers is read twice.
#include "passes/quantize.cuh"

namespace cutlass_py {

using host::kStripRuns;  ///< In a row of a strip, each of which has its own lane.

constexpr int kStripColumns = kStripRuns * kRun, kRowsAtOnce = kThreads / kStripRuns;

static_assert(32 % kStripRuns == 0 && kStripColumns <= kThreads);

extern "C" __global__ void __launch_bounds__(kThreads)
    quantize_columns(__grid_constant__ Params const params, __grid_constant__ Quantization const q) {
  __shared__ uint32_t maxima[kStripColumns];
  __shared__ Divider dividers[kStripColumns];
  int2 const in_row = q.across.divide(blockIdx.x), in_matrix = q.down.divide(in_row.x);
  Batch const batch = params.batch(in_matrix.x);
  int const first_row = in_matrix.y * q.rows, rows = min(q.rows, params.m - first_row);
  int const first_column = in_row.y * kStripColumns, columns = params.n - first_column;
  int const column = threadIdx.x % kStripRuns * kRun;

  // Calls `work(slot, row, valid)` for each run that this thread holds, from the block's row `first` on.
  auto const for_runs = [&](int first, auto work) {
#pragma unroll
    for (int slot = 0; slot < kHeld; ++slot) {
      int const row = first + slot * kRowsAtOnce + threadIdx.x / kStripRuns;
      work(slot, first_row + row, row < rows ? columns - column : 0);
    }
  };
  Vector<Run, kHeld> runs;
  auto const load = [&](int first) {
    for_runs(first, [&](int slot, int row, int valid) {
      runs[slot] = params.a.load<kRun, Run>(params.a.at(batch, row, first_column + column), valid);
    });
  };

  if (threadIdx.x < kStripColumns) maxima[threadIdx.x] = 0;
  __syncthreads();
  follow_previous_kernel();
  Vector<uint32_t, kRun> most = {};
  int first = 0;
  for (;; first += kHeld * kRowsAtOnce) {
    load(first);
    auto const values = bit_cast<Vector<ElementA, kHeld * kRun>>(runs);
#pragma unroll
    for (int i = 0; i < kHeld * kRun; ++i) most[i % kRun] = max(most[i % kRun], magnitude(values[i]));
    if (rows - first <= kHeld * kRowsAtOnce) break;
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
#pragma unroll
    for (int step = kStripRuns; step < 32; step *= 2)
      most[i] = max(most[i], __shfl_xor_sync(~0u, most[i], step));
    if (threadIdx.x % 32 < kStripRuns) atomicMax(&maxima[column + i], most[i]);
  }
  __syncthreads();
  if (int const own = threadIdx.x; own < kStripColumns) {
    float const scale = q.scale(maxima[own]);
    if (own < columns) *params.sources.first.at(batch, in_matrix.y, first_column + own) = scale;
    dividers[own] = Divider(scale);
  }
  __syncthreads();

  Divider mine[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) mine[i] = dividers[column + i];
  // Upwards, since the last rows are still in registers, and those before them likeliest to be in a cache.
  for (;; load(first)) {
    for_runs(first, [&](int slot, int row, int valid) {
      params.d.store(params.d.at(batch, row, first_column + column), valid,
                     encode<ElementD>(runs[slot], q, [&](int i) { return mine[i]; }));
    });
    if ((first -= kHeld * kRowsAtOnce) < 0) break;
  }
}

}  // namespace cutlass_py
