"""``cutlass::library``: kernels described by run-time values instead of template arguments."""

from ..core.descriptions import (
    GemmDescription,
    MathInstructionDescription,
    OperationDescription,
    TensorDescription,
    TileDescription,
)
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

__all__ = [
    "ComplexTransform",
    "GemmDescription",
    "GemmKind",
    "LayoutTypeID",
    "MathInstructionDescription",
    "NumericTypeID",
    "OpcodeClassID",
    "OperationDescription",
    "OperationKind",
    "ScalarPointerMode",
    "SplitKMode",
    "TensorDescription",
    "TileDescription",
]
