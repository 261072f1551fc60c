"""CUTLASS's documented API in Python, on its own CUDA kernels, with a CPU back end."""

from typing import TYPE_CHECKING

from ._version import __version__
from .core.blocked_layouts import MatrixLayout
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
    integer_subbyte,
    tfloat32_t,
    uint1b_t,
    uint4b_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from .core.lazy import load_on_first_use as _load_on_first_use
from .core.named_coords import MatrixCoord, dim3
from .core.rounding import FloatRoundStyle
from .core.status import Status, cutlassGetStatusString
from .core.type_ids import ComplexTransform
from .linalg import MatmulPlan, Quantized, grouped_matmul, matmul, quantize

if TYPE_CHECKING:
    from . import arch, epilogue, gemm, layout, library, reduction, reference, thread, transform, v1
    from .backends.include import get_include
    from .core.aligned_buffer import AlignedBuffer
    from .core.device_kernel import Kernel
    from .core.fast_math import Max, Min, divide_assert, is_pow2, log2_down, log2_up, sqrt_est
    from .core.functional import (
        divides,
        maximum,
        minimum,
        minus,
        multiplies,
        multiply_add,
        negate,
        plus,
        xor_add,
    )
    from .core.host_tensor import HostTensor
    from .core.identity_layout import IdentityTensorLayout
    from .core.kernel_launch import KernelLaunchConfiguration
    from .core.pointer import Pointer
    from .core.predicate_vector import PredicateVector
    from .core.scalar_io import ScalarIO
    from .core.semaphore import Semaphore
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
    from .core.shapes import AlignedArray, Array, MatrixShape
    from .core.shared_memory import syncthreads
    from .core.sizes import RealType, numeric_limits, sizeof_bits
    from .core.subbyte_reference import ConstSubbyteReference, ReferenceFactory, SubbyteReference
    from .core.tensor_coord import Tensor4DCoord
    from .core.tensor_ref import TensorRef, TensorRef_aligned, make_TensorRef
    from .core.tensor_view import TensorView, make_TensorView
    from .core.tile_enums import GemmOperand, MemorySpace
    from .core.wmma import WmmaFragmentArray
    from .epilogue.thread._convert import NumericArrayConverter, NumericConverter, NumericConverterClamp
    from .gemm._v1.fragment import Copy, Fragment
    from .gemm._v1.tile_iterator import TileLoadIterator, TileStoreIterator
    from .linalg._checkpoints import read_quantized
    from .reference.host._reorder import reorder_column

# A product needs none of these, and together they take longer to import than all the rest.
_load_on_first_use(
    globals(),
    {
        ".": "arch epilogue gemm layout library reduction reference thread transform v1",
        ".backends.include": "get_include",
        ".core.aligned_buffer": "AlignedBuffer",
        ".core.device_kernel": "Kernel",
        ".core.fast_math": "Max Min divide_assert is_pow2 log2_down log2_up sqrt_est",
        ".core.functional": "divides maximum minimum minus multiplies multiply_add negate plus xor_add",
        ".core.host_tensor": "HostTensor",
        ".core.identity_layout": "IdentityTensorLayout",
        ".core.kernel_launch": "KernelLaunchConfiguration",
        ".core.pointer": "Pointer",
        ".core.predicate_vector": "PredicateVector",
        ".core.scalar_io": "ScalarIO",
        ".core.semaphore": "Semaphore",
        ".core.shape_algebra": (
            "ComputeOffsetFromShape ComputeOffsetFromStrides ComputeThreadOffsetFromStrides ReshapeTile "
            "Shape ShapeAdd ShapeCount ShapeDiv ShapeDivCeiling ShapeMax ShapeMin ShapeMul ShapeScale "
            "ShapeStrides ShapeSub"
        ),
        ".core.shapes": "AlignedArray Array MatrixShape",
        ".core.shared_memory": "syncthreads",
        ".core.sizes": "RealType numeric_limits sizeof_bits",
        ".core.subbyte_reference": "ConstSubbyteReference ReferenceFactory SubbyteReference",
        ".core.tensor_coord": "Tensor4DCoord",
        ".core.tensor_ref": "TensorRef TensorRef_aligned make_TensorRef",
        ".core.tensor_view": "TensorView make_TensorView",
        ".core.tile_enums": "GemmOperand MemorySpace",
        ".core.wmma": "WmmaFragmentArray",
        ".epilogue.thread._convert": "NumericArrayConverter NumericConverter NumericConverterClamp",
        ".gemm._v1.fragment": "Copy Fragment",
        ".gemm._v1.tile_iterator": "TileLoadIterator TileStoreIterator",
        ".linalg._checkpoints": "read_quantized",
        ".reference.host._reorder": "reorder_column",
    },
    optional=("explain", "torch"),
)

__all__ = [
    "AlignedArray",
    "AlignedBuffer",
    "Array",
    "ComplexTransform",
    "ComputeOffsetFromShape",
    "ComputeOffsetFromStrides",
    "ComputeThreadOffsetFromStrides",
    "ConstSubbyteReference",
    "Coord",
    "Copy",
    "FloatRoundStyle",
    "Fragment",
    "GemmOperand",
    "HostTensor",
    "IdentityTensorLayout",
    "Kernel",
    "KernelLaunchConfiguration",
    "MatmulPlan",
    "MatrixCoord",
    "MatrixLayout",
    "MatrixShape",
    "Max",
    "MemorySpace",
    "Min",
    "NumericArrayConverter",
    "NumericConverter",
    "NumericConverterClamp",
    "Pointer",
    "PredicateVector",
    "Quantized",
    "RealType",
    "ReferenceFactory",
    "ReshapeTile",
    "ScalarIO",
    "Semaphore",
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
    "SubbyteReference",
    "Tensor4DCoord",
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
    "divide_assert",
    "divides",
    "epilogue",
    "float32",
    "float64",
    "float_e4m3_t",
    "float_e5m2_t",
    "gemm",
    "get_include",
    "grouped_matmul",
    "half_t",
    "int4b_t",
    "int8_t",
    "int16_t",
    "int32_t",
    "int64_t",
    "integer_subbyte",
    "is_pow2",
    "layout",
    "library",
    "log2_down",
    "log2_up",
    "make_Coord",
    "make_TensorRef",
    "make_TensorView",
    "matmul",
    "maximum",
    "minimum",
    "minus",
    "multiplies",
    "multiply_add",
    "negate",
    "numeric_limits",
    "plus",
    "quantize",
    "read_quantized",
    "reduction",
    "reference",
    "reorder_column",
    "sizeof_bits",
    "sqrt_est",
    "syncthreads",
    "tfloat32_t",
    "thread",
    "transform",
    "uint1b_t",
    "uint4b_t",
    "uint8_t",
    "uint16_t",
    "uint32_t",
    "uint64_t",
    "v1",
    "xor_add",
]
