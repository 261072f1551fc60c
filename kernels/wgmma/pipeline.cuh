/// @file
/// @brief A ring of shared-memory stages between one producer thread and the consumer warps.
#pragma once

#include "wgmma/ptx.cuh"

namespace cutlass_py {

/// @brief One thread's place in the ring. It is never reset: the ring runs on from tile to tile.
///
/// A stage's *full* barrier ends a phase when its bytes have landed. Its *empty* barrier does when every
/// warp that reads the stage, in every block of the cluster, has released it.
template <int kStages>
struct Pipeline {
  static constexpr int kBarrierBytes = 2 * kStages * 8;

  uint32_t barriers;
  int stage = 0;
  uint32_t phase = 0;

  /// @brief Call in one thread, then synchronise the cluster.
  DEVICE void init(int releases) const {
#pragma unroll
    for (int i = 0; i < kStages; ++i) full(i).init(1), empty(i).init(releases);
    ptx::fence_barrier_init();
  }

  /// @brief Waits until the stage is free.
  /// @return The barrier for the loads, which must come to `bytes` with those of the other blocks.
  DEVICE ptx::Barrier acquire(int bytes) const {
    empty(stage).wait(phase ^ 1);
    full(stage).arrive_expecting(bytes);
    return full(stage);
  }

  /// @brief Waits for the last releases. A block must outlive those that the others send it.
  DEVICE void drain() {
#pragma unroll 1
    for (int i = 0; i < kStages; ++i, advance()) empty(stage).wait(phase ^ 1);
  }

  DEVICE void wait_until_full() const { full(stage).wait(phase); }

  /// @brief Tells each block that this warp has finished with a stage.
  DEVICE void release(int finished, int cluster_size) const {
    if (threadIdx.x % 32 < cluster_size) empty(finished).arrive_at(threadIdx.x % 32);
  }

  DEVICE void advance() {
    if (++stage == kStages) stage = 0, phase ^= 1;
  }

  DEVICE void skip(int stages) {
    uint32_t const position = stage + stages;
    stage = position % kStages, phase ^= position / kStages % 2;
  }

 private:
  DEVICE ptx::Barrier full(int i) const { return {barriers + 8 * i}; }
  DEVICE ptx::Barrier empty(int i) const { return {barriers + 8 * (kStages + i)}; }
};

}  // namespace cutlass_py
