"""Whether a Python signature says what a C++ one does."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any

from .declarations import Parameter
from .spec import evaluate

# A device function reads threadIdx, blockIdx and gridDim; its Python model is given them.
LAUNCH_PARAMETERS = ("thread", "block", "grid")
_WORDS = {"nullptr": None, "true": True, "false": False}
_ELEMENT_TYPES = {"int": "int32_t", "int64_t": "int64_t", "uint8_t": "uint8_t"}
_SCOPES = ("", "gemm.", "gemm.kernel.", "epilogue.thread.", "layout.", "library.")
COMPUTED = object()


def default_value(text: str) -> Any:
    """A C++ default as a Python value, or `COMPUTED` if it is an object or depends on other arguments."""
    if text in _WORDS:
        return _WORDS[text]
    if literal := re.fullmatch(r'(?:\w+\()?(-?\d+|".*")\)?', text):
        return ast.literal_eval(literal[1])
    if text in _ELEMENT_TYPES:
        return evaluate(_ELEMENT_TYPES[text])
    for scope in _SCOPES if re.fullmatch(r"\w+(::\w+)+", text) else ():
        try:
            return evaluate(scope + text.replace("::", "."))
        except (AttributeError, NameError):
            continue
    return COMPUTED


def mismatch(
    expected: Sequence[Parameter], signature: inspect.Signature, *, names: bool = True
) -> str | None:
    """Why `signature` cannot stand for a function with these parameters; None if it can."""
    found = list(signature.parameters.values())
    # An unnamed template parameter with a default only selects a specialization.
    expected = [each for each in expected if each.name or not each.default]
    if expected and expected[-1].name == "Enable" and "Enable" not in signature.parameters:
        expected.pop()  # So does this one.
    for index, wanted in enumerate(expected):
        if index >= len(found) or found[index].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
            return f"it has no positional parameter for {wanted.name}"
        actual, keyword = found[index], wanted.python_name if names else None
        if keyword and (actual.name != keyword or actual.kind is actual.POSITIONAL_ONLY):
            return f"parameter {index + 1} should be the keyword {keyword}"
        if wanted.default is not None:
            if actual.default is actual.empty:
                return f"{actual.name} should default to {wanted.default}"
            value = default_value(wanted.default)
            if value is not COMPUTED and actual.default != value:
                return f"{actual.name} should default to {wanted.default}, not {actual.default!r}"
    for extra in found[len(expected) :]:
        is_variadic = extra.kind in (extra.VAR_POSITIONAL, extra.VAR_KEYWORD)
        if is_variadic or (extra.default is extra.empty and extra.name not in LAUNCH_PARAMETERS):
            return f"C++ has no parameter {extra.name}"
    return None


def mismatches(
    expected: Sequence[Parameter], overloads: Sequence[inspect.Signature], *, names: bool = True
) -> list[str]:
    """Why each of `overloads` fails to stand for these parameters; empty if one does."""
    reasons = [(each, mismatch(expected, each, names=names)) for each in overloads]
    if any(reason is None for _, reason in reasons):
        return []
    return [f"({', '.join(each.parameters)}): {reason}" for each, reason in reasons]
