"""A narrow figure, drawn from the top down.

Text and lines take the page's colour and fills are translucent, so one figure suits light and dark
pages. It has no ids or style sheet, so several can be inlined in one page.
"""

from __future__ import annotations

import textwrap
from xml.etree import ElementTree

WIDTH = 448
"""In the figure's units, which are about a pixel on a phone."""

PALETTE = ("#2f81f7", "#2ea043", "#d29922", "#a371f7", "#1fb5b5", "#db61a2", "#8b949e", "#8fb500")
ALARM = "#f85149"

_MARGIN = 4
_MAX_SHAPES = 50_000
_GLYPH_WIDTH = 0.54  # Of the font size, on average.


class Figure:
    def __init__(self, title: str) -> None:
        self.y = 0.0
        """The top of the free space."""
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.set("aria-label", title)  # Sphinx's search throws on a match inside a <title>.

    def heading(self, text: str) -> None:
        self.y += 14 if self.y else 0
        self._lines(text, 14, font_weight="bold")

    def paragraph(self, text: str) -> None:
        self._lines(text, 13)
        self.y += 4

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, strength: float = 0.35
    ) -> None:
        """A rectangle, `y` below the top of the free space, with a hairline gap around it."""
        gap = min(1, width / 5, height / 5)
        size = {"width": width - gap, "height": height - gap}
        self._add("rect", x=x + gap / 2, y=self.y + y + gap / 2, **size, fill=colour, fill_opacity=strength)

    def label(self, x: float, y: float, text: object, size: float = 10, anchor: str = "middle") -> None:
        """Text whose middle is `y` below the top of the free space."""
        element = self._add("text", x=x, y=self.y + y + 0.35 * size, font_size=size, text_anchor=anchor)
        element.text = str(text)

    def label_inside(self, x: float, y: float, width: float, height: float, *texts: object) -> None:
        """Label a box with the first of `texts` that fits, if any does."""
        for text in texts:
            size = min(12, width / (_GLYPH_WIDTH * max(2, len(str(text))) + 0.6), height - 1)
            if size >= 8:
                self.label(x + width / 2, y + height / 2, text, size)
                return

    def __str__(self) -> str:
        self._root.attrib |= {
            "viewBox": f"{-_MARGIN} {-_MARGIN} {WIDTH + 2 * _MARGIN} {self.y + 2 * _MARGIN:.0f}",
            "style": "width:100%;max-width:540px;height:auto",
            "fill": "currentColor",
            "font-family": "system-ui,sans-serif",
        }
        return ElementTree.tostring(self._root, encoding="unicode")

    def _lines(self, text: str, size: float, **style: str) -> None:
        glyph = size * _GLYPH_WIDTH * (1.15 if style else 1)
        for line in textwrap.wrap(text, int(WIDTH / glyph)):
            self._add("text", x=0, y=self.y + size, font_size=size, **style).text = line
            self.y += 1.4 * size

    def _add(self, tag: str, **attributes: float | str) -> ElementTree.Element:
        if len(self._root) == _MAX_SHAPES:
            raise ValueError(f"the tile is too large to draw: a figure's limit is {_MAX_SHAPES:,} shapes")
        spelt = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, spelt)
