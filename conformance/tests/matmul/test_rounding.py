"""Narrowing in every rounding style, on both back ends, against a search of the type's own values."""

import numpy as np
import pytest

from conformance.support.libraries import on_each_device, poisoned
from cutlass_py import FloatRoundStyle, matmul
from cutlass_py.backends import make_plan
from cutlass_py.backends.expression import Epilogue, source
from cutlass_py.backends.problem import Operand, Problem
from cutlass_py.core import elements as e
from cutlass_py.core.arrays import view

NARROW = [e.half_t, e.bfloat16_t, e.float_e4m3_t, e.float_e5m2_t, e.int8_t, e.uint8_t, e.int16_t]


def every_value(element):
    return np.arange(1 << element.bits).astype(f"u{element.size}").view(element.dtype)


def converted(library, values, wide, narrow, rounding):
    """By a GEMM over no K, whose epilogue is its source."""
    given, out = library.array(values, wide.dtype), poisoned(library, values.shape, narrow.dtype)
    row, result = Operand(wide, (0, 0, 0, 1)), Operand(narrow, (0, 0, 0, 1))
    compute = wide if wide.bits >= 32 else narrow
    problem = Problem(
        1, values.size, 0, (1, 1), row, row, result, (row,), e.float32, Epilogue(source(0), compute, rounding)
    )
    given_view, out_view = view(given, "values"), view(out.array, "out")
    addresses = [given_view.address, given_view.address, out_view.address, given_view.address]
    make_plan(problem, given_view.device).run(addresses, (), given_view.library)
    return out.read().astype(np.float64)


@on_each_device
@pytest.mark.parametrize("rounding", list(FloatRoundStyle)[1:], ids=lambda style: style.name)
@pytest.mark.parametrize(
    ("wide", "narrow"), [*((e.float32, x) for x in NARROW), (e.float64, e.bfloat16_t)], ids=str
)
@np.errstate(all="ignore")
def test_narrowing_rounds_once_and_saturates(library, wide, narrow, rounding):
    every = every_value(narrow)
    finite = np.isfinite(every.astype(np.float64))
    grid, first = np.unique(every[finite].astype(np.float64), return_index=True)
    is_even = every[finite].view(f"u{narrow.size}")[first] % 2 == 0
    middles = ((grid[1:] + grid[:-1]) / 2).astype(wide.dtype)
    values = np.concatenate(
        [grid.astype(wide.dtype), middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf)]
    )

    exact = values.astype(np.float64)
    above, below = np.searchsorted(grid, exact), np.searchsorted(grid, exact, "right") - 1
    excess = (exact - grid[below]) - (grid[above] - exact)
    goes_up = {
        FloatRoundStyle.round_to_nearest: (excess > 0) | ((excess == 0) & is_even[above]),
        FloatRoundStyle.round_toward_zero: exact < 0,
        FloatRoundStyle.round_toward_infinity: True,
        FloatRoundStyle.round_toward_neg_infinity: False,
    }[rounding]
    expected = grid[np.where(goes_up, above, below)]

    huge = np.finfo(wide.dtype).max
    specials = np.array([huge, -huge, np.inf, -np.inf, np.nan], wide.dtype)
    top, bottom = (np.inf, -np.inf) if narrow.kind == "float" and narrow.bits == 16 else (grid[-1], grid[0])
    is_nearest = rounding is FloatRoundStyle.round_to_nearest
    expected_specials = [
        top if is_nearest or rounding is FloatRoundStyle.round_toward_infinity else grid[-1],
        bottom if is_nearest or rounding is FloatRoundStyle.round_toward_neg_infinity else grid[0],
        top,
        bottom,
        0 if narrow.is_integer else np.nan,
    ]
    actual = converted(library, np.concatenate([values, specials]), wide, narrow, rounding)
    np.testing.assert_array_equal(actual, [*expected, *expected_specials])


@on_each_device
@pytest.mark.parametrize("narrow", NARROW[:4], ids=str)
@np.errstate(all="ignore")
def test_widening_is_exact(library, narrow):
    values = every_value(narrow)
    actual = converted(library, values, narrow, e.float32, FloatRoundStyle.round_to_nearest)
    np.testing.assert_array_equal(actual, values.astype(np.float64))


@pytest.mark.parametrize("factor", ["a", "b"])
def test_a_cpu_drops_the_low_13_bits_of_each_tf32_factor(factor):
    values = np.random.default_rng(0).standard_normal((24, 24)).astype(np.float32)
    fractions, exponents = np.frexp(values)
    expected = np.ldexp(np.trunc(fractions * 2**11), exponents - 11)
    given, identity = values.copy(), np.eye(24, dtype=np.float32)
    product = matmul(*((given, identity) if factor == "a" else (identity, given)), tf32=True)
    np.testing.assert_array_equal(product, expected)
    np.testing.assert_array_equal(given, values)
