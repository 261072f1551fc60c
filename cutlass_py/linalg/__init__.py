"""The short way: products as functions, and a plan that repeats one."""

from ._grouped import grouped_matmul
from ._matmul import matmul
from ._plan import MatmulPlan
from ._quantize import quantize
from ._quantized import Quantized

__all__ = ["MatmulPlan", "Quantized", "grouped_matmul", "matmul", "quantize"]
