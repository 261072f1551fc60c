"""Checks of template arguments, and the pointer types that templates define."""

from __future__ import annotations

from typing import Any, TypeVar

from .elements import ElementType, element_type
from .overloads import integer
from .pointer import Pointer, as_pointer
from .template import TypeValue, static_assert
from .template import _instantiate as _instantiate  # Released pickles look for it in this module.

_Kind = TypeVar("_Kind")


def of_kind(value: Any, kind: type[_Kind], name: str) -> _Kind:
    """The template argument `name`, which must be an instance of `kind`."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__qualname__}, not {value!r}")
    return value


def at_least(least: int, **arguments: Any) -> list[int]:
    """Integer template arguments, none of which may be below `least`."""
    values = {name: integer(value, name) for name, value in arguments.items()}
    for name, value in values.items():
        static_assert(value >= least, f"{name} must be at least {least}", **{name: value})
    return list(values.values())


def whole_element(value: Any, name: str) -> ElementType:
    """The template argument `name` as an element type, which must be at least a byte wide."""
    element = element_type(value)
    static_assert(element.bits >= 8, f"{name} must be at least one byte wide", **{name: element})
    return element


class PointerType(TypeValue[Any]):
    """The type ``T *`` or ``T const *``. Calling it converts an array or a `Pointer` to that type."""

    _namespace = ""

    def __init__(self, element: ElementType, *, const: bool = False) -> None:
        self._arguments = (element,)
        self._const = bool(const)
        self.element = element
        """What it points to."""
        self.const = bool(const)
        """Whether it cannot write."""

    def __call__(self, value: Any = None) -> Pointer | None:
        return as_pointer(value, self.element, "the pointer", const=self.const)

    def __repr__(self) -> str:
        return f"{self.element}{' const' * self.const} *"
