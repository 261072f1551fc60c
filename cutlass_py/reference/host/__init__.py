"""``cutlass::reference::host``: fills, comparisons and a plain product, for tensors in the host's memory."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._compare import TensorContains, TensorEquals, TensorFind, TensorNorm, TensorNotEquals
from ._fill import (
    BlockFillRandomGaussian,
    BlockFillRandomUniform,
    BlockFillSequential,
    TensorCopy,
    TensorFill,
    TensorFillDiagonal,
    TensorFillIdentity,
    TensorFillLinear,
    TensorFillRandomGaussian,
    TensorFillRandomUniform,
    TensorFillSequential,
    TensorUpdateDiagonal,
    TensorUpdateOffDiagonal,
)
from ._gemm import Gemm

_explain_missing_names(globals())

__all__ = [
    "BlockFillRandomGaussian",
    "BlockFillRandomUniform",
    "BlockFillSequential",
    "Gemm",
    "TensorContains",
    "TensorCopy",
    "TensorEquals",
    "TensorFill",
    "TensorFillDiagonal",
    "TensorFillIdentity",
    "TensorFillLinear",
    "TensorFillRandomGaussian",
    "TensorFillRandomUniform",
    "TensorFillSequential",
    "TensorFind",
    "TensorNorm",
    "TensorNotEquals",
    "TensorUpdateDiagonal",
    "TensorUpdateOffDiagonal",
]
