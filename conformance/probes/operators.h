// The device-level operators' types and arguments: all that is short of a launch.
#pragma once

#include "cutlass/gemm/device/gemm.h"
#include "cutlass/gemm/device/gemm_batched.h"
#include "cutlass/gemm/device/gemm_complex.h"
#include "cutlass/gemm/device/gemm_splitk_parallel.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using namespace cutlass::gemm;
using namespace cutlass::gemm::device;
using cutlass::epilogue::thread::LinearCombination;

alignas(256) inline char memory[4096];

/// Operand `index` starts 64 elements after the one before, with a leading dimension of its own.
template <class Ref>
Ref operand(int index) {
  return {reinterpret_cast<typename Ref::Element*>(memory) + 64 * index,
          typename Ref::Layout(304 + 8 * index)};
}

template <class Ref>
void emit_ref(char const* label, Ref ref) {
  emit(label, ref.good() ? ref.data() - reinterpret_cast<typename Ref::Element*>(memory) : -1);
  emit(label, ref.stride(0));
}

template <class Arguments>
void emit_fields(std::string const& prefix, Arguments const& args) {
  emit(prefix + "problem_size", args.problem_size);
  emit_ref((prefix + "ref_A").c_str(), args.ref_A), emit_ref((prefix + "ref_B").c_str(), args.ref_B);
  emit_ref((prefix + "ref_C").c_str(), args.ref_C), emit_ref((prefix + "ref_D").c_str(), args.ref_D);
  emit(prefix + "epilogue", args.epilogue.alpha), emit(prefix + "epilogue", args.epilogue.beta);
}

template <class Arguments>
void emit_counts(std::string const& prefix, Arguments const& args) {
  if constexpr (requires { args.batch_count; }) {
    emit(prefix + "stride_A", args.stride_A), emit(prefix + "stride_B", args.stride_B);
    emit(prefix + "stride_C", args.stride_C), emit(prefix + "stride_D", args.stride_D);
    emit(prefix + "batch_count", args.batch_count);
  } else {
    emit(prefix + "split_k_slices", args.split_k_slices);
  }
}

template <class Operator>
void arguments() {
  using Arguments = typename Operator::Arguments;
  using Scalar = typename Operator::EpilogueOutputOp::ElementCompute;
  auto a = operand<decltype(Arguments::ref_A)>(0);
  auto b = operand<decltype(Arguments::ref_B)>(1);
  auto c = operand<decltype(Arguments::ref_C)>(2);
  auto d = operand<decltype(Arguments::ref_D)>(3);
  Arguments args;
  emit_fields("default ", args);  // C++ leaves the counts unset.
  if constexpr (requires { args.batch_count; }) {
    args = Arguments({136, 264, 40}, a, 21, b, 22, c, 23, d, 24, {Scalar(2), Scalar(3)}, 5);
  } else {
    args = Arguments({136, 264, 40}, a, b, c, d, {Scalar(2), Scalar(3)}, 5);
  }
  emit_fields("", args), emit_counts("", args);
  emit("workspace", Operator::get_workspace_size(args));
  if constexpr (requires { Operator::to_underlying_arguments(args); }) {
    auto const underlying = Operator::to_underlying_arguments(args);
    emit_fields("underlying ", underlying), emit_counts("underlying ", underlying);
  }
}
