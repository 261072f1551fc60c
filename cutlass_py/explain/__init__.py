"""Thread maps, bank conflicts and kernel choices, as text and as figures. None of it needs a GPU."""

from ._banks import Access
from ._explain import explain
from ._explanation import Explanation
from ._instructions import InstructionExplanation
from ._iterators import SectorExplanation
from ._kernels import KernelExplanation
from ._layouts import LayoutExplanation
from ._shared_memory import TileExplanation
from ._thread_maps import LaneExplanation, ThreadMapExplanation

__all__ = [
    "Access",
    "Explanation",
    "InstructionExplanation",
    "KernelExplanation",
    "LaneExplanation",
    "LayoutExplanation",
    "SectorExplanation",
    "ThreadMapExplanation",
    "TileExplanation",
    "explain",
]
