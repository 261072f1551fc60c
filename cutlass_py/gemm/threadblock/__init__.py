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
    ThreadblockSwizzleStreamK,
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
    {
        "._default_mma": "DefaultMma",
        "._default_mma_core": "DefaultMmaCore",
        "._gemv": "DefaultGemvCore Gemv",
        "._main_loops": "MmaPipelined MmaSingleStage",
        "._mma_base": "MmaBase MmaPolicy",
    },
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
    "ThreadblockSwizzleStreamK",
]
