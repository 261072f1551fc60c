/// @file
/// @brief The `small` family: many small matrices of one size, at the speed of memory.
///
/// A block copies a group of whole matrices to shared memory, multiplies them there, and copies the results
/// out. Nothing is pipelined: a processor holds enough blocks that most of them are always waiting for
/// memory. `families/small/` lays out the shared memory.
///
/// With `kSlabs`, M is long. A block's one "matrix" is then some rows of a row-major A and D, and all of B.

#include "common/epilogue.cuh"
#include "small/group.cuh"
#ifdef CUTLASS_PY_MMA
#include "mma/warp_product.cuh"
#endif

namespace cutlass_py {

/// The outputs of one worker: a warp, or without tensor cores a thread. Where parts overhang the matrix they
/// read whatever follows, which only reaches sums that are never stored.
using host::kPartM, host::kPartN;
using host::kStepK;  ///< Values of K that a thread loads at once.

using GroupA = Group<TensorA, host::kAlignmentA, host::kDenseA, host::kFlatA, kSlabs>;
using GroupB = Group<TensorB, host::kAlignmentB, host::kDenseB, host::kFlatB, false>;
using GroupD = Group<TensorD, host::kAlignmentD, host::kDenseD, host::kFlatD, kSlabs>;

/// @brief Where a worker's outputs go.
template <class MatrixD>
struct Outputs {
  Params const& params;
  Layout const& layout;
  Batch batch;
  int slab_row;
  MatrixD staged;

  /// @brief Whether every part is known to lie inside the matrix.
  DEVICE bool has_whole_parts() const { return kFixed && layout.m % kPartM == 0 && layout.n % kPartN == 0; }

  /// @brief Applies the epilogue to `N` neighbours in a row, and stages those that exist.
  /// @param i, j Constant offsets from the thread's first `row` and `column`.
  /// @param is_whole A constant: whether they are all known to.
  template <int N>
  DEVICE void finish(int row, int column, int i, int j, Vector<Accumulator, N> const& sums,
                     bool is_whole) const {
    Epilogue const epilogue{params, batch, slab_row + row, column};
    auto const values = epilogue.apply(sums, epilogue.fetch<N>(i, j));
    int const valid = is_whole ? N : i < layout.m - row ? layout.n - column - j : 0;
    staged.from(row, column).store(i, j, values, valid);
  }
};

#ifdef CUTLASS_PY_MMA

constexpr int kWorkerThreads = 32;

/// @brief Multiplies one part with a warp, on the tensor cores.
template <class MatrixA, class MatrixB, class MatrixD>
DEVICE void multiply(MatrixA const& a, MatrixB const& b, Outputs<MatrixD> const& d, int part_m, int part_n) {
  Layout const& layout = d.layout;
  int const whole_k = layout.k & -kInstructionK;
  int const row = part_m * kPartM, column = part_n * kPartN, lane = threadIdx.x % 32;
  WarpProduct<kPartM, kPartN> product;
#pragma unroll 2
  for (int k = 0; k < whole_k; k += kInstructionK) product.add(a.from(row, k), b.from(k, column));
  if (whole_k < layout.k) product.add(a.from(row, whole_k), b.from(whole_k, column), layout.k - whole_k);

  // Eight rows at a time, with no guards if they are all inside the matrix.
  int const rows = layout.m - (kFixed ? 0 : row), columns = layout.n - (kFixed ? 0 : column);
  auto const finish = [&](int i, bool is_whole) {
#pragma unroll
    for (int j = 0; j < kPartN; j += 8) {
      if (!is_whole && j >= columns) break;
      d.finish(row + lane / 4, column + lane % 4 * 2, i, j, product.pair(i, j), is_whole);
    }
  };
#pragma unroll
  for (int i = 0; i < kPartM; i += 8) {
    if (i >= rows) break;
    (kFixed ? d.has_whole_parts() : i + 8 <= rows && kPartN <= columns) ? finish(i, true) : finish(i, false);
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
template <int kExtent, class Matrix>
DEVICE void load_factors(Matrix const& matrix, int part, int parts, int k,
                         Accumulator (&factors)[kExtent][kStepK]) {
#pragma unroll
  for (int line = 0; line < (Matrix::kRowMajor ? kExtent : kStepK); ++line) {
    if constexpr (Matrix::kRowMajor) {
      auto const values = matrix.template load<kStepK>(part + line * parts, k);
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
  constexpr int kRun = kSpreadN ? 1 : kPartN, kUnrolled = (kFixed ? 16 : 8) / kStepK;
  int const parts_m = d.layout.parts_m, parts_n = d.layout.parts_n.value;
  Vector<Accumulator, kRun> sums[kPartM][kPartN / kRun] = {};
#pragma unroll kUnrolled
  for (int k = 0; k < d.layout.k; k += kStepK) {
    Accumulator x[kPartM][kStepK], y[kPartN][kStepK];
    load_factors<kPartM>(a, part_m, parts_m, k, x);
    load_factors<kPartN>(b.transposed(), part_n, parts_n, k, y);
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
      d.finish(row, column, i * (kSpreadM ? parts_m : 1), j * parts_n, sums[i][j], d.has_whole_parts());
  }
}

#endif

extern "C" __global__ void __launch_bounds__(kThreads)
    small_gemm(__grid_constant__ Params const params, __grid_constant__ Layout const given,
               __grid_constant__ Divisor const slabs) {
  constexpr Layout kFixedLayout = SMALL_LAYOUT;
  Layout const& layout = kFixed ? kFixedLayout : given;
  Share const share(params, layout, slabs);
  GroupA const a(params, params.a, layout.a, layout.group, share);
  GroupB const b(params, params.b, layout.b, layout.group, share);
  GroupD const d(params, params.d, layout.d, layout.group, share);

  follow_previous_kernel();
  a.request(), b.request();
  commit_copies();
  a.copy_rest(0), b.copy_rest(1);
  await_copies<0>();
  __syncthreads();

  // A warp's rows are neighbours, so a short slab has fewer parts.
  unsigned const parts_m = kWorkerThreads > 1 ? ceil_div(share.rows, kPartM) : layout.parts_m;
#pragma unroll 1
  for (unsigned index = threadIdx.x / kWorkerThreads; index < share.count * parts_m * layout.parts_n.value;
       index += kThreads / kWorkerThreads) {
    auto const [matrix, part] = kSlabs ? int2{0, int(index)} : divide(index, layout.parts);
    auto const [part_m, part_n] = divide(part, layout.parts_n);
    Outputs<decltype(d[0])> const outputs{params, layout, params.batch(share.first + matrix), share.row,
                                          d[matrix]};
    multiply(a[matrix], b[matrix], outputs, part_m, part_n);
  }
  __syncthreads();
  d.store();
}

}  // namespace cutlass_py
