"""The base class of the output operations."""

from __future__ import annotations

import enum
from typing import Any, TypeVar

from ...backends.expression import Epilogue, Expression
from ...core.elements import element_type
from ...core.overloads import integer
from ...core.rounding import FloatRoundStyle
from ...core.shapes import Array
from ...core.struct import NestedType
from ...core.template import Object, TypeValue, enumerator_name, static_assert
from ._params import Params


def _spelt(argument: Any) -> str:
    if isinstance(argument, enum.Enum):
        return enumerator_name(argument)
    return argument.__name__ if isinstance(argument, type) else str(argument)


_Functor = TypeVar("_Functor", bound=Object)


class OutputOp(TypeValue[_Functor]):
    """What the output operations' templates share, and how an operator turns one into an epilogue."""

    def __init__(
        self,
        ElementOutput: Any,
        Count: int,
        ElementAccumulator: Any = None,
        ElementCompute: Any = None,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
    ) -> None:
        output = element_type(ElementOutput)
        accumulator = output if ElementAccumulator is None else element_type(ElementAccumulator)
        compute = output if ElementCompute is None else element_type(ElementCompute)
        static_assert(integer(Count, "Count") > 0, "a fragment needs at least one element", Count=Count)
        static_assert(isinstance(Round, FloatRoundStyle), "Round must be a FloatRoundStyle", Round=Round)
        static_assert(
            (output.kind == "complex") == (compute.kind == "complex") >= (accumulator.kind == "complex"),
            "a conversion must not drop an imaginary part",
            ElementOutput=output,
            ElementAccumulator=accumulator,
            ElementCompute=compute,
        )
        self._arguments = output, int(Count), accumulator, compute, Round
        self.ElementOutput = output
        """The type of the source and of the result: an operator's C and D."""
        self.kCount = int(Count)
        """Elements in a fragment. An operator stores this many at once, so it is the alignment of C and D."""
        self.ElementAccumulator = accumulator
        """The type of the sums that come in."""
        self.ElementCompute = compute
        """The type of alpha and beta. Both inputs are converted to it, and each operation rounds to it."""
        self.kRound = Round
        """How the conversions to the compute type and to the output type round."""
        self._check()

    @property
    def FragmentOutput(self) -> Array:
        """`kCount` elements of the output type: the source, and the result."""
        return Array(self.ElementOutput, self.kCount)

    @property
    def FragmentAccumulator(self) -> Array:
        """`kCount` accumulators."""
        return Array(self.ElementAccumulator, self.kCount)

    @property
    def ComputeFragment(self) -> Array:
        """`kCount` elements of the compute type: the values between the conversions."""
        return Array(self.ElementCompute, self.kCount)

    @property
    def Params(self) -> NestedType[Any]:
        """The struct of alpha and beta, from which an object of this type is made."""
        return Params(self)

    def __repr__(self) -> str:
        shown = [*map(_spelt, self._arguments)]
        while shown[-1] in ("False", "FloatRoundStyle.round_to_nearest", "ScaleType.Default"):
            shown.pop()
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check(self) -> None:
        """Refuse the template arguments that this operation, unlike the others, cannot take."""

    def _as_params(self, value: Any, name: str) -> Any:
        """A copy of the argument `name`, which is this type's Params or a tuple."""
        return self.Params._coerce(value, name)

    def _as_default(self, params: Any) -> Any:
        """`params` as an operator uses them: with the alpha and beta that its `ScaleType` stands for."""
        return params

    def _epilogue(self, scaled: Expression) -> Epilogue:
        """The whole operation, given the expression for ``alpha * accumulator + beta * source``."""
        return Epilogue(scaled, self.ElementCompute, self.kRound)

    def _scalars(self, params: Any) -> tuple[Any, ...]:
        """The values of ``expression.scalar(0)``, ``scalar(1)`` and so on in `_epilogue`."""
        return params.alpha, params.beta
