// Drives the thread maps, iterators and epilogues of `epilogue::threadblock`.
#pragma once

#include "epilogue_warp.h"
// These need its stand-ins for WMMA.
#include "cutlass/epilogue/threadblock/default_epilogue_complex_tensor_op.h"
#include "cutlass/epilogue/threadblock/default_epilogue_simt.h"
#include "cutlass/epilogue/threadblock/default_epilogue_tensor_op.h"
#include "cutlass/epilogue/threadblock/default_epilogue_volta_tensor_op.h"
#include "cutlass/epilogue/threadblock/default_epilogue_wmma_tensor_op.h"
#include "cutlass/epilogue/threadblock/epilogue_workspace.h"

// What an epilogue asks of a warp's product. `support/epilogue_parts.py` has the same three.
namespace cutlass::probe {
template <class Shape_, class ElementC_, class FragmentC_>
struct Instruction {
  using Shape = Shape_;
  using ElementC = ElementC_;
  using FragmentC = FragmentC_;
};

template <class Shape_, class Instruction, class ElementC_, class LayoutC_>
struct TensorWarp {
  using Shape = Shape_;
  using ElementC = ElementC_;
  using LayoutC = LayoutC_;
  struct Policy {
    using Operator = Instruction;
  };
};

template <class Shape_, class ThreadMma_, class Policy_>
struct SimtWarp {
  using Shape = Shape_;
  using ThreadMma = ThreadMma_;
  using Policy = Policy_;
  using ElementC = typename ThreadMma::ElementC;
  using LayoutC = layout::RowMajor;
};
}  // namespace cutlass::probe

using namespace cutlass::epilogue::threadblock;
using epilogue::EpilogueWorkspace, epilogue::thread::LinearCombination, epilogue::thread::ReductionOpPlus;
using probe::SimtWarp;

template <class Shape, int kRows, class Element, class Layout = RowMajor, class Whole = Element>
using MmaWarp =
    probe::TensorWarp<Shape, probe::Instruction<GemmShape<kRows, 8, 8>, Element, Array<Element, kRows / 4>>,
                      Whole, Layout>;

template <class Shape, class Element>
using VoltaWarp =
    probe::TensorWarp<Shape, probe::Instruction<GemmShape<16, 16, 4>, Element, Array<Element, 8>>, Element,
                      RowMajor>;

template <class Shape, class Wmma, class Element>
using WmmaWarp = probe::TensorWarp<Shape, probe::Instruction<Wmma, Element, probe::Matrix<Wmma, Element>>,
                                   Element, RowMajor>;

/// `count` elements that hold `first`, and then go up by `step`.
template <class Element>
std::vector<Element> counting(int count, int first, int step) {
  std::vector<Element> values;
  for (int i = 0; i < count; ++i) values.emplace_back(float(first + i * step));
  return values;
}

/// Emits the type, and each thread's first access.
template <class Map>
void offsets() {
  emit("", host::type_name<Map>());
  for (int thread = 0; thread < Map::kThreads; ++thread) emit("first", Map::initial_offset(thread));
}

template <class Params>
void distances(std::string const& prefix, Params const& params) {
#define FIELD(name) \
  if constexpr (requires { params.name; }) emit(prefix + #name, params.name)
  FIELD(stride);
  FIELD(increment_row);
  FIELD(increment_group);
  FIELD(increment_cluster);
  FIELD(advance_row);
  FIELD(advance_group);
  FIELD(advance_cluster);
  FIELD(advance_tile);
  FIELD(advance_column);
}

/// Emits the type, and what its `Params` and `Mask` hold after each of their members.
template <class Iterator>
void structs() {
  emit("", host::type_name<Iterator>());
  typename Iterator::Params params{typename Iterator::Layout(200)};
  distances("layout.", params), distances("default.", typename Iterator::Params());
  auto const map = [] {
    using Map = typename Iterator::ThreadMap;
    if constexpr (requires { Map::Shape::kRow; })
      return make_OutputTileThreadMapDesc<Map>();
    else
      return make_InterleavedPredicatedTileIteratorDesc<typename Iterator::Element, Map>();
  }();
  emit("status", params.initialize(int64_t(4096), map)), distances("bytes.", params);

  typename Iterator::Mask mask;
  emit("made", mask.predicates, mask.kCount);
  mask.clear(), emit("clear", mask.predicates, mask.kCount);
  mask.enable(), emit("enable", mask.predicates, mask.kCount);
}

/// Emits the type, and what the threads load from a buffer that counts from 0, and store to one of -1, in
/// `iterations` iterations. `prepare(iterator, mask)` comes first.
template <class Iterator>
void walk(int size, int stride, typename Iterator::TensorCoord extent, typename Iterator::TensorCoord corner,
          int iterations, auto prepare) {
  auto numbers = counting<int>(size, 0, 1), stored = counting<int>(size, -1, 0);
  typename Iterator::Params params{typename Iterator::Layout(stride)};
  emit("", host::type_name<Iterator>());
  for (int thread = 0; thread < Iterator::kThreads; ++thread) {
    Iterator from(params, numbers.data(), extent, thread, corner),
        to(params, stored.data(), extent, thread, corner);
    typename Iterator::Mask mask;
    prepare(from, mask), prepare(to, mask), to.get_mask(mask);
    emit("predicates", mask.predicates, mask.kCount);
    for (int i = 0; i < iterations; ++i, ++from, ++to) {
      typename Iterator::Fragment fragment;
      fragment.fill(-1), from.load(fragment), emit("loaded", fragment);
      fragment.fill(thread), to.store(fragment);
    }
  }
  emit("stored", stored.data(), size);
}

/// Emits the type, and what the threads load from a buffer that counts from 0, in four places.
template <class Iterator>
void take(int stride) {
  auto numbers = counting<typename Iterator::Element>(1 << 15, 0, 1);
  emit("", host::type_name<Iterator>());
  for (int thread = 0; thread < Iterator::kThreads; ++thread) {
    Iterator iterator({numbers.data(), stride}, thread);
    typename Iterator::Fragment fragment;
    iterator.load(fragment), emit("load", fragment);
    iterator.load_with_pointer_offset(fragment, 16), emit("load_with_pointer_offset", fragment);
    iterator.add_pointer_offset(3 * stride), iterator.load(fragment), emit("add_pointer_offset", fragment);
    iterator.add_tile_offset({0, 2}), iterator.load(fragment), emit("add_tile_offset", fragment);
  }
}

/// Emits the type, and a D of -1 once the block has written `2 * accumulators + 3 * C` to the tile at
/// `corner`. Each thread's accumulators are numbered, or for WMMA each warp's; C repeats 0 to 4.
template <class Default>
void finish(int size, int stride, Coord<2> extent, Coord<2> corner) {
  using Epilogue = typename Default::Epilogue;
  using Iterator = typename Default::OutputTileIterator;
  using Element = typename Default::ElementOutput;
  using Compute = typename Default::OutputOp::ElementCompute;
  auto c = counting<Element>(size, 0, 0), d = counting<Element>(size, -1, 0);
  for (int i = 0; i < size; ++i) c[i] = Element(float(i % 5));
  typename Iterator::Params params{typename Iterator::Layout(stride)};
  typename Default::OutputOp op(typename Default::OutputOp::Params(Compute(2.f), Compute(3.f)));
  static typename Epilogue::SharedStorage shared;
  block(Iterator::kThreads, [&] {
    int const thread = threadIdx.x;
    typename Epilogue::AccumulatorTile accumulators;
    size_t const count = scalars(accumulators).second;
    number(accumulators, count * (count == accumulators.kElements ? thread : thread / 32));
    Epilogue(shared, thread, thread / 32, thread % 32)(op, Iterator(params, d.data(), extent, thread, corner),
                                                       accumulators,
                                                       Iterator(params, c.data(), extent, thread, corner));
  });
  emit("", host::type_name<Default>());
  emit("d", d.data(), size);
}

/// An epilogue that only stores one fragment of each thread's accumulators.
template <class Base>
struct Storing : Base {
  using Base::Base;
  void operator()(int thread) {
    typename Base::WarpTileIterator::Fragment fragment;
    number(fragment, thread * fragment.kElements);
    this->warp_tile_iterator_.store(fragment);
  }
};

/// Emits the type, and its shared memory once each thread has stored a numbered fragment there.
template <class Default>
void share() {
  using Base = typename Default::Epilogue::Base;
  static typename Base::SharedStorage shared;
  for (int thread = 0; thread < 32 * Base::WarpCount::kCount; ++thread)
    Storing<Base>(shared, thread, thread / 32, thread % 32)(thread);
  emit("", host::type_name<Default>());
  emit("data", shared.data(), shared.storage.size());
  emit("stride", shared.reference().stride(0));
  emit("at", shared.reference().at({9, 5}));
}

/// Emits the type, its `Params`, and a workspace of -1 once numbered accumulators are in tile (1, 2, 1).
template <class Epilogue>
void save(int size, int stride_n, int stride_k) {
  auto workspace = counting<typename Epilogue::ElementC>(size, -1, 0);
  typename Epilogue::Params params(workspace.data() + 16, stride_n, stride_k);
  typename Epilogue::SharedStorage shared;
  for (int thread = 0; thread < 32 * Epilogue::kWarpCount; ++thread) {
    typename Epilogue::FragmentC accumulators;
    number(accumulators, thread * accumulators.kElements);
    Epilogue(params, shared, thread / 32, thread % 32)({1, 1, 1}, {1, 2, 1}, accumulators);
  }
  emit("", host::type_name<Epilogue>());
  emit("ptr_C", params.ptr_C - workspace.data()), emit("stride_n", params.stride_n),
      emit("stride_k", params.stride_k);
  emit("workspace", workspace.data(), size);
}

/// Emits the type, and the sum of fragments that are numbered from 2030 and from 5.
template <class Op>
void add() {
  typename Op::Fragment lhs, rhs;
  number(lhs, 2030), number(rhs, 5);
  emit("", host::type_name<Op>());
  emit("sum", Op(typename Op::Params())(lhs, rhs));
}
