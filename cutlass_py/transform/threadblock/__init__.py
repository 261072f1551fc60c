"""``cutlass::transform::threadblock``: iterators that move a block's tile between memory and registers.

The predicated iterators work on global memory, and stop at a tensor's edges. The regular ones work on
shared memory, where every tile is whole.
"""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._predicated_types import (
    PredicatedTileAccessIterator,
    PredicatedTileAccessIterator2dThreadTile,
    PredicatedTileIterator,
    PredicatedTileIterator2dThreadTile,
)
from ._regular_types import RegularTileAccessIterator, RegularTileIterator, RegularTileIterator2dThreadTile

_explain_missing_names(globals())

__all__ = [
    "PredicatedTileAccessIterator",
    "PredicatedTileAccessIterator2dThreadTile",
    "PredicatedTileIterator",
    "PredicatedTileIterator2dThreadTile",
    "RegularTileAccessIterator",
    "RegularTileIterator",
    "RegularTileIterator2dThreadTile",
]
