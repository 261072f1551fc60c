"""What CUTLASS 1.x's epilogue applies to fragments: `LinearScaling` and `Copy`."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.support.tiles import refusals, refuses, rounded
from cutlass_py import Copy, Fragment, bfloat16_t, float32, float64, gemm, half_t, int32_t

SCALING, COPY = gemm.LinearScaling(float32), Copy(Fragment(float32, 4))
each_float = pytest.mark.parametrize("element", [half_t, bfloat16_t, float32, float64], ids=str)


def exact(value):
    return Fraction(float(value))


@pytest.mark.spec("LinearScaling", members="Scalar Params LinearScaling alpha beta", oracle="numpy")
@pytest.mark.spec("LinearScaling::Params", members="alpha beta initialize", oracle="numpy")
@each_float
def test_factors_are_rounded_to_the_scalar_and_copied(element):
    Scaling = gemm.LinearScaling(element)
    params = Scaling.Params()
    assert params.initialize(SimpleNamespace(alpha=0.1, beta=-1 / 3)) == 0
    expected = [rounded(x, element.dtype) for x in (Fraction(1, 10), Fraction(-1, 3))]
    assert [params.alpha, params.beta] == expected

    functor = Scaling(params)
    params.alpha = params.beta = 7
    assert [functor.alpha, functor.beta] == expected
    assert functor.alpha.dtype == functor.beta.dtype == Scaling.Scalar.dtype


@pytest.mark.spec("LinearScaling", members="evaluate FragmentMultiplyAdd", oracle="numpy")
@each_float
@pytest.mark.parametrize("slices", [1, 2, 4])
def test_each_multiply_add_rounds_once(element, slices):
    rng, dtype = np.random.default_rng(0), element.dtype
    functor = gemm.LinearScaling(element)((0.3, -1.7))
    accum, old = (rng.standard_normal((5, 8 * count)).astype(dtype) for count in (slices, 1))
    with_c, without_c = np.zeros((2, *old.shape), dtype)
    functor.evaluate(accum, old, with_c)
    functor.evaluate(accum, without_c)

    for place in np.ndindex(old.shape):
        starts = rounded(exact(dtype.type(-1.7)) * exact(old[place]), dtype), 0
        for result, total in zip((with_c, without_c), starts, strict=True):
            for term in accum.reshape(*old.shape, slices)[place]:
                total = rounded(exact(dtype.type(0.3)) * exact(term) + exact(total), dtype)
            assert result[place] == total


@pytest.mark.spec("LinearScaling::evaluate(accum, old, output)", oracle="numpy")
def test_a_sum_just_past_a_tie_is_not_rounded_twice():
    # The exact result is 1 + 2^-24 + 2^-60, which float64 would round to a tie of float32.
    alpha, accum = 2.0**-24 * (1 + 2.0**-12), 1 - 2.0**-12 + 2.0**-24
    assert exact(alpha) * exact(accum) == Fraction(1, 2**24) + Fraction(1, 2**60)
    output = np.zeros(1, np.float32)
    SCALING((alpha, 1)).evaluate(np.float32([accum]), np.float32([1]), output)
    assert output[0] == np.nextafter(np.float32(1), np.float32(2))


@pytest.mark.spec("LinearScaling::evaluate(accum, old, output)", oracle="numpy")
@given(st.tuples(*[st.integers(-(2**31), 2**31 - 1)] * 4))
def test_integers_wrap(values):
    alpha, beta, accum, old = values
    output = np.zeros(1, np.int32)
    gemm.LinearScaling(int32_t)((alpha, beta)).evaluate(np.int32([accum]), np.int32([old]), output)
    assert output[0] == (alpha * accum + beta * old + 2**31) % 2**32 - 2**31


@pytest.mark.spec("LinearScaling::evaluate(accum, old, output)", oracle="property")
@each_float
def test_infinities_and_nans_spread_even_if_beta_is_zero(element):
    accum, old = np.array([[1, 1, np.inf, np.nan, 3], [np.nan, np.inf, 1, 1, 5]]).astype(element.dtype)
    gemm.LinearScaling(element)((2, 0)).evaluate(accum, old, old)
    np.testing.assert_array_equal(old.astype(np.float64), [np.nan, np.nan, np.inf, np.nan, 6])


@pytest.mark.spec("LinearScaling::FragmentMultiplyAdd", oracle="property")
def test_the_arithmetic_can_be_replaced():
    class Saturating(gemm.FragmentMultiplyAdd(float32)):
        def multiply_add(self, a, b, c, d):
            d[...] = np.clip(a * b + c, 0, 1)

    accum, old, output = np.float32([[-1, 0.125, 1], [0, 0.5, 0], [9, 9, 9]])
    gemm.LinearScaling(float32, Saturating)((2, 1)).evaluate(accum, old, output)
    assert output.tolist() == [0, 0.75, 1]


@pytest.mark.spec("Copy", members="Copy InputFragment OutputFragment transform", oracle="numpy")
@given(
    st.sampled_from([half_t, float64, cutlass.int8_t]), st.integers(1, 8), st.integers(0, 8), st.booleans()
)
def test_copy_takes_a_slice(element, count, offset, is_one_thread):
    Transformer, threads = Copy(Fragment(element, count)), None if is_one_thread else 3
    source = Fragment(element, offset + count + 2)(threads)
    source.flat = np.arange(1, source.size + 1)
    middle, last = Transformer.InputFragment(threads), Transformer.OutputFragment(threads)
    Transformer().transform(source, offset, middle)
    Transformer().transform(middle, last)
    np.testing.assert_array_equal(last, source[..., offset : offset + count], strict=True)


def zeros(*shapes):
    return [np.zeros(shape, np.float32) for shape in shapes]


@refusals(
    (lambda: gemm.LinearScaling(cutlass.int8_t), ValueError, "or int32_t, but Scalar = int8_t"),
    (lambda: gemm.LinearScaling(float32, gemm.FragmentMultiplyAdd(half_t)), ValueError, "compute in Scalar"),
    (lambda: gemm.LinearScaling(int32_t)((0.5, 0)), ValueError, "alpha must be a value of int32_t"),
    (lambda: gemm.LinearScaling(int32_t)((1, 2**31)), ValueError, "beta must be a value of int32_t"),
    (lambda: SCALING((1, np.complex64(1))), TypeError, "beta must be a real number"),
    (lambda: SCALING((1j, 0)), TypeError, "alpha must be a real number"),
    (lambda: SCALING((1, 0)).evaluate(*zeros(6, 4)), ValueError, "their shapes are (6,) and (4,)"),
    (lambda: SCALING((1, 0)).evaluate(*zeros((2, 4), 4)), ValueError, "must have the threads of output"),
    (lambda: SCALING((1, 0)).evaluate(*zeros(4, 2, 4)), ValueError, "old must have the shape (4,)"),
    (lambda: SCALING((1, 0)).evaluate(np.zeros(4), *zeros(4)), TypeError, "accum must hold float32"),
    (lambda: Fragment(float32, 0), ValueError, "kElements must be at least 1"),
    (lambda: Copy(float32), TypeError, "Fragment must be a Fragment"),
    (lambda: COPY().transform(*zeros(8, 4)), ValueError, "src must have 4 scalars a thread, not 8"),
    (
        lambda: COPY().transform(*zeros(8), 5, *zeros(4)),
        IndexError,
        "from offset 5 are not all among src's 8",
    ),
    (lambda: COPY().transform(*zeros(4), np.broadcast_to(np.float32(0), 4)), ValueError, "dst is read-only"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)
