"""``cutlass::epilogue::warp``: how one warp hands over its accumulators."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._fragment_iterators import (
    FragmentIteratorComplexTensorOp,
    FragmentIteratorSimt,
    FragmentIteratorTensorOp,
    FragmentIteratorVoltaTensorOp,
    FragmentIteratorWmmaTensorOp,
)
from ._policies import SimtPolicy, TensorOpPolicy, VoltaTensorOpPolicy
from ._tile_iterator_wmma_tensor_op import TileIteratorWmmaTensorOp, WmmaTensorOpPolicy
from ._tile_iterators import TileIteratorSimt, TileIteratorTensorOp, TileIteratorVoltaTensorOp

_explain_missing_names(globals())

__all__ = [
    "FragmentIteratorComplexTensorOp",
    "FragmentIteratorSimt",
    "FragmentIteratorTensorOp",
    "FragmentIteratorVoltaTensorOp",
    "FragmentIteratorWmmaTensorOp",
    "SimtPolicy",
    "TensorOpPolicy",
    "TileIteratorSimt",
    "TileIteratorTensorOp",
    "TileIteratorVoltaTensorOp",
    "TileIteratorWmmaTensorOp",
    "VoltaTensorOpPolicy",
    "WmmaTensorOpPolicy",
]
