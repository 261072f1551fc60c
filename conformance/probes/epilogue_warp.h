// Drives the fragment iterators and tile iterators of `epilogue::warp`.
#pragma once

#include <vector>

#include "wmma.h"
// These need the one above.
#include "cutlass/gemm/thread/mma.h"
#include "cutlass/gemm/warp/mma_simt_policy.h"
// These need the two above.
#include "cutlass/epilogue/warp/fragment_iterator_complex_tensor_op.h"
#include "cutlass/epilogue/warp/fragment_iterator_simt.h"
#include "cutlass/epilogue/warp/fragment_iterator_tensor_op.h"
#include "cutlass/epilogue/warp/fragment_iterator_volta_tensor_op.h"
#include "cutlass/epilogue/warp/fragment_iterator_wmma_tensor_op.h"
#include "cutlass/epilogue/warp/tile_iterator_simt.h"
#include "cutlass/epilogue/warp/tile_iterator_tensor_op.h"
#include "cutlass/epilogue/warp/tile_iterator_volta_tensor_op.h"

namespace cutlass::probe {
template <class Shape, class Element>
struct Matrix : wmma::fragment<wmma::accumulator, Shape::kM, Shape::kN, Shape::kK, Element> {};
}  // namespace cutlass::probe

using namespace cutlass;
using namespace cutlass::epilogue::warp;
using gemm::GemmShape;
using layout::ColumnMajorInterleaved, layout::RowMajor, layout::RowMajorInterleaved;

template <class Element>
using ThreadMma =
    gemm::thread::Mma<GemmShape<4, 4, 1>, Element, layout::ColumnMajor, Element, RowMajor, Element, RowMajor>;

template <int kRows, class LaneLayout, int kM, int kN>
using Lanes = gemm::warp::MmaSimtPolicy<MatrixShape<kRows, 32 / kRows>, LaneLayout, GemmShape<kM, kN, 1>>;

template <class Element>
struct ScalarOf {
  using Type = Element;
};
template <class Shape, class Element>
struct ScalarOf<probe::Matrix<Shape, Element>> : ScalarOf<Element> {};

/// The scalars in the `Array` called `fragment`, be they in WMMA matrices or not.
template <class Fragment>
auto scalars(Fragment& fragment) {
  using Scalar = typename ScalarOf<typename Fragment::Element>::Type;
  return std::pair(reinterpret_cast<Scalar*>(&fragment), sizeof fragment / sizeof(Scalar));
}

/// Numbers the scalars of `fragment` from `first` on, modulo a prime that a half can hold.
template <class Fragment>
void number(Fragment& fragment, int first) {
  auto [values, count] = scalars(fragment);
  for (int i = 0; i < count; ++i) values[i] = std::decay_t<decltype(*values)>(float((first + i) % 2039));
}

/// Emits the type, and the numbered accumulators of each iteration: going forward, and then going back.
template <class Iterator>
void pick() {
  typename Iterator::AccumulatorTile accumulators;
  typename Iterator::Fragment fragment;
  number(accumulators, 0);
  Iterator iterator(accumulators);
  auto [values, count] = scalars(fragment);
  emit("", host::type_name<Iterator>());
  for (int i = 0; i < Iterator::Policy::kIterations; ++i, ++iterator)
    iterator.load(fragment), emit("forward", values, count);
  for (int i = 0; i < Iterator::Policy::kIterations; ++i)
    (--iterator).load(fragment), emit("back", values, count);
}

/// Emits the type, and a buffer of -1 after each lane has stored numbered fragments in four places.
template <class Iterator>
void put() {
  using Shape = typename Iterator::Shape;
  int const stride = 2 * Shape::kColumn + 8, tile = Shape::kRow * stride;
  std::vector buffer(3 * tile, typename Iterator::Element(-1));
  for (int lane = 0; lane < 32; ++lane) {
    typename Iterator::Fragment fragment;
    number(fragment, lane * fragment.kElements);
    Iterator iterator({buffer.data(), stride}, lane);
    iterator.store(fragment);
    iterator.add_tile_offset({2, 1}).store(fragment);
    (iterator += {-1, -1}).store_with_pointer_offset(fragment, 4);
    iterator.add_pointer_offset(Shape::kColumn + 8).store(fragment);
  }
  emit("", host::type_name<Iterator>());
  emit("buffer", buffer.data(), buffer.size());
}
