"""Attention scores for every head in one launch, with each head read in place. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, float32
from cutlass_py.gemm.device import GemmBatched
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
tokens, heads, width = 96, 6, 32

queries, keys = xp.random.rand(2, tokens, heads, width).astype(np.float32)
scores = xp.empty((heads, tokens, tokens), np.float32)

# A column-major B is the transpose of the row-major keys, with no copy.
Scores = GemmBatched(float32, RowMajor, float32, ColumnMajor, float32, RowMajor)

# A head starts `width` elements after the last, and its rows lie a whole token apart.
args = Scores.Arguments(
    problem_size=(tokens, tokens, width),
    ref_A=(queries, heads * width),
    stride_A=width,
    ref_B=(keys, heads * width),
    stride_B=width,
    ref_C=(),  # C is not read when beta is 0, so it may be null.
    stride_C=0,
    ref_D=(scores, tokens),
    stride_D=tokens * tokens,
    epilogue=(width**-0.5, 0),
    batch_count=heads,
)
gemm = Scores()
if gemm(args) != Status.kSuccess:
    sys.exit(Scores.explain(args))

assert xp.allclose(scores, xp.einsum("qhw,khw->hqk", queries.astype(float), keys) * width**-0.5, rtol=1e-5)
print(f"Passed on {gemm.description.name}")
