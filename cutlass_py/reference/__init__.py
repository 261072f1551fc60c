"""What a product should be, computed without any of the back ends' arithmetic."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use

if TYPE_CHECKING:
    from . import host
    from ._matmul import matmul

_load_on_first_use(globals(), {".": "host", "._matmul": "matmul"})

__all__ = ["host", "matmul"]
