"""``cutlass::transform``: how a block's threads share a tile, and move it between memory and registers."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use
from . import thread
from ._thread_maps import (
    PitchLinear2DThreadTileStripminedThreadMap,
    PitchLinearStripminedThreadMap,
    PitchLinearTilePolicyStripminedThreadContiguous,
    PitchLinearTilePolicyStripminedThreadStrided,
)
from ._transposed_thread_maps import (
    TransposePitchLinearThreadMap,
    TransposePitchLinearThreadMap2DThreadTile,
    TransposePitchLinearThreadMapSimt,
)
from ._warp_thread_maps import PitchLinearWarpRakedThreadMap, PitchLinearWarpStripedThreadMap

if TYPE_CHECKING:
    from . import threadblock

_load_on_first_use(globals(), {".": "threadblock"})

__all__ = [
    "PitchLinear2DThreadTileStripminedThreadMap",
    "PitchLinearStripminedThreadMap",
    "PitchLinearTilePolicyStripminedThreadContiguous",
    "PitchLinearTilePolicyStripminedThreadStrided",
    "PitchLinearWarpRakedThreadMap",
    "PitchLinearWarpStripedThreadMap",
    "TransposePitchLinearThreadMap",
    "TransposePitchLinearThreadMap2DThreadTile",
    "TransposePitchLinearThreadMapSimt",
    "thread",
    "threadblock",
]
