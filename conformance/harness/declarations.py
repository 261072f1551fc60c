"""The small part of C++ in which the spec declares members."""

from __future__ import annotations

import itertools
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_NAME = r"[A-Za-z_]\w*"
_OPERATOR = rf"operator(?:\(\)|\[\]| {_NAME}|\+\+|--|->|<<|[-+*/!<>=&|^]=?)"
_FUNCTION = re.compile(
    rf"(?P<specifier>static |virtual )?(?P<type>[^=(]*?[ &*])??(?P<name>{_OPERATOR}|~?{_NAME}(?:<\w+>)?)"
    r"\((?P<parameters>.*)\)(?P<const> const)?(?P<body> = 0| \{\})?"
)
_TYPE_ENDINGS = {"bool", "const", "int", "typename", "unsigned"}


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function or a template."""

    type: str
    name: str | None = None
    default: str | None = None

    @property
    def python_name(self) -> str | None:
        """Its keyword in Python; None if it is only positional."""
        name = (self.name or "").strip("_")
        return name if name.isidentifier() and not keyword.iskeyword(name) else None


@dataclass(frozen=True)
class Declaration:
    """One declaration. `type` is a function's result, and `value` a typedef's or constant's definition.

    A function's `value` is ``0`` if it is pure, and ``{}`` if it is defined to do nothing.
    """

    kind: str
    name: str
    type: str = ""
    value: str | None = None
    template: tuple[Parameter, ...] | None = None
    parameters: tuple[Parameter, ...] | None = None
    is_const: bool = False
    is_virtual: bool = False
    enum: str | None = None


def _outside_brackets(text: str) -> Iterator[tuple[int, str]]:
    """Each character that no bracket encloses, and its index. In parentheses, ``<`` may be a comparison."""
    parentheses = angles = 0
    for index, character in enumerate(text):
        parentheses += character in "(["
        angles += character == "<" and not parentheses
        angles -= character == ">" and not parentheses
        parentheses -= character in ")]"
        if parentheses < 0 or angles < 0:
            break
        if not parentheses and not angles:
            yield index, character
    if parentheses or angles:
        raise ValueError("its brackets do not match")


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list."""
    commas = [-1, *(index for index, character in _outside_brackets(text) if character == ","), len(text)]
    items = [text[start + 1 : end].strip() for start, end in itertools.pairwise(commas)]
    return [] if items == [""] else items


def parse_parameter(text: str) -> Parameter:
    """Parse ``type [name] [= default]``."""
    list(_outside_brackets(text))
    head, _, default = (part.strip() for part in text.partition("="))
    if not head:
        raise ValueError("a parameter is empty")
    if array := re.fullmatch(rf"(.*\(&)({_NAME})(\).*)", head):
        return Parameter(array[1] + array[3], array[2], default or None)
    named = re.fullmatch(rf"(.*[ &*])({_NAME})", head)
    if named is None or named[2] in _TYPE_ENDINGS:
        return Parameter(head, None, default or None)
    return Parameter(named[1].strip(), named[2], default or None)


def _parse_parameters(text: str) -> tuple[Parameter, ...]:
    return tuple(map(parse_parameter, split_list(text)))


def parse(text: str, owner: str | None) -> Declaration:
    """Parse a member of the class called `owner`, or a free function. Raises `ValueError`."""
    text = " ".join(text.split()).removesuffix(";")
    if template := re.fullmatch(r"template ?(<.*)", text):
        end = next(index for index, _ in _outside_brackets(template[1]))
        parameters = _parse_parameters(template[1][1:end])
        return replace(parse(template[1][end + 1 :], owner), template=parameters)
    if typedef := re.fullmatch(rf"using ({_NAME}) ?= ?(.+)", text):
        return Declaration("typedef", typedef[1], value=typedef[2])
    if nested := re.fullmatch(rf"(struct|class|union|enum) ({_NAME})", text):
        return Declaration("nested", nested[2], nested[1])
    if enumerator := re.fullmatch(rf"(?:({_NAME})::)?({_NAME}) ?= ?(-?\d+)", text):
        return Declaration("enumerator", enumerator[2], value=enumerator[3], enum=enumerator[1])
    if function := _FUNCTION.fullmatch(text):
        return _parse_function(function, owner)
    if data := re.fullmatch(rf"(static )?([^=(]*[ &*])({_NAME})(\[[^=]+\])?(?: ?= ?(.+))?", text):
        kind = "constant" if data[1] else "attribute"
        return Declaration(kind, data[3], data[2].strip() + (data[4] or ""), data[5])
    raise ValueError("it is not a typedef, nested type, enumerator, function, constant or data member")


def _parse_function(match: re.Match[str], owner: str | None) -> Declaration:
    name, result = match["name"], (match["type"] or "").strip()
    if result == "operator":
        name, result = f"operator {name}", ""
    if owner is None:
        kind = "function"
    elif name in (owner, f"~{owner}"):
        kind = "constructor" if name == owner else "destructor"
    elif re.fullmatch(_OPERATOR, name):
        kind = "operator"
    else:
        kind = "static_method" if match["specifier"] == "static " else "method"
    if not result and kind in ("function", "method", "static_method"):
        raise ValueError("it has no result type")
    return Declaration(
        kind,
        name,
        result,
        value=match["body"] and match["body"].lstrip(" ="),
        parameters=_parse_parameters(match["parameters"]),
        is_const=bool(match["const"]),
        is_virtual=match["specifier"] == "virtual ",
    )
