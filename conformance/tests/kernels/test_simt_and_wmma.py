"""The ``simt`` and ``wmma`` families: what they refuse, that they compile, and that they are exact."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, NUMPY, Layout, Placed, poisoned
from conformance.support.products import random_values
from cutlass_py import bfloat16_t, complex64, complex128, float32, float64, half_t, int8_t, int32_t, uint8_t
from cutlass_py.backends import expression, make_plan
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES, wmma
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.problem import (
    KernelConfig,
    Mnk,
    Operand,
    Problem,
    UnsupportedError,
    address_alignment,
)
from cutlass_py.core.arrays import view


def simt_config(tile=(128, 128, 8), warp=(32, 64, 8), instruction=(1, 1, 1), stages=2, **fields):
    return KernelConfig("simt", Mnk(*tile), Mnk(*warp), Mnk(*instruction), stages, **fields)


def staged_config(*shapes, **fields):
    return simt_config(*shapes, **fields, staged_epilogue=True)


def wmma_config(instruction=(16, 16, 16), tile=(64, 64, 32), warp=(32, 32, 32), stages=2, **fields):
    return KernelConfig("wmma", Mnk(*tile), Mnk(*warp), Mnk(*instruction), stages, **fields)


@dataclasses.dataclass(frozen=True)
class Case:
    """``2 * a @ b - c`` over small integers, which no type here rounds."""

    config: KernelConfig | None
    element: object = float32
    accumulator: object = None
    orders: str = "NN"
    mnk: tuple = (208, 144, 80)
    batch: tuple = (1, 2)
    element_b: object = None
    has_c: bool = True
    layout: Layout = dataclasses.field(default_factory=Layout)

    def place(self, library):
        """The problem, the values of A, B and C, and those placed in `library` with a poisoned D third."""
        (m, n, k), rng = self.mnk, np.random.default_rng(0)
        total = self.accumulator or self.element
        shapes = [(m, k), (k, n), (m, n)][: 2 + self.has_c]
        elements = self.element, self.element_b or self.element, total
        values = [
            random_values((*self.batch, *shape), element.dtype, rng, whole=True)
            for shape, element in zip(shapes, elements, strict=False)
        ]
        layouts = [
            *(dataclasses.replace(self.layout, order=order) for order in self.orders),
            Layout(padding=4),
        ]
        placed = [Placed(library, *pair) for pair in zip(values, layouts, strict=False)]
        placed.insert(2, poisoned(library, (*self.batch, m, n), total.dtype))

        views = [view(each.array, "operand") for each in placed]
        a, b, d, *sources = (Operand(x.element, x.strides, address_alignment(x.address)) for x in views)
        linear = expression.linear(expression.source(0) if self.has_c else None)
        problem = Problem(
            m, n, k, self.batch, a, b, d, tuple(sources), total, expression.Epilogue(linear, total)
        )
        return problem, values, placed

    @property
    def problem(self):
        return self.place(NUMPY)[0].normalized()

    def compile(self, gpu):
        pytest.importorskip("cuda.bindings.nvrtc")
        return compiler.compile_source(
            FAMILIES[self.config.family].kernel(self.problem, self.config, gpu).source
        )

    def check(self):
        problem, values, placed = self.place(CUPY)
        scalars = [problem.accumulator(2), problem.accumulator(-1)][: 1 + self.has_c]
        make_plan(problem, 0, self.config).run([each.array.data.ptr for each in placed], scalars, "cupy")
        a, b, *c = (each.astype(np.complex128) for each in values)
        np.testing.assert_array_equal(placed[2].read().astype(np.complex128), 2 * a @ b - sum(c), str(self))


ODD, ODD_SIZES = Layout(padding=1, offset=1), (131, 67, 37)
BYTES = {"element": int8_t, "accumulator": int32_t}
DP4A = (128, 128, 32), (32, 64, 32), (1, 1, 4)

CASES = {
    **{f"staged-{orders}": Case(staged_config(access=(1, 1)), orders=orders) for orders in ("NN", "TT")},
    "staged-odd-without-c": Case(staged_config(), mnk=ODD_SIZES, layout=ODD, has_c=False),
    "staged-f64": Case(staged_config((64, 128, 8)), float64, orders="TN"),
    "staged-f16-sums": Case(staged_config(), half_t, orders="NT"),
    "staged-one-warp": Case(staged_config((32, 64, 8), stages=4), mnk=ODD_SIZES),
    "staged-four-warps-wide": Case(staged_config((32, 128, 4), (16, 32, 4))),
    "staged-k-in-two": Case(staged_config((64, 64, 16)), mnk=ODD_SIZES),
    "staged-k-in-four": Case(staged_config((32, 64, 32)), half_t, float32, has_c=False),
    "staged-dp4a": Case(staged_config(*DP4A, access=(4, 4)), **BYTES, orders="NT"),
    "dp4a-strided-k": Case(simt_config(*DP4A), **BYTES, orders="TN"),
    "dp4a-mixed-odd": Case(simt_config(*DP4A), **BYTES, element_b=uint8_t, mnk=ODD_SIZES, layout=ODD),
    "bytes-one-by-one": Case(simt_config(), uint8_t, int32_t),
    "s32": Case(simt_config((64, 64, 8), (32, 32, 8)), int32_t, mnk=(64, 40, 8)),
    "wide-transposing-loads": Case(simt_config(access=(4, 4), stages=3), orders="NT"),
    **{
        f"early-loads-{k}": Case(
            simt_config((128, 256, 16), (64, 64, 16), stages=stages), orders="NT", mnk=(140, 268, k)
        )
        for stages, k in ((3, 4), (3, 36), (3, 116), (2, 52))
    },
    "three-warps": Case(simt_config((20, 72, 5), (20, 24, 5)), mnk=(45, 150, 23)),
    "one-row-a-stage": Case(simt_config((8, 16, 1), (4, 8, 1), stages=5), mnk=(19, 21, 3)),
    "no-unit-stride": Case(simt_config(), mnk=ODD_SIZES, layout=Layout(step=2, reversed_axis=-1)),
    "backwards-rows": Case(simt_config(), complex64, orders="NT", layout=Layout(reversed_axis=-2)),
    "two-batch-axes": Case(simt_config((32, 32, 8), (16, 32, 8)), orders="HH", mnk=(33, 20, 9), batch=(3, 5)),
    "many-batches": Case(simt_config((4, 8, 2), (4, 8, 2)), mnk=(2, 3, 2), batch=(1, 65537)),
    "split-k": Case(simt_config((64, 64, 16), (32, 32, 16), stages=3, split_k=3), mnk=(70, 90, 203)),
    **{
        f"wmma-{'x'.join(map(str, shape))}-{element}-{orders}": Case(
            wmma_config(shape), element, total, orders
        )
        for shape in wmma.INSTRUCTIONS
        for element, total, orders in (
            (half_t, float32, "NT"),
            (half_t, half_t, "TN"),
            (int8_t, int32_t, "NT"),
            (uint8_t, int32_t, "TN"),
        )
    },
    "wmma-bf16-deep": Case(
        wmma_config(tile=(128, 128, 32), warp=(64, 64, 32), stages=4), bfloat16_t, float32
    ),
    "wmma-one-stage-odd": Case(
        wmma_config(stages=1), half_t, float32, "TT", ODD_SIZES, layout=ODD, has_c=False
    ),
    "wmma-one-warp": Case(wmma_config((32, 8, 16), (32, 8, 16), (32, 8, 16), access=(2, 2)), half_t, float32),
}

TUNED_TYPES = [(float32, None), (float64, None), (complex64, None), (complex128, None), (bfloat16_t, float32)]


def tuned(case, gpu):
    """`case` on each tile that `matmul` may choose."""
    configs = FAMILIES["simt"].candidates(case.problem, gpu)
    return [dataclasses.replace(case, config=config) for config in configs if config.split_k == 1]


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_kernel_is_exact(name):
    CASES[name].check()


@pytest.mark.gpu
@pytest.mark.parametrize(("element", "accumulator"), TUNED_TYPES, ids=str)
def test_every_tuned_tile_is_exact(element, accumulator):
    for case in tuned(Case(None, element, accumulator, mnk=(268, 140, 84)), H100):
        case.check()


@pytest.mark.gpu
def test_each_output_is_one_ascending_chain_of_fmas():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((5, 61)), rng.standard_normal((61, 7))
    expected = np.zeros((5, 7))
    for i, j, k in np.ndindex(5, 7, 61):
        expected[i, j] = Fraction(a[i, k]) * Fraction(b[k, j]) + Fraction(expected[i, j])

    a, b = CUPY.array(a), CUPY.array(b)
    for config in simt_config((32, 32, 16), (16, 16, 16), stages=3), staged_config((32, 64, 8)):
        np.testing.assert_array_equal(cutlass.MatmulPlan(a, b)._with_config(config)(a, b).get(), expected)


@pytest.mark.parametrize("capability", TYPICAL_GPUS)
def test_largest_f32_tile_compiles_without_spills(capability):
    gpu = TYPICAL_GPUS[capability]
    assert tuned(Case(None), gpu)[0].compile(gpu).spilled_bytes == 0


@pytest.mark.parametrize(("element", "accumulator"), TUNED_TYPES, ids=str)
def test_every_tuned_tile_compiles_without_spills(element, accumulator):
    for case in tuned(Case(None, element, accumulator, "NT"), H100):
        assert case.compile(H100).spilled_bytes == 0, case.config


@pytest.mark.parametrize("capability", TYPICAL_GPUS)
@pytest.mark.parametrize("name", ["staged-four-warps-wide", "wmma-one-warp"])
def test_operator_kernels_compile_for_every_architecture(name, capability):
    assert CASES[name].compile(TYPICAL_GPUS[capability]).spilled_bytes == 0


@pytest.mark.parametrize(
    "name",
    ["staged-k-in-four", "staged-dp4a", "three-warps", "wmma-8x32x16-uint8_t-TN", "wmma-one-stage-odd"],
)
def test_unusual_kernels_compile_without_asynchronous_copies(name):
    assert CASES[name].compile(TYPICAL_GPUS[75]).cubin


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case(simt_config(warp=(48, 64, 8))), "tile 128x128x8 must be a multiple of the warp shape 48x64x8"),
        (Case(simt_config((8, 8, 8), (8, 4, 8))), "4x8 lanes, which do not divide the warp shape 8x4x8"),
        (Case(simt_config(warp=(8, 8, 8))), "takes 8192 threads"),
        (Case(simt_config(warp=(128, 128, 8))), "512 registers"),
        (Case(simt_config(stages=1)), "at least 2 stages, but got 1"),
        (Case(simt_config(stages=40)), r"40 stages of the tile 128x128x8 take \d+ bytes"),
        (Case(simt_config(*DP4A)), "1x1x4 for float32"),
        (Case(simt_config(access=(8, 1))), "A's is 8 float32"),
        (Case(simt_config((32, 64, 2), (32, 64, 2), access=(4, 4))), "2 long where A is contiguous"),
        (Case(staged_config((32, 192, 8))), "1, 2 or 4 warps"),
        (Case(simt_config(cluster=(2, 1))), "no clusters"),
        (Case(simt_config(), float32, int32_t), "int32_t cannot accumulate products of float32"),
        (Case(wmma_config()), "got float32 and float32 into float32"),
        (Case(wmma_config((16, 8, 16)), half_t), "but got 16x8x16"),
    ],
)
def test_refusal_gives_its_reason(case, reason):
    with pytest.raises(UnsupportedError, match=reason):
        FAMILIES[case.config.family].kernel(case.problem, case.config, H100)
