"""The functions that `LinearCombinationGeneric` can end in."""

from __future__ import annotations

from typing import Any, ClassVar

from ...backends import expression
from ...backends.cpu.arithmetic import evaluate
from ...backends.expression import Epilogue, Expression
from ...core.elements import element_type, float32
from ...core.registers import as_values
from ...core.shapes import Array
from ...core.template import Object, TypeValue, static_assert

_FIRST_CONSTANT = 2
"""The scalars before it are alpha and beta."""


class ActivationFunctor(Object):
    _type: ClassVar[Activation]

    def __call__(self, value: Any) -> Any:
        """The function of a number, or of each element of a fragment or a NumPy array."""
        kind, element = self._type, self._type._element
        epilogue = Epilogue(kind._of(expression.ACCUMULATOR), element)
        values = as_values(value, element, "value")
        return evaluate(epilogue, values, (), (1, 0, *kind._constants), element).copy()[()]


class Activation(TypeValue[ActivationFunctor]):
    """An instantiated activation."""

    _object = ActivationFunctor
    _operation: ClassVar[str]
    _kinds: ClassVar[tuple[str, ...]] = ("float",)
    """The kinds of element that it is defined for."""
    _constants: ClassVar[tuple[float, ...]] = ()

    def __init__(self, T: Any) -> None:
        self._element = element = T.Element if isinstance(T, Array) else element_type(T)
        static_assert(element.kind in self._kinds, f"{type(self).__name__} is not defined for T", T=element)
        self._arguments = (T if isinstance(T, Array) else element,)

    def _of(self, x: Expression) -> Expression:
        return expression.apply(self._operation, x)

    def _maximum(self, x: Expression) -> Expression:
        """Of `x` and 0. As in CUTLASS, a NaN gives way only in ``float32``."""
        return expression.apply("fmax" if self._element is float32 else "maximum", x, expression.ZERO)


class Identity(Activation):
    """``x`` itself.

    Args:
        T: The element type, or an `Array` of it.
    """

    _kinds = ("float", "int", "uint", "complex")

    def _of(self, x: Expression) -> Expression:
        return x


class ReLu(Activation):
    """``max(x, 0)``. A ``float32`` NaN becomes 0, and any other stays.

    Args:
        T: The element type, or an `Array` of it.
    """

    _kinds = ("float", "int", "uint")

    def _of(self, x: Expression) -> Expression:
        return self._maximum(x)


class Sigmoid(Activation):
    """``1 / (1 + exp(-x))``.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _operation = "sigmoid"


class SiLu(Activation):
    """``x * sigmoid(x)``, also called swish.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _operation = "silu"


class Tanh(Activation):
    """The hyperbolic tangent.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _operation = "tanh"


class GELU(Activation):
    """``x`` times the normal distribution's probability of being below ``x``.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _operation = "gelu"


class GELU_taylor(Activation):
    """The usual approximation of `GELU`, by the hyperbolic tangent of a cubic.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _operation = "gelu_tanh"


class HardSwish(Activation):
    """``x * clip(x + 3, 0, 6) / 6``: `SiLu` without the exponential.

    Args:
        T: A floating-point type, or an `Array` of one.
    """

    _constants = (3, 6)

    def _of(self, x: Expression) -> Expression:
        three, six = (expression.scalar(_FIRST_CONSTANT + index) for index in range(2))
        gate = expression.apply("minimum", self._maximum(expression.apply("add", x, three)), six)
        return expression.apply("divide", expression.apply("multiply", x, gate), six)
