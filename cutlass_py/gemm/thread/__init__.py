"""``cutlass::gemm::thread``: the product that one thread computes in its own registers."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._mma import Mma, MmaGeneric

_explain_missing_names(globals())

__all__ = ["Mma", "MmaGeneric"]
