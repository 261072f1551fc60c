"""Conversions and fused multiply-adds that round once, as a GPU's do."""

from __future__ import annotations

import math
from typing import Any, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..core.elements import ElementType

Array = NDArray[Any]


@np.errstate(over="ignore", invalid="ignore")
def narrowed(value: Array, output: ElementType) -> Array:
    """Real float64 values rounded to the nearest `output`, ties to even. Integers and fp8 saturate."""
    if output.is_integer:
        limits = ml_dtypes.iinfo(output.dtype)
        return np.clip(np.rint(value), float(limits.min), float(limits.max))
    format = ml_dtypes.finfo(output.dtype)
    ulp = np.maximum(np.frexp(value)[1] - 1, format.minexp) - format.nmant
    rounded = np.ldexp(np.rint(np.ldexp(value, -ulp)), ulp)
    beyond = float(format.max) if output.bits == 8 else math.inf
    return cast(Array, np.where(np.abs(rounded) > float(format.max), np.copysign(beyond, rounded), rounded))


def convert(values: Any, element: ElementType) -> Array:
    """`values` as an array of `element`, by the rule of `narrowed`. NaN becomes the integer 0."""
    values = np.asarray(values)
    if values.dtype.kind not in "iuc" and values.dtype != element.dtype:
        values = values.astype(np.float64)
    if values.dtype == element.dtype or (element.bits >= 32 and not element.is_integer):
        return np.asarray(values, element.dtype)
    if not element.is_integer:
        return narrowed(values.astype(np.float64), element).astype(element.dtype)
    limits = np.iinfo(element.dtype)
    values = np.rint(np.nan_to_num(values)) if values.dtype.kind == "f" else values
    # Not a clip, since float64 cannot hold a 64-bit limit.
    inside = np.where(values <= limits.min, element(limits.min), values.astype(element.dtype))
    return np.asarray(np.where(values >= limits.max, element(limits.max), inside))


def with_one_nan(values: Array) -> Array:
    """`values`, with each NaN replaced by the one whose bits are all set but the sign."""
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind == "c":
        return _complex(with_one_nan(values.real), with_one_nan(values.imag))
    bits = np.dtype(f"i{values.itemsize}")
    return np.where(np.isnan(values), bits.type(np.iinfo(bits).max), values.view(bits)).view(values.dtype)


def multiply(x: Array, y: Array) -> Array:
    if x.dtype.kind != "c":
        return np.asarray(x * y)
    return _complex(fma(-x.imag, y.imag, x.real * y.real), fma(x.imag, y.real, x.real * y.imag))


def fma(x: Array, y: Array, z: Array) -> Array:
    """``x * y + z`` of one type, rounded once. Integers wrap, and a complex one is four real ones."""
    if x.dtype.kind == "c":
        real, imaginary = fma(x.real, y.real, z.real), fma(x.real, y.imag, z.imag)
        return _complex(fma(-x.imag, y.imag, real), fma(x.imag, y.real, imaginary))
    if x.dtype == np.float32:
        # The product is exact in float64.
        return _sum_to_odd(x.astype(np.float64) * y.astype(np.float64), z.astype(np.float64)).astype(x.dtype)
    return _fma_float64(x, y, z) if x.dtype == np.float64 else np.asarray(x * y + z)


def _complex(real: Array, imaginary: Array) -> Array:
    # Arithmetic on 1j would spread an infinity from one part to the other.
    return np.stack([real, imaginary], axis=-1).view(f"c{2 * real.itemsize}")[..., 0]


def _two_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what it lost."""
    total = x + y
    part = total - x
    return total, (x - (total - part)) + (y - part)


def _sum_to_odd(x: Array, y: Array) -> Array:
    """The sum, or if that is inexact its neighbour with an odd last bit, which is safe to round again."""
    total, lost = _two_sum(x, y)
    is_inexact = np.abs(lost) > 0
    toward_zero = total.view(np.int64) - (is_inexact & (np.signbit(lost) != np.signbit(total)))
    return np.asarray(toward_zero | is_inexact).view(np.float64)


def _halves(x: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits whose sum is `x`."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _fma_float64(x: Array, y: Array, z: Array) -> Array:
    """Boldo and Melquiond's emulation, on significands, so that nothing in it overflows or underflows."""
    (x, x_exponent), (y, y_exponent), (addend, z_exponent) = np.frexp(x), np.frexp(y), np.frexp(z)
    exponent = x_exponent + y_exponent
    # A term that is far below the other only breaks ties, which it does as well from 200 bits below.
    exponent = np.where(z == 0, exponent, np.maximum(exponent, z_exponent - 200))
    addend = np.ldexp(addend, np.maximum(z_exponent - exponent, -200))

    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    rest = ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low
    head, tail = _two_sum(product, addend)
    tail = _sum_to_odd(tail, rest)
    result = np.ldexp(head + tail, exponent)
    if (np.abs(result) <= 2.0**-1022).any():
        # A subnormal rounds a second time, so a tie that the first rounding made must be undone.
        total, lost = _two_sum(head, tail)
        is_false_tie = (np.abs(np.modf(np.ldexp(total, exponent + 1074))[0]) == 0.5) & (lost != 0)
        result = np.ldexp(np.where(is_false_tie, np.nextafter(total, lost * np.inf), total), exponent)
    return np.asarray(np.where((product != 0) & np.isfinite(head), result, product + z))
