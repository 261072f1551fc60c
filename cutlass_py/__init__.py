"""CUTLASS's documented API in Python, on its own CUDA kernels, with a CPU back end."""

import importlib
from typing import TYPE_CHECKING

from . import arch
from ._version import __version__
from .core.coord import Coord, make_Coord
from .core.elements import (
    bfloat16_t,
    complex64,
    complex128,
    float32,
    float64,
    float_e4m3_t,
    float_e5m2_t,
    half_t,
    int4b_t,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    tfloat32_t,
    uint1b_t,
    uint4b_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from .core.named_coords import MatrixCoord, dim3
from .core.pointer import Pointer
from .core.rounding import FloatRoundStyle
from .core.shape_algebra import (
    ComputeOffsetFromShape,
    ComputeOffsetFromStrides,
    ComputeThreadOffsetFromStrides,
    ReshapeTile,
    Shape,
    ShapeAdd,
    ShapeCount,
    ShapeDiv,
    ShapeDivCeiling,
    ShapeMax,
    ShapeMin,
    ShapeMul,
    ShapeScale,
    ShapeStrides,
    ShapeSub,
)
from .core.shapes import Array, MatrixShape
from .core.status import Status, cutlassGetStatusString
from .core.tensor_ref import TensorRef, TensorRef_aligned, make_TensorRef
from .core.tensor_view import TensorView, make_TensorView
from .core.tile_enums import GemmOperand, MemorySpace
from .core.wmma import WmmaFragmentArray
from .linalg import MatmulPlan, matmul

# Most of CUTLASS's classes load on first use, since they take longer to import than all the rest.
_NAMESPACES = ("epilogue", "gemm", "layout", "library", "reference", "v1")
_HOMES = {
    "ComplexTransform": "core.type_ids",
    "Copy": "gemm._v1.fragment",
    "Fragment": "gemm._v1.fragment",
    "MatrixLayout": "core.blocked_layouts",
    "NumericConverter": "epilogue.thread._convert",
    "TileLoadIterator": "gemm._v1.tile_iterator",
    "TileStoreIterator": "gemm._v1.tile_iterator",
    "get_include": "backends.include",
}

if TYPE_CHECKING:
    from . import epilogue, gemm, layout, library, reference, v1
    from .backends.include import get_include
    from .core.blocked_layouts import MatrixLayout
    from .core.type_ids import ComplexTransform
    from .epilogue.thread._convert import NumericConverter
    from .gemm._v1.fragment import Copy, Fragment
    from .gemm._v1.tile_iterator import TileLoadIterator, TileStoreIterator
else:

    def __getattr__(name):
        if name in _NAMESPACES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__():
        on_demand = globals().keys() & {"explain", "torch"}
        return sorted({*__all__, *on_demand, *(name for name in globals() if name.startswith("__"))})


__all__ = [
    "Array",
    "ComplexTransform",
    "ComputeOffsetFromShape",
    "ComputeOffsetFromStrides",
    "ComputeThreadOffsetFromStrides",
    "Coord",
    "Copy",
    "FloatRoundStyle",
    "Fragment",
    "GemmOperand",
    "MatmulPlan",
    "MatrixCoord",
    "MatrixLayout",
    "MatrixShape",
    "MemorySpace",
    "NumericConverter",
    "Pointer",
    "ReshapeTile",
    "Shape",
    "ShapeAdd",
    "ShapeCount",
    "ShapeDiv",
    "ShapeDivCeiling",
    "ShapeMax",
    "ShapeMin",
    "ShapeMul",
    "ShapeScale",
    "ShapeStrides",
    "ShapeSub",
    "Status",
    "TensorRef",
    "TensorRef_aligned",
    "TensorView",
    "TileLoadIterator",
    "TileStoreIterator",
    "WmmaFragmentArray",
    "__version__",
    "arch",
    "bfloat16_t",
    "complex64",
    "complex128",
    "cutlassGetStatusString",
    "dim3",
    "epilogue",
    "float32",
    "float64",
    "float_e4m3_t",
    "float_e5m2_t",
    "gemm",
    "get_include",
    "half_t",
    "int4b_t",
    "int8_t",
    "int16_t",
    "int32_t",
    "int64_t",
    "layout",
    "library",
    "make_Coord",
    "make_TensorRef",
    "make_TensorView",
    "matmul",
    "reference",
    "tfloat32_t",
    "uint1b_t",
    "uint4b_t",
    "uint8_t",
    "uint16_t",
    "uint32_t",
    "uint64_t",
    "v1",
]
