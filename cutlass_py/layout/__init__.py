"""``cutlass::layout``: functions from a coordinate to an offset in memory."""

from ..core.affine_layouts import (
    Affine2Layout_Factory,
    AffineRank2ColumnMajor,
    AffineRank2RowMajor,
    AffineRankN,
)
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
from ..core.layouts import ColumnMajor, NoPermute, PitchLinear, RowMajor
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
    "Affine2Layout_Factory",
    "AffineRank2ColumnMajor",
    "AffineRank2RowMajor",
    "AffineRankN",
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
    "NoPermute",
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
