"""Explains a layout: where in memory each element of a small tensor lies."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.coord import CoordLike
from ..core.template import TypeValue
from ..gemm.warp._iterator import contiguous_axis
from ._banks import BANK_BYTES, BANKS
from ._explanation import Explanation
from ._owners import LINE_HEIGHT, TEXT_GRID
from ._svg import PALETTE, WIDTH, Figure
from ._tiles import Integers, check_size

LINE_BITS = 8 * BANK_BYTES * BANKS


@dataclass(frozen=True, eq=False, repr=False)
class LayoutExplanation(Explanation):
    """Where a layout puts each element."""

    offsets: Integers
    """``offsets[coord]`` is the offset of `coord`, in elements. Its shape is the tensor's extent."""
    _layout: Any

    def _lines(self) -> list[str]:
        cells, caption = self._cells()
        shown = cells[:TEXT_GRID, :TEXT_GRID]
        width = len(str(shown.max())) + 1
        return [
            f"{self._layout}: {caption}" + " Only the top left is shown." * (shown.size < cells.size),
            *("".join(f"{x:>{width}}" for x in line) for line in shown.tolist()),
        ]

    def _figure(self) -> Figure:
        cells, caption = self._cells()
        figure = Figure(f"{self._layout}: offsets")
        figure.heading("Where each element lies")
        if bits := getattr(self._layout, "kAccessSize", 0):
            colours = cells * bits % LINE_BITS * len(PALETTE) // LINE_BITS
            figure.paragraph(f"{caption} A colour is a group of four banks.")
        else:
            colours = (cells - cells.min()) * len(PALETTE) // (np.ptp(cells) + 1)
            figure.paragraph(f"{caption} A colour is an eighth of the memory.")
        width, height = min(WIDTH / cells.shape[1], 56), min(LINE_HEIGHT + 3, 360 / len(cells))
        for (line, position), cell in np.ndenumerate(cells):
            box = position * width, 4 + line * height, width, height
            figure.box(*box, PALETTE[colours[line, position]])
            figure.label_inside(*box, cell)
        figure.y += 4 + len(cells) * height
        return figure

    def _cells(self) -> tuple[Integers, str]:
        """The offsets as a grid, with a cell for each vector that the layout keeps together."""
        cells, axes = self.offsets.reshape(-1, self.offsets.shape[-1]), "The last axis is across."
        if is_pitch_linear(self._layout):
            cells, axes = cells.T, "Contiguous is across, and strided is down."
        vector = getattr(self._layout, "kElementsPerAccess", 1)
        extent = "x".join(map(str, self.offsets.shape))
        if vector == 1:
            return cells, f"The offset of each of {extent} elements. {axes}"
        cells = cells[:, ::vector] if (np.diff(cells[0, :2]) == 1).all() else cells[::vector]
        return cells // vector, f"The offsets of {extent} elements, in vectors of {vector}. {axes}"


def is_pitch_linear(layout: Any) -> bool:
    return hasattr(layout.TensorCoord, "contiguous")


def all_offsets(layout: Any, extent: tuple[int, ...]) -> Integers:
    check_size(math.prod(extent), "scalars")
    return np.asarray(layout(layout.TensorCoord(tuple(np.indices(extent)))))


def explain_layout(subject: Any, extent: CoordLike | None) -> LayoutExplanation:
    size = _one_pattern(subject) if extent is None else tuple(subject.TensorCoord(extent))
    if min(size) < 1:
        raise ValueError(f"extent must not be empty, but is {size}")
    is_type = isinstance(subject, type | TypeValue)
    if is_type and not hasattr(subject, "packed"):
        raise TypeError(f"{subject} has no packed form, so give an object of it, which has strides")
    layout = subject.packed(subject.TensorCoord(size)) if is_type else subject
    return LayoutExplanation(all_offsets(layout, size), layout)


def _one_pattern(layout: Any) -> tuple[int, ...]:
    """An extent that shows the layout's pattern whole."""
    if not hasattr(layout, "kElementSize"):
        length = 2 * max(4, getattr(layout, "kInterleave", 1))
        return {1: (length,), 2: (length, length)}.get(layout.kRank, (*[2] * (layout.kRank - 1), length))
    base = getattr(layout, "Base", layout)
    length = getattr(base, "kCrosswise", getattr(base, "kKBlock", LINE_BITS // layout.kElementSize))
    kind = layout if isinstance(layout, type | TypeValue) else type(layout)
    return (16, length) if contiguous_axis(kind) else (length, 16)
