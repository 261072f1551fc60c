// The device-level operators, whose kernels are in gemm_types.h.
#pragma once

#include "gemm_types.h"

// These must come after the stand-ins above.
#include "cutlass/gemm/device/gemm.h"
#include "cutlass/gemm/device/gemm_batched.h"
