"""``cutlass::epilogue::thread``: what one thread does to its accumulators to make outputs."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._convert import Convert
from ._linear_combination import LinearCombination, LinearCombinationClamp, LinearCombinationRelu
from ._reduction_op import ReductionOpPlus

_explain_missing_names(globals())

__all__ = [
    "Convert",
    "LinearCombination",
    "LinearCombinationClamp",
    "LinearCombinationRelu",
    "ReductionOpPlus",
]
