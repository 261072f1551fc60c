"""Sums of products in the order, and with the truncations, of an H100's batch-invariant kernels.

The tensor cores' rules are from Khattak and Mikaitis (north-numerical-computing/MATLAB-tensor-core) and
microsoft/MMA-Sim.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from ..core import elements as e
from ..core.elements import ElementType
from ._rounding import Array, convert, fma, with_one_nan


class Adder(NamedTuple):
    """How a tensor core adds: it aligns a block of products with the accumulator, and truncates."""

    block: int
    term_bits: int
    """Fraction bits that each term keeps, below the largest term's exponent."""
    sum_bits: int
    """Fraction bits that the block's sum keeps."""
    chain: float = math.inf
    """Blocks added in a row before their sum moves to an ordinary f32 accumulator."""


ADDERS = {
    e.half_t: Adder(16, 25, 23),
    e.bfloat16_t: Adder(16, 25, 23),
    e.tfloat32_t: Adder(8, 25, 23),
    e.float_e4m3_t: Adder(32, 13, 13, chain=4),
    e.float_e5m2_t: Adder(32, 13, 13, chain=4),
}

_LEAST_ALIGNMENT = 2.0**-133
_LEAST_NORMAL, _OVERFLOW = 2.0**-126, 2.0**128
_EXPONENT_BITS, _TF32_BITS = 0x7FF << 52, 0xFFFFE000

_TILE_OUTPUTS = 4096  # So that a block of their products stays in a core's cache.
_BUFFER_ELEMENTS = 128  # With more, NumPy copies broadcast factors before it multiplies them.
_STEP = 128  # Of K, widened at once. It is fp8's chain too.


def accumulator_of(operand: ElementType) -> ElementType:
    return e.int32_t if operand.is_integer else e.float32 if operand in ADDERS else operand


@np.errstate(all="ignore")
def multiply_into(
    d: Array,
    a: Array,
    b: Array,
    operand: ElementType,
    sources: Sequence[Array],
    finish: Callable[..., Array],
    up: Array | None = None,
) -> None:
    """``d[...] = finish(a @ b, *sources)``, a tile at a time. `a` and `b` have at least two axes.

    If there is an `up`, which is like `b`, then ``a @ up`` is `finish`'s last argument.
    """
    np.setbufsize(_BUFFER_ELEMENTS)  # `errstate` restores it.
    output, batch = e.element_type(d.dtype), d.shape[:-2]
    a, *rights = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b, up) if x is not None)
    sources = [np.broadcast_to(source, d.shape) for source in sources]
    for tile in _tiles(d.shape):
        sums, *ups = (_sums(a[tile[:-1]], x[(*tile[:-2], slice(None), tile[-1])], operand) for x in rights)
        d[tile] = with_one_nan(convert(finish(sums, *(source[tile] for source in sources), *ups), output))


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    if 0 in shape:
        return iter(())
    # Leaving room for 16 rows lets them share the work of widening B.
    steps = [min(shape[-1], _TILE_OUTPUTS // min(shape[-2], 16))]
    for extent in reversed(shape[:-1]):
        steps.insert(0, min(extent, _TILE_OUTPUTS // math.prod(steps)))
    axes = ([slice(i, i + step) for i in range(0, end, step)] for end, step in zip(shape, steps, strict=True))
    return itertools.product(*axes)


def _sums(a: Array, b: Array, operand: ElementType) -> Array:
    shape, k = (*a.shape[:-1], b.shape[-1]), a.shape[-1]
    steps = (slice(start, start + _STEP) for start in range(0, k, _STEP))
    if operand.is_integer:
        # These are exact in float64, so BLAS may take them in any order.
        parts = (a[..., step].astype(np.float64) @ b[..., step, :].astype(np.float64) for step in steps)
        return sum((part.astype(np.int32) for part in parts), np.zeros(shape, np.int32))

    # K goes first, and the longest axis last, since NumPy pays for each run of its innermost loop.
    longest = int(np.argmax(shape)) - len(shape)
    x = np.moveaxis(a, -1, 0)[..., None].swapaxes(longest, -1)
    y = np.moveaxis(b, -2, 0)[..., None, :].swapaxes(longest, -1)
    total = np.zeros(np.broadcast_shapes(x.shape[1:], y.shape[1:]), accumulator_of(operand).dtype)
    adder = ADDERS.get(operand)
    for step in steps:
        if adder is None:
            for left, right in zip(*(each[step].astype(total.dtype, "C") for each in (x, y)), strict=True):
                total = fma(left, right, total)
        elif adder.chain == math.inf:
            total = _tensor_core(total, x[step], y[step], adder)
        else:
            total += _tensor_core(np.zeros_like(total), x[step], y[step], adder)
    # Adding zero turns -0 into +0.
    return np.asarray(total.swapaxes(longest, -1) + 0)


def _tensor_core(start: Array, x: Array, y: Array, adder: Adder) -> Array:
    """`start` plus the sum of ``x * y`` over the first axis. float64 holds every step exactly."""
    (x, x_powers), (y, y_powers) = _factors(x), _factors(y)
    total = start.astype(np.float64)
    power, buffer = _powers(total, _LEAST_NORMAL), np.empty((adder.block, *total.shape))
    for first in range(0, len(x), adder.block):
        block = slice(first, first + adder.block)
        terms = buffer[: len(x[block])]
        # Products are not normalised, so their factors' exponents align them. Zeros have none.
        largest = np.multiply(x_powers[block], y_powers[block], out=terms).max(0, initial=_LEAST_ALIGNMENT)
        scale = 2.0**adder.term_bits / np.maximum(largest, power, out=largest, where=total != 0)
        np.multiply(x[block], y[block], out=terms)
        terms *= scale
        total = (np.trunc(terms, out=terms).sum(0) + np.trunc(total * scale)) / scale

        power = _powers(total, _LEAST_NORMAL)
        ulp = power * 2.0**-adder.sum_bits
        total = np.trunc(total / ulp) * ulp
        total[power == _OVERFLOW] *= np.inf
    return total.astype(np.float32)


def _factors(values: Array) -> tuple[Array, Array]:
    """Elements as a tensor core reads them, and their `_powers`, but 0 for a zero."""
    if values.itemsize == 4:
        values = (values.astype(np.float32).view(np.uint32) & _TF32_BITS).view(np.float32)
    wide = values.astype(np.float64, "C")
    powers = _powers(wide, float(ml_dtypes.finfo(values.dtype.type).smallest_normal))
    powers[wide == 0] = 0
    return wide, powers


def _powers(values: Array, least: float) -> Array:
    """Two to each exponent. A subnormal has the `least`, and an infinity's stays finite."""
    powers = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)
    return powers.clip(least, _OVERFLOW, out=powers)
