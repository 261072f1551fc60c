// Lets a host compiler read `arch::Wmma`. Only nvcc knows `nvcuda::wmma`, so its names are declared here.
#pragma once

#include "cutlass/complex.h"
#include "cutlass/layout/matrix.h"
#include "cutlass/numeric_types.h"

namespace cutlass::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
using row_major = layout::RowMajor;
using col_major = layout::ColumnMajor;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int kM, int kN, int kK, class T, class Layout = void>
struct fragment {};

void fill_fragment(auto&&...);
void mma_sync(auto&&...);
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

#define __half cutlass::half_t
#define CUTLASS_ARCH_WMMA_ENABLED
#define CUTLASS_ARCH_WMMA_SM70_ENABLED
#define CUTLASS_ARCH_WMMA_SM72_ENABLED
#define CUTLASS_ARCH_WMMA_SM75_ENABLED
#define CUTLASS_SUBBYTE_INTEGER_MATRIX_MULTIPLY_ENABLED
#include "cutlass/arch/mma.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using gemm::GemmShape;
