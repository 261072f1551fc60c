"""Rounding styles."""

import enum


class FloatRoundStyle(enum.IntEnum):
    """How a conversion chooses between the two values around one that it cannot represent."""

    round_indeterminate = 0
    """No promise; this package rounds to nearest."""
    round_toward_zero = 1
    """The one of smaller magnitude."""
    round_to_nearest = 2
    """The nearer one; on a tie, the even one."""
    round_toward_infinity = 3
    """The greater one."""
    round_toward_neg_infinity = 4
    """The smaller one."""
