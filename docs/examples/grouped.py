"""Products of different sizes in one launch. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import ComplexTransform, Status, arch, float32, half_t
from cutlass_py.epilogue.thread import LinearCombination
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.device import GemmGrouped
from cutlass_py.gemm.kernel import DefaultGemmGrouped
from cutlass_py.gemm.threadblock import GemmBatchedIdentityThreadblockSwizzle
from cutlass_py.layout import RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
sizes = [(1, 512, 256), (300, 72, 40), (129, 136, 640), (17, 8, 8)]

factor = half_t, RowMajor, ComplexTransform.kNone, 8
Grouped = GemmGrouped(
    DefaultGemmGrouped(
        *(*factor, *factor, float32, RowMajor, float32, arch.OpClassTensorOp, arch.Sm80),
        *(GemmShape(128, 128, 32), GemmShape(64, 64, 32), GemmShape(16, 8, 16)),
        *(LinearCombination(float32, 4), GemmBatchedIdentityThreadblockSwizzle, 4),
    ).GemmKernel
)

A = [xp.random.randint(-4, 5, (m, k)).astype(np.float16) for m, _, k in sizes]
B = [xp.random.randint(-4, 5, (k, n)).astype(np.float16) for _, n, k in sizes]
D = [xp.empty((m, n), np.float32) for m, n, _ in sizes]
lda, ldb, ldd = ([matrix.shape[1] for matrix in each] for each in (A, B, D))

# Where C++ has arrays of pointers on the device, these are lists. With a beta of 0 there need be no C.
blocks = Grouped.sufficient(sizes, len(sizes))
args = Grouped.Arguments(sizes, len(sizes), blocks, (1, 0), A, B, None, D, lda, ldb, None, ldd)
gemm = Grouped()
if gemm.initialize(args) != Status.kSuccess or gemm.run() != Status.kSuccess:
    sys.exit(Grouped.explain(args))

assert all((d == a.astype(float) @ b).all() for a, b, d in zip(A, B, D, strict=True))
print(f"Passed on {gemm.description.name}")
