// What a program needs around its GEMM: tensors, fills, comparisons and the host's product.
#pragma once

#include <cstdlib>
#include <cstring>

#include "cutlass/layout/tensor.h"
#include "cutlass/util/host_reorder.h"
#include "cutlass/util/host_tensor.h"
#include "cutlass/util/reference/host/gemm.h"
#include "cutlass/util/reference/host/tensor_compare.h"
#include "cutlass/util/reference/host/tensor_copy.h"
#include "cutlass/util/reference/host/tensor_fill.h"
#include "cutlass/util/reference/host/tensor_norm.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using namespace cutlass::reference::host;
using gemm::GemmCoord;

// The device is more of the host's memory.
extern "C" {
cudaError_t cudaMalloc(void** memory, size_t bytes) { return *memory = calloc(bytes, 1), cudaSuccess; }
cudaError_t cudaFree(void* memory) { return free(memory), cudaSuccess; }
cudaError_t cudaMemcpy(void* to, void const* from, size_t bytes, cudaMemcpyKind) {
  return memcpy(to, from, bytes), cudaSuccess;
}
char const* cudaGetErrorString(cudaError_t) { return ""; }
}

using float32 = float;
using float64 = double;
using complex64 = complex<float>;

// Later releases exchange the meanings of `size` and `capacity`.
auto allocated(auto const& tensor) { return tensor.capacity(); }
auto spanned(auto const& tensor) { return tensor.size(); }

/// Emits all of the host's copy, gaps included.
template <class Element, class Layout>
void show(HostTensor<Element, Layout>& tensor) {
  for (int i = 0; i < spanned(tensor); ++i) emit("value", Element(tensor.host_data(i)));
}

void show(auto value) { emit("value", value); }

template <class Coordinate>
void show(std::pair<bool, Coordinate> found) {
  show(found.first), show(found.second);
}

Array<float, 2> steps(float row, float column) { return {row, column}; }
inline auto const halved = [](float x) { return x / 2; };
