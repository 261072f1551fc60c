"""An epilogue's operations, under NumPy's names, on arrays of the compute type."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._rounding import Array, fma, multiply

_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.where(x <= 0, 0, x),
    "gelu": lambda x: x / 2 * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x * _sigmoid(x),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
}

# Where NumPy has none, rounds in other places, or leaves the sign of a zero to the processor.
_OWN: dict[str, Callable[..., Any]] = {
    "fma": fma,
    "multiply": multiply,
    "square": lambda x: multiply(x, x),
    "maximum": lambda x, y: np.where((x > y) | (x != x), x, y),
    "minimum": lambda x, y: np.where((x < y) | (x != x), x, y),
    "relu": ACTIVATIONS["relu"],
}


def apply(name: str, *operands: Array) -> Array:
    """The operation's result, in the operands' type. A truth is 1 or 0."""
    dtype = operands[0].dtype
    if name in _OWN:
        return np.asarray(_OWN[name](*operands), dtype)
    # Rounding by way of float64 is harmless to + - / and sqrt. A packed copy always takes the same loop.
    wide = np.float64 if dtype.kind == "f" else dtype
    function = _erf if name == "erf" else ACTIVATIONS.get(name) or getattr(np, name)
    return np.asarray(function(*(x.astype(wide, "C") for x in np.broadcast_arrays(*operands))), dtype)
