"""``cutlass::epilogue``: from a tile's accumulators to its outputs."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use
from . import thread

if TYPE_CHECKING:
    from . import threadblock, warp
    from ._workspace import EpilogueWorkspace

# A device operator needs only the output operations.
_load_on_first_use(globals(), {".": "threadblock warp", "._workspace": "EpilogueWorkspace"})

__all__ = ["EpilogueWorkspace", "thread", "threadblock", "warp"]
