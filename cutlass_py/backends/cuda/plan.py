"""A GEMM on a GPU: its kernels, loaded and ready."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.arrays import LibraryName
from ...core.elements import uint8_t
from .. import libraries
from ..problem import KernelConfig, Problem
from . import driver, selection, tuning
from .launch import Launch
from .route import Route


class CudaPlan:
    def __init__(self, problem: Problem, device: int, config: KernelConfig | None) -> None:
        gpu = driver.gpu(device)
        if config is None:
            config = tuning.lookup(problem, gpu) or selection.choose(problem, gpu)
        else:
            selection.check(problem, config, gpu)
        self.config, self._device = config, device

        self._launches: list[Launch] = []
        self._scratch_bytes, self._scratch_offsets = 0, []
        if problem.m and problem.n and problem.batch_count:
            route = Route(problem.normalized(), config)
            kernels = route.kernels(gpu)
            driver.load_all([kernel.source for _, kernel in kernels], device)
            self._launches = [Launch(step, kernel, device) for step, kernel in kernels]
            self._scratch_bytes, self._scratch_offsets = route.scratch_bytes, route.scratch_offsets

        self._scalars: Sequence[Any] | None = None
        self._lock = threading.Lock()
        self._context, self._current = driver.context(device), ctypes.c_void_p()
        self._get_current = driver.raw_api().cuCtxGetCurrent
        self._current_pointer = ctypes.byref(self._current)

    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        stream = (
            libraries.current_stream(library, self._device)
            if stream is None
            else libraries.stream_handle(stream)
        )
        with self._lock:
            self._get_current(self._current_pointer)
            if self._current.value == self._context:
                self._enqueue(addresses, scalars, library, stream)
            else:
                with driver.on_device(self._device):
                    self._enqueue(addresses, scalars, library, stream)

    def _enqueue(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: int
    ) -> None:
        if scalars is not self._scalars and self._launches:
            # Only the last kernel applies the epilogue. A plan passes the same tuple every time.
            self._launches[-1].params.set_scalars(scalars)
            self._scalars = scalars if isinstance(scalars, tuple) else None
        if not self._scratch_bytes:
            for launch in self._launches:
                launch(addresses, stream)
            return
        with self._scratch(library, stream) as scratch:
            addresses = [*addresses, *(scratch + offset for offset in self._scratch_offsets)]
            for launch in self._launches:
                launch(addresses, stream)

    @contextlib.contextmanager
    def _scratch(self, library: LibraryName, stream: int) -> Iterator[int]:
        """Memory for the work put on `stream` meanwhile. The pool reuses it only for later work there."""
        if library == "cupy" and int(driver.call("cuStreamIsCapturing", stream)):
            # CuPy's pool knows nothing of graphs, so the graph owns the memory.
            address = driver.call("cuMemAllocAsync", self._scratch_bytes, stream)
            try:
                yield int(address)
            finally:
                driver.call("cuMemFreeAsync", address, stream)
        else:
            _keep_alive, address = libraries.empty(
                library, self._device, (self._scratch_bytes,), uint8_t, stream
            )
            yield address
