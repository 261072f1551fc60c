"""``cutlass::layout``: functions from a coordinate to an offset in memory."""

from .core.layouts import ColumnMajor, PitchLinear, RowMajor
from .core.named_coords import PitchLinearCoord

__all__ = [
    "ColumnMajor",
    "PitchLinear",
    "PitchLinearCoord",
    "RowMajor",
]
