"""The device that the command runs on: the GPU if it can be used, else the CPU."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import itertools
import math
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import typer

from ..backends.cuda.common.gpu import Gpu
from ..backends.cuda.runtime import driver, timing
from ..core.arrays import CPU, LibraryName

_CALLS_IN_A_GRAPH = 256


class Turn(NamedTuple):
    """`length` calls in a row, which go round `calls` from the one numbered `first`."""

    calls: Sequence[Callable[[], object]]
    length: int
    first: int = 0

    def take(self) -> None:
        for index in range(self.first, self.first + self.length):
            self.calls[index % len(self.calls)]()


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

    def seconds(self, turns: Sequence[Turn], in_graph: bool) -> list[float]:
        """The time of each turn. They run one after another."""
        times = [time.perf_counter()]
        for turn in turns:
            turn.take()
            times.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(times)]


class CudaDevice(Device):
    library = "cupy"

    def __init__(self, number: int) -> None:
        import cupy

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

    def seconds(self, turns: Sequence[Turn], in_graph: bool) -> list[float]:
        works = [self._captured(turn) if in_graph else turn.take for turn in turns]
        with driver.on_device(self.number):
            return [time / 1e6 for time in timing.microseconds(works, self._stream.ptr)]

    def _captured(self, turn: Turn) -> Callable[[], None]:
        """A function that takes the turn by replaying graphs."""
        graphs = []
        whole, rest = divmod(turn.length, _CALLS_IN_A_GRAPH)
        for length, replays in ((_CALLS_IN_A_GRAPH, whole), (rest, 1)):
            if length and replays:
                self._stream.begin_capture()
                try:
                    turn._replace(length=length).take()
                finally:
                    graph = self._stream.end_capture()
                graph.upload(self._stream)
                graphs.append((graph, replays))

        def replay() -> None:
            for graph, replays in graphs:
                for _ in range(replays):
                    graph.launch(self._stream)

        return replay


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
