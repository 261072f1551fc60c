"""``cutlass::epilogue``: from a tile's accumulators to its outputs."""

from . import thread, warp

__all__ = [
    "thread",
    "warp",
]
