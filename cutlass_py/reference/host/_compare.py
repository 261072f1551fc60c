"""Functions that read every element of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.coord import Coord
from ...core.tensor_view import TensorView
from ._cells import Cells, cast


def TensorEquals(lhs: TensorView, rhs: TensorView) -> bool:
    """Whether the extents and all the elements are equal. A NaN equals nothing."""
    left, right = Cells.of(lhs, "lhs"), Cells.of(rhs, "rhs")
    if left.element is not right.element:
        raise TypeError(f"lhs holds {left.element}, but rhs holds {right.element}")
    return bool(np.array_equal(left.read(), right.read()))


def TensorNotEquals(lhs: TensorView, rhs: TensorView) -> bool:
    """The opposite of `TensorEquals`."""
    return not TensorEquals(lhs, rhs)


def TensorContains(view: TensorView, value: Any) -> bool:
    """Whether any element equals `value`."""
    return TensorFind(view, value)[0]


def TensorFind(view: TensorView, value: Any) -> tuple[bool, Coord]:
    """Whether any element equals `value`, and the first one's coordinate, or else zeros."""
    cells = Cells.of(view, "view")
    places = np.argwhere(cells.read() == cast(value, cells.element))
    return len(places) > 0, Coord.of(len(cells.shape))(*places[:1].tolist())


def TensorNorm(view: TensorView) -> float:
    """The square root of the sum of the elements' squared magnitudes, in float64."""
    cells = Cells.of(view, "view")
    wide = np.complex128 if cells.element.kind == "complex" else np.float64
    return float(np.linalg.norm(cells.read().astype(wide).ravel()))
