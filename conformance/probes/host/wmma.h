// Stands in for `nvcuda::wmma`, which only nvcc knows. Include it before CUTLASS's headers.
// WMMA does not say which lane holds which element, so here each holds the whole matrix, row by row.
#pragma once

#include <cuda_fp16.h>

#include "cutlass/layout/matrix.h"
#include "cutlass/numeric_types.h"

#define CUTLASS_ARCH_WMMA_ENABLED
#define CUTLASS_ARCH_WMMA_SM70_ENABLED
#define CUTLASS_ARCH_WMMA_SM72_ENABLED
#define CUTLASS_ARCH_WMMA_SM75_ENABLED
#define CUTLASS_SUBBYTE_INTEGER_MATRIX_MULTIPLY_ENABLED

// It uses CUTLASS's namespace and types, so that the tests can read the names that g++ prints.
namespace cutlass::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
using row_major = layout::RowMajor;
using col_major = layout::ColumnMajor;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int kM, int kN, int kK, class T, class Layout = void>
struct fragment {
  using element_type = T;
  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? kK : kM;
  static constexpr int kColumns = std::is_same_v<Use, matrix_a> ? kK : kN;
  static constexpr layout_t kLayout = std::is_same_v<Layout, col_major> ? mem_col_major : mem_row_major;
  static int place(int i, int stride, layout_t layout) {
    int const row = i / kColumns, column = i % kColumns;
    return layout == mem_row_major ? row * stride + column : column * stride + row;
  }
  T x[kRows * kColumns];
};

template <class F, class T>
void fill_fragment(F& to, T value) {
  for (auto& element : to.x) element = value;
}

template <class F, class T>
void load_matrix_sync(F& to, T const* from, int stride, layout_t layout = F::kLayout) {
  for (int i = 0; i < std::size(to.x); ++i) to.x[i] = from[F::place(i, stride, layout)];
}

template <class F, class T>
void store_matrix_sync(T* to, F const& from, int stride, layout_t layout) {
  for (int i = 0; i < std::size(from.x); ++i) to[F::place(i, stride, layout)] = from.x[i];
}

template <class C, class A, class B>
void mma_sync(C& d, A const& a, B const& b, C const& c) {
  for (int i = 0; i < std::size(d.x); ++i) {
    float sum = c.x[i];
    for (int k = 0; k < A::kColumns; ++k)
      sum += float(a.x[i / C::kColumns * A::kColumns + k]) * float(b.x[k * B::kColumns + i % C::kColumns]);
    d.x[i] = sum;
  }
}

// Declared so that the sub-byte instructions parse. No probe runs them.
void bmma_sync(auto&&...);

namespace experimental {

enum { bmmaBitOpXOR, bmmaAccumulateOpPOPC };

struct precision {
  using s4 = int4b_t;
  using u4 = uint4b_t;
  using b1 = uint1b_t;
};

}  // namespace experimental
}  // namespace cutlass::wmma

namespace nvcuda {
namespace wmma = cutlass::wmma;
}
