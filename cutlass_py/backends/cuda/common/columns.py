"""Many records as one, so that code written for one record works on them all at once.

A record is a tuple or a `KernelConfig`, however nested. *As columns*, each of its fields is an array with a
row for each record, unless all have the same value there. Integers become floats, whose products cannot wrap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...problem import KernelConfig

Column: TypeAlias = Any
"""An array, or one value that stands for every row."""

Record = TypeVar("Record")


def ceil_div(dividend: Column, divisor: Column) -> Column:
    """`core.integers.ceil_div` for columns, on which ``//`` is four times as slow."""
    return np.ceil(dividend / divisor)


def round_up(value: Column, multiple: Column) -> Column:
    return np.ceil(value / multiple) * multiple


def ascending(times: Column) -> Iterator[int]:
    """The rows of the finite `times`, the least first. Most callers stop there, and so wait for no sort."""
    if times.size and times[first := times.argmin()] < np.inf:
        yield first
        yield from times.argsort(kind="stable")[1 : np.count_nonzero(times < np.inf)]


def stack(records: Sequence[Any]) -> Any:
    """`records` as columns."""
    first = records[0]
    if records.count(first) == len(records):
        return first
    if isinstance(first, tuple | KernelConfig):
        return _like(first, [*map(stack, zip(*map(_fields, records), strict=True))])
    return np.array(records, None if isinstance(first, bool | str) else float)


def take(columns: Record, rows: Column) -> Record:
    """Some of the rows, as columns."""
    return _map(lambda column: column[rows], columns)


def where(condition: Column, chosen: Any, other: Any) -> Any:
    """``np.where`` on each field."""
    if isinstance(other, tuple):
        return _like(other, [where(condition, x, y) for x, y in zip(chosen, other, strict=True)])
    return other if (chosen == other) is True else np.where(condition, chosen, other)


def config_at(configs: KernelConfig, row: int) -> KernelConfig:
    """One of the rows, as it was before it was stacked."""
    return _map(lambda column: int(x) if type(x := column.item(row)) is float else x, configs)


def _map(function: Callable[[Column], Any], record: Record) -> Record:
    fields = [
        function(x) if type(x) is np.ndarray else _map(function, x) if isinstance(x, tuple) else x
        for x in _fields(record)
    ]
    return _like(record, fields)


def _fields(record: Any) -> Any:
    return record if isinstance(record, tuple) else vars(record).values()


def _like(record: Record, fields: list[Any]) -> Record:
    kind: Any = type(record)
    like: Record = tuple.__new__(kind, fields) if isinstance(record, tuple) else kind(*fields)
    return like
