"""C++ structs nested in a class template, such as ``Params`` and ``Arguments``."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, TypeVar

from .template import Object, TypeValue


class Struct(Object):
    """Plain data. Assigning to a field converts and copies the value, as it would in C++."""

    _fields: ClassVar[tuple[str, ...]]

    def _converted(self, field: str, value: Any) -> Any:
        """A copy of `value` in the type of `field`."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._fields:
            value = self._converted(name, value)
        elif not self._is_subclassed:
            raise AttributeError(f"{name!r} is not among the fields {', '.join(self._fields)}")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and self._type == other._type and vars(self) == vars(other)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        return other

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in self._fields)
        return f"{type(self).__name__}({fields})"


_Struct = TypeVar("_Struct", bound=Object)


class NestedType(TypeValue[_Struct]):
    """The type of a struct inside the instantiation `_owner`. Name a subclass as C++ names the struct."""

    def __init__(self, _owner: Any) -> None:
        self._arguments, self._owner = (_owner,), _owner

    def __repr__(self) -> str:
        return f"{self._owner}.{type(self).__name__}"

    def _coerce(self, value: Any, name: str) -> _Struct:
        """`coerce`, to this struct."""
        struct: _Struct = coerce(self, value, name)
        return struct


def coerce(kind: Any, value: Any, name: str) -> Any:
    """A copy of the argument `name`, which is a `kind` or a tuple of its constructor's arguments."""
    if isinstance(value, tuple):
        return kind(*value)
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a tuple or a {kind}, not {getattr(value, '_type', value)!r}")
    return copy.copy(value)


class Empty(Struct):
    _fields = ()

    def __init__(self) -> None:
        """There is nothing to set. ``()`` stands for it in an operator's arguments."""


class EmptyParams(NestedType[Empty]):
    """The run-time arguments of an operation that takes none."""

    _object = Empty

    def __repr__(self) -> str:
        return f"{self._owner}.Params"


def object_of(value: Any, kind: Any, name: str, owner: str) -> Any:
    """The argument `name`, which must be an object of `kind`, a type that is nested in the `owner`."""
    if not isinstance(value, kind):
        found = "the type itself" if isinstance(value, type(kind)) else f"this {type(value).__name__}"
        raise TypeError(f"{name} must be this {owner}'s {type(kind).__name__}(), not {found}")
    return value
