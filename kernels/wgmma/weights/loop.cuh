/// @file
/// @brief The main loop for quantized weights, which become 16-bit only in registers.
///
/// `wgmma` takes only its A from registers. So the kernel computes a layer's transpose: the weights are A,
/// and the tokens are the instruction's N, which may be as few as 8.
#pragma once

#include "wgmma/instruction.cuh"
#include "wgmma/pipeline.cuh"
#include "wgmma/weights/codes.cuh"
#include "wgmma/weights/scales.cuh"

namespace cutlass_py {

/// @brief `Accumulators::multiply`, with A in registers. They must not change until the product is complete.
template <int kN, int kRegisters>
DEVICE void multiply(float (&registers)[kRegisters], Fragment const& a, uint64_t b, int accumulate) {
  int unused = 0;  // The sums must start at %3.
#define WGMMA_MULTIPLY(n, count, fragment)                                                                   \
  if constexpr (kN == n)                                                                                     \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0;\n wgmma.mma_async.sync.aligned.m64n" #n WGMMA_TYPES  \
                 " {%3" WGMMA_REGISTERS_##count(WGMMA_NAME) "}, {" fragment "}, %0, p" WGMMA_MODIFIERS "; }" \
                 : "+l"(b), "+r"(accumulate), "+r"(unused),                                                  \
                   "+f"(registers[0])WGMMA_REGISTERS_##count(WGMMA_OPERAND)                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));
  WGMMA_FRAGMENT_WIDTHS(WGMMA_MULTIPLY)
#undef WGMMA_MULTIPLY
}

/// @brief See `main_loops.cuh`. A step is a few *chunks* of instructions. While the tensor cores multiply one
/// chunk, the next is decoded into a second set of registers, and the codes of the one after that load.
class DequantizingLoop {
 public:
  wgmma::Accumulators sums[kAtoms];

  DEVICE DequantizingLoop(Params const& params, Tile const& tile, int first_row)
      : scaling_(params, tile, tile.row + thread_row(first_row)),
        lane_offset_(Codes::lane_offset(warp_row(first_row))) {}

  /// @brief Asks L2 for the block's first scales, as `Producer::prefetch` does for its codes.
  template <class Scheduler>
  static DEVICE void prefetch(Params const& params, Scheduler scheduler, int warp) {
    int const consumer = warp / kWarpgroupWarps;
    if (Tile tile; kGroupAxis == Axis::kNone && consumer < kConsumersPerTile && scheduler.next(tile))
      Scaling::prefetch(params, tile, tile.row + thread_row(consumer * kOutputAtoms * kAtomRows));
  }

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool is_first) {
    uint32_t const stage = pipeline.address();
    Codes codes[kAtoms];
    load(codes, stage, 0);
#pragma unroll
    for (int first = 0; first < kTileInstructions; first += kChunk) {
      Fragment weights[kChunk][kAtoms];
      decode(weights, codes, first);
      if (first + kChunk < kTileInstructions) load(codes, stage, first + kChunk);

      wgmma::fence();
#pragma unroll
      for (int i = 0; i < kChunk; ++i) {
        int const instruction = first + i, panel = instruction / kStepInstructions;
        uint64_t const b = wgmma::descriptor<kMnMajorB>(stage + kBytesA + panel * pipeline.ring.panel_bytes(),
                                                        instruction % kStepInstructions);
#pragma unroll
        for (int atom = 0; atom < kAtoms; ++atom)
          multiply<kN>(sums[atom].registers, weights[i][atom], b, !is_first || instruction > 0);
      }
      wgmma::commit();
      if (!kDrains || first + kChunk < kTileInstructions) wgmma::wait<int(kDrains) < 2>();
      if (!kDrains && first == 0 && !is_first) pipeline.release(in_flight_);
    }
    if (kDrains) wgmma::wait<0>(), pipeline.release(pipeline.stage);
    in_flight_ = pipeline.stage;
  }

  DEVICE void finish(Pipeline const& pipeline) {
    if (!kDrains) wgmma::wait<0>(), pipeline.release(in_flight_);
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      sums[atom].pin();
      scaling_.finish(sums[atom], atom);
      if constexpr (kRowGap == 1) separate_rows(sums[atom].registers);
    }
  }

 private:
  static DEVICE int warp_row(int first_row) {
    return first_row + threadIdx.x % kWarpgroupThreads / kWarpThreads * kWarpRows;
  }
  static DEVICE int thread_row(int first_row) {
    return warp_row(first_row) + lane_index() / 4 * (kRowGap == 1 ? 2 : 1);
  }

  DEVICE void load(Codes (&codes)[kAtoms], uint32_t stage, int first) const {
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom)
      codes[atom].load(stage + lane_offset_ + atom / kOutputAtoms * kBytesA / 2,
                       atom % kOutputAtoms * kAtomRows, first);
  }

  DEVICE void decode(Fragment (&weights)[kChunk][kAtoms], Codes const (&codes)[kAtoms], int first) {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      scaling_.reach(first + i);
#pragma unroll
      for (int j = 0; j < 4 * kAtoms; ++j) {
        Pair& pair = weights[i][j / 4][j % 4];
        pair = scaling_.decoders[j / 4](codes[j / 4].pair(i, j % 4), j % 2);
        asm volatile("" : "+r"(pair));  // It must be written before the fence.
      }
    }
  }

  Scaling scaling_;
  uint32_t const lane_offset_;
  int in_flight_ = 0;
};

}  // namespace cutlass_py
