"""``cutlass::epilogue::thread``: what one thread does to its accumulators to make outputs."""

from ._convert import Convert
from ._linear_combination import LinearCombination, LinearCombinationClamp, LinearCombinationRelu
from ._reduction_op import ReductionOpPlus

__all__ = [
    "Convert",
    "LinearCombination",
    "LinearCombinationClamp",
    "LinearCombinationRelu",
    "ReductionOpPlus",
]
