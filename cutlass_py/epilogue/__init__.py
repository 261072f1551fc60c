"""``cutlass::epilogue``: from a tile's accumulators to its outputs."""

from . import thread

__all__ = [
    "thread",
]
