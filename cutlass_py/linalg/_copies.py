"""Native copies of NumPy arrays that are byte-swapped, or are fields of records."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided


def native_copy(array: Any) -> Any:
    """Elements that share memory in `array`, as in a broadcast or a sliding window, are copied once."""
    native = array.dtype.newbyteorder("=")
    distinct = array[*(slice(None if stride else 1) for stride in array.strides), ...]
    strides = [stride * (extent > 1) for extent, stride in zip(distinct.shape, array.strides, strict=True)]
    # Every element lies on a grid of `count` places, `step` bytes apart.
    step = math.gcd(*strides) or 1
    reaches = [(extent - 1) * stride // step for extent, stride in zip(distinct.shape, strides, strict=True)]
    count = 1 + sum(map(abs, reaches))
    if count < distinct.size:
        lowest = distinct[*(slice(None, None, -1 if stride < 0 else 1) for stride in strides)]
        grid = _strided(lowest, [count], [step]).astype(native)
        first = -sum(reach for reach in reaches if reach < 0)
        return _strided(grid[first:], array.shape, [stride // step * native.itemsize for stride in strides])
    return np.broadcast_to(distinct.astype(native, "C"), array.shape, subok=True)


def _strided(array: Any, shape: Any, strides: list[int]) -> Any:
    # as_strided cannot spell ml_dtypes' types.
    return as_strided(array.view(f"V{array.itemsize}"), shape, strides, subok=True).view(array.dtype)
