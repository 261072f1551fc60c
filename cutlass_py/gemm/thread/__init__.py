"""``cutlass::gemm::thread``: the product that one thread computes in its own registers."""

from ._mma import Mma, MmaGeneric

__all__ = ["Mma", "MmaGeneric"]
