/// @file
/// @brief The `small` family: many small matrices of one size, at the speed of memory.
///
/// A block copies a group of whole matrices to shared memory, multiplies them there, and copies the results
/// out. Nothing is pipelined: a processor holds enough blocks that most of them are always waiting for
/// memory. `families/small/` lays out the shared memory.
///
/// With `kSlabs`, M is long and a run-time size. A block's one "matrix" is then `kM` rows of a row-major A
/// and D, and all of B.

#include "common/epilogue.cuh"
#include "mma/ptx.cuh"
#include "mma/store_run.cuh"
#ifdef CUTLASS_PY_MMA
#include "mma/warp_product.cuh"
#endif

namespace cutlass_py {

// What `families/small/` chooses.
using host::kGroup, host::kThreads;  ///< A block's matrices and threads.
using host::kM, host::kN, host::kK;  ///< One matrix, or one slab.
using host::kPartM, host::kPartN;    ///< The outputs of one worker: a warp, or without tensor cores a thread.
using host::kSlabs;                  ///< Whether a matrix is a slab of a long A's and D's rows.
using host::kStepK;                  ///< Values of K that a thread loads at once.
// The template arguments of each `Group`.
using host::kOffsetA, host::kPitchA, host::kAlignmentA, host::kCapacityA, host::kDenseA;
using host::kOffsetB, host::kPitchB, host::kAlignmentB, host::kCapacityB, host::kDenseB;
using host::kOffsetD, host::kPitchD, host::kAlignmentD, host::kCapacityD, host::kDenseD;

/// @brief A block's share of the problem.
struct Share {
  int first, count;  ///< The first of its matrices, and how many.
  int row, rows;     ///< The first of the rows that it takes of each, and how many.

  DEVICE explicit Share(Params const& params) {
    unsigned const slabs = kSlabs ? ceil_div(params.m, kM) : 1;
    first = blockIdx.x / slabs * kGroup, count = kSlabs ? 1 : min(kGroup, params.batches - first);
    row = blockIdx.x % slabs * kM, rows = kSlabs ? min(kM, params.m - row) : kM;
  }
};

/// @brief The block's matrices of A, B or D in shared memory.
/// @tparam kOffset Where they start there.
/// @tparam kCapacity `kGroup`, or 1 if the whole batch shares one matrix.
/// @tparam kDense Whether there are no gaps between the elements in global memory.
template <class AnyTensor, int kRows, int kColumns, int kOffset, int kPitch, int kAlignment, int kCapacity,
          bool kDense>
class Group {
  using Element = typename AnyTensor::Element;
  static constexpr bool kRowMajor = !AnyTensor::kColumnMajor;
  static constexpr int kLines = kRowMajor ? kRows : kColumns;
  static constexpr int kLineBytes = (kRowMajor ? kColumns : kRows) * sizeof(Element);
  static constexpr int kMatrixBytes = kLines * kLineBytes,
                       kAccessBytes = AnyTensor::kAccess * sizeof(Element);
  // With no padding either, the group is one run of bytes. It lies at its global address modulo 16, and so
  // moves in whole vectors whatever the matrices' size.
  static constexpr bool kFlat = kDense && kPitch == kLineBytes;

 public:
  DEVICE Group(Params const& params, AnyTensor const& tensor, char* shared, Share const& share, int row = 0,
               int rows = kRows)
      : params(params),
        tensor(tensor),
        first(kCapacity < kGroup ? 0 : share.first),
        row(row),
        lines(min(share.count, kCapacity) * (kRowMajor ? rows : kColumns)),
        global(reinterpret_cast<char*>(tensor.at(params.batch(first), row))),
        shift(kFlat ? misalignment(global) & -kAlignment : 0),
        staged(shared + kOffset + shift) {}

  DEVICE SharedMatrix<Element, kRowMajor, kPitch, kAlignment> operator[](int matrix) const {
    return {staged + (kCapacity > 1 ? matrix * kLines * kPitch : 0)};
  }

  DEVICE void request() const {
    if constexpr (kFlat) {
      int const bytes = lines * kLineBytes;
#pragma unroll
      for (int start = 0; start < kCapacity * kMatrixBytes; start += 16 * kThreads) {
        int const at = start + 16 * threadIdx.x - shift;
        copy_async<16>(staged + at, global + at, 16, at + 16 <= bytes);
      }
    } else {
      for_each_access([](char* in_shared, char* in_global, bool exists) {
        copy_async<kAccessBytes>(in_shared, in_global, kAccessBytes, exists);
      });
    }
  }

  /// @brief Copies what follows a run's last whole vector, as the array may end there. It waits for memory.
  DEVICE void copy_rest(int warp) const {
    if constexpr (kFlat && kAlignment < 16) {
      int const bytes = lines * kLineBytes, at = (shift + bytes & -16) - shift + threadIdx.x % 32;
      if (threadIdx.x / 32 == warp && at >= 0 && at < bytes) staged[at] = global[at];
    }
  }

  DEVICE void store() const {
    if constexpr (kFlat) {
      store_run<kCapacity * kMatrixBytes, kAlignment, kThreads>(global, staged, lines * kLineBytes);
    } else {
      for_each_access([](char* in_shared, char* in_global, bool exists) {
        if (exists) copy_bytes<kAccessBytes>(in_global, in_shared);
      });
    }
  }

 private:
  /// Visits the shared and global addresses of each of this thread's accesses, and whether it exists.
  template <class Visit>
  DEVICE void for_each_access(Visit visit) const {
    constexpr unsigned kPerLine = kLineBytes / kAccessBytes;
    constexpr int kRounds = ceil_div<int>(kCapacity * kLines * kPerLine, kThreads),
                  kUnrolled = kRounds <= 16 ? kRounds : 8;
#pragma unroll kUnrolled
    for (int round = 0; round < kRounds; ++round) {
      unsigned const index = round * kThreads + threadIdx.x, line = index / kPerLine, part = index % kPerLine;
      int const across = line % kLines, along = part * AnyTensor::kAccess;
      auto* const strided = tensor.at(params.batch(first + line / kLines), row + (kRowMajor ? across : along),
                                      kRowMajor ? along : across);
      visit(staged + line * kPitch + part * kAccessBytes,
            kDense ? global + index * kAccessBytes : reinterpret_cast<char*>(strided),
            index < lines * kPerLine);
    }
  }

  Params const& params;
  AnyTensor const& tensor;
  int const first, row;
  int const lines;  ///< Of all the matrices.
  char* const global;
  int const shift;
  char* const staged;
};

using GroupA = Group<TensorA, kM, kK, kOffsetA, kPitchA, kAlignmentA, kCapacityA, kDenseA>;
using GroupB = Group<TensorB, kK, kN, kOffsetB, kPitchB, kAlignmentB, kCapacityB, kDenseB>;
using GroupD = Group<TensorD, kM, kN, kOffsetD, kPitchD, kAlignmentD, kCapacityD, kDenseD>;

// A matrix is cut into parts, one for each worker. Where they overhang it they read whatever follows, which
// only reaches sums that are never stored.
constexpr unsigned kPartsM = ceil_div(kM, kPartM), kPartsN = ceil_div(kN, kPartN);

/// @brief Where a worker's outputs go.
template <class MatrixD>
struct Outputs {
  Params const& params;
  Batch batch;
  int slab_row;
  MatrixD staged;

  /// @brief Applies the epilogue to `N` neighbours in a row, and stages those that exist.
  /// @param i, j Constant offsets from the thread's first `row` and `column`.
  template <int N>
  DEVICE void finish(int row, int column, int i, int j, Vector<Accumulator, N> const& sums) const {
    Epilogue const epilogue{params, batch, slab_row + row, column};
    auto const values = epilogue.apply(sums, epilogue.fetch<N>(i, j));
    int const valid = kN % kPartN == 0 ? N : kN - column - j;
    if (kM % kPartM == 0 || i < kM - row) staged.from(row, column).store(i, j, values, valid);
  }
};

#ifdef CUTLASS_PY_MMA

constexpr int kWorkerThreads = 32;

/// @brief Multiplies one part with a warp, on the tensor cores.
template <class MatrixA, class MatrixB, class MatrixD>
DEVICE void multiply(MatrixA const& a, MatrixB const& b, Outputs<MatrixD> const& d, int part_m, int part_n) {
  constexpr int kWholeK = kK / kInstructionK * kInstructionK;
  int const row = part_m * kPartM, column = part_n * kPartN, lane = threadIdx.x % 32;
  WarpProduct<kPartM, kPartN> product;
#pragma unroll 4
  for (int k = 0; k < kWholeK; k += kInstructionK) product.add(a.from(row, k), b.from(k, column));
  if constexpr (kWholeK < kK) product.add(a.from(row, kWholeK), b.from(kWholeK, column), kK - kWholeK);

#pragma unroll
  for (int i = 0; i < kPartM && i < kM; i += 8) {
#pragma unroll
    for (int j = 0; j < kPartN; j += 8)
      d.finish(row + lane / 4, column + lane % 4 * 2, i, j, product.pair(i, j));
  }
}

#else

constexpr int kWorkerThreads = 1;

// Where an operand is contiguous in K, neighbouring threads take neighbouring lines, which lie in different
// banks. Elsewhere a thread takes neighbouring elements, in one load.
constexpr bool kSpreadM = !TensorA::kColumnMajor, kSpreadN = TensorB::kColumnMajor;

/// @brief An element as a factor. tf32 loses its low bits, as it does on the tensor cores.
template <class Element>
DEVICE Accumulator factor(Element x) {
  if constexpr (kSame<Element, tfloat32_t>)
    return bit_cast<float>(bit_cast<uint32_t>(x) & ~0x1FFFu);
  else
    return convert<Accumulator>(x);
}

/// @brief A thread's `kExtent` rows of A, or of B's transpose, for `kStepK` along K.
template <int kExtent, int kParts, class Matrix>
DEVICE void load_factors(Matrix const& matrix, int part, int k, Accumulator (&factors)[kExtent][kStepK]) {
#pragma unroll
  for (int line = 0; line < (Matrix::kRowMajor ? kExtent : kStepK); ++line) {
    if constexpr (Matrix::kRowMajor) {
      auto const values = matrix.template load<kStepK>(part + line * kParts, k);
#pragma unroll
      for (int i = 0; i < kStepK; ++i) factors[line][i] = factor(values[i]);
    } else {
      auto const values = matrix.transposed().template load<kExtent>(k + line, part * kExtent);
#pragma unroll
      for (int i = 0; i < kExtent; ++i) factors[i][line] = factor(values[i]);
    }
  }
}

/// @brief Multiplies one part with a thread, on the CUDA cores.
template <class MatrixA, class MatrixB, class MatrixD>
DEVICE void multiply(MatrixA const& a, MatrixB const& b, Outputs<MatrixD> const& d, int part_m, int part_n) {
  constexpr int kRun = kSpreadN ? 1 : kPartN, kUnrolled = kK <= 12 ? kK : 8 / kStepK;
  Vector<Accumulator, kRun> sums[kPartM][kPartN / kRun] = {};
#pragma unroll kUnrolled
  for (int k = 0; k < kK; k += kStepK) {
    Accumulator x[kPartM][kStepK], y[kPartN][kStepK];
    load_factors<kPartM, kPartsM>(a, part_m, k, x);
    load_factors<kPartN, kPartsN>(b.transposed(), part_n, k, y);
#pragma unroll
    for (int index = 0; index < kStepK * kPartM * kPartN; ++index) {
      int const step = index / (kPartM * kPartN), i = index / kPartN % kPartM, j = index % kPartN;
      Accumulator& sum = sums[i][j / kRun][j % kRun];
      sum = op::fma(x[i][step], y[j][step], sum);
    }
  }

  int const row = part_m * (kSpreadM ? 1 : kPartM), column = part_n * kRun;
#pragma unroll
  for (int i = 0; i < kPartM; ++i) {
#pragma unroll
    for (int j = 0; j < kPartN / kRun; ++j)
      d.finish(row, column, i * (kSpreadM ? kPartsM : 1), j * kPartsN, sums[i][j]);
  }
}

#endif

extern "C" __global__ void __launch_bounds__(kThreads) small_gemm(__grid_constant__ Params const params) {
  char* const shared = shared_memory();
  Share const share(params);
  GroupA const a(params, params.a, shared, share, share.row, share.rows);
  GroupB const b(params, params.b, shared, share);
  GroupD const d(params, params.d, shared, share, share.row, share.rows);

  follow_previous_kernel();
  a.request(), b.request();
  commit_copies();
  a.copy_rest(0), b.copy_rest(1);
  await_copies<0>();
  __syncthreads();

  // A warp's rows are neighbours, so a short slab has fewer parts.
  unsigned const parts_m = kWorkerThreads > 1 ? ceil_div(share.rows, kPartM) : kPartsM;
#pragma unroll 1
  for (unsigned part = threadIdx.x / kWorkerThreads; part < share.count * parts_m * kPartsN;
       part += kThreads / kWorkerThreads) {
    int const matrix = part / (kPartsM * kPartsN);
    Outputs<decltype(d[0])> const outputs{params, params.batch(share.first + matrix), share.row, d[matrix]};
    multiply(a[matrix], b[matrix], outputs, part / kPartsN % kPartsM, part % kPartsN);
  }
  __syncthreads();
  d.store();
}

}  // namespace cutlass_py
