"""``cutlass::epilogue::thread``: what one thread does to its accumulators to make outputs."""

from ._linear_combination import LinearCombination, LinearCombinationClamp

__all__ = ["LinearCombination", "LinearCombinationClamp"]
