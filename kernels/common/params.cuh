/// @file
/// @brief The argument that every kernel takes. `backends/cuda/common/arguments.py` fills it in.
///
/// `problem.cuh` is generated for each kernel. It names the operands' types (`TensorA`, `TensorB`,
/// `TensorD`, `Sources`), `Accumulator`, `Compute`, the epilogue's `evaluate`, and in the namespace `host`
/// the family's constants, which the family then lists with their meanings. It also has `kGroupAxis`, and
/// `kGatedA` and `kGatedB`, which say whether that factor is a gate with a partner, `a_up` or `b_up`.
#pragma once

#include "common/convert.cuh"
#include "common/functions.cuh"
#include "common/tensor.cuh"

namespace cutlass_py {

/// @brief The axis that groups divide.
enum class Axis { kNone, kM, kN, kK };

/// @brief The epilogue's input tensors, each of its own type.
template <class... Tensors>
struct TensorList {
  int64_t end;

  template <class Visit>
  DEVICE void for_each(Visit, int = 0) const {}
};

template <class First, class... Rest>
struct TensorList<First, Rest...> {
  First first;
  TensorList<Rest...> rest;

  template <class Visit>
  DEVICE void for_each(Visit visit, int slot = 0) const {
    visit(first, slot);
    rest.for_each(visit, slot + 1);
  }
};

}  // namespace cutlass_py

#include "problem.cuh"

/// The host appends one of these for each field of each argument. NVRTC has no `offsetof`.
#define ASSERT_FIELD(Struct, field, offset, size)                                                       \
  static_assert(                                                                                        \
      uint64_t(__INTADDR__(&((Struct*)0)->field)) == (offset) && sizeof(((Struct*)0)->field) == (size), \
      "the host lays out " #Struct "::" #field " differently")

namespace cutlass_py {

using ElementA = TensorA::Element;
using ElementB = TensorB::Element;
using ElementD = TensorD::Element;

/// @brief Divides by a run-time constant with a multiply and a shift. Dividends are under 2^31.
struct Divisor {
  int value;
  uint32_t multiplier, shift;

  /// @return The quotient in `x`, the remainder in `y`.
  DEVICE int2 divide(int dividend) const {
    int const quotient = (__umulhi(dividend, multiplier) + dividend) >> shift;
    return {quotient, dividend - quotient * value};
  }
};

struct Params {
  TensorA a;
  TensorB b;
  TensorD d;
  Sources sources;
  /// A tensor for each other operand that the problem has, by its name: `a_scale`, `b_up`, `offsets`...
  /// Code that names one must be a template on this type, to compile where it is absent.
  COMPANION_FIELDS
  int m, n, k;
  int batches;            ///< Both axes together.
  Divisor inner_batches;  ///< The extent of the inner axis.
  int outer_batches;
  /// Under split-K, slice `s` writes its partial sums to the outer batch `s * outer_batches + outer` of `d`.
  int slices;
  int slice_k;  ///< The range of K in each slice but the last: a multiple of the tile's.
  alignas(16) Compute scalars[kScalarCount];

  DEVICE Batch batch(int index) const {
    int2 const split = inner_batches.divide(index);
    return {split.x, split.y};
  }

  DEVICE Batch output_batch(Batch batch, int slice) const {
    return {slice * outer_batches + batch.outer, batch.inner};
  }
};

/// @brief Lets the next kernel start its set-up, and waits for the previous one's writes.
/// Every thread must call it before it touches global memory: launches overlap from sm_90 on.
DEVICE void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace cutlass_py
