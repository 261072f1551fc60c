"""PyTorch's side of the package. Importing it registers the operator ``torch.ops.cutlass_py.matmul``."""

from . import _release  # noqa: F401

# isort: split
from . import _flops, _operator, _recorded  # noqa: F401
from ._accelerate import accelerate
from ._linear import Linear
from ._report import Report

__all__ = ["Linear", "Report", "accelerate"]
