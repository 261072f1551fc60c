"""Keeps arrays alive for work on a stream that their library does not know of.

A pool hands freed memory to the next work on its own stream, which does not wait for ours. PyTorch's
``record_stream`` would do for tensors, but CuPy has none, and it faults if the stream is destroyed first.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import queue
import threading
from typing import Any

from ....core.arrays import LibraryName
from ...arrays.libraries import current_stream
from . import driver

_WITHOUT_TIMING = 2
_NOT_READY = 600
_POLL_SECONDS = 0.001


def hold(arrays: Any, library: LibraryName, device: int, stream: int) -> None:
    """Refer to `arrays` until the work now on `stream` is done. A graph's arrays are its owner's to keep."""
    if stream == current_stream(library, device):
        return
    with driver.on_device(device):
        if int(driver.call("cuStreamIsCapturing", stream)):
            return
        event = driver.call("cuEventCreate", _WITHOUT_TIMING)
        driver.call("cuEventRecord", event, stream)
    # Handle 2 is another stream in each thread.
    _held().put(((device, stream, threading.get_ident()), (event, arrays)))


@functools.cache
def _held() -> queue.SimpleQueue[tuple[Any, Any]]:
    held: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
    threading.Thread(target=_release, args=(held,), name="cutlass_py lifetimes", daemon=True).start()
    return held


def _release(held: queue.SimpleQueue[tuple[Any, Any]]) -> None:
    """Polls each stream's oldest event, since waiting for one stream would hold up the others' arrays."""
    api = driver.api()
    # Otherwise asking here would spoil a graph that another thread is capturing.
    api.cuThreadExchangeStreamCaptureMode(api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    pending: dict[Any, collections.deque[tuple[Any, Any]]] = collections.defaultdict(collections.deque)
    while True:
        with contextlib.suppress(queue.Empty):
            stream, entry = held.get(timeout=_POLL_SECONDS if pending else None)
            pending[stream].append(entry)
            del entry
        for stream, entries in list(pending.items()):
            # A fault on the device is reported to the caller's next call, so here it counts as done.
            while entries and api.cuEventQuery(entries[0][0])[0] != _NOT_READY:
                api.cuEventDestroy(entries.popleft()[0])
            if not entries:
                del pending[stream]
