"""C++ parameter passing: overloads, and conversions that refuse what would not compile."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from .elements import ElementType

Integers: TypeAlias = Any
"""An integer for one thread, or an array of them for many."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Named(type):
    """Makes a class print as its bare name, as it would among C++ template arguments."""

    def __repr__(cls) -> str:
        return cls.__name__


def bind(
    function: str, overloads: Sequence[Sequence[str]], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments by name and in order, for the first of `overloads` that they fill exactly."""
    for names in overloads:
        if len(args) + len(kwargs) == len(names) and kwargs.keys() == set(names[len(args) :]):
            return dict(zip(names, (*args, *(kwargs[name] for name in names[len(args) :])), strict=True))
    forms = " or ".join(f"({', '.join(names)})" for names in overloads)
    given = f"{len(args)} positional arguments" + (f" and {', '.join(kwargs)}" if kwargs else "")
    raise TypeError(f"{function} takes {forms}, but got {given}")


def other_order(
    position: int, is_other: Callable[[Any], bool], *names: str
) -> Callable[[_Function], _Function]:
    """Let a method also take its arguments in the order of another release of CUTLASS.

    If the argument at `position` after ``self`` `is_other`, then it and those that follow are `names`.
    """

    def decorate(method: _Function) -> _Function:
        @functools.wraps(method)
        def in_either_order(self: Any, *args: Any, **kwargs: Any) -> Any:
            if position < len(args) <= position + len(names) and is_other(args[position]):
                return method(
                    self, *args[:position], **dict(zip(names, args[position:], strict=False)), **kwargs
                )
            return method(self, *args, **kwargs)

        return cast("_Function", in_either_order)

    return decorate


def integer(value: Any, name: str) -> int:
    """`value` as a Python integer. A float is refused, not truncated."""
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def integers(value: Any, name: str) -> Integers:
    """`value` as a Python integer, or, if it has one for each thread, as a new array of int64."""
    if isinstance(value, np.ndarray) and value.ndim:
        if value.dtype.kind not in "iu":
            raise TypeError(f"{name} must hold integers, not {value.dtype}")
        return value.astype(np.int64)
    try:
        return operator.index(value)
    except TypeError:
        found = f"a {type(value).__name__}" if hasattr(value, "__len__") else repr(value)
        raise TypeError(
            f"{name} must be an integer, not {found}; for many threads, give a NumPy array"
        ) from None


@functools.cache
def integer_range(element: ElementType) -> range:
    """The values of an integer type."""
    lowest = -(2 ** (element.bits - 1)) if element.kind == "int" else 0
    return range(lowest, lowest + 2**element.bits)


def divide(numerator: Integers, denominator: Integers) -> Integers:
    """C++'s integer division, which truncates toward zero."""
    if not (denominator if type(denominator) is int else np.all(denominator)):
        raise ZeroDivisionError("integer division by zero")
    return abs(numerator) // abs(denominator) * (1 - 2 * ((numerator < 0) != (denominator < 0)))


def truncated_divmod(numerator: int, denominator: int) -> tuple[int, int]:
    """C++'s ``/`` and ``%``."""
    quotient = divide(numerator, denominator)
    return quotient, numerator - quotient * denominator
