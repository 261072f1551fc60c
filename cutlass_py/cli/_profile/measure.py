"""Runs, verifies and times the kernels of one product."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.status import Status
from ...operators.checks import Refusal
from .._devices import Device, Turn
from .data import Workspace
from .kernels import Call, Contender, Refused
from .options import Options

_WARMUP_ITERATIONS, _PROFILING_ITERATIONS, _PROFILING_MILLISECONDS = 10, 100, 10
_ROUNDS = 4
_PATIENCE_SECONDS = 1.0  # A slow problem gets fewer iterations, unless the user gave a number.


class Result(NamedTuple):
    problem: int
    """Its place in the sweep, from 1."""
    kernel: Contender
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


_Tried = tuple[Result, Sequence[Call]]
"""A result without its time, and the calls to time if it is to have one."""


class Bench(NamedTuple):
    options: Options
    device: Device
    checker: Device
    """Where results are verified."""

    def results(self, problem: int, kernels: Sequence[Contender]) -> Iterator[Result]:
        """One for each of `kernels`, which have one product."""
        if isinstance(kernels[0], Refused):
            yield Result(problem, kernels[0], "not_supported", Status.kErrorNotSupported, kernels[0].reason)
            return
        if self.options.mode == "dry_run":
            yield from (Result(problem, kernel, "not_run") for kernel in kernels)
            return
        workspace = Workspace(kernels[0].product, self.options, self.device, self.checker)
        ready = zip(kernels, self._ready(kernels, workspace), strict=True)
        tried = (self._tried(Result(problem, x, "not_verified"), calls, workspace) for x, calls in ready)
        # A GPU's clock sags under load, so kernels compare only if they take turns, or each has a rest.
        takes_turns = self.device.gpu is not None and not self.options.sleep_duration
        for group in [list(tried)] if takes_turns else ([each] for each in tried):
            yield from self._timed(group)

    def _ready(self, kernels: Sequence[Contender], workspace: Workspace) -> list[list[Call] | Exception]:
        """Each kernel's calls, or what stopped it. Compiling takes longest, so threads share it."""
        compiles = self.device.gpu is not None and self.options.mode == "profile"

        def ready(kernel: Contender) -> list[Call] | Exception:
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

    def _tried(self, result: Result, calls: list[Call] | Exception, workspace: Workspace) -> _Tried:
        try:
            if isinstance(calls, Exception):
                raise calls
            result = self._verified(result, calls, workspace)
        except Refusal as refusal:
            is_invalid = refusal.status is Status.kErrorInvalidProblem
            disposition = "invalid_problem" if is_invalid else "not_supported"
            return result._replace(disposition=disposition, status=refusal.status, reason=str(refusal)), []
        except (RuntimeError, MemoryError) as error:
            return _failed(result, error), []
        is_timed = self.options.profiling_enabled and self.options.mode == "profile" and not result.is_fault
        return result, calls if is_timed else []

    def _verified(self, result: Result, calls: Sequence[Call], workspace: Workspace) -> Result:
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
                disposition, reason = workspace.verdict()
            result = result._replace(disposition=disposition, reason=reason)
        if options.save_workspace in ("always", result.disposition):
            workspace.save(Path(f"{kernel.name}.{result.problem}.npz"))
        return result

    def _timed(self, group: Sequence[_Tried]) -> list[Result]:
        try:
            seconds = iter(self._seconds([calls for _, calls in group if calls]))
        except (RuntimeError, MemoryError) as error:
            return [_failed(result, error) if calls else result for result, calls in group]
        return [result._replace(seconds=next(seconds)) if calls else result for result, calls in group]

    def _seconds(self, contenders: Sequence[Sequence[Call]]) -> list[float]:
        """The mean time of a call of each."""
        if not contenders:
            return []
        warmups, counts = zip(*map(self._iterations, contenders), strict=True)
        order = list(range(len(contenders)))
        schedule = list(enumerate(warmups))
        rounds = _ROUNDS if len(contenders) > 1 else 1
        for lap in range(rounds):
            # Back and forth, so that a steady drift favours none.
            schedule += [(i, (counts[i] + lap) // rounds) for i in (order[::-1] if lap % 2 else order)]
        # They share the copies of the arrays, so each turn starts where the last one stopped.
        firsts = itertools.accumulate((length for _, length in schedule), initial=0)
        turns = [Turn(contenders[i], length, at) for (i, length), at in zip(schedule, firsts, strict=False)]

        time.sleep(self.options.sleep_duration / 1e3)
        times = self.device.seconds(turns, self.options.use_cuda_graphs)
        means = [0.0] * len(contenders)
        for (i, length), seconds in list(zip(schedule, times, strict=True))[len(warmups) :]:
            means[i] += seconds / counts[i] if length else 0
        return means

    def _iterations(self, calls: Sequence[Call]) -> tuple[int, int]:
        """How many calls to warm up with, and how many to time."""
        options = self.options

        def gauge(length: int) -> float:
            return max(self.device.seconds([Turn(calls, length)], options.use_cuda_graphs)[0] / length, 1e-7)

        for call in calls[1:]:
            call()  # The first call on new arrays checks them.
        once, count, warmups = gauge(1), options.profiling_iterations, options.warmup_iterations
        if count == 0 or (count is None and options.profiling_duration is not None):
            milliseconds = options.profiling_duration
            duration = (_PROFILING_MILLISECONDS if milliseconds is None else milliseconds) / 1e3
            if 10 * once < duration:  # One short call is mostly the timer's own cost.
                once = gauge(10)
            count = max(1, options.min_iterations, math.ceil(duration / once))
        affordable = int(_PATIENCE_SECONDS / once)
        warmups = min(_WARMUP_ITERATIONS, affordable // 10) if warmups is None else warmups
        return warmups, count or max(1, min(_PROFILING_ITERATIONS, affordable))


def _failed(result: Result, error: Exception) -> Result:
    return result._replace(disposition="failed", status=Status.kErrorInternal, reason=str(error))
