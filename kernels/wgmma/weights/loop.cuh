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
///
/// No product stays in flight between steps, since the assembler would then give each width's loop its own
/// registers for it. Another warpgroup fills the gap.
class DequantizingLoop {
 public:
  wgmma::Accumulators sums[kAtoms];

  DEVICE DequantizingLoop(Params const& params, Tile const& tile, int first_row)
      : scaling_(params, tile, tile.row + thread_row(first_row)),
        lane_offset_(Codes::lane_offset(warp_row(first_row))) {
    if constexpr (kScalesSums)
      for (auto& atom : sums) atom = {};
  }

  /// @brief Asks L2 for the block's first scales, as `Producer::prefetch` does for its codes.
  template <class Scheduler>
  static DEVICE void prefetch(Params const& params, Scheduler scheduler, int warp) {
    int const consumer = warp / kWarpgroupWarps;
    if (Tile tile; kGroupAxis == Axis::kNone && consumer < kConsumersPerTile && scheduler.next(tile))
      Scaling::prefetch(params, tile, tile.row + thread_row(consumer * kOutputAtoms * kAtomRows));
  }

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool is_first) {
    Codes codes[kAtoms];
    Fragment weights[2][kChunk][kAtoms];
    wgmma::Accumulators products[kAtoms];  // Of one span.
    load(codes, pipeline.address(), 0);
    decode(weights[0], codes, pipeline.address(), 0);
#pragma unroll
    for (int first = 0; first < kTileInstructions; first += kChunk) {
      int const end = first + kChunk, set = first / kChunk % 2;
      if constexpr (kScalesSums)
        start<kN>(products, weights[set], pipeline, first, first % kSpanInstructions > 0);
      else
        start<kN>(sums, weights[set], pipeline, first, !is_first || first > 0);

      Scaling::Decoders const used = scaling_.decoders;
      bool const ends_step = end == kTileInstructions,
                 ends_span = kScalesSums && end % kSpanInstructions == 0;
      if (!ends_step) wgmma::wait<1>(), decode(weights[1 - set], codes, pipeline.address(), end);
      if (ends_step || ends_span) wgmma::wait<0>();
      if (ends_step) pipeline.release(pipeline.stage);
      if (ends_span) add<kN>(products, used);
    }
  }

  DEVICE void finish(Pipeline const&) {
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      sums[atom].pin();
      scaling_.finish(sums[atom], atom);
      if constexpr (kRowGap == 1) separate_rows(sums[atom].registers);
    }
  }

 private:
  static constexpr int kSpanInstructions = kSpan / kInstructionK;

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

  /// Decodes the chunk that `codes` hold, and starts to load the next.
  DEVICE void decode(Fragment (&weights)[kChunk][kAtoms], Codes (&codes)[kAtoms], uint32_t stage, int first) {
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
    if (first + kChunk < kTileInstructions) load(codes, stage, first + kChunk);
  }

  /// Starts the chunk that begins at the step's instruction `first`.
  template <int kN>
  static DEVICE void start(wgmma::Accumulators (&to)[kAtoms], Fragment const (&weights)[kChunk][kAtoms],
                           Pipeline const& pipeline, int first, bool accumulate) {
    wgmma::fence();
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      uint32_t const panel =
          pipeline.address() + kBytesA + (first + i) / kStepInstructions * pipeline.ring.panel_bytes();
      uint64_t const b = wgmma::descriptor<kMnMajorB>(panel, (first + i) % kStepInstructions);
#pragma unroll
      for (int atom = 0; atom < kAtoms; ++atom)
        multiply<kN>(to[atom].registers, weights[i][atom], b, accumulate || i > 0);
    }
    wgmma::commit();
  }

  template <int kN>
  DEVICE void add(wgmma::Accumulators (&products)[kAtoms], Scaling::Decoders const& decoders) {
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      products[atom].pin<kN / 2>();
#pragma unroll
      for (int i = 0; i < kN / 2; ++i) {
        float& sum = sums[atom].registers[i];
        sum = fmaf(products[atom].registers[i], decoders[atom].scale(i / 2 % 2), sum);
      }
    }
  }

  Scaling scaling_;
  uint32_t const lane_offset_;
};

}  // namespace cutlass_py
