// Stands in for CUTLASS's header of this name, which brings every kernel of the 3.x API.
#pragma once

#include "cutlass/gemm/kernel/gemm_universal_decl.h"

namespace cutlass::gemm::kernel {

template <class>
struct IsCutlass3ArrayKernel : std::false_type {};

}  // namespace cutlass::gemm::kernel
