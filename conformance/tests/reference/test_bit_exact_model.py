"""`reference.matmul`, against an H100's recorded outputs, exact arithmetic and the error bound."""

import inspect
import json
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.recordings.bits import RECORDING, VERSION, entry, problems
from conformance.support.hard_values import (
    BOUNDED_KINDS,
    EPILOGUES,
    Values,
    arguments,
    assert_same_bits,
    call,
)
from conformance.support.memory import with_peak_bytes
from conformance.support.products import ACTIVATIONS, OPERAND_TYPES, product, whole_values
from cutlass_py import reference
from cutlass_py.reference._bounds import expect
from cutlass_py.reference._rounding import fma

PROBLEMS = problems()


@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_model_gives_what_an_h100_gave(type):
    recording = json.loads(RECORDING.read_text())
    assert recording["version"] == VERSION and "H100" in recording["card"] and len(recording["hashes"]) >= 200
    modelled = {}
    for name, (case, kind) in PROBLEMS.items():
        if case.type == type:
            arrays, options = arguments(case, kind)
            modelled[name] = entry(arrays, call(reference.matmul, arrays, options))
    assert modelled == {name: x for name, x in recording["hashes"].items() if name.startswith(f"{type}-")}


@pytest.mark.parametrize("type", OPERAND_TYPES)
def test_model_is_within_the_bound(type):
    for kind in BOUNDED_KINDS:
        arrays, options = arguments(product(2, 9, 7, 150, type), kind)
        assert expect(**arrays, **options).mismatch(call(reference.matmul, arrays, options)) is None


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_agree_with_the_default_cpu_path(activation):
    a, b = whole_values((40, 8), (8, 30))
    options = {"alpha": 0.125, "activation": activation}
    np.testing.assert_allclose(reference.matmul(a, b, **options), cutlass.matmul(a, b, **options), 1e-5, 1e-7)


@pytest.mark.parametrize(
    ("dtype", "a", "b", "expected"),
    [
        # Terms keep 25 bits below the largest, so four quarters of an ulp add up, and eight eighths do not.
        ("float16", [1] + [2**-12] * 4, [1] + [2**-13] * 4, 1 + 2**-23),
        ("float16", [1] + [2**-13] * 8, [1] + [2**-13] * 8, 1),
        # The sum is cut toward zero.
        ("float16", [1] + [2**-12] * 3, [-1] + [-(2**-13)] * 3, -1),
        # 1.5 * 1.5 aligns as 2^0, not as 2^1.
        ("float16", [1.5] + [2**-12] * 8, [1.5] + [2**-13] * 8, 2.25 + 2**-22),
        # Products are exact, even beyond float32's range.
        ("bfloat16", [2.0**100, 2.0**100], [2.0**100, -(2.0**100)], 0),
        # fp8 keeps 13 bits, until the 129th product starts a new chain.
        ("float8_e4m3fn", [256] + [0] * 126 + [1], [256] + [0] * 126 + [1], 65536),
        ("float8_e4m3fn", [256] + [0] * 127 + [1], [256] + [0] * 127 + [1], 65537),
    ],
)
def test_each_rule_of_the_tensor_cores(dtype, a, b, expected):
    assert reference.matmul(np.array(a, dtype), np.array(b, dtype), out_dtype=np.float32) == expected


def nearest(exact, dtype):
    info = np.finfo(dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    ulp = Fraction(2) ** (max(exponent - (abs(exact) < Fraction(2) ** exponent), info.minexp) - info.nmant)
    rounded = round(exact / ulp) * ulp
    return float(rounded) if abs(rounded) <= float(info.max) else np.inf * (1 if exact > 0 else -1)


@np.errstate(all="ignore")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["spread", "subnormal", "underflowing", "overflowing", "ties"])
def test_fma_rounds_once(dtype, kind):
    values, eps = Values(0), np.finfo(dtype).eps
    x, y, z = values.draw(kind, (3, 600), dtype)
    z[::2] = np.nan_to_num(-x * y)[::2]
    if kind == "subnormal":
        y = values.draw("normal", (600,), dtype)
    if kind == "ties":  # Each product is a hair from half an ulp of z.
        x = (1 + eps * values.integers(-3, 4, 600)).astype(dtype)
        y, z = (2 - x) * eps / 2 * np.sign(y), (1 + eps * values.integers(0, 9, 600)).astype(dtype)
    exact = (Fraction(p) * Fraction(q) + Fraction(r) for p, q, r in np.stack([x, y, z], 1).tolist())
    assert fma(x, y, z).tolist() == [nearest(each, dtype) for each in exact]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *(((5,), b) for b in [(5,), (5, 3), (2, 5, 3)]),
        *(((2, 4, 5), b) for b in [(5,), (3, 1, 5, 2), (5, 0)]),
        ((3, 0), (0, 2)),
        ((70, 3), (3, 300)),
        ((5000, 1, 2), (2, 2)),
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_shapes_follow_numpy(a, b, dtype):
    a, b = whole_values(a, b, dtype=dtype)
    expected = np.asarray(a.astype(float) @ b.astype(float))
    c = (np.arange(expected.size, dtype=np.int32) % 5).reshape(expected.shape)
    for function in (reference.matmul, cutlass.matmul):
        d = function(a, b, c, alpha=2, beta=-1, batch_invariant=True)
        assert d.shape == expected.shape and (d == 2 * expected - c).all()


def test_out_may_be_an_input_and_c_is_unread_at_zero_beta():
    (x,) = whole_values((300, 300), dtype="float16")
    expected = x.astype(float) @ x.astype(float)
    assert reference.matmul(x, x, np.full(300, np.nan), beta=0, out=x) is x
    assert (x == expected).all()


def in_place(x, y):
    x += y
    return x**3 / 7 + np.clip(y, a_min=None, a_max=x) + np.zeros_like(x)


FUNCTIONS = EPILOGUES | {
    "in place": in_place,
    "truths": lambda x, y: 0.1 * (~(x > 0) + (y > 0)) + np.float64(0.3) * np.sqrt(abs(x)),
    "constant": lambda x, y: 2,
    "wraps": lambda x, y: x * 2**20 * y,
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("type", "out"), [("bf16", "f32"), ("s8", "s32"), ("s8", "s8"), ("u8", "f16")])
def test_evaluating_a_function_agrees_with_tracing_it(name, type, out):
    case = product(2, 9, 7, 20, type, out_type=out, options={"epilogue": "gate", "batch_invariant": True})
    arrays, options = arguments(case, "normal")
    options["epilogue"] = FUNCTIONS[name]
    assert_same_bits(call(reference.matmul, arrays, options), call(cutlass.matmul, arrays, options))


def test_it_takes_the_arguments_of_matmul():
    ours, theirs = (list(inspect.signature(x).parameters) for x in (reference.matmul, cutlass.matmul))
    assert ours == theirs


X = np.ones((4, 4), np.float32)


@pytest.mark.parametrize(
    ("error", "cause", "change"),
    [
        (TypeError, "a must be a NumPy array", {"a": [[1.0]]}),
        (TypeError, "does not multiply", {"b": X.astype(np.float16)}),
        (TypeError, "tf32", {"a": X.astype(float), "b": X.astype(float), "tf32": True}),
        (TypeError, "alpha must be a number", {"alpha": "2"}),
        (TypeError, "complex", {"alpha": 1j}),
        (TypeError, "out_dtype is float16", {"out": X.copy(), "out_dtype": np.float16}),
        (TypeError, "branch", {"epilogue": lambda x: max(x, 0)}),
        (TypeError, "must be a number, not ndarray", {"epilogue": lambda x: x + X}),
        (TypeError, "masked", {"b": np.ma.array(X)}),
        (TypeError, "relu .* complex", {"activation": "relu", "out_dtype": np.complex64}),
        (ValueError, "too large", {"alpha": 1e300}),
        (ValueError, "do not multiply", {"b": X[:3]}),
        (ValueError, "bias has shape", {"bias": np.ones(3)}),
        (ValueError, "out has shape", {"out": X[:3]}),
        (ValueError, "no c", {"beta": 2}),
        (ValueError, "activation", {"activation": "swish"}),
        (ValueError, "no epilogue", {"epilogue_inputs": (1,)}),
        (ValueError, "stream", {"stream": 0}),
    ],
)
def test_bad_arguments_are_named(error, cause, change):
    with pytest.raises(error, match=cause):
        reference.matmul(**{"a": X, "b": X} | change)


@pytest.mark.parametrize(("m", "n", "k"), [(1500, 1500, 2), (1, 4096, 1024)])
def test_memory_does_not_grow_with_the_problem(m, n, k):
    a, b = np.ones((m, k), ml_dtypes.bfloat16), np.ones((k, n), ml_dtypes.bfloat16)
    d, peak = with_peak_bytes(reference.matmul, a, b)
    assert (d == k).all() and peak - d.nbytes < 16 << 20
