/// @file
/// @brief The main loop for float64, which has no `wgmma`: each warp multiplies its own rows by `mma.sync`.
#pragma once

#include "wgmma/instruction.cuh"
#include "wgmma/pipeline.cuh"
#include "wgmma/staged_lines.cuh"

namespace cutlass_py {

/// @brief One lane's view of a factor's part of a stage.
///
/// The instruction would have lanes 0 to 3 read consecutive values of K, but under TMA's swizzle those share
/// banks with the next row's. K may be taken in any order that A and B agree on, and this one has no
/// conflicts whichever axis is contiguous.
template <bool kMnMajor>
class DoubleFactor {
 public:
  /// @param first_row Of M or N, a multiple of 16.
  DEVICE DoubleFactor(uint32_t tile, int first_row) {
    int const lane = threadIdx.x % kWarpThreads;
    first_ = tile + first_row * kRowBytes + swizzled(lane / 4, lane % 2 * 3 + lane / 2 % 2 * 12);
  }

  /// @brief The lane's element in quarter `i` of a step, in the eight rows from `row` on.
  DEVICE double load(int row, int i) const {
    // The swizzle is linear over XOR, so the lane's part of an address and this constant part combine.
    int const offset = swizzled(row % 16, i % 2 + i / 2 * 4);
    double value;
    asm volatile("ld.shared.f64 %0, [%1];"
                 : "=d"(value)
                 : "r"((first_ ^ offset % kSwizzleBytes) + offset / kSwizzleBytes * kSwizzleBytes +
                       row / 16 * 16 * kRowBytes));
    return value;
  }

 private:
  /// Of an element among 16 rows of M or N, which are 16 rows of shared memory either way.
  static DEVICE int swizzled(int row, int k) {
    return kMnMajor ? swizzled_offset<kRowBytes>(k, row * 8) : swizzled_offset<kRowBytes>(row, k * 8);
  }

  uint32_t first_;
};

/// @brief See `main_loops.cuh`. An `mma.sync` leaves its 16x8 sums just where a `wgmma` would.
///
/// An instruction takes a whole step's K. Each run of B's columns is multiplied while the next one loads,
/// even across steps.
template <class Sums = wgmma::Accumulators>  // A template, so that it is compiled for float64 alone.
class DoubleLoop {
 public:
  Sums sums[kAtoms] = {};

  DEVICE DoubleLoop(Params const&, Tile const&, int first_row)
      : first_row_(first_row + threadIdx.x % kWarpgroupThreads / kWarpThreads * kWarpRows) {}

  template <int>
  DEVICE void step(Pipeline const& pipeline, bool is_first) {
    DoubleFactor<kMnMajorA> const a(pipeline.address(), first_row_);
    DoubleFactor<kMnMajorB> const b(pipeline.address() + kBytesA, 0);
#pragma unroll
    for (int first = 0; first < kBlocks; first += kRun) {
      Fragments next = held_;
      if (first == 0) {
#pragma unroll
        for (int i = 0; i < 8 * kAtoms; ++i)
          next.a[i / 8][i % 8] = a.load(i / 8 * kAtomRows + i % 2 * 8, i % 8 / 2);
      }
#pragma unroll
      for (int i = 0; i < 4 * kRun; ++i) next.b[i / 4][i % 4] = b.load(8 * (first + i / 4), i % 4);
      multiply_held((first ? first : kBlocks) - kRun);
      held_ = next;
    }
    // Only the stage before is known to have been read to its end.
    if (!is_first) pipeline.release(in_flight_);
    in_flight_ = pipeline.stage;
  }

  DEVICE void finish(Pipeline const& pipeline) {
    multiply_held(kBlocks - kRun);
    ptx::fence_async_shared();
    __syncwarp();
    pipeline.release(in_flight_);
  }

 private:
  static constexpr int kBlocks = kTileN / 8, kRun = 2;  ///< Of 8 columns: in the tile, and loaded at once.

  struct Fragments {
    double a[kAtoms][8], b[kRun][4];
  };

  /// @param first The block of columns that the held run starts with.
  DEVICE void multiply_held(int first) {
#pragma unroll
    for (int i = 0; i < kAtoms * kRun; ++i) {
      // Back and forth, so that each instruction shares an operand with the one before.
      int const j = i / kAtoms, atom = j % 2 ? kAtoms - 1 - i % kAtoms : i % kAtoms;
      auto* const d = &sums[atom].registers[4 * (first + j)];
      double const *a = held_.a[atom], *b = held_.b[j];
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
          : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
          : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
            "d"(b[1]), "d"(b[2]), "d"(b[3]));
    }
  }

  int const first_row_;
  int in_flight_ = 0;
  Fragments held_ = {};
};

}  // namespace cutlass_py
