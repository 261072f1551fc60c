"""``x * y + c`` with one rounding, which NumPy lacks.

The reference's `fma` is exact for all values, but slow. A shorter computation gives the same bits unless
it lands on a tie or underflows, so `fma` only sees the arrays in which it does.
"""

from __future__ import annotations

import numpy as np

from ..core.arrays import Values
from ..reference._rounding import _halves, _two_sum, fma

BELOW_FLOAT32 = (1 << 29) - 1
"""The fraction bits that float64 has and float32 lacks."""


def fused(x: Values, y: Values, c: Values) -> Values:
    """In the type of `c`. If that is complex, either factor may be real."""
    if c.dtype.kind != "c":
        return _BY_SIZE[c.itemsize](x, y, c)
    x, y = (x, y) if x.dtype.kind == "c" else (y, x)
    x_real, x_imag, y_real = (each.astype(c.real.dtype) for each in (x.real, x.imag, y.real))
    real, imag = fused(x_real, y_real, c.real), fused(x_imag, y_real, c.imag)
    if y.dtype.kind == "c":
        y_imag = y.imag.astype(c.real.dtype)
        real, imag = fused(-x_imag, y_imag, real), fused(x_real, y_imag, imag)
    total = real.astype(c.dtype)
    total.imag = imag
    return total


def _half(x: Values, y: Values, c: Values) -> Values:
    # Whatever float64 loses of this sum is too small to move it onto a tie of two halves.
    return np.asarray(x.astype(np.float64) * y + c).astype(np.float16)


def _single(x: Values, y: Values, c: Values) -> Values:
    wide = x.astype(np.float64) * y + c
    is_tie = wide.view(np.int64) & BELOW_FLOAT32 == 1 << 28
    is_subnormal = (abs(wide) < 2.0**-126) & (wide != 0)
    return fma(x, y, c) if (is_tie | is_subnormal).any() else wide.astype(np.float32)


def _double(x: Values, y: Values, c: Values) -> Values:
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    rest = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
    head, tail = _two_sum(product, c)
    tail += rest
    # The tail is within two ulps of the head, so it makes a tie only if it has very few bits.
    is_tie = (tail.view(np.int64) << 20 == 0) & (rest != 0)
    underflows = (abs(product) < 2.0**-900) & (x != 0) & (y != 0)
    total = head - (0 - tail)  # Unlike adding, this keeps the sign of a zero head.
    return fma(x, y, c) if (is_tie | underflows | ~np.isfinite(total)).any() else total


_BY_SIZE = {2: _half, 4: _single, 8: _double}
