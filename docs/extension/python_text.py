"""How Python values and signatures are written on the reference pages."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sphinx.ext.napoleon import Config, GoogleDocstring

from conformance.harness import binding
from cutlass_py.core.template import Object, enumerator_name

_WIDTH = 84


def value_text(value: Any) -> str:
    """`value` as a user would write it. An object that does not show its contents has ``(…)`` for them."""
    if isinstance(value, enum.Enum):
        return enumerator_name(value)
    if isinstance(value, type):
        return value.__name__.lstrip("_")
    text = str(value) if isinstance(value, np.generic) else " ".join(repr(value).split())
    if text.startswith("<") and isinstance(value, Object):
        return f"{value._type}(…)"
    text = re.sub(r"<(\w+\.\w+): -?\d+>", r"\1", text)
    return re.sub(r"<[\w.]*\._?(\w+) object at \w+>", r"\1(…)", text)


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def signature_text(signature: inspect.Signature) -> str:
    """The parameters and their defaults. The types are in the C++ declaration beside it."""
    parameters = []
    for each in signature.parameters.values():
        default = each.default if each.default is each.empty else _Verbatim(value_text(each.default))
        parameters.append(each.replace(annotation=each.empty, default=default))
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def signature_texts(function: Callable[..., Any]) -> list[str]:
    return unique(map(signature_text, binding.signatures(function)))


def unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


@functools.cache
def prose(docstring: str | None) -> str | None:
    """A docstring as reStructuredText, with its ``Args:`` and like sections as fields."""
    return docstring and str(GoogleDocstring(docstring, Config(napoleon_use_param=False))).strip()


def split_arguments(docstring: str | None) -> tuple[str, dict[str, str]]:
    """A docstring without its ``Args:`` section, and that section's text for each name."""
    section = re.search(r"^Args:\n((?: +.*\n?)+)", docstring or "", re.MULTILINE)
    if section is None:
        return docstring or "", {}
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {5}.*)*)", section[1], re.MULTILINE)
    return section.string.replace(section[0], ""), {name: " ".join(text.split()) for name, text in entries}


def summary(docstring: str | None) -> str:
    """The first sentence."""
    paragraph = " ".join((docstring or "").partition("\n\n")[0].split())
    return re.split(r"(?<=\.) (?=[A-Z`])", paragraph, maxsplit=1)[0]


def wrapped(code: ast.expr, start: str = "", indent: str = "") -> str:
    """`start` and an expression, on one line if they fit, or else with a call's arguments below."""
    text = start + ast.unparse(code)
    if len(indent + text) <= _WIDTH:
        return text
    match code:
        case ast.Attribute(owner, name):
            return f"{wrapped(owner, start, indent)}.{name}"
        case ast.Call(function, positional, named) if positional or named:
            inner, lines = indent + "    ", [""]
            arguments = [wrapped(each, "", inner) for each in positional]
            for argument in arguments + [wrapped(each.value, f"{each.arg}=", inner) for each in named]:
                if lines[-1] and len(inner + lines[-1] + argument) >= _WIDTH:
                    lines.append("")
                lines[-1] += f"{argument}, "
            body = "".join(f"{inner}{line.rstrip()}\n" for line in lines)
            return f"{wrapped(function, start, indent)}(\n{body}{indent})"
    return text
