"""Facts about types, as templates."""

from __future__ import annotations

from typing import Any

from .elements import complex64, complex128, element_type, float32, float64, half_t
from .rounding import FloatRoundStyle
from .shapes import Array
from .template import TypeValue, static_assert


class sizeof_bits(TypeValue[Any]):
    """The size of a type in bits, since ``sizeof`` cannot tell that two ``int4b_t`` share a byte.

    Args:
        T: An element type or an `Array`.
    """

    def __init__(self, T: Any) -> None:
        self._arguments = (kind,) = (T if isinstance(T, Array) else element_type(T),)
        self.value = 8 * kind._bytes if isinstance(kind, Array) else kind.bits
        """The number of bits. An array takes whole bytes."""


class RealType(TypeValue[Any]):
    """The type of the real part of the element type `T`."""

    def __init__(self, T: Any) -> None:
        self._arguments = (element,) = (element_type(T),)
        self.Type = {complex64: float32, complex128: float64}.get(element, element)
        """`T` itself, unless it is complex."""


class numeric_limits(TypeValue[Any]):
    """``std::numeric_limits<half_t>``, with CUTLASS's values. For other types, use ``ml_dtypes.finfo``.

    `digits`, `min` and `epsilon` are not what the C++ standard means by those names.

    Args:
        T: ``half_t``.
    """

    is_specialized = True
    """The members are defined."""
    is_signed = True
    """Values may be negative."""
    is_integer = False
    """Values may have fractions."""
    is_exact = False
    """Results are rounded."""
    has_infinity = True
    """There is a value for infinity."""
    has_quiet_NaN = True
    """There is a NaN."""
    has_signaling_NaN = False
    """No NaN raises an exception."""
    has_denorm = 1
    """``std::denorm_present``: there are subnormal values."""
    has_denorm_loss = True
    """Accuracy lost among the subnormal values counts as such, and not as an inexact result."""
    round_style = FloatRoundStyle.round_to_nearest
    """How arithmetic rounds."""
    is_iec559 = True
    """It is a format of IEEE 754."""
    is_bounded = True
    """There are finitely many values."""
    is_modulo = False
    """An overflow does not wrap."""
    digits = 10
    """The stored bits of the mantissa, without its leading one."""

    def __init__(self, T: Any) -> None:
        static_assert(element_type(T) is half_t, "CUTLASS gives the limits of half_t only", T=T)
        self._arguments = (half_t,)

    def min(self) -> Any:
        """The least positive value, ``2**-24``, which is subnormal."""
        return half_t(2**-24)

    def lowest(self) -> Any:
        """The least finite value, -65504."""
        return half_t(-65504)

    def max(self) -> Any:
        """The greatest finite value, 65504."""
        return half_t(65504)

    def epsilon(self) -> Any:
        """``2**-9``, which is twice the gap from 1 to the next value."""
        return half_t(2**-9)

    def round_error(self) -> Any:
        """The largest error of a rounding, in units of the last place: 0.5."""
        return half_t(0.5)

    def infinity(self) -> Any:
        """Positive infinity."""
        return half_t("inf")

    def quiet_NaN(self) -> Any:
        """The NaN that a GPU's arithmetic gives, with every bit but the sign set."""
        return half_t.bitcast(0x7FFF)

    def signaling_NaN(self) -> Any:
        """The same as `quiet_NaN`."""
        return self.quiet_NaN()

    def denorm_min(self) -> Any:
        """The same as `min`."""
        return self.min()
