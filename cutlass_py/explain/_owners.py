"""A tile in which each place shows who holds it: a thread, a fragment or an iteration."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arch import WARP_SIZE
from ._svg import PALETTE, WIDTH, Figure
from ._tiles import MAX_SCALARS, Integers, check_size

NOBODY = 1 << 30
LINE_HEIGHT = 15
TEXT_GRID = 16
_LABEL_HEIGHT, _MOST_LABELLED_LINES = 10, 64


class Owners(NamedTuple):
    places: Integers
    """The (line, position) of each scalar of each owner."""
    caption: str
    noun: str = "thread"

    def lines(self) -> list[str]:
        owners, down, across = self._grid()
        shown, width = owners[:TEXT_GRID, :TEXT_GRID], len(str(len(self.places) - 1))
        return [
            f"{self.caption} Each number is a {self.noun}, and stands for {down}x{across} scalars"
            + ("; only the top left is shown." if shown.size < owners.size else "."),
            *("".join(f" {'.' if x == NOBODY else x:>{width}}" for x in line) for line in shown.tolist()),
        ]

    def draw(self, figure: Figure) -> None:
        legend = "A colour is a warp, and numbers are lanes of warp 0." * (len(self.places) > WARP_SIZE)
        figure.paragraph(f"{self.caption} {legend} {self.noun.capitalize()} 0 is the strong colour.")
        owners, _, _ = self._grid()
        width = min(WIDTH / owners.shape[1], 56)
        height = min(LINE_HEIGHT + 5 * (len(owners) < 4), 360 / len(owners))
        if len(owners) <= _MOST_LABELLED_LINES:
            height = max(height, _LABEL_HEIGHT)
        named = {NOBODY}
        for line, threads in enumerate(owners):
            # Beyond the first warp, one box stands for a run of a warp's threads.
            shades = np.where(threads < WARP_SIZE, threads, threads // WARP_SIZE * WARP_SIZE)
            for position, count, thread in runs(shades.tolist()):
                box = position * width, 4 + line * height, count * width, height
                if thread != NOBODY:
                    figure.box(*box, PALETTE[thread // WARP_SIZE % len(PALETTE)], 0.3 if thread else 0.8)
                if thread < WARP_SIZE:
                    figure.label_inside(*box, thread)
                elif thread not in named:
                    figure.label_inside(*box, f"warp {thread // WARP_SIZE}")
                    named.add(thread)
        figure.y += 4 + len(owners) * height

    def _grid(self) -> tuple[Integers, int, int]:
        """The first owner of each block of places that have the same one, and a block's height and width."""
        lines, positions = np.moveaxis(self.places, -1, 0)
        shape = int(lines.max()) + 1, int(positions.max()) + 1
        check_size(shape[0] * shape[1], "scalars to show", 4 * MAX_SCALARS)
        owners = np.full(shape, NOBODY)
        np.minimum.at(owners, (lines, positions), np.arange(len(lines))[:, None])
        down, across = (_repeats(owners, axis) for axis in (0, 1))
        owners = owners[::down, ::across]
        # One empty line stands for a run of them, or the epilogue's sparse rows would be too thin to read.
        is_used = (owners != NOBODY).any(axis=1)
        return owners[is_used | np.roll(is_used, 1)], down, across


def runs(values: list[int]) -> Iterator[tuple[int, int, int]]:
    """The start, the length and the value of each run of equal values."""
    start = 0
    for value, run in itertools.groupby(values):
        length = len(list(run))
        yield start, length, value
        start += length


def _repeats(owners: Integers, axis: int) -> int:
    """The length of the blocks along `axis` in which the owner never changes."""
    changes = np.flatnonzero(np.diff(owners, axis=axis).any(axis=1 - axis)) + 1
    return int(np.gcd.reduce(changes, initial=owners.shape[axis]))
