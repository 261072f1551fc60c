"""Facts about element types, as templates."""

from __future__ import annotations

from typing import Any

from .elements import element_type
from .integers import round_up
from .shapes import AlignedArray, Array
from .template import TypeValue


class sizeof_bits(TypeValue[Any]):
    """The size of a type in bits, since ``sizeof`` cannot tell that two ``int4b_t`` share a byte.

    Args:
        T: An element type or an `Array`.
    """

    def __init__(self, T: Any) -> None:
        if isinstance(T, Array):
            bits = round_up(T._bits, 8 * T.Alignment if isinstance(T, AlignedArray) else 8)
        else:
            T = element_type(T)
            bits = T.bits
        self._arguments = (T,)
        self.value = bits
        """The number of bits. An array takes whole bytes."""
