"""float32 on tensor cores: as tf32, and as three tf32 products. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
m, n, k = 256, 192, 512

A, B = (xp.random.standard_normal((rows, k)).astype(np.float32) for rows in (m, n))
D, exact = xp.empty((m, n), np.float32), A.astype(float) @ B.T
errors = []

for inner in (arch.OpMultiplyAdd, arch.OpMultiplyAddFastF32):
    # The operands stay float32 in memory. The operator class alone makes the products tf32.
    Product = Gemm(
        *(float32, RowMajor, float32, ColumnMajor, float32, RowMajor, float32),
        *(
            arch.OpClassTensorOp,
            arch.Sm80,
            GemmShape(128, 64, 16),
            GemmShape(64, 32, 16),
            GemmShape(16, 8, 8),
        ),
        Operator=inner,
    )
    args, gemm = Product.Arguments((m, n, k), (A, k), (B, k), (), (D, n)), Product()
    if gemm(args) != Status.kSuccess:
        sys.exit(Product.explain(args))
    errors.append(float(xp.linalg.norm(D - exact) / xp.linalg.norm(exact)))

# tf32 keeps 10 bits of a factor's fraction, and two of them keep about 21.
assert errors[1] < 1e-5 < errors[0] < 2e-3
print(f"Passed on {gemm.description.name}, with relative errors of {errors[0]:.0e} and {errors[1]:.0e}")
