"""A product in float64, and how far from it each element of a correct result can lie.

The bounds are worst cases, so they hold for any order of summation, split of K and back end.
They assume that no accumulator overflows. Without an activation, the arrays may be CuPy's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..core import elements
from ..core.elements import ElementType, element_type
from ._operations import ACTIVATIONS
from ._rounding import Array, narrowed
from ._sums import ADDERS, accumulator_of

_TF32_TRUNCATION = 2.0**-10
_EPILOGUE_ROUNDINGS = 5  # Two conversions, a product and two sums, on the longest path.
_ACTIVATION_ROUNDINGS = 16  # An exponential or erf of a few ulps, and the arithmetic around it.


class _Activation(NamedTuple):
    slope: float
    """The largest magnitude of its derivative."""
    scale: Callable[[Array], Array | float]
    """What the rounding errors of evaluating it are relative to."""


_ACTIVATIONS = {
    "relu": _Activation(1, lambda x: 0),
    "gelu": _Activation(1.13, np.abs),
    "gelu_tanh": _Activation(1.13, np.abs),
    "silu": _Activation(1.1, np.abs),
    "sigmoid": _Activation(0.25, lambda x: 1),
    "tanh": _Activation(1, lambda x: 1),
}


@dataclass(frozen=True)
class Expected:
    """A correct element is some number within `radius` of `value`, rounded to `output`."""

    value: Array
    radius: Array | float
    output: ElementType

    def wrong(self, actual: Array) -> NDArray[np.bool_]:
        """Which elements of `actual` no correct kernel could have produced."""
        actual = _widened(actual)
        wrong = self._outside(actual.real, self.value.real)
        if actual.dtype.kind == "c":
            wrong = wrong | self._outside(actual.imag, self.value.imag)
        return wrong

    def mismatch(self, actual: Array) -> str | None:
        """What is wrong with `actual`, or None if it is correct."""
        if (actual.shape, actual.dtype) != (self.value.shape, self.output.dtype):
            return f"the result is {actual.dtype} {actual.shape}, not {self.output.dtype} {self.value.shape}"
        wrong = np.argwhere(self.wrong(actual))
        if not len(wrong):
            return None
        first, last = tuple(wrong[0].tolist()), tuple(wrong[-1].tolist())
        radius = np.broadcast_to(self.radius, actual.shape)[first]
        return (
            f"{len(wrong)} of {actual.size} elements are wrong, from {first} to {last}; "
            f"the first is {actual[first]}, not {self.value[first]} ± {radius:.2g}"
        )

    def _outside(self, actual: Array, value: Array) -> NDArray[np.bool_]:
        # Rounding is monotonic, so rounding the ends is tighter than adding half an ulp to the radius.
        radius = np.where(np.isfinite(value), self.radius, 0)
        low, high = narrowed(value - radius, self.output), narrowed(value + radius, self.output)
        return cast(Array, ~((low <= actual) & (actual <= high) | np.isnan(low) & np.isnan(actual)))


@np.errstate(all="ignore")
def expect(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    out_dtype: object = None,
    tf32: bool = False,
    operands: tuple[ElementType, ElementType] | None = None,
    accumulator: ElementType | None = None,
    compute: ElementType | None = None,
) -> Expected:
    """What `matmul` should give for these NumPy arrays, or an operator with other inner types.

    `operands` are the types of `a` and `b`, if those arrays were widened already.
    """
    types = operands or (element_type(a.dtype), element_type(b.dtype))
    operand = elements.tfloat32_t if tf32 and types[0] is elements.float32 else types[0]
    accumulator = accumulator or accumulator_of(operand)
    output = default_output(operand) if out_dtype is None else element_type(out_dtype)
    addends = [] if c is None or beta == 0 else [(1 if beta is None else beta, c)]
    addends += [] if bias is None else [(1, bias)]

    if compute is None and accumulator.is_integer:
        whole = all(complex(scale).real.is_integer() for scale in (alpha, beta or 0))
        whole &= all(element_type(array.dtype).is_integer for _, array in addends)
        exact = whole and output.is_integer and activation in (None, "relu")
        compute = accumulator if exact else elements.float32
    unit = _unit_roundoff(compute or accumulator)

    sums, radius = _product(a, b, (operand, types[1]), accumulator)
    value = alpha * sums + sum(scale * _widened(array) for scale, array in addends)
    size = abs(alpha) * (np.abs(sums) + radius) + sum(abs(scale * _widened(x)) for scale, x in addends)
    roundings = _EPILOGUE_ROUNDINGS * (2 if a.dtype.kind == "c" else 1)
    radius = abs(alpha) * radius + _compounded(roundings, unit) * size

    if compute is output is elements.int32_t:
        value = _wrapped(value)
    if activation is not None:
        slope, scale = _ACTIVATIONS[activation]
        radius = slope * radius + _compounded(_ACTIVATION_ROUNDINGS, unit) * scale(np.abs(value) + radius)
        value = ACTIVATIONS[activation](value)
    return Expected(np.asarray(value) if np.isscalar(value) else value, radius, output)


def _product(
    a: Array, b: Array, types: tuple[ElementType, ElementType], accumulator: ElementType
) -> tuple[Array, Array | float]:
    """The sums of products, and a bound on an accumulator's distance from them."""
    sums, operand = _widened(a) @ _widened(b), types[0]
    if accumulator.is_integer:  # float64 holds every sum of 8-bit products exactly.
        return _wrapped(sums), 0

    terms = a.shape[-1] * (2 if a.dtype.kind == "c" else 1)
    relative = _compounded(terms, _unit_roundoff(accumulator))
    if adder := ADDERS.get(operand):
        blocks = min(math.ceil(terms / adder.block), adder.chain)
        relative += _compounded(blocks, (adder.block + 1) * 2.0**-adder.term_bits + 2.0**-adder.sum_bits)
    if operand is elements.tfloat32_t:
        relative += _compounded(2, _TF32_TRUNCATION)
    underflow = terms * float(ml_dtypes.finfo(accumulator.dtype).smallest_subnormal)
    return sums, relative * (_magnitudes(a, types[0]) @ _magnitudes(b, types[1])) + underflow


def _wrapped(value: Array) -> Array:
    return cast(Array, (value + 2**31) % 2**32 - 2**31)


def _magnitudes(array: Array, element: ElementType) -> Array:
    """Absolute values, with a subnormal raised to the exponent by which a tensor core aligns it."""
    size = np.abs(_widened(array))
    return np.where(size > 0, np.maximum(size, float(ml_dtypes.finfo(element.dtype).smallest_normal)), 0)


def _compounded(count: float, error: float) -> float:
    """The relative error after `count` steps that each commit at most `error`."""
    return math.expm1(count * math.log1p(error))


def _unit_roundoff(element: ElementType) -> float:
    """The relative error of one operation in `element`, plus that of its counterpart here."""
    return 0 if element.is_integer else float(ml_dtypes.finfo(element.dtype).eps) / 2 + 2.0**-53


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def default_output(operand: ElementType) -> ElementType:
    if operand.is_integer:
        return elements.int32_t
    return elements.bfloat16_t if operand.bits == 8 else element_type(operand.dtype)
