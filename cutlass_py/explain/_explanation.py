"""What every explanation can do."""

from __future__ import annotations

import abc
import textwrap

from ._svg import Figure

_TEXT_WIDTH = 100


class Explanation(abc.ABC):
    """``print`` it for text, or call `svg` for a figure. Jupyter shows the figure."""

    def svg(self) -> str:
        """The figure, as one ``<svg>`` element for a file or a web page. It takes the page's text colour."""
        return str(self._figure())

    def __str__(self) -> str:
        # A line that starts with a space is part of a table.
        return "\n".join(x if x[:1] == " " else textwrap.fill(x, _TEXT_WIDTH) for x in self._lines())

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str:
        return self.svg()

    @abc.abstractmethod
    def _figure(self) -> Figure: ...

    @abc.abstractmethod
    def _lines(self) -> list[str]: ...


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
