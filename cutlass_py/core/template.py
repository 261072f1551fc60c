"""C++ class templates as Python values.

``T<A, B>`` is ``T(A, B)``, a frozen dataclass that derives from :class:`TypeValue` and carries the
typedefs, constants and static methods. Calling that value builds an :class:`Object`, which has the
data members and methods, and shows its type's members too.
"""

from __future__ import annotations

import functools
from typing import Any, ClassVar, Generic, TypeVar

_Object = TypeVar("_Object", bound="Object")


class _ShowsTypeMembers(type):
    """Makes ``Mine.kStages`` work for ``class Mine(T(A, B))``."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{cls.__name__} has no member {name!r}")
        return getattr(cls._type, name)


class Object(metaclass=_ShowsTypeMembers):
    """An object of an instantiated template. ``_type`` is that instantiation."""

    _type: ClassVar[Any]

    def __getattr__(self, name: str) -> Any:
        return getattr(type(self), name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name in dir(self._type) if name[0] != "_")})

    def __reduce__(self) -> tuple[Any, ...]:
        # The class that binds `_type` is made on demand, so pickle cannot find it by name.
        return _blank, (type(self) if self._is_subclassed else self._type,), self.__dict__

    @property
    def _is_subclassed(self) -> bool:
        """Whether this is an object of a user's ``class Mine(T(A, B))``."""
        return "_type" not in vars(type(self))


class TypeValue(Generic[_Object]):
    """An instantiated template. A subclass names the class of its objects as ``_object``."""

    _object: ClassVar[type[Object]] = Object

    def __call__(self, *args: Any, **kwargs: Any) -> _Object:
        return _bound_class(self)(*args, **kwargs)  # type: ignore[return-value]

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type[Object]]:
        return (_bound_class(self),)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Object) and value._type == self


@functools.lru_cache(maxsize=4096)
def _bound_class(instantiation: TypeValue[Any]) -> type[Object]:
    template = type(instantiation)
    members = {"_type": instantiation, "__module__": template.__module__, "__doc__": template.__doc__}
    return _ShowsTypeMembers(template.__name__, (instantiation._object,), members)  # type: ignore[return-value]


def _blank(kind: TypeValue[Any] | type[Object]) -> Object:
    return object.__new__(_bound_class(kind) if isinstance(kind, TypeValue) else kind)


def static_assert(holds: bool, rule: str, **values: object) -> None:
    """Refuse an instantiation that breaks `rule`, naming the values that break it."""
    if not holds:
        found = ", ".join(f"{name} = {value}" for name, value in values.items())
        raise ValueError(f"{rule}, but {found}" if found else rule)
