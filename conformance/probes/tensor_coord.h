// Drives NVIDIA's coordinate of four axes, and its layout of any number.
#pragma once

#include "cutlass/tensor_coord.h"
#include "cutlass/tensor_ref.h"

using namespace cutlass;

inline void coordinates() {
  Tensor4DCoord const a(17, -9, 40, 7), b(make_Coord(3, 2, -6, 9));
  emit("a", a), emit("b", b), emit("origin", Tensor4DCoord());
  emit("n", a.n()), emit("h", a.h()), emit("w", a.w()), emit("c", a.c());
  emit("+", a + b), emit("-", a - b), emit("*", a * b), emit("/", a / b);
  emit("+=", Tensor4DCoord(a) += b), emit("-=", Tensor4DCoord(a) -= b);
  emit("*=", Tensor4DCoord(a) *= b), emit("/=", Tensor4DCoord(a) /= b);
}

template <int kRank>
void identity(Coord<kRank> stride, Coord<kRank> size) {
  IdentityTensorLayout<kRank> const layout(stride);
  emit("stride", layout.stride()), emit("default", IdentityTensorLayout<kRank>().stride());
  emit("offset", layout(size)), emit("capacity", layout.capacity(size));
}
