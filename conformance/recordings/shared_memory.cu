/**
 * @file
 * @brief Makes one round of shared-memory accesses for Nsight Compute to count.
 *
 * Every function takes the same two arguments: global memory that keeps the accesses from being
 * optimised away, and one integer.
 */
#include "cutlass_py/epilogue/warp/tile_iterator_wmma_tensor_op.cuh"
#include "cutlass_py/gemm/gemm_epilogue.cuh"

using namespace cutlass_py;
using namespace cutlass_py::gemm;
using namespace cutlass_py::epilogue::warp;
using arch::WmmaAccumulator;
using layout::RowMajor;
using half_t = __half;

extern __shared__ __align__(128) char shared[];

template <typename T>
__device__ T& in_shared() {
  return *reinterpret_cast<T*>(shared);
}

template <typename T>
__device__ T& of_thread(void* global) {
  return static_cast<T*>(global)[threadIdx.x];
}

/// Each lane loads, and then stores, the `T` whose index it finds in `global`.
template <typename T>
__device__ void pattern(void* global, int) {
  T* const place = &in_shared<T>() + of_thread<int>(global);
  __syncthreads();
  T* const sink = static_cast<T*>(global) + 1024;
  sink[threadIdx.x] = *place;
  __syncthreads();
  *place = sink[32 + threadIdx.x];
}

template <typename Traits>
__device__ void load(void* global, int) {
  using Iterator = TileLoadIterator<Traits>;
  typename Iterator::Fragment fragment;
  Iterator({}, in_shared<typename Iterator::SharedStorage>()).load(fragment);
  of_thread<decltype(fragment)>(global) = fragment;
}

template <typename Traits>
__device__ void store(void* global, int) {
  using Iterator = TileStoreIterator<Traits>;
  auto const fragment = of_thread<typename Iterator::Fragment>(global);
  Iterator({}, in_shared<typename Iterator::SharedStorage>()).store(fragment);
}

template <typename Epilogue>
__device__ void whole_epilogue(void* global, int size) {
  auto accumulators = of_thread<typename Epilogue::Accumulators>(global);
  GemmDesc<typename Epilogue::Scalar> const desc{size,    size, 1,      1,    0,      nullptr, 0,
                                                 nullptr, 0,    global, size, global, size};
  typename Epilogue::Params params;
  params.initialize(desc);
  Epilogue(params, in_shared<typename Epilogue::SharedStorage>(), size, size)
      .template epilogue_with_or_without_beta<true>(make_Coord(0, 0, 0), accumulators);
}

template <typename Iterator>
__device__ void wmma(void* global, int stride) {
  Iterator iterator({&in_shared<typename Iterator::Element>(), RowMajor(stride)}, threadIdx.x);
  typename Iterator::Fragment fragment;
  iterator.load(fragment);
  __syncthreads();
  iterator.store_with_pointer_offset(fragment, Iterator::Shape::kRow * stride);
}

/// Writes, for each lane and each of its elements, that element's row-major index in the fragment.
template <typename Fragment>
__device__ void lanes(void* global, int columns) {
  using Element = typename Fragment::element_type;
  Element* const tile = &in_shared<Element>();
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = Element(i);
  __syncthreads();
  Fragment fragment;
  nvcuda::wmma::load_matrix_sync(fragment, tile, columns, nvcuda::wmma::mem_row_major);
  for (int i = 0; i < 8; ++i) static_cast<int*>(global)[8 * threadIdx.x + i] = int(fragment.x[i]);
}
