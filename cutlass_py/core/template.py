"""C++ class templates as Python values.

``T<A, B>`` is ``T(A, B)``, a :class:`TypeValue` that carries the typedefs, constants and static methods.
Calling that value builds an :class:`Object`, which has the data members and methods, and shows its type's
members too.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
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
        # An object's class is made on demand, so pickle cannot find it by name. Store its type instead.
        return _blank, (type(self) if self._is_subclassed else self._type,), self.__dict__

    @property
    def _is_subclassed(self) -> bool:
        """Whether this is an object of a user's ``class Mine(T(A, B))``."""
        return "_type" not in vars(type(self))


class TypeValue(Generic[_Object]):
    '''An instantiated template: immutable, and equal to another of its class with the same arguments.

    A subclass's ``__init__`` checks the template arguments, lists them in `_arguments`, and assigns the
    members. The site shows the string after each. Once ``__init__`` returns, nothing can be assigned::

        class Tile(TypeValue[Any]):
            """A tile that threads share equally."""

            def __init__(self, Element: Any, Shape: MatrixShape, Threads: int = 32) -> None:
                element, (threads,) = element_type(Element), at_least(1, Threads=Threads)
                self._arguments = element, of_kind(Shape, MatrixShape, "Shape"), threads
                self.kElements = Shape.kCount // threads
                """Elements that one thread holds."""
                self.Fragment = Array(element, self.kElements)
                """The registers that hold them."""

    Use a property for a member that refers back to the type, as ``Params`` does, or that can fail.
    '''

    _object: ClassVar[type[Object]] = Object
    """The class of the objects that calling the type makes."""
    _namespace: ClassVar[str | None] = None
    """The namespace of its CUDA struct, under ``cutlass_py::``. With None, `cpp` refuses to spell it."""
    _arguments: tuple[Any, ...]
    """The arguments of ``__init__``, converted and with defaults filled in. A pickle holds only these."""
    _const = False
    """The keyword ``const``, which stands for a const element type among the arguments."""
    _is_frozen = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls):
            cls.__init__ = _then_freeze(cls.__init__)  # type: ignore[method-assign]

    def __call__(self, *args: Any, **kwargs: Any) -> _Object:
        return _bound_class(self)(*args, **kwargs)  # type: ignore[return-value]

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type[Object]]:
        return (_bound_class(self),)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Object) and value._type == self

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise AttributeError(f"{type(self).__name__} is a type, so its {name} cannot change")
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or (self._arguments == other._arguments and self._const == other._const)

    def __hash__(self) -> int:
        return hash(self._arguments)

    def __repr__(self) -> str:
        shown = [
            enumerator_name(each) if isinstance(each, enum.Enum) else repr(each) for each in self._arguments
        ]
        return f"{type(self).__name__}({', '.join(shown + ['const=True'] * self._const)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _instantiate, (type(self), self._arguments, self._const)

    def __setstate__(self, members: dict[str, Any]) -> None:
        # Released pickles of the 2.x classes hold members, in the order of the template arguments.
        type(self).__init__(self, *members.values())


def _then_freeze(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def freezing(self: TypeValue[Any], /, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        # After `super().__init__`, a subclass may still assign members.
        self.__dict__["_is_frozen"] = type(self).__init__ is freezing

    return freezing


@functools.lru_cache(maxsize=4096)
def _bound_class(instantiation: TypeValue[Any]) -> type[Object]:
    """The class of an instantiation's objects: its `_object`, with `_type` set."""
    template = type(instantiation)
    members = {"_type": instantiation, "__module__": template.__module__, "__doc__": template.__doc__}
    return _ShowsTypeMembers(template.__name__, (instantiation._object,), members)  # type: ignore[return-value]


def _instantiate(template: Any, arguments: tuple[Any, ...], const: bool) -> Any:
    return template(*arguments, const=True) if const else template(*arguments)


def _blank(kind: TypeValue[Any] | type[Object]) -> Object:
    """An object with no data members yet, for pickle to fill in."""
    return object.__new__(_bound_class(kind) if isinstance(kind, TypeValue) else kind)


def enumerator_name(value: enum.Enum) -> str:
    """An enumerator as a user writes it, such as ``GemmOperand.kA``."""
    owner = type(value).__qualname__.removesuffix(".Kind")
    is_v1 = owner == "MatrixLayout" and isinstance(value, int)  # 2.0's is an enum class, and so no int.
    return f"{'v1.' * is_v1}{owner}.{value.name}"


def static_assert(holds: bool, rule: str, **values: object) -> None:
    """Refuse an instantiation that breaks `rule`, naming the values that break it."""
    if not holds:
        found = ", ".join(f"{name} = {value}" for name, value in values.items())
        raise ValueError(f"{rule}, but {found}" if found else rule)
