"""Explains a tile in shared memory: who holds what, and which accesses conflict."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.arch import WARP_SIZE
from ._banks import BANK_BYTES, BANKS, Access, Wavefront
from ._explanation import Explanation, counted
from ._svg import ALARM, PALETTE, WIDTH, Figure
from ._tiles import MAX_SCALARS, Integers, Tile, check_size

_NOBODY = 1 << 30
_TEXT_GRID = 16
_LINE_HEIGHT = 15


@dataclass(frozen=True, eq=False, repr=False)
class TileExplanation(Explanation):
    """How threads share a tile in shared memory, and what their accesses cost."""

    thread_map: Integers
    """``thread_map[thread, i]`` is the (row, column) of that thread's scalar `i`.

    Those are of the output tile for ``GemmEpilogue``, and otherwise of the tile in shared memory.
    """
    accesses: tuple[Access, ...]
    """The stores and the loads, with their wavefronts and conflicts."""
    skew: int
    """Scalars of padding after each row."""
    least_skew: int | None
    """The least that keeps the accesses aligned and leaves no conflict; None if there is no such skew."""
    _tile: Tile

    @property
    def conflicts(self) -> int:
        """The bank conflicts of all the accesses."""
        return sum(access.conflicts for access in self.accesses)

    def _lines(self) -> list[str]:
        owners = self._owners()
        # Neighbours that one thread holds are shown once.
        across, down = (_repeats(owners, axis) for axis in (1, 0))
        shown = owners[::down, ::across][:_TEXT_GRID, :_TEXT_GRID]
        width = len(str(len(self.thread_map) - 1))
        return [
            f"{self._tile.title}: {self._summary()}",
            "",
            *map(self._cost, self.accesses),
            self._advice(),
            "",
            f"{self._tile.caption} Each number is a thread, and stands for {down}x{across} scalars"
            + ("; only the top left is shown." if shown.size * down * across < owners.size else "."),
            *("".join(f" {'.' if x == _NOBODY else x:>{width}}" for x in line) for line in shown.tolist()),
        ]

    def _figure(self) -> Figure:
        figure = Figure(f"{self._tile.title}: threads and banks")
        figure.heading("Which thread holds what")
        legend = "A colour is a warp, and numbers are lanes of warp 0." * (len(self.thread_map) > WARP_SIZE)
        figure.paragraph(f"{self._tile.caption} {legend} Thread 0 is the strong colour.")
        self._draw_threads(figure)
        for access in self.accesses:
            figure.heading(f"Banks of {'the worst' if access.conflicts else 'one'} {access.kind}")
            figure.paragraph(self._cost(access))
            _draw_banks(figure, access)
        red = " Red lines are the conflicts." * bool(self.conflicts)
        figure.paragraph(
            f"A line is a wavefront, and a number the first lane that it serves from those banks.{red}"
        )
        figure.heading("Skew")
        figure.paragraph(f"{self._summary()} {self._advice()}")
        return figure

    def _summary(self) -> str:
        tile = self._tile
        rows = f"rows of {tile.width} {tile.element.short_name} and a skew of {self.skew}"
        return f"{len(self.thread_map)} threads share {rows}."

    def _cost(self, access: Access) -> str:
        return (
            f"In {self._tile.scope}, {counted(access.instructions, access.kind)} of {access.bytes} bytes "
            f"a lane take {counted(access.wavefronts, 'wavefront')}, "
            f"with {counted(access.conflicts, 'bank conflict')}."
        )

    def _advice(self) -> str:
        if self.least_skew is None:
            return "No skew removes the conflicts."
        if self.conflicts:
            return f"A skew of {self.least_skew} is the least that removes the conflicts."
        if self.least_skew == 0:
            return "These accesses need no skew."
        return f"Without a skew they would conflict; the least that works is {self.least_skew}."

    def _owners(self) -> Integers:
        """The first thread at each place of the picture."""
        lines, positions = np.moveaxis(self._tile.picture, -1, 0)
        shape = int(lines.max()) + 1, int(positions.max()) + 1
        check_size(shape[0] * shape[1], "scalars to show", 4 * MAX_SCALARS)
        owners = np.full(shape, _NOBODY)
        np.minimum.at(owners, (lines, positions), np.arange(len(lines))[:, None])
        return owners

    def _draw_threads(self, figure: Figure) -> None:
        owners = self._owners()
        across, down = (_repeats(owners, axis) for axis in (1, 0))
        owners = owners[::down, ::across]
        width = min(WIDTH / owners.shape[1], 56)
        height = min(_LINE_HEIGHT + 5 * (len(owners) < 4), 360 / len(owners))
        named = {_NOBODY}
        for line, threads in enumerate(owners):
            # Beyond the first warp, one box stands for a run of a warp's threads.
            shades = np.where(threads < WARP_SIZE, threads, threads // WARP_SIZE * WARP_SIZE)
            for position, count, thread in _runs(shades.tolist()):
                box = position * width, 4 + line * height, count * width, height
                if thread != _NOBODY:
                    figure.box(*box, PALETTE[thread // WARP_SIZE % len(PALETTE)], 0.3 if thread else 0.8)
                if thread < WARP_SIZE:
                    figure.label_inside(*box, thread)
                elif thread not in named:
                    figure.label_inside(*box, f"warp {thread // WARP_SIZE}")
                    named.add(thread)
        figure.y += 4 + len(owners) * height


def explain_tile(tile: Tile, skew: int | None) -> TileExplanation:
    skew = tile.skew if skew is None else skew
    if skew < 0 or (tile.width + skew) % tile.alignment:
        raise ValueError(
            f"the skew must not be negative, and with a row's {tile.width} scalars must make a multiple "
            f"of {tile.alignment} to keep the accesses aligned, but it is {skew}"
        )
    check_size(tile.width + skew, "scalars in a row with its skew")
    # After a whole line of banks, the pattern repeats.
    skews = range(-tile.width % tile.alignment, BANKS * BANK_BYTES // tile.element.size, tile.alignment)
    least = next((each for each in skews if not any(x.conflicts for x in tile.accesses(each))), None)
    return TileExplanation(tile.thread_map, tile.accesses(skew), skew, least, tile)


def _draw_banks(figure: Figure, access: Access) -> None:
    width = WIDTH / BANKS
    for bank in range(0, BANKS, 4):
        figure.label(bank * width + 1, 8, f"bank {bank}", 10, "start")
    figure.y += 16
    for phase in access._worst:
        for turn, wavefront in enumerate(phase):
            for bank, count, lane in _runs(_lanes_by_bank(wavefront)):
                box = bank * width, 0, count * width, _LINE_HEIGHT
                if lane == _NOBODY:
                    figure.box(*box, PALETTE[6], 0.12)
                else:
                    figure.box(*box, *((ALARM, 0.55) if turn else (PALETTE[0], 0.3)))
                    figure.label_inside(*box, lane)
            figure.y += _LINE_HEIGHT
    figure.y += 4


def _lanes_by_bank(wavefront: Wavefront) -> list[int]:
    firsts = {word % BANKS: lanes[0] for word, lanes in wavefront.items()}
    return [firsts.get(bank, _NOBODY) for bank in range(BANKS)]


def _runs(values: list[int]) -> Iterator[tuple[int, int, int]]:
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
