"""Runs, verifies and times the kernels of one product."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.status import Status
from .._devices import Device
from .data import Workspace
from .kernels import Call, Kernel, Refusal, Refused
from .options import Options

_WARMUP_ITERATIONS, _PROFILING_ITERATIONS, _PROFILING_MILLISECONDS = 10, 100, 10
_PATIENCE_SECONDS = 1.0  # A slow problem gets fewer iterations, unless the user gave a number.

_TOO_WIDE = "the error bound is wider than the values; give --epsilon, or a --dist of smaller sums"


class Result(NamedTuple):
    problem: int
    """Its place in the sweep, from 1."""
    kernel: Kernel
    disposition: str
    status: Status = Status.kSuccess
    reason: str | None = None
    seconds: float | None = None

    @property
    def is_refusal(self) -> bool:
        return self.disposition in ("not_supported", "invalid_problem")

    @property
    def is_fault(self) -> bool:
        return self.disposition in ("incorrect", "failed")

    @property
    def gflops(self) -> float:
        return self.kernel.product.flops / self.seconds / 1e9 if self.seconds else 0


class Bench(NamedTuple):
    options: Options
    device: Device
    checker: Device
    """Where results are verified."""

    def results(self, problem: int, kernels: Sequence[Kernel]) -> Iterator[Result]:
        """One for each of `kernels`, which have one product, as soon as it is known."""
        if isinstance(kernels[0], Refused):
            yield Result(problem, kernels[0], "not_supported", Status.kErrorNotSupported, kernels[0].reason)
            return
        if self.options.mode == "dry_run":
            yield from (Result(problem, kernel, "not_run") for kernel in kernels)
            return
        workspace = Workspace(kernels[0].product, self.options, self.device, self.checker)
        for kernel, calls in zip(kernels, self._ready(kernels, workspace), strict=True):
            try:
                if isinstance(calls, Exception):
                    raise calls
                result = self._measure(Result(problem, kernel, "not_verified"), calls, workspace)
            except Refusal as refusal:
                is_invalid = refusal.status is Status.kErrorInvalidProblem
                disposition = "invalid_problem" if is_invalid else "not_supported"
                result = Result(problem, kernel, disposition, refusal.status, str(refusal))
            except (RuntimeError, MemoryError) as error:
                result = Result(problem, kernel, "failed", Status.kErrorInternal, str(error))
            yield result

    def _ready(self, kernels: Sequence[Kernel], workspace: Workspace) -> list[list[Call] | Exception]:
        """Each kernel's calls, or what stopped it. Compiling takes longest, so threads share it."""
        compiles = self.device.gpu is not None and self.options.mode == "profile"

        def ready(kernel: Kernel) -> list[Call] | Exception:
            try:
                with self.device.current():
                    calls = kernel.bind(workspace.copies, self.device)
                    if compiles:
                        calls[0]()
                    return calls
            except (Refusal, RuntimeError, MemoryError) as error:
                return error

        if not compiles:
            return list(map(ready, kernels))
        with ThreadPoolExecutor() as pool:
            return list(pool.map(ready, kernels))

    def _measure(self, result: Result, calls: Sequence[Call], workspace: Workspace) -> Result:
        options, kernel = self.options, result.kernel
        if options.mode == "trace":
            calls[0]()
            self.device.wait()
            return result
        workspace.reset_output(holds_c=kernel.provider == "cuBLAS")
        calls[0]()
        self.device.wait()
        if options.verification_enabled and options.initialization_enabled:
            with np.errstate(all="ignore"):
                if mismatch := workspace.mismatch():
                    result = result._replace(disposition="incorrect", reason=mismatch)
                elif workspace.can_tell:
                    result = result._replace(disposition="passed")
                else:
                    result = result._replace(reason=_TOO_WIDE)
        if options.save_workspace in ("always", result.disposition):
            workspace.save(Path(f"{kernel.name}.{result.problem}.npz"))
        if result.is_fault or not options.profiling_enabled:
            return result
        return result._replace(seconds=self._seconds(calls))

    def _seconds(self, calls: Sequence[Call]) -> float:
        options, in_graph = self.options, self.options.use_cuda_graphs
        for call in calls[1:]:
            call()  # The first call on new arrays checks them.
        once = max(self.device.seconds(calls, 0, 1, in_graph), 1e-7)
        count, warmups = options.profiling_iterations, options.warmup_iterations
        if count == 0 or (count is None and options.profiling_duration is not None):
            milliseconds = options.profiling_duration
            duration = (_PROFILING_MILLISECONDS if milliseconds is None else milliseconds) / 1e3
            if 10 * once < duration:  # One short call is mostly the timer's own cost.
                once = max(self.device.seconds(calls, 0, 10, in_graph) / 10, 1e-7)
            count = max(1, options.min_iterations, math.ceil(duration / once))
        affordable = int(_PATIENCE_SECONDS / once)
        count = count or max(1, min(_PROFILING_ITERATIONS, affordable))
        warmups = min(_WARMUP_ITERATIONS, affordable // 10) if warmups is None else warmups
        time.sleep(options.sleep_duration / 1e3)
        return self.device.seconds(calls, warmups, count, in_graph) / count
