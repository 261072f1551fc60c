"""The device that the command runs on: the GPU if it can be used, else the CPU."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
import itertools
import math
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import typer

from ..backends.cuda.gpu import Gpu
from ..core.arrays import CPU, LibraryName

Calls = Sequence[Callable[[], object]]

_CALLS_IN_A_GRAPH = 256


class Device:
    """The CPU, and what every device can do."""

    library: LibraryName = "numpy"
    gpu: Gpu | None = None

    def __init__(self) -> None:
        self.arrays: Any = np
        self.host, self.number, self.cache_bytes = self, CPU, 0
        self.name = f"CPU ({platform.machine()}, {os.cpu_count()} cores)"
        self.memory_bytes: float = (
            math.inf if sys.platform == "win32" else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        )

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Send this thread's work to the device."""
        yield

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def download(self, array: Any) -> Any:
        return array

    def wait(self) -> None:
        """Until its work is done."""

    def seconds(self, calls: Calls, warmups: int, count: int, in_graph: bool) -> float:
        """The time of `count` calls in a row, after `warmups` others. `calls` take turns."""
        _take_turns(calls, 0, warmups)
        start = time.perf_counter()
        _take_turns(calls, warmups, count)
        return time.perf_counter() - start


class CudaDevice(Device):
    library = "cupy"

    def __init__(self, number: int) -> None:
        import cupy

        from ..backends.cuda import driver

        if number >= (count := cupy.cuda.runtime.getDeviceCount()):
            raise ValueError(f"there is no GPU {number}; the last is {count - 1}")
        self.arrays, self.host, self.number, self.gpu = cupy, Device(), number, driver.gpu(number)
        self.name, self.cache_bytes = f"{self.gpu.name} (sm_{self.gpu.capability})", self.gpu.l2_bytes
        with cupy.cuda.Device(number) as device:
            self.memory_bytes = device.mem_info[0] + cupy.get_default_memory_pool().free_bytes()
            self._stream = cupy.cuda.Stream()  # The default stream cannot be captured.

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        with self.arrays.cuda.Device(self.number), self._stream:
            yield

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def download(self, array: Any) -> Any:
        return array.get()

    def wait(self) -> None:
        self._stream.synchronize()

    def seconds(self, calls: Calls, warmups: int, count: int, in_graph: bool) -> float:
        cuda = self.arrays.cuda
        start, end = cuda.Event(), cuda.Event()
        warm_up, work = (
            self._captured(calls, *span) if in_graph else functools.partial(_take_turns, calls, *span)
            for span in ((0, warmups), (warmups, count))
        )
        warm_up()
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(cuda.get_elapsed_time(start, end)) / 1e3

    def _captured(self, calls: Calls, first: int, count: int) -> Callable[[], None]:
        """A function that makes those calls by replaying graphs."""
        graphs = []
        whole, rest = divmod(count, _CALLS_IN_A_GRAPH)
        for length, replays in ((_CALLS_IN_A_GRAPH, whole), (rest, 1)):
            if length and replays:
                self._stream.begin_capture()
                try:
                    _take_turns(calls, first, length)
                finally:
                    graph = self._stream.end_capture()
                graph.upload(self._stream)
                graphs.append((graph, replays))

        def replay() -> None:
            for graph, replays in graphs:
                for _ in range(replays):
                    graph.launch(self._stream)

        return replay


def _take_turns(calls: Calls, first: int, count: int) -> None:
    for call in itertools.islice(itertools.cycle(calls), first % len(calls), first % len(calls) + count):
        call()


def find_device(wanted: int | str | None = None) -> Device:
    """That GPU or ``cpu``, or else the best there is. Raises `ValueError` if the GPU cannot be used."""
    version = None if wanted == "cpu" else driver_version()
    if version is None:
        advice = "no GPU was found"
    elif version[0] < 12:
        advice = f"its driver has CUDA {version[0]}.{version[1]}, and 12 or later is needed"
    elif not all(map(_is_installed, ("cupy", "cuda.bindings"))):
        advice = f'to use it, run pip install ".[cuda{min(version[0], 13)}]" in the checkout'
    else:
        return CudaDevice(int(wanted or 0))
    if isinstance(wanted, int):
        raise ValueError(f"GPU {wanted} cannot be used: {advice}")
    if version:
        typer.echo(f"Found a GPU, but running on the CPU: {advice}.", err=True)
    return Device()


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
