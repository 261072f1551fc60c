"""The operation that joins partial sums."""

from __future__ import annotations

from typing import Any, ClassVar

from ...core.functional import plus
from ...core.shapes import Array
from ...core.struct import EmptyParams
from ...core.template import Object, TypeValue


class _Functor(Object):
    _type: ClassVar[ReductionOpPlus]

    def __init__(self, params: Any) -> None:
        """It has no state, so `params` is empty: a `Params`, or ``()``."""
        self._type.Params._coerce(params, "params")

    def __call__(self, lhs: Any, rhs: Any) -> Any:
        """``lhs + rhs``, for one fragment, or for many along leading axes."""
        return self._type.Operator()(lhs, rhs)


class ReductionOpPlus(TypeValue[_Functor]):
    """Adds two fragments of partial sums, such as those of two partitions of K.

    Args:
        Element: The type of the sums.
        Count: Elements in a fragment.
    """

    _object = _Functor

    def __init__(self, Element: Any, Count: int) -> None:
        self.Fragment = Array(Element, Count)
        """The type of both operands, and of the result."""
        self.Element = self.Fragment.Element
        """The type of the sums."""
        self.kCount = self.Fragment.kElements
        """Elements in a fragment."""
        self.Operator = plus(self.Fragment)
        """The addition that it uses."""
        self._arguments = self.Element, self.kCount

    @property
    def Params(self) -> EmptyParams:
        """An empty struct, since an addition takes no scalars."""
        return EmptyParams(self)
