"""The objects of `Array`: fragments, which are NumPy arrays."""

from __future__ import annotations

import numbers
from typing import Any, ClassVar, Self

import numpy as np

from .elements import ElementType
from .overloads import integer, integer_range


class Registers(np.ndarray[Any, Any]):
    """A NumPy array with `Array`'s methods. Its last axis is the elements, and any other the threads."""

    _type: ClassVar[Any]
    """The `Array` that a user's class derives from."""

    def __new__(cls, x: Any = None, *, threads: int | None = None) -> Self:
        fragment: Self = cls._type(x, threads=threads).view(cls)
        return fragment

    def __init__(self, x: Any = None, *, threads: int | None = None) -> None:
        """Zeros, or a copy of the fragment `x`. With `threads`, there is a row for each of that many.

        An element is one NumPy item, even if its type is narrower than a byte.
        """
        np.asarray(self)[...] = 0 if x is None else x

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # Otherwise a sum or a comparison would be a fragment too.
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __getitem__(self, pos: Any) -> Any:
        """NumPy's indexing: element `pos` of one thread's fragment, or thread `pos` of many threads'."""
        return super().__getitem__(pos)

    def __setitem__(self, pos: Any, value: Any) -> None:
        """NumPy's assignment. ``fragment[..., pos] = x`` writes element `pos` of each thread."""
        super().__setitem__(pos, value)

    def clear(self) -> None:
        """Set every element to zero."""
        super().fill(0)

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        super().fill(value)

    def at(self, pos: int) -> Any:
        """Element number `pos`, of each thread. Write it with ``fragment[..., pos] = x``."""
        if not 0 <= integer(pos, "pos") < self.shape[-1]:
            raise IndexError(f"pos is {pos}, but the fragment has {self.shape[-1]} elements")
        return np.asarray(self)[..., pos].copy()[()]

    def front(self) -> Any:
        """The first element, of each thread."""
        return self.at(0)

    def back(self) -> Any:
        """The last element, of each thread."""
        return self.at(self.shape[-1] - 1)

    def empty(self) -> bool:
        """Whether it has no elements, which is never so of a whole fragment."""
        return not self.shape[-1]

    def max_size(self) -> int:
        """The elements that one thread holds."""
        return int(self.shape[-1])


def as_values(value: Any, element: ElementType, name: str) -> np.ndarray[Any, Any]:
    """The argument `name` as a plain array of `element`. Numbers and lists convert, but arrays do not."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype == element.dtype:
        return np.asarray(value)
    if isinstance(value, list | tuple):
        return np.array([as_values(each, element, name) for each in value], element.dtype)
    number: Any = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, numbers.Number):
        found = f"{type(value).__module__}.{type(value).__name__} of {getattr(value, 'dtype', 'no dtype')}"
        raise TypeError(f"{name} must be a number or a NumPy array of {element}, not {found}")
    if not _holds(element, number):
        raise TypeError(f"{name} is {number}, which {element} cannot hold")
    with np.errstate(over="ignore"):
        return np.array(int(number) if element.is_integer else number, element.dtype)  # type: ignore[call-overload]


def _holds(element: ElementType, number: Any) -> bool:
    """Whether `number` converts with no loss but a float's rounding."""
    if isinstance(number, complex):
        return element.kind == "complex"
    return not element.is_integer or (number % 1 == 0 and int(number) in integer_range(element))
