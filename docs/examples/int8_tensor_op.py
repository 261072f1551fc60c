"""A quantized layer on tensor cores: 8-bit factors, exact 32-bit sums, a ReLU. Add --gpu to use CuPy."""

import importlib
import sys

import numpy as np

from cutlass_py import Status, arch, float32, int8_t, int32_t
from cutlass_py.epilogue.thread import LinearCombinationRelu
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import ColumnMajor, RowMajor

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
m, n, k, scale = 256, 384, 512, 2**-11

Layer = Gemm(
    *(int8_t, RowMajor, int8_t, ColumnMajor, int8_t, RowMajor),
    ElementAccumulator=int32_t,
    OperatorClass=arch.OpClassTensorOp,
    ArchTag=arch.Sm75,
    # A block's tile divides into eight warps' tiles, and those into instructions.
    ThreadblockShape=GemmShape(128, 256, 64),
    WarpShape=GemmShape(64, 64, 64),
    InstructionShape=GemmShape(8, 8, 16),
    # It scales in float32 and stores 16 outputs at once, so m and n must be multiples of 16.
    EpilogueOutputOp=LinearCombinationRelu(int8_t, 16, int32_t, float32),
)

inputs, weights, bias = (xp.random.randint(-128, 128, shape).astype(np.int8) for shape in ((m, k), (n, k), n))
outputs = xp.empty((m, n), np.int8)

# A leading dimension of 0 gives every row the same C: a bias.
args = Layer.Arguments((m, n, k), (inputs, k), (weights, k), (bias, 0), (outputs, n), (scale, 1))
gemm = Layer()
if gemm(args) != Status.kSuccess:
    sys.exit(Layer.explain(args))

# The conversion to int8_t rounds to nearest even, and saturates.
assert (outputs == xp.rint(scale * (inputs.astype(float) @ weights.T) + bias).clip(0, 127)).all()
print(f"Passed on {gemm.description.name}")
