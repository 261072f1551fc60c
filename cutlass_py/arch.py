"""``cutlass::arch``: tags for GPU generations and kinds of arithmetic."""

from .core.arch import (
    OpClassSimt,
    OpClassTensorOp,
    OpClassWmmaTensorOp,
    OpMultiplyAdd,
    OpMultiplyAddSaturate,
    OpXorPopc,
    Sm50,
    Sm60,
    Sm61,
    Sm70,
    Sm72,
    Sm75,
    Sm80,
    Sm86,
    Sm89,
    Sm90,
)
from .core.wmma import WmmaAccumulator

__all__ = [
    "OpClassSimt",
    "OpClassTensorOp",
    "OpClassWmmaTensorOp",
    "OpMultiplyAdd",
    "OpMultiplyAddSaturate",
    "OpXorPopc",
    "Sm50",
    "Sm60",
    "Sm61",
    "Sm70",
    "Sm72",
    "Sm75",
    "Sm80",
    "Sm86",
    "Sm89",
    "Sm90",
    "WmmaAccumulator",
]
