// Drives the swizzled, tensor and vector layouts.
#include "cutlass/layout/tensor.h"
#include "cutlass/layout/tensor_op_multiplicand_sm70.h"
#include "cutlass/layout/tensor_op_multiplicand_sm75.h"
#include "cutlass/layout/vector.h"

using namespace cutlass::layout;

/// The packed layout for `extent`, and the offsets of a grid of points once its stride has grown by
/// `padding`.
template <class Layout>
void swizzled(typename Layout::TensorCoord extent, typename Layout::TensorCoord step, int padding) {
  Layout layout = Layout::packed(extent);
  emit("default", Layout().stride());
  emit("packed", layout.stride());
  layout.stride()[0] += padding;
  emit("capacity", layout.capacity(extent));
  for (int i = 0; i < extent[0]; i += step[0])
    for (int j = 0; j < extent[1]; j += step[1]) emit("offsets", layout({i, j}));
}

/// The same for every point of a tensor. Padding grows faster than the strides, so that they still nest.
template <class Layout>
void tensor(cutlass::Tensor4DCoord extent, int padding) {
  Layout layout = Layout::packed(extent);
  emit("default", Layout().stride());
  emit("packed", layout.stride());
  layout.stride() += cutlass::make_Coord(padding, 10 * padding, 100 * padding);
  emit("capacity", layout.capacity(extent));
  for (int n = 0; n < extent.n(); ++n)
    for (int h = 0; h < extent.h(); ++h)
      for (int w = 0; w < extent.w(); ++w)
        for (int c = 0; c < extent.c(); ++c) emit("offsets", layout({n, h, w, c}));
}

inline void vector(int size) {
  PackedVectorLayout layout = PackedVectorLayout::packed(cutlass::make_Coord(size));
  emit("stride", layout.stride());
  emit("capacity", layout.capacity(cutlass::make_Coord(size)));
  for (int i = 0; i < size; ++i) emit("offsets", layout(cutlass::make_Coord(i)));
}
