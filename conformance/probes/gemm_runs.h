// Runs CUTLASS's main loops and kernels. Only SIMT ones can multiply on a host.
#pragma once

#include <memory>
#include <vector>

#include "gemm_types.h"

/// `count` small integers, as `numbers` in the tests gives them.
template <class T>
std::vector<T> numbers(int count, int seed) {
  std::vector<T> values;
  for (long i = 0; i < count; ++i) values.push_back(T(int((i * i + seed * i + seed) % 101 % 7 - 3)));
  return values;
}

/// A packed matrix, or several of them, of such numbers.
template <class Iterator>
struct Stored {
  using Layout = typename Iterator::Layout;
  std::vector<typename Iterator::Element> values;
  typename Iterator::TensorRef ref;
  int stride;

  Stored(MatrixCoord extent, int seed, int count = 1)
      : values(numbers<typename Iterator::Element>(count * extent.product(), seed)),
        ref(values.data(), Layout::packed(extent)),
        stride(extent.product()) {}
};

/// What one block's main loop leaves in shared memory and in its accumulators. With no steps, it only
/// fills the first stage.
template <class Mma, int kSteps>
void main_loop(gemm::GemmCoord size) {
  Stored<typename Mma::IteratorA> a(size.mk(), 1);
  Stored<typename Mma::IteratorB> b(size.kn(), 2);
  auto shared = std::make_unique<typename Mma::SharedStorage>();
  emit("", host::type_name<Mma>()), emit("size", size);
  memset(shared.get(), 0, sizeof *shared);
  block(32 * Mma::WarpCount::kCount, [&] {
    int const thread = threadIdx.x;
    typename Mma::IteratorA tiles_a(a.ref.layout(), a.ref.data(), size.mk(), thread, {0, 0});
    typename Mma::IteratorB tiles_b(b.ref.layout(), b.ref.data(), size.kn(), thread, {0, 0});
    typename Mma::FragmentC start, sums;
    if constexpr (kSteps) start.fill(typename Mma::ElementC(thread % 5));
    Mma(*shared, thread, thread / 32, thread % 32)(kSteps, sums, tiles_a, tiles_b, start);
    if constexpr (kSteps) emit("sums", sums);
  });
  emit("operand_A", shared->operand_A.data(), Mma::SharedStorage::ShapeA::kCount);
  emit("operand_B", shared->operand_B.data(), Mma::SharedStorage::ShapeB::kCount);
  emit("LayoutA", shared->LayoutA().stride()), emit("LayoutB", shared->LayoutB().stride());
  if constexpr (!kSteps) {
    for (int row : {3, 7, 20}) {
      for (int column : {2, 5, 17}) {
        emit("operand_A_ref", shared->operand_A_ref().at({row, column}));
        emit("operand_B_ref", shared->operand_B_ref().at({row, column}));
      }
    }
  }
}

template <class Kernel, class Output>
void launch(typename Kernel::Params const& params, Output const& d) {
  emit("", host::type_name<Kernel>());
  gridDim = typename Kernel::ThreadblockSwizzle().get_grid_shape(params.grid_tiled_shape);
  auto shared = std::make_unique<typename Kernel::SharedStorage>();
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        block(Kernel::kThreadCount, [&] { Kernel()(params, *shared); });
        if (blockIdx.x + blockIdx.y + blockIdx.z == 0) emit("first block", d.values.data(), d.values.size());
      }
    }
  }
  emit("D", d.values.data(), d.values.size());
  emit("problem_size", params.problem_size), emit("grid_tiled_shape", params.grid_tiled_shape);
}

template <class Kernel>
struct Operands {
  Stored<typename Kernel::Mma::IteratorA> a;
  Stored<typename Kernel::Mma::IteratorB> b;
  Stored<typename Kernel::Epilogue::OutputTileIterator> c, d;

  Operands(gemm::GemmCoord size, int count)
      : a(size.mk(), 1, count), b(size.kn(), 2, count), c(size.mn(), 3, count), d(size.mn(), 4, count) {}
};

template <class Kernel>
void run_gemm(gemm::GemmCoord size, gemm::GemmCoord tiles) {
  Operands<Kernel> x(size, 1);
  typename Kernel::Params params(size, tiles, x.a.ref, x.b.ref, x.c.ref, x.d.ref, {2, -1});
  launch<Kernel>(params, x.d);
  emit("gemm_k_size", params.gemm_k_size);
}

template <class Kernel>
void run_batched(gemm::GemmCoord size, gemm::GemmCoord tiles, int count) {
  Operands<Kernel> x(size, count);
  typename Kernel::Params params(size, tiles, x.a.ref, x.a.stride, x.b.ref, x.b.stride, x.c.ref, x.c.stride,
                                 x.d.ref, x.d.stride, {2, -1}, count);
  launch<Kernel>(params, x.d);
  emit("gemm_k_iterations", params.gemm_k_iterations);
}

template <class Kernel>
void run_parallel(gemm::GemmCoord size, gemm::GemmCoord tiles) {
  Operands<Kernel> x(size, tiles.k());
  typename Kernel::Params params(size, tiles, x.a.ref, x.b.ref, x.d.ref, {}, x.d.stride);
  launch<Kernel>(params, x.d);
  emit("gemm_k_size", params.gemm_k_size);
}
