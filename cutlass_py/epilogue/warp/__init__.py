"""``cutlass::epilogue::warp``: how one warp hands over its accumulators."""

from ._tile_iterator_wmma_tensor_op import TileIteratorWmmaTensorOp, WmmaTensorOpPolicy

__all__ = ["TileIteratorWmmaTensorOp", "WmmaTensorOpPolicy"]
