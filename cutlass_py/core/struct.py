"""C++ structs nested in a class template, such as ``Params`` and ``Arguments``."""

from __future__ import annotations

import copy
from dataclasses import dataclass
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


_Struct = TypeVar("_Struct", bound=Struct)


@dataclass(frozen=True, repr=False)
class NestedType(TypeValue[_Struct]):
    """The type of a struct inside the instantiation `_owner`. A subclass bears the struct's C++ name."""

    _owner: Any

    def __repr__(self) -> str:
        return f"{self._owner}.{type(self).__name__}"
