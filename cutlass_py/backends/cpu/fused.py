"""A fused multiply-add that gives a GPU's bits. NumPy has none."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.elements import ElementType, float64
from .arithmetic import Values, convert


@np.errstate(all="ignore")
def fma(a: Any, b: Values, c: Values, element: ElementType) -> Values:
    """``a * b + c`` of a real type, rounded once. Integers wrap."""
    if element.is_integer:
        return np.asarray(a * b + c)
    if element is float64:
        return np.asarray(np.frompyfunc(_exact_fma, 3, 1)(float(a), b, c), np.float64)

    # The product is exact in float64. Rounding the sum to odd keeps the narrowing from rounding twice.
    product, addend = float(a) * b.astype(np.float64), c.astype(np.float64)
    total = product + addend
    part = total - product
    lost = (product - (total - part)) + (addend - part)
    must_move = np.isfinite(total) & (lost != 0) & (total.view(np.int64) % 2 == 0)
    return convert(np.where(must_move, np.nextafter(total, np.copysign(np.inf, lost)), total), element)


def _exact_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    (a_over, a_under), (b_over, b_under), (c_over, c_under) = (x.as_integer_ratio() for x in (a, b, c))
    over = a_over * b_over * c_under + c_over * a_under * b_under
    try:
        # Python rounds a quotient of integers correctly. Only the sign of a zero is lost in them.
        return over / (a_under * b_under * c_under) if over else a * b + c
    except OverflowError:
        return math.inf if over > 0 else -math.inf
