"""Truth values in an epilogue. NumPy running the same function on the exact product is the oracle."""

import functools

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import planned
from conformance.support.libraries import on_every_library
from conformance.support.products import assert_equal

X = np.arange(-8.0, 8).reshape(4, 4)
MASK = np.array([True, False, False, True])


at_every_entry = pytest.mark.parametrize(
    "multiply",
    [
        cutlass.matmul,
        functools.partial(cutlass.matmul, batch_invariant=True),
        planned,
        cutlass.reference.matmul,
    ],
    ids=["matmul", "invariant", "plan", "reference"],
)


def assert_like_numpy(multiply, function, inputs, dtype="float32"):
    d = multiply(X.astype(dtype), np.eye(4, dtype=dtype), epilogue=function, epilogue_inputs=inputs)
    np.testing.assert_array_equal(d, function(X.copy(), *map(np.array, inputs)))


def in_place(x, mask, flag):
    chosen = x > 0
    chosen += flag
    np.less(x, 2, out=x)  # It holds numbers, whatever is written to it.
    return x + x + 4 * ~chosen


FUNCTIONS = {
    "not": lambda x, mask, flag: np.where(~flag, x, 0),
    "sum": lambda x, mask, flag: x * (flag + np.True_) + (np.True_ + flag) + ~(np.True_ & flag),
    "of-flags": lambda x, mask, flag: x * ~(flag & True) + ~(flag * flag) + 2 * ~abs(False | flag),
    "ufuncs": lambda x, mask, flag: x * np.invert(flag) + ~np.maximum(flag, False),
    "with-a-mask": lambda x, mask, flag: x * (mask + flag) + ~(flag * mask),
    "with-a-comparison": lambda x, mask, flag: x * ((x > 0) & flag | (flag ^ (x < -3))),
    "with-numbers": lambda x, mask, flag: x * (1 - flag) + (flag + 1) + (mask + 1) + (mask * 1 + mask),
    "constants": lambda x, mask, flag: x * (mask + True) + (np.True_ ^ mask) + (mask & np.array(True)),
    "where": lambda x, mask, flag: x * ~np.where(x > 0, mask, flag) + (np.where(mask, True, False) + mask),
    "where-of-numbers": lambda x, mask, flag: x * (np.where(x > 0, mask, 1) + mask),
    "extrema": lambda x, mask, flag: x * (np.maximum(mask, flag) + mask) + ~np.minimum(x > 0, mask),
    "clip": lambda x, mask, flag: x * (np.clip(mask, flag, True) + mask) + (mask.clip(0, 1) + mask),
    "abs": lambda x, mask, flag: x * (abs(mask) + mask) + (np.fabs(mask) + mask) + (np.square(mask) + mask),
    "zeros": lambda x, mask, flag: x * ~np.zeros_like(mask) + (np.zeros_like(x) + mask + mask),
    "in-place": in_place,
}


@at_every_entry
@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_truth_values_are_numpys_wherever_they_come_from(multiply, dtype, name):
    for flag in (True, False, np.True_, np.False_, np.array(True), np.array(False)):
        assert_like_numpy(multiply, FUNCTIONS[name], (MASK, flag), dtype)


@at_every_entry
@pytest.mark.parametrize("number", [np.float32(2), np.float64(-2), np.int8(2), np.uint64(0)], ids=repr)
def test_comparing_a_numpy_number_gives_a_truth_value(multiply, number):
    assert_like_numpy(multiply, lambda x, y: np.where(~(y > 0), x, 0) + ~(1 + y % 2 == 1), (number,))


@at_every_entry
@pytest.mark.parametrize("flag", [True, np.True_], ids=repr)
def test_the_sum_of_two_flags_is_their_librarys(multiply, flag):
    d = multiply(
        X, np.eye(4), epilogue=lambda x, y, z: x * (y + z) + (True + y), epilogue_inputs=(flag, flag)
    )
    np.testing.assert_array_equal(d, X * (flag + flag) + (True + flag))


AS_NUMBERS = {
    "negative": lambda x, y: x * -y + +y + np.negative(y) + np.sign(y),
    "difference": lambda x, y: x * (y - 1) + (y - y) + (True - y),
    "index": lambda x, y: (x, -x)[y] + len(range(y)) + (y << 3) + {0: 5, 1: 7}[y] + isinstance(y, int),
    "power": lambda x, y: x * 2**-y + y * 2**40,
    "precision": lambda x, y: x * np.exp(y) + y * 0.1 + np.float32(3) * y + np.where(y, 1, 2),
    "sign": lambda x, y: x * ((y > 0) - (y < 0)) + (x, -x)[y == 1],
}


@at_every_entry
@pytest.mark.parametrize("name", AS_NUMBERS)
def test_a_flag_is_also_0_or_1(multiply, name):
    for flag in True, False, np.True_, np.False_:
        d = multiply(X, np.eye(4), epilogue=AS_NUMBERS[name], epilogue_inputs=[flag])
        np.testing.assert_array_equal(d, AS_NUMBERS[name](X, int(flag)))


@at_every_entry
@pytest.mark.parametrize("number", [np.float32(1), np.float64(-2), np.int8(2)], ids=repr)
def test_a_comparison_of_a_numpy_number_is_also_0_or_1(multiply, number):
    d = multiply(X, np.eye(4), epilogue=AS_NUMBERS["sign"], epilogue_inputs=[number])
    np.testing.assert_array_equal(d, AS_NUMBERS["sign"](X, number.item()))


@at_every_entry
def test_a_numpy_integer_does_not_wrap(multiply):
    d = multiply(X, np.eye(4), epilogue=lambda x, n: x * 2**-n * 2 ** (2 * n), epilogue_inputs=[np.int8(70)])
    np.testing.assert_array_equal(d, np.ldexp(X, 70))


@at_every_entry
@pytest.mark.parametrize("flag", [True, np.False_])
def test_a_function_may_branch_on_a_flag(multiply, flag):
    assert_like_numpy(multiply, lambda x, flag: x if flag else -x, (flag,))


@at_every_entry
def test_a_complex_result_takes_a_product_of_truth_values(multiply):
    assert_like_numpy(multiply, lambda x, mask, flag: x * (mask * ~flag), (MASK, False), "complex64")


@on_every_library
def test_each_librarys_masks_are_truth_values(library):
    function = FUNCTIONS["where"]
    a, b, mask = library.array(X, "float32"), library.array(np.eye(4), "float32"), library.array(MASK)
    d = cutlass.matmul(a, b, epilogue=function, epilogue_inputs=(mask, True))
    assert_equal(library, d, function(X, MASK, np.True_))


def test_a_mask_known_only_by_dlpack_is_a_truth_value():
    class Exporter:
        __dlpack__, __dlpack_device__ = MASK.__dlpack__, MASK.__dlpack_device__

    d = cutlass.matmul(X, np.eye(4), epilogue=lambda x, y: x * (y + y), epilogue_inputs=[Exporter()])
    np.testing.assert_array_equal(d, X * MASK)
