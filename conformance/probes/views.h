// The accessors of coordinates, layouts, references and views.
#pragma once

#include "cutlass/gemm/gemm.h"
#include "cutlass/layout/matrix.h"
#include "cutlass/layout/pitch_linear.h"
#include "cutlass/matrix_coord.h"
#include "cutlass/tensor_view.h"

using namespace cutlass;
using namespace cutlass::gemm;
using namespace cutlass::layout;

/// Each element holds its own index, so a value tells where it was read.
inline float* const memory = [] {
  static float elements[200];
  for (int i = 0; i < 200; ++i) elements[i] = i;
  return elements;
}();

using Coord3 = Coord<3>;
using Ref = TensorRef<float, RowMajor>;
using MatrixLayout = Matrix;  // Later releases keep only this one.
using View = TensorView<float, RowMajor>;

/// A copy of `x`, after `change` to it.
#define AFTER(start, ...) \
  [] {                    \
    auto x = start;       \
    __VA_ARGS__;          \
    return x;             \
  }()
