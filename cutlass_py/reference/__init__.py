"""What a product should be, computed without any of the back ends' arithmetic."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use

if TYPE_CHECKING:
    from ._matmul import matmul

# The tracer imports two of this folder's modules, and every program imports the tracer.
_load_on_first_use(globals(), {"._matmul": "matmul"})

__all__ = ["matmul"]
