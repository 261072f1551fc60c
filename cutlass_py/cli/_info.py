"""``cutlass-py info``."""

from __future__ import annotations

import contextlib
import platform
from importlib import metadata

import typer

from .._version import __version__
from ..backends.cuda.runtime import cache
from ._devices import driver_version, find_device

_PACKAGES = ("numpy", "ml_dtypes", "cupy-cuda12x", "cupy-cuda13x", "cuda-bindings", "cuda-toolkit", "torch")


def info() -> None:
    """Show the versions, the device and the kernel cache."""
    facts = {"cutlass_py": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    if version := driver_version():
        facts["driver"] = f"CUDA {version[0]}.{version[1]}"
    facts["device"] = find_device().name
    sizes = [path.stat().st_size for path in cache.entries()]
    facts["cache"] = f"{cache.folder()} ({len(sizes)} kernels, {sum(sizes) / 1e6:.1f} MB)"
    for name, fact in facts.items():
        typer.echo(f"{name:14} {fact}")
