// `arch::Wmma`, under short names.
#pragma once

#include "wmma.h"
// This needs the one above.
#include "cutlass/arch/mma.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::layout;
using gemm::GemmShape;
