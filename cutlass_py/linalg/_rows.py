"""Calls that differ only in their number of rows, as a model's do with its number of tokens."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from ..core.arrays import View
from ._forms import ORDINARY, PACKED_TYPES
from ._parts import Parts
from ._recipe import Recipe
from ._shapes import MAX_JOINED


def with_a_row_each(recipe: Recipe) -> list[int]:
    """The positions of the inputs that have as many rows as `a`: itself, and any tables by row."""
    if not (recipe.form and recipe.form.a and recipe.form.a.block_rows == 1):
        return [0]
    names = recipe.arguments
    return [i for i, name in enumerate(names) if name in (names[0], f"{names[0]}.scale", f"{names[0]}.zero")]


def without_rows(recipe: Recipe, layouts: Sequence[Any], has_out: bool) -> Hashable:
    """`identify`'s layouts, less the leading axes that hold rows. None unless those are equal and join."""
    kept = list(layouts)
    for i in with_a_row_each(recipe) + [-1] * has_out:
        kept[i] = _row_layout(layouts[i])
        if not kept[i] or layouts[i][0][:-1] != layouts[0][0][:-1]:
            return None
    # A grouped call takes nothing but a matrix.
    return tuple(kept) if recipe.form is None else (*kept, recipe.form.is_grouped and len(layouts[0][0]))


def holds_at_any_rows(recipe: Recipe, inputs: dict[str, View], out: View | None) -> bool:
    """Whether a call that passed its checks, and has a key `without_rows`, would pass with any others."""
    form, arrays, parts = recipe.form or ORDINARY, [*inputs.values()], Parts(recipe, inputs)
    if (a := form.a) and (a.is_transposed or a.dtype in PACKED_TYPES or a.block_rows not in (1, None)):
        return False
    rowed = [arrays[i] for i in with_a_row_each(recipe)] + [out] * bool(out)
    if form.is_grouped:
        is_shared = parts.divides == "m" and parts.space[0] > 0
    else:
        extras = [inputs[name] for name in recipe.names if not name.startswith(("a.", "b.", "b["))]
        is_shared = len(parts.b.shape) == 2 and all(x.shape[:-1] in ((), (1,)) for x in extras)
    if a and a.block_rows is None:
        tables = [inputs[part.name] for part in parts.factors["a"].tables.values()]
        is_shared &= all(x.shape[:-1] in ((), (1,)) for x in tables)
    return is_shared and all(
        x and x.strides[-1] == 1 and 0 < x.shape[-1] <= _joined(x.shape, x.strides)[1] for x in rowed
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
