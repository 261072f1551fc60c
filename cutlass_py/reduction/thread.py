"""``cutlass::reduction::thread``: sums within one thread's registers."""

from __future__ import annotations

from typing import Any, ClassVar, overload

import numpy as np

from ..backends.cpu.arithmetic import convert
from ..core.elements import element_type, half_t
from ..core.functional import plus
from ..core.instantiation import at_least
from ..core.overloads import bind
from ..core.shapes import Array
from ..core.struct import EmptyParams
from ..core.template import Object, TypeValue, static_assert

__all__ = ["Reduce", "ReduceAdd"]


class _Reduce(Object):
    _type: ClassVar[Reduce]

    @overload
    def __call__(self, lhs: Any, rhs: Any) -> Any: ...
    @overload
    def __call__(self, input: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """``lhs + rhs``; or the sum of a fragment, as a fragment of one. Leading axes are threads."""
        operation, kind = self._type._arguments
        if operation == plus(kind):
            return operation()(**bind(repr(self._type), [("lhs", "rhs")], args, kwargs))
        terms = kind._checked(bind(repr(self._type), [("input",)], args, kwargs)["input"], "input")
        # Unlike `sum`, `accumulate` adds in order, and rounds after each term.
        with np.errstate(all="ignore"):
            total = np.add.accumulate(terms, axis=-1, dtype=terms.dtype)[..., -1:]
        # A sum starts from +0, which absorbs a -0. A single half is returned as it is.
        is_copied = kind.Element is half_t and kind.kElements == 1
        return Array(kind.Element, 1)(total if is_copied else total + np.zeros_like(total))


class Reduce(TypeValue[_Reduce]):
    """Adds up the elements of a fragment, from the first to the last; or adds two numbers.

    Each step rounds to the element type. That is the order on a host. A GPU adds ``half_t`` in pairs, the
    even and the odd elements apart, and so may round differently.

    Args:
        Op: ``plus(Element)``. No other operation is defined.
        T: `Element`, to add two numbers; or an `Array` or `AlignedArray` of it.
    """

    _object = _Reduce

    def __init__(self, Op: Any, T: Any) -> None:
        kind = T if isinstance(T, Array) else element_type(T)
        element = kind.Element if isinstance(kind, Array) else kind
        static_assert(Op in (plus(element), plus(kind)), f"Op must be {plus(element)}", Op=Op)
        self._arguments = Op, kind


class _ReduceAdd(Object):
    _type: ClassVar[ReduceAdd]

    def __init__(self, params: Any = ()) -> None:
        """Keep `params`, which are empty."""
        self.params = self._type.Params._coerce(params, "params")
        """The `Params` that it was made with."""

    def __call__(self, accumulator: Any, element: Any) -> Any:
        """``accumulator + element``, element by element, for one thread or many."""
        kind = self._type
        total = kind.FragmentAccumulator._checked(accumulator, "accumulator")
        terms = kind.FragmentElement._checked(element, "element")
        return kind._add()(total, convert(terms, kind.ElementAccumulator))


class ReduceAdd(TypeValue[_ReduceAdd]):
    """Adds one fragment of partial sums to a running total: the step that `kernel.ReduceSplitK` repeats.

    Args:
        ElementAccumulator: The type of the total.
        Element: The type of a partial sum. It is converted to the total's type first, rounding to nearest.
        Count: Elements in a fragment.
    """

    _object = _ReduceAdd

    def __init__(self, ElementAccumulator: Any, Element: Any, Count: int = 1) -> None:
        total, element = element_type(ElementAccumulator), element_type(Element)
        (count,) = at_least(1, Count=Count)
        rule = "a conversion must not drop an imaginary part"
        keeps_all = total.kind == "complex" or element.kind != "complex"
        static_assert(keeps_all, rule, ElementAccumulator=total, Element=element)
        self._arguments = total, element, count
        self.ElementAccumulator = total
        """The type of the total."""
        self.Element = element
        """The type of a partial sum."""
        self.kCount = count
        """Elements in a fragment."""
        self.FragmentAccumulator = Array(total, count)
        """One thread's totals."""
        self.FragmentElement = Array(element, count)
        """One thread's partial sums, from one partition."""
        self._add = plus(self.FragmentAccumulator)

    @property
    def Params(self) -> EmptyParams:
        """An empty struct. ``()`` stands for it."""
        return EmptyParams(self)
