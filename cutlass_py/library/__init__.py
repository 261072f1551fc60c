"""``cutlass::library``: kernels described by run-time values instead of template arguments."""

from ..core.descriptions import (
    GemmDescription,
    MathInstructionDescription,
    OperationDescription,
    TensorDescription,
    TileDescription,
)
from ..core.lazy import explain_missing_names as _explain_missing_names
from ..core.type_ids import (
    ComplexTransform,
    GemmKind,
    LayoutTypeID,
    NumericTypeID,
    OpcodeClassID,
    OperationKind,
    ScalarPointerMode,
    SplitKMode,
)
from ._casts import cast_from_double, cast_from_int64, cast_from_uint64, lexical_cast
from ._manifest import Manifest, OperationVector
from ._operation import Operation
from ._queries import (
    from_string,
    get_layout_stride_rank,
    get_real_type,
    is_complex_type,
    is_float_type,
    is_integer_type,
    is_signed_integer,
    is_signed_type,
    is_unsigned_integer,
    sizeof_bits,
    to_string,
)
from ._structs import (
    GemmArguments,
    GemmArrayArguments,
    GemmArrayConfiguration,
    GemmBatchedArguments,
    GemmBatchedConfiguration,
    GemmConfiguration,
    GemmPlanarComplexArgments,
    GemmPlanarComplexBatchedArguments,
    GemmPlanarComplexBatchedConfiguration,
    GemmPlanarComplexConfiguration,
)

_explain_missing_names(globals())

__all__ = [
    "ComplexTransform",
    "GemmArguments",
    "GemmArrayArguments",
    "GemmArrayConfiguration",
    "GemmBatchedArguments",
    "GemmBatchedConfiguration",
    "GemmConfiguration",
    "GemmDescription",
    "GemmKind",
    "GemmPlanarComplexArgments",
    "GemmPlanarComplexBatchedArguments",
    "GemmPlanarComplexBatchedConfiguration",
    "GemmPlanarComplexConfiguration",
    "LayoutTypeID",
    "Manifest",
    "MathInstructionDescription",
    "NumericTypeID",
    "OpcodeClassID",
    "Operation",
    "OperationDescription",
    "OperationKind",
    "OperationVector",
    "ScalarPointerMode",
    "SplitKMode",
    "TensorDescription",
    "TileDescription",
    "cast_from_double",
    "cast_from_int64",
    "cast_from_uint64",
    "from_string",
    "get_layout_stride_rank",
    "get_real_type",
    "is_complex_type",
    "is_float_type",
    "is_integer_type",
    "is_signed_integer",
    "is_signed_type",
    "is_unsigned_integer",
    "lexical_cast",
    "sizeof_bits",
    "to_string",
]
