"""Some tokens go through a layer, and their results return to their own rows. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32, half_t
from cutlass_py.gemm import GemmUniversalMode
from cutlass_py.gemm.device import GemmUniversal
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
tokens, chosen, n, k = 500, 123, 96, 256

Expert = GemmUniversal(
    *(half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor, float32, arch.OpClassTensorOp, arch.Sm80),
    GatherA=True,
    ScatterD=True,
)

inputs, weights = (xp.random.randint(-4, 5, (rows, k)).astype(np.float16) for rows in (tokens, n))
rows, totals = xp.random.permutation(tokens)[:chosen].astype(np.int32), xp.ones((tokens, n), np.float32)
expected = totals.astype(float)
expected[rows] += inputs[rows].astype(float) @ weights.T

# M counts the indices. C is read at D's rows, so with C as D and a beta of 1, the results are added in place.
args = Expert.Arguments(
    *(GemmUniversalMode.kGemm, (chosen, n, k), 1, (1, 1), inputs, weights, totals, totals),
    *(0, 0, 0, 0, k, k, n, n),
    ptr_gather_A_indices=rows,
    ptr_scatter_D_indices=rows,
)
gemm = Expert()
if gemm(args) != Status.kSuccess:
    sys.exit(Expert.explain(args))

assert (totals == expected).all()
print(f"Passed on {gemm.description.name}")
