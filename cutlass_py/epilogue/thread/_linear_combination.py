"""Output operations that scale the accumulator and add the scaled source."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, TypeVar

import ml_dtypes
import numpy as np

from ...backends import expression
from ...backends.cpu.arithmetic import convert, evaluate
from ...backends.expression import Epilogue, Expression
from ...core.elements import float32, int32_t
from ...core.overloads import integer, other_order
from ...core.rounding import FloatRoundStyle
from ...core.struct import NestedType
from ...core.template import Object, static_assert
from ._output_op import OutputOp
from ._params import ReluParams, as_scalar
from ._scale_type import ScaleType

_FIXED_SCALARS: dict[ScaleType.Kind, dict[str, int | None]] = {
    ScaleType.Default: {},
    ScaleType.NoBetaScaling: {"beta": 1, "beta_ptr": None},
    ScaleType.OnlyAlphaScaling: {"beta": 0, "beta_ptr": None},
    ScaleType.Nothing: {"alpha": 1, "alpha_ptr": None, "beta": 0, "beta_ptr": None},
}


class ScalingFunctor(Object):
    """An output operation with its alpha and beta."""

    _type: ClassVar[Scaling[Any]]
    _is_partial = False

    def __init__(self, params: Any) -> None:
        """Take alpha and beta from `params`, reading them now if it holds pointers."""
        self._params = params = self._type._as_params(params, "params")
        if params.alpha_ptr is not None:
            params.alpha = params.alpha_ptr[0]
        if params.beta_ptr is not None:
            params.beta = params.beta_ptr[0]

    def is_source_needed(self) -> bool:
        """Whether beta is nonzero, unless `kScale` decides. If not, a kernel skips the load of C."""
        return bool(self._type._as_default(self._params).beta != 0)

    def set_k_partition(self, k_partition: int, k_partition_count: int | None = None) -> None:
        """Prepare for slice number `k_partition` of a serial split over K.

        Every slice but the first finds the result so far in its source, so its beta becomes 1. Given
        `k_partition_count`, every slice but the last leaves out the ReLU or other activation.
        """
        if integer(k_partition, "k_partition"):
            self._params.beta = 1
        if k_partition_count is not None:
            is_last = k_partition + 1 == integer(k_partition_count, "k_partition_count")
            self._is_partial |= self._type._waits_for_last_slice and not is_last

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _params=copy.copy(self._params))
        return other

    def _evaluate(self, accumulator: Any, source: Any, uniform: Any = 0) -> np.ndarray[Any, Any]:
        op = self._type
        sums = op.FragmentAccumulator._checked(accumulator, "accumulator")
        addend = None if source is None else op.FragmentOutput._checked(source, "source")
        if addend is not None and sums.shape != addend.shape:
            raise ValueError(f"accumulator has shape {sums.shape}, but source has {addend.shape}")
        uniform = as_scalar(uniform, op.ElementCompute, "uniform")
        has_source = addend is not None and op.kScale is not ScaleType.Nothing
        scaled = expression.linear(
            expression.source(0) if has_source else None, expression.source(1) if uniform else None
        )
        epilogue = OutputOp._epilogue(op, scaled) if self._is_partial else op._epilogue(scaled)
        # As in CUTLASS, OnlyAlphaScaling only keeps a kernel from passing a source.
        params = self._params if op.kScale is ScaleType.OnlyAlphaScaling else op._as_default(self._params)
        return evaluate(epilogue, sums, [addend, uniform], op._scalars(params), op.ElementOutput)


class LinearCombinationFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any = None) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source``, for one fragment, or for many along leading axes.

        It multiplies even if beta is zero, so a NaN in `source` comes through. Operators avoid that by
        asking `is_source_needed`, and then give no source.
        """
        return self._evaluate(accumulator, source)


class LinearCombinationClampFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any = None, uniform: Any = 0) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source + uniform``, limited to the output type's finite range.

        It takes one fragment, or many along leading axes. `uniform` is one number for them all.
        """
        return self._evaluate(accumulator, source, uniform)


class LinearCombinationReluFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any = None, uniform: Any = 0) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source + uniform``, or the threshold if that is greater.

        It takes one fragment, or many along leading axes. `uniform` is one number for them all.
        """
        return self._evaluate(accumulator, source, uniform)


_Functor = TypeVar("_Functor", bound=ScalingFunctor)


class Scaling(OutputOp[_Functor]):
    """An output operation that has an alpha and a beta."""

    _waits_for_last_slice: ClassVar[bool] = False
    """Whether it has an activation, which must not act on part of a sum."""

    @other_order(4, lambda argument: isinstance(argument, ScaleType.Kind), "Scale", "Round")
    def __init__(
        self,
        ElementOutput: Any,
        Count: int,
        ElementAccumulator: Any = None,
        ElementCompute: Any = None,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
        Scale: ScaleType.Kind = ScaleType.Default,
    ) -> None:
        super().__init__(ElementOutput, Count, ElementAccumulator, ElementCompute, Round)
        static_assert(
            isinstance(Scale, ScaleType.Kind) and Scale in _FIXED_SCALARS,
            "Scale must be ScaleType's Default, NoBetaScaling, OnlyAlphaScaling or Nothing",
            Scale=getattr(Scale, "name", Scale),
        )
        self.kScale = Scale
        """Which of alpha, beta and the source it uses."""
        if Scale is not ScaleType.Default:
            self._arguments = *self._arguments[:4], Scale, Round

    def _as_default(self, params: Any) -> Any:
        if fixed := _FIXED_SCALARS[self.kScale]:
            params = copy.copy(params)
            for field, value in fixed.items():
                setattr(params, field, value)
        return params


class LinearCombination(Scaling[LinearCombinationFunctor]):
    """The epilogue of a plain GEMM: ``D = alpha * accumulator + beta * source``.

    Note that the accumulator and compute types default to the *output* type: for f16 results from
    f32 sums, write ``LinearCombination(half_t, 8, float32, float32)``. Conversion to an integer or
    fp8 type saturates, and arithmetic in an integer compute type wraps.

    Args:
        ElementOutput: The type of C and D.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of alpha, beta and the arithmetic; by default `ElementOutput`.
        Round: How conversions round.
        Scale: Which of alpha, beta and the source it uses. It may come before `Round`, as from CUTLASS 2.5.
    """

    _object = LinearCombinationFunctor


class LinearCombinationClamp(Scaling[LinearCombinationClampFunctor]):
    """`LinearCombination`, limited to the output type's finite range: the epilogue of a quantized GEMM.

    With an ``int8_t`` output, 200 becomes 127; with ``half_t``, 1e6 becomes 65504, not infinity. The usual
    compute type is ``float32``, which rounds sums beyond 2**24; ``int32_t`` keeps them exact.

    Args:
        ElementOutput: The type of C and D, which sets the limits.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of alpha, beta and the arithmetic; by default `ElementOutput`.
        Round: How conversions round.
        Scale: Which of alpha, beta and the source it uses. It may come before `Round`, as from CUTLASS 2.5.
    """

    _object = LinearCombinationClampFunctor

    def _check(self) -> None:
        is_real = self.ElementOutput.kind != "complex"
        static_assert(is_real, "only real numbers can be clamped", ElementOutput=self.ElementOutput)

    def _epilogue(self, scaled: Expression) -> Epilogue:
        # An integer output needs no clamp: its conversion saturates, and a float may not hold its limits.
        if not self.ElementOutput.is_integer:
            above_lowest = expression.apply("maximum", scaled, expression.scalar(2))
            scaled = expression.apply("minimum", above_lowest, expression.scalar(3))
        return super()._epilogue(scaled)

    def _scalars(self, params: Any) -> tuple[Any, ...]:
        if self.ElementOutput.is_integer:
            return params.alpha, params.beta
        largest = float(ml_dtypes.finfo(self.ElementOutput.dtype).max)
        limits = convert(
            np.array([-largest, largest]), self.ElementCompute, FloatRoundStyle.round_toward_zero
        )
        return params.alpha, params.beta, *limits


class FastLinearCombinationClamp(LinearCombinationClamp):
    """`LinearCombinationClamp` from ``int32_t`` sums to an integer output, by way of ``float32``.

    CUTLASS's converts by a shortcut that holds only for small sums. This one is right for any.

    Args:
        ElementOutput: The integer type of C and D, which sets the limits.
        Count: Elements that a thread handles at once.
        Scale: Which of alpha, beta and the source it uses.
        Round: How conversions round. It may also come in the place of `Scale`, as before CUTLASS 2.5.
    """

    kIsHeavy = False
    """CUTLASS's hint that the epilogue's loop is short enough to unroll."""

    @other_order(2, lambda argument: isinstance(argument, FloatRoundStyle), "Round")
    def __init__(
        self,
        ElementOutput: Any,
        Count: int,
        Scale: ScaleType.Kind = ScaleType.Default,
        Round: FloatRoundStyle = FloatRoundStyle.round_to_nearest,
    ) -> None:
        super().__init__(ElementOutput, Count, int32_t, float32, Round, Scale)
        output = self.ElementOutput
        static_assert(output.is_integer, "the output must be an integer", ElementOutput=output)
        self._arguments = output, self.kCount, Scale, Round


class LinearCombinationRelu(Scaling[LinearCombinationReluFunctor]):
    """`LinearCombination`, then a ReLU: ``D = max(alpha * accumulator + beta * source, threshold)``.

    As in CUTLASS, a NaN becomes the threshold when the compute type is ``float32``, and otherwise stays.
    Under split-K the maximum is taken once, of the whole sum.

    Args:
        ElementOutput: The type of C and D.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of the scalars and the arithmetic; by default `ElementOutput`.
        Round: How conversions round.
        Scale: Which of alpha, beta and the source it uses. It may come before `Round`, as from CUTLASS 2.5.
    """

    _object = LinearCombinationReluFunctor
    _waits_for_last_slice = True

    @property
    def Params(self) -> NestedType[Any]:
        """The struct of alpha, beta and the threshold, from which an object of this type is made."""
        return ReluParams(self)

    def _check(self) -> None:
        is_real = self.ElementOutput.kind != "complex"
        static_assert(is_real, "only real numbers have a maximum", ElementOutput=self.ElementOutput)

    def _epilogue(self, scaled: Expression) -> Epilogue:
        maximum = "fmax" if self.ElementCompute is float32 else "maximum"
        return super()._epilogue(expression.apply(maximum, scaled, expression.scalar(2)))

    def _scalars(self, params: Any) -> tuple[Any, ...]:
        return params.alpha, params.beta, params.threshold
