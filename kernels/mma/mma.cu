/// @file
/// @brief The `mma` family: `mma.sync` on tiles that `cp.async` stages, for any order and alignment.
///
/// Blocks are persistent, and their loads run `kStages - 1` steps over K ahead of their arithmetic, from one
/// tile into the next. So a short K, too, keeps memory busy. `families/mma/layout.py` lays out the
/// shared memory.

#include "common/schedulers/one_group.cuh"
#include "common/warp_slices.cuh"
#include "mma/tile_loader.cuh"
#include "mma/writer.cuh"

namespace cutlass_py {

using LoaderA = TileLoader<TensorA, true, kTileM, kAlignmentA, kPitchA, kLanesA>;
using LoaderB = TileLoader<TensorB, false, kTileN, kAlignmentB, kPitchB, kLanesB>;

static_assert(LoaderA::kBytes + LoaderB::kBytes <= kStageBytes && 8 * kPitchD * kThreads / 32 <= kStageBytes);

/// @brief Requests every step of every tile of this block, in order.
///
/// A step is `begin`, then `end`. Between them `request_a` and `request_b`, which have no branches, can copy
/// all but the last steps of a tile in the shadow of the tensor cores.
template <class Grid>
class Feeder {
 public:
  DEVICE Feeder(Params const& params, Grid const& grid) : params(params), grid(grid) {}

  /// @param will_request Whether `request_a` and `request_b` follow.
  DEVICE void begin(char* free_stage, bool will_request) {
    stage = free_stage;
    if (will_request && is_inner()) return;
    if (k_left <= 0 && next_tile < grid.tile_count) {
      Tile const tile = grid.template locate<kTileM, kTileN>(params, next_tile);
      a = {params, params.a, tile}, b = {params, params.b, tile};
      k_left = tile.k_end - tile.k_begin;
      next_tile += gridDim.x;
    }
    if (k_left > 0 && !(will_request && is_inner())) {
      a.request(params.a, stage, min(k_left, kTileK));
      b.request(params.b, stage + LoaderA::kBytes, min(k_left, kTileK));
    }
  }

  DEVICE void request_a() const { a.request_inner(params.a, stage, is_inner()); }
  DEVICE void request_b() const { b.request_inner(params.b, stage + LoaderA::kBytes, is_inner()); }

  /// @brief Closes a group of copies, even an empty one.
  DEVICE void end() {
    commit_copies();
    a.advance(params.a), b.advance(params.b);
    k_left -= kTileK;
  }

 private:
  DEVICE bool is_inner() const {
    return k_left >= kTileK + 16 / int(sizeof(ElementA)) && LoaderA::ascends(params.a) &&
           LoaderB::ascends(params.b);
  }

  Params const& params;
  Grid const& grid;
  LoaderA a;
  LoaderB b;
  char* stage;
  int next_tile = blockIdx.x, k_left = 0;
};

template <class Grid>
DEVICE void multiply_tiles(Params const& params, Grid const& grid) {
  char* const shared = shared_memory();
  // The shuffle tells the compiler that a warp's lanes agree.
  unsigned const warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  constexpr int kWarpsN = kTileN / kWarpN, kSlices = kTileK / kWarpK, kSliceWarps = kThreads / 32 / kSlices;
  unsigned const slice = kSlices > 1 ? warp / kSliceWarps : 0, place = warp - slice * kSliceWarps;
  int const warp_row = place / kWarpsN * kWarpM, warp_column = place % kWarpsN * kWarpN;
  int const warp_k = slice * kWarpK;

  follow_previous_kernel();
  Feeder feeder(params, grid);
  // The first tile starts with idle steps, which fill the pipeline.
  int idle_k = (kStages - 1) * kTileK;
  constexpr int kLastStage = (kStages - 1) * kStageBytes;
  int reading = 0, spent = kLastStage;
  for (int index = blockIdx.x; index < grid.tile_count; index += gridDim.x) {
    Tile const tile = grid.template locate<kTileM, kTileN>(params, index);
    LoaderA const lines_a(params, params.a, tile);
    LoaderB const lines_b(params, params.b, tile);
    bool const has_work = warp_row < params.m - tile.row && warp_column < params.n - tile.column;
    int const depth = tile.k_end - tile.k_begin;
    WarpProduct<kWarpM, kWarpN, kLags> product;

#pragma unroll 1
    for (int k_left = depth + idle_k; k_left > 0; k_left -= kTileK) {
      char* const stage = shared + reading;
      await_copies<kStages - 2>();
      if (k_left <= depth) {
        lines_a.realign(stage, k_left);
        lines_b.realign(stage + LoaderA::kBytes, k_left);
      }
      // One barrier both opens this stage and frees the one before.
      __syncthreads();
      int const my_k = has_work && k_left <= depth ? k_left - warp_k : 0;
      bool const is_whole = my_k > kWarpK - kInstructionK;
      feeder.begin(shared + spent, is_whole);

      auto const a = LoaderA::Matrix{stage}.from(warp_row, warp_k);
      auto const b = LoaderB::Matrix{stage + LoaderA::kBytes}.from(warp_k, warp_column);
      if (is_whole) {
        product.step([&] {
#pragma unroll
          for (int k = 0; k < kWarpK; k += kInstructionK) {
            product.add(a.from(0, k), b.from(k, 0));
            if (k == 0) feeder.request_a();
            if (k == (kWarpK > kInstructionK && kStages > 2 ? kInstructionK : 0)) feeder.request_b();
          }
        });
      } else if (kInstructionK < kWarpK) {
        product.step([&] {
#pragma unroll 1
          for (int k = 0; k < my_k; k += kInstructionK) product.add(a.from(0, k), b.from(k, 0));
        });
      }
      feeder.end();
      spent = reading;
      reading = reading == kLastStage ? 0 : reading + kStageBytes;
    }
    product.finish();
    idle_k = 0;

    // The last stage is not refilled until after the next barrier, so the outputs can pass through it.
    bool const has_totals =
        add_warp_slices<RealSum, kSlices, kThreads, kStageBytes>(product.sums, shared + spent);
    if constexpr (kStore != Store::kRegisters) __syncthreads();
    if (has_work && has_totals)
      Writer(params, tile.output_batch, tile.row + warp_row, tile.column + warp_column,
             shared + spent + warp * 8 * kPitchD)(product);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kResidentBlocks)
    mma_gemm(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid) {
  in_own_group<kTileM, kTileN>(params, grid,
                               [](auto const& own, auto const& tiles) { multiply_tiles(own, tiles); });
}

}  // namespace cutlass_py
