"""The CPU back end: NumPy's BLAS, a block at a time."""

from .plan import CpuPlan

__all__ = ["CpuPlan"]
