"""Times work on a GPU. Its clock sags under load, so contenders compare only if they take turns."""

from __future__ import annotations

import contextlib
import itertools
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from . import driver

Work = Callable[[], object]
_Name = TypeVar("_Name", bound=Hashable)


def microseconds(works: Sequence[Work], stream: int, meanwhile: Work = lambda: None) -> list[float]:
    """The time of each of `works`, which queue their kernels on `stream`. The context must be current."""
    with contextlib.ExitStack() as stack:
        events = [driver.call("cuEventCreate", 0) for _ in range(len(works) + 1)]
        for event in events:
            stack.callback(driver.call, "cuEventDestroy", event)
        driver.call("cuEventRecord", events[0], stream)
        # Nothing waits until the end, so the GPU does not idle between them.
        for work, event in zip(works, events[1:], strict=True):
            work()
            driver.call("cuEventRecord", event, stream)
        meanwhile()
        driver.call("cuEventSynchronize", events[-1])
        return [1e3 * driver.call("cuEventElapsedTime", *pair) for pair in itertools.pairwise(events)]


def in_turns(
    works: Mapping[_Name, Work], stream: int, rounds: int, warm_ups: int = 1, meanwhile: Work = lambda: None
) -> dict[_Name, list[float]]:
    """Each one's microseconds in each round, after some rounds that are not counted.

    The order changes from round to round, since each inherits the clock that the one before it left.
    The host runs `meanwhile` once they are all queued.
    """
    shuffler = random.Random(0)
    turns = [name for _ in range(warm_ups + rounds) for name in shuffler.sample([*works], len(works))]
    samples: dict[_Name, list[float]] = {name: [] for name in works}
    queued = [works[name] for name in turns]
    for name, time in zip(turns, microseconds(queued, stream, meanwhile), strict=True):
        samples[name].append(time)
    return {name: times[warm_ups:] for name, times in samples.items()}
