"""``reorder_column``."""

from __future__ import annotations

import numpy as np

from ...core.blocked_layouts import reordered_column
from ...core.coord import CoordLike
from ...core.named_coords import GemmCoord
from ...core.overloads import integer
from ...core.template import static_assert
from ...core.tensor_ref import TensorRef
from ._cells import Cells


def reorder_column(Interleaved: int, dest: TensorRef, src: TensorRef, problem_size: CoordLike) -> None:
    """Copy a K by N matrix B on the host, into the order of columns that ``ReorderedB=True`` reads.

    `Interleaved` is that of the operator's layouts. Columns move only within groups of that many.
    """
    _, n, k = GemmCoord(problem_size)
    rule = "Interleaved must be a positive multiple of 8"
    static_assert(
        integer(Interleaved, "Interleaved") > 0 and Interleaved % 8 == 0, rule, Interleaved=Interleaved
    )
    source, places = Cells.of(src, "src", (k, n)), reordered_column(np.arange(n), Interleaved)
    target = Cells.of(dest, "dest", (k, places.max(initial=-1) + 1))
    if source.element is not target.element:
        raise TypeError(f"src holds {source.element}, but dest holds {target.element}")
    values = target.read()
    values[:, places] = source.read()
    target.write(values)
