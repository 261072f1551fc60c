"""A small neural network that corrects a cost model, where its kernels are too close for it to rank.

A model of a few dozen weights is about 5% off, and so often takes the second or third best. The network reads
the same counts, and scales the estimates of the leaders by at most a fifth. ``nox -s fit`` trains it.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .columns import Column

LIMIT = math.log(1.2)
"""On the logarithm of a correction. It bounds the harm on a problem unlike any that was recorded."""


@dataclasses.dataclass
class Correction:
    path: Path
    """Of the network's arrays, in the order that `logarithms` takes them."""
    leaders: int
    """How many kernels it corrects. Few slower ones were recorded, so it would only guess at them."""

    @functools.cached_property
    def arrays(self) -> list[Column]:
        with np.load(self.path) as file:
            return [array.astype(np.float32) for array in file.values()]

    def __call__(self, counts: tuple[Any, ...], times: Column) -> Column:
        """`times` are `counts` weighed, with one problem's kernels along the last axis."""
        places = times.argsort(kind="stable")[..., : self.leaders]
        if times.ndim > 1:
            places = places + np.arange(0, times.size, times.shape[1])[:, None]
        logs = logarithms(self.arrays, inputs(counts, times, places))
        # The rest stay behind the leaders.
        factors = np.empty_like(times)
        factors[...] = logs.max(-1, keepdims=True, initial=-LIMIT)
        factors.put(places, logs)
        return times * np.exp(factors)


def inputs(counts: tuple[Any, ...], times: Column, places: Column) -> Column:
    """For the kernels at the flat `places`: along a last axis, the estimate and every count, as logs."""
    leaves = _leaves(counts, [times])
    table = np.empty((len(leaves), *times.shape))
    for row, leaf in enumerate(leaves):
        table[row] = leaf
    chosen = table.reshape(len(leaves), times.size).T[places]
    return np.log1p(4 * np.minimum(abs(chosen), 1e30), dtype=np.float32)


def logarithms(arrays: Sequence[Column], x: Column, xp: Any = np) -> Column:
    """Of the corrections for `inputs`. While they are trained, `xp` is JAX's NumPy."""
    mean, spread, *layers = arrays
    x = xp.minimum(xp.maximum((x - mean) / spread, -5), 5)
    for weights, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = xp.maximum(x @ weights + bias, 0)
    x = (x @ layers[-2] + layers[-1])[..., 0]
    return LIMIT * x / xp.hypot(4, x)


def _leaves(record: tuple[Any, ...], found: list[Column]) -> list[Column]:
    for field in record:
        if isinstance(field, tuple):
            _leaves(field, found)
        else:
            found.append(field)
    return found
