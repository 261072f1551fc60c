// Passes NVIDIA's semaphore from block to block.
#pragma once

#include "cutlass/gemm/gemm.h"
#include "cutlass/kernel_launch.h"
#include "cutlass/matrix_shape.h"

// The class's only PTX is a load of the lock and a store to it. The text's first letter says which.
inline int status;
#define asm
#define volatile(...) (#__VA_ARGS__[1] == 'l' ? state = *lock : * lock = status)
#include "cutlass/semaphore.h"
#undef volatile
#undef asm

using namespace cutlass;

/// Three blocks of four threads take turns. The second fetches the lock early.
inline void turns() {
  int lock = 0;
  for (int turn = 0; turn < 3; ++turn) {
    block(4, [&] {
      Semaphore semaphore(&lock, threadIdx.x);
      emit("wait_thread", semaphore.wait_thread), emit("made", semaphore.state);
      if (turn == 1) semaphore.fetch();
      if (threadIdx.x == 0) emit("fetched", semaphore.get_state());
      semaphore.wait(turn);
      if (threadIdx.x == 0) emit("waited", semaphore.get_state());
      semaphore.release(turn + 1);
    });
    emit("lock", lock);
  }
  emit("negative", Semaphore(&lock, -1).wait_thread);
}

inline void launched(KernelLaunchConfiguration const& launch) {
  for (unsigned size : {launch.grid.x, launch.grid.y, launch.grid.z}) emit("grid", size);
  for (unsigned size : {launch.block.x, launch.block.y, launch.block.z}) emit("block", size);
  emit("dynamic_smem", launch.dynamic_smem);
}
