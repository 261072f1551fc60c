"""Shared memory that notices a missing barrier."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...backends.twins import Values

_NOBODY = -1


class Hazards:
    """Which threads have touched each scalar since the last barrier.

    NumPy runs all threads in step, so without this record a missing barrier would go unnoticed.
    """

    def __init__(self, count: int) -> None:
        self._writer = np.full(count, _NOBODY)
        self._first_reader = np.full(count, _NOBODY)
        self._last_reader = np.full(count, _NOBODY)

    def barrier(self) -> None:
        for threads in (self._writer, self._first_reader, self._last_reader):
            threads.fill(_NOBODY)

    def load(self, positions: Values) -> None:
        """Thread t reads ``positions[t]``."""
        threads = _owners(positions)
        _check(positions, "loads", self._writer, "stored", "shared_store_fence")
        unread = self._first_reader[positions] == _NOBODY
        # With repeated positions the last assignment wins, so going backwards keeps the first thread.
        self._first_reader[positions[unread][::-1]] = threads[unread][::-1]
        others = self._first_reader[positions] != threads
        self._last_reader[positions[others]] = threads[others]

    def store(self, positions: Values) -> None:
        """Thread t writes ``positions[t]``."""
        for readers in (self._first_reader, self._last_reader):
            _check(positions, "overwrites", readers, "loaded", "shared_load_fence")
        _check(positions, "overwrites", self._writer, "stored", "shared_load_fence")
        threads = self._writer[positions] = _owners(positions)
        for thread, access in np.argwhere(self._writer[positions] != threads)[:1]:
            scalar = positions[thread, access]
            raise RuntimeError(
                f"shared-memory hazard: threads {thread} and {self._writer[scalar]} store scalar {scalar}"
            )


def _owners(positions: Values) -> Values:
    return np.indices(positions.shape)[0]  # type: ignore[no-any-return]


def _check(positions: Values, does: str, earlier: Values, did: str, fence: str) -> None:
    others = earlier[positions]
    for thread, access in np.argwhere((others != _NOBODY) & (others != _owners(positions)))[:1]:
        raise RuntimeError(
            f"shared-memory hazard: thread {thread} {does} scalar {positions[thread, access]}, which thread "
            f"{others[thread, access]} {did} with no barrier since; {fence}() must come between them"
        )


class SharedArray(np.ndarray[Any, Any]):
    """A NumPy array that stands for shared memory. The tile iterators report their accesses to `hazards`."""

    hazards: Hazards | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        # Results of arithmetic are plain arrays, since they are not in shared memory.
        return array[()] if return_scalar else array if array is self else np.asarray(array)
