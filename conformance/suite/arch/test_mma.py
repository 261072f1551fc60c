"""`arch.Mma`: its typedefs, one thread's instructions, rounding, broadcasting and refusals."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.instructions import (
    MMAS,
    TENSOR_CORES,
    assert_multiplies_as,
    call_of,
    spelt,
    whole_numbers,
)
from conformance.support.libraries import TORCH_CPU
from conformance.support.members import members_test
from cutlass_py import (
    arch,
    complex64,
    complex128,
    float32,
    float64,
    half_t,
    int4b_t,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint1b_t,
    uint8_t,
)
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import ColumnMajor, RowMajor


def mma(shape, threads, a, b, c, layouts=(RowMajor, ColumnMajor, RowMajor), operator=arch.OpMultiplyAdd):
    return arch.Mma(GemmShape(*shape), threads, a, layouts[0], b, layouts[1], c, layouts[2], operator)


def scalar(a, b, c):
    return mma((1, 1, 1), 1, a, b, c)


def run(kind, a, b, c):
    d = np.zeros(np.shape(c), kind.ElementC.dtype)
    elements = kind.ElementA, kind.ElementB, kind.ElementC
    kind()(d, *(np.array(x, element.dtype) for x, element in zip((a, b, c), elements, strict=True)))
    return d


TURING = MMAS["arch::Mma<16x8x8,f32>"]
DEVIATIONS = {
    "arch::Mma<1x1x1,f32,cf32>": "real-by-complex",
    "arch::Mma<1x1x1,f64,cf64>": "real-by-complex",
    "arch::Mma<2x2x1,Row>": "row-major-half-pairs",
    "arch::Mma<1x1x2>": "dp2a",
}
# Each comes with the size of its factors. A host rounds every product of halves, so those that a GPU would
# fuse are kept exact.
ONE_THREAD = {name: [(kind, 45)] for name, kind in MMAS.items() if name not in TENSOR_CORES}
ONE_THREAD["arch::Mma<1x1x1>"] += [(scalar(*[half_t] * 3), 200), (scalar(int16_t, int8_t, int64_t), 127)]
ONE_THREAD["arch::Mma<2x1x1>"] += [(mma((2, 1, 1), 1, *[half_t] * 3, [ColumnMajor] * 3), 45)]
ONE_THREAD["arch::Mma<1x1x4>"] += [(mma((1, 1, 4), 1, int8_t, int8_t, int32_t, [ColumnMajor] * 3), 127)]
ONE_THREAD["arch::Mma<1x1x2>"] += [(MMAS["arch::Mma<1x1x2>"], 32000)]
PROBE = Probe("instructions", [call_of(*case) for cases in ONE_THREAD.values() for case in cases])

test_typedefs = members_test(
    "instruction_members",
    {
        name: [f"arch::{spelt(kind)}"]
        for name, kind in MMAS.items()
        if kind.Shape.kK not in (16, 32) or "Saturate" in name  # 4.2 has only these.
    },
    header="instructions",
)


@each_name(ONE_THREAD, "operator()", oracle="headers", deviation=DEVIATIONS)
def test_one_threads_instruction_gives_what_the_headers_give_in_place(name):
    for kind, limit in ONE_THREAD[name]:
        assert_multiplies_as(kind, PROBE[call_of(kind, limit)])


def nearest(exact, dtype):
    """A fraction rounded once, ties to even."""
    limits = np.finfo(dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = round(exact / ulp) * ulp
    return (
        float(rounded)
        if abs(rounded) <= Fraction(float(limits.max))
        else math.inf
        if exact > 0
        else -math.inf
    )


@st.composite
def triples(draw):
    element = draw(st.sampled_from([half_t, float32, float64]))
    finite = st.floats(width=element.bits, allow_nan=False, allow_infinity=False)
    return element, *draw(st.tuples(*[finite | st.floats(-2, 2, width=element.bits)] * 3))


@given(triples())
@example((half_t, 1 + 2**-10, 1 - 2**-10, -1))
@example((float32, 1 + 2**-23, 2**-24 - 2**-47, 1 + 2**-23))  # Just below a tie, which float64 would reach.
@example((float32, 2**-75 + 2**-98, 2**-75 - 2**-98, 2**-127 + 2**-149))
@example((float64, 1 + 2**-52, 2**-53 - 2**-105, 1 + 2**-52))
@example((float64, 2**-537 + 2**-589, 2**-538 - 2**-590, 2**-1074))
@example((float64, 1.5e308, 2.0, -1.5e308))
def test_a_fused_instruction_rounds_once(case):
    element, x, y, c = case
    kind = MMAS["arch::Mma<2x1x1>"] if element is half_t else scalar(element, element, element)
    count = kind.Shape.kM
    assert run(kind, [x] * count, [y], [c] * count)[0] == nearest(
        Fraction(x) * Fraction(y) + Fraction(c), element.dtype
    )


@pytest.mark.parametrize(("real", "full"), [(float32, complex64), (float64, complex128)])
def test_ordinary_values_round_once_and_a_complex_product_is_four_real_ones(real, full):
    def fused(*terms):
        x, y, c = (Fraction(float(each)) for each in terms)
        return nearest(x * y + c, real.dtype)

    a, b, c = np.random.default_rng(0).normal(size=(3, 100, 2)).astype(real.dtype).view(full.dtype)
    expected = [
        complex(
            fused(-x.imag, y.imag, fused(x.real, y.real, z.real)),
            fused(x.real, y.imag, fused(x.imag, y.real, z.imag)),
        )
        for x, y, z in zip(a.flat, b.flat, c.flat, strict=True)
    ]
    assert run(scalar(full, full, full), a, b, c)[:, 0].tolist() == expected
    assert run(scalar(real, full, full), [2], [complex(math.inf, 1)], [1j])[0] == complex(math.inf, 3)
    assert np.signbit(run(scalar(real, real, real), [-1], [0], [-0.0]))


def test_a_tensor_cores_doubles_are_fused_in_the_order_of_k():
    a, b, c = (np.random.default_rng(count).normal(size=(8, count)) for count in (4, 4, 8))
    b, expected = b[::-1], c.copy()
    for m, n, k in np.ndindex(8, 8, 4):
        expected[m, n] = Fraction(a[m, k]) * Fraction(b[n, k]) + Fraction(expected[m, n])
    d = run(MMAS["arch::Mma<8x8x4,f64>"], *(each.reshape(32, -1) for each in (a, b, c)))
    np.testing.assert_array_equal(d.reshape(8, 8), expected)


@pytest.mark.parametrize(
    ("types", "a", "b", "c", "expected"),
    [
        ((float32, float32, float64), 4097, 4097, 0, 4097**2 - 1),  # The product is a float.
        ((float32, float64, float32), 1, 2**24 + 1, 1, 2**24 + 2),
        ((int32_t, int32_t, int64_t), 2**16, 2**16 + 1, 2**40, 2**40 + 2**32 + 2**16),  # C++ may overflow.
        ((int8_t, int8_t, int8_t), 100, 3, 1, 45),
        ((uint8_t, int8_t, float32), 255, -128, 0.5, -32639.5),
        ((float32, float32, int32_t), -1.5, 1.5, 1, -1),
    ],
)
def test_mixed_types_follow_the_conversions_of_cpp(types, a, b, c, expected):
    assert run(scalar(*types), [a], [b], [c]) == expected


@pytest.mark.parametrize("name", ["1x1x4", "8x8x4,Row,Row,f16", "16x8x8,f32", "8x8x32,u4,s4,Saturate"])
def test_leading_axes_stand_for_many_instructions(name):
    kind, random = MMAS[f"arch::Mma<{name}>"], np.random.default_rng(0)
    a, b, c = (
        whole_numbers(fragment.Element, (*leading, 64, fragment.kElements), random)
        for fragment, leading in [(kind.FragmentA, (3, 1)), (kind.FragmentB, (2,)), (kind.FragmentC, ())]
    )
    d = np.zeros((64, 2, 3, c.shape[-1]), c.dtype).transpose(2, 1, 0, 3)
    kind()(d, a, b, c)
    for m, n, warp in np.ndindex(3, 2, 2):
        lanes = slice(32 * warp, 32 * warp + 32)
        np.testing.assert_array_equal(d[m, n, lanes], run(kind, a[m, 0, lanes], b[n, lanes], c[lanes]))
    kind()(d[:0], a[:0], b, c)


@pytest.mark.torch
def test_tensors_on_the_cpu_run_the_model():
    a, b, c = (
        TORCH_CPU.array(np.ones((32, count), dtype)) for count, dtype in [(4, "f2"), (2, "f2"), (4, "f4")]
    )
    TURING()(c, a, b, c)
    assert (c == 9).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((16, 8, 16), 32, half_t, half_t, float32), "Shape must be one of 1x1x1, "),
        (((8, 8, 4), 32, half_t, half_t, float32), "kThreads of the 8x8x4 instruction must be 8"),
        (((8, 8, 4), 8, float64, float64, float64), "kThreads of the float64 8x8x4 instruction must be 32"),
        (((8, 8, 4), 32, half_t, half_t, float64), "ElementA .* must be float64"),
        (((8, 8, 16), 32, int8_t, int4b_t, int32_t), "ElementB .* must be int8_t or uint8_t"),
        (((16, 8, 8), 32, half_t, half_t, float64), "ElementC .* must be half_t or float32"),
        (((16, 8, 8), 32, half_t, half_t, half_t, [RowMajor] * 3), "LayoutB .* must be ColumnMajor"),
        (((1, 2, 1), 1, half_t, half_t, half_t, [ColumnMajor] * 3), "LayoutC .* must be RowMajor"),
        (((8, 8, 128), 32, uint1b_t, uint1b_t, int32_t), "Operator .* must be OpXorPopc"),
        (((1, 1, 1), 1, complex64, float32, float32), "complex accumulator"),
    ],
)
def test_an_instruction_that_does_not_exist_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mma(*arguments)


@pytest.mark.parametrize("wrong", [{"layouts": [RowMajor(4)] * 3}, {"operator": arch.OpClassSimt}])
def test_arguments_of_the_wrong_kind_are_refused(wrong):
    with pytest.raises(TypeError, match=r"must be a (layout's type|tag)"):
        mma((1, 1, 1), 1, float32, float32, float32, **wrong)


@pytest.mark.parametrize(
    ("name", "array", "error", "message"),
    [
        ("d", np.zeros(4, "f4"), ValueError, "multiple of 32 lanes"),
        ("d", np.zeros((48, 4), "f4"), ValueError, "multiple of 32 lanes"),
        ("d", np.broadcast_to(np.float32(0), (32, 4)), ValueError, "d is read-only"),
        ("a", np.ones((32, 4), "f4"), TypeError, "a must hold half_t"),
        ("a", np.ones((64, 4), "f2"), ValueError, r"a must have the shape \(..., 32, 4\)"),
        ("b", np.ones((32, 4), "f2"), ValueError, r"b must have the shape \(..., 32, 2\)"),
        ("c", np.ones((2, 32, 4), "f4"), ValueError, "must broadcast to d's"),
        ("c", 0, TypeError, "c must be a NumPy"),
    ],
)
def test_a_bad_call_writes_nothing(name, array, error, message):
    given = {"d": np.zeros((32, 4), "f4"), "a": np.ones((32, 4), "f2"), "b": np.ones((32, 2), "f2")}
    given |= {"c": np.ones((32, 4), "f4"), name: array}
    with pytest.raises(error, match=message):
        TURING()(**given)
    assert not given["d"].any()
