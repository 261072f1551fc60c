"""The checks themselves: they pass right arithmetic, and catch the faults that kernels really have."""

import math

import numpy as np
import pytest

from conformance.support.libraries import NUMPY, Layout
from conformance.support.products import ACTIVATIONS, check, product, random_values
from cutlass_py.core.elements import element_type
from cutlass_py.reference._bounds import expect
from cutlass_py.reference._rounding import narrowed


def operands(dtype, k=64):
    rng = np.random.default_rng(0)
    return random_values((24, k), dtype, rng), random_values((k, 16), dtype, rng)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrowing_agrees_with_a_cast_on_every_value_and_tie(dtype):
    size = np.dtype(dtype).itemsize
    with np.errstate(invalid="ignore"):
        values = np.arange(256**size).astype(f"u{size}").view(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    points = np.concatenate([values[:-1] + np.diff(values) * share for share in (0, 0.25, 0.5, 0.75)])
    np.testing.assert_array_equal(narrowed(points, element_type(dtype)), points.astype(dtype).astype(float))


@pytest.mark.parametrize(
    ("dtype", "limit"), [("float16", np.inf), ("float8_e4m3fn", 448), ("float8_e5m2", 57344), ("int8", 127)]
)
def test_only_integers_and_fp8_saturate(dtype, limit):
    assert narrowed(np.array(1e6), element_type(dtype)) == limit


@pytest.mark.parametrize(("dtype", "block", "bits"), [("float16", 16, 25), ("float8_e4m3fn", 32, 13)])
def test_bound_covers_truncating_adds_that_all_err_one_way(dtype, block, bits):
    a, b = (np.abs(each) for each in operands(dtype, k=128))
    products = a.astype(float)[:, None, :] * b.astype(float).T
    total = np.zeros((24, 16))

    def cut(x, largest, bits):
        quantum = 2.0 ** (np.floor(np.log2(largest)) - bits)
        return np.trunc(x / quantum) * quantum

    for start in range(0, 128, block):
        terms = np.dstack([total, products[..., start : start + block]])
        total = cut(terms, terms.max(axis=-1, keepdims=True), bits).sum(axis=-1)
        total = cut(total, total, min(bits, 23))
    assert expect(a, b, out_dtype=np.float32).mismatch(total.astype(np.float32)) is None


def test_bound_refuses_lesser_arithmetic():
    a, b = operands("float16")
    exact = a.astype(float) @ b.astype(float)
    summed_in_f16 = sum(np.outer(column, row) for column, row in zip(a.T, b, strict=True))
    truncated = (exact.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32).astype(np.float16)
    one_term_short = (a[:, 1:].astype(float) @ b[1:].astype(float)).astype(np.float16)
    assert not expect(a, b).wrong(exact.astype(np.float16)).any()
    for result in (summed_in_f16, truncated, one_term_short):
        assert expect(a, b).wrong(result).mean() > 0.3


def test_bound_tells_tf32_from_f32():
    a, b = operands("float32")
    in_tf32 = np.matmul(*((each.view(np.uint32) & 0xFFFFE000).view(np.float32) for each in (a, b)))
    assert expect(a, b).wrong(in_tf32).mean() > 0.5
    assert not expect(a, b, tf32=True).wrong(in_tf32).any()


@pytest.mark.torch
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_agree_with_pytorch_and_with_no_other(activation):
    torch = pytest.importorskip("torch")
    functions = vars(torch.nn.functional) | {"gelu_tanh": torch.nn.GELU("tanh")}
    x, one = np.linspace(-8, 8, 1001, dtype=np.float32)[:, None], np.ones((1, 1), np.float32)
    expected = expect(x, one, activation=activation)
    fitting = [
        name for name in ACTIVATIONS if not expected.mismatch(functions[name](torch.tensor(x)).numpy())
    ]
    assert fitting == [activation]


def leaves_an_element(a, b, out):
    out[:, 1:] = (a @ b)[:, 1:]


def writes_past_a_row(a, b, out):
    np.matmul(a, b, out=out)
    np.lib.stride_tricks.as_strided(out, (1, 5))[0, 4] = 0


def reads_past_a_row(a, b, out):
    np.matmul(np.lib.stride_tricks.as_strided(a, (4, 5)), np.vstack([b, np.zeros(4, b.dtype)]), out=out)


def changes_an_input(a, b, out):
    np.matmul(a, b, out=out)
    a[0, 0] = math.pi


@pytest.mark.parametrize("fault", [leaves_an_element, writes_past_a_row, reads_past_a_row, changes_an_input])
def test_check_catches(fault):
    case = product((), 4, 4, 4, layouts={"a": Layout(padding=1), "out": Layout(padding=1)})
    check(NUMPY, case, np.matmul)
    with pytest.raises(AssertionError, match=r"wrong|written"):
        check(NUMPY, case, fault)
