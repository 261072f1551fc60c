"""Numbers of any library, as Python numbers."""

from __future__ import annotations

import numbers
from typing import Any

import ml_dtypes
import numpy as np

Scalar = int | float | complex

_ML_SCALARS = (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)


def as_scalar(value: Any) -> Scalar | None:
    """`value` as a Python number, or None if it is not one."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, (numbers.Real, *_ML_SCALARS)):
        return float(value)
    return complex(value) if isinstance(value, numbers.Complex) else None


def as_number(value: Any, name: str, wanted: str = "a number") -> Scalar:
    number = value if type(value) in (int, float) else as_scalar(value)
    if number is None:
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")
    return number
