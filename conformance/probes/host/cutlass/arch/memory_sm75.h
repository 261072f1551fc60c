// Stands in for CUTLASS's header of this name: `ldmatrix`, as the PTX manual describes it.
#pragma once

#include <cstring>

#include "cutlass/array.h"
#include "cutlass/layout/matrix.h"
#include "device.h"

namespace host {

/// If set, sees the address that each lane gives to `ldmatrix`.
inline std::function<void(void const*)> on_ldmatrix;

}  // namespace host

namespace cutlass::arch {

/// Lanes 8m to 8m + 7 point at the rows of matrix m. A lane gets two 16-bit values of each matrix.
template <class Layout, int kMatrices>
void ldsm(Array<unsigned, kMatrices>& to, void const* row) {
  if (host::on_ldmatrix) host::on_ldmatrix(row);
  auto const rows = host::exchange(static_cast<uint16_t const*>(row));
  int const lane = threadIdx.x % 32, first = threadIdx.x - lane;
  for (int m = 0; m < kMatrices; ++m) {
    auto value = [&](int along) -> unsigned {
      bool const transposes = std::is_same_v<Layout, layout::ColumnMajor>;
      return transposes ? rows[first + 8 * m + along][lane / 4] : rows[first + 8 * m + lane / 4][along];
    };
    to[m] = value(2 * (lane % 4)) | value(2 * (lane % 4) + 1) << 16;
  }
}

template <class Access>
void shared_load(Access& to, void const* from) {
  std::memcpy(&to, from, sizeof to);
}

// Declared so that other headers parse. No class of 2.0 uses it.
unsigned cutlass_get_smem_pointer(void const* pointer);

}  // namespace cutlass::arch
