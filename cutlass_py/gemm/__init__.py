"""``cutlass::gemm``: the shapes, traits and operators of matrix products."""

from ..core.named_coords import GemmCoord
from ..core.shapes import GemmShape

__all__ = [
    "GemmCoord",
    "GemmShape",
]
