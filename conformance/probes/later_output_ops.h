// The output operations and activations of CUTLASS 2.1 to 2.11.
#pragma once

/// CUDA's intrinsic, by which bytes become floats: `sum` plus the dot product of four signed bytes.
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
}

#include "cutlass/epilogue/thread/linear_combination_gelu.h"
#include "cutlass/epilogue/thread/linear_combination_sigmoid.h"
#include "cutlass/epilogue/thread/linear_combination_silu.h"
#include "output_ops.h"

template <class Params>
void emit_params(char const* label, Params const& params) {
  emit(label, params.alpha), emit(label, params.beta);
  for (float const* at : {params.alpha_ptr, params.beta_ptr}) emit(label, at ? *at : -1.0f);
}

/// Each constructor of the parameters; then the operation, with and without a source, in each of two slices.
template <class Op>
void scaled() {
  using Params = typename Op::Params;
  emit_params("default", Params());
  emit_params("alpha", Params(0.5f)), emit_params("alpha and beta", Params(0.5f, 3.0f));
  emit_params("alpha_ptr", Params(kScalars)), emit_params("both pointers", Params(kScalars, kScalars + 1));
  auto const sums = fragment<typename Op::FragmentAccumulator>({6, -4, 600, 0});
  auto const source = fragment<typename Op::FragmentOutput>({1, 2, -1, -2});
  for (Params const& params : {Params(0.5f), Params(0.5f, 3.0f), Params(kScalars, kScalars + 1)}) {
    for (int slice : {-1, 0, 1}) {
      Op op(params);
      if (slice >= 0) op.set_k_partition(slice, 2);
      emit("is_source_needed", op.is_source_needed());
      emit("with source", op(sums, source)), emit("alone", op(sums));
    }
  }
}

template <template <class> class Function>
void activation() {
  using Values = Array<float, 8>;
  emit("values", Function<Values>()(fragment<Values>({-7, -2.5, -0.75, 0, 0.125, 1, 2.875, 9})));
}
