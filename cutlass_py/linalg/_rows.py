"""Calls that differ only in their number of rows, as a model's do with its number of tokens."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from ..core.arrays import View
from ._shapes import MAX_JOINED


def without_rows(layouts: Sequence[Any], has_out: bool) -> Hashable:
    """`identify`'s layouts, less the leading axes of `a` and `out`. None unless those are equal and join."""
    if not (a := _row_layout(layouts[0])):
        return None
    if not has_out:
        return a, layouts[1:]
    out = _row_layout(layouts[-1])
    return (a, layouts[1:-1], out) if out and layouts[0][0][:-1] == layouts[-1][0][:-1] else None


def holds_at_any_rows(inputs: dict[str, View], out: View | None) -> bool:
    """Whether a call that passed its checks, and has a key `without_rows`, would pass with any others."""
    a, b, *extras = inputs.values()
    return (
        len(b.shape) == 2
        and all(x.shape[:-1] in ((), (1,)) for x in extras)
        and all(
            x.strides[-1] == 1 and 0 < x.shape[-1] <= _joined(x.shape, x.strides)[1] for x in (a, out or a)
        )
    )


def with_rows(array: View, rows: int) -> View:
    """A matrix of so many `rows`, which are spaced as `array`'s are."""
    address, shape, strides, element, device, writable, library, _ = array
    _, pitch = _joined(shape, strides)
    return View(address, (rows, shape[-1]), (pitch, 1), element, device, writable, library, None)


def _row_layout(layout: Any) -> Hashable:
    """A kernel takes a lone row by other strides, so there must be two or more."""
    # Under `torch.jit.trace` the sizes are tensors.
    if not (layout and isinstance(shape := layout[0], tuple) and shape and isinstance(shape[-1], int)):
        return None
    rows, pitch = _joined(shape, layout[1])
    return (shape[-1], layout[1][-1], pitch, layout[2:]) if 1 < rows <= MAX_JOINED else None


def _joined(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The extent and the stride of all but the last axis as one, or zeros if the rows are unevenly spaced."""
    rows, pitch = 1, 0
    for axis in range(len(shape) - 2, -1, -1):
        if rows == 1:
            pitch = strides[axis]
        elif shape[axis] != 1 and strides[axis] != rows * pitch:
            return 0, 0
        rows *= shape[axis]
    return rows, pitch
