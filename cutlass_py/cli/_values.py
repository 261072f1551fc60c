"""The syntax of ``cutlass_profiler``'s values: lists, ranges and tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import typer

from ..core.elements import ELEMENT_TYPES, ElementType

MAX_PROBLEMS = 100_000

_T = TypeVar("_T")
_ELEMENTS = {element.short_name: element for element in ELEMENT_TYPES}
_LAYOUTS = {"column": "column", "col": "column", "n": "column", "row": "row", "t": "row"}


class Tensor(NamedTuple):
    """A value of ``--A``, ``--B`` or ``--C``."""

    element: ElementType | None
    """None for ``*``, which leaves the choice to us."""
    layout: str = "column"


def sweep(flag: str, text: str, parse: Callable[[str], Sequence[_T]]) -> list[_T]:
    """The values of a comma list. `parse` expands one item, or raises `ValueError` with the reason."""
    try:
        parts = [parse(item.strip()) for item in text.split(",")]
        if (count := sum(map(len, parts))) > MAX_PROBLEMS:
            raise ValueError(f"it has {count:,} values, but a sweep may have {MAX_PROBLEMS:,}")
    except (ValueError, OverflowError) as error:
        raise typer.BadParameter(str(error), param_hint=f"--{flag}") from None
    return [value for part in parts for value in part]


def sizes(item: str) -> range:
    """``size`` or ``first:last[:step]``, which includes ``last``."""
    fields = item.split(":")
    if len(fields) > 3 or not all(field.isdecimal() and int(field) > 0 for field in fields):
        raise ValueError(f"{item!r} is not a positive integer, or a range of them as first:last[:step]")
    first, *rest = map(int, fields)
    last, step = [*(rest or [first]), 1][:2]
    if last < first:
        raise ValueError(f"the range {item!r} is empty")
    return range(first, last + 1, step)


def scalar(item: str) -> list[float]:
    value = float(item)
    if not math.isfinite(value):
        raise ValueError(f"{item!r} is not finite")
    return [int(value) if value.is_integer() else value]


def tensor(item: str) -> list[Tensor]:
    """``type[:layout]``."""
    name, _, layout = item.lower().partition(":")
    if name != "*" and name not in _ELEMENTS:
        raise ValueError(f"{name!r} is not a type; {_choices(['*', *_ELEMENTS])}")
    if layout and layout not in _LAYOUTS:
        raise ValueError(f"{layout!r} is not a layout; {_choices(_LAYOUTS)}")
    return [Tensor(_ELEMENTS.get(name), _LAYOUTS[layout or "column"])]


def _choices(names: Iterable[str]) -> str:
    return "the choices are " + ", ".join(names)
