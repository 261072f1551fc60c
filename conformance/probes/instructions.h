// Runs the instructions and products of one thread, and prints CuTe's lane layouts for those of a warp.
#pragma once

#include <random>

#include "cute/atom/copy_traits_sm75.hpp"
#include "cute/atom/mma_traits_sm70.hpp"
#include "cute/atom/mma_traits_sm75.hpp"
#include "cute/atom/mma_traits_sm80.hpp"
#include "cutlass/gemm/thread/mma.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using cutlass::gemm::GemmShape;
using complex64 = complex<float>;
using complex128 = complex<double>;

/// Emits and returns whole numbers from `-limit` to `limit`.
template <class Fragment>
Fragment drawn(char const* label, int limit, std::minstd_rand& random) {
  using Element = typename Fragment::Element;
  auto const next = [&] { return int(random() % (2 * limit + 1)) - limit; };
  Fragment fragment;
  for (int i = 0; i < Fragment::kElements; ++i) {
    Element element(next());
    if constexpr (is_complex<Element>::value) element.imag() = next();
    fragment[i] = element;
  }
  emit(label, fragment);
  return fragment;
}

/// Sixteen calls of `Product` in place. The sums pass 2048, from where halves must round them.
template <class Product, class A, class B, class C>
void multiplied(int limit) {
  std::minstd_rand random;
  for (int thread = 0; thread < 16; ++thread) {
    auto const a = drawn<A>("a", limit, random);
    auto const b = drawn<B>("b", limit, random);
    auto sums = drawn<C>("c", 4000, random);
    Product()(sums, a, b, C(sums));
    emit("d", sums);
  }
}

/// A layout's value for each thread, and within that for each of the thread's values.
template <class Layout>
void emit_layout(char const* label, Layout layout) {
  for (int thread = 0; thread < cute::size<0>(layout); ++thread) {
    for (int value = 0; value < cute::size<1>(layout); ++value) emit(label, int(layout(thread, value)));
  }
}

/// The column-major place in A (M by K), B (N by K) and C (M by N) of all that the threads hold.
template <class Instruction>
void lanes() {
  using Traits = cute::MMA_Traits<Instruction>;
  typename Traits::ThrID const threads;
  for (int thread = 0; thread < cute::size(threads); ++thread) emit("lane", int(threads(thread)));
  cute::for_each(typename Traits::Shape_MNK(), [](int extent) { emit("Shape", extent); });
  emit("ElementA", host::type_name<typename Traits::ValTypeA>());
  emit("ElementB", host::type_name<typename Traits::ValTypeB>());
  emit("ElementC", host::type_name<typename Traits::ValTypeC>());
  emit_layout("A", typename Traits::ALayout());
  emit_layout("B", typename Traits::BLayout());
  emit_layout("C", typename Traits::CLayout());
}

/// The number of each bit that a lane points at, and of each bit that it gets.
template <class Instruction>
void copied() {
  emit_layout("from", typename cute::Copy_Traits<Instruction>::SrcLayout());
  emit_layout("to", typename cute::Copy_Traits<Instruction>::DstLayout());
}
