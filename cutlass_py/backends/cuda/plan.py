"""A GEMM on a GPU: its kernels, loaded and ready."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ...core.arrays import LibraryName
from ..arrays import libraries
from ..arrays.libraries import stream_getter
from ..problem import KernelConfig, Problem
from . import tuning
from .planning import selection
from .planning.route import Route
from .runtime import driver, scratch
from .runtime.launch import Launch

_shortlist_lock = threading.Lock()


class CudaPlan:
    def __init__(
        self, problem: Problem, device: int, config: KernelConfig | None, workspace: int = 0
    ) -> None:
        gpu = driver.gpu(device)
        is_chosen = config is None
        if config is None:
            config = tuning.lookup(problem, gpu) or selection.choose(problem, gpu)
        else:
            selection.check(problem, config, gpu)
        self.config, self._device = config, device

        self._launches: list[Launch] = []
        self._scratch_bytes, self._scratch_offsets = 0, []
        if not problem.is_empty:
            route = Route(problem.normalized(), config, workspace)
            kernels = route.kernels(gpu)
            sources = [kernel.source for _, kernel in kernels]
            if is_chosen and not all(driver.is_loaded(source, device) for source in sources):
                _load_shortlist(problem, device)
            driver.load_all(sources, device)
            for step, kernel in kernels:
                places = {name: route.buffers.index(buffer) for name, buffer in step.buffers.items()}
                self._launches.append(Launch(kernel, step.problem.epilogue, places, device))
            self._scratch_bytes, self._scratch_offsets = (
                route.scratch.bytes,
                [*route.scratch.offsets.values()],
            )

        self._scalars: Sequence[Any] | None = None
        self._lock = threading.Lock()
        self._repeat: Callable[[Sequence[int], int], int] | None = None

    def run(
        self, addresses: Sequence[int], scalars: Sequence[Any], library: LibraryName, stream: Any = None
    ) -> None:
        stream = stream_getter(library)(self._device) if stream is None else libraries.stream_handle(stream)
        with self._lock:
            if scalars is not self._scalars and self._launches:
                # Only the last kernel applies the epilogue. A plan passes the same tuple every time.
                self._launches[-1].set_scalars(scalars)
                self._scalars = scalars if isinstance(scalars, tuple) else None
            # A lone kernel is simply tried: the driver refuses it if another context is current.
            if (repeat := self._repeat) and not repeat(addresses, stream):
                return
            if driver.is_current(self._device):
                self._enqueue(addresses, library, stream)
            else:
                with driver.on_device(self._device):
                    self._enqueue(addresses, library, stream)

    def _enqueue(self, addresses: Sequence[int], library: LibraryName, stream: int) -> None:
        if not self._scratch_bytes:
            for launch in self._launches:
                launch.enqueue(addresses, stream)
            if len(self._launches) == 1 and launch.only_patches:
                self._repeat = launch.attempt
            return

        array, start = scratch.take(self._scratch_bytes, library, self._device, stream)
        try:
            addresses = [*addresses, *[start + offset for offset in self._scratch_offsets]]
            for launch in self._launches:
                launch.enqueue(addresses, stream)
        finally:
            scratch.give_back(array, start, stream)


def _load_shortlist(problem: Problem, device: int) -> None:
    """A program that needs a second of a shortlist's kernels will need more, so all compile at once."""
    sources = selection.shortlist(problem, driver.gpu(device))
    if any(driver.is_loaded(source, device) for source in sources):
        with _shortlist_lock:
            driver.load_all(sources, device)
