"""``cutlass::gemm::threadblock``: a block's main loop, and how the blocks of a grid share a product."""

from typing import TYPE_CHECKING

from ...core.lazy import load_on_first_use as _load_on_first_use
from ._swizzles import (
    GemmBatchedIdentityThreadblockSwizzle,
    GemmHorizontalThreadblockSwizzle,
    GemmIdentityThreadblockSwizzle,
    GemmSplitKHorizontalThreadblockSwizzle,
    GemmSplitKIdentityThreadblockSwizzle,
    GemvBatchedStridedThreadblockDefaultSwizzle,
)

if TYPE_CHECKING:
    from ._default_mma import DefaultMma
    from ._default_mma_core import DefaultMmaCore
    from ._gemv import DefaultGemvCore, Gemv
    from ._main_loops import MmaPipelined, MmaSingleStage
    from ._mma_base import MmaBase, MmaPolicy

# A device operator needs only the swizzles.
_load_on_first_use(
    globals(),
    DefaultGemvCore="_gemv",
    DefaultMma="_default_mma",
    DefaultMmaCore="_default_mma_core",
    Gemv="_gemv",
    MmaBase="_mma_base",
    MmaPipelined="_main_loops",
    MmaPolicy="_mma_base",
    MmaSingleStage="_main_loops",
)

__all__ = [
    "DefaultGemvCore",
    "DefaultMma",
    "DefaultMmaCore",
    "GemmBatchedIdentityThreadblockSwizzle",
    "GemmHorizontalThreadblockSwizzle",
    "GemmIdentityThreadblockSwizzle",
    "GemmSplitKHorizontalThreadblockSwizzle",
    "GemmSplitKIdentityThreadblockSwizzle",
    "Gemv",
    "GemvBatchedStridedThreadblockDefaultSwizzle",
    "MmaBase",
    "MmaPipelined",
    "MmaPolicy",
    "MmaSingleStage",
]
