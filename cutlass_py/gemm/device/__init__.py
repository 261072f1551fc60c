"""``cutlass::gemm::device``: whole products, launched from the host."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._configuration import DefaultGemmConfiguration
from ._gemm import Gemm, GemmComplex
from ._gemm_batched import GemmBatched
from ._gemm_grouped import GemmGrouped
from ._gemm_splitk_parallel import GemmSplitKParallel
from ._gemm_universal import GemmUniversal

_explain_missing_names(globals())

__all__ = [
    "DefaultGemmConfiguration",
    "Gemm",
    "GemmBatched",
    "GemmComplex",
    "GemmGrouped",
    "GemmSplitKParallel",
    "GemmUniversal",
]
