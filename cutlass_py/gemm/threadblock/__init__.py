"""``cutlass::gemm::threadblock``: how the blocks of a grid share a product."""

from ._swizzles import GemmBatchedIdentityThreadblockSwizzle

__all__ = ["GemmBatchedIdentityThreadblockSwizzle"]
