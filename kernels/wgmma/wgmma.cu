/// @file
/// @brief The `wgmma` family: a persistent, warp-specialised GEMM for Hopper.
///
/// One producer thread streams tiles of A and B into a ring of stages by TMA, and runs ahead into the next
/// tile while the consumer warpgroups multiply and write. Consumers either split each tile's rows between
/// them, or play ping-pong: they take alternate tiles, so that one's epilogue hides behind the other's
/// products. The blocks of a cluster work on adjacent tiles, and each loads a part of what they share.
/// With few tiles they may also split K, and add up their sums before the epilogue. An elastic kernel
/// takes its tile's N when it runs, and holds a copy of the main loop for each.
///
/// Two types say the rest: the `Scheduler` gives a block its tiles, and the `MainLoop` takes a step over K.
/// A grouped product differs in the first, and a scaled one in the second.
#include "common/schedulers/grouped.cuh"
#include "common/schedulers/sliced.cuh"
#include "common/schedulers/tiled.cuh"
#include "wgmma/double_loop.cuh"
#include "wgmma/exchange.cuh"
#include "wgmma/main_loops.cuh"
#include "wgmma/producer.cuh"
#include "wgmma/source_prefetcher.cuh"
#include "wgmma/writer.cuh"
#if WGMMA_DEQUANTIZES
#include "wgmma/weights/loop.cuh"
#endif

namespace cutlass_py {

using Scheduler = WGMMA_SCHEDULER;
using MainLoop = WGMMA_MAIN_LOOP;

// Shared memory holds the stages, then each consumer warp's staging, the stages' scales, and the barriers.
constexpr int kBarriersOffset =
    kRingBytes + kConsumers * kWarpgroupWarps * kStagingBytes + kStages * Scales::kStageBytes;
constexpr int kExchangeOffset = kBarriersOffset + Pipeline::kBarrierBytes;
static_assert(kExchangeOffset + Exchange::kBarrierBytes == kSharedBytes, "the host counts differently");
static_assert(kThreads - kConsumers * kWarpgroupThreads ==
                  (kConsumers > 1 ? kWarpgroupThreads : kWarpThreads + Scales::kCopiers),
              "the producer has a warpgroup if it gives up registers, and else a warp, with one for scales");

/// @brief Ping-pong's turns at the tensor cores. They also keep a consumer from waiting for a phase of the
/// ring that is more than one ahead. Each consumer waits at its own named barrier; number 0 is the block's.
struct Turns {
  int consumer;

  DEVICE void wait() const { ptx::named_sync(1 + consumer, 2 * kWarpgroupThreads); }
  DEVICE void pass() const { ptx::named_arrive(2 - consumer, 2 * kWarpgroupThreads); }
};

/// @brief Takes a tile's `steps` over K, and hides two other jobs behind them.
///
/// The outputs that `writer` held back from the previous tile are stored during the first steps. That frees
/// registers, into which this tile's `sources` load during the last steps.
template <int kN>
DEVICE void multiply_tile(MainLoop& loop, Pipeline& pipeline, int steps, Writer& writer,
                          TileSources& sources) {
  int step = 0;
  auto const take_step = [&] {
    pipeline.wait_until_full();
    loop.step<kN>(pipeline, step <= 0);
    ++step, pipeline.advance();
  };

  constexpr int kLastSteps = kPingPong ? 0 : TileSources::kParts;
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
}

/// @brief The work of one consumer warp.
template <class AnyScheduler>
DEVICE void consume(Params const& params, AnyScheduler scheduler, Pipeline pipeline, Exchange exchange,
                    Writer writer, SourcePrefetcher prefetch_source, int warp) {
  int const consumer = warp / kWarpgroupWarps,
            first_row = kPingPong ? 0 : consumer * kOutputAtoms * kAtomRows;
  Turns const turns{consumer};
  int turn = 0;
  for (Tile tile; scheduler.next(tile); ++turn) {
    int const steps = count_steps(tile);
    int const warp_row = tile.row + first_row + warp % kWarpgroupWarps * kWarpRows;
    if (kPingPong && turn % 2 != consumer) {
      pipeline.skip(steps);
      continue;
    }
    if (kConsumersPerTile > 1 && tile.row + first_row >= tile.row_end) {
      // These rows are all past the edge, so the other consumers get the tensor cores to themselves.
      pipeline.discard(steps);
      continue;
    }

    if (kPrefetchedSource >= 0 && warp_row == tile.row) prefetch_source(params, scheduler);
    TileSources sources(params, tile.output_batch, warp_row, tile.column);
    if constexpr (kPingPong) {
      // The other consumer is multiplying, so there is time to load all the sources first.
#pragma unroll
      for (int part = 0; part < sources.kParts; ++part) sources.load(part);
      if (turn > 0) turns.wait();
    }
    MainLoop loop(params, tile, first_row);
    wgmma::with_width(pipeline.ring.instruction_n(tile), [&](auto width) {
      multiply_tile<width.kValue>(loop, pipeline, steps, writer, sources);
      if (kPingPong && scheduler.has_next()) turns.pass();
      loop.finish(pipeline);
    });
    if constexpr (kClusterSplit) {
      for (auto& sums : loop.sums) sums.pin();
      if (!exchange.add_up(loop.sums, warp, warp_row < params.m && tile.column < params.n)) continue;
    }

#pragma unroll
    for (int atom = 0; atom < kOutputAtoms; ++atom) {
      loop.sums[atom].pin();
      if (kGatedA) loop.sums[kAtoms - 1].pin();
      writer.write(loop.sums, sources, tile, atom, warp_row + kAtomRows * atom);
    }
  }
  writer.finish();
  if constexpr (kGroupAxis == Axis::kM || kGroupAxis == Axis::kN) {
    constexpr int kWarps = kConsumers * kWarpgroupWarps;
    zero_past_groups(params, scheduler.covered(), blockIdx.x * kWarps + warp, gridDim.x * kWarps);
  }
}

/// A lone consumer with at most 64 sums a thread leaves registers for a second block.
constexpr int kResidentBlocks = kConsumers == 1 && kAtoms * kTileN <= 128 ? 2 : 1;

extern "C" __global__ void __launch_bounds__(kThreads, kResidentBlocks)
    wgmma_gemm(__grid_constant__ Params const params, __grid_constant__ Scheduler::Arguments const work,
               __grid_constant__ Ring const ring, __grid_constant__ Cluster const cluster,
               __grid_constant__ Hints const hints, __grid_constant__ ptx::TensorMap const map_a,
               __grid_constant__ ptx::TensorMap const other_a, __grid_constant__ ptx::TensorMap const map_b,
               __grid_constant__ ptx::TensorMap const other_b, __grid_constant__ ptx::TensorMap const map_d,
               __grid_constant__ ptx::TensorMap const map_source) {
  extern __shared__ __align__(kSwizzleBytes) char memory[];
  // Without the shuffle, the assembler reads a slow special register for this address at every step.
  uint32_t const stages = __shfl_sync(~0u, ptx::shared_address(memory), 0);
  Scheduler const scheduler(params, work, cluster, kOutputM, ring.tile_n() >> kGatedB);
  int const first_rank = scheduler.slice() * cluster.size();
  Pipeline const pipeline{ring, stages, stages + kBarriersOffset, first_rank, cluster.size()};
  Exchange const exchange{memory,        stages + kExchangeOffset,    scheduler.slice(),
                          params.slices, first_rank + cluster.rank(), cluster.size()};
  Producer const producer(params, ring, cluster, first_rank, hints, {map_a, other_a}, {map_b, other_b});

  // The shuffle tells the compiler that the value is uniform.
  int const warp = __shfl_sync(~0u, threadIdx.x / kWarpThreads, 0);
  if (warp == 0 && ptx::elect_one()) {
    if constexpr (kClusterSplit) exchange.init();
    pipeline.init(kWarpgroupWarps * kConsumersPerTile * cluster.size());
  }
  if (warp == 1 && ptx::elect_one()) {
    map_a.prefetch(), map_b.prefetch();
    if (!kMnMajorA || kGatedA) other_a.prefetch();
    if (!kMnMajorB || kGatedB) other_b.prefetch();
    // The previous kernel may still be writing the offsets.
    if constexpr (kGroupAxis == Axis::kNone) producer.prefetch(scheduler, hints.prefetch_steps);
    if (kStoreByTma) map_d.prefetch();
  }
#if WGMMA_DEQUANTIZES
  if (hints.prefetch_steps > 0) MainLoop::prefetch(params, scheduler, warp);
#endif
  __syncwarp();
  kClusterSplit || cluster.size() > 1 ? ptx::cluster_sync() : __syncthreads();
  follow_previous_kernel();

  if (warp / kWarpgroupWarps == kConsumers) {
    if constexpr (kConsumers > 1) ptx::shrink_registers<kProducerRegisters>();
    if (warp % kWarpgroupWarps == 0) {
      if (Producer::kIsWholeWarp || ptx::elect_one()) producer.run(scheduler, pipeline);
    } else if constexpr (Scales::kCopiers > 0) {
      produce_scales<Scales>(params, scheduler, pipeline);
    }
  } else {
    if constexpr (kConsumers > 1) ptx::grow_registers<kConsumerRegisters>();
    Writer const writer(params, ring, map_d, warp, memory + kRingBytes + warp * kStagingBytes,
                        hints.policy_d);
    consume(params, scheduler, pipeline, exchange, writer, {map_source, hints.prefetches_source != 0}, warp);
  }
}

}  // namespace cutlass_py
