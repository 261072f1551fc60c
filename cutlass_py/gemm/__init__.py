"""``cutlass::gemm``: the shapes, traits and operators of matrix products."""

from ..core.named_coords import GemmCoord
from ..core.shapes import GemmShape
from . import device, threadblock

__all__ = [
    "GemmCoord",
    "GemmShape",
    "device",
    "threadblock",
]
