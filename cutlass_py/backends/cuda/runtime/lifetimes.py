"""Keeps arrays alive for work on a stream that their library does not know of.

A pool hands freed memory to the next work on its own stream, which does not wait for ours. PyTorch's
``record_stream`` would do for tensors, but CuPy has none, and it faults if the stream is destroyed first.
"""

from __future__ import annotations

import functools
import queue
import threading
from typing import Any

from ....core.arrays import LibraryName
from ...arrays.libraries import current_stream
from . import driver

_BLOCKING_WITHOUT_TIMING = 3


def hold(arrays: Any, library: LibraryName, device: int, stream: int) -> None:
    """Refer to `arrays` until the work now on `stream` is done. A graph's arrays are its owner's to keep."""
    if stream == current_stream(library, device):
        return
    with driver.on_device(device):
        if int(driver.call("cuStreamIsCapturing", stream)):
            return
        event = driver.call("cuEventCreate", _BLOCKING_WITHOUT_TIMING)
        driver.call("cuEventRecord", event, stream)
    _held().put((event, arrays))


@functools.cache
def _held() -> queue.SimpleQueue[tuple[Any, Any]]:
    held: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
    threading.Thread(target=_release, args=(held,), name="cutlass_py lifetimes", daemon=True).start()
    return held


def _release(held: queue.SimpleQueue[tuple[Any, Any]]) -> None:
    api = driver.api()
    # Otherwise waiting here would spoil a graph that another thread is capturing.
    api.cuThreadExchangeStreamCaptureMode(api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    while True:
        event, arrays = held.get()
        # A fault on the device is reported to the caller's next call, so statuses are ignored here.
        api.cuEventSynchronize(event)
        api.cuEventDestroy(event)
        del arrays
