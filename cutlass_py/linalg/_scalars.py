"""Numbers of any library, as Python numbers."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ..core.arrays import is_array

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


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_inexact(scalars: Sequence[Scalar]) -> list[Scalar]:
    """An array library would overflow on a large integer."""
    return [float(x) if isinstance(x, int) else x for x in scalars]


def is_array_scale(value: Any, name: str) -> bool:
    """Whether `alpha` or `beta` is for the kernel to read. A 0-d array of NumPy's is simply a number."""
    if value is None or isinstance(value, (int, float, np.ndarray)) or not is_array(value):
        return False
    if shape := tuple(getattr(value, "shape", ())):
        raise TypeError(f"{name} must be a number or a 0-d array, but has shape {shape}")
    return True
