"""Ways to make one member wrong while its name, kind and signature stay right."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cutlass_py.core.elements import ELEMENT_TYPES, ElementType
from cutlass_py.core.template import TypeValue

from . import binding
from .signatures import LAUNCH_PARAMETERS
from .spec import PACKAGE, Member, explicit_parameters, overload_key

_ABSENT = object()
_DEPTH = 3


def near_miss(value: Any, depth: int = _DEPTH) -> Any:
    """A plausible value that differs from `value`. Objects are changed `depth` levels down."""
    match value:
        case bool() | np.bool_():
            return not value
        case enum.Enum():
            return _next(list(type(value)), value)
        case ElementType():
            return _next(ELEMENT_TYPES, value)
        case None:
            return 1
        case str():
            return value + "x"
        case np.ndarray() | np.generic() | int() | float() | complex():
            return _nudged(value)
        case tuple() | list() if value:
            items = [near_miss(value[0], depth), *value[1:]]
            return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        case type():
            return _sibling(value)
        case _ if depth == 0:
            return object()
        case TypeValue():
            # A copy would instantiate it again, and with it every type that it is built from.
            wrong = object.__new__(type(value))
            vars(wrong).update(vars(value))
        case _:
            wrong = copy.copy(value)
    if wrong is value or not _spoil(wrong, depth - 1):
        return object()
    return wrong


def _next(choices: Any, value: Any) -> Any:
    return choices[(choices.index(value) + 1) % len(choices)]


def _nudged(number: Any) -> Any:
    if not isinstance(number, np.ndarray | np.generic):
        return number + 1
    wrong = np.array(number, order="C")
    if wrong.dtype.kind in "iu":
        wrong += 1  # A flipped bit would flip back in an offset that is read, moved and read again.
    else:
        # Adding 1 would leave a large float, an infinity or a NaN as it was.
        wrong.reshape(-1).view(np.uint8)[:: wrong.itemsize] ^= 1
    return wrong if isinstance(number, np.ndarray) else wrong[()]


def _sibling(kind: type) -> type:
    """Another class of the same family, such as `ColumnMajor` for `RowMajor`; or one that acts wrongly."""
    base = kind.__mro__[1]
    is_family = base.__module__.startswith(PACKAGE) and not hasattr(kind, "_type")
    others = [other for other in base.__subclasses__() if other is not kind] if is_family else []
    return others[0] if others else type(kind.__name__, (), {})


def _state(value: Any) -> dict[str, Any]:
    slots = [name for base in type(value).__mro__ for name in getattr(base, "__slots__", ())]
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(
        value, "__dict__", {}
    )


def _spoil(value: Any, depth: int = _DEPTH) -> bool:
    """Change each field of an object in place, past any check. False if it has none."""
    state = _state(value)
    if dataclasses.is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for name, field in state.items():
        object.__setattr__(value, name, near_miss(field, depth))
    return bool(state)


def corrupt(member: Member) -> None:
    """Make `member` wrong for the rest of this process."""
    if member.kind == "enumerator":
        binding.lookup(member)._value_ += 100
    elif member.declaration.parameters is None:
        _corrupt_data(member)
    else:
        _corrupt_function(member)


def _inherited(owner: type, name: str) -> Any:
    return next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), _ABSENT)


class _Misread:
    """A descriptor that stores the right value and returns a wrong one."""

    def __init__(self, owner: type, name: str) -> None:
        self.name, self.original = name, _inherited(owner, name)

    def __get__(self, instance: Any, owner: type) -> Any:
        stored = getattr(instance, "__dict__", {})
        if self.name in stored and not hasattr(self.original, "__set__"):
            return near_miss(stored[self.name])
        if self.original is _ABSENT:
            if instance is not None and hasattr(owner, "__getattr__"):
                return near_miss(owner.__getattr__(instance, self.name))
            raise AttributeError(self.name)
        if not hasattr(type(self.original), "__get__"):
            return near_miss(self.original)
        value = self.original.__get__(instance, owner)
        return value if value is self.original else near_miss(value)

    def __set__(self, instance: Any, value: Any) -> None:
        if hasattr(self.original, "__set__"):
            self.original.__set__(instance, value)
        else:
            vars(instance)[self.name] = value


def _corrupt_data(member: Member) -> None:
    holder, name = binding.holder(member), member.python_name
    candidates = binding.classes_of(holder if member.kind != "attribute" else member.entity.sample())
    if member.kind != "attribute" and not isinstance(holder, type):
        owner = type(holder)
    elif isinstance(holder, type) and _inherited(holder, name) is _ABSENT:
        owner = holder  # The member comes from the class's `_type`, so an attribute here hides it.
        type.__setattr__(owner, name, near_miss(getattr(holder, name)))
        return
    else:
        owner = candidates[0]
    type.__setattr__(owner, name, _Misread(owner, name))


def _corrupt_function(member: Member) -> None:
    holder, name = binding.holder(member), member.python_name
    if inspect.ismodule(holder):
        original = getattr(holder, name)
        wrong = _corrupted(member, original, leading=0)
        for module in _modules_with(name, original):
            setattr(module, name, wrong)
        return

    owner = holder if isinstance(holder, type) else type(holder)
    if _inherited(owner, name) is _ABSENT:  # An object shows its type's methods too.
        owner = next(each for each in binding.classes_of(member.entity.sample()) if name in vars(each))
    original = _inherited(owner, name)
    if isinstance(original, staticmethod | classmethod):
        wrong = type(original)(_corrupted(member, original.__func__, isinstance(original, classmethod)))
    else:
        wrong = _corrupted(member, original, leading=1)
    type.__setattr__(owner, name, wrong)


def _modules_with(name: str, value: object) -> Iterator[Any]:
    """The modules of the package and of the suite that have imported `value`."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get(name) is value:
            yield module


def _corrupted(member: Member, function: Callable[..., Any], leading: int) -> Any:
    """`function`, wrong for the calls that mean this overload. `leading` counts ``self`` or ``cls``."""
    declaration = member.declaration
    has_only_effect = declaration.type == "void" or member.python_name == "__setitem__"
    returns_itself = re.fullmatch(rf"{re.escape(member.entity.name)}(<.*>)? &", declaration.type)
    has_only_effect |= bool(returns_itself) or member.kind == "destructor"
    # Skipping a function that does nothing would change nothing, so it spoils its object instead.
    spoils = member.kind == "constructor" or declaration.value == "{}"

    @functools.wraps(function)
    def wrong(*args: Any, **kwargs: Any) -> Any:
        if not _means(member, args[leading:], kwargs):
            return function(*args, **kwargs)
        if has_only_effect and not spoils:
            return None if declaration.type == "void" else args[0]
        result = function(*args, **kwargs)
        if not spoils:
            return near_miss(result)
        if not leading or isinstance(args[0], type | TypeValue) or not _spoil(args[0]):
            raise RuntimeError(f"{member.id} was sabotaged, and sets no state that could be wrong")
        return result

    return wrong


def _means(member: Member, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a call could be to this overload, by its arguments' number, keywords and enum types."""
    siblings = [other for other in member.entity.members if other.python_name == member.python_name]
    if len({(overload_key(each.declaration), each.label.removesuffix(" const")) for each in siblings}) == 1:
        return True
    parameters = explicit_parameters(member.declaration)
    kwargs = {name: value for name, value in kwargs.items() if name not in LAUNCH_PARAMETERS}
    args = args[: max(len(explicit_parameters(each.declaration)) for each in siblings)]
    given = dict(zip((each.python_name or each.name for each in parameters), args, strict=False)) | kwargs
    if len(args) > len(parameters) or not kwargs.keys() <= {each.python_name for each in parameters}:
        return False
    if any(each.default is None and (each.python_name or each.name) not in given for each in parameters):
        return False
    first = next(iter(given.values()), None)
    if isinstance(first, enum.EnumType):
        return "<" not in member.name or member.name.endswith(f"<{first.__name__}>")
    return not isinstance(first, enum.Enum) or parameters[0].type.endswith(type(first).__name__)
