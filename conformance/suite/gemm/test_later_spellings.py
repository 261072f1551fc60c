"""What CUTLASS 2.1 to 2.11 added to the operators of 2.0: swizzles, arithmetic, layouts and alignment."""

import contextlib
import pickle

import ml_dtypes
import numpy as np
import pytest

from conformance.support.later_operators import BANDS, PROBE
from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.spelling import INTERLEAVED, from_cpp
from conformance.support.stored import Operands, small_integers
from cutlass_py import (
    ComplexTransform,
    Kernel,
    Status,
    arch,
    complex64,
    complex128,
    float32,
    float64,
    half_t,
    int8_t,
)
from cutlass_py.backends.cuda.common.scheduler import BAND_COLUMNS
from cutlass_py.epilogue.thread import (
    FastLinearCombinationClamp,
    LinearCombination,
    LinearCombinationGELU,
    ScaleType,
)
from cutlass_py.gemm import GemmShape, GemmUniversalMode
from cutlass_py.gemm.device import Gemm, GemmBatched, GemmComplex, GemmUniversal
from cutlass_py.gemm.threadblock import GemmBatchedIdentityThreadblockSwizzle, GemmIdentityThreadblockSwizzle
from cutlass_py.layout import AffineRank2ColumnMajor, AffineRank2RowMajor, AffineRankN, ColumnMajor, RowMajor

AMPERE = {"OperatorClass": arch.OpClassTensorOp, "ArchTag": arch.Sm80}
FLOATS = (float32, RowMajor) * 3
HALVES = half_t, RowMajor, half_t, ColumnMajor, float32


def check(library, Operator, size, expected=None):
    x = Operands.of(Operator, library, size)
    assert Operator()(args := Operator.Arguments(size, *x.refs, (2, -1))) is Status.kSuccess, (
        Operator.explain(args)
    )
    x.check(expected and expected(x))


def band_claim(spelt):
    members = "get_log_tile get_grid_shape get_tile_offset(log_tile)"
    return pytest.mark.spec(spelt.partition("<")[0], members=members, oracle="headers")


@pytest.mark.parametrize("spelt", [pytest.param(spelt, marks=band_claim(spelt)) for spelt in BANDS])
def test_a_swizzle_of_some_width(spelt):
    swizzle, found = from_cpp(spelt)(), {"log_tile": [], "tiles": []}
    for tiles in ((3, columns, 2) for columns in range(1, 10)):
        found["log_tile"] += [log_tile := swizzle.get_log_tile(tiles)]
        for block in np.ndindex(*swizzle.get_grid_shape(tiles)[::-1]):
            found["tiles"] += swizzle.get_tile_offset(log_tile, block[::-1])
    assert found == {label: values.tolist() for label, values in PROBE[f"bands<{spelt}>()"].items()}


@pytest.mark.parametrize("width", [2, 3, 4, 8, 16])
def test_an_operators_kernel_takes_bands_as_wide_as_cutlasss(width):
    Operator = Gemm(*FLOATS, ThreadblockSwizzle=GemmIdentityThreadblockSwizzle(width))
    *_, log_tile = PROBE[f"bands<GemmIdentityThreadblockSwizzle<{width}>>()"]["log_tile"]
    assert BAND_COLUMNS[Operator._signature.config.tile_order] == 1 << log_tile


def test_the_bare_swizzle_and_its_object_have_a_width_of_one():
    Swizzle = GemmIdentityThreadblockSwizzle
    assert len({Gemm(*FLOATS, ThreadblockSwizzle=each) for each in (Swizzle, Swizzle(), Swizzle(1))}) == 1
    assert Swizzle(4) == pickle.loads(pickle.dumps(Swizzle(N=4))) == from_cpp(repr(Swizzle(4))) != Swizzle(2)
    assert Gemm(*FLOATS, ThreadblockSwizzle=Swizzle(4)) != Gemm(*FLOATS)
    with pytest.raises(TypeError, match="needs log_tile"):
        Swizzle(4).get_tile_offset((0, 0, 0))
    with pytest.raises(ValueError, match="N must be at least 1"):
        Swizzle(0)


def test_the_batched_swizzle_takes_its_count_in_either_place():
    tiled = GemmBatchedIdentityThreadblockSwizzle().get_tiled_shape
    assert tuple(tiled((9, 9, 9), 5, (4, 8, 8))) == tuple(tiled((9, 9, 9), (4, 8, 8), 5)) == (3, 2, 5)


@pytest.mark.parametrize("Op", [LinearCombination, LinearCombinationGELU], ids=["plain", "GELU"])
def test_a_kernels_model_takes_a_width_and_slices(Op):
    shapes = {
        "ThreadblockShape": GemmShape(16, 32, 8),
        "WarpShape": GemmShape(16, 32, 8),
        "SplitKSerial": True,
    }
    Operator = Gemm(
        *FLOATS,
        **shapes,
        EpilogueOutputOp=Op(float32, 1),
        ThreadblockSwizzle=GemmIdentityThreadblockSwizzle(4),
    )
    x, y = (Operands.of(Operator, NUMPY, (20, 70, 16)) for _ in range(2))
    size, kernel = (20, 70, 16), Operator.GemmKernel
    Kernel(kernel, kernel.Params(size, (2, 3, 2), *x.refs, (0.25, -1), np.zeros(6, np.int32)))
    assert Operator()(Operator.Arguments(size, *y.refs, (0.25, -1))) is Status.kSuccess
    x.check(y.d.read())


def test_a_kernels_model_refuses_slices_that_would_overwrite_each_other():
    Op = LinearCombination(float32, 1, Scale=ScaleType.OnlyAlphaScaling)
    Operator = Gemm(*FLOATS, EpilogueOutputOp=Op, SplitKSerial=True)
    x, kernel = Operands.of(Operator, NUMPY, (8, 8, 16)), Operator.GemmKernel
    with pytest.raises(ValueError, match="reads no source"):
        Kernel(kernel, kernel.Params((8, 8, 16), (1, 1, 2), *x.refs, (), np.zeros(1, np.int32)))


@on(NUMPY, CUPY)
@pytest.mark.parametrize(
    ("Operator", "narrow"),
    [
        (arch.OpMultiplyAddFastF16, np.float16),
        (arch.OpMultiplyAddFastBF16, ml_dtypes.bfloat16),
        (arch.OpMultiplyAddFastF32, np.float32),
    ],
    ids=str,
)
def test_a_fast_operator_has_its_types_precision(library, Operator, narrow):
    tiling = GemmShape(64, 64, 32), GemmShape(32, 32, 32), GemmShape(16, 8, 8)
    Fast = Gemm(*FLOATS, float32, arch.OpClassTensorOp, arch.Sm90, *tiling, Operator=Operator)
    a, b, d = np.random.default_rng(0).normal(size=(3, 32, 32)).astype(np.float32)
    refs = [(library.array(x), 32) for x in (a, b, d, d)]
    assert Fast()(((32, 32, 32), *refs)) is Status.kSuccess
    expected = a.astype(narrow).astype(float) @ b.astype(narrow).astype(float)
    np.testing.assert_allclose(library.download(refs[3][0]), expected, 0, 2e-5)  # tf32 would miss by 1e-2.


@on(NUMPY, CUPY)
@pytest.mark.parametrize(
    ("element", "k", "Operator"),
    [
        (complex128, 4, arch.OpMultiplyAddGaussianComplex),
        (complex64, 8, arch.OpMultiplyAddComplex),
        (complex64, 8, arch.OpMultiplyAddComplexFastF32),
    ],
    ids=str,
)
def test_a_complex_operator_in_the_later_order_of_arguments(library, element, k, Operator):
    first = *(element, RowMajor) * 3, element, *AMPERE.values(), GemmShape(32, 32, 16), GemmShape(16, 16, 16)
    first += GemmShape(2 * k, 8, k), LinearCombination(element, 1), GemmIdentityThreadblockSwizzle(2), 3
    Complex = GemmComplex(*first, ComplexTransform.kConjugate, ComplexTransform.kNone, Operator, True)
    assert Complex == GemmComplex(*first, ComplexTransform.kConjugate, SplitKSerial=True, Operator=Operator)
    assert (Complex.Operator, Complex.kSplitKSerial) == (Operator, True)
    check(library, Complex, (33, 67, 19), lambda x: 2 * x.a.conj() @ x.b - x.c)


@pytest.mark.parametrize(
    ("types", "keywords", "words"),
    [
        (FLOATS, {"Operator": arch.OpMultiplyAddFastF32}, "needs OpClassTensorOp"),
        (
            (*HALVES, RowMajor),
            {"Operator": arch.OpMultiplyAddFastF16, **AMPERE},
            "takes and sums only float32",
        ),
        (FLOATS, {"Operator": arch.OpMultiplyAddComplex}, "Operator must be"),
        (FLOATS, {"ReorderedB": True}, "ReorderedB needs"),
        ((*FLOATS[:5], AffineRankN(3)), {}, "affine layout of rank 2"),
    ],
)
def test_arguments_that_do_not_suit_each_other(types, keywords, words):
    with pytest.raises(ValueError, match=words):
        Gemm(*types, **keywords)


@on(NUMPY, CUPY)
@pytest.mark.parametrize("tags", [{}, AMPERE], ids=["simt", "tensor cores"])
def test_affine_operands(library, tags):
    Operator = Gemm(
        float64, AffineRank2ColumnMajor, float64, AffineRank2RowMajor, float64, AffineRankN(2), **tags
    )
    (m, n, k), memory = (
        (13, 9, 11),
        [small_integers(float64, (1000,), seed).astype(float) for seed in range(4)],
    )
    strides = (2, 40), (50, 3), (7, 100), (60, 5)
    refs = [(library.array(x), each) for x, each in zip(memory, strides, strict=True)]
    assert Operator()(((m, n, k), *refs, (2, -1))) is Status.kSuccess
    a, b, c, d = (
        np.lib.stride_tricks.as_strided(x, shape, np.multiply(8, each))
        for x, shape, each in zip(memory, ((m, k), (k, n), (m, n), (m, n)), strides, strict=True)
    )
    d[...] = 2 * a @ b - c
    np.testing.assert_array_equal(library.download(refs[3][0]), memory[3])
    assert "overlaps itself" in Operator.explain(((m, n, k), *refs[:3], (refs[3][0], (3, 1)), (2, -1)))


def test_an_affine_operand_with_gaps_cannot_be_loaded_in_vectors():
    Operator, a = Gemm(float32, AffineRank2RowMajor, *FLOATS[2:], **AMPERE), np.zeros(64, np.float32)
    assert "lie 2 apart" in Operator.explain(((4, 4, 4), (a, (8, 2)), (a, 4), (), (a.copy(), 4)))


@pytest.mark.spec("device::Gemm::can_implement", oracle="numpy", deviation="contiguous-extent")
@on(NUMPY, CUPY)
@pytest.mark.parametrize("tag", [arch.Sm80, arch.Sm90])
def test_from_sm80_only_the_contiguous_extent_is_aligned(library, tag):
    Operator = Gemm(*HALVES, RowMajor, float32, arch.OpClassTensorOp, tag)
    check(library, Operator, (1, 12, 24))
    refs = Operands.of(Operator, library, (8, 16, 24)).refs
    assert "problem_size.k() is 20" in Operator.explain(((1, 12, 20), *refs))
    assert Operator.can_implement(((1, 10, 24), *refs)) is Status.kErrorMisalignedOperand
    Turing = Gemm(*HALVES, RowMajor, float32, arch.OpClassTensorOp, arch.Sm75)
    assert "problem_size.m() is 1" in Turing.explain(((1, 16, 24), *refs))


def lanes_first(values, interleave):
    """What a kernel that wants a reordered B makes of the columns: each lane's pairs come together."""
    groups = values.reshape(*values.shape[:-1], -1, interleave // 8, 4, 2)
    return groups.swapaxes(-3, -2).reshape(values.shape)


@pytest.mark.spec("device::Gemm::run", oracle="numpy", deviation="reordered-b")
@on(NUMPY, CUPY)
@pytest.mark.parametrize(("element", "interleave"), [("int8_t", 32), ("int4b_t", 64)])
@pytest.mark.parametrize("reordered", [None, False, True])
def test_a_reordered_b(library, element, interleave, reordered):
    types = from_cpp(f"{INTERLEAVED.format(element, interleave)}, int32_t, OpClassTensorOp, Sm80")
    with (
        pytest.warns(UserWarning, match="ReorderedB=True")
        if reordered is None
        else contextlib.nullcontext() as caught
    ):
        Operator = Gemm(*types, ReorderedB=reordered)
    assert reordered is not None or caught[0].filename == __file__
    assert Operator.ReorderedB is pickle.loads(pickle.dumps(Operator)).ReorderedB is bool(reordered)
    limit = 1 << Operator.ElementC.bits - 1

    def expected(x):
        return np.clip(
            2 * x.a @ (lanes_first(x.b, interleave) if reordered else x.b) - x.c, -limit, limit - 1
        )

    check(library, Operator, (5, 2 * interleave, interleave), expected)


def test_a_reordered_b_is_read_as_the_model_of_cutlasss_kernel_reads_it():
    types = from_cpp(f"{INTERLEAVED.format('int8_t', 32)}, int32_t, OpClassTensorOp, Sm75")
    types += GemmShape(64, 64, 64), GemmShape(32, 32, 64), GemmShape(8, 8, 16)
    types += (FastLinearCombinationClamp(int8_t, 8),)
    Operator, size = Gemm(*types, ReorderedB=True), (32, 64, 64)
    x, y, z, w = (Operands.of(Operator, NUMPY, size, padding=2) for _ in range(4))
    Kernel(Operator.GemmKernel, Operator.GemmKernel.Params(size, (1, 1, 1), *x.refs, (1, 0)))
    assert Operator()((size, *y.refs)) is Status.kSuccess
    y.check(x.d.read())
    assert "whole groups of 32" in Operator.explain(((32, 48, 64), *y.refs))

    pointers, leading = zip(*z.refs, strict=True)
    universal = GemmUniversalMode.kGemm, size, 1, (), *pointers, 0, 0, 0, 0, *leading
    assert GemmUniversal(*types, ReorderedB=True)()(universal) is Status.kSuccess
    z.check(x.d.read())
    batched = size, *(part for ref in w.refs for part in (ref, 0)), (), 1
    assert GemmBatched(*types, ReorderedB=True)()(batched) is Status.kSuccess
    w.check(x.d.read())


@on(NUMPY, CUPY)
def test_f16_sums_are_rounded_once_on_a_cpu_and_at_each_step_on_a_gpu(library):
    ones, d = library.array(np.ones(4096), np.float16), library.array([0], np.float16)
    assert (
        Gemm(*(half_t, RowMajor) * 3)()(((1, 1, 4096), (ones, 4096), (ones, 1), (), (d, 1)))
        is Status.kSuccess
    )
    assert library.download(d)[0] == (2048 if library.on_gpu else 4096)
