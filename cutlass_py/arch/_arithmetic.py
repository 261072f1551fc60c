"""How the instructions add and round.

Each function gives `c` plus the sum of ``x * y`` over the terms. The factors have the shape
``(..., terms, outputs)``, and `c` has ``(..., outputs)``.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..core.arch import MathOperator, OpMultiplyAddSaturate, OpXorPopc
from ..core.arrays import Values
from ..core.elements import ElementType, complex64, complex128, float32, float64, int32_t
from ._fused import BELOW_FLOAT32, fused

Sum = Callable[[Values, Values, Values], Values]

_TERM_BITS = 25
_LEAST_HALF, _LEAST_FLOAT32 = 2.0**-14, 2.0**-126  # Of the normal numbers.
_EXPONENT_BITS = 0x7F800000


def tensor_core(element_c: ElementType, operator: type[MathOperator]) -> tuple[Sum, ElementType]:
    """A tensor core's sum, and the type in which it takes its factors."""
    if element_c is float64:
        return _fused_chain, float64
    if not element_c.is_integer:
        return _aligned_sum, float32
    return {OpXorPopc: _count_differences, OpMultiplyAddSaturate: _saturated}.get(operator, _wrapped), int32_t


def cuda_core(a: ElementType, b: ElementType, c: ElementType, fuses: bool) -> tuple[Sum, ElementType | None]:
    """One thread's chain of ``a * b + c`` by C++'s rules, and the type in which it takes its factors.

    The compiler fuses a multiplication with an addition of the same type, but not those of ``half_t``,
    which need an instruction that `fuses`.
    """
    product = _promoted(a, b)
    if c is float32 and product.bits < 32:
        product = float32
    total = _promoted(product, c)
    if total is c and total.is_integer:
        return _wrapped, total
    if total is c and product is c and (fuses or c.bits >= 32):
        # A real factor stays real, since a zero imaginary part would turn an infinity into a NaN.
        return _fused_chain, None if c.kind == "complex" and a is not b else c
    return functools.partial(_rounded_chain, total=total), product


def in_two_chains(x: Values, y: Values, c: Values) -> Values:
    """A packed pair of halves sums the even and the odd terms apart, and adds the two at the end."""
    even = _fused_chain(x[..., ::2, :], y[..., ::2, :], c)
    return np.asarray(even + _fused_chain(x[..., 1::2, :], y[..., 1::2, :], np.zeros_like(c)))


def _promoted(a: ElementType, b: ElementType) -> ElementType:
    """The type of ``a * b`` in C++."""
    if a.is_integer and b.is_integer:
        return max(int32_t, a, b, key=lambda each: (each.bits, each.kind == "uint"))
    if a is b and a.bits < 32:
        return a
    is_double = bool({a, b} & {float64, complex128})
    if "complex" in (a.kind, b.kind):
        return complex128 if is_double else complex64
    return float64 if is_double else float32


def _wrapped(x: Values, y: Values, c: Values) -> Values:
    return np.asarray((x * y).sum(-2, dtype=c.dtype) + c)


def _saturated(x: Values, y: Values, c: Values) -> Values:
    return np.asarray(np.clip((x * y).sum(-2, dtype=np.int64) + c, -(2**31), 2**31 - 1))


def _count_differences(x: Values, y: Values, c: Values) -> Values:
    return np.asarray((x != y).sum(-2, dtype=c.dtype) + c)


def _aligned_sum(x: Values, y: Values, c: Values) -> Values:
    """The H100's rule: every term is cut to 25 bits below the largest one, and their sum is rounded once."""
    is_half, c = c.dtype == np.float16, c.astype(np.float32)
    products = (_power(x, _LEAST_HALF) * _power(y, _LEAST_HALF)).max(-2)
    largest = np.maximum(products, _power(c, _LEAST_HALF if is_half else _LEAST_FLOAT32))
    largest = largest.clip(2.0**-21 if is_half else _LEAST_FLOAT32, 2.0**127)
    # A product of halves is exact in float32, and so is its scaling by a power of two.
    terms = x * 2.0**_TERM_BITS * y / largest[..., None, :]
    units = np.trunc(terms, out=terms).sum(-2, dtype=np.float64) + np.trunc(c / largest * 2.0**_TERM_BITS)
    total = units * largest * 2.0**-_TERM_BITS
    rounded = (
        total.astype(np.float16) if is_half else (total.view(np.int64) & ~BELOW_FLOAT32).view(np.float64)
    )
    return np.asarray(rounded + 0)  # Adding zero turns -0 into +0.


def _power(values: Values, least: float) -> Values:
    """Two to each float32's exponent. A subnormal has the `least`, and a zero has none."""
    powers = (values.view(np.int32) & _EXPONENT_BITS).view(np.float32)
    return np.asarray(np.maximum(powers, least) * (values != 0))


def _fused_chain(x: Values, y: Values, c: Values) -> Values:
    for term in range(x.shape[-2]):
        c = fused(x[..., term, :], y[..., term, :], c)
    return c


def _rounded_chain(x: Values, y: Values, c: Values, total: ElementType) -> Values:
    for term in range(x.shape[-2]):
        product = x[..., term, :] * y[..., term, :]
        c = (product.astype(total.dtype) + c.astype(total.dtype)).astype(c.dtype)
    return c
