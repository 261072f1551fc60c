// The main loops and kernels of CUTLASS, under short names.
#pragma once

#include "wmma.h"
// These need the one above.
#include "cutlass/arch/memory.h"
#include "cutlass/semaphore.h"

/// Blocks run one after another here, so none has to wait. The real one is PTX.
struct Turn {
  Turn(int*, int) {}
  void fetch() {}
  void wait(int) {}
  void release(int) {}
};
#define Semaphore Turn
// On a host, the real one is always 0.
#define canonical_warp_idx_sync() int(threadIdx.x / 32)

#include "cutlass/epilogue/thread/conversion_op.h"
#include "cutlass/epilogue/thread/linear_combination_clamp.h"
#include "cutlass/epilogue/thread/linear_combination_relu.h"
#include "cutlass/gemm/kernel/default_gemm.h"
#include "cutlass/gemm/kernel/default_gemm_splitk_parallel.h"
#include "cutlass/gemm/kernel/gemm_batched.h"

using namespace cutlass;
using namespace cutlass::arch;
using namespace cutlass::epilogue::thread;
using namespace cutlass::gemm::threadblock;
using namespace cutlass::layout;
using gemm::GemmShape;
using gemm::kernel::DefaultGemm;
using gemm::kernel::DefaultGemmSplitKParallel;

template <class Default>
using Batched = gemm::kernel::GemmBatched<typename Default::Mma, typename Default::Epilogue,
                                          GemmBatchedIdentityThreadblockSwizzle>;

/// The parts of a pipelined main loop, in one with a single stage.
template <class Mma>
using SingleStage = MmaSingleStage<typename Mma::Shape, typename Mma::IteratorA, typename Mma::SmemIteratorA,
                                   typename Mma::IteratorB, typename Mma::SmemIteratorB,
                                   typename Mma::ElementC, typename Mma::LayoutC, typename Mma::Policy>;
