"""`arch.Wmma`, and the rounding that it shares with the other tensor-core instructions."""

import pickle
from functools import partial

import numpy as np
import pytest

from conformance.harness import each_name
from conformance.support.instructions import MMAS, near_overflow, spelt, whole_numbers
from conformance.support.members import members_test
from cutlass_py import (
    WmmaFragmentArray,
    arch,
    float32,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    reference,
    uint1b_t,
    uint4b_t,
    uint8_t,
)
from cutlass_py.core.wmma import WmmaFactor
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import ColumnMajor, RowMajor

SHAPES = [GemmShape(16, 16, 16), GemmShape(32, 8, 16), GemmShape(8, 32, 16)]
LAYOUTS = [
    (RowMajor, ColumnMajor, RowMajor),
    (ColumnMajor, RowMajor, ColumnMajor),
    (RowMajor, RowMajor, ColumnMajor),
]


def wmma(shape, element, accumulator, layouts=LAYOUTS[0], *operator):
    return arch.Wmma(shape, element, layouts[0], element, layouts[1], accumulator, layouts[2], *operator)


def in_each_shape(element, accumulator):
    return [
        wmma(shape, element, accumulator, layouts) for shape, layouts in zip(SHAPES, LAYOUTS, strict=True)
    ]


KINDS = {
    "arch::Wmma<f16>": in_each_shape(half_t, half_t) + in_each_shape(half_t, float32),
    "arch::Wmma<s8>": in_each_shape(int8_t, int32_t),
    "arch::Wmma<u8>": in_each_shape(uint8_t, int32_t),
    "arch::Wmma<s4>": [wmma(GemmShape(8, 8, 32), int4b_t, int32_t)],
    "arch::Wmma<b1>": [wmma(GemmShape(8, 8, 128), uint1b_t, int32_t, LAYOUTS[0], arch.OpXorPopc)],
}


def fragment(use, m, n, k, element, layout):
    shape = GemmShape(m, n, k)
    return WmmaFactor(use, shape, element, layout) if layout else arch.WmmaAccumulator(shape, element)


test_typedefs = members_test(
    "wmma_types",
    {name: [*map(spelt, kinds)] for name, kinds in KINDS.items()},
    templates={"wmma::fragment": fragment}
    | {f"wmma::{use}": partial(str, use) for use in ("matrix_a", "matrix_b", "accumulator")},
)


@each_name(KINDS, "operator()", oracle="numpy")
def test_whole_matrices_are_multiplied_whatever_their_layouts(name):
    random = np.random.default_rng(0)
    for kind in KINDS[name]:
        a = whole_numbers(kind.ElementA, (3, 1, *kind.FragmentA().shape), random)
        b = whole_numbers(kind.ElementB, (2, *kind.FragmentB().shape), random)
        c = whole_numbers(kind.ElementC, (3, 2, *kind.FragmentC().shape), random)
        c = near_overflow(c.shape, random) if kind.ElementC is int32_t else c
        x, y = a.astype(np.int64), b.astype(np.int64)
        expected = ((x @ (1 - y) + (1 - x) @ y if name.endswith("<b1>") else x @ y) + c).astype(c.dtype)
        one = kind.FragmentC()
        kind()(one, a[2, 0], b[1], c[2, 1])
        kind()(D=c, A=a, B=b, C=c)
        np.testing.assert_array_equal(c, expected)
        np.testing.assert_array_equal(one, expected[2, 1])


def halves(kind, shape, random):
    if kind == "bits":
        return random.integers(0, 2**16, shape, np.uint16).view(np.float16)
    scale = {"normal": 1, "subnormal": 2.0**-16, "spread": 2.0 ** random.integers(-20, 12, shape)}[kind]
    return (random.normal(size=shape) * scale * (random.random(shape) > 0.2)).astype(np.float16)


@pytest.mark.parametrize("values", ["normal", "spread", "subnormal", "bits"])
def test_sums_have_the_bits_of_the_h100s_model(values):
    kind, random = wmma(SHAPES[0], half_t, float32), np.random.default_rng(0)
    a, b = halves(values, (2, 8, 16, 48), random)
    sums = np.zeros((8, 16, 16), np.float32)
    for k in range(0, 48, 16):
        kind()(sums, a[..., k : k + 16], b.mT[:, k : k + 16], sums)
    expected = reference.matmul(a, b.mT, out_dtype=np.float32)
    np.testing.assert_array_equal(sums, expected)
    assert (np.signbit(sums) == np.signbit(expected))[~np.isnan(sums)].all()


@pytest.mark.parametrize(
    ("name", "a", "b", "c", "expected"),
    [
        ("f32", 2**-12, 2**-14, 1, 1),  # Each of the 8 terms is cut to nothing.
        ("f32", 2**-12, 2**-13, 1, 1 + 2**-22),
        ("f32", 2**-12, -(2**-13), 1 + 2**-23, 1 - 2**-23),
        ("f32", 0, 1, 2**-149, 2**-149),
        ("f32", 1, 1, 3e38, np.float32(3e38)),
        ("f32", -1, 1, np.inf, np.inf),
        ("f16", 2**-7, 3 * 2**-8, 1, 1 + 2**-10),  # To nearest, not toward zero.
        ("f16", 2**-7, 2**-7, 1, 1),
        ("f16", 128, 64, 0, np.inf),
    ],
)
def test_terms_are_cut_and_their_sum_is_rounded_once(name, a, b, c, expected):
    kind = MMAS[f"arch::Mma<16x8x8,{name}>"]
    d = np.full((32, 4), c, kind.ElementC.dtype)
    kind()(d, np.full((32, 4), a, "f2"), np.full((32, 2), b, "f2"), d)
    assert (d == expected).all()


def test_an_array_holds_any_fragment():
    kind = wmma(SHAPES[1], int8_t, int32_t)
    arrays = [WmmaFragmentArray(each, 3) for each in (kind.FragmentA, kind.FragmentB, kind.FragmentC)]
    assert [each().shape for each in arrays] == [(3, 32, 16), (3, 16, 8), (3, 32, 8)]
    assert pickle.loads(pickle.dumps(arrays)) == arrays
    with pytest.raises(TypeError, match="T must be a WmmaAccumulator"):
        WmmaFragmentArray(half_t, 3)
    with pytest.raises(ValueError, match="into int32_t"):
        arch.WmmaAccumulator(GemmShape(8, 8, 32), float32)
    with pytest.raises(ValueError, match=r"B must have the shape \(..., 16, 8\)"):
        kind()(kind.FragmentC(), kind.FragmentA(), kind.FragmentB().T, kind.FragmentC())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((GemmShape(8, 8, 32), uint4b_t, int32_t), "WMMA multiplies half_t, "),
        ((GemmShape(8, 8, 32), int8_t, int32_t), "Shape of a WMMA on int8_t"),
        ((SHAPES[0], half_t, int32_t), "ElementC .* must be half_t or float32"),
        ((GemmShape(8, 8, 32), int4b_t, int32_t, LAYOUTS[1]), "LayoutA .* must be RowMajor"),
        ((GemmShape(8, 8, 128), uint1b_t, int32_t), "Operator .* must be OpXorPopc"),
        ((SHAPES[0], int8_t, int32_t, LAYOUTS[0], arch.OpMultiplyAddSaturate), "must be OpMultiplyAdd,"),
    ],
)
def test_a_wmma_that_does_not_exist_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        wmma(*arguments)
