"""What the classes that a thread owns have in common: ids, fragments, and accesses to memory.

One object acts for one thread or for many. For many, ids and offsets are arrays, and a fragment has a
leading axis of threads.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .arch import ACCESS_BITS
from .arrays import CPU, device_name
from .arrays import Values as Values
from .overloads import Integers, integers
from .pointer import Pointer
from .shared_memory import shared_owner


def thread_ids(value: Any, name: str, count: int) -> Integers:
    """The argument `name`: the id of one thread out of `count`, or a vector of such ids."""
    ids = integers(np.array(value) if isinstance(value, list | tuple | range) and value else value, name)
    if np.ndim(ids) > 1 or np.size(ids) == 0:
        raise ValueError(f"{name} must be an integer or a vector of them, but has the shape {np.shape(ids)}")
    for extreme in (np.min(ids), np.max(ids)):
        if not 0 <= extreme < count:
            raise ValueError(f"{name} must be from 0 to {count - 1}, but is {extreme}")
    return ids


def per_thread(value: Any, name: str, threads: tuple[int, ...]) -> Integers:
    """The argument `name`: one integer, or one for each thread. `threads` is the shape of their ids."""
    values = integers(value, name)
    if not isinstance(values, int) and values.shape != threads:
        raise ValueError(
            f"{name} must be one integer or one a thread, but has the shape {values.shape}, "
            f"and the ids have {threads}"
        )
    return values


def fragment(frag: Any, kind: Any, threads: tuple[int, ...], name: str, *, writes: bool = False) -> Values:
    """The argument `name`: an `Array` of type `kind` for each thread. `threads` is the shape of their ids."""
    if not isinstance(frag, np.ndarray):
        found = f"{type(frag).__module__}.{type(frag).__name__}"
        raise TypeError(
            f"{name} must be a NumPy array, since this class models threads on a CPU, not {found}"
        )
    if frag.dtype != kind.Element.dtype:
        raise TypeError(f"{name} must hold {kind.Element}, not {frag.dtype}")
    if frag.shape != (*threads, kind.kElements):
        raise ValueError(f"{name} must have the shape {(*threads, kind.kElements)}, not {frag.shape}")
    if writes and not frag.flags.writeable:
        raise ValueError(f"{name} is read-only")
    return frag


def zeros(kind: Any, leading: tuple[int, ...]) -> Values:
    """Fragments of the type `kind`, with the `leading` axes of threads or warps."""
    one = kind()
    return np.zeros((*leading, *one.shape), one.dtype)


class Access(NamedTuple):
    """One call of `gather` or `scatter`."""

    pointer: Pointer
    """To the start of the array."""
    stores: bool
    starts: Values
    """Where each access starts in the array, in elements: ``(threads, accesses)``, or one thread's."""
    vector: int
    mask: Values | None
    """Which of the accesses happen, if not all."""


_watched: ContextVar[list[Access] | None] = ContextVar("watched", default=None)


@contextlib.contextmanager
def watching() -> Iterator[list[Access]]:
    """Lists the accesses made within it, in order."""
    accesses: list[Access] = []
    token = _watched.set(accesses)
    try:
        yield accesses
    finally:
        _watched.reset(token)


def overlaps(written: list[Access], read: list[Access]) -> bool:
    """Whether an access of `read` shares memory with one of `written`, without being its counterpart."""
    if not (written and read and np.may_share_memory(written[0].pointer._bytes(), read[0].pointer._bytes())):
        return False
    stores, loads = (np.concatenate([_addresses(access) for access in each]) for each in (written, read))
    loads, stores = loads[(loads >= 0) & (loads != stores)], np.sort(stores[stores >= 0])
    store_bits, load_bits = (each[0].vector * each[0].pointer.element.bits for each in (written, read))
    ended_before = np.searchsorted(stores + store_bits, loads, "right")
    return bool((ended_before < np.searchsorted(stores, loads + load_bits)).any())


def _addresses(access: Access) -> Values:
    """The bit at which each access starts in memory, or -1 if it is left out."""
    bits = access.pointer._bit + access.starts * access.pointer.element.bits
    return np.ravel(bits if access.mask is None else np.where(access.mask, bits, -1))


def gather(
    pointer: Pointer | None,
    offsets: Any,
    *,
    vector: int = 1,
    mask: Any = None,
    into: Values | None = None,
    threads: Values | None = None,
) -> Values:
    """Load `vector` neighbouring elements from each of `offsets`.

    Args:
        pointer: One for all threads, or one for each.
        offsets: Elements from the pointer: ``(accesses,)`` or ``(threads, accesses)``.
        vector: Elements in an access, which must be aligned as a GPU needs for that many.
        mask: Which accesses happen. The others may lie anywhere, and leave `into` as it was, or give zeros.
        into: Filled in place and returned. Its last axis is ``accesses * vector``.
        threads: The thread that each row stands for in a hazard, if not the row's own number.
    """
    access, positions, active = _locate(pointer, offsets, vector, mask, stores=False)
    _note(access, positions, active, threads, None)
    if into is None:
        into = np.zeros(positions.shape, access.pointer.element.dtype)
    if active is None:
        into[...] = access.pointer._read(positions)
    else:
        into[active] = access.pointer._read(positions[active])
    return into


def scatter(
    pointer: Pointer | None,
    offsets: Any,
    values: Values,
    *,
    vector: int = 1,
    mask: Any = None,
    threads: Values | None = None,
) -> None:
    """Store `values` where `gather` would load them from. If an access is refused, none is made."""
    access, positions, active = _locate(pointer, offsets, vector, mask, stores=True)
    if values.shape != positions.shape or values.dtype != access.pointer.element.dtype:
        wanted = f"{positions.shape} {access.pointer.element}"
        raise ValueError(f"the threads store {wanted}, but were given {values.shape} {values.dtype}")
    stored = values.reshape(-1) if active is None else values[active]
    _note(access, positions, active, threads, stored)
    access.pointer._write(positions.reshape(-1) if active is None else positions[active], stored)


def _locate(
    pointer: Pointer | None, offsets: Any, vector: int, mask: Any, stores: bool
) -> tuple[Access, Values, Values | None]:
    """The checked access, the position of each of its elements, and which of those are moved."""
    if pointer is None:
        raise ValueError("the pointer is null")
    if pointer._memory.device != CPU:
        where = device_name(pointer._memory.device)
        raise TypeError(f"this class models threads on a CPU, so it takes NumPy arrays, not one on {where}")
    if stores and not pointer._writable:
        raise ValueError("the array is read-only")

    starts = np.asarray(pointer.offset)[..., None] + offsets
    if mask is not None:
        starts, mask = np.broadcast_arrays(starts, mask)
        mask = None if mask.all() else mask
    alignment = min(vector & -vector, ACCESS_BITS // pointer.element.bits)
    made = starts if mask is None else starts[mask]
    if made.size and (made.min() < 0 or made.max() + vector > pointer._count):
        thread, start = _first((starts < 0) | (starts + vector > pointer._count), starts, mask)
        raise IndexError(
            f"{thread} would reach element {start if start < 0 else start + vector - 1} of an array of "
            f"{pointer._count} {pointer.element}"
        )
    if alignment > 1 and (made % alignment).any():
        thread, start = _first(starts % alignment != 0, starts, mask)
        raise ValueError(
            f"misaligned address: {thread} would access {vector} {pointer.element} at element {start}, "
            f"which is not a multiple of {alignment}"
        )

    positions = (starts[..., None] + np.arange(vector)).reshape(*starts.shape[:-1], -1)
    access = Access(pointer._with(0, pointer.element, pointer._const), stores, starts, vector, mask)
    return access, positions, None if mask is None else mask.repeat(vector, axis=-1)


def _first(wrong: Values, starts: Values, mask: Values | None) -> tuple[str, int]:
    """Who makes the first wrong access, and where it starts."""
    index = tuple(np.argwhere(wrong if mask is None else wrong & mask)[0])
    return f"thread {index[0]}" if len(index) > 1 else "the thread", int(starts[index])


def _note(
    access: Access, positions: Values, active: Values | None, threads: Values | None, values: Values | None
) -> None:
    """Tell whoever is watching, and check an access to shared memory for races."""
    if (watched := _watched.get()) is not None:
        watched.append(access)
    pointer = access.pointer
    owner = shared_owner(pointer.array)
    # An object that acts for one thread need not know which, so only whole blocks and warps are checked.
    if owner is None or owner.hazards is None or positions.ndim == 1:
        return
    first_bit = 8 * (pointer._memory.address - owner.ctypes.data)
    if first_bit or pointer.element.bits != 8 * owner.itemsize:
        positions = (first_bit + positions * pointer.element.bits) // (8 * owner.itemsize)
    rows = np.arange(len(positions), dtype=np.int16) if threads is None else threads
    scalars, by = positions.reshape(-1), rows.repeat(positions[0].size)
    if active is not None:
        scalars, by = scalars[active.reshape(-1)], by[active.reshape(-1)]
    if values is None:
        owner.hazards.load(scalars, by)
    else:
        # Threads that share a byte race even if their own bits agree.
        owner.hazards.store(scalars, by, np.ascontiguousarray(values) if pointer.element.bits >= 8 else None)
