"""``cutlass::layout``: functions from a coordinate to an offset in memory."""

from .core.blocked_layouts import (
    ColumnMajorBlockLinear,
    ColumnMajorInterleaved,
    ContiguousMatrix,
    GeneralMatrix,
    LayoutTranspose,
    Matrix,
    RowMajorBlockLinear,
    RowMajorInterleaved,
)
from .core.layouts import ColumnMajor, PitchLinear, RowMajor
from .core.named_coords import PitchLinearCoord

__all__ = [
    "ColumnMajor",
    "ColumnMajorBlockLinear",
    "ColumnMajorInterleaved",
    "ContiguousMatrix",
    "GeneralMatrix",
    "LayoutTranspose",
    "Matrix",
    "PitchLinear",
    "PitchLinearCoord",
    "RowMajor",
    "RowMajorBlockLinear",
    "RowMajorInterleaved",
]
