"""Spells a type or a constant in C++, for the templates that have a CUDA struct in ``kernels/``."""

from __future__ import annotations

import enum
from typing import Any

from .elements import ElementType
from .template import TypeValue, enumerator_name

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


def cpp(value: Any) -> str:
    """How ``kernels/`` spells `value`, inside ``namespace cutlass_py``."""
    if isinstance(value, TypeValue) and value._namespace is not None:
        arguments = [
            cpp(each) + " const" * (value._const and isinstance(each, ElementType))
            for each in value._arguments
        ]
        return f"{value._namespace}{type(value).__name__}<{', '.join(arguments)}>"
    if isinstance(value, enum.Enum):
        return enumerator_name(value).replace(".", "::")
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, ElementType) and value.short_name in _CPP_ELEMENTS:
        return _CPP_ELEMENTS[value.short_name]
    if getattr(value, "__module__", None) == f"{__package__}.layouts":
        return f"layout::{value.__name__}"
    raise TypeError(f"{value!r} exists only in Python, so it takes NumPy arrays and not GPU arrays")
