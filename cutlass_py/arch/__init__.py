"""``cutlass::arch``: the GPU's instructions, and tags for its generations and kinds of arithmetic."""

from typing import TYPE_CHECKING

from ..core.arch import (
    OpClassSimt,
    OpClassTensorOp,
    OpClassWmmaTensorOp,
    OpMultiplyAdd,
    OpMultiplyAddComplex,
    OpMultiplyAddComplexFastF32,
    OpMultiplyAddFastBF16,
    OpMultiplyAddFastF16,
    OpMultiplyAddFastF32,
    OpMultiplyAddGaussianComplex,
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
from ..core.lazy import load_on_first_use as _load_on_first_use
from ..core.wmma import WmmaAccumulator

if TYPE_CHECKING:
    from ._ldsm import ldsm
    from ._mma import Mma
    from ._wmma import Wmma

# Every program imports the tags, but few run an instruction by itself.
_load_on_first_use(globals(), {"._ldsm": "ldsm", "._mma": "Mma", "._wmma": "Wmma"})

__all__ = [
    "Mma",
    "OpClassSimt",
    "OpClassTensorOp",
    "OpClassWmmaTensorOp",
    "OpMultiplyAdd",
    "OpMultiplyAddComplex",
    "OpMultiplyAddComplexFastF32",
    "OpMultiplyAddFastBF16",
    "OpMultiplyAddFastF16",
    "OpMultiplyAddFastF32",
    "OpMultiplyAddGaussianComplex",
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
    "Wmma",
    "WmmaAccumulator",
    "ldsm",
]
