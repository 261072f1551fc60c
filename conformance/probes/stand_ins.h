// Checks the stand-ins in host/, by running NVIDIA's code that needs them.
#pragma once

#include "cutlass/gemm/device/gemm.h"

using namespace cutlass;

/// The square of the 4 x 4 matrix that counts from 0, by a whole SIMT kernel.
inline void squared() {
  using Rows = layout::RowMajor;
  using Kernel = gemm::device::Gemm<float, Rows, float, Rows, float, Rows>::GemmKernel;
  static float a[16], d[16];
  static Kernel::SharedStorage shared;
  for (int i = 0; i < 16; ++i) a[i] = i;
  Kernel::Params params({4, 4, 4}, {1, 1, 1}, {a, 4}, {a, 4}, {d, 4}, {d, 4});
  block(Kernel::kThreadCount, [&] { Kernel()(params, shared); });
  emit("d", d, 16);
}
