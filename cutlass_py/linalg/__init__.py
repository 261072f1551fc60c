"""The short way: one function, and a plan that repeats it."""

from ._matmul import matmul
from ._plan import MatmulPlan

__all__ = ["MatmulPlan", "matmul"]
