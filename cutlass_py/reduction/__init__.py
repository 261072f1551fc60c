"""``cutlass::reduction``: adding up partial sums, such as those of a product whose K was split."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use
from . import kernel, thread

if TYPE_CHECKING:
    from ._batched import BatchedReduction, BatchedReductionTraits
    from ._swizzle import DefaultBlockSwizzle

_load_on_first_use(
    globals(), {"._batched": "BatchedReduction BatchedReductionTraits", "._swizzle": "DefaultBlockSwizzle"}
)

__all__ = ["BatchedReduction", "BatchedReductionTraits", "DefaultBlockSwizzle", "kernel", "thread"]
