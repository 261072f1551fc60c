"""The syntax of ``cutlass_profiler``'s values. Each function raises `ValueError` with the reason."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..core.elements import ELEMENT_TYPES, ElementType

MAX_RUNS = 100_000
MAX_MILLISECONDS = 86_400_000

_T = TypeVar("_T")
_ELEMENTS = {element.short_name: element for element in ELEMENT_TYPES}
_ELEMENTS |= {"e4m3": _ELEMENTS["fe4m3"], "e5m2": _ELEMENTS["fe5m2"]}
_LAYOUTS = {"column": "column", "col": "column", "n": "column", "row": "row", "t": "row"}
_DISTRIBUTIONS = {
    "uniform": {"min": -4.0, "max": 4.0},
    "gaussian": {"mean": 0.0, "stddev": 1.0},
    "sequential": {"start": 0.0, "delta": 1.0},
    "identity": {},
}


class Tensor(NamedTuple):
    """A value of ``--A``, ``--B``, ``--C`` or ``--D``. None leaves that choice open."""

    element: ElementType | None = None
    layout: str | None = None

    def __str__(self) -> str:
        return f"{self.element.short_name if self.element else '*'}:{self.layout or '*'}"

    def admits(self, other: Tensor) -> bool:
        return all(mine in (None, theirs) for mine, theirs in zip(self, other, strict=True))


class Distribution(NamedTuple):
    """A value of ``--dist``."""

    name: str
    parameters: tuple[float, ...]
    scale: int
    """Bits to keep after the binary point; all of them if it is negative."""


def listed(parse: Callable[[str], _T]) -> Callable[[str], tuple[_T, ...]]:
    """A parser of comma lists."""
    return lambda text: tuple(dict.fromkeys(parse(item.strip()) for item in text.split(",")))


def choice(*names: str, **aliases: str) -> Callable[[str], str]:
    return lambda text: _look_up(text, {name: name for name in names} | aliases, names)


def boolean(text: str) -> bool:
    return choice("true", "false", on="true", off="false", **{"1": "true", "0": "false"})(text) == "true"


def whole(text: str) -> int:
    if not (text.isascii() and text.isdecimal()) or len(text) > 18:
        raise ValueError(f"{text!r} is not a whole number of at most 18 digits")
    return int(text)


def sizes(text: str) -> tuple[int, ...]:
    """A list of positive integers, and of ranges ``first:last[:step]`` that include ``last``."""
    ranges = listed(_range)(text)
    if (count := sum(map(len, ranges))) > MAX_RUNS:
        raise ValueError(f"it has {count:,} values, but a sweep may have {MAX_RUNS:,}")
    return tuple(size for each in ranges for size in each)


def _range(item: str) -> range:
    if not re.fullmatch(r"0*[1-9]\d*(:0*[1-9]\d*){0,2}", item, re.ASCII):
        raise ValueError(f"{item!r} is not a positive integer, or a range of them as first:last[:step]")
    first, *rest = map(whole, item.split(":"))
    last, step = [*(rest or [first]), 1][:2]
    if last < first:
        raise ValueError(f"the range {item!r} is empty")
    return range(first, last + 1, step)


def scalar(text: str) -> complex:
    """A number of the narrowest Python type. A complex one is ``1+2j``, ``1+2i`` or ``1+i2``."""
    try:
        value = complex(re.sub(r"i([\d.e+-]*)$", r"\1j", text))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    if not math.isfinite(math.hypot(value.real, value.imag)):
        raise ValueError(f"{text!r} is not finite in magnitude")
    if value.imag:
        return value
    return int(value.real) if value.real.is_integer() and abs(value) < 2**53 else value.real


def real(text: str) -> float:
    value = scalar(text)
    if value.imag:
        raise ValueError(f"{text!r} is not real")
    return value.real


def amount(text: str) -> float:
    if (value := real(text)) < 0:
        raise ValueError(f"{text!r} is negative")
    return value


def milliseconds(text: str) -> float:
    if (value := amount(text)) > MAX_MILLISECONDS:
        raise ValueError(f"{text!r} is more than a day, {MAX_MILLISECONDS:,} ms, which is the limit")
    return value


def element(text: str) -> ElementType:
    return _look_up(text, _ELEMENTS, [each.short_name for each in ELEMENT_TYPES])


def tensor(text: str) -> Tensor:
    """``type[:layout]``, either of which may be ``*``."""
    name, _, layout = text.partition(":")
    return Tensor(
        None if name == "*" else element(name), None if layout in ("", "*") else _look_up(layout, _LAYOUTS)
    )


def pairs(items: Iterable[str]) -> dict[str, str]:
    """``name:value`` items. A value may have colons of its own."""
    found: dict[str, str] = {}
    for item in items:
        name, colon, value = item.partition(":")
        if not (name.strip() and colon):
            raise ValueError(f"{item!r} is not name:value")
        if name.strip() in found:
            raise ValueError(f"{name!r} is given twice")
        found[name.strip()] = value
    return found


def distribution(text: str) -> Distribution:
    """A name, and then ``key:value`` pairs."""
    name, *items = text.lower().split(",")
    values = _look_up(name, _DISTRIBUTIONS) | {"scale": -1}
    for key, value in pairs(items).items():
        _look_up(key, values)
        values[key] = real(value)
    scale = values.pop("scale")
    if values.get("min", 0) > values.get("max", 0) or values.get("stddev", 0) < 0:
        raise ValueError("the distribution's width is negative")
    if scale % 1 or scale > 52:
        raise ValueError(f"scale is {scale}, but must be an integer of at most 52")
    return Distribution(name, tuple(values.values()), int(scale))


def _look_up(text: str, known: Mapping[str, _T], shown: Sequence[str] | None = None) -> _T:
    if text.lower() not in known:
        raise ValueError(f"{text!r} is not one of {', '.join(shown or known)}")
    return known[text.lower()]
