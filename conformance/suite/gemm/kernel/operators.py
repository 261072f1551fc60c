"""Small device operators of each kind, whose kernels the tests run."""

import numpy as np

from conformance.support.libraries import NUMPY
from conformance.support.spelling import from_cpp
from conformance.support.stored import Operands
from cutlass_py import gemm

TEMPLATES = ["Gemm", "GemmBatched", "GemmSplitKParallel"]
FLOATS = "float, {}Major, float, {}Major, float, {}Major, float"
HALVES = "half_t, {}Major, half_t, {}Major, float, {}Major, float"
BYTES = "int8_t, {}Major, int8_t, {}Major, int32_t, {}Major, int32_t"
KINDS = {
    "simt": (FLOATS, "OpClassSimt, Sm50", "32,64,8 32,32,8 1,1,1"),
    "dp4a": (BYTES, "OpClassSimt, Sm61", "64,32,32 32,32,32 1,1,4"),
    "volta": (HALVES, "OpClassTensorOp, Sm70", "64,64,32 32,64,32 8,8,4"),
    "turing": (HALVES, "OpClassTensorOp, Sm75", "64,64,32 32,32,32 16,8,8"),
    "wmma": (HALVES, "OpClassWmmaTensorOp, Sm70", "32,64,32 32,32,32 16,16,16"),
}


def arguments(kind, orders, shapes=None, types=None):
    """An operator's first template arguments, in C++. `shapes` and `types` are as in `KINDS`."""
    default_types, tags, default_shapes = KINDS[kind]
    tiling = ", ".join(f"GemmShape<{shape}>" for shape in (shapes or default_shapes).split())
    return f"{(types or default_types).format(*orders.split())}, {tags}, {tiling}"


def operator(kind="simt", orders="Row Column Row", shapes=None, template="Gemm", types=None, **more):
    return getattr(gemm.device, template)(*from_cpp(arguments(kind, orders, shapes, types)), **more)


def problem(Operator, size, slices=1, scalars=(2, -1), **options):
    """Operands between guard bands, and the operator's arguments for them."""
    operands = Operands.of(Operator, NUMPY, size, **options)
    return operands, Operator.Arguments(size, *operands.refs, scalars, slices)


def ids(Mma):
    thread = np.arange(32 * Mma.WarpCount.kCount)
    return thread, thread // 32, thread % 32
