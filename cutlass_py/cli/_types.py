"""Reads an instantiated template, spelt as in C++ or in Python. The text is parsed, never evaluated."""

from __future__ import annotations

import ast
import difflib
import importlib
import re
from typing import Any

from ..core.template import TypeValue

_NAMESPACES = (
    "",
    "arch",
    "layout",
    "gemm",
    "gemm.device",
    "gemm.threadblock",
    "epilogue.thread",
    "epilogue.warp",
    # A name that two namespaces have means that of the earlier.
    "gemm.thread",
    "gemm.warp",
    "gemm.kernel",
    "transform",
    "transform.threadblock",
    "epilogue.threadblock",
)
_BUILT_IN = {"float": "float32", "double": "float64", "int": "int32_t", "half": "half_t", "__half": "half_t"}


def parse_type(text: str) -> Any:
    """Raises `ValueError`, or the template's own error."""
    spelling = re.sub(r"\bconst\b|\b(cutlass|cutlass_py)(::|\.)", "", text)
    spelling = " ".join(spelling.replace("::", ".").replace("<", "(").replace(">", ")").split())
    try:
        return _value(ast.parse(spelling, mode="eval").body, _names())
    except (SyntaxError, RecursionError):
        raise ValueError(f"{text!r} is not a type such as GemmShape<16, 16, 16>") from None


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id="true" | "false" as truth):
            return truth == "true"
        case ast.Attribute(value=owner, attr=member) if member[0] != "_" and _is_type(owner):
            if not hasattr(kind := _value(owner, names), member):
                raise ValueError(f"{ast.unparse(owner)} has no member {member}")
            return getattr(kind, member)
        case ast.Name() | ast.Attribute():
            name = ast.unparse(node)
            if name not in names:
                nearest = difflib.get_close_matches(name, names, 1)
                raise ValueError(f"{name} is not a known name" + "".join(f"; is it {x}?" for x in nearest))
            return names[name]
        case ast.Call(func=function, args=arguments, keywords=keywords):
            template = _value(function, names)
            if isinstance(template, type) and issubclass(template, TypeValue):
                named = {keyword.arg or "": _value(keyword.value, names) for keyword in keywords}
                return template(*(_value(argument, names) for argument in arguments), **named)
    raise ValueError(f"{ast.unparse(node)} is not an integer, a name or an instantiated template")


def _is_type(scope: ast.expr) -> bool:
    """Whether `scope` is an instantiation or one of its members, and not a namespace."""
    return isinstance(scope, ast.Call) or (isinstance(scope, ast.Attribute) and _is_type(scope.value))


def _names() -> dict[str, Any]:
    """Every public name, with each ending of its path: ``gemm.device.Gemm``, ``device.Gemm``, ``Gemm``."""
    names: dict[str, Any] = {}
    for namespace in _NAMESPACES:
        path = namespace.split(".") if namespace else []
        module = importlib.import_module(".".join(["cutlass_py", *path]))
        for name in module.__all__:
            for start in range(len(path) + 1):
                names.setdefault(".".join([*path[start:], name]), getattr(module, name))
    return names | {spelling: names[name] for spelling, name in _BUILT_IN.items()}
