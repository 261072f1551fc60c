/// @file
/// @brief The `wgmma` family: a persistent, warp-specialised GEMM for Hopper.
///
/// One producer thread streams tiles of A and B into a ring of stages by TMA, and runs ahead into the next
/// tile while the consumer warpgroups multiply and write. Consumers either split each tile's rows between
/// them, or play ping-pong: they take alternate tiles, so that one's epilogue hides behind the other's
/// products. The blocks of a cluster work on adjacent tiles, and each loads a part of what they share.
#include "common/scheduler.cuh"
#include "hopper/pipeline.cuh"
#include "hopper/writer.cuh"

namespace cutlass_py {

constexpr int kTileK = 128 / sizeof(ElementA);
constexpr int kConsumersPerTile = kPingPong ? 1 : kConsumers;
constexpr int kAtoms = kTileM / 64 / kConsumersPerTile;  ///< Instructions along M in one warpgroup.

/// @brief The cluster's shape is a run-time value, so that it costs no compile.
struct Cluster {
  int rows, columns;
  uint64_t policy_a, policy_b, policy_d;

  DEVICE int size() const { return rows * columns; }
  DEVICE int row() const { return blockIdx.x & (rows - 1); }
  DEVICE int column() const { return (blockIdx.x & (size() - 1)) >> (__ffs(rows) - 1); }
  DEVICE int first_tile() const { return blockIdx.x >> (__ffs(size()) - 1); }
  DEVICE int tile_step() const { return gridDim.x >> (__ffs(size()) - 1); }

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
  uint16_t blocks;

  /// @param first_rank, rank_step Where those blocks are in the cluster.
  DEVICE Loader(ptx::TensorMap const& map, uint64_t policy, int part, int parts, int first_rank,
                int rank_step)
      : map(map), policy(policy), part(part), parts(parts), blocks(0) {
    for (int i = 0; parts > 1 && i < parts; ++i) blocks |= 1 << (first_rank + i * rank_step);
  }

  DEVICE void operator()(uint32_t to, ptx::Barrier barrier, int mn, int k, Batch batch) const {
    if constexpr (kMnMajor) {
#pragma unroll
      for (int box = 0; box < kBytes / 8192; ++box)
        if ((box & (parts - 1)) == part)
          map.load(to + 8192 * box, {mn + 64 * box, k, batch.inner, batch.outer}, barrier, blocks, policy);
    } else {
      int const first = part * kExtent >> (__ffs(parts) - 1);
      map.load(to + 128 * first, {k, mn + first, batch.inner, batch.outer}, barrier, blocks, policy);
    }
  }
};

using LoaderA = Loader<kMnMajorA, kTileM>;
using LoaderB = Loader<kMnMajorB, kTileN>;
constexpr int kStageBytes = LoaderA::kBytes + LoaderB::kBytes;

/// @brief A tensor map has extent 1 along an axis on which the operand is broadcast.
template <class AnyTensor>
DEVICE Batch stored_batch(AnyTensor const& tensor, Batch batch) {
  return {tensor.outer_stride ? batch.outer : 0, tensor.inner_stride ? batch.inner : 0};
}

DEVICE void produce(Params const& params, TileScheduler const& scheduler, Cluster const& cluster,
                    ptx::TensorMap const& map_a, ptx::TensorMap const& map_b, uint32_t stages,
                    Pipeline<kStages> pipeline) {
  LoaderA const load_a(map_a, cluster.policy_a, cluster.column(), cluster.columns, cluster.row(),
                       cluster.rows);
  LoaderB const load_b(map_b, cluster.policy_b, cluster.row(), cluster.rows, cluster.column() * cluster.rows,
                       1);
  for (int index = cluster.first_tile(); index < scheduler.tile_count; index += cluster.tile_step()) {
    Tile const tile = cluster.locate(params, scheduler, index);
    Batch const batch_a = stored_batch(params.a, tile.batch), batch_b = stored_batch(params.b, tile.batch);
#pragma unroll 1
    for (int k = tile.k_begin; k < tile.k_end; k += kTileK, pipeline.advance()) {
      ptx::Barrier const landed = pipeline.acquire(kStageBytes);
      uint32_t const stage = stages + pipeline.stage * kStageBytes;
      load_a(stage, landed, tile.row, k, batch_a);
      load_b(stage + LoaderA::kBytes, landed, tile.column, k, batch_b);
    }
  }
}

/// @brief Starts one stage's four instructions for 64 rows of the tile.
DEVICE void multiply_stage(wgmma::Accumulators& sums, uint32_t stage, int first_row, bool accumulate) {
#pragma unroll
  for (int step = 0; step < 4; ++step)
    sums.multiply(wgmma::descriptor<kMnMajorA>(stage + 128 * first_row, step),
                  wgmma::descriptor<kMnMajorB>(stage + LoaderA::kBytes, step), accumulate || step > 0);
}

/// @brief Adds a stage's product to `sums` on the CUDA cores. The tensor cores keep only 14 bits of an fp8
/// sum.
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
  // Far enough ahead to cover memory's latency, and near enough that L2 still has the lines.
  constexpr int kPrefetchSteps = 4;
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
    // Taking turns also keeps a consumer from waiting on a phase that is more than one ahead.
    if (kPingPong && turn > 0) ptx::named_sync(1 + consumer, 256);

    wgmma::Accumulators sums[kAtoms];
    if constexpr (kPromote) memset(sums, 0, sizeof(sums));
    int previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, previous = pipeline.stage, pipeline.advance()) {
      if (kSourceCount > 0 && step == max(steps - kPrefetchSteps, 0))
        for (int atom = 0; atom < kAtoms; ++atom)
          writer.prefetch(tile.batch, warp_row + 64 * atom, tile.column);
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
        writer.store_one_held();
      }
    }
    if (kPingPong && index + cluster.tile_step() < scheduler.tile_count) ptx::named_arrive(2 - consumer, 256);
    if constexpr (!kPromote) {
      wgmma::wait<0>();
      pipeline.release(previous, cluster.size());
    }

#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      sums[atom].pin();
      writer.write(sums[atom], tile.output_batch, warp_row + 64 * atom, tile.column);
    }
  }
  writer.finish();
}

extern "C" __global__ void __launch_bounds__(128 * (kConsumers + 1), 1)
    wgmma_gemm(__grid_constant__ Params const params, __grid_constant__ TileScheduler const scheduler,
               __grid_constant__ Cluster const cluster, __grid_constant__ ptx::TensorMap const map_a,
               __grid_constant__ ptx::TensorMap const map_b, __grid_constant__ ptx::TensorMap const map_d) {
  extern __shared__ __align__(1024) char memory[];
  char* const staging = memory + kStages * kStageBytes;
  uint32_t const stages = ptx::shared_address(memory);
  Pipeline<kStages> const pipeline{ptx::shared_address(staging + 4 * kConsumers * kStagingBytes)};

  // The shuffle tells the compiler that the value is uniform.
  int const warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == 0 && ptx::elect_one()) pipeline.init(4 * kConsumersPerTile * cluster.size());
  if (warp == 1 && ptx::elect_one()) {
    map_a.prefetch(), map_b.prefetch();
    if (kStoreByTma) map_d.prefetch();
  }
  __syncwarp();
  cluster.size() > 1 ? ptx::cluster_sync() : __syncthreads();
  follow_previous_kernel();

  if (warp / 4 == kConsumers) {
    if constexpr (kConsumers > 1) ptx::shrink_registers<kProducerRegisters>();
    if (warp % 4 == 0 && ptx::elect_one())
      produce(params, scheduler, cluster, map_a, map_b, stages, pipeline);
  } else {
    if constexpr (kConsumers > 1) ptx::grow_registers<kConsumerRegisters>();
    Writer const writer(params, map_d, staging + warp * kStagingBytes, cluster.policy_d);
    consume(params, scheduler, cluster, warp, writer, stages, pipeline);
  }
  // A block must outlive the releases that the others send it.
  __syncwarp();
  if (cluster.size() > 1) ptx::cluster_sync();
}

}  // namespace cutlass_py
