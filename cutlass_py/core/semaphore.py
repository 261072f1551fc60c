"""The lock by which blocks take turns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import CPU, device_name
from .elements import int32_t
from .overloads import Named, integer, integer_range
from .pointer import Pointer, as_pointer
from .shared_memory import syncthreads


class Semaphore(metaclass=Named):
    """Makes blocks take turns, by an integer in global memory. Serial split-K orders its slices with it.

    Thread 0 watches the lock, and the rest of its block waits for it at a barrier. Here blocks run one
    after another, so a block that would have to wait gets an error instead.
    """

    lock: Pointer | None
    """The ``int32_t`` that says whose turn it is."""
    wait_thread: Any
    """For each thread, whether it is one that watches and writes the lock."""
    state: Any
    """For each thread, what it last read from the lock; -1 until then."""

    def __init__(self, lock: Any, thread_id: Any) -> None:
        """A block's view of `lock`. Thread 0 watches it, and so does a thread with a negative id."""
        ids = np.asarray(thread_id)
        if ids.dtype.kind not in "iu" or ids.ndim > 1:
            raise TypeError(f"thread_id must be an integer or a 1-D array of them, not {thread_id!r}")
        self.lock = as_pointer(lock, int32_t, "lock")
        if self.lock is not None and (device := self.lock._memory.device) != CPU:
            raise TypeError(f"lock must be a NumPy array, but is on {device_name(device)}")
        self.wait_thread = _plain(ids <= 0)
        self.state = _plain(np.full(ids.shape, -1))

    def fetch(self) -> None:
        """Read the lock into `state`. A kernel does so early, to hide the time that the load takes."""
        self._read(True)

    def get_state(self) -> Any:
        """What each thread last read from the lock."""
        return self.state

    def wait(self, status: int = 0) -> None:
        """Go on once the lock holds `status`, and then pass a barrier."""
        is_waiting = self.wait_thread & (self.state != integer(status, "status"))
        if np.any(is_waiting):
            if (found := self._lock()[0]) != status:
                raise RuntimeError(
                    f"deadlock: the block waits for the lock to hold {status}, but it holds {found}; "
                    f"blocks run one after another, so the one that releases {status} must run first"
                )
            self._read(is_waiting)
        syncthreads()

    def release(self, status: int = 0) -> None:
        """Pass a barrier, and then write `status` to the lock, which gives another block its turn."""
        if integer(status, "status") not in integer_range(int32_t):
            raise OverflowError(f"status is {status}, which does not fit in int32_t")
        syncthreads()
        if np.any(self.wait_thread):
            self._lock()[0] = status

    def _read(self, threads: Any) -> None:
        self.state = _plain(np.where(threads, self._lock()[0], self.state))

    def _lock(self) -> Pointer:
        if self.lock is None:
            raise ValueError("the semaphore's lock is null")
        return self.lock


def _plain(values: Any) -> Any:
    """One thread's value as Python's own, and many threads' as they are."""
    return values if values.ndim else values.item()
