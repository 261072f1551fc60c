"""float64 on tensor cores, straight from views that have gaps along both axes. Add --gpu to use CuPy."""

import importlib
import sys

from cutlass_py import Status, arch, float64
from cutlass_py.gemm import GemmUniversalMode
from cutlass_py.gemm.device import GemmUniversal
from cutlass_py.gemm.threadblock import GemmIdentityThreadblockSwizzle
from cutlass_py.layout import AffineRank2ColumnMajor, AffineRank2RowMajor, AffineRankN

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
m, n, k = 150, 400, 70

Dgemm = GemmUniversal(
    *(float64, AffineRank2ColumnMajor, float64, AffineRank2RowMajor, float64, AffineRankN(2), float64),
    *(arch.OpClassTensorOp, arch.Sm80),
    ThreadblockSwizzle=GemmIdentityThreadblockSwizzle(4),
)

# Each operand is every second or third element of a larger array.
whole = xp.random.rand(k, 3 * m), xp.random.rand(2 * k, 2 * n), xp.zeros((2 * m, 3 * n))
A, B, D = whole[0][:, ::3].T, whole[1][::2, ::2], whole[2][::2, ::3]
a, b, d = (tuple(step // view.itemsize for step in view.strides) for view in (A, B, D))

# A pointer is into the dense array, and the layout has the view's strides between rows and columns.
pointers, batch_strides = (whole[0], whole[1], None, whole[2]), (0, 0, 0, 0)
args = Dgemm.Arguments(GemmUniversalMode.kGemm, (m, n, k), 1, (1, 0), *pointers, *batch_strides, a, b, d, d)
gemm = Dgemm()
if gemm(args) != Status.kSuccess:
    sys.exit(Dgemm.explain(args))

assert xp.allclose(D, A @ B, rtol=1e-13, atol=0) and xp.count_nonzero(whole[2]) == m * n
print(f"Passed on {gemm.description.name}")
