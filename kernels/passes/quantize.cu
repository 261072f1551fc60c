/// @file
/// @brief Quantizes in blocks of any shape. No run crosses from one block into another.
///
/// A team of threads holds a block in its registers, so that A is read once. A block too large for that is
/// shared out in parts, and takes two launches: the first writes each part's largest magnitude to B.
#include "passes/quantize.cuh"

namespace cutlass_py {

using host::kInParts;  ///< Whether blocks have several parts.
using host::kOneRow;   ///< Whether a block has a single row.
using host::kTeam;     ///< Threads that take one part: a fraction of a warp, or all of them.

static_assert(kTeam <= 32 || kTeam == kThreads);

/// @brief The largest `magnitude`.
template <class T, int N>
DEVICE uint32_t largest(Vector<T, N> const& values) {
  uint32_t most = 0;
  if constexpr (sizeof(T) == 2) {
    // Compared in pairs as they are stored, the values need no registers for their widened copies.
    auto const pairs = bit_cast<Vector<uint32_t, N / 2>>(values);
#pragma unroll
    for (int i = 0; i < N / 2; ++i) most = __vmaxu2(most, pairs[i] & 0x7FFF7FFF);
    return __float_as_uint(convert<float>(T{uint16_t(max(most >> 16, most & 0xFFFF))}));
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) most = max(most, magnitude(values[i]));
    return most;
  }
}

/// @brief The greatest of a team's values. Every thread of the grid's block must call it.
DEVICE uint32_t team_max(uint32_t value) {
#pragma unroll
  for (int step = 1; step < min(kTeam, 32); step *= 2) value = max(value, __shfl_xor_sync(~0u, value, step));
  if constexpr (kTeam > 32) {
    __shared__ uint32_t warps[kTeam / 32 + 1];
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < kTeam / 32; ++warp) value = max(value, warps[warp]);
  }
  return value;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    quantize(__grid_constant__ Params const params, __grid_constant__ Quantization const q) {
  int const team = blockIdx.x * (kThreads / kTeam) + threadIdx.x / kTeam, member = threadIdx.x % kTeam;
  int2 const in_block = kInParts ? q.parts.divide(team) : int2{team, 0};
  int2 const in_row = q.across.divide(in_block.x), in_matrix = q.down.divide(in_row.x);
  int const part = in_block.y, block_row = in_matrix.y, block_column = in_row.y;
  Batch const batch = params.batch(in_matrix.x);
  int const first_row = block_row * q.rows, first_column = block_column * q.columns;
  // A team past the last has no rows, but still takes part in its warp's shuffles.
  int const rows = team < q.teams ? min(q.rows, params.m - first_row) : 0,
            columns = min(q.columns, params.n - first_column);

  // Calls `work(slot, row, column, valid)` for each run that this thread holds, from the run `first` on.
  auto const for_runs = [&](int first, auto work) {
#pragma unroll
    for (int slot = 0; slot < kHeld; ++slot) {
      int const run = first + slot * kTeam + member;
      int2 const at = kOneRow ? int2{0, min(run, q.row_runs.value)} : q.row_runs.divide(run);
      work(slot, at.x, at.y * kRun, at.x < rows ? columns - at.y * kRun : 0);
    }
  };
  ElementA const* const from = params.a.at(batch, first_row, first_column);
  ElementD* const to = params.d.at(batch, first_row, first_column);
  Vector<Run, kHeld> runs;
  auto const load = [&](int first) {
    for_runs(first, [&](int slot, int row, int column, int valid) {
      runs[slot] = params.a.load<kRun, Run>(
          from + row * params.a.row_stride() + column * params.a.column_stride(), valid);
    });
  };
  auto const measure = [&] { return largest(bit_cast<Vector<ElementA, kHeld * kRun>>(runs)); };
  auto const store = [&](int first, Divider const& divide) {
    for_runs(first, [&](int slot, int row, int column, int valid) {
      params.d.store(to + row * params.d.row_stride() + column * params.d.column_stride(), valid,
                     encode<ElementD>(runs[slot], q, [&](int) { return divide; }));
    });
  };
  auto const publish_scale = [&](uint32_t most) {
    float const scale = q.scale(team_max(most));
    if (rows && !member && !part) *params.sources.first.at(batch, block_row, block_column) = scale;
    return Divider(scale);
  };

  follow_previous_kernel();
  if constexpr (kInParts) {
    auto* const maxima = reinterpret_cast<uint32_t*>(params.b.data) + (team - part);
    int const begin = part * kHeld * kTeam, step = q.parts.value * kHeld * kTeam,
              end = rows * q.row_runs.value;
    uint32_t most = 0;
    if (q.measures) {
      for (int first = begin; first < end; first += step) load(first), most = max(most, measure());
      most = team_max(most);
      if (!member) maxima[part] = most;
    } else {
      for (int i = member; i < q.parts.value; i += kTeam) most = max(most, maxima[i]);
      Divider const divide = publish_scale(most);
      for (int first = begin; first < end; first += step) load(first), store(first, divide);
    }
  } else {
    load(0);
    store(0, publish_scale(measure()));
  }
}

}  // namespace cutlass_py
