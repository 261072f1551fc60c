"""``cutlass::layout``: functions from a coordinate to an offset in memory."""

from ..core.blocked_layouts import (
    ColumnMajorBlockLinear,
    ColumnMajorInterleaved,
    ContiguousMatrix,
    GeneralMatrix,
    LayoutTranspose,
    Matrix,
    RowMajorBlockLinear,
    RowMajorInterleaved,
)
from ..core.layouts import ColumnMajor, PitchLinear, RowMajor
from ..core.lazy import explain_missing_names as _explain_missing_names
from ..core.named_coords import PitchLinearCoord
from ._shape import PitchLinearShape
from ._tensor import TensorCxRSKx, TensorNCHW, TensorNCxHWx, TensorNHWC
from ._tensor_op_sm70 import (
    ColumnMajorVoltaTensorOpMultiplicandBCongruous,
    ColumnMajorVoltaTensorOpMultiplicandCongruous,
    ColumnMajorVoltaTensorOpMultiplicandCrosswise,
    RowMajorVoltaTensorOpMultiplicandBCongruous,
    RowMajorVoltaTensorOpMultiplicandCongruous,
    RowMajorVoltaTensorOpMultiplicandCrosswise,
    VoltaTensorOpMultiplicandBCongruous,
    VoltaTensorOpMultiplicandCongruous,
    VoltaTensorOpMultiplicandCrosswise,
)
from ._tensor_op_sm75 import (
    ColumnMajorTensorOpMultiplicandCongruous,
    ColumnMajorTensorOpMultiplicandCrosswise,
    RowMajorTensorOpMultiplicandCongruous,
    RowMajorTensorOpMultiplicandCrosswise,
    TensorOpMultiplicand,
    TensorOpMultiplicandColumnMajorInterleaved,
    TensorOpMultiplicandCongruous,
    TensorOpMultiplicandCrosswise,
    TensorOpMultiplicandRowMajorInterleaved,
)
from ._vector import PackedVectorLayout

_explain_missing_names(globals())

__all__ = [
    "ColumnMajor",
    "ColumnMajorBlockLinear",
    "ColumnMajorInterleaved",
    "ColumnMajorTensorOpMultiplicandCongruous",
    "ColumnMajorTensorOpMultiplicandCrosswise",
    "ColumnMajorVoltaTensorOpMultiplicandBCongruous",
    "ColumnMajorVoltaTensorOpMultiplicandCongruous",
    "ColumnMajorVoltaTensorOpMultiplicandCrosswise",
    "ContiguousMatrix",
    "GeneralMatrix",
    "LayoutTranspose",
    "Matrix",
    "PackedVectorLayout",
    "PitchLinear",
    "PitchLinearCoord",
    "PitchLinearShape",
    "RowMajor",
    "RowMajorBlockLinear",
    "RowMajorInterleaved",
    "RowMajorTensorOpMultiplicandCongruous",
    "RowMajorTensorOpMultiplicandCrosswise",
    "RowMajorVoltaTensorOpMultiplicandBCongruous",
    "RowMajorVoltaTensorOpMultiplicandCongruous",
    "RowMajorVoltaTensorOpMultiplicandCrosswise",
    "TensorCxRSKx",
    "TensorNCHW",
    "TensorNCxHWx",
    "TensorNHWC",
    "TensorOpMultiplicand",
    "TensorOpMultiplicandColumnMajorInterleaved",
    "TensorOpMultiplicandCongruous",
    "TensorOpMultiplicandCrosswise",
    "TensorOpMultiplicandRowMajorInterleaved",
    "VoltaTensorOpMultiplicandBCongruous",
    "VoltaTensorOpMultiplicandCongruous",
    "VoltaTensorOpMultiplicandCrosswise",
]
