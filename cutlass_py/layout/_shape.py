"""The size of a tile, in the order in which it is stored."""

from __future__ import annotations

from typing import Any

from ..core.instantiation import at_least
from ..core.template import TypeValue


class PitchLinearShape(TypeValue[Any]):
    """A size along memory and across it, so that one shape serves row-major and column-major tiles.

    Args:
        Contiguous: The length of a line, along which elements are neighbours in memory.
        Strided: The number of lines.
    """

    def __init__(self, Contiguous: int, Strided: int) -> None:
        self._arguments = contiguous, strided = tuple(at_least(0, Contiguous=Contiguous, Strided=Strided))
        self.kContiguous = contiguous
        """The size along a line."""
        self.kStrided = strided
        """The size across the lines."""
        self.kCount = contiguous * strided
        """The product of the two."""
