"""Explains a tile in shared memory: who holds what, and which accesses conflict."""

from __future__ import annotations

from dataclasses import dataclass

from ._banks import BANK_BYTES, BANKS, Access, Wavefront
from ._explanation import Explanation, counted
from ._owners import LINE_HEIGHT, NOBODY, Owners, runs
from ._svg import ALARM, PALETTE, WIDTH, Figure
from ._tiles import Integers, Tile, check_size


@dataclass(frozen=True, eq=False, repr=False)
class TileExplanation(Explanation):
    """How threads share a tile in shared memory, and what their accesses cost."""

    thread_map: Integers
    """``thread_map[thread, i]`` is the (row, column) of that thread's scalar `i`.

    Those are of the output tile for ``GemmEpilogue``, and otherwise of the tile in shared memory. In a
    pitch-linear tile they are (strided, contiguous).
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
        return [
            f"{self._tile.title}: {self._summary()}",
            "",
            *map(self._cost, self.accesses),
            self._advice(),
            "",
            *self._owners().lines(),
        ]

    def _figure(self) -> Figure:
        figure = Figure(f"{self._tile.title}: threads and banks")
        figure.heading("Which thread holds what")
        self._owners().draw(figure)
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
        swizzled = f"a swizzled tile of {tile.element.short_name}"
        return f"{len(self.thread_map)} threads share {rows if tile.alignment else swizzled}."

    def _cost(self, access: Access) -> str:
        return (
            f"In {self._tile.scope}, {counted(access.instructions, access.kind)} of {access.bytes} bytes "
            f"a lane take {counted(access.wavefronts, 'wavefront')}, "
            f"with {counted(access.conflicts, 'bank conflict')}."
        )

    def _advice(self) -> str:
        if self._tile.alignment is None:
            return "A swizzled layout takes no skew."
        if self.least_skew is None:
            return "No skew removes the conflicts."
        if self.conflicts:
            return f"A skew of {self.least_skew} is the least that removes the conflicts."
        if self.least_skew == 0:
            return "These accesses need no skew."
        return f"Without a skew they would conflict; the least that works is {self.least_skew}."

    def _owners(self) -> Owners:
        return Owners(self._tile.picture, self._tile.caption)


def explain_tile(tile: Tile, skew: int | None) -> TileExplanation:
    skew = tile.skew if skew is None else skew
    if tile.alignment is None:
        if skew:
            raise ValueError(f"a swizzled layout takes no skew, but it is {skew}")
        accesses = tile.accesses(0)
        return TileExplanation(tile.thread_map, accesses, 0, None if accesses[0].conflicts else 0, tile)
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
            for bank, count, lane in runs(_lanes_by_bank(wavefront)):
                box = bank * width, 0, count * width, LINE_HEIGHT
                if lane == NOBODY:
                    figure.box(*box, PALETTE[6], 0.12)
                else:
                    figure.box(*box, *((ALARM, 0.55) if turn else (PALETTE[0], 0.3)))
                    figure.label_inside(*box, lane)
            figure.y += LINE_HEIGHT
    figure.y += 4


def _lanes_by_bank(wavefront: Wavefront) -> list[int]:
    firsts = {word % BANKS: lanes[0] for word, lanes in wavefront.items()}
    return [firsts.get(bank, NOBODY) for bank in range(BANKS)]
