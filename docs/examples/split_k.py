"""A small output and a long K, shared among blocks. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32, half_t
from cutlass_py.gemm.device import GemmSplitKParallel
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")

# This output is one tile, so without slices one processor would do all of the work.
m, n, k, slices = 128, 256, 16384, 64

types = half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor
SplitK = GemmSplitKParallel(*types, float32, arch.OpClassTensorOp, arch.Sm75)

A, B = xp.random.rand(m, k).astype(np.float16), xp.random.rand(n, k).astype(np.float16).T
D = xp.empty((m, n), np.float32)
args = SplitK.Arguments((m, n, k), (A, k), (B, k), (), (D, n), (1, 0), slices)

# Each slice leaves its sums in the workspace, and a second kernel adds them.
workspace = xp.empty(SplitK.get_workspace_size(args), np.uint8)
gemm = SplitK()
if gemm.initialize(args, workspace) != Status.kSuccess or gemm.run() != Status.kSuccess:
    sys.exit(SplitK.explain(args))

assert xp.allclose(D, A.astype(float) @ B.astype(float), rtol=1e-4)
print(f"Passed on {gemm.description.name}, with {workspace.size:,} bytes of workspace")
