"""User-written epilogues. NumPy running the same function on the exact product is the oracle."""

import enum
import math

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import on_each_device, on_every_library, poisoned
from conformance.support.products import TYPES, assert_equal, whole_values
from cutlass_py.backends.cuda.common import codegen


def gated(x, gate, row_scale, shift):
    return np.where(gate > 0, x * row_scale, -x) + shift


@on_every_library
@pytest.mark.parametrize(
    ("type", "batch", "m", "n", "k"),
    [
        ("f16", 2, 200, 264, 72),
        ("bf16", 2, 67, 131, 33),
        ("f16", 1, 72, 136, 16_392),
        ("f32", 2, 136, 72, 40),
        ("f32", 3001, 4, 3, 5),
        ("f64", 2, 136, 72, 40),
    ],
)
def test_inputs_are_scalars_or_broadcast_arrays(library, type, batch, m, n, k):
    a, b, *arrays = whole_values((batch, m, k), (k, n), (batch, m, n), (m, 1), dtype=TYPES[type])
    out = poisoned(library, (batch, m, n), np.promote_types(a.dtype, "float32"))
    inputs = (*map(library.array, arrays), 0.5)
    cutlass.matmul(library.array(a), library.array(b), epilogue=gated, epilogue_inputs=inputs, out=out.array)
    a, b, *arrays = (each.astype(float) for each in (a, b, *arrays))
    np.testing.assert_array_equal(out.read(), gated(a @ b, *arrays, 0.5))


FUNCTIONS = {
    "arithmetic": lambda x: (1 - x) * 3 / (2 + abs(-x)) + x**2 - 2**x,
    "comparisons": lambda x: np.where((x >= 1) | (x < -2) & (x != -3), x, 0.25) * (x <= 3),
    "extrema": lambda x: np.minimum(np.maximum(x, -1), 2) + np.clip(x, 0, 1),
    "exponentials": lambda x: np.exp(x) + np.log(np.abs(x) + 2) + np.tanh(x) + np.sqrt(np.square(x) + 1),
    "waves": lambda x: np.sin(x) * np.cos(x) + np.floor(x) + 20,
    "powers": lambda x: np.tan(np.tanh(x)) + (abs(x) + 1) ** 0.75,
    "constant": lambda x: 3,
}


@on_each_device
@pytest.mark.parametrize("name", FUNCTIONS)
def test_operators_and_ufuncs(library, name):
    a, b = whole_values((72, 16), (16, 80), dtype="float16")
    d = cutlass.matmul(
        library.array(a), library.array(b), alpha=1 / 8, epilogue=FUNCTIONS[name], out_dtype=np.float32
    )
    expected = FUNCTIONS[name](a.astype(float) @ b.astype(float) / 8)
    np.testing.assert_allclose(library.download(d), expected, rtol=2e-6, atol=2e-5)


@on_each_device
def test_called_functions_in_a_kernel_with_large_tiles(library):
    def function(x):
        return FUNCTIONS["waves"](x) + FUNCTIONS["powers"](x)

    a, b = whole_values((2048, 256), (256, 2304), dtype="float16")
    d = cutlass.matmul(
        library.array(a), library.array(b), alpha=1 / 8, epilogue=function, out_dtype=np.float32
    )
    expected = function(a.astype(float) @ b.astype(float) / 8)
    np.testing.assert_allclose(library.download(d), expected, rtol=2e-6, atol=1e-4)


def masked(x, causal, padding):
    return np.where(~padding & causal | (x > 2) ^ padding, x, -9) + x * (causal + padding)


@on_every_library
def test_boolean_inputs_combine_as_in_numpy(library):
    a, b = whole_values((72, 16), (16, 80), dtype="float32")
    masks = np.tri(72, 80, dtype=bool), np.arange(80) % 3 == 0
    inputs = [library.array(mask) for mask in masks]
    d = cutlass.matmul(library.array(a), library.array(b), epilogue=masked, epilogue_inputs=inputs)
    expected = masked(a.astype(float) @ b, *masks)
    assert_equal(library, d, expected)
    assert (cutlass.reference.matmul(a, b, epilogue=masked, epilogue_inputs=masks) == expected).all()


def test_bytes_after_booleans_are_numbers_again():
    ones = np.ones((2, 2))
    for dtype, total in ((bool, 1), (np.uint8, 2)):
        d = cutlass.matmul(ones, ones, epilogue=lambda x, y: y + y, epilogue_inputs=[ones.astype(dtype)])
        assert (d == total).all()


@on_each_device
def test_epilogue_comes_last_and_in_the_compute_type(library):
    a, b, c, bias = whole_values((72, 16), (16, 80), (72, 80), (80,), dtype="float16")
    d = cutlass.matmul(
        *map(library.array, (a, b, c)),
        bias=library.array(bias),
        activation="relu",
        epilogue=lambda x: (x + 100_000) - 100_001,  # f16 would overflow.
    )
    assert_equal(library, d, np.maximum(a @ b + c + bias, 0) - 1)


@on_each_device
def test_matmul_traces_on_every_call_and_a_plan_once(library):
    ones = library.array(np.ones((40, 40)), "float32")
    shift = 1

    def shifted(x):
        return x + shift

    plan = cutlass.MatmulPlan(ones, ones, epilogue=shifted)
    for shift in (1, 2):
        assert_equal(library, cutlass.matmul(ones, ones, epilogue=shifted), np.full((40, 40), 40 + shift))
        assert_equal(library, plan(ones, ones), np.full((40, 40), 41))


@on_each_device
def test_input_that_is_out_is_read_before_it_is_written(library):
    a, b, gate = whole_values((264, 40), (40, 264), (264, 264))
    out = library.array(gate)
    cutlass.matmul(library.array(a), library.array(b), epilogue=np.multiply, epilogue_inputs=[out.T], out=out)
    assert_equal(library, out, a @ b * gate.T)


UNTRACEABLE = {
    "sum": (lambda x: np.sum(x), "sum"),
    "reduce": (lambda x: np.add.reduce(x), "reduce"),
    "gcd": (lambda x: np.gcd(x, 2), "gcd"),
    "round": (lambda x: np.round(x), "use numpy.rint"),
    "bits": (lambda x: ~x, "invert"),
    "branch": (lambda x: x if x > 0 else 0, "where"),
    "math": (lambda x: math.exp(x), "float|math"),
    "captured-array": (lambda x: x + np.ones(8), "epilogue_inputs"),
    "no-result": (lambda x: None, "None"),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_untraceable_operation_is_named(name):
    function, words = UNTRACEABLE[name]
    ones, out = np.ones((8, 8)), np.zeros((8, 8))
    with pytest.raises(TypeError, match=words):
        cutlass.matmul(ones, ones, epilogue=function, out=out)
    assert not out.any()


def test_input_that_does_not_broadcast_is_named():
    ones = np.ones((8, 8))
    with pytest.raises(ValueError, match=r"epilogue_inputs\[1\].*\b5\b"):
        cutlass.matmul(ones, ones, epilogue=lambda x, y, z: x + y + z, epilogue_inputs=(1, np.ones(5)))


@pytest.mark.parametrize("multiply", [cutlass.matmul, cutlass.reference.matmul])
def test_a_uint64_input_is_not_read_as_negative(multiply):
    a, ceiling = np.full((2, 2), 3, np.int8), np.array([2**63 + 5, 7], np.uint64)
    assert multiply(a, a, epilogue=np.minimum, epilogue_inputs=[ceiling]).tolist() == [[18, 7], [18, 7]]


def test_no_name_of_a_user_reaches_the_cuda_source():
    def function(x, intruder):
        """intruder"""
        return x * intruder + 0.123456

    function.__name__ = function.__qualname__ = "intruder"
    # Such an enumerator equals "sigmoid", but formats as its own name.
    activation = enum.Enum("intruder", {"intruder": "sigmoid"}, type=str).intruder
    a = np.ones((8, 8), np.float32)
    options = {"activation": activation, "epilogue": function, "epilogue_inputs": (a,), "alpha": 2, "bias": a}
    header = codegen.problem_header(cutlass.MatmulPlan(a, a, a, **options)._problem)
    assert "op::sigmoid(" in header and "intruder" not in header and "123456" not in header


def test_an_endless_epilogue_is_refused_at_its_limit():
    def endless(x):
        while True:
            x = x * x + x

    with pytest.raises(ValueError, match="more than 256 operations"):
        cutlass.matmul(np.ones((2, 2)), np.ones((2, 2)), epilogue=endless)
