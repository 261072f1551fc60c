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
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom) {
      Scales::Held const scales(pipeline.scales(), first_row_ + kAtomPitch * atom);
#pragma unroll
      for (int column = 0; column < kTileN; column += kInstructionN)
        add_product<kN>(pipeline, scales, atom, column);
    }
  }

  DEVICE void finish(Pipeline const&) {}

 private:
  using Register = wgmma::Accumulators::Register;

  /// Adds `kN` columns of an atom, from `column` on.
  template <int kN>
  DEVICE void add_product(Pipeline const& pipeline, Scales::Held const& scales, int atom, int column) {
    wgmma::Accumulators product;
    wgmma::fence();
    multiply_stage<kN>(product, pipeline.address(), first_row_ + kAtomPitch * atom, column, false);
    wgmma::commit();
    wgmma::wait<0>();
    product.pin<kN / 2>();
    if (atom == kAtoms - 1 && column + kInstructionN == kTileN) {
      // One lane releases the stage for all, so every lane's read of its scales must come first.
      if constexpr (Scales::kStageBytes > 0) __syncwarp();
      pipeline.release(pipeline.stage);
    }
#pragma unroll
    for (int i = column / 2; i < (column + kN) / 2; ++i) {
      Register& sum = sums[atom].registers[i];
      sum = bit_cast<Register>(scales.add(bit_cast<float>(sum), product.registers[i - column / 2], i));
    }
  }

  int const first_row_;
};

}  // namespace cutlass_py
