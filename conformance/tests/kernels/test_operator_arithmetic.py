"""What only operators ask of a kernel: other arithmetic, warps that split K, and any strides."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

from conformance.support import plans
from conformance.support.libraries import CUPY, NUMPY, Layout, Placed, poisoned
from conformance.support.problems import packed_problem
from conformance.support.products import check, forced, product, random_values
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import KernelConfig, Mnk, UnsupportedError

LIBRARIES = [NUMPY, pytest.param(CUPY, marks=pytest.mark.gpu)]
MMA = KernelConfig("mma", Mnk(64, 64, 16), Mnk(32, 16, 16), Mnk(16, 8, 8), 3)
EPSILON = 2.0**-24


def multiply(library, operator, a, b, orders="NT", config=MMA, accumulator=None, step=1):
    arrays = {
        "a": Placed(library, a, Layout(orders[0], step=step)),
        "b": Placed(library, b, Layout(orders[1], step=step)),
        "d": poisoned(library, (len(a), b.shape[1]), accumulator or a.dtype, Layout(step=step)),
    }
    sizes = *arrays["d"].shape, len(b)
    return plans.run(plans.problem_of(sizes, arrays, arrays["d"].dtype, operator=operator), config, arrays)


def factors(dtype, k=75, whole=False):
    rng = np.random.default_rng(k)
    return [random_values(shape, dtype, rng, whole) for shape in ((70, k), (k, 83))]


def eleven_bits(x):
    """Toward zero, as tf32 holds it."""
    if x.dtype.kind == "c":
        return eleven_bits(x.real) + 1j * eleven_bits(x.imag)
    fraction, exponent = np.frexp(x.astype(np.float64))
    return np.ldexp(np.trunc(fraction * 2048), exponent - 11)


@pytest.mark.parametrize("library", LIBRARIES, ids=str)
class TestOperators:
    @pytest.mark.parametrize(
        ("operator", "dtype", "orders", "depth", "rounded"),
        [
            ("f16", "float32", "NT", 8, lambda x: x.astype(np.float16).astype(np.float64)),
            ("bf16", "float32", "TN", 16, lambda x: x.astype(ml_dtypes.bfloat16).astype(np.float64)),
            ("tf32", "complex64", "NN", 8, eleven_bits),
            ("tf32", "complex64", "TT", 4, eleven_bits),
            ("tf32x3", "float32", "NN", 8, lambda x: x.astype(np.float64)),
            ("tf32x3", "complex64", "TT", 8, lambda x: x.astype(np.complex128)),
        ],
    )
    def test_factors_are_rounded_as_named(self, library, operator, dtype, orders, depth, rounded):
        """The bound is a tenth of what any other of these roundings would miss by."""
        a, b = factors(dtype)
        config = dataclasses.replace(MMA, instruction=Mnk(16, 8, depth))
        error = abs(multiply(library, operator, a, b, orders, config) - rounded(a) @ rounded(b))
        assert (error / (abs(a) @ abs(b))).max() < 16 * EPSILON

    def test_three_tf32_products_do_not_drift_over_a_long_k(self, library):
        """Sums left in the tensor cores would be truncated 3,000 times, all downwards."""
        a, b = map(abs, factors("float32", 8191))
        exact = a.astype(np.float64) @ b
        assert abs(multiply(library, "tf32x3", a, b, "NN") / exact - 1).max() < 64 * EPSILON

    def test_a_gaussian_product_is_three_real_ones(self, library):
        config = dataclasses.replace(MMA, instruction=Mnk(8, 8, 4))
        a, b = factors("complex128", whole=True)
        np.testing.assert_array_equal(multiply(library, "gaussian", a, b, config=config), a @ b)
        # The sum of A's parts loses the small one, which four products would keep.
        a, b = np.zeros_like(a), np.zeros_like(b)
        a[0, 0], b[0, 0] = 2.0**60 + 1j, 1
        assert multiply(library, "gaussian", a, b, config=config)[0, 0] == 2.0**60

    def test_no_axis_need_be_contiguous(self, library):
        a, b = factors("float64", whole=True)
        np.testing.assert_array_equal(multiply(library, "add", a, b, step=3), a @ b)


@pytest.mark.parametrize(
    ("operator", "type", "family", "reason"),
    [
        ("tf32x3", "f32", "simt", "tf32x3"),
        ("gaussian", "c64", "mma", "complex64 by the operator gaussian"),
        ("f16", "f64", "mma", "float64 by the operator f16"),
    ],
)
def test_an_operator_is_never_ignored(operator, type, family, reason):
    problem = dataclasses.replace(packed_problem(1, 64, 64, 64, type), operator=operator)
    instruction = Mnk(1, 1, 1) if family == "simt" else MMA.instruction
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(problem, dataclasses.replace(MMA, family=family, instruction=instruction), H100)


@pytest.mark.gpu
class TestWarpsThatSplitK:
    @pytest.mark.parametrize(
        ("type", "family", "tile", "warp", "instruction"),
        [
            ("f16", "mma", (128, 64, 64), (64, 64, 32), (16, 8, 16)),
            ("s8", "mma", (32, 32, 128), (32, 16, 32), (16, 8, 32)),
            ("c128", "mma", (32, 32, 24), (16, 32, 8), (8, 8, 4)),
            ("f16", "wmma", (64, 64, 64), (32, 64, 32), (16, 16, 16)),
            ("s8", "simt", (32, 64, 128), (32, 32, 32), (1, 1, 4)),
            ("c64", "simt", (32, 32, 8), (32, 32, 2), (1, 1, 1)),
        ],
    )
    @pytest.mark.parametrize("sizes", [[(3, 1), (3, 33), (3, 67)], [(300, 259)]], ids=["few", "waves"])
    def test_each_slice_is_added_once(self, type, family, tile, warp, instruction, sizes):
        config = KernelConfig(family, Mnk(*tile), Mnk(*warp), Mnk(*instruction), 2)
        for batch, k in sizes:
            check(CUPY, product(batch, 131, 77, k, type, bias=(77,), whole=True), forced(config))

    def test_half_sums(self):
        config = KernelConfig("mma", Mnk(64, 64, 64), Mnk(64, 32, 32), Mnk(16, 8, 8), 2)
        a, b = factors("float16", 163, whole=True)
        np.testing.assert_array_equal(multiply(CUPY, "add", a, b, config=config), a.astype(float) @ b)
