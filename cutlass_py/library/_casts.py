"""Scalars whose type is known only at run time, held as bytes. A ``bytearray`` stands for the vector."""

from __future__ import annotations

import re
from typing import Any, overload

import numpy as np

from ..backends.cpu.arithmetic import convert
from ..core.elements import ElementType, int64_t, uint64_t
from ..core.overloads import bind, integer, integer_range
from ..core.rounding import FloatRoundStyle
from ..core.type_ids import NUMERIC_TYPE_IDS, NumericTypeID

_CASTABLE = {
    type_id: element
    for element, type_id in NUMERIC_TYPE_IDS.items()
    if element.bits >= 8 and element.kind != "complex"
}
_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,64}")
_FLOAT = re.compile(r"\s*[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)", re.IGNORECASE)


@overload
def lexical_cast(int_value: int) -> str: ...
@overload
def lexical_cast(bytes: bytearray, type: NumericTypeID, str: str) -> bool: ...
@overload
def lexical_cast(bytes: bytearray, type: NumericTypeID) -> str: ...
def lexical_cast(*args: Any, **kwargs: Any) -> str | bool:
    """The text of `int_value`, or of the scalar in `bytes`; or, given `str`, read a scalar into `bytes`.

    It reads the number that `str` starts with, and returns whether there was one that `type` can hold.
    Floats print with six digits. Sub-byte and complex types are not read, and print as ``<invalid>``.
    """
    overloads = ("int_value",), ("bytes", "type"), ("bytes", "type", "str")
    given = bind("lexical_cast", overloads, args, kwargs)
    if "int_value" in given:
        return str(integer(given["int_value"], "int_value"))
    if "str" in given:
        return _parse(given["bytes"], given["type"], given["str"])
    if (element := _element(given["type"])) is None:
        return "<invalid>"
    if len(raw := bytes(given["bytes"])) != element.size:
        raise ValueError(f"bytes has a length of {len(raw)}, but {given['type']} takes {element.size}")
    (value,) = np.frombuffer(raw, element.dtype)
    return str(value) if element.is_integer else f"{float(value):g}"


def cast_from_int64(bytes: bytearray, type: NumericTypeID, src: int) -> bool:
    """Make `bytes` hold `src` as a `type`, which wraps if it is a narrower integer.

    For a sub-byte or complex type it returns false, and leaves `bytes` empty.
    """
    return _store(bytes, type, _whole(src, int64_t))


def cast_from_uint64(bytes: bytearray, type: NumericTypeID, src: int) -> bool:
    """As `cast_from_int64`, for a `src` that is not negative."""
    return _store(bytes, type, _whole(src, uint64_t))


def cast_from_double(bytes: bytearray, type: NumericTypeID, src: float) -> bool:
    """As `cast_from_int64`, for a float. To an integer type it rounds toward zero, and saturates."""
    return _store(bytes, type, np.array(float(src)))


def _element(type: NumericTypeID) -> ElementType | None:
    if not isinstance(type, NumericTypeID):
        raise TypeError(f"type must be a NumericTypeID, not {type!r}")
    return _CASTABLE.get(type)


def _whole(src: int, element: ElementType) -> Any:
    if integer(src, "src") not in integer_range(element):
        raise OverflowError(f"src is {src}, which does not fit in {element}")
    return np.array(src, element.dtype)


def _parse(target: bytearray, type: NumericTypeID, text: str) -> bool:
    element, value = _element(type), None
    if element and element.is_integer:
        if (found := _INTEGER.match(text)) and int(found[0]) in integer_range(element):
            value = np.array(int(found[0]), element.dtype)
    elif found := _FLOAT.match(text):
        value = np.array(float(found[0]))
    return _store(target, type, value)


def _store(target: bytearray, type: NumericTypeID, value: Any) -> bool:
    if not isinstance(target, bytearray):
        raise TypeError(f"bytes must be a bytearray, which can be filled in place, not {target!r}")
    element = _element(type)
    if element is None or value is None:
        target.clear()
        return False
    if not element.is_integer:
        value = convert(value, element)
    elif value.dtype.kind == "f":
        value = convert(value, element, FloatRoundStyle.round_toward_zero)
    target[:] = value.astype(element.dtype).tobytes()
    return True
