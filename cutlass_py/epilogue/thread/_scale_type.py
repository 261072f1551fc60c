"""Which terms of a linear combination are there."""

from __future__ import annotations

import enum


class ScaleType:
    """Says, as a template argument, which of alpha, beta and the source an output operation uses."""

    class Kind(enum.IntEnum):
        """The enumeration itself. As in C++, its enumerators are also members of `ScaleType`."""

        Default = 0
        NoBetaScaling = 1
        OnlyAlphaScaling = 2
        OnlyAlphaPerChannelScaling = 3
        Nothing = 4

    Default = Kind.Default
    """``alpha * accumulator + beta * source``."""
    NoBetaScaling = Kind.NoBetaScaling
    """``alpha * accumulator + source``, whatever beta is: the way to add a bias."""
    OnlyAlphaScaling = Kind.OnlyAlphaScaling
    """``alpha * accumulator``. An operator does not read C."""
    OnlyAlphaPerChannelScaling = Kind.OnlyAlphaPerChannelScaling
    """An alpha for each column. Only CUTLASS's fused pairs of products supply those, so it is refused."""
    Nothing = Kind.Nothing
    """The accumulator alone. An operator does not read C."""
