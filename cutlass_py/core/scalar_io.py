"""Numbers as C++ prints them."""

from __future__ import annotations

from typing import Any, ClassVar

from .elements import element_type
from .registers import as_values
from .struct import Struct
from .template import TypeValue


class Printable(Struct):
    value: Any
    """The number."""

    _type: ClassVar[ScalarIO]
    _fields = ("value",)

    def __init__(self, value: Any = 0) -> None:
        """Hold `value`, in the type `T`."""
        self.value = value

    def _converted(self, field: str, value: Any) -> Any:
        values = as_values(value, self._type._element, field)
        if values.ndim:
            raise TypeError(f"value must be one number, but has shape {values.shape}")
        return values[()]

    def __str__(self) -> str:
        if self._type._element.is_integer:
            return str(int(self.value))
        number = complex(self.value)
        return f"{number.real:g}+i{number.imag:g}" if number.imag else f"{number.real:g}"


class ScalarIO(TypeValue[Printable]):
    """A number of the element type `T` whose ``str`` is what CUTLASS prints for it in a tensor.

    Floats get six digits. C++ needs it so that 8-bit integers do not print as characters.
    """

    _object = Printable

    def __init__(self, T: Any) -> None:
        self._arguments = (self._element,) = (element_type(T),)
