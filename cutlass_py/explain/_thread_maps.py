"""Explains who holds what, for the classes that touch no memory: thread maps and instructions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arch import Mma, Wmma, _lanes
from ..epilogue.threadblock._thread_maps import access_offsets
from ..transform.threadblock._tile import element_table
from ._explanation import Explanation, counted
from ._owners import Owners
from ._svg import Figure
from ._tiles import MAX_THREADS, Integers, check_size, recorded_lanes

AS_LINES = "The tile as it lies in memory: contiguous across, and strided down."
OUTPUT_ROWS = "The rows of the epilogue's first iteration. A blank line stands for those that come later."


@dataclass(frozen=True, eq=False, repr=False)
class ThreadMapExplanation(Explanation):
    """Which thread holds which element of a tile."""

    thread_map: Integers
    """``thread_map[thread, i]`` is the (row, column) of element `i` of that thread's fragment.

    In a pitch-linear tile it is (strided, contiguous). WMMA hides its lanes, so the first axis of its
    iterators counts fragments; that of an epilogue's fragment iterator counts iterations.
    """
    _summary: str
    _owners: Owners

    def _lines(self) -> list[str]:
        return [self._summary, "", *self._owners.lines()]

    def _figure(self) -> Figure:
        figure = Figure(self._summary)
        figure.heading(f"Which {self._owners.noun} holds what")
        self._owners.draw(figure)
        figure.y += 6
        figure.paragraph(self._summary)
        return figure


@dataclass(frozen=True, eq=False, repr=False)
class LaneExplanation(Explanation):
    """Which lane of a warp holds which element of an instruction's matrices."""

    thread_maps: dict[str, Integers]
    """For each matrix, such as ``"A"``, the (row, column) of each element of each lane's fragment."""
    _summary: str
    _captions: tuple[str, ...]

    def _lines(self) -> list[str]:
        return [self._summary, *(line for owners in self._all() for line in ("", *owners.lines()))]

    def _figure(self) -> Figure:
        figure = Figure(self._summary)
        figure.heading("Which lane holds what")
        figure.paragraph(self._summary)
        for owners in self._all():
            figure.y += 8
            owners.draw(figure)
        return figure

    def _all(self) -> list[Owners]:
        return [Owners(*each, "lane") for each in zip(self.thread_maps.values(), self._captions, strict=True)]


def owned(kind: Any, places: Integers, caption: str, noun: str = "thread") -> ThreadMapExplanation:
    owners, each = counted(len(places), noun), counted(places.shape[1], "element")
    summary = f"{getattr(kind, '__name__', type(kind).__name__)}: {owners}, with {each} each."
    return ThreadMapExplanation(places, summary, Owners(places, caption, noun))


def explain_thread_map(kind: Any) -> ThreadMapExplanation:
    """Uses only the documented members, so that it serves a user's own map."""
    counts, vector = kind.Iterations, kind.kElementsPerAccess
    check_size(kind.kThreads, "threads", MAX_THREADS)
    check_size(kind.kThreads * counts.kCount * vector, "scalars")
    if hasattr(counts, "kStrided"):
        contiguous, strided = element_table(
            kind, getattr(getattr(kind, "ThreadAccessShape", None), "kStrided", 1)
        )
        return owned(kind, np.stack([strided, contiguous], axis=-1), AS_LINES)
    starts = np.array([tuple(kind.initial_offset(thread)) for thread in range(kind.kThreads)])
    steps = np.transpose(access_offsets(kind))[:, None] + np.outer(np.arange(vector), [0, 1])
    return owned(kind, starts[:, None] + steps.reshape(-1, 2), OUTPUT_ROWS)


def explain_fragment_iterator(kind: Any) -> ThreadMapExplanation:
    places = np.stack(np.broadcast_arrays(0, kind._registers), axis=-1)
    width = min(16, kind._registers.size)
    picture = np.stack(np.divmod(kind._registers, width), axis=-1)
    caption = f"The accumulators of a thread, or a WMMA's fragments, in order and {width} to a line."
    summary = f"{type(kind).__name__}: the epilogue takes them in {counted(len(places), 'step')}."
    return ThreadMapExplanation(places, summary, Owners(picture, caption, "step"))


def explain_mma(kind: Mma | Wmma) -> LaneExplanation:
    m, n, k = kind.Shape.toCoord()
    if isinstance(kind, Wmma):
        lanes = recorded_lanes().get(f"{m}x{n}x{k} {kind.ElementC.short_name}")
        if lanes is None:
            raise TypeError(f"WMMA hides its lanes, and those of {kind.Shape} have not been recorded")
        summary = "WMMA hides its lanes. Those of C were recorded on an H100, and other GPUs may differ."
        return LaneExplanation({"C": np.stack(np.divmod(lanes, n), axis=-1)}, summary, (f"C, {m}x{n}.",))
    if kind._threads == 1:
        raise TypeError(f"one thread holds all of a {m}x{n}x{k} instruction, so it has no lanes to explain")
    held = dict(zip("ABC", kind._lanes(), strict=True))
    if kind._is_volta:
        summary = "A warp computes four products of 8x8x4, which are shown side by side."
        return _lanes_of(held, summary, "{}, four times {}x{}.")
    return _lanes_of(held, f"A warp computes one product of {m}x{n}x{k}.", "{}, {}x{}.")


def explain_ldsm() -> LaneExplanation:
    summary = "Four matrices, side by side. Lanes 8 m to 8 m + 7 give the addresses of the rows of matrix m."
    held = {"RowMajor": _lanes.ldmatrix(4, False), "ColumnMajor": _lanes.ldmatrix(4, True)}
    return _lanes_of(held, summary, "With {}, who receives each element of the four {}x{} matrices.")


def _lanes_of(matrices: dict[str, _lanes.Held], summary: str, caption: str) -> LaneExplanation:
    maps, captions = {}, []
    for name, (product, row, column) in matrices.items():
        rows, columns = row.max() + 1, column.max() + 1
        maps[name] = np.stack([row, product * columns + column], axis=-1)
        captions.append(caption.format(name, rows, columns))
    return LaneExplanation(maps, summary, tuple(captions))
