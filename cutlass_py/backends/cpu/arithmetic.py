"""Conversions and epilogue expressions on NumPy arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ...core.elements import ElementType, uint1b_t
from ...core.rounding import FloatRoundStyle
from ..expression import Epilogue

Values = np.ndarray[Any, Any]

_TO_INTEGER = {
    FloatRoundStyle.round_toward_zero: np.trunc,
    FloatRoundStyle.round_toward_infinity: np.ceil,
    FloatRoundStyle.round_toward_neg_infinity: np.floor,
}


def convert(
    values: Any, element: ElementType, rounding: FloatRoundStyle = FloatRoundStyle.round_to_nearest
) -> Values:
    """`values` as `element`, rounded once. Integers and fp8 saturate, and NaN becomes the integer 0."""
    array = np.asarray(values)
    if array.dtype == element.dtype:
        return array
    if array.dtype == object:  # A Python integer of over 64 bits.
        array = array.astype(np.float64)
    elif array.dtype.kind not in "iufc" or array.dtype.itemsize == 1:
        array = array.astype(np.float32)  # Exact for every narrow type.
    with np.errstate(all="ignore"):
        if element.is_integer:
            return _to_integer(array, element, rounding)
        if element.kind == "complex":
            return array.astype(element.dtype)
        return _to_float(array, element, rounding)


def evaluate(
    epilogue: Epilogue,
    accumulators: Any,
    sources: Sequence[Any],
    scalars: Sequence[Any],
    output: ElementType,
    up: Any = None,
) -> Values:
    """The outputs for `accumulators`, against which `sources` broadcast. A gated product has `up` too."""
    compute, rounding = epilogue.compute, epilogue.rounding

    def apply(op: str, *operands: Values) -> Values:
        function = _FUNCTIONS.get(op) or getattr(np, op)
        return np.asarray(function(*operands)).astype(compute.dtype, copy=False)

    leaves = {"accumulator": [accumulators], "up": [up], "zero": [0], "source": sources, "scalar": scalars}
    with np.errstate(all="ignore"):
        values = epilogue.expression.evaluate(leaves, lambda x: convert(x, compute, rounding), apply)
    return np.broadcast_to(convert(values, output, rounding), np.shape(accumulators))


def _to_integer(array: Values, element: ElementType, rounding: FloatRoundStyle) -> Values:
    low, high = (
        (0, 1)
        if element is uint1b_t
        else (ml_dtypes.iinfo(element.dtype).min, ml_dtypes.iinfo(element.dtype).max)
    )
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        return np.asarray(np.clip(array, max(low, limits.min), min(high, limits.max))).astype(element.dtype)
    whole = _TO_INTEGER.get(rounding, np.rint)(np.nan_to_num(array.astype(np.float64)))
    # As a float64, a 64-bit limit rounds up and out of range.
    inside = np.asarray(np.clip(whole, low, high)).astype(np.uint64 if low == 0 else np.int64)
    return np.where(whole >= float(high), high, inside).astype(element.dtype)


def _to_float(array: Values, element: ElementType, rounding: FloatRoundStyle) -> Values:
    limits = ml_dtypes.finfo(element.dtype)
    largest = float(limits.max)
    if element.bits == 8:
        array = np.asarray(
            np.clip(array if array.itemsize > 2 else array.astype(np.float32), -largest, largest)
        )
    # ml_dtypes narrows by way of float32, which would round a wider value twice.
    if rounding not in _TO_INTEGER and (limits.nmant >= 10 or np.can_cast(array.dtype, np.float32)):
        return array.astype(element.dtype)
    wide = array.astype(np.longdouble if array.dtype.kind in "iu" else np.float64)
    ulp_exponent = np.maximum(np.frexp(wide)[1] - 1, limits.minexp) - limits.nmant
    rounded = np.ldexp(_TO_INTEGER.get(rounding, np.rint)(np.ldexp(wide, -ulp_exponent)), ulp_exponent)
    # A finite value overflows only in a direction that the style rounds toward.
    low = (
        -largest
        if rounding in _TO_INTEGER and rounding != FloatRoundStyle.round_toward_neg_infinity
        else -np.inf
    )
    high = (
        largest if rounding in _TO_INTEGER and rounding != FloatRoundStyle.round_toward_infinity else np.inf
    )
    return (
        np.where(np.isinf(wide), wide, np.clip(rounded, low, high)).astype(np.float64).astype(element.dtype)
    )


def _sigmoid(x: Values) -> Any:
    return 1 / (1 + np.exp(-x))


@functools.cache
def _scaled_erfc(degree: int) -> np.polynomial.Chebyshev:
    """``exp(x^2) erfc(x)`` as a polynomial in ``t = 2 / (2 + x)``, in which it is nearly straight."""
    exact = np.vectorize(lambda t: math.exp((x := 2 / t - 2) * x) * math.erfc(x))
    return np.polynomial.Chebyshev.interpolate(exact, degree, domain=[0.25, 1])


def _tail(x: Values, scale: float) -> Any:
    """``erfc(|x| * scale)``, which NumPy lacks. Beyond 6, where the fit ends, it is under 1e-16."""
    distance = np.abs(x.astype(np.float64)) * scale
    scaled = _scaled_erfc(20 if x.itemsize == 8 else 10)(2 / (2 + np.minimum(distance, 6)))
    return np.exp(-distance * distance) * scaled


def _erf(x: Values) -> Any:
    # Near 0 the tail cancels against 1, and Taylor's series is short.
    series = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)]
    near = x * np.polynomial.polynomial.polyval(np.square(x, dtype=np.float64), series)
    return np.where(np.abs(x) < 1, near, np.copysign(1 - _tail(x, 1), x))


def _gelu(x: Values) -> Any:
    tail = 0.5 * _tail(x, math.sqrt(0.5))
    return x * np.where(x < 0, tail, 1 - tail)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    # As CUTLASS does on a host: two roundings.
    "fma": lambda x, y, z: x * y + z,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "erf": _erf,
    "gelu": _gelu,
    "gelu_tanh": lambda x: x * _sigmoid(2 * math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
}
