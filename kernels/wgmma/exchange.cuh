/// @file
/// @brief Adds up the slices of a tile's K through the shared memory of the cluster that multiplied them.
#pragma once

#include "wgmma/instruction.cuh"
#include "wgmma/ptx.cuh"

namespace cutlass_py {

/// @brief One consumer warp's part in the exchange.
///
/// Warp `w` of every slice has sums for the same rows, and slice `w % slices` owns them. The others send
/// theirs into the owner's ring, which is idle by then. The owner adds them to its own in the order of their
/// slices, so that a call repeats its bits.
struct Exchange {
  static constexpr int kWarps = kConsumers * kWarpgroupWarps;
  static constexpr int kBarrierBytes = kClusterSplit ? 8 * kWarps : 0;

  char* ring;
  uint32_t barriers;  ///< One for each warp.
  int slice, slices;
  int rank, rank_step;  ///< This block's rank in the cluster, and how far on the next slice's is.

  /// @brief Call in one thread, before the ring's `init`.
  DEVICE void init() const {
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) arrived(warp).init(1);
  }

  /// @brief Every consumer warp that multiplied must call it, once its products are complete.
  /// @param is_wanted Whether any of the warp's rows is inside the matrix.
  /// @return Whether this warp now has the whole sums, and must write them.
  DEVICE bool add_up(wgmma::Accumulators (&sums)[kAtoms], int warp, bool is_wanted) const {
    ptx::cluster_sync();  // No block reads its ring after this.
    if (!is_wanted) return false;
    int const owner = warp % slices;
    int const first = warp / slices * (slices - 1) * kWarpBytes + threadIdx.x % kWarpThreads * sizeof(Quad);
    if (slice != owner) {
      int const to_rank = rank + (owner - slice) * rank_step;
      uint32_t const to =
          ptx::in_block(ptx::shared_address(ring) + first + (slice - (slice > owner)) * kWarpBytes, to_rank);
      uint32_t const barrier = ptx::in_block(arrived(warp).address, to_rank);
      for_each_quad(sums, [&](Register* r, int offset) {
        Quad mine;
        for (int i = 0; i < kPerQuad; ++i) mine[i] = r[i];
        ptx::store_async(to + offset, bit_cast<uint4>(mine), barrier);
      });
      return false;
    }

    if (ptx::elect_one()) arrived(warp).arrive_expecting((slices - 1) * kWarpBytes);
    arrived(warp).wait(0);
#pragma unroll 1
    for (int other = 0; other < slices - 1; ++other)
      for_each_quad(sums, [&](Register* r, int offset) {
        Quad const theirs = *reinterpret_cast<Quad const*>(ring + first + other * kWarpBytes + offset);
        // Scaled integers have `float` sums in their instruction's registers.
        for (int i = 0; i < kPerQuad; ++i)
          r[i] = bit_cast<Register>(op::add(as_sum(r[i]), as_sum(theirs[i])));
      });
    return true;
  }

 private:
  using Register = wgmma::Accumulators::Register;
  static constexpr int kPerQuad = 16 / sizeof(Register), kQuads = wgmma::Accumulators::kRegisters / kPerQuad;
  using Quad = Vector<Register, kPerQuad>;  ///< Four words.
  static constexpr int kWarpBytes = kAtoms * kQuads * kWarpThreads * sizeof(Quad);

  template <class AnyRegister>
  static DEVICE auto as_sum(AnyRegister value) {
    if constexpr (kSame<Accumulator, float>)
      return bit_cast<float>(value);
    else
      return value;
  }

  DEVICE ptx::Barrier arrived(int warp) const { return {barriers + 8 * warp}; }

  /// Visits each `Quad` of a thread's sums, with their offset in the warp's message.
  template <class Visit>
  static DEVICE void for_each_quad(wgmma::Accumulators (&sums)[kAtoms], Visit visit) {
#pragma unroll
    for (int i = 0; i < kAtoms * kQuads; ++i)
      visit(&sums[i / kQuads].registers[i % kQuads * kPerQuad], i * kWarpThreads * int(sizeof(Quad)));
  }
};

}  // namespace cutlass_py
