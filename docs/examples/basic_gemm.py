"""``D = alpha * A @ B + beta * C`` on column-major floats, as BLAS has them. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, float32
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import ColumnMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
m, n, k, alpha, beta = 200, 136, 72, 1.5, -0.5

# The type holds all that is known before a call. What is left out comes from DefaultGemmConfiguration.
Sgemm = Gemm(float32, ColumnMajor, float32, ColumnMajor, float32, ColumnMajor)

# An operator sees memory, not shapes, so the arrays' order must match the layouts.
A, B, C = (xp.random.rand(*shape).astype(np.float32, order="F") for shape in ((m, k), (k, n), (m, n)))
D = xp.empty_like(C)

# Each operand is a pointer and a leading dimension: here, the length of a column.
args = Sgemm.Arguments((m, n, k), (A, m), (B, k), (C, m), (D, m), (alpha, beta))
gemm = Sgemm()
if gemm(args) != Status.kSuccess:
    sys.exit(Sgemm.explain(args))

assert xp.allclose(D, alpha * A.astype(float) @ B + beta * C, rtol=1e-5)
print(f"Passed on {gemm.description.name}")
