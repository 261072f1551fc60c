/// @file
/// @brief The `wgmma` family: a persistent, warp-specialised GEMM for Hopper.
///
/// One producer thread streams tiles of A and B into a ring of stages by TMA, and runs ahead into the next
/// tile while the consumer warpgroups multiply and write. Consumers either split each tile's rows between
/// them, or play ping-pong: they take alternate tiles, so that one's epilogue hides behind the other's
/// products. The blocks of a cluster work on adjacent tiles, and each loads a part of what they share.
#include "common/schedulers/tiled.cuh"
#include "wgmma/pipeline.cuh"
#include "wgmma/writer.cuh"

namespace cutlass_py {

constexpr int kTileK = 128 / sizeof(ElementA);
constexpr int kConsumersPerTile = kPingPong ? 1 : kConsumers;
constexpr int kAtoms = kTileM / 64 / kConsumersPerTile;  ///< Instructions along M in one warpgroup.

/// @brief What the host knows of how the operands will use L2.
struct Hints {
  uint64_t policy_a, policy_b, policy_d;
  int prefetch_steps;
};

/// @brief Ranks run down the rows. The cluster's shape is a run-time value, so that it costs no compile.
struct Cluster {
  int rows, columns;

  DEVICE int size() const { return rows * columns; }
  DEVICE int row() const { return blockIdx.x & (rows - 1); }
  DEVICE int column() const { return (blockIdx.x & (size() - 1)) >> (__ffs(rows) - 1); }
  DEVICE int first_tile() const { return blockIdx.x >> (__ffs(size()) - 1); }
  DEVICE int tile_step() const { return gridDim.x >> (__ffs(size()) - 1); }

  /// @brief The ranks in this block's row, or in its column; 0 if it is alone there.
  DEVICE uint16_t row_mask() const {
    return columns > 1 ? ((1 << size()) - 1) / ((1 << rows) - 1) << row() : 0;
  }
  DEVICE uint16_t column_mask() const { return rows > 1 ? ((1 << rows) - 1) << rows * column() : 0; }

  DEVICE Tile locate(Params const& params, TileScheduler const& scheduler, int index) const {
    Tile tile = scheduler.locate(params, index, kTileM * rows, kTileN * columns);
    tile.row += kTileM * row(), tile.column += kTileN * column();
    return tile;
  }
};

/// @brief Loads one operand's part of a stage: `kExtent` of M or N, by `kTileK`.
template <bool kMnMajor, int kExtent>
struct Loader {
  static constexpr int kBytes = 128 * (kMnMajor ? ceil_div(kExtent, 64) * 64 : kExtent);

  ptx::TensorMap const& map;
  uint64_t policy;
  int part, parts;  ///< This block's turn among those that need the same data.
  uint16_t blocks;  ///< Their ranks, as `TensorMap::load` takes them.

  DEVICE void load(uint32_t to, ptx::Barrier landed, int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch,
                 [&](int offset, int4 at) { map.load(to + offset, at, landed, blocks, policy); });
  }

  DEVICE void prefetch(int mn, int k, Batch batch) const {
    for_each_box(mn, k, batch, [&](int, int4 at) { map.prefetch_box(at); });
  }

 private:
  template <class Visit>
  DEVICE void for_each_box(int mn, int k, Batch batch, Visit visit) const {
    if constexpr (kMnMajor) {
#pragma unroll
      for (int box = 0; box < kBytes / 8192; ++box)
        if ((box & (parts - 1)) == part) visit(8192 * box, {mn + 64 * box, k, batch.inner, batch.outer});
    } else {
      int const first = part * kExtent >> (__ffs(parts) - 1);
      visit(128 * first, {k, mn + first, batch.inner, batch.outer});
    }
  }
};

using LoaderA = Loader<kMnMajorA, kTileM>;
using LoaderB = Loader<kMnMajorB, kTileN>;
constexpr int kStageBytes = LoaderA::kBytes + LoaderB::kBytes;

/// @brief The work of the one thread that feeds the ring.
class Producer {
 public:
  DEVICE Producer(Params const& params, TileScheduler const& scheduler, Cluster const& cluster,
                  Hints const& hints, ptx::TensorMap const& map_a, ptx::TensorMap const& map_b)
      : params_(params),
        scheduler_(scheduler),
        cluster_(cluster),
        a_{map_a, hints.policy_a, cluster.column(), cluster.columns, cluster.row_mask()},
        b_{map_b, hints.policy_b, cluster.row(), cluster.rows, cluster.column_mask()} {}

  /// @brief Asks L2 for the first steps. L2 is coherent, so this may run before the previous kernel ends.
  DEVICE void prefetch(int steps) const {
    Tile const tile = cluster_.locate(params_, scheduler_, cluster_.first_tile());
#pragma unroll 1
    for (int k = tile.k_begin; k < min(tile.k_end, tile.k_begin + steps * kTileK); k += kTileK) {
      a_.prefetch(tile.row, k, stored_batch(params_.a, tile.batch));
      b_.prefetch(tile.column, k, stored_batch(params_.b, tile.batch));
    }
  }

  DEVICE void run(uint32_t stages, Pipeline<kStages> pipeline) const {
    for (int index = cluster_.first_tile(); index < scheduler_.tile_count; index += cluster_.tile_step()) {
      Tile const tile = cluster_.locate(params_, scheduler_, index);
      Batch const batch_a = stored_batch(params_.a, tile.batch),
                  batch_b = stored_batch(params_.b, tile.batch);
#pragma unroll 1
      for (int k = tile.k_begin; k < tile.k_end; k += kTileK, pipeline.advance()) {
        ptx::Barrier const landed = pipeline.acquire(kStageBytes);
        uint32_t const stage = stages + pipeline.stage * kStageBytes;
        a_.load(stage, landed, tile.row, k, batch_a);
        b_.load(stage + LoaderA::kBytes, landed, tile.column, k, batch_b);
      }
    }
    if (cluster_.size() > 1) pipeline.drain();
  }

 private:
  /// A tensor map has extent 1 along an axis on which the operand is broadcast.
  template <class AnyTensor>
  static DEVICE Batch stored_batch(AnyTensor const& tensor, Batch batch) {
    return {tensor.outer_stride ? batch.outer : 0, tensor.inner_stride ? batch.inner : 0};
  }

  Params const& params_;
  TileScheduler const& scheduler_;
  Cluster const& cluster_;
  LoaderA const a_;
  LoaderB const b_;
};

/// @brief Starts one stage's four instructions for 64 rows of the tile.
DEVICE void multiply_stage(wgmma::Accumulators& sums, uint32_t stage, int first_row, bool accumulate) {
#pragma unroll
  for (int step = 0; step < 4; ++step)
    sums.multiply(wgmma::descriptor<kMnMajorA>(stage + 128 * first_row, step),
                  wgmma::descriptor<kMnMajorB>(stage + LoaderA::kBytes, step), accumulate || step > 0);
}

/// @brief Adds a stage's product to `sums` on the CUDA cores.
///
/// The tensor cores keep only 14 bits of an fp8 sum.
DEVICE void promote_stage(wgmma::Accumulators& sums, uint32_t stage, int first_row) {
  wgmma::Accumulators partial;
  wgmma::fence();
  multiply_stage(partial, stage, first_row, false);
  wgmma::commit();
  wgmma::wait<0>();
  partial.pin();
#pragma unroll
  for (int i = 0; i < partial.kRegisters; ++i) sums.registers[i] += partial.registers[i];
}

DEVICE void consume(Params const& params, TileScheduler const& scheduler, Cluster const& cluster, int warp,
                    Writer writer, uint32_t stages, Pipeline<kStages> pipeline) {
  int const consumer = warp / 4, first_row = kPingPong ? 0 : consumer * kAtoms * 64;
  int turn = 0;
  for (int index = cluster.first_tile(); index < scheduler.tile_count; index += cluster.tile_step(), ++turn) {
    Tile const tile = cluster.locate(params, scheduler, index);
    int const steps = ceil_div(tile.k_end - tile.k_begin, kTileK),
              warp_row = tile.row + first_row + warp % 4 * 16;
    if (kPingPong && turn % 2 != consumer) {
      pipeline.skip(steps);
      continue;
    }
    TileSources<kAtoms> sources(params, tile.output_batch, warp_row, tile.column);
    if constexpr (kPingPong) {
#pragma unroll
      for (int part = 0; part < sources.kParts; ++part) sources.load(part);
      // Taking turns also keeps a consumer from waiting on a phase that is more than one ahead.
      if (turn > 0) ptx::named_sync(1 + consumer, 256);
    }

    wgmma::Accumulators sums[kAtoms];
    if constexpr (kPromote) memset(sums, 0, sizeof(sums));
    int step = 0, previous = 0;
    auto const take_step = [&] {
      uint32_t const stage = stages + pipeline.stage * kStageBytes;
      pipeline.wait_until_full();
      if constexpr (kPromote) {
#pragma unroll
        for (int atom = 0; atom < kAtoms; ++atom) promote_stage(sums[atom], stage, first_row + 64 * atom);
        pipeline.release(pipeline.stage, cluster.size());
      } else {
        wgmma::fence();
#pragma unroll
        for (int atom = 0; atom < kAtoms; ++atom)
          multiply_stage(sums[atom], stage, first_row + 64 * atom, step > 0);
        wgmma::commit();
        // One stage's products stay in flight, so the tensor cores never drain.
        wgmma::wait<1>();
        if (step > 0) pipeline.release(previous, cluster.size());
      }
      ++step, previous = pipeline.stage, pipeline.advance();
    };

    // The last tile's outputs leave during the first steps. Their registers take sources during the last.
    constexpr int kLastSteps = kPingPong ? 0 : TileSources<kAtoms>::kParts;
#pragma unroll
    for (int piece = 0; piece < Writer::kHeldPieces; ++piece) {
      if (step < steps - kLastSteps) take_step();
      writer.store_held(piece);
    }
#pragma unroll 1
    while (step < steps - kLastSteps) take_step();
#pragma unroll
    for (int part = 0; part < kLastSteps; ++part) {
      sources.load(part);
      if (steps >= kLastSteps - part) take_step();
    }
    if (kPingPong && index + cluster.tile_step() < scheduler.tile_count) ptx::named_arrive(2 - consumer, 256);
    if constexpr (!kPromote) {
      wgmma::wait<0>();
      pipeline.release(previous, cluster.size());
    }

#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      sums[atom].pin();
      writer.write(sums[atom], sources, atom, warp_row + 64 * atom, tile.column);
    }
  }
  writer.finish();
}

extern "C" __global__ void __launch_bounds__(kThreads, kConsumers == 1 && kAtoms * kTileN <= 128 ? 2 : 1)
    wgmma_gemm(__grid_constant__ Params const params, __grid_constant__ TileScheduler const scheduler,
               __grid_constant__ Cluster const cluster, __grid_constant__ Hints const hints,
               __grid_constant__ ptx::TensorMap const map_a, __grid_constant__ ptx::TensorMap const map_b,
               __grid_constant__ ptx::TensorMap const map_d) {
  extern __shared__ __align__(1024) char memory[];
  char* const staging = memory + kStages * kStageBytes;
  uint32_t const stages = ptx::shared_address(memory);
  Pipeline<kStages> const pipeline{ptx::shared_address(staging + 4 * kConsumers * kStagingBytes)};

  // The shuffle tells the compiler that the value is uniform.
  int const warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == 0 && ptx::elect_one()) pipeline.init(4 * kConsumersPerTile * cluster.size());
  Producer const producer(params, scheduler, cluster, hints, map_a, map_b);
  if (warp == 1 && ptx::elect_one()) {
    map_a.prefetch(), map_b.prefetch();
    producer.prefetch(hints.prefetch_steps);
    if (kStoreByTma) map_d.prefetch();
  }
  __syncwarp();
  cluster.size() > 1 ? ptx::cluster_sync() : __syncthreads();
  follow_previous_kernel();

  if (warp / 4 == kConsumers) {
    if constexpr (kConsumers > 1) ptx::shrink_registers<kProducerRegisters>();
    if (warp % 4 == 0 && ptx::elect_one()) producer.run(stages, pipeline);
  } else {
    if constexpr (kConsumers > 1) ptx::grow_registers<kConsumerRegisters>();
    Writer const writer(params, map_d, staging + warp * kStagingBytes, hints.policy_d);
    consume(params, scheduler, cluster, warp, writer, stages, pipeline);
  }
}

}  // namespace cutlass_py
