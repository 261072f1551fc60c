/// @file
/// @brief A ring of shared-memory stages between the producer and the consumer warps.
#pragma once

#include "wgmma/ptx.cuh"
#include "wgmma/ring.cuh"
#include "wgmma/scales.cuh"

namespace cutlass_py {

/// @brief One thread's place in the ring. It is never reset: the ring runs on from tile to tile.
///
/// A stage's *full* barrier ends a phase when its bytes have landed. Its *empty* barrier does when every
/// warp that reads the stage, in every block that shares loads, has released it.
struct Pipeline {
  static constexpr int kBarrierBytes = 2 * kStages * 8;

  Ring const& ring;
  uint32_t stages, barriers;  ///< Where they start in shared memory.
  int first_rank, blocks;     ///< Of the blocks that share their loads, this one included.
  int stage = 0;
  uint32_t phase = 0;

  /// @brief Of the current stage: A's part, then B's.
  DEVICE uint32_t address() const { return stages + stage * ring.stage_bytes(); }

  /// @brief Of the current stage's `Scales`. They lie just below the barriers.
  DEVICE uint32_t scales() const { return barriers - (stage + 1) * Scales::kStageBytes; }

  /// @brief Call in one thread, then synchronise the cluster.
  DEVICE void init(int releases) const {
#pragma unroll
    for (int i = 0; i < kStages; ++i) full(i).init(1 + Scales::kCopiers), empty(i).init(releases);
    ptx::fence_barrier_init();
  }

  /// @brief Waits until the stage is free.
  /// @return The barrier for the loads. One thread must tell it their bytes, with those of the other blocks.
  DEVICE ptx::Barrier acquire() const {
    empty(stage).wait(phase ^ 1);
    return full(stage);
  }

  /// @brief Waits for the last releases, so that no block of the cluster signals one that has exited.
  DEVICE void drain() {
#pragma unroll 1
    for (int i = 0; i < ring.stages(); ++i, advance()) empty(stage).wait(phase ^ 1);
  }

  DEVICE void wait_until_full() const { full(stage).wait(phase); }

  /// @brief Tells each block that this warp has finished with a stage.
  DEVICE void release(int finished) const {
    if (threadIdx.x % kWarpThreads < blocks)
      empty(finished).arrive_at(first_rank + threadIdx.x % kWarpThreads);
  }

  DEVICE void advance() {
    if (++stage == ring.stages()) stage = 0, phase ^= 1;
  }

  /// @brief Releases `steps` stages unread.
  DEVICE void discard(int steps) {
#pragma unroll 1
    for (int i = 0; i < steps; ++i, advance()) wait_until_full(), release(stage);
  }

  /// @brief Passes over `steps` stages that other warps release.
  DEVICE void skip(int steps) {
    uint32_t const position = stage + steps;
    stage = position % ring.stages(), phase ^= position / ring.stages() % 2;
  }

 private:
  DEVICE ptx::Barrier full(int i) const { return {barriers + 8 * i}; }
  DEVICE ptx::Barrier empty(int i) const { return {barriers + 8 * (kStages + i)}; }
};

}  // namespace cutlass_py
