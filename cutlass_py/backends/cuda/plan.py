"""A GEMM or a quantization on a GPU: its kernels, loaded and ready."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple

from ...core.arrays import LibraryName
from ...core.elements import ElementType
from ..arrays import libraries
from ..arrays.libraries import stream_getter
from ..expression import Epilogue
from ..problem import KernelConfig, Operand, Problem
from . import tuning
from .common.family import Planner
from .common.gpu import Gpu
from .common.kernel import Kernel, Source
from .planning import selection
from .planning.quantize import BUFFERS, quantizing
from .planning.route import Route
from .planning.step import Scratch
from .runtime import compiler, driver, scratch
from .runtime.launch import Launch

_shortlist_lock = threading.Lock()

# A kernel, its epilogue, and where each of its operands is among the addresses of a run.
_Step = tuple[Kernel, Epilogue, dict[str, int]]


class _Series(NamedTuple):
    """What the plans of one problem share, at any M."""

    planner: Planner
    places: dict[bool, dict[str, int]]
    """By whether the kernel is transposed. Each is filled in when it is first needed."""
    tuning_file: str


class _Launches:
    """Kernels that run in turn, and the scratch memory between them."""

    def __init__(self, steps: Sequence[_Step], memory: Scratch | None, device: int) -> None:
        self._device = device
        self._launches = [Launch(*step, device) for step in steps]
        self._scratch_bytes = memory.bytes if memory else 0
        self._scratch_offsets = [*memory.offsets.values()] if memory else []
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


class CudaPlan(_Launches):
    def __init__(
        self,
        problem: Problem,
        device: int,
        config: KernelConfig | None,
        workspace: int = 0,
        series: _Series | None = None,
    ) -> None:
        gpu = driver.gpu(device)
        is_chosen = config is None
        if config is None:
            series = series or _series(problem, gpu)
            config = tuning.lookup(problem, gpu, series.tuning_file if series else None)
        else:
            selection.check(problem, config, gpu)

        steps: list[_Step] = []
        memory = None
        if config is None and series:
            config, kernel = series.planner(problem.m)
            if config.transposed not in series.places:
                product = Route(problem.normalized(), config).product
                series.places[config.transposed] = product.places(problem.names)
            steps.append((kernel, problem.epilogue, series.places[config.transposed]))
        else:
            config = config or selection.choose(problem, gpu)
            if not problem.is_empty:
                route = Route(problem.normalized(), config, workspace)
                for step, kernel in route.kernels(gpu):
                    steps.append((kernel, step.problem.epilogue, step.places(route.buffers)))
                memory = route.scratch
        self.config, self._series = config, series

        for kernel, _, _ in steps:
            if not driver.is_loaded(kernel.source, device):
                if is_chosen:
                    _load_shortlist(problem, device)
                driver.load_all([each.source for each, _, _ in steps], device)
        super().__init__(steps, memory, device)

    def resized(self, problem: Problem) -> CudaPlan:
        series = self._series if problem.m <= selection.MAX_EXTENT else None
        return CudaPlan(problem, self._device, None, 0, series)


class QuantizePlan(_Launches):
    """Quantizes a batch of `m` by `n` matrices. It runs on the addresses of `x`, `values` and `scale`."""

    def __init__(
        self,
        m: int,
        n: int,
        batch: tuple[int, int],
        x: Operand,
        values: Operand,
        scale: Operand,
        block: tuple[int, int],
        codes: ElementType,
        device: int,
    ) -> None:
        """`values` holds one of `codes` in each byte, and `scale` a float32 for each `block`."""
        memory, gpu = Scratch(0), driver.gpu(device)
        steps = quantizing(m, n, batch, x, values, scale, block, codes, memory)
        buffers = [*BUFFERS, *memory.offsets]
        launches = [(step.kernel(gpu), step.problem.epilogue, step.places(buffers)) for step in steps]
        super().__init__(launches, memory, device)


def kernels_for(problem: Problem, device: int) -> list[Kernel]:
    """The kernels that `problem` will take, and the rest of its shortlist. Nothing is compiled."""
    if problem.is_empty:
        return []
    gpu = driver.gpu(device)
    config = tuning.lookup(problem, gpu) or selection.choose(problem, gpu)
    route = Route(problem.normalized(), config)
    return [*selection.listed_kernels(problem, gpu), *(kernel for _, kernel in route.kernels(gpu))]


def load_kernels(kernels: Iterable[tuple[Source, str, int]]) -> Iterator[int]:
    """Compile and load each source's entry on its device, on all cores. Yields a handle as each is ready."""
    compiler.nvrtc_version()  # Loads NVRTC before the threads can race to.
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for loaded in as_completed([pool.submit(driver.function_handle, *each) for each in kernels]):
            yield loaded.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C should not wait for the rest.


def _series(problem: Problem, gpu: Gpu) -> _Series | None:
    planner = selection.planner(problem, gpu)
    return _Series(planner, {}, str(tuning.path())) if planner else None


def _load_shortlist(problem: Problem, device: int) -> None:
    """A program that needs a second of a shortlist's kernels will need more, so all compile at once."""
    kernels = selection.listed_kernels(problem, driver.gpu(device))
    if any(driver.is_loaded(kernel.source, device) for kernel in kernels):
        with _shortlist_lock:
            driver.load_all([kernel.source for kernel in kernels], device)
            for kernel in kernels:  # The driver loads a module's code only when it is asked for a function.
                driver.function_handle(kernel.source, kernel.entry, device)
