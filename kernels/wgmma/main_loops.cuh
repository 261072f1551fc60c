/// @file
/// @brief The ways in which a consumer warpgroup turns stages into sums. The host names one
/// `WGMMA_MAIN_LOOP`.
///
/// A main loop lives for one tile. `step<kN>` multiplies `kN` columns of the ring's current stage, which is
/// full, and must release it no later than in the next `step` or in `finish`. After `finish`, `sums` may be
/// read.
#pragma once

#include "wgmma/instruction.cuh"
#include "wgmma/pipeline.cuh"

namespace cutlass_py {

/// @brief Starts one stage's instructions for the atom that begins at `row` of the tile.
template <int kN>
DEVICE void multiply_stage(wgmma::Accumulators& sums, uint32_t stage, int row, bool accumulate) {
#pragma unroll
  for (int i = 0; i < kStepInstructions; ++i)
    sums.multiply<kN>(wgmma::descriptor<kMnMajorA>(stage + kRowBytes * row, i),
                      wgmma::descriptor<kMnMajorB>(stage + kBytesA, i), accumulate || i > 0);
}

/// @brief The tensor cores keep the sums. One stage's products stay in flight, so that they never drain.
class PlainLoop {
 public:
  wgmma::Accumulators sums[kAtoms];

  DEVICE explicit PlainLoop(int first_row) : first_row_(first_row) {}

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool is_first) {
    wgmma::fence();
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom)
      multiply_stage<kN>(sums[atom], pipeline.address(), first_row_ + kAtomRows * atom, !is_first);
    wgmma::commit();
    wgmma::wait<1>();
    if (!is_first) pipeline.release(in_flight_);
    in_flight_ = pipeline.stage;
  }

  DEVICE void finish(Pipeline const& pipeline) {
    wgmma::wait<0>();
    pipeline.release(in_flight_);
  }

 private:
  int const first_row_;
  int in_flight_ = 0;
};

/// @brief The CUDA cores add up each stage's product, since the tensor cores keep only 14 bits of an fp8 sum.
class PromotedLoop {
 public:
  wgmma::Accumulators sums[kAtoms] = {};

  DEVICE explicit PromotedLoop(int first_row) : first_row_(first_row) {}

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool) {
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      wgmma::Accumulators partial;
      wgmma::fence();
      multiply_stage<kN>(partial, pipeline.address(), first_row_ + kAtomRows * atom, false);
      wgmma::commit();
      wgmma::wait<0>();
      partial.pin();
#pragma unroll
      for (int i = 0; i < partial.kRegisters; ++i) sums[atom].registers[i] += partial.registers[i];
    }
    pipeline.release(pipeline.stage);
  }

  DEVICE void finish(Pipeline const&) {}

 private:
  int const first_row_;
};

}  // namespace cutlass_py
