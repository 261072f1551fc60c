"""``cutlass::gemm::device``: whole products, launched from the host."""

from ._configuration import DefaultGemmConfiguration
from ._gemm_batched import GemmBatched

__all__ = ["DefaultGemmConfiguration", "GemmBatched"]
