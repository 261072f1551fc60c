"""A linear combination that ends in an activation."""

from __future__ import annotations

from typing import Any

from ...backends.expression import Epilogue, Expression
from ...core.rounding import FloatRoundStyle
from ...core.shapes import Array
from ...core.template import static_assert
from ._activations import GELU, Activation, Sigmoid, SiLu
from ._linear_combination import LinearCombinationFunctor, Scaling
from ._scale_type import ScaleType


class LinearCombinationGeneric(Scaling[LinearCombinationFunctor]):
    """`LinearCombination`, then an activation: ``D = f(alpha * accumulator + beta * source)``.

    Under split-K the activation acts once, on the whole sum.

    Args:
        ActivationFunctor: A template such as `GELU`, without its argument. One written in Python is refused,
            since a GPU cannot run it; `matmul` can trace one.
        ElementOutput: The type of C and D.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of alpha, beta and the arithmetic; by default `ElementOutput`.
        Scale: Which of alpha, beta and the source it uses.
        Round: How conversions round.
        IsHeavy: Whether the activation takes many instructions.
    """

    _object = LinearCombinationFunctor
    _waits_for_last_slice = True

    def __init__(
        self,
        ActivationFunctor: Any,
        ElementOutput: Any,
        Count: int,
        ElementAccumulator: Any = None,
        ElementCompute: Any = None,
        Scale: ScaleType.Kind = ScaleType.Default,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
        IsHeavy: bool = False,
    ) -> None:
        super().__init__(ElementOutput, Count, ElementAccumulator, ElementCompute, Round, Scale)
        static_assert(
            ActivationFunctor in Activation.__subclasses__(),
            "ActivationFunctor must be a template from epilogue.thread, such as GELU, without its argument",
            ActivationFunctor=ActivationFunctor,
        )
        static_assert(IsHeavy in (False, True), "IsHeavy must be a bool", IsHeavy=IsHeavy)
        self._activation: Activation = ActivationFunctor(self.ElementCompute)
        self.kIsHeavy = bool(IsHeavy)
        """CUTLASS's hint that the epilogue's loop is too long to unroll. It changes no result."""
        self._arguments = ActivationFunctor, *self._arguments[:4], Scale, Round, self.kIsHeavy

    @property
    def FragmentCompute(self) -> Array:
        """`kCount` elements of the compute type: the values between the conversions."""
        return self.ComputeFragment

    def _epilogue(self, scaled: Expression) -> Epilogue:
        return super()._epilogue(self._activation._of(scaled))

    def _scalars(self, params: Any) -> tuple[Any, ...]:
        return params.alpha, params.beta, *map(self.ElementCompute, self._activation._constants)


def _alias(name: str, activation: type[Activation]) -> Any:
    def alias(
        ElementOutput: Any,
        Count: int,
        ElementAccumulator: Any = None,
        ElementCompute: Any = None,
        Scale: ScaleType.Kind = ScaleType.Default,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
    ) -> LinearCombinationGeneric:
        return LinearCombinationGeneric(
            activation, ElementOutput, Count, ElementAccumulator, ElementCompute, Scale, Round, True
        )

    alias.__name__ = alias.__qualname__ = name
    alias.__doc__ = f"The `LinearCombinationGeneric` that ends in `{activation.__name__}`."
    return alias


LinearCombinationGELU = _alias("LinearCombinationGELU", GELU)
LinearCombinationSigmoid = _alias("LinearCombinationSigmoid", Sigmoid)
LinearCombinationSilu = _alias("LinearCombinationSilu", SiLu)
