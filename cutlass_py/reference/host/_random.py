"""The C library's ``rand()``, as Linux has it, so that a seed gives the numbers that it does in C++."""

from __future__ import annotations

import functools

import numpy as np

from ...core.arrays import Values

_RAND_MAX = (1 << 31) - 1
_LAG, _SHORT_LAG = 31, 3
_DISCARDED = 310
_BATCH = 4096


def fractions(seed: int, count: int) -> Values:
    """The first `count` values of ``double(rand()) / RAND_MAX`` after ``srand(seed)``."""
    # The generator adds the values 31 and 3 places back, from a start that a multiplicative one gives.
    first = (seed + (1 << 31)) % (1 << 32) - (1 << 31) or 1
    start = [first % (1 << 32), *(first * pow(16807, i, _RAND_MAX) % _RAND_MAX for i in range(1, _LAG))]
    batches = [np.roll(np.array(start, np.uint32), -_SHORT_LAG)]
    for _ in range(0, _DISCARDED + count, _BATCH):
        batches.append(_weights() @ batches[-1][-_LAG:])
    values: Values = (np.concatenate(batches[1:])[_DISCARDED:][:count] >> 1) / _RAND_MAX
    return values


@functools.cache
def _weights() -> Values:
    """Each of a batch of values, as a sum of the 31 before the batch."""
    rows = np.eye(_LAG + _BATCH, _LAG, dtype=np.uint32)
    for i in range(_LAG, len(rows)):
        rows[i] = rows[i - _LAG] + rows[i - _SHORT_LAG]
    return rows[_LAG:]
