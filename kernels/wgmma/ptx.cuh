/// @file
/// @brief Hopper's barriers, clusters and bulk tensor copies. Shared memory is named by 32-bit addresses.
#pragma once

#include "common/types.cuh"

namespace cutlass_py::ptx {

DEVICE uint32_t shared_address(void const* pointer) { return __cvta_generic_to_shared(pointer); }

/// @brief True in one lane of a converged warp, in a way that lets the compiler use uniform registers.
DEVICE bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

template <int kRegisters>
DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// @brief Waits for every thread of the cluster that has not exited. It orders no memory but the barriers'
/// set-up, since a full fence would cost about a microsecond.
DEVICE void cluster_sync() {
  asm volatile("barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" ::: "memory");
}

DEVICE void named_sync(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

DEVICE void named_arrive(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

/// @brief Where a shared address of this block's is in the block `rank` of the cluster.
DEVICE uint32_t in_block(uint32_t address, uint32_t rank) {
  uint32_t remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

/// @brief Starts a store to another block, whose barrier counts its bytes. Both addresses are from
/// `in_block`.
DEVICE void store_async(uint32_t to, uint4 value, uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          to),
      "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(barrier)
      : "memory");
}

/// @brief Starts to copy four bytes from global memory.
DEVICE void copy_word(uint32_t to, void const* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
}

DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

DEVICE float load_shared(uint32_t from) {
  float value;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(from) : "memory");
  return value;
}

/// @brief An `mbarrier`. A phase ends when all its arrivals and all its expected bytes have come.
struct Barrier {
  uint32_t address;

  DEVICE void init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  /// @brief Waits for the end of the phase of this parity. On a new barrier, 1 passes at once.
  DEVICE void wait(uint32_t parity) const {
    asm volatile(
        "{ .reg .pred p; RETRY: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra RETRY; }" ::"r"(
            address),
        "r"(parity)
        : "memory");
  }

  DEVICE void arrive_expecting(uint32_t bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// @brief Arrives once this thread's `copy_word`s so far have landed.
  DEVICE void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  /// @brief Arrives at this barrier's twin in a block of the cluster.
  DEVICE void arrive_at(uint32_t rank) const {
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1; mbarrier.arrive.shared::cluster.b64 _, "
        "[twin]; }" ::"r"(address),
        "r"(rank)
        : "memory");
  }
};

DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// @brief Makes this thread's writes to shared memory visible to the copy engine.
DEVICE void fence_async_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// @brief A `CUtensorMap` of rank 4. Loads fill with zeros outside the tensor, and stores are clipped.
struct alignas(64) TensorMap {
  uint64_t opaque[16];

  DEVICE void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this) : "memory"); }

  /// @param blocks A bit for each rank of the cluster that receives the box, or 0 for this block alone.
  DEVICE void load(uint32_t to, int4 at, Barrier barrier, uint16_t blocks, uint64_t policy) const {
    if (blocks == 0) {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
          " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
          "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier.address), "l"(policy)
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          ".L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(to),
          "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier.address), "h"(blocks),
          "l"(policy)
          : "memory");
    }
  }

  DEVICE void prefetch_box(int4 at) const {
    asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(this), "r"(at.x),
                 "r"(at.y), "r"(at.z), "r"(at.w));
  }

  /// @brief Starts a store, which `commit_stores` must follow.
  DEVICE void store(uint32_t from, int4 at, uint64_t policy) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group.L2::cache_hint [%1, {%2, %3, %4, %5}], [%0], "
        "%6;" ::"r"(from),
        "l"(this), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "l"(policy)
        : "memory");
  }
};

/// @brief Closes the group of stores that this thread has started, even an empty one.
DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// @brief Waits until all but this thread's last `kPending` groups of stores have read their shared memory.
template <int kPending>
DEVICE void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// @brief Stores four 8x8 matrices of 16-bit elements.
/// @param to In lane `l`, the address of row `l % 8` of matrix `l / 8`.
template <bool kTranspose = false>
DEVICE void store_matrices(uint32_t to, uint4 matrices) {
#define CUTLASS_PY_STMATRIX(modifier)                                                                    \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to), \
               "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w)                        \
               : "memory")
  if constexpr (kTranspose) CUTLASS_PY_STMATRIX(".trans");
  if constexpr (!kTranspose) CUTLASS_PY_STMATRIX("");
#undef CUTLASS_PY_STMATRIX
}

}  // namespace cutlass_py::ptx
