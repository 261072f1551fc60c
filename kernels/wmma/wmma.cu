/// @file
/// @brief GEMM on the tensor cores through `nvcuda::wmma`, which hides what each lane holds.
///
/// A and B keep their order in shared memory, since WMMA reads either. The accumulators leave through
/// `TileIteratorWmmaTensorOp`, one row of fragments at a time.

#include "common/epilogue.cuh"
#include "common/operand_loader.cuh"
#include "common/warp_slices.cuh"
#include "cutlass_py/epilogue/warp/tile_iterator_wmma_tensor_op.cuh"
#include "cutlass_py/shape.cuh"

namespace cutlass_py {

// What `families/wmma.py` chooses.
using host::kInstructionM, host::kInstructionN;  ///< Of one WMMA, whose K is 16.
using host::kPitchA, host::kPitchB;              ///< Elements between the lines of a stage.
using host::kSharedBytes;                        ///< Of a block.
using host::kStages;                             ///< Steps that shared memory holds at once.
using host::kTileM, host::kTileN, host::kTileK;  ///< A block's tile, and its step over K.
using host::kWarpM, host::kWarpN, host::kWarpK;  ///< A warp's share of that.

namespace wmma = nvcuda::wmma;

/// @brief The toolkit's name for an element type.
template <class T>
using Native = Conditional<kSame<T, half_t>, __half, Conditional<kSame<T, bfloat16_t>, __nv_bfloat16, T>>;

using Instruction = gemm::GemmShape<kInstructionM, kInstructionN, 16>;
using Iterator =
    epilogue::warp::TileIteratorWmmaTensorOp<gemm::GemmShape<kWarpM, kWarpN, kWarpK>, Instruction,
                                             arch::WmmaAccumulator<Instruction, Native<Accumulator>>,
                                             layout::RowMajor>;
using Count = Iterator::Policy::OperatorCount;

constexpr int kWarpsN = kTileN / kWarpN, kSliceWarps = kTileM / kWarpM * kWarpsN, kSlices = kTileK / kWarpK;
constexpr int kThreads = kSlices * kSliceWarps * 32;

/// @brief One operand's side of the main loop.
/// @tparam kPitch Elements between a stage's contiguous lines, skewed to spread them over the banks.
template <class Source, bool kIsA, int kExtent, int kPitch>
struct Operand {
  static constexpr bool kAlongK = kContiguousInK<Source, kIsA>;

  using Scalar = typename Source::Element;
  using Loader = OperandLoader<Source, kIsA, Operand, kExtent, kTileK, kThreads>;
  using Fragment = wmma::fragment<Conditional<kIsA, wmma::matrix_a, wmma::matrix_b>, Instruction::kM,
                                  Instruction::kN, Instruction::kK, Native<Scalar>,
                                  Conditional<kAlongK == kIsA, wmma::row_major, wmma::col_major>>;

  static constexpr int kSize = (kAlongK ? kExtent : kTileK) * kPitch;
  static constexpr int kRunK = kAlongK ? kTileK : 1, kRunMn = kAlongK ? 1 : kExtent;

  static DEVICE int offset(int mn, int k) { return kAlongK ? mn * kPitch + k : k * kPitch + mn; }

  alignas(32) Native<Scalar> stages[kStages][kSize];

  DEVICE void read(int stage, int mn, int k, Fragment& fragment) const {
    wmma::load_matrix_sync(fragment, stages[stage] + offset(mn, k), kPitch);
  }
};

using A = Operand<TensorA, true, kTileM, kPitchA>;
using B = Operand<TensorB, false, kTileN, kPitchB>;

constexpr int kStagingPitch = Iterator::Shape::kColumn + Iterator::Padding::kColumn;
using Staging = Iterator::Element[Iterator::Shape::kRow][kStagingPitch];

struct Stages {
  A a;
  B b;
};
static_assert(sizeof(Stages) <= kSharedBytes && kThreads / 32 * sizeof(Staging) <= kSharedBytes);

/// @param corner The warp's first row, column and K in the stage.
DEVICE void multiply_stage(Stages const& stages, int stage, int3 corner,
                           Iterator::Fragment (&sums)[Count::kRow]) {
#pragma unroll
  for (int step = 0; step < kWarpK; step += Instruction::kK) {
    int const k = corner.z + step;
    B::Fragment b[Count::kColumn];
#pragma unroll
    for (int j = 0; j < Count::kColumn; ++j) stages.b.read(stage, corner.y + j * Instruction::kN, k, b[j]);
#pragma unroll
    for (int i = 0; i < Count::kRow; ++i) {
      A::Fragment a;
      stages.a.read(stage, corner.x + i * Instruction::kM, k, a);
#pragma unroll
      for (int j = 0; j < Count::kColumn; ++j) wmma::mma_sync(sums[i][j], a, b[j], sums[i][j]);
    }
  }
}

/// @brief Stores each row of fragments in the warp's own shared memory, and reads it back along D's rows.
DEVICE void store_warp(Epilogue const& epilogue, Staging& staging,
                       Iterator::Fragment const (&sums)[Count::kRow]) {
  constexpr int kRun = 4;
  int const lane = threadIdx.x % 32;
  Iterator iterator({staging[0], kStagingPitch}, lane);
#pragma unroll
  for (int i = 0; i < Iterator::Policy::kIterations; ++i) {
    __syncwarp();
    iterator.store(sums[i]);
    __syncwarp();
#pragma unroll 2
    for (int first = lane * kRun; first < Iterator::Shape::kCount; first += 32 * kRun) {
      int const row = first / kWarpN, column = first % kWarpN;
      epilogue(i * Iterator::Shape::kRow + row, column,
               *reinterpret_cast<Vector<Accumulator, kRun> const*>(&staging[row][column]));
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    wmma_gemm(__grid_constant__ Params const params, __grid_constant__ TileGrid const grid) {
  extern __shared__ __align__(32) char shared[];
  Stages& stages = *reinterpret_cast<Stages*>(shared);
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  int const warp = threadIdx.x / 32;
  int const slice = kSlices > 1 ? warp / kSliceWarps : 0, place = warp - slice * kSliceWarps;
  int3 const corner = {place / kWarpsN * kWarpM, place % kWarpsN * kWarpN, slice * kWarpK};

  Iterator::Fragment sums[Count::kRow];
#pragma unroll
  for (int i = 0; i < Count::kCount; ++i)
    wmma::fill_fragment(sums[i / Count::kColumn][i % Count::kColumn], 0);

  StageRing<A::Loader, B::Loader, kStages> ring{{params.a, params, tile, &stages.a},
                                                {params.b, params, tile, &stages.b}};
  int const steps = ceil_div(tile.k_end - tile.k_begin, kTileK);
  ring.prime(steps);

  int reading = 0, writing = kStages - 1;
#pragma unroll 1
  for (int steps_left = steps; steps_left > 0; --steps_left) {
    ring.await();
    if (kStages > 1) ring.request(writing, steps_left >= kStages);
    multiply_stage(stages, reading, corner, sums);
    if (kStages == 1) {
      // A lone stage can be refilled only once every warp has read it.
      __syncthreads();
      ring.request(writing, steps_left > 1);
    }
    ring.deliver(writing);
    writing = reading;
    reading = ring.after(reading);
  }

  bool const has_totals = add_warp_slices<Accumulator, kSlices, kThreads, kSharedBytes>(sums, shared);
  __syncthreads();  // The staging tiles take the stages' place.
  Epilogue const epilogue{params, tile.output_batch, tile.row + corner.x, tile.column + corner.y};
  if (has_totals) store_warp(epilogue, reinterpret_cast<Staging*>(shared)[warp], sums);
}

}  // namespace cutlass_py
