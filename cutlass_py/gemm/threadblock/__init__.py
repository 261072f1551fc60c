"""``cutlass::gemm::threadblock``: how the blocks of a grid share a product."""

from ._swizzles import (
    GemmBatchedIdentityThreadblockSwizzle,
    GemmHorizontalThreadblockSwizzle,
    GemmIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
    GemvBatchedStridedThreadblockDefaultSwizzle,
)

__all__ = [
    "GemmBatchedIdentityThreadblockSwizzle",
    "GemmHorizontalThreadblockSwizzle",
    "GemmIdentityThreadblockSwizzle",
    "GemmSplitKHorizontalThreadblockSwizzle",
    "GemmSplitKIdentityThreadblockSwizzle",
    "GemvBatchedStridedThreadblockDefaultSwizzle",
]
