"""Temporary memory for the work that one call puts on a stream.

A pool's memory can go back at once, since the pool reuses it only for later work on that stream. But a graph
replays after that, so under capture the memory must be the graph's.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

from ....core.arrays import LibraryName
from ....core.elements import uint8_t
from ...arrays import libraries
from . import driver


def take(size: int, library: LibraryName, device: int, stream: int) -> tuple[Any, int]:
    """An array, or None if a graph allocates the memory, and the address. Both go to `give_back` afterwards.

    The device's context must be current.
    """
    # Stream 0 cannot be captured, and asking takes a microsecond.
    is_captured = stream and int(driver.call("cuStreamIsCapturing", stream))
    if is_captured and not (library == "torch" and _has_pool(_capture_id(stream), device, stream)):
        return None, int(driver.call("cuMemAllocAsync", size, stream))
    return libraries.empty(library, device, (size,), uint8_t, stream)


def give_back(array: Any, address: int, stream: int) -> None:
    if array is None:
        driver.call("cuMemFreeAsync", address, stream)


@contextlib.contextmanager
def borrowed(size: int, library: LibraryName, device: int, stream: int | None) -> Iterator[int]:
    """`take` and `give_back`, in any context and by default on the current stream."""
    stream = libraries.current_stream(library, device) if stream is None else stream
    with driver.on_device(device):
        array, address = take(size, library, device, stream)
        try:
            yield address
        finally:
            give_back(array, address, stream)


def _capture_id(stream: int) -> int:
    status, _, capture, *_ = driver.api().cuStreamGetCaptureInfo(stream)
    driver.check(status, "cuStreamGetCaptureInfo")
    return int(capture)


@functools.lru_cache(maxsize=16)
def _has_pool(capture: int, device: int, stream: int) -> bool:
    """Whether PyTorch allocates from a pool that it keeps for `capture`, as it does for one that it began."""
    _keep_alive, address = libraries.empty("torch", device, (1,), uint8_t, stream)
    try:
        segments = sys.modules["torch"].cuda.memory_snapshot()
    except RuntimeError:  # Only its default allocator has such pools.
        return False
    return any(any(x["segment_pool_id"]) for x in segments if 0 <= address - x["address"] < x["total_size"])
