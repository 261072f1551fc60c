"""``cutlass::gemm``: the shapes, traits and operators of matrix products."""

import sys as _sys
from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use
from ..core.named_coords import BatchedGemmCoord, GemmCoord
from ..core.shapes import GemmShape
from . import device, threadblock
from ._modes import GemmUniversalMode, SharedMemoryClearOption
from ._shapes import GemmShapeTranspose, Operand
from ._v1.config import DgemmConfig, GemmDesc, SgemmConfig
from ._v1.epilogue import GemmEpilogue
from ._v1.epilogue_traits import GemmEpilogueTraits, SimplifiedGemmEpilogueTraits
from ._v1.global_iterator import GemmGlobalIteratorCd
from ._v1.global_tile import GemmGlobalTileCdTraits, GemmGlobalTileTraits
from ._v1.linear_scaling import FragmentMultiplyAdd, LinearScaling
from ._v1.operand import GemmMultiplicandTraits, GetExtent
from ._v1.shared_tile import GemmSharedLoadTileATraits, GemmSharedLoadTileBTraits
from ._v1.shared_tile_d import GemmSharedLoadTileDTraits, GemmSharedStoreTileDTraits

if TYPE_CHECKING:
    from . import kernel, thread, warp

# A device operator needs none of the levels below it.
_load_on_first_use(globals(), {".": "kernel thread warp"})

# Released pickles name the modules of `_v1` as `gemm._epilogue`, and so on.
_sys.modules.update(
    {
        name.replace("._v1.", "._"): module
        for name, module in [*_sys.modules.items()]
        if name.startswith(f"{__name__}._v1.")
    }
)

__all__ = [
    "BatchedGemmCoord",
    "DgemmConfig",
    "FragmentMultiplyAdd",
    "GemmCoord",
    "GemmDesc",
    "GemmEpilogue",
    "GemmEpilogueTraits",
    "GemmGlobalIteratorCd",
    "GemmGlobalTileCdTraits",
    "GemmGlobalTileTraits",
    "GemmMultiplicandTraits",
    "GemmShape",
    "GemmShapeTranspose",
    "GemmSharedLoadTileATraits",
    "GemmSharedLoadTileBTraits",
    "GemmSharedLoadTileDTraits",
    "GemmSharedStoreTileDTraits",
    "GemmUniversalMode",
    "GetExtent",
    "LinearScaling",
    "Operand",
    "SgemmConfig",
    "SharedMemoryClearOption",
    "SimplifiedGemmEpilogueTraits",
    "device",
    "kernel",
    "thread",
    "threadblock",
    "warp",
]
