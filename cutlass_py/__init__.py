"""CUTLASS's documented API in Python, on its own CUDA kernels, with a CPU back end."""

import importlib
import os
import re

from . import linalg  # noqa: F401  So that the first product does not wait for an import.

# Each name loads on first use, since CUTLASS's classes take longer to import than all the rest.
_STUB = __spec__.loader.get_data(os.path.join(__path__[0], "__init__.pyi")).decode()
_HOMES = {name: home for home, name in re.findall(r"^from (\S+) import (\w+)", _STUB, re.MULTILINE)}

__all__ = sorted(_HOMES)


def __getattr__(name):
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _HOMES[name] == ".":
        return importlib.import_module(f".{name}", __name__)
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__():
    on_demand = globals().keys() & {"explain", "torch"}
    return sorted({*__all__, *on_demand, *(name for name in globals() if name.startswith("__"))})
