"""Shared memory that notices a missing barrier."""

from __future__ import annotations

import copy
import threading
from typing import Any, SupportsIndex

import numpy as np

from .arrays import Values
from .elements import ElementType, uint8_t
from .integers import ceil_div

_NOBODY = -1
_PAGE_BYTES = 4096


class _Block(threading.local):
    """The block that this Python thread is running."""

    def __init__(self) -> None:
        self.phase = object()
        """Stands for the time since the last barrier."""


_block = _Block()


def syncthreads() -> None:
    """``__syncthreads()``: the barrier of the block that the classes model on NumPy arrays.

    All threads run in step, so nothing waits. But if one thread stores to shared memory and another uses
    the same place, with no barrier between them, the access raises a ``RuntimeError`` that names both.
    """
    _block.phase = object()


class Hazards:
    """Which threads have touched each scalar since the last barrier.

    NumPy runs all threads in step, so without this record a missing barrier would go unnoticed.
    """

    _after_stores = _after_loads = "syncthreads"
    """The barriers that an error asks for."""
    _phase: object = None

    def __init__(self, count: int) -> None:
        self._writer = np.full(count, _NOBODY, np.int16)
        self._first_reader = np.full(count, _NOBODY, np.int16)
        self._last_reader = np.full(count, _NOBODY, np.int16)

    def barrier(self) -> None:
        for threads in (self._writer, self._first_reader, self._last_reader):
            threads.fill(_NOBODY)

    def load(self, positions: Values, threads: Values) -> None:
        """Thread ``threads[i]`` reads ``positions[i]``. Both are flat."""
        self._catch_up()
        _check(positions, threads, "loads", self._writer, "stored", self._after_stores)
        unread = self._first_reader[positions] == _NOBODY
        # With repeated positions the last assignment wins, so going backwards keeps the first thread.
        self._first_reader[positions[unread][::-1]] = threads[unread][::-1]
        others = self._first_reader[positions] != threads
        self._last_reader[positions[others]] = threads[others]

    def store(self, positions: Values, threads: Values, values: Values | None = None) -> None:
        """Thread ``threads[i]`` writes ``positions[i]``. Two may write one place if their `values` agree."""
        self._catch_up()
        for readers in (self._first_reader, self._last_reader):
            _check(positions, threads, "overwrites", readers, "loaded", self._after_loads)
        _check(positions, threads, "overwrites", self._writer, "stored", self._after_loads)
        self._writer[positions] = threads
        clashes = self._writer[positions] != threads
        if values is not None and clashes.any():
            bits, last = values.view(f"V{values.itemsize}"), np.empty(len(self._writer), np.intp)
            last[positions] = np.arange(len(positions))
            clashes &= bits[last[positions]] != bits
        if clashes.any():
            thread, scalar = threads[clashes][0], positions[clashes][0]
            raise RuntimeError(
                f"shared-memory hazard: threads {thread} and {self._writer[scalar]} store scalar {scalar}"
            )

    def _catch_up(self) -> None:
        if self._phase is not _block.phase:
            self._phase = _block.phase
            self.barrier()


def _check(positions: Values, threads: Values, does: str, earlier: Values, did: str, fence: str) -> None:
    others = earlier[positions]
    races = (others != _NOBODY) & (others != threads)
    if races.any():
        first = races.argmax()
        raise RuntimeError(
            f"shared-memory hazard: thread {threads[first]} {does} scalar {positions[first]}, which thread "
            f"{others[first]} {did} with no barrier since; {fence}() must come between them"
        )


class SharedArray(np.ndarray[Any, Any]):
    """A NumPy array that stands for shared memory. The tile iterators report their accesses to `hazards`."""

    hazards: Hazards | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        # Results of arithmetic are plain arrays, since they are not in shared memory.
        return array[()] if return_scalar else array if array is self else np.asarray(array)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # NumPy would copy each view apart, and drop the record of hazards.
        if (owner := shared_owner(self)) is None:
            return super().__reduce_ex__(protocol)
        if owner is self:
            return _restore, (np.array(self), self.ctypes.data % _PAGE_BYTES, self.hazards)
        return _view, (owner, self.shape, self.dtype, self.ctypes.data - owner.ctypes.data, self.strides)

    def __deepcopy__(self, memo: dict[int, Any] | None) -> Any:
        if shared_owner(self) is None:
            return super().__deepcopy__(memo)
        make, arguments = self.__reduce_ex__(0)
        return make(*copy.deepcopy(arguments, memo))


def _restore(values: Values, in_page: int, hazards: Hazards) -> SharedArray:
    """Shared memory that holds `values`, and is aligned as the original was."""
    room = bytearray(values.nbytes + _PAGE_BYTES)
    first = (in_page - np.frombuffer(room, np.uint8).ctypes.data) % _PAGE_BYTES
    array = SharedArray(values.shape, values.dtype, room, first)
    array[...], array.hazards = values, hazards
    return array


def _view(owner: SharedArray, shape: Any, dtype: Any, first: int, strides: Any) -> SharedArray:
    return SharedArray(shape, dtype, owner, first, strides)


def shared_array(element: ElementType, count: int) -> SharedArray:
    """Shared memory for `count` elements, all zero. Sub-byte ones are packed into ``uint8``."""
    if element.bits < 8:
        element, count = uint8_t, ceil_div(count * element.bits, 8)
    array = SharedArray(count, element.dtype)
    array.view(np.uint8).fill(0)
    array.hazards = Hazards(count)
    return array


def shared_owner(array: Any) -> SharedArray | None:
    """The shared memory that `array` is, or is a view of."""
    while isinstance(array, np.ndarray):
        if isinstance(array, SharedArray) and array.hazards:
            return array
        array = array.base
    return None
