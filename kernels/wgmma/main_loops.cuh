/// @file
/// @brief The ways in which a consumer warpgroup turns stages into sums. The host names one
/// `WGMMA_MAIN_LOOP`.
///
/// A main loop lives for one tile. `step<kN>` multiplies the ring's current stage, by instructions `kN` wide.
/// It is full, and the loop must release it no later than in the next `step` or in `finish`. After `finish`,
/// `sums` may be read.
#pragma once

#include "wgmma/instruction.cuh"
#include "wgmma/pipeline.cuh"

namespace cutlass_py {

/// @brief Starts one stage's instructions for the atom that begins at `row` and `column` of the tile.
template <int kN>
DEVICE void multiply_stage(wgmma::Accumulators& sums, uint32_t stage, int row, int column, bool accumulate) {
#pragma unroll
  for (int i = 0; i < kStepInstructions; ++i)
    sums.multiply<kN>(wgmma::descriptor<kMnMajorA>(stage + kRowBytes * row, i),
                      wgmma::descriptor<kMnMajorB>(stage + kBytesA + kRowBytes * column, i),
                      accumulate || i > 0);
}

/// @brief The tensor cores keep the sums. One stage's products stay in flight, so that they never drain.
class PlainLoop {
 public:
  wgmma::Accumulators sums[kAtoms];

  DEVICE PlainLoop(Params const&, Tile const&, int first_row) : first_row_(first_row) {}

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool is_first) {
    wgmma::fence();
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom)
      multiply_stage<kN>(sums[atom], pipeline.address(), first_row_ + kAtomPitch * atom, 0, !is_first);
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

/// @brief The CUDA cores add up each stage's product, times its `Scales`.
///
/// Without scales it serves fp8, of whose sums the tensor cores keep only 14 bits. One warpgroup adds while
/// another multiplies. The product of integers is an integer, but its sums are `float`s in the same
/// registers.
class PromotedLoop {
 public:
  wgmma::Accumulators sums[kAtoms] = {};

  DEVICE PromotedLoop(Params const&, Tile const&, int first_row) : first_row_(first_row) {}

  template <int kN>
  DEVICE void step(Pipeline const& pipeline, bool) {
    constexpr int kParts = kTileN / kInstructionN;
#pragma unroll
    for (int i = 0; i < kAtoms * kParts; ++i)
      add_product<kN>(pipeline, i / kParts, i % kParts * kN, i == kAtoms * kParts - 1);
  }

  DEVICE void finish(Pipeline const&) {}

 private:
  using Register = wgmma::Accumulators::Register;

  /// Adds `kN` columns of an atom, from `column` on.
  template <int kN>
  DEVICE void add_product(Pipeline const& pipeline, int atom, int column, bool is_last) {
    int const row = first_row_ + kAtomPitch * atom;
    wgmma::Accumulators product;
    wgmma::fence();
    multiply_stage<kN>(product, pipeline.address(), row, column, false);
    wgmma::commit();

    constexpr int kRuns = ceil_div(kN, Scales::kRunColumns);
    int const own_row =
        row + threadIdx.x % kWarpgroupThreads / kWarpThreads * kWarpRows + threadIdx.x % kWarpThreads / 4;
    float const of_rows[] = {Scales::of_row(pipeline.scales(), own_row),
                             Scales::of_row(pipeline.scales(), own_row + 8)};
    float scales[kRuns][2];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      float const of_run = Scales::of_run(pipeline.scales(), column / Scales::kRunColumns + run);
      for (int half = 0; half < 2; ++half) scales[run][half] = of_rows[half] * of_run;
    }

    wgmma::wait<0>();
    product.pin<kN / 2>();
    if (is_last) pipeline.release(pipeline.stage);
#pragma unroll
    for (int i = 0; i < kN / 2; ++i) {
      Register& sum = sums[atom].registers[column / 2 + i];
      float const scale = scales[2 * i / Scales::kRunColumns][i / 2 % 2];
      sum = bit_cast<Register>(fmaf(product.registers[i], scale, bit_cast<float>(sum)));
    }
  }

  int const first_row_;
};

}  // namespace cutlass_py
