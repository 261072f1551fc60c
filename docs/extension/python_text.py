"""How Python values and signatures are written on the reference pages."""

from __future__ import annotations

import enum
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sphinx.ext.napoleon import Config, GoogleDocstring

from conformance.harness import binding
from conformance.harness.declarations import split_list

_LONGEST_VALUE = 64


def value_text(value: Any) -> str:
    """`value` as a user would write it, with inner arguments left out until it fits a line."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__qualname__.removesuffix('.Kind')}.{value.name}"
    if isinstance(value, type):
        return value.__name__.lstrip("_")
    text = str(value) if isinstance(value, np.generic) else " ".join(repr(value).split())
    if text.startswith("<"):
        return f"{type(value).__name__.lstrip('_')}(…)"
    text = re.sub(r"<(\w+\.\w+): -?\d+>", r"\1", text)
    return text if len(text) <= _LONGEST_VALUE else f"{text.partition('(')[0][:_LONGEST_VALUE]}(…)"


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


def wrapped_call(code: str, width: int = 92, indent: str = "") -> str:
    """A call on one line if it fits, and otherwise with its arguments filling the lines below."""
    call = re.fullmatch(r"([^(]*)\((.*)\)", code)
    if call is None or len(indent + code) <= width:
        return code
    inner = indent + "    "
    lines = [""]
    for argument in split_list(call[2]):
        if lines[-1] and len(inner + lines[-1] + argument) >= width:
            lines.append("")
        lines[-1] += wrapped_call(argument, width, inner) + ", "
    return f"{call[1]}(\n" + "".join(f"{inner}{line.rstrip()}\n" for line in lines) + f"{indent})"
