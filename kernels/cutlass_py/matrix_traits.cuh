/**
 * @file
 * @brief The enumerations that tile traits are described with.
 */
#pragma once

namespace cutlass_py {

/// Names the matrices of `D = alpha * A * B + beta * C`.
struct GemmOperand {
  /// A, B, C or D.
  enum Kind { kA, kB, kC, kD };
};

/// Where a tile lives.
struct MemorySpace {
  /// Unspecified, a block's shared memory, or device memory.
  enum Kind { kGeneric, kShared, kGlobal };
};

/// CUTLASS 1.x names that 2.0 gave another meaning.
namespace v1 {

/// Which index of a matrix is contiguous.
struct MatrixLayout {
  /// Rows are contiguous, or columns are.
  enum Kind { kRowMajor, kColumnMajor };
};

}  // namespace v1
}  // namespace cutlass_py
