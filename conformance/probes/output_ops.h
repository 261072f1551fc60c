// The output operations and converters of the device-level operators.
#pragma once

#include "cutlass/epilogue/thread/conversion_op.h"
#include "cutlass/epilogue/thread/linear_combination.h"
#include "cutlass/epilogue/thread/linear_combination_clamp.h"
#include "cutlass/epilogue/thread/linear_combination_relu.h"

using namespace cutlass;
using namespace cutlass::epilogue::thread;

template <class Fragment>
Fragment fragment(std::initializer_list<double> values) {
  Fragment made;
  for (int i = 0; double value : values) made[i++] = typename Fragment::Element(value);
  return made;
}

/// One call, in the last slice of K. Later releases put off a ReLU until then.
template <class Op>
void slice(int k_partition, typename Op::Params params) {
  Op op(params);
  op.set_k_partition(k_partition, k_partition + 1);
  emit("is_source_needed", op.is_source_needed());
  emit("output", op(fragment<typename Op::FragmentAccumulator>({3, -4, 5, 0}),
                    fragment<typename Op::FragmentOutput>({7, 2, -1, 9})));
  emit("scalars", params.alpha), emit("scalars", params.beta);
  if (params.alpha_ptr) emit("pointed at", *params.alpha_ptr), emit("pointed at", *params.beta_ptr);
}

inline float const kScalars[] = {4, -2};

template <class Op>
void convert() {
  Op op{typename Op::Params()};
  emit("needs", op.is_source_needed()), emit("needs", op.is_source_ever_needed());
  emit("output", op(fragment<typename Op::FragmentAccumulator>({0.1, -2049, 7e4, 3}),
                    fragment<typename Op::FragmentOutput>({7, 2, -1, 9})));
}
