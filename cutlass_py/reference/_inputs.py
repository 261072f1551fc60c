"""What an epilogue function gets for a number among its inputs. Python's ~True is -2, which is true."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np


def function_input(value: Any, number: complex) -> Any:
    """`number` is `value` as a Python number. Booleans are NumPy's, as are comparisons of NumPy's numbers."""
    if isinstance(value, bool | np.bool_):
        return np.bool_(value)
    return _like_numpy(number) if isinstance(value, np.generic) else number


class _Integer(int):
    """Compares as NumPy's integers do, but never wraps, and has negative powers."""


def _like_numpy(value: Any) -> Any:
    kind = {bool: np.bool_, int: _Integer, float: np.float64, complex: np.complex128}.get(type(value))
    return kind(value) if kind else value


def _operate(self: int, name: str, *others: Any) -> Any:
    return _like_numpy(getattr(int, name)(self, *others))


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", *_BINARY, *(f"r{x}" for x in _BINARY)):
    setattr(_Integer, f"__{_name}__", functools.partialmethod(_operate, f"__{_name}__"))
