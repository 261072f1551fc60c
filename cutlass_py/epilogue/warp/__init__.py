"""``cutlass::epilogue::warp``: how one warp hands over its accumulators."""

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
