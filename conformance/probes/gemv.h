// Runs one block of a row times a matrix, as the batched GEMV kernel does.
#pragma once

#include <random>
#include <vector>

#include "cutlass/gemm/kernel/default_gemv.h"

using namespace cutlass;
using namespace cutlass::layout;
using cutlass::gemm::GemmShape;
using cutlass::gemm::kernel::DefaultGemv;

/// Small whole numbers. Room follows them, since the main loop loads tiles beyond the last.
template <class Element>
std::vector<Element> drawn(char const* label, int count, std::minstd_rand& random) {
  std::vector<Element> values(count + (1 << 14));
  for (int i = 0; i < count; ++i) values[i] = Element(int(random() % 15) - 7);
  emit(label, values.data(), count);
  return values;
}

/// Emits packed A and B, and each thread's accumulators before and after, for the block at `column`.
template <class Kernel>
void multiplied(int n, int k, int column) {
  std::minstd_rand random;
  auto a = drawn<typename Kernel::ElementA>("a", k, random);
  auto b = drawn<typename Kernel::ElementB>("b", k * n, random);
  for (int thread = 0; thread < Kernel::Core::kThreadsPerN; ++thread) {
    typename Kernel::IteratorA row(Kernel::LayoutA::packed({1, k}), a.data(), {1, k}, 0, {0, 0});
    typename Kernel::IteratorB columns(Kernel::LayoutB::packed({k, n}), b.data(), {k, n}, thread,
                                       {0, column});
    typename Kernel::ThreadBlockGemv::FragmentC sums;
    sums.fill(typename Kernel::ElementAccumulator(thread));
    emit("before", sums);
    typename Kernel::ThreadBlockGemv()({1, n, k}, sums, row, columns, sums);
    emit("after", sums);
  }
}
