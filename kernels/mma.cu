/// @file
/// @brief The `mma` family: `mma.sync` on tiles that `cp.async` stages, for any order and alignment.
///
/// Blocks are persistent, and their loads run `kStages - 1` steps over K ahead of their arithmetic, from one
/// tile into the next. So a short K, too, keeps memory busy. `backends/cuda/mma.py` lays out the shared
/// memory.

#include "common/epilogue.cuh"
#include "mma/tile_copy.cuh"
#include "mma/warp_product.cuh"

namespace cutlass_py {

using LoaderA = TileLoader<TensorA, true, kTileM, kAlignmentA, kPitchA>;
using LoaderB = TileLoader<TensorB, false, kTileN, kAlignmentB, kPitchB>;
using Product = WarpProduct<kWarpM, kWarpN>;

static_assert(LoaderA::kBytes + LoaderB::kBytes <= kStageBytes && 8 * kPitchD * kThreads / 32 <= kStageBytes);

/// @brief Requests every step of every tile of this block, in order.
class Feeder {
 public:
  DEVICE Feeder(Params const& params, TileScheduler const& scheduler)
      : params(params), scheduler(scheduler) {}

  /// @brief Starts to copy the next step, if there is one, and closes a group of copies either way.
  DEVICE void request(char* stage) {
    if (k_left <= 0 && next_tile < scheduler.tile_count) {
      Tile const tile = scheduler.locate<kTileM, kTileN>(params, next_tile);
      a = {params, params.a, tile}, b = {params, params.b, tile};
      k_left = tile.k_end - tile.k_begin;
      next_tile += gridDim.x;
    }
    if (k_left > 0) {
      a.request(params.a, stage, min(k_left, kTileK));
      b.request(params.b, stage + LoaderA::kBytes, min(k_left, kTileK));
      k_left -= kTileK;
    }
    commit_copies();
  }

 private:
  Params const& params;
  TileScheduler const& scheduler;
  LoaderA a;
  LoaderB b;
  int next_tile = blockIdx.x, k_left = 0;
};

/// @brief Applies the epilogue to a warp's sums and stores them, 8 rows at a time.
///
/// A lane's two outputs are too few bytes for a good store unless they are wide, so the others go through
/// `staging`.
DEVICE void store(Params const& params, Batch batch, int row, int column, Product const& product,
                  char* staging) {
  // Inputs are fetched for several stores at once, to keep several loads in flight.
  constexpr int kAtOnce = kWarpN % 32 == 0 ? 32 : 8;
  int const lane_row = threadIdx.x % 32 / 4, lane_column = threadIdx.x % 4 * 2;
  Epilogue const epilogue{params, batch, row + lane_row, column + lane_column};
  RowWriter<kPitchD ? kWarpN : 16, kPitchD> const writer(params, batch, row, column, staging);
#pragma unroll
  for (int i = 0; i < kWarpM; i += 8) {
    if (i >= params.m - row) break;
#pragma unroll
    for (int first = 0; first < kWarpN; first += kAtOnce) {
      Epilogue::Inputs<2> inputs[kAtOnce / 8];
#pragma unroll
      for (int j = 0; j < kAtOnce; j += 8) inputs[j / 8] = epilogue.fetch<2>(i, first + j);
#pragma unroll
      for (int j = 0; j < kAtOnce; j += 8) {
        auto const outputs = epilogue.apply(product.pair(i, first + j), inputs[j / 8]);
        if constexpr (kPitchD > 0) {
          writer.staged.store(lane_row, lane_column + first + j, outputs);
        } else {
          epilogue.store(i, first + j, outputs);
        }
      }
    }
    if constexpr (kPitchD > 0) writer.flush(i);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kResidentBlocks)
    mma_gemm(__grid_constant__ Params const params, __grid_constant__ TileScheduler const scheduler) {
  char* const shared = shared_memory();
  // The shuffle tells the compiler that a warp's lanes agree.
  unsigned const warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  int const warp_row = warp / (kTileN / kWarpN) * kWarpM, warp_column = warp % (kTileN / kWarpN) * kWarpN;

  follow_previous_kernel();
  Feeder feeder(params, scheduler);
#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) feeder.request(shared + stage * kStageBytes);

  constexpr int kLastStage = (kStages - 1) * kStageBytes;
  int reading = 0, spent = kLastStage;
  for (int index = blockIdx.x; index < scheduler.tile_count; index += gridDim.x) {
    Tile const tile = scheduler.locate<kTileM, kTileN>(params, index);
    LoaderA const lines_a(params, params.a, tile);
    LoaderB const lines_b(params, params.b, tile);
    bool const has_work = warp_row < params.m - tile.row && warp_column < params.n - tile.column;
    Product product;

#pragma unroll 1
    for (int k_left = tile.k_end - tile.k_begin; k_left > 0; k_left -= kTileK) {
      char* const stage = shared + reading;
      await_copies<kStages - 2>();
      lines_a.realign(stage);
      lines_b.realign(stage + LoaderA::kBytes);
      // One barrier both opens this stage and frees the one before.
      __syncthreads();
      feeder.request(shared + spent);

      auto const a = LoaderA::Matrix{stage}.from(warp_row, 0);
      auto const b = LoaderB::Matrix{stage + LoaderA::kBytes}.from(0, warp_column);
      if (has_work && k_left > kTileK - kInstructionK) {
#pragma unroll
        for (int k = 0; k < kTileK; k += kInstructionK) product.add(a.from(0, k), b.from(k, 0));
      } else if (has_work && kInstructionK < kTileK) {
#pragma unroll 1
        for (int k = 0; k < k_left; k += kInstructionK) product.add(a.from(0, k), b.from(k, 0));
      }
      spent = reading;
      reading = reading == kLastStage ? 0 : reading + kStageBytes;
    }

    // The last stage is not refilled until after the next barrier, so the outputs can pass through it.
    if constexpr (kPitchD > 0) __syncthreads();
    if (has_work)
      store(params, tile.output_batch, tile.row + warp_row, tile.column + warp_column, product,
            shared + spent + warp * 8 * kPitchD);
  }
}

}  // namespace cutlass_py
