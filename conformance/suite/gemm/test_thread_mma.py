"""The product of one thread."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.instructions import assert_multiplies_as, call_of, spelt, whole_numbers
from conformance.support.members import members_test
from cutlass_py import arch, complex64, float32, float64, half_t, int8_t, int16_t, int32_t
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.thread import Mma, MmaGeneric
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor, RowMajorInterleaved

LAYOUTS = {"T": RowMajor, "N": ColumnMajor, "t": RowMajorInterleaved(2), "n": ColumnMajorInterleaved(3)}
ORDERS = ["".join(each) for each in itertools.product("TN", repeat=3)]


def product(shape, factor, accumulator, order, *enable, template=Mma):
    a, b, c = (LAYOUTS[each] for each in order)
    return template(GemmShape(*shape), factor, a, factor, b, accumulator, c, arch.OpMultiplyAdd, *enable)


# Each comes with the size of its factors. A host rounds every product of halves, so those that a GPU would
# fuse are kept exact. The sums still round, which shows their order.
CASES = {
    "gemm::thread::MmaGeneric": [
        (product((3, 2, 5), float32, float32, "NTT", template=MmaGeneric), 45),
        (product((2, 4, 3), half_t, half_t, "TTN", template=MmaGeneric), 90),
        (product((4, 6, 2), int16_t, int32_t, "tNn", template=MmaGeneric), 9000),
    ],
    "gemm::thread::Mma<Generic>": [
        *((product((2, 3, 4), float32, float32, order), 45) for order in ORDERS),
        (product((1, 5, 3), float64, float64, "NTT"), 45),
        (product((3, 2, 2), complex64, complex64, "TNN"), 45),
        (product((2, 3, 5), half_t, float32, "NTT"), 200),
        (product((2, 3, 8), int8_t, int32_t, "NTT"), 127),
    ],
    "gemm::thread::Mma<f16>": [
        *((product((2, 4, 6), half_t, half_t, order), 45) for order in ORDERS),
        (product((3, 2, 8), half_t, half_t, "TNN"), 45),  # Two chains.
        (product((1, 3, 8), half_t, half_t, "TNT"), 45),
        (product((1, 1, 8), half_t, half_t, "NTT"), 45),
        (product((3, 3, 5), half_t, half_t, "TNT"), 90),  # No pairs at all.
        (product((2, 3, 4), half_t, half_t, "NTT"), 90),
    ],
    "gemm::thread::Mma<f16,Row>": [
        (product((3, 4, 6), half_t, half_t, "NNT", None), 45),
        (product((2, 3, 8), half_t, half_t, "TNT", None), 45),
    ],
    "gemm::thread::Mma<s8,Row,Column>": [(product((3, 2, 8), int8_t, int32_t, f"TN{c}"), 127) for c in "TN"],
    "gemm::thread::Mma<s8,Column,Row>": [
        (product((3, 2, 12), int8_t, int32_t, f"NT{c}", int8_t), 127) for c in "TN"
    ],
}
PROBE = Probe(
    "thread_mma", [call_of(*case) for each in CASES.values() for case in each], header="instructions"
)

test_typedefs = members_test(
    "thread_mma_members",
    {name: [f"gemm::thread::{spelt(kind)}" for kind, _ in cases[-2:]] for name, cases in CASES.items()},
    header="instructions",
)


@each_name(CASES, "operator()", oracle="headers")
def test_a_product_gives_what_the_headers_give(name):
    for kind, limit in CASES[name]:
        assert_multiplies_as(kind, PROBE[call_of(kind, limit)])


def assert_equals_numpy(shape, factor, accumulator, order):
    (m, n, k), random = shape, np.random.default_rng(0)
    a, b = (whole_numbers(factor, (5, *extent), random) for extent in [(m, k), (k, n)])
    c = whole_numbers(accumulator, (5, m, n), random)
    fragments = [
        (x if each == "T" else x.mT).reshape(5, -1) for x, each in zip((a, b, c), order, strict=True)
    ]
    d = np.zeros_like(fragments[2])
    product(shape, factor, accumulator, order)()(d, *fragments)
    expected = a.astype(c.dtype) @ b.astype(c.dtype) + c
    np.testing.assert_array_equal(d, (expected if order[2] == "T" else expected.mT).reshape(5, -1))


@given(
    st.tuples(*[st.integers(1, 7)] * 3),
    st.sampled_from([(half_t, half_t), (half_t, float32), (complex64, complex64), (int8_t, int32_t)]),
    st.sampled_from(ORDERS),
)
def test_any_product_equals_numpys(shape, types, order):
    assert_equals_numpy(shape, *types, order)


@pytest.mark.spec(
    "gemm::thread::Mma<f16>::operator()", oracle="numpy", deviation="inner-product-reads-c-transposed"
)
def test_two_chains_of_halves_start_from_their_own_accumulator():
    assert_equals_numpy((2, 3, 4), half_t, half_t, "TNT")


@pytest.mark.spec("gemm::thread::Mma<s8,Row,Column>::operator()", oracle="numpy", deviation="dp4a-remainder")
def test_bytes_beyond_a_multiple_of_four_are_multiplied_too():
    assert_equals_numpy((2, 3, 6), int8_t, int32_t, "TNT")


@pytest.mark.parametrize(("shape", "is_fused"), [((1, 2, 1), True), ((2, 1, 1), False)])
def test_halves_are_fused_only_in_pairs(shape, is_fused):
    d = np.full(2, -1, "f2")
    a, b = np.full(shape[0], 1 + 2**-10, "f2"), np.full(shape[1], 1 - 2**-10, "f2")
    product(shape, half_t, half_t, "NTT")()(d, a, b, d)
    assert (d == -(2**-20) * is_fused).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((2, 0, 1), float32, float32, "TTT"), "Shape must not be empty"),
        (((3, 2, 2), float32, float32, "tTT"), "LayoutA must fill a fragment with a 3x2 matrix exactly once"),
        (((2, 2, 6), int8_t, int32_t, "NTT", int8_t), "a K that is a multiple of 4"),
        (((2, 2, 4), int8_t, int32_t, "TNT", int8_t), "column-major A"),
        (((2, 2, 2), half_t, half_t, "TTN", None), "row-major C"),
        (((2, 2, 2), float32, float32, "TTT", float32), "Enable must be bool, int8_t or None"),
    ],
)
def test_a_product_that_does_not_exist_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        product(*arguments)


def test_only_one_form_has_a_transpose_and_none_has_another_operator():
    assert not hasattr(product((2, 2, 2), half_t, half_t, "TTT"), "TransposeMma")
    with pytest.raises(ValueError, match="Operator must be OpMultiplyAdd"):
        Mma(GemmShape(2, 2, 2), *[int32_t, RowMajor] * 3, arch.OpMultiplyAddSaturate)
