"""Six tiles cannot fill a GPU, so the stream-K swizzle shares out their K. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32, half_t
from cutlass_py.gemm import GemmShape, GemmUniversalMode
from cutlass_py.gemm.device import GemmUniversal
from cutlass_py.gemm.threadblock import ThreadblockSwizzleStreamK
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
m, n, k = 256, 384, 8192

Product = GemmUniversal(
    *(half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor, float32, arch.OpClassTensorOp, arch.Sm80),
    *(GemmShape(128, 128, 32), GemmShape(64, 64, 32), GemmShape(16, 8, 16)),
    ThreadblockSwizzle=ThreadblockSwizzleStreamK,
)

A, B = (xp.random.randint(-2, 3, (rows, k)).astype(np.float16) for rows in (m, n))
exact, names = A.astype(float) @ B.T, []

# The operator picks the slices; then it is told to take 4; then, with one multiprocessor, to take none.
for slices, avail_sms in ((1, -1), (4, -1), (1, 1)):
    D, gemm = xp.zeros((m, n), np.float32), Product()
    operands = A, B, None, D, 0, 0, 0, 0, k, k, n, n
    args = Product.Arguments(GemmUniversalMode.kGemm, (m, n, k), slices, (1, 0), *operands, avail_sms)
    if gemm(args) != Status.kSuccess:
        sys.exit(Product.explain(args))
    assert xp.array_equal(D, exact)
    names.append(gemm.description.name)

print("Passed on", *names)
