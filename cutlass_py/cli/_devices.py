"""The device that the command runs on: the GPU if it can be used, else the CPU."""

from __future__ import annotations

import ctypes
import importlib.util
import math
import os
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import typer


class Cpu:
    def __init__(self) -> None:
        self.arrays: Any = np
        self.name = f"CPU ({platform.machine()}, {os.cpu_count()} cores)"

    def memory_bytes(self) -> float:
        return (
            math.inf if sys.platform == "win32" else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        )

    def upload(self, array: Any) -> Any:
        """A batch of packed matrices on the device, in the same order."""
        if array.flags.c_contiguous:
            return self.arrays.asarray(array)
        return self.arrays.asarray(array.mT).swapaxes(1, 2)

    def download(self, array: Any) -> Any:
        return array

    def seconds(self, call: Callable[[], object], count: int) -> float:
        """The time of `count` calls in a row."""
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start


class Gpu(Cpu):
    def __init__(self) -> None:
        import cupy

        self.arrays = cupy
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        self.name = f"{card['name'].decode()} (sm_{card['major']}{card['minor']})"

    def memory_bytes(self) -> float:
        # The inputs are made, and the result checked, on the host.
        return min(int(self.arrays.cuda.runtime.memGetInfo()[1]), super().memory_bytes())

    def download(self, array: Any) -> Any:
        return array.get() if array.flags.c_contiguous else array.swapaxes(1, 2).get().mT

    def seconds(self, call: Callable[[], object], count: int) -> float:
        cuda = self.arrays.cuda
        start, end = cuda.Event(), cuda.Event()
        start.record()
        super().seconds(call, count)
        end.record()
        end.synchronize()
        return float(cuda.get_elapsed_time(start, end)) / 1e3


def best_device() -> Cpu:
    """Says what to install if there is a GPU that cannot be used yet."""
    version = driver_version()
    if version is None:
        return Cpu()
    if version[0] < 12:
        advice = f"its driver has CUDA {version[0]}.{version[1]}, and 12 or later is needed"
    elif not all(map(_is_installed, ("cupy", "cuda.bindings"))):
        advice = f'to use it, run pip install ".[cuda{min(version[0], 13)}]" in the checkout'
    else:
        return Gpu()
    typer.echo(f"Found a GPU, but running on the CPU: {advice}.", err=True)
    return Cpu()


def driver_version() -> tuple[int, int] | None:
    """The CUDA version of the driver, if it has a GPU. It is asked directly, since CuPy may be missing."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    count, version = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count)) or not count.value:
        return None
    driver.cuDriverGetVersion(ctypes.pointer(version))
    return version.value // 1000, version.value % 1000 // 10


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent is missing.
        return False
