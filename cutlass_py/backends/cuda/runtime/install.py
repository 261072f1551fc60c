"""Imports the CUDA extras, or says how to get them."""

import importlib
from typing import Any

INSTALL_HINT = 'run pip install ".[cuda13]" in the checkout (".[cuda12]" for a CUDA 12 driver)'


def import_cuda(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"cutlass_py needs {name} to use a GPU: {INSTALL_HINT}") from error
