/// @file
/// @brief The `small` family: many small matrices of one size, at the speed of memory.
///
/// A block copies a group of whole matrices to shared memory, multiplies them there, and copies the results
/// out. Nothing is pipelined: a processor holds enough blocks that most of them are always waiting for
/// memory. `backends/cuda/small.py` lays out the shared memory.

#include "common/epilogue.cuh"
#include "mma/ptx.cuh"
#include "mma/store_run.cuh"
#ifdef CUTLASS_PY_MMA
#include "mma/warp_product.cuh"
#endif

namespace cutlass_py {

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
  DEVICE Group(Params const& params, AnyTensor const& tensor, char* shared, int first, int count)
      : params(params),
        tensor(tensor),
        first(kCapacity < kGroup ? 0 : first),
        count(min(count, kCapacity)),
        global(reinterpret_cast<char*>(tensor.at(params.batch(this->first)))),
        shift(kFlat ? misalignment(global) & -kAlignment : 0),
        staged(shared + kOffset + shift) {}

  DEVICE SharedMatrix<Element, kRowMajor, kPitch, kAlignment> operator[](int matrix) const {
    return {staged + (kCapacity > 1 ? matrix * kLines * kPitch : 0)};
  }

  DEVICE void request() const {
    if constexpr (kFlat) {
#pragma unroll
      for (int start = 0; start < kCapacity * kMatrixBytes + 16 - kAlignment; start += 16 * kThreads) {
        int const at = start + 16 * threadIdx.x - shift, left = count * kMatrixBytes - at;
        copy_async<16>(staged + at, global + at, kAlignment == 16 ? 16 : min(left, 16), left > 0);
      }
    } else {
      for_each_access([](char* in_shared, char* in_global, bool exists) {
        copy_async<kAccessBytes>(in_shared, in_global, kAccessBytes, exists);
      });
    }
  }

  DEVICE void store() const {
    if constexpr (kFlat) {
      store_run<kCapacity * kMatrixBytes, kAlignment, kThreads>(global, staged, count * kMatrixBytes);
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
      auto* const strided = tensor.at(params.batch(first + line / kLines), kRowMajor ? across : along,
                                      kRowMajor ? along : across);
      visit(staged + line * kPitch + part * kAccessBytes,
            kDense ? global + index * kAccessBytes : reinterpret_cast<char*>(strided),
            index < count * kLines * kPerLine);
    }
  }

  Params const& params;
  AnyTensor const& tensor;
  int const first, count;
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

/// @brief Applies the epilogue to `N` neighbours in a row, and stages those that exist.
template <int N, class MatrixD>
DEVICE void finish(Epilogue const& epilogue, MatrixD const& d, int row, int column,
                   Vector<Accumulator, N> const& sums) {
  auto const outputs = epilogue.apply(sums, epilogue.fetch<N>(row, column));
  int const valid = kN % kPartN == 0 ? N : kN - epilogue.first_column - column;
  if (kM % kPartM == 0 || row < kM - epilogue.first_row)
    d.from(epilogue.first_row, epilogue.first_column).store(row, column, outputs, valid);
}

#ifdef CUTLASS_PY_MMA

constexpr int kWorkerThreads = 32;

/// @brief Multiplies one part with a warp, on the tensor cores.
template <class MatrixA, class MatrixB, class MatrixD>
DEVICE void multiply(Params const& params, Batch batch, MatrixA const& a, MatrixB const& b, MatrixD const& d,
                     int part_m, int part_n) {
  constexpr int kWholeK = kK / kInstructionK * kInstructionK;
  int const row = part_m * kPartM, column = part_n * kPartN, lane = threadIdx.x % 32;
  WarpProduct<kPartM, kPartN> product;
#pragma unroll 4
  for (int k = 0; k < kWholeK; k += kInstructionK) product.add(a.from(row, k), b.from(k, column));
  if constexpr (kWholeK < kK) product.add(a.from(row, kWholeK), b.from(kWholeK, column), kK - kWholeK);

  Epilogue const epilogue{params, batch, row + lane / 4, column + lane % 4 * 2};
#pragma unroll
  for (int i = 0; i < kPartM && i < kM; i += 8) {
#pragma unroll
    for (int j = 0; j < kPartN; j += 8) finish(epilogue, d, i, j, product.pair(i, j));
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
DEVICE void multiply(Params const& params, Batch batch, MatrixA const& a, MatrixB const& b, MatrixD const& d,
                     int part_m, int part_n) {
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

  Epilogue const epilogue{params, batch, part_m * (kSpreadM ? 1 : kPartM), part_n * kRun};
#pragma unroll
  for (int i = 0; i < kPartM; ++i) {
#pragma unroll
    for (int j = 0; j < kPartN / kRun; ++j)
      finish(epilogue, d, i * (kSpreadM ? kPartsM : 1), j * kPartsN, sums[i][j]);
  }
}

#endif

extern "C" __global__ void __launch_bounds__(kThreads) small_gemm(__grid_constant__ Params const params) {
  char* const shared = shared_memory();
  int const first = blockIdx.x * kGroup, count = min(kGroup, params.batches - first);
  GroupA const a(params, params.a, shared, first, count);
  GroupB const b(params, params.b, shared, first, count);
  GroupD const d(params, params.d, shared, first, count);

  follow_previous_kernel();
  a.request(), b.request();
  commit_copies();
  await_copies<0>();
  __syncthreads();

#pragma unroll 1
  for (unsigned part = threadIdx.x / kWorkerThreads; part < count * kPartsM * kPartsN;
       part += kThreads / kWorkerThreads) {
    int const matrix = part / (kPartsM * kPartsN);
    multiply(params, params.batch(first + matrix), a[matrix], b[matrix], d[matrix], part / kPartsN % kPartsM,
             part % kPartsN);
  }
  __syncthreads();
  d.store();
}

}  // namespace cutlass_py
