"""A layer's bias and ReLU in the product's epilogue. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32, half_t
from cutlass_py.epilogue.thread import LinearCombinationRelu, ScaleType
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
tokens, features, width = 333, 384, 256

Layer = Gemm(
    *(half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor, float32, arch.OpClassTensorOp, arch.Sm80),
    # max(alpha * sum + C, 0): C is added as it is, so there is no beta to give.
    EpilogueOutputOp=LinearCombinationRelu(float32, 4, float32, float32, ScaleType.NoBetaScaling),
)

inputs, weights = (xp.random.randint(-4, 5, (rows, width)).astype(np.float16) for rows in (tokens, features))
bias, outputs = xp.arange(features, dtype=np.float32) - 200, xp.empty((tokens, features), np.float32)

# With a leading dimension of 0, every row of C is the same row.
operands = (inputs, width), (weights, width), (bias, 0), (outputs, features)
args = Layer.Arguments((tokens, features, width), *operands, (0.5,))
gemm = Layer()
if gemm(args) != Status.kSuccess:
    sys.exit(Layer.explain(args))

assert (outputs == xp.maximum(0.5 * inputs.astype(float) @ weights.T + bias, 0)).all()
print(f"Passed on {gemm.description.name}")
