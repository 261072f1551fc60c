"""Integer arithmetic that C++ does at compile time."""

from __future__ import annotations

from typing import Any

from .instantiation import at_least
from .overloads import integer
from .template import TypeValue, static_assert


class is_pow2(TypeValue[Any]):
    """Whether the integer `N` is a power of two."""

    def __init__(self, N: int) -> None:
        self._arguments = (n,) = (integer(N, "N"),)
        self.value = n & (n - 1) == 0
        """True for 1, 2, 4 and so on, and for 0 too."""


class Logarithm(TypeValue[Any]):
    def __init__(self, N: int, CurrentVal: int | None = None, Count: int = 0) -> None:
        n, current = at_least(1, N=N, CurrentVal=N if CurrentVal is None else CurrentVal)
        self._arguments = n, current, *at_least(0, Count=Count)
        self._floor = int(Count) + current.bit_length() - 1


class log2_down(Logarithm):
    """The base-2 logarithm of `N`, rounded down.

    C++ halves `CurrentVal` down to 1 and counts the steps in `Count`, so leave both out.
    """

    @property
    def value(self) -> int:
        """The exponent of the greatest power of two that is at most `N`."""
        return self._floor


class log2_up(Logarithm):
    """The base-2 logarithm of `N`, rounded up.

    C++ halves `CurrentVal` down to 1 and counts the steps in `Count`, so leave both out.
    """

    @property
    def value(self) -> int:
        """The exponent of the least power of two that is at least `N`."""
        return self._floor + int(1 << self._floor < self._arguments[0])


class sqrt_est(TypeValue[Any]):
    """A power of two near the square root of `N`: the shorter side of a nearly square grid."""

    def __init__(self, N: int) -> None:
        self.value = 1 << log2_up(N).value // 2
        """Two to the power of half of ``log2_up(N)``, rounded down."""
        self._arguments = (int(N),)


class divide_assert(TypeValue[Any]):
    """A division of `Dividend` by `Divisor` that refuses to leave a remainder."""

    def __init__(self, Dividend: int, Divisor: int) -> None:
        self._arguments = a, b = integer(Dividend, "Dividend"), integer(Divisor, "Divisor")
        static_assert(b != 0 and a % b == 0, "Divisor must divide Dividend", Dividend=a, Divisor=b)
        self.value = a // b
        """The quotient."""


class Min(TypeValue[Any]):
    """The lesser of the integers `A` and `B`."""

    def __init__(self, A: int, B: int) -> None:
        self._arguments = a, b = integer(A, "A"), integer(B, "B")
        self.kValue = min(a, b)
        """That integer."""


class Max(TypeValue[Any]):
    """The greater of the integers `A` and `B`."""

    def __init__(self, A: int, B: int) -> None:
        self._arguments = a, b = integer(A, "A"), integer(B, "B")
        self.kValue = max(a, b)
        """That integer."""
