// Drives the reductions. Their inputs are sevenths, so the order of a sum shows in its rounding.
#include <cassert>

#include "cutlass/epilogue/thread/linear_combination.h"
#include "cutlass/reduction/kernel/reduce_split_k.h"
#include "cutlass/reduction/thread/reduce.h"
#include "cutlass/reduction/thread/reduction_operators.h"

namespace cutlass {
/// The swizzle was written before `make_Coord` became a template, and passes it mixed types.
inline Coord<3> make_Coord(int x, int y, unsigned z) { return make_Coord(x, y, int(z)); }
}  // namespace cutlass

#include "cutlass/reduction/threadblock_swizzle.h"

using namespace cutlass;
using namespace cutlass::reduction;
using epilogue::thread::LinearCombination;
using kernel::ReduceSplitK, thread::Reduce, thread::ReduceAdd;

template <class T>
T value(int i) {
  int const number = (i * i * 31 + i * 17) % 199 - 99;
  return std::is_integral_v<T> ? T(number) : T(float(number) / 7);
}

/// A fragment of the values from number `first` on, which it emits.
template <class Fragment>
Fragment filled(char const* label, int first) {
  Fragment fragment;
  for (int i = 0; i < Fragment::kElements; ++i) fragment[i] = value<typename Fragment::Element>(first + i);
  emit(label, fragment);
  return fragment;
}

template <class T>
void add_two() {
  auto const terms = filled<Array<T, 2>>("terms", 5);
  emit("sum", Reduce<plus<T>, T>()(terms[0], terms[1]));
}

template <class Fragment>
void add_all() {
  for (int thread = 0; thread < 8; ++thread)
    emit("sum", Reduce<plus<typename Fragment::Element>, Fragment>()(filled<Fragment>("terms", 23 * thread)));
}

template <class Add>
void add_fragments() {
  auto const total = filled<typename Add::FragmentAccumulator>("total", 3);
  emit("sum", Add()(total, filled<typename Add::FragmentElement>("terms", 50)));
}

/// Runs a grid, and emits the destination after the block of the first row's last tile, and after them all.
template <class Kernel>
void split_k(int rows, int columns, int partitions, float alpha, float beta) {
  using Partial = typename Kernel::ElementWorkspace;
  using Output = typename Kernel::ElementOutput;
  using Compute = typename Kernel::OutputOp::ElementCompute;
  int const ldw = columns + 8, ldc = columns + 16, ldd = columns + 24, stride = rows * ldw + 8;
  std::vector<Partial> workspace(partitions * stride);
  std::vector<Output> source(rows * ldc), destination(rows * ldd, Output(-1));
  for (int i = 0; i < workspace.size(); ++i) workspace[i] = value<Partial>(i);
  for (int i = 0; i < source.size(); ++i) source[i] = value<Output>(i + 7);
  emit("workspace", workspace.data(), workspace.size());
  emit("source", source.data(), source.size());

  typename Kernel::Params params({rows, columns}, partitions, stride, {workspace.data(), ldw},
                                 {destination.data(), ldd}, {source.data(), ldc},
                                 {Compute(alpha), Compute(beta)});
  emit("size", params.problem_size), emit("partitions", params.partitions);
  emit("partition_stride", params.partition_stride);
  emit("strides", make_Coord(int(params.workspace.stride(0)), int(params.source.stride(0)),
                             int(params.destination.stride(0))));

  dim3 const grid = Kernel::grid_shape({rows, columns}), threads = Kernel::block_shape();
  emit("grid", make_Coord(grid.x, grid.y, grid.z));
  emit("threads", make_Coord(threads.x, threads.y, threads.z));
  typename Kernel::SharedStorage storage;
  auto run = [&](unsigned x, unsigned y) {
    blockIdx = {x, y, 0};
    block(threads, [&] { Kernel()(params, storage); });
  };
  run(0, grid.y - 1);
  emit("one block", destination.data(), destination.size());
  for (unsigned x = 0; x < grid.x; ++x)
    for (unsigned y = 0; y < grid.y; ++y) run(x, y);
  emit("destination", destination.data(), destination.size());
}

inline void swizzle(int n, int m, int output_tile, int sub_tile) {
  DefaultBlockSwizzle swizzle;
  dim3 const grid = swizzle.get_grid_layout(make_Coord(1, n, m), make_Coord(1, 1, output_tile));
  emit("grid", make_Coord(grid.x, grid.y, grid.z));
  for (unsigned x = 0; x < grid.x; ++x) {
    blockIdx = {x, 1, 2};
    dim3 const index = swizzle.swizzle();
    emit("indices", make_Coord(index.x, index.y, index.z));
    emit("offsets", swizzle.get_threadblock_offset(make_Coord(1, 1, sub_tile)));
  }
}
