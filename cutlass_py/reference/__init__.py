"""What a product should be, computed without any of the back ends' arithmetic."""

from typing import TYPE_CHECKING

from ..core.lazy import load_on_first_use as _load_on_first_use
from ._matmul import matmul

if TYPE_CHECKING:
    from . import host

_load_on_first_use(globals(), {".": "host"})

__all__ = ["host", "matmul"]
