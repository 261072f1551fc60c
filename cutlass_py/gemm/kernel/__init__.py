"""``cutlass::gemm::kernel``: what one block of a grid does, from global memory to D."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from .._default_grouped import DefaultGemmGrouped
from .._modes import GroupScheduleMode
from ._default_gemm import DefaultGemm, DefaultGemmSplitKParallel
from ._default_gemv import DefaultGemv
from ._gemm import Gemm
from ._gemm_batched import GemmBatched
from ._gemm_splitk_parallel import GemmSplitKParallel

_explain_missing_names(globals())

__all__ = [
    "DefaultGemm",
    "DefaultGemmGrouped",
    "DefaultGemmSplitKParallel",
    "DefaultGemv",
    "Gemm",
    "GemmBatched",
    "GemmSplitKParallel",
    "GroupScheduleMode",
]
