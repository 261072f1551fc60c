"""What each `Problem.operator` makes of two blocks of factors, rounded as tensor cores round them."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from ..problem import Operator
from .arithmetic import Values

_NARROW_TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}


def product(x: Values, y: Values, operator: Operator) -> Values:
    """``x @ y`` by `operator`, in the factors' own type."""
    if operator == "xor_popc":
        return x @ (1 - y) + (1 - x) @ y  # type: ignore[no-any-return]
    if operator == "gaussian":
        shared = (x.real + x.imag) @ y.real
        sums = np.empty(shared.shape, x.dtype)
        sums.real, sums.imag = shared - x.imag @ (y.real + y.imag), shared + x.real @ (y.imag - y.real)
        return sums
    if operator == "tf32x3":
        big_x, big_y = _tf32(x), _tf32(y)
        small_x, small_y = _tf32(x - big_x, rounds=True), _tf32(y - big_y, rounds=True)
        return small_x @ big_y + big_x @ small_y + big_x @ big_y  # type: ignore[no-any-return]
    if operator == "tf32":
        x, y = _tf32(x), _tf32(y)
    elif operator in _NARROW_TYPES:
        x, y = (each.astype(_NARROW_TYPES[operator]).astype(each.dtype) for each in (x, y))
    return x @ y


def _tf32(values: Values, rounds: bool = False) -> Values:
    """float32 or complex64 `values` without their low 13 bits. If it `rounds`, ties go away from zero."""
    parts = np.ascontiguousarray(values).view(np.float32)
    half_ulp = np.uint32(0x1000) * np.isfinite(parts) if rounds else np.uint32(0)
    return (parts.view(np.uint32) + half_ulp & np.uint32(0xFFFFE000)).view(values.dtype)
