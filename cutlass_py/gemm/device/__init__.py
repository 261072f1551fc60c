"""``cutlass::gemm::device``: whole products, launched from the host."""

from ._configuration import DefaultGemmConfiguration
from ._gemm import Gemm, GemmComplex
from ._gemm_batched import GemmBatched
from ._gemm_splitk_parallel import GemmSplitKParallel

__all__ = ["DefaultGemmConfiguration", "Gemm", "GemmBatched", "GemmComplex", "GemmSplitKParallel"]
