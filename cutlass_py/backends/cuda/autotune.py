"""Times the most promising kernels for a problem, on made-up data of its layout."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...core.arrays import LibraryName
from ...core.elements import uint8_t
from ...core.integers import ceil_div, round_up
from ..arrays import libraries
from ..arrays.memory import Region
from ..cpu.arithmetic import convert
from ..problem import KernelConfig, Operand, Problem
from . import tuning
from .plan import CudaPlan
from .planning import selection
from .runtime import driver, timing

_CANDIDATES = 16
_ROUNDS = 5
_ROUND_MICROSECONDS = 2000
_MOST_REPEATS = 64


def autotune(problem: Problem, device: int, scalars: Sequence[Any], library: LibraryName) -> KernelConfig:
    """The fastest kernel, which is also saved in the tuning file."""
    gpu = driver.gpu(device)
    tuning.read()  # A file that cannot be updated is refused before the work.
    ranking = selection.promising(problem, gpu)[:_CANDIDATES]
    if len(ranking) == 1:
        return ranking[0][1]
    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(lambda entry: CudaPlan(problem, device, entry[1]), ranking))

    stream = libraries.current_stream(library, device)
    repeats = int(min(max(_ROUND_MICROSECONDS / ranking[0][0], 1), _MOST_REPEATS))
    with driver.on_device(device):
        _keep_alive, address_sets = _made_up_data(problem, device, library, stream, repeats)

        def take_turn(plan: CudaPlan) -> None:
            for addresses in address_sets:
                plan.run(addresses, scalars, library, stream)

        works = {plan.config: functools.partial(take_turn, plan) for plan in plans}
        times = timing.in_turns(works, stream, _ROUNDS)
    best = min(times, key=lambda config: statistics.median(times[config]))
    tuning.store(problem, gpu, best)
    return best


def _made_up_data(
    problem: Problem, device: int, library: LibraryName, stream: int, count: int
) -> tuple[list[Any], list[list[int]]]:
    """Arrays to keep alive, and `count` sets of addresses in them, which rotate through twice the L2."""
    operands = list(problem.operands())
    bounds = [
        Region(0, (*problem.batch, *extents), x.strides, x.element.size).bounds()
        for _, x, extents in operands
    ]
    sizes = [round_up(high - low + 32, 256) for low, high in bounds]
    copies = min(count, ceil_div(2 * driver.gpu(device).l2_bytes, sum(sizes)))
    arrays, columns = [], []
    for (_, operand, _), (low, _), size in zip(operands, bounds, sizes, strict=True):
        array, address = libraries.empty(library, device, (copies * size,), uint8_t, stream)
        _fill(address, copies * size, operand, stream)
        arrays.append(array)
        first = address + round_up(-low, 16) + operand.alignment % 16
        columns.append([first + i % copies * size for i in range(count)])
    return arrays, [list(addresses) for addresses in zip(*columns, strict=True)]


def _fill(address: int, size: int, operand: Operand, stream: int) -> None:
    """With random values, since zeros draw less power and so run at a higher clock."""
    values = np.random.default_rng(0).normal(scale=32 if operand.element.is_integer else 1, size=1 << 16)
    pattern = convert(values, operand.element).tobytes()[:size]
    driver.call("cuMemcpyHtoDAsync", address, pattern, len(pattern), stream)
    filled = len(pattern)
    while filled < size:
        driver.call("cuMemcpyDtoDAsync", address + filled, address, min(filled, size - filled), stream)
        filled *= 2
    driver.call("cuStreamSynchronize", stream)
