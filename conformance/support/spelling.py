"""Types as C++ spells them, which is how the golden files and NVIDIA's headers name them."""

import enum
import re

import cutlass_py as cutlass
from cutlass_py.core.coord import CoordType
from cutlass_py.core.tensor_ref import TensorRefType

_NAMESPACES = (
    cutlass,
    cutlass.gemm.kernel,  # Early, so that the operators of the same names hide its kernels.
    cutlass.arch,
    cutlass.layout,
    cutlass.gemm,
    cutlass.gemm.device,
    cutlass.gemm.threadblock,
    cutlass.epilogue.thread,
)
_BUILT_IN = {"float": cutlass.float32, "double": cutlass.float64, "true": True, "false": False}


def from_cpp(text):
    """The value of a C++ type without namespaces, or a tuple for a list of them."""
    names = {name: getattr(module, name) for module in _NAMESPACES for name in module.__all__}
    calls = re.sub(r"\b(Coord|TensorRef)<", r"\1.of<", text).replace("<", "(").replace(">", ")")
    return eval(calls, names | _BUILT_IN)


def to_cpp(value):
    """The C++ for a type value, without namespaces."""
    if isinstance(value, TensorRefType):
        return f"TensorRef<{to_cpp(value.Element)}{' const' * value.const}, {to_cpp(value.Layout)}>"
    if isinstance(value, CoordType):
        return f"Coord<{value.Rank}, {value.Index}, {value.LongIndex}>"
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}::{value.name}"
    text = value.__name__ if isinstance(value, type) else repr(value)
    for ours, theirs in (("(", "<"), (")", ">"), (".", "::"), ("float32", "float"), ("float64", "double")):
        text = text.replace(ours, theirs)
    return text


def from_golden(value):
    """A golden file's typedef or constant: a spelt type, a shape's extents, or a number."""
    if isinstance(value, list):
        return cutlass.gemm.GemmShape(*value)
    return from_cpp(value) if isinstance(value, str) else value


INTERLEAVED = (
    "{0}, ColumnMajorInterleaved<{1}>, {0}, RowMajorInterleaved<{1}>, {0}, ColumnMajorInterleaved<{1}>"
)
UNPACKED = [
    f"{INTERLEAVED.format('int8_t', 32)}, int32_t, OpClassTensorOp, Sm75",
    f"{INTERLEAVED.format('int4b_t', 64)}, int32_t, OpClassTensorOp, Sm75",
    "int8_t, ColumnMajorInterleaved<4>, int8_t, RowMajorInterleaved<4>, int32_t, ColumnMajor",
    "float, RowMajorInterleaved<3>, float, ColumnMajorInterleaved<5>, float, RowMajorInterleaved<7>",
    "int4b_t, RowMajor, uint4b_t, ColumnMajor, int32_t, ColumnMajor, int32_t, OpClassTensorOp, Sm75",
    "uint4b_t, ColumnMajor, int4b_t, RowMajor, uint4b_t, ColumnMajor, int32_t, OpClassTensorOp, Sm80",
    "int4b_t, RowMajor, int4b_t, ColumnMajor, int32_t, RowMajor, int32_t, OpClassTensorOp, Sm90",
    "int4b_t, RowMajor, int4b_t, RowMajor, int32_t, RowMajor",
    "int4b_t, RowMajor, int4b_t, ColumnMajor, int32_t, RowMajor, int32_t, OpClassWmmaTensorOp, Sm75, "
    "GemmShape<128,128,128>, GemmShape<64,64,128>, GemmShape<8,8,32>",
    "float_e4m3_t, RowMajor, float_e5m2_t, ColumnMajor, float, RowMajor, float, OpClassTensorOp, Sm89",
]
