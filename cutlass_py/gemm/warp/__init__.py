"""``cutlass::gemm::warp``: a warp's part of a matrix product, and the iterators that fill its registers."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._accumulators import MmaTensorOpAccumulatorTileIterator, MmaVoltaTensorOpAccumulatorTileIterator
from ._complex import MmaComplexTensorOp
from ._mma import WarpSize
from ._simt import MmaSimt
from ._simt_iterator import MmaSimtPolicy, MmaSimtTileIterator
from ._tensor_op import DefaultMmaTensorOp, MmaTensorOp, MmaTensorOpPolicy, MmaVoltaTensorOp
from ._turing_iterator import MmaTensorOpMultiplicandTileIterator
from ._volta_iterator import MmaVoltaTensorOpMultiplicandTileIterator
from ._wmma import DefaultMmaTensorOpWmma, MmaTensorOpWmma
from ._wmma_iterators import MmaTensorOpWmmaAccumulatorTileIterator, MmaTensorOpWmmaMultiplicandTileIterator

_explain_missing_names(globals())

__all__ = [
    "DefaultMmaTensorOp",
    "DefaultMmaTensorOpWmma",
    "MmaComplexTensorOp",
    "MmaSimt",
    "MmaSimtPolicy",
    "MmaSimtTileIterator",
    "MmaTensorOp",
    "MmaTensorOpAccumulatorTileIterator",
    "MmaTensorOpMultiplicandTileIterator",
    "MmaTensorOpPolicy",
    "MmaTensorOpWmma",
    "MmaTensorOpWmmaAccumulatorTileIterator",
    "MmaTensorOpWmmaMultiplicandTileIterator",
    "MmaVoltaTensorOp",
    "MmaVoltaTensorOpAccumulatorTileIterator",
    "MmaVoltaTensorOpMultiplicandTileIterator",
    "WarpSize",
]
