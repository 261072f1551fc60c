"""``cutlass::gemm``: the shapes, traits and operators of matrix products."""

from ..core.named_coords import BatchedGemmCoord, GemmCoord
from ..core.shapes import GemmShape
from . import device, threadblock
from ._config import DgemmConfig, GemmDesc, SgemmConfig
from ._epilogue import GemmEpilogue
from ._epilogue_traits import GemmEpilogueTraits, SimplifiedGemmEpilogueTraits
from ._global_iterator import GemmGlobalIteratorCd
from ._global_tile import GemmGlobalTileCdTraits, GemmGlobalTileTraits
from ._linear_scaling import FragmentMultiplyAdd, LinearScaling
from ._operand import GemmMultiplicandTraits, GetExtent
from ._shared_tile import GemmSharedLoadTileATraits, GemmSharedLoadTileBTraits
from ._shared_tile_d import GemmSharedLoadTileDTraits, GemmSharedStoreTileDTraits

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
    "GemmSharedLoadTileATraits",
    "GemmSharedLoadTileBTraits",
    "GemmSharedLoadTileDTraits",
    "GemmSharedStoreTileDTraits",
    "GetExtent",
    "LinearScaling",
    "SgemmConfig",
    "SimplifiedGemmEpilogueTraits",
    "device",
    "threadblock",
]
