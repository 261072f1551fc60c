/// @file
/// @brief One warp's product on the tensor cores, of operands in shared memory.
///
/// Every `mma.sync` takes its operands in blocks of 8 rows of A, or columns of B, by 4 words along K. A word
/// is a register's worth of elements, and lane `l` holds word `l % 4` of row `l / 4`. Sums come in blocks of
/// 8x8, of which that lane holds columns `2 * (l % 4)` and the next, of the same row.
#pragma once

#include "mma/arithmetic.cuh"
#include "mma/shared_matrix.cuh"

namespace cutlass_py {

constexpr bool kIsDouble = kSame<Multiplicand, double>, kIsWide = sizeof(ElementA) >= 8;

using Register = Conditional<kIsDouble, double, uint32_t>;
using Word = Conditional<kIsWide, ElementA, uint32_t>;
/// A real sum, or one part of a complex one.
using RealSum =
    Conditional<kSame<Accumulator, complex64>, float, Conditional<kIsDouble, double, Accumulator>>;

constexpr int kPerWord = sizeof(Word) / sizeof(ElementA), kBlockK = 4 * kPerWord;
constexpr int kBlocksM = kInstructionM / 8, kBlocksK = kInstructionK / kBlockK;

/// @brief A warp's share of A, or of B's transpose, for one instruction's depth of K.
/// @tparam kExtent Its rows.
/// @tparam kBlocks Blocks along them in one instruction.
template <int kExtent, int kBlocks>
struct Fragments {
  static constexpr int kWords = kBlocks * kBlocksK, kCount = kExtent / 8 * kBlocksK;

  Word words[kCount] = {};

  Fragments() = default;

  template <class Matrix>
  DEVICE explicit Fragments(Matrix const& matrix) {
    unsigned const lane = threadIdx.x % 32;
    if constexpr (Matrix::kAlignment == 16 && !kIsWide && (Matrix::kRowMajor || kPerWord == 2)) {
      constexpr int kAtOnce = kCount % 4 == 0 ? 4 : kCount % 2 == 0 ? 2 : 1;
      unsigned const block = lane / 8 % kAtOnce, line = lane % 8;
      auto const mine =
          matrix.from(row(block) + (Matrix::kRowMajor ? line : 0), k(block) + (Matrix::kRowMajor ? 0 : line));
#pragma unroll
      for (int i = 0; i < kCount; i += kAtOnce)
        load_blocks<kAtOnce, !Matrix::kRowMajor>(words + i, mine.from(row(i), k(i)).first);
    } else {
      auto const mine = matrix.from(lane / 4, lane % 4 * kPerWord);
#pragma unroll
      for (int i = 0; i < kCount; ++i) words[i] = bit_cast<Word>(mine.template load<kPerWord>(row(i), k(i)));
    }
  }

  /// @brief Zeroes the elements from `depth` on along K.
  DEVICE void cut(int depth) {
    if (depth == kInstructionK) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      int const valid = max(depth - k(i) - int(threadIdx.x % 4) * kPerWord, 0);
      if constexpr (kPerWord == 1) {
        words[i] = valid ? words[i] : Word{};
      } else {
        words[i] &= __funnelshift_lc(~0u, 0, valid * (32 / kPerWord));
      }
    }
  }

  /// @brief The registers of instruction `i`, each passed through `part`.
  template <class Part>
  DEVICE Vector<Register, kWords> operand(int i, Part part) const {
    Vector<Register, kWords> registers;
#pragma unroll
    for (int j = 0; j < kWords; ++j) registers[j] = bit_cast<Register>(part(words[i * kWords + j]));
    return registers;
  }

 private:
  static DEVICE constexpr int row(unsigned block) { return 8 * (block / kWords * kBlocks + block % kBlocks); }
  static DEVICE constexpr int k(unsigned block) { return block % kWords / kBlocks * kBlockK; }
};

/// @brief The sums of a `kM` by `kN` product.
/// @tparam kLags Whether to multiply each `add`'s fragments while the next one's load, which hides the
///   wait for shared memory even across a barrier.
template <int kM, int kN, bool kLags = false>
class WarpProduct {
  static_assert(!(kLags && kSplitsFactors), "`step` would drop the held fragments");
  using A = Fragments<kM, kBlocksM>;
  using B = Fragments<kN, 1>;

  static constexpr int kParts = kIsComplex<Accumulator> ? 2 : 1;
  static constexpr int kRegisters = 2 * kBlocksM * sizeof(RealSum) / sizeof(Register);
  using Part = Vector<Register, kRegisters>[kM / kInstructionM][kN / 8];

 public:
  Part sums[kParts] = {};  ///< The real parts, and any imaginary ones.

  /// @brief Adds one instruction's depth of `a * b`. Only the first `depth` along K need hold values.
  template <class MatrixA, class MatrixB>
  DEVICE void add(MatrixA const& matrix_a, MatrixB const& matrix_b, int depth = kInstructionK) {
    A a(matrix_a);
    B b(matrix_b.transposed());
    a.cut(depth), b.cut(depth);
    multiply(kLags ? held_a : a, kLags ? held_b : b);
    held_a = a, held_b = b;
  }

  /// @brief Calls `add_all`, which makes the `add`s of one step over K.
  ///
  /// Tensor cores truncate their sums, which over a long K would cost more than split factors' small parts
  /// gain. So there they sum only a step, and the CUDA cores add up the steps.
  template <class AddAll>
  DEVICE void step(AddAll add_all) {
    if constexpr (kSplitsFactors) {
      WarpProduct const earlier = *this;
      *this = {};
      add_all();
      for_each_sum([&](int i, int j, int r) {
#pragma unroll
        for (int part = 0; part < kParts; ++part) {
          Register& sum = sums[part][i][j][r];
          sum = __float_as_uint(__uint_as_float(sum) + __uint_as_float(earlier.sums[part][i][j][r]));
        }
      });
    } else {
      add_all();
    }
  }

  /// @brief Completes the sums, after the last `add`.
  DEVICE void finish() {
    if constexpr (kLags) multiply(held_a, held_b);
    if constexpr (kIsGaussian) {
      for_each_sum([&](int i, int j, int r) {
        sums[0][i][j][r] = common[i][j][r] - sums[0][i][j][r], sums[1][i][j][r] += common[i][j][r];
      });
    }
  }

  /// @brief This lane's two sums in the 8x8 block that starts at `row` and `column`.
  DEVICE Vector<Accumulator, 2> pair(int row, int column) const {
    Vector<Vector<RealSum, kParts>, 2> values;
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      auto const pairs =
          bit_cast<Vector<Vector<RealSum, 2>, kBlocksM>>(sums[part][row / kInstructionM][column / 8]);
      values[0][part] = pairs[row / 8 % kBlocksM][0], values[1][part] = pairs[row / 8 % kBlocksM][1];
    }
    return bit_cast<Vector<Accumulator, 2>>(values);
  }

 private:
  template <class Visit>
  static DEVICE void for_each_sum(Visit visit) {
#pragma unroll
    for (int i = 0; i < kM / kInstructionM; ++i)
#pragma unroll
      for (int j = 0; j < kN / 8; ++j)
#pragma unroll
        for (int r = 0; r < kRegisters; ++r) visit(i, j, r);
  }

  DEVICE void multiply(A const& a, B const& b) {
    if constexpr (kIsComplex<Accumulator>) {
      auto const real = [](auto x) { return x.real; };
      auto const imag_a = [](auto x) { return kConjugatesA ? -x.imag : x.imag; };
      auto const imag_b = [](auto x) { return kConjugatesB ? -x.imag : x.imag; };
      if constexpr (kIsGaussian) {
        add_products(common, a, [&](auto x) { return x.real + imag_a(x); }, b, real);
        add_products(sums[0], a, imag_a, b, [&](auto x) { return x.real + imag_b(x); });
        add_products(sums[1], a, real, b, [&](auto x) { return imag_b(x) - x.real; });
      } else {
        add_products(sums[0], a, real, b, real);
        add_products(sums[1], a, real, b, imag_b);
        add_products(sums[0], a, [&](auto x) { return -imag_a(x); }, b, imag_b);
        add_products(sums[1], a, imag_a, b, real);
      }
    } else {
      auto const whole = [](auto x) { return x; };
      add_products(sums[0], a, whole, b, whole);
    }
  }

  template <class PartA, class PartB>
  static DEVICE void add_products(Part& part, A const& a, PartA part_a, B const& b, PartB part_b) {
#pragma unroll
    for (int term = 0; term < (kSplitsFactors ? 3 : 1); ++term) {
#pragma unroll
      for (int i = 0; i < kM / kInstructionM; ++i) {
#pragma unroll
        for (int step = 0; step < kN / 8; ++step) {
          // Back and forth, so that each instruction shares an operand with the one before.
          int const j = i % 2 ? kN / 8 - 1 - step : step;
          multiply_add(part[i][j], a.operand(i, part_a), b.operand(j, part_b), term);
        }
      }
    }
  }

  Part common = {};  ///< The one of a Gaussian product's three that enters both parts.
  A held_a;
  B held_b;
};

}  // namespace cutlass_py
