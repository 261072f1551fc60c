"""``cutlass::epilogue::threadblock``: how a block's threads write its tile of the output."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._default_epilogues import (
    DefaultEpilogueComplexTensorOp,
    DefaultEpilogueSimt,
    DefaultEpilogueTensorOp,
    DefaultEpilogueVoltaTensorOp,
    DefaultEpilogueWmmaTensorOp,
    DefaultInterleavedEpilogueTensorOp,
)
from ._default_thread_maps import (
    DefaultInterleavedThreadMapTensorOp,
    DefaultThreadMapSimt,
    DefaultThreadMapTensorOp,
    DefaultThreadMapVoltaTensorOp,
    DefaultThreadMapWmmaTensorOp,
)
from ._direct_epilogue import DirectEpilogueTensorOp
from ._epilogue import Epilogue, InterleavedEpilogue
from ._epilogue_base import EpilogueBase
from ._interleaved_tile_iterator import InterleavedPredicatedTileIterator
from ._optimal_thread_map import OutputTileOptimalThreadMap
from ._predicated_tile_iterator import PredicatedTileIterator
from ._shared_load_iterator import SharedLoadIterator
from ._thread_maps import InterleavedOutputTileThreadMap, OutputTileShape, OutputTileThreadMap

_explain_missing_names(globals())

__all__ = [
    "DefaultEpilogueComplexTensorOp",
    "DefaultEpilogueSimt",
    "DefaultEpilogueTensorOp",
    "DefaultEpilogueVoltaTensorOp",
    "DefaultEpilogueWmmaTensorOp",
    "DefaultInterleavedEpilogueTensorOp",
    "DefaultInterleavedThreadMapTensorOp",
    "DefaultThreadMapSimt",
    "DefaultThreadMapTensorOp",
    "DefaultThreadMapVoltaTensorOp",
    "DefaultThreadMapWmmaTensorOp",
    "DirectEpilogueTensorOp",
    "Epilogue",
    "EpilogueBase",
    "InterleavedEpilogue",
    "InterleavedOutputTileThreadMap",
    "InterleavedPredicatedTileIterator",
    "OutputTileOptimalThreadMap",
    "OutputTileShape",
    "OutputTileThreadMap",
    "PredicatedTileIterator",
    "SharedLoadIterator",
]
