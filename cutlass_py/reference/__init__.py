"""What a product should be, computed without any of the back ends' arithmetic."""

from ._matmul import matmul

__all__ = ["matmul"]
