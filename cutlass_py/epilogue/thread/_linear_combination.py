"""Output operations that scale the accumulator and add the scaled source."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

import ml_dtypes
import numpy as np

from ...backends import expression
from ...backends.cpu.arithmetic import convert, evaluate
from ...backends.expression import Epilogue, Expression
from ...core.elements import float32
from ...core.overloads import integer
from ...core.rounding import FloatRoundStyle
from ...core.struct import NestedType
from ...core.template import Object, static_assert
from ._output_op import OutputOp, as_fragments
from ._params import ReluParams, as_scalar


class ScalingFunctor(Object):
    """An output operation with its alpha and beta."""

    _type: ClassVar[OutputOp[Any]]

    def __init__(self, params: Any) -> None:
        """Take alpha and beta from `params`, reading them now if it holds pointers."""
        self._params = params = self._type._as_params(params, "params")
        if params.alpha_ptr is not None:
            params.alpha = params.alpha_ptr[0]
        if params.beta_ptr is not None:
            params.beta = params.beta_ptr[0]

    def is_source_needed(self) -> bool:
        """Whether beta is nonzero. If it is not, a kernel skips the load of C."""
        return bool(self._params.beta != 0)

    def set_k_partition(self, k_partition: int) -> None:
        """Prepare for slice number `k_partition` of a serial split over K.

        Every slice but the first finds the result so far in its source, so its beta becomes 1.
        """
        if integer(k_partition, "k_partition"):
            self._params.beta = 1

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _params=copy.copy(self._params))
        return other

    def _evaluate(self, accumulator: Any, source: Any, uniform: Any = 0) -> np.ndarray[Any, Any]:
        op = self._type
        sums = as_fragments(accumulator, op.FragmentAccumulator, "accumulator")
        sources = [as_fragments(source, op.FragmentOutput, "source")]
        if sums.shape != sources[0].shape:
            raise ValueError(f"accumulator has shape {sums.shape}, but source has {sources[0].shape}")
        if uniform := as_scalar(uniform, op.ElementCompute, "uniform"):
            sources.append(np.broadcast_to(uniform, sums.shape))
        scaled = expression.linear(*(expression.source(slot) for slot in range(len(sources))))
        return evaluate(op._epilogue(scaled), sums, sources, op._scalars(self._params), op.ElementOutput)


class LinearCombinationFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source``, for one fragment, or for many along leading axes.

        It multiplies even if beta is zero, so a NaN in `source` comes through. Operators avoid that by
        asking `is_source_needed`.
        """
        return self._evaluate(accumulator, source)


class LinearCombinationClampFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any, uniform: Any = 0) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source + uniform``, limited to the output type's finite range.

        It takes one fragment, or many along leading axes. `uniform` is one number for them all.
        """
        return self._evaluate(accumulator, source, uniform)


class LinearCombinationReluFunctor(ScalingFunctor):
    def __call__(self, accumulator: Any, source: Any, uniform: Any = 0) -> np.ndarray[Any, Any]:
        """``alpha * accumulator + beta * source + uniform``, or the threshold if that is greater.

        It takes one fragment, or many along leading axes. `uniform` is one number for them all.
        """
        return self._evaluate(accumulator, source, uniform)


class LinearCombination(OutputOp[LinearCombinationFunctor]):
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
    """

    _object = LinearCombinationFunctor


class LinearCombinationClamp(OutputOp[LinearCombinationClampFunctor]):
    """`LinearCombination`, limited to the output type's finite range: the epilogue of a quantized GEMM.

    With an ``int8_t`` output, 200 becomes 127; with ``half_t``, 1e6 becomes 65504, not infinity. The usual
    compute type is ``float32``, which rounds sums beyond 2**24; ``int32_t`` keeps them exact.

    Args:
        ElementOutput: The type of C and D, which sets the limits.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of alpha, beta and the arithmetic; by default `ElementOutput`.
        Round: How conversions round.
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


class LinearCombinationRelu(OutputOp[LinearCombinationReluFunctor]):
    """`LinearCombination`, then a ReLU: ``D = max(alpha * accumulator + beta * source, threshold)``.

    As in CUTLASS, a NaN becomes the threshold when the compute type is ``float32``, and otherwise stays.
    Under split-K the maximum is taken once, of the whole sum.

    Args:
        ElementOutput: The type of C and D.
        Count: Elements that a thread handles at once.
        ElementAccumulator: The type of the sums; by default `ElementOutput`.
        ElementCompute: The type of the scalars and the arithmetic; by default `ElementOutput`.
        Round: How conversions round.
    """

    _object = LinearCombinationReluFunctor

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
