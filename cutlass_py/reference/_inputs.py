"""What an epilogue function gets for a number among its inputs.

Python's ``~True`` is -2, which is true, and NumPy refuses ``-True``. These numbers are Python's, except that
their truth values combine as NumPy's do.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np


def function_input(value: Any, number: complex) -> Any:
    """`number` is `value` as a Python number."""
    if isinstance(value, np.generic):
        return _like_numpy(bool(value) if isinstance(value, np.bool_) else number)
    return _Flag(value) if isinstance(value, bool) else number


def is_truth(value: Any) -> bool:
    is_numpys = isinstance(value, np.generic | np.ndarray)
    return bool(value.dtype == bool) if is_numpys else isinstance(value, bool | _Flag)


class _Flag:
    """A truth value that is also 0 or 1. Were it derived from `int`, ``True & flag`` would not ask it."""

    __class__ = int  # type: ignore[assignment]

    def __init__(self, value: Any) -> None:
        self.real = int(value)

    def __index__(self) -> int:
        return self.real

    def __bool__(self) -> bool:
        return bool(self.real)

    def __hash__(self) -> int:
        return self.real

    def __invert__(self) -> _Flag:
        return type(self)(not self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(bool(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # NumPy would take the exponential of a boolean in float16.
        kind = np.bool_ if f"{'?' * ufunc.nin}->?" in ufunc.types else int
        plain = (kind(x.real) if isinstance(x, _Flag) else x for x in operands)
        result = getattr(ufunc, method)(*plain, **options)
        return _NumPyFlag(result) if isinstance(result, np.bool_) else result


class _NumPyFlag(_Flag):
    """Its sum with another truth value is their ``|``. That of two of Python's is a count."""


class _Integer(int):
    """Compares as NumPy's integers do, but never wraps, and has negative powers."""


class _Float(float):
    pass


class _Complex(complex):
    pass


_KINDS: dict[type, type] = {bool: _NumPyFlag, int: _Integer, float: _Float, complex: _Complex}
_BASES: dict[type, type] = {_Flag: int, _NumPyFlag: int, _Integer: int, _Float: float, _Complex: complex}


def _like_numpy(value: Any) -> Any:
    return _KINDS[type(value)](value) if type(value) in _KINDS else value


def _operate(self: Any, name: str, is_reflected: bool, *others: Any) -> Any:
    if any(hasattr(x, "__array_ufunc__") and not isinstance(x, _Flag) for x in others):
        return NotImplemented  # An element has to know a truth value from a number.
    operands = (*others, self) if is_reflected else (self, *others)
    numbers = (int(x) if is_truth(x) else _BASES[type(x)](x) if type(x) in _BASES else x for x in operands)
    result = getattr(operator, f"__{name}__")(*numbers)
    is_numpys = any(type(x) not in (_Flag, bool, int, float, complex) for x in operands)
    keeps_truth = name in _LOGICAL or (name == "add" and is_numpys)
    if isinstance(result, bool) or (keeps_truth and all(map(is_truth, operands))):
        return (_NumPyFlag if is_numpys else _Flag)(bool(result))
    return _like_numpy(result) if is_numpys else result


_LOGICAL = ("and", "or", "xor", "mul", "abs")
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
for _kind in _Flag, _Integer, _Float, _Complex:
    for _name in "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", *_BINARY:
        setattr(_kind, f"__{_name}__", functools.partialmethod(_operate, _name, False))
    for _name in _BINARY:
        setattr(_kind, f"__r{_name}__", functools.partialmethod(_operate, _name, True))
