"""``gated=True``: one wide `b` or a pair, and what follows its order."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import Codes, Composite, planned, quantized, verify
from conformance.support.hard_values import Values, assert_same_bits
from conformance.support.libraries import NUMPY, Layout, on, on_every_library, poisoned
from conformance.support.products import assert_equal, whole_values

WEIGHT = {"b": Layout("T")}
EXTRAS = {"alpha": -2, "beta": 3, "has_array_scales": True, "has_epilogue": True}
CASES = {
    "halves": Composite(136, 200, 72, gate="halves", activation="silu", layouts=WEIGHT, whole=False),
    "pair": Composite(136, 200, 72, gate="pair", activation="silu", layouts=WEIGHT, whole=False),
    "every argument": Composite(
        136, 200, 72, gate="halves", bias="one", **EXTRAS, activation="relu", layouts=WEIGHT
    ),
    "odd": Composite(5, 37, 19, "f32", "f32", ((2, 1), (3,)), gate="halves", bias="pair"),
    "invariant": Composite(20, 24, 72, gate="pair", bias="one", batch_invariant=True, whole=False),
    "int4": Composite(5, 64, 256, b=Codes("u4", (64, 1), zero="u8", is_flipped=True), gate="halves"),
    "int4, inside a square": Composite(5, 24, 64, b=Codes("s4", (32, 1)), gate="halves"),
    "int4, packed along N": Composite(5, 64, 40, b=Codes("s4", (1, 32)), gate="halves"),
    "inside a block": Composite(5, 40, 64, b=Codes("s8", (32, 16), zero="s8"), gate="halves"),
}


@on_every_library
@pytest.mark.parametrize("name", CASES)
def test_every_element_is_right(library, name):
    verify(library, CASES[name])
    verify(library, CASES[name], planned)


@on_every_library
def test_the_gate_comes_first_in_b_and_in_the_bias(library):
    x, row = library.array([1], "float32"), library.array([[1, 2, 3, 4]], "float32")
    halves = row[:, :2], row[:, 2:]
    for b, bias in (row, None), (halves, None), (0 * row, row[0]), (0 * row, [x[0] for x in halves]):
        y = cutlass.matmul(x, b, bias=bias, activation="silu", gated=True)
        np.testing.assert_allclose(library.download(y), [2.1932, 7.0464], atol=1e-4)


@on(NUMPY)
@pytest.mark.parametrize("matmul", [cutlass.matmul, cutlass.reference.matmul])
@pytest.mark.parametrize(("dtype", "result"), [("float32", None), ("int8", "int32")])
def test_c_and_scales_apply_to_both_halves_and_an_epilogue_last(library, matmul, dtype, result):
    a, b, c, bias, y = (x.astype(dtype) for x in whole_values((5, 7), (7, 6), (5, 6), (5, 1), (3,)))
    gate, up = np.split(2 * a.astype(float) @ b - 3 * c + bias, 2, -1)
    options = {"alpha": 2, "beta": -3, "bias": bias, "activation": "relu", "gated": True}
    d = matmul(a, b, c, **options, epilogue=np.subtract, epilogue_inputs=(y,), out_dtype=result)
    assert_equal(library, d, np.maximum(gate, 0) * up - y)


def test_a_gate_of_integers_does_not_wrap_unasked():
    a, b = np.full((1, 4096), 127, "int8"), np.full((4096, 2), 127, "int8")
    with pytest.raises(TypeError, match="integer factors need an out_dtype"):
        cutlass.matmul(a, b, gated=True)
    assert cutlass.matmul(a, b, gated=True, out_dtype="int64").item() == (4096 * 127**2) ** 2


def test_an_invariant_product_is_that_of_its_halves_bit_for_bit():
    a, b = (Values(0).draw("spread", shape, "float16") for shape in [(9, 200), (200, 12)])
    gate, up = np.split(cutlass.reference.matmul(a, b, out_dtype="float32"), 2, -1)
    assert_same_bits(cutlass.matmul(a, b, gated=True, out_dtype="float32", batch_invariant=True), gate * up)


@on_every_library
def test_out_may_overlap_the_up_half_or_a_wide_c(library):
    a, b, c = whole_values((8, 8), (8, 16), (8, 16))
    expected = np.prod(np.split(a @ b + c, 2, -1), 0)
    for victim in 1, 2:
        arrays = [library.array(x) for x in (a, b, c)]
        assert_equal(library, cutlass.matmul(*arrays, gated=True, out=arrays[victim][:, 8:]), expected)


@on_every_library
def test_bad_arguments_are_named(library):
    def ones(*shape, dtype="float32"):
        return library.array(np.ones(shape), dtype)

    def codes(block=(None, 1), type="s8", **options):
        return quantized(library, np.ones((4, 3)), type, np.ones((4 // (block[0] or 4), 3)), block, **options)

    out, half = poisoned(library, (2, 3), "float32"), ones(4, 3)
    for changes, error, words in [
        ({"b": ones(4, 5)}, ValueError, "b must have an even number of columns"),
        ({"b": ones(4)}, ValueError, "b must have an even number of columns"),
        ({"b": (half,) * 3}, ValueError, "b must be one array or a pair"),
        ({"b": (half, None)}, ValueError, "b must be one array or a pair"),
        ({"b": (half, ones(4, 2))}, ValueError, "must agree in shape"),
        ({"b": (half, ones(4, 3, dtype="float16"))}, TypeError, "must agree in type"),
        ({"b": (half, codes())}, TypeError, "must agree in class"),
        ({"b": (codes(), codes(type="s4"))}, TypeError, "must agree in type"),
        ({"b": (codes(), codes((2, 1)))}, ValueError, "must agree in block"),
        ({"b": (codes(), codes(zero=1))}, ValueError, "must agree in zero"),
        ({"b": (half, half), "gated": False}, TypeError, "b must be .* not tuple"),
        ({"bias": ones(3)}, ValueError, r"bias has shape \(3,\), .* the gate's and up's \(2, 6\)"),
        ({"bias": (ones(3), ones(6))}, ValueError, r"bias\[1\] has shape \(6,\)"),
        ({"c": ones(2, 3)}, ValueError, "c has shape"),
        ({"gated": 1}, TypeError, "gated must be True or False"),
    ]:
        with pytest.raises(error, match=words):
            cutlass.matmul(**{"a": ones(2, 4), "b": ones(4, 6), "gated": True} | changes, out=out.array)
    assert out.is_untouched()
