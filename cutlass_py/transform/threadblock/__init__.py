"""``cutlass::transform::threadblock``: iterators that move a block's tile between memory and registers.

The predicated iterators work on global memory, and stop at a tensor's edges. The regular ones work on
shared memory, where every tile is whole.
"""

from ._predicated_types import (
    PredicatedTileAccessIterator,
    PredicatedTileAccessIterator2dThreadTile,
    PredicatedTileIterator,
    PredicatedTileIterator2dThreadTile,
)
from ._regular_types import RegularTileAccessIterator, RegularTileIterator, RegularTileIterator2dThreadTile

__all__ = [
    "PredicatedTileAccessIterator",
    "PredicatedTileAccessIterator2dThreadTile",
    "PredicatedTileIterator",
    "PredicatedTileIterator2dThreadTile",
    "RegularTileAccessIterator",
    "RegularTileIterator",
    "RegularTileIterator2dThreadTile",
]
