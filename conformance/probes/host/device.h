// What device code expects, on a host. Each thread is a coroutine that yields at a barrier.
#pragma once

#include <cuda_runtime.h>
#include <ucontext.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;

namespace host {

struct Thread {
  static constexpr size_t kStackBytes = 1 << 19;
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  bool has_ended = false;
};

inline ucontext_t scheduler;
inline Thread* running;
inline std::function<void()> body;

/// Lets every other thread catch up. All threads must call it equally often.
inline void yield() {
  if (running) swapcontext(&running->context, &scheduler);
}

/// The `value` of each thread of the block, by `threadIdx.x`. All threads must call it.
template <class T>
std::vector<T> exchange(T value) {
  static std::vector<T> values(1024);
  values[threadIdx.x] = value;
  yield();
  std::vector<T> all(values.begin(), values.begin() + blockDim.x);
  yield();
  return all;
}

}  // namespace host

/// Runs `body` as the threads of one block. Between barriers they run in order, so `emit` lists them in
/// order.
inline void block(dim3 threads, std::function<void()> body) {
  blockDim = threads, host::body = body;
  std::vector<host::Thread> all(threads.x * threads.y * threads.z);
  for (host::Thread& thread : all) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = thread.kStackBytes};
    thread.context.uc_link = &host::scheduler;
    makecontext(&thread.context, [] { host::body(), host::running->has_ended = true; }, 0);
  }
  for (size_t left = all.size(); left;) {
    for (unsigned i = 0; i < all.size(); ++i) {
      if (all[i].has_ended) continue;
      threadIdx = {i % threads.x, i / threads.x % threads.y, i / threads.x / threads.y};
      host::running = &all[i];
      swapcontext(&host::scheduler, &all[i].context);
      left -= all[i].has_ended;
    }
  }
  host::running = nullptr, threadIdx = {};
}

inline void __syncthreads() { host::yield(); }
inline void __syncwarp(unsigned = ~0u) { host::yield(); }
inline void __threadfence() {}
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a < b ? b : a; }

/// CUDA's intrinsic: each digit of `selector` picks one of the eight bytes of `low` and `high`.
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  uint64_t const bytes = uint64_t(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline int __syncthreads_and(int holds) {
  for (int other : host::exchange(holds)) holds = holds && other;
  return holds;
}

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  return host::running ? host::exchange(value)[threadIdx.x / 32 * 32 + lane] : value;
}
