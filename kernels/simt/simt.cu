/// @file
/// @brief GEMM on the CUDA cores: any types, any strides, any GPU.
///
/// A ring of stages in shared memory holds A and B with one row for each step over K. Each thread reads its
/// part of a row while it multiplies the previous one, so each output is one chain of FMAs in ascending K.
///
/// The tile traits are CUTLASS 1.x's, whose D is column-major. Ours is row-major, and so its transpose:
/// what they call A and M is our B and N, and the other way round.

#include "common/epilogue.cuh"
#include "common/operand_loader.cuh"
#include "common/schedulers/one_group.cuh"
#include "common/warp_slices.cuh"
#include "cutlass_py/gemm/gemm_epilogue.cuh"
#include "simt/dequantizing_loader.cuh"

namespace cutlass_py {

// What `families/simt/` chooses.
using host::kConjugatesA, host::kConjugatesB;     ///< Whether a factor is read as its conjugate.
using host::kPack;                                ///< Values of K in one multiply-add: 4 for `dp4a`, else 1.
using host::kRunM, host::kRunN;                   ///< Neighbouring rows and columns that a thread owns.
using host::kSharedBytes, host::kResidentBlocks;  ///< A block's shared memory, and a processor's blocks.
using host::kSkewA, host::kSkewB;                 ///< Elements of padding after a row of a stage.
using host::kStaged;                              ///< Whether the outputs leave through `GemmEpilogue`.
using host::kStages;                              ///< Steps that shared memory holds at once.
using host::kTileM, host::kTileN, host::kTileK;   ///< A block's tile, and its step over K.
using host::kWarpM, host::kWarpN, host::kWarpK;   ///< A warp's share of that.

// A row of a stage is one multiply-add's worth of K: one value, or the `kPack` bytes of a `dp4a`.
constexpr int kRowsPerStep = kWarpK / kPack;

using Config = gemm::SimtConfig<Accumulator, Shape<kTileK / kPack, kTileM, kTileN>,
                                Shape<kRowsPerStep, kWarpM / 4, kWarpN / 8>, kRunN, kRunM>;
using Warps = Config::Warps;

constexpr int kThreadM = Config::AccumulatorsPerThread::kH, kThreadN = Config::AccumulatorsPerThread::kW;

/// @brief One operand's side of the main loop. It is read as accumulators: elements are converted or
/// packed on their way into shared memory, which happens once a block and not once a thread.
template <class Source, bool kIsA, int kExtent, int kRun, int kSkew,
          template <class, class, class, class, class, int, int, int> class LoadTraits>
struct Operand {
  using Traits = LoadTraits<Accumulator const, Config::OutputTile, Warps, Config::ThreadsPerWarp,
                            Config::InstructionShape, kStages, kRun, kSkew>;
  using Reader = TileLoadIterator<Traits>;
  using Loader = Conditional<(kIsA ? kCodingA.bits : kCodingB.bits) != 0,
                             DequantizingLoader<Source, kIsA, Operand, kExtent, kTileK, Config::kThreads>,
                             OperandLoader<Source, kIsA, Operand, kExtent, kTileK, Config::kThreads>>;
  using Scalar = Conditional<(kPack > 1), typename Source::Element, Accumulator>;

  static constexpr int kSize = ShapeCount<typename Traits::Tile>::kHwc * kPack;
  static constexpr int kRunK = kPack, kRunMn = kPack > 1 ? 1 : gcd(kExtent, 16 / sizeof(Scalar));

  static DEVICE int offset(int mn, int k) {
    return (k / kPack * Traits::TileWithSkew::kW + mn) * kPack + k % kPack;
  }

  static DEVICE void read(Reader reader, int stage, int row, typename Reader::Fragment& fragment) {
    reader.add_pointer_offset(stage * (kSize / kPack));
    reader.load(fragment, row);
  }
};

using A = Operand<TensorA, true, kTileM, kRunM, kSkewA, gemm::GemmSharedLoadTileBTraits>;
using B = Operand<TensorB, false, kTileN, kRunN, kSkewB, gemm::GemmSharedLoadTileATraits>;

struct Stages {
  A::Reader::SharedStorage a;
  B::Reader::SharedStorage b;
};
static_assert(sizeof(Stages) <= kSharedBytes);

/// @brief `sum + x * y`, or the sum of four such products of bytes.
template <class Sum>
DEVICE Sum multiply_add(Sum x, Sum y, Sum sum) {
  if constexpr (kPack > 1) {
    constexpr bool kSignedA = kIsSigned<ElementA>, kSignedB = kIsSigned<ElementB>;
    if constexpr (kSignedA && kSignedB) asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
    if constexpr (kSignedA && !kSignedB) asm("dp4a.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
    if constexpr (!kSignedA && kSignedB) asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
    if constexpr (!kSignedA && !kSignedB) asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
    return sum;
  } else if constexpr (kSame<Sum, half_t>) {
    asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(sum.bits) : "h"(x.bits), "h"(y.bits));
    return sum;
  } else if constexpr (kIsNarrowFloat<Sum>) {
    return convert<Sum>(op::fma(convert<float>(x), convert<float>(y), convert<float>(sum)));
  } else {
    if constexpr (kIsComplex<Sum> && kConjugatesA) x = op::conjugate(x);
    if constexpr (kIsComplex<Sum> && kConjugatesB) y = op::conjugate(y);
    return op::fma(x, y, sum);
  }
}

/// @brief `multiply_add`, which with `kSaturate` sticks at the limits of the sum's type.
template <class Sum>
DEVICE Sum accumulate(Sum x, Sum y, Sum sum) {
  if constexpr (kSaturate)
    return convert<Sum>(sum + (kPack > 1 ? multiply_add(x, y, Sum{}) : int64_t(x) * y));
  else
    return multiply_add(x, y, sum);
}

DEVICE void add_outer_product(A::Reader::Fragment const& a, B::Reader::Fragment const& b,
                              Config::Accumulators& sums) {
#pragma unroll
  for (int i = 0; i < kThreadM; ++i) {
#pragma unroll
    for (int step = 0; step < kThreadN; ++step) {
      // Back and forth, so that each FMA finds one factor in the operand cache.
      int const j = i % 2 ? kThreadN - 1 - step : step;
      sums[i * kThreadN + j] = accumulate(a[i], b[j], sums[i * kThreadN + j]);
    }
  }
}

DEVICE void multiply_tile(Params const& params, Tile const& tile, Stages& stages,
                          Config::Accumulators& sums) {
  StageRing<A::Loader, B::Loader, kStages> ring{{params.a, params, tile, &stages.a},
                                                {params.b, params, tile, &stages.b}};
  A::Reader const a_reader({}, stages.a);
  B::Reader const b_reader({}, stages.b);
  int const steps = ceil_div(tile.k_end - tile.k_begin, kTileK);
  ring.prime(steps);
  ring.await();
  // A lone block has no other to hide its loads. Where one factor's go through registers, they start a row
  // sooner, so that the last row's products hide them. `dp4a` kernels have no registers to spare for that.
  constexpr bool kEarly = kResidentBlocks == 1 && kPack == 1 && A::Loader::kAsync != B::Loader::kAsync;
  if (kEarly) ring.request(kStages - 1, steps >= kStages);

  A::Reader::Fragment a, next_a;
  B::Reader::Fragment b, next_b;
  int reading = 0, writing = kStages - 1;
  A::read(a_reader, reading, 0, next_a);
  B::read(b_reader, reading, 0, next_b);

#pragma unroll 1
  for (int steps_left = steps; steps_left > 0; --steps_left) {
#pragma unroll
    for (int row = 0; row < kRowsPerStep; ++row) {
      a = next_a, b = next_b;
      if (!kEarly && row == 0) ring.request(writing, steps_left >= kStages);
      if (row == kRowsPerStep - 1) {
        // The last row is in registers by now, so one barrier both frees this stage and opens the next.
        ring.deliver(writing);
        ring.await();
        writing = reading;
        reading = ring.after(reading);
      }
      A::read(a_reader, reading, (row + 1) % kRowsPerStep, next_a);
      B::read(b_reader, reading, (row + 1) % kRowsPerStep, next_b);
      if (kEarly && row == kRowsPerStep - 1) ring.request(writing, steps_left > kStages);
      add_outer_product(a, b, sums);
    }
  }
}

/// @brief `sum`, in other registers. A vector store would tie each sum to the register bank of its factor
/// from B, which slows the main loop by a tenth.
template <class Sum>
DEVICE Sum moved(Sum sum, Params const& params) {
  if constexpr (sizeof(Sum) == 4 || kSame<Sum, complex64>) {
    auto words = bit_cast<Vector<int, sizeof(Sum) / 4>>(sum);
    // The assembler cannot know that this is zero.
    for (int& word : words.values) word ^= params.k >> 31;
    return bit_cast<Sum>(words);
  } else {
    return sum;
  }
}

/// @brief Writes straight from the accumulators: eight lanes cover neighbouring runs of a row.
DEVICE void store_directly(Params const& params, Tile const& tile, Config::Accumulators const& sums) {
  constexpr int kRuns = kThreadN / kRunN, kRowPitch = A::Traits::Delta::kW, kRunPitch = B::Traits::Delta::kW;
  Epilogue const epilogue{params, tile.output_batch, tile.row + A::Traits::ThreadOffset()()[2],
                          tile.column + B::Traits::ThreadOffset()()[2]};
#pragma unroll
  for (int i = 0; i < kThreadM; ++i) {
    int const row = i / kRunM * kRowPitch + i % kRunM;
    Epilogue::Inputs<kRunN> inputs[kRuns];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) inputs[run] = epilogue.fetch<kRunN>(row, run * kRunPitch);
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      Vector<Accumulator, kRunN> values;
#pragma unroll
      for (int j = 0; j < kRunN; ++j) values[j] = moved(sums[i * kThreadN + run * kRunN + j], params);
      epilogue.store(row, run * kRunPitch, epilogue.apply(values, inputs[run]));
    }
  }
}

/// @brief The problem's epilogue as a functor for `GemmEpilogue`, which stages raw accumulators.
struct StagedFunctor {
  using Scalar = Accumulator;
  struct Params {
    Compute const* scalars;

    template <class Description>
    DEVICE int initialize(Description const&) {
      return 0;
    }
  };

  Params params;

  DEVICE StagedFunctor(Params const& params) : params(params) {}

  template <class Sums, class Outputs>
  DEVICE void evaluate(Sums const& sums, Outputs& outputs) const {
    evaluate(sums, Outputs{}, outputs);
  }

  template <class Sums, class Inputs, class Outputs>
  DEVICE void evaluate(Sums const& sums, Inputs const& c, Outputs& outputs) const {
#pragma unroll
    for (int i = 0; i < Outputs::kElements; ++i) {
      // Each group of warps that splits K has left a partial sum.
      Accumulator sum = sums[i * Warps::kD];
#pragma unroll
      for (int slice = 1; slice < Warps::kD; ++slice)
        sum = add_partial_sums(sum, sums[i * Warps::kD + slice]);
      Compute const source = convert<Compute, kRounding>(c[i]);
      outputs[i] = convert<ElementD, kRounding>(
          cutlass_py::evaluate(convert<Compute, kRounding>(sum), params.scalars, &source));
    }
  }
};

template <class TensorC>
struct StagedConfig : Config {
  using ScalarC = typename TensorC::Element;
  using ScalarD = ElementD;
};

/// @brief Writes through shared memory, by CUTLASS 1.x's epilogue.
template <class TensorC>
DEVICE void store_staged(Params const& params, TensorC const& c, Tile const& tile, void* shared,
                         Config::Accumulators& sums) {
  using Staged =
      gemm::GemmEpilogue<gemm::SimplifiedGemmEpilogueTraits<StagedConfig<TensorC>, StagedFunctor, int64_t>>;
  static_assert(sizeof(typename Staged::SharedStorage) <= kSharedBytes);

  gemm::GemmDesc<Compute, int64_t> description{params.n, params.m};
  description.d_c = c.at(tile.output_batch), description.ldc = c.row_stride();
  description.d_d = params.d.at(tile.output_batch), description.ldd = params.d.row_stride();
  typename Staged::Params staged_params;
  staged_params.initialize(description);
  staged_params.functor.scalars = params.scalars;

  Staged staged(staged_params, *static_cast<typename Staged::SharedStorage*>(shared), params.n, params.m);
  staged.template epilogue_with_or_without_beta<kSourceCount == 0>(make_Coord(0, tile.row, tile.column),
                                                                   sums);
}

/// @brief C, or D in its place when the epilogue has no source.
DEVICE TensorD const& tensor_c(Params const& params, TensorList<> const&) { return params.d; }
template <class TensorC>
DEVICE TensorC const& tensor_c(Params const&, TensorList<TensorC> const& sources) {
  return sources.first;
}

// A template, so that only the branch taken has to compile.
template <class AnyParams>
DEVICE void store_tile(AnyParams const& params, Tile const& tile, void* shared, Config::Accumulators& sums) {
  if constexpr (kStaged) {
    store_staged(params, tensor_c(params, params.sources), tile, shared, sums);
  } else if (add_warp_slices<Accumulator, Warps::kD, Config::kThreads, kSharedBytes>(sums, shared)) {
    store_directly(params, tile, sums);
  }
}

template <class Grid>
DEVICE void compute_tile(Params const& params, Grid const& grid) {
  extern __shared__ uint4 shared[];
  int index = blockIdx.x;
  Config::Accumulators sums = {};
  multiply_tile(params, grid.template locate<kTileM, kTileN>(params, index),
                *reinterpret_cast<Stages*>(shared), sums);
  // Hiding the index makes the compiler locate the tile again, and not hold it in the main loop's registers.
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(index));
  store_tile(params, grid.template locate<kTileM, kTileN>(params, index), shared, sums);
}

extern "C" __global__ void __launch_bounds__(Config::kThreads, kResidentBlocks)
    simt_gemm(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid) {
  in_own_group<kTileM, kTileN>(params, grid,
                               [](auto const& own, auto const& tiles) { compute_tile(own, tiles); });
}

}  // namespace cutlass_py
