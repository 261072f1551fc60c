"""Templates that have a CUDA twin: a value is its class and its arguments, and can spell itself in C++."""

from __future__ import annotations

import enum
from typing import Any, ClassVar, TypeVar

from .elements import ElementType, element_type
from .overloads import integer
from .pointer import Pointer, as_pointer
from .shapes import GemmShape
from .template import Object, TypeValue, static_assert

_Object = TypeVar("_Object", bound=Object)
_Kind = TypeVar("_Kind")

_CPP_ELEMENTS = {
    "f16": "__half",
    "bf16": "__nv_bfloat16",
    "f32": "float",
    "f64": "double",
    "cf32": "float2",
    "cf64": "double2",
    "s8": "signed char",
    "s16": "short",
    "s32": "int",
    "s64": "long long",
    "u8": "unsigned char",
    "u16": "unsigned short",
    "u32": "unsigned",
    "u64": "unsigned long long",
}


class Instantiation(TypeValue[_Object]):
    """An immutable ``T<A, B>``. ``__init__`` gives `_bind` the arguments, and `_define` the members."""

    _namespace: ClassVar[str] = ""
    """Under ``cutlass_py::`` in ``kernels/``."""
    _arguments: tuple[Any, ...]
    _const: bool
    """Whether its element type argument is const."""

    def _bind(self, *arguments: Any, const: bool = False) -> None:
        self._define(_arguments=arguments, _const=bool(const))

    def _define(self, **members: Any) -> None:
        vars(self).update(members)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is a type, so its {name} cannot change")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and (self._arguments, self._const) == (
            other._arguments,
            other._const,
        )

    def __hash__(self) -> int:
        return hash((type(self), self._arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return _instantiate, (type(self), self._arguments, self._const)

    def __repr__(self) -> str:
        shown = [
            _enumerator(each, ".") if isinstance(each, enum.Enum) else repr(each) for each in self._arguments
        ]
        return f"{type(self).__name__}({', '.join(shown + ['const=True'] * self._const)})"


def _instantiate(template: Any, arguments: tuple[Any, ...], const: bool) -> Any:
    return template(*arguments, const=True) if const else template(*arguments)


def _enumerator(value: enum.Enum, separator: str) -> str:
    owner = type(value).__qualname__.removesuffix(".Kind")
    return separator.join(["v1"] * (owner == "MatrixLayout") + [owner, value.name])


def cpp(value: Any) -> str:
    """How ``kernels/`` spells a type or a constant, inside ``namespace cutlass_py``."""
    if isinstance(value, Instantiation):
        arguments = [
            cpp(each) + " const" * (value._const and isinstance(each, ElementType))
            for each in value._arguments
        ]
        return f"{value._namespace}{type(value).__name__}<{', '.join(arguments)}>"
    if isinstance(value, GemmShape):
        return f"gemm::GemmShape<{value.kM}, {value.kN}, {value.kK}>"
    if isinstance(value, enum.Enum):
        return _enumerator(value, "::")
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, ElementType) and value.short_name in _CPP_ELEMENTS:
        return _CPP_ELEMENTS[value.short_name]
    if getattr(value, "__module__", None) == f"{__package__}.layouts":
        return f"layout::{value.__name__}"
    raise TypeError(f"{value!r} exists only in Python, so it takes NumPy arrays and not GPU arrays")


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
    """An element type that has an address of its own."""
    element = element_type(value)
    static_assert(element.bits >= 8, f"{name} must be at least one byte wide", **{name: element})
    return element


class PointerType(Instantiation[Any]):
    """The type ``T *`` or ``T const *``. Calling it converts an array or a `Pointer` to that type."""

    element: ElementType
    """What it points to."""
    const: bool
    """Whether it cannot write."""

    def __init__(self, element: ElementType, *, const: bool = False) -> None:
        self._bind(element, const=const)
        self._define(element=element, const=bool(const))

    def __call__(self, value: Any = None) -> Pointer | None:
        return as_pointer(value, self.element, "the pointer", const=self.const)

    def __repr__(self) -> str:
        return f"{self.element}{' const' * self.const} *"
