"""What Gemm, GemmComplex and GemmSplitKParallel compute, on each device. Small integers keep it exact."""

import itertools

import numpy as np
import pytest

from conformance.support.libraries import CUPY, NUMPY, on, on_each_device
from conformance.support.spelling import UNPACKED, from_cpp
from conformance.support.stored import Operands, workspace
from cutlass_py import (
    ComplexTransform,
    Pointer,
    Status,
    arch,
    complex64,
    complex128,
    float32,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    uint1b_t,
    uint4b_t,
    uint8_t,
)
from cutlass_py.epilogue.thread import Convert, LinearCombination, LinearCombinationRelu
from cutlass_py.gemm.device import Gemm, GemmBatched, GemmComplex, GemmSplitKParallel
from cutlass_py.layout import ColumnMajor, RowMajor
from cutlass_py.library import SplitKMode

from . import golden_runs

SGEMM = "float, RowMajor, float, ColumnMajor, float, RowMajor"
SGEMM_NN = "float, ColumnMajor, float, ColumnMajor, float, ColumnMajor"
HGEMM = "half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float"
HGEMM_NN = "half_t, ColumnMajor, half_t, ColumnMajor, float, ColumnMajor, float"
WMMA = "OpClassWmmaTensorOp, Sm70, GemmShape<128,64,32>, GemmShape<64,32,32>, GemmShape<16,16,16>"
EACH_FAMILY = [
    SGEMM,
    SGEMM_NN,
    f"{HGEMM}, {WMMA}",
    f"{HGEMM_NN}, OpClassTensorOp, Sm75",
    f"{HGEMM}, OpClassTensorOp, Sm90",
    f"{HGEMM_NN}, OpClassTensorOp, Sm90",
]
ONE_CALL = "can_implement get_workspace_size initialize run operator()(args,workspace,stream)"
CALLS = "can_implement get_workspace_size initialize update run operator()"
on_numpy_and_cupy = on(NUMPY, CUPY)


def claim(template, layout, members=CALLS, oracle="numpy", deviation=None):
    form = f"device::{template.__name__}" + "<ColumnMajor>" * (layout is ColumnMajor)
    return pytest.mark.spec(form, members=members, oracle=oracle, deviation=deviation)


def claiming(template, operators, members=ONE_CALL, deviation=None):
    """Runs a test for each list of template arguments, which it takes as `spelt`."""
    marks = {each: claim(template, from_cpp(each)[5], members, deviation=deviation) for each in operators}
    return pytest.mark.parametrize("spelt", [pytest.param(each, marks=marks[each]) for each in operators])


def workspace_bytes(Operator, size, slices):
    """A sum for each element of each parallel slice, or a semaphore for each tile of serial slices."""
    extents, tile = np.array(size[:2]), Operator.ThreadblockShape
    if isinstance(Operator, GemmSplitKParallel):
        return extents.prod() * slices * Operator.ElementAccumulator.size
    tiles = np.ceil(extents[:: -1 if Operator.LayoutC is ColumnMajor else 1] / (tile.kM, tile.kN))
    return 4 * tiles.prod() * (slices > 1)


def run(Operator, library, size, scalars=(2, -1), slices=1):
    """The operands after one call, and the operator object."""
    is_hopper = Operator.ArchTag is arch.Sm90
    if library.on_gpu and is_hopper and CUPY.module.cuda.Device().compute_capability != "90":
        pytest.skip("needs Hopper")
    operands, gemm = Operands.of(Operator, library, size), Operator()
    args = Operator.Arguments(size, *operands.refs, scalars, slices)
    assert Operator.can_implement(args) is Status.kSuccess, Operator.explain(args)
    assert Operator.get_workspace_size(args) == workspace_bytes(Operator, size, slices)
    assert gemm(args, workspace(library, Operator.get_workspace_size(args))) is Status.kSuccess
    return operands, gemm


@on_numpy_and_cupy
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case,
            marks=[
                claim(Gemm, layout, "can_implement initialize run operator()", "golden"),
                claim(Gemm, layout, "update", "spec", "update-takes-all"),
            ],
        )
        for case in golden_runs.cases_of("Gemm")
        for layout in [from_cpp(case["template_arguments"])[5]]
    ],
)
def test_cutlasss_own_results(library, case):
    Operator = Gemm(*from_cpp(case["template_arguments"]))

    def arguments(run):
        buffers = golden_runs.buffers(library, run, np.float32)
        refs = [(buffer, run[f"ld{name}"]) for buffer, name in zip(buffers, "abcd", strict=True)]
        scalars = run["alpha"], run["beta"]
        return Operator.Arguments(run["problem_size"], *refs, scalars, run["split_k_slices"]), buffers[3]

    for recorded, start in itertools.product(case["runs"], ("at once", "run", "call")):
        gemm, (args, d) = Operator(), arguments(recorded)
        scratch, status = workspace(library, Operator.get_workspace_size(args)), Status(recorded["status"])
        assert Operator.can_implement(args) is status
        if start == "at once":
            assert gemm(args, scratch) is status
        else:
            assert gemm.initialize(args, scratch) is status
            assert (gemm.run() if start == "run" else gemm()) is Status.kSuccess
        golden_runs.assert_is_cutlasss(library.download(d), recorded)

        ones = {"problem_size": (1, 1, 1), "alpha": 9, "beta": 9, "c_is_nan": False}
        args, d = arguments(recorded | ones)
        assert gemm.update(args, scratch) is Status.kSuccess
        assert gemm() is Status.kSuccess
        golden_runs.assert_is_one_product(library.download(d))


@claiming(Gemm, [SGEMM, SGEMM_NN], "update")
def test_update_takes_another_problem(spelt):
    Operator, size = Gemm(*from_cpp(spelt), SplitKSerial=True), (6, 2, 20)
    (first, gemm), x = run(Operator, NUMPY, (3, 4, 5)), Operands.of(Operator, NUMPY, size)
    args = Operator.Arguments(size, *x.refs, (3, 5), 2)
    assert gemm.update(args, workspace(NUMPY, 4)) is gemm.run() is Status.kSuccess
    x.check(3 * x.a @ x.b + 5 * x.c)
    first.check()


@on_numpy_and_cupy
@claiming(Gemm, EACH_FAMILY)
@pytest.mark.parametrize("swizzle", ["Identity", "Horizontal"])
def test_each_family_under_each_swizzle(library, spelt, swizzle):
    swizzle = from_cpp(f"Gemm{swizzle}ThreadblockSwizzle")
    Operator = Gemm(*from_cpp(spelt), ThreadblockSwizzle=swizzle, SplitKSerial=True)
    for size, slices in (((504, 1000, 72), 1), ((264, 520, 200), 3), ((8, 8, 16), 5), ((24, 8, 0), 2)):
        run(Operator, library, size, slices=slices)[0].check()


@on_each_device
@claiming(GemmSplitKParallel, EACH_FAMILY, CALLS, "parallel-validates")
def test_parallel_split_k(library, spelt):
    Operator = GemmSplitKParallel(*from_cpp(spelt))
    for size, slices in (((136, 72, 1032), 7), ((8, 328, 136), 2), ((16, 16, 8), 1), ((8, 16, 0), 3)):
        operands, gemm = run(Operator, library, size, slices=slices)
        operands.check()

    operands = Operands.of(Operator, library, (64, 32, 512))
    args = Operator.Arguments((64, 32, 512), *operands.refs, (2, -1), 4)
    size = Operator.get_workspace_size(args)
    arena = workspace(library, size + 256)
    assert (gemm.update(args, arena), gemm.run(), gemm()) == (Status.kSuccess,) * 3
    operands.check()
    raw = library.download(arena)
    assert (raw[size:] == 0xFF).all()
    if library.on_gpu:
        partials = raw[:size].view(np.float32).reshape(4, -1)
        product = (operands.a @ operands.b)[0]
        assert np.array_equal(partials.sum(0), product.ravel("C" if Operator.LayoutC is RowMajor else "F"))
        assert gemm.description.split_k_mode is SplitKMode.kParallel


@on_numpy_and_cupy
@pytest.mark.parametrize(
    ("template", "options"),
    [
        pytest.param(
            Gemm, {"SplitKSerial": True}, marks=claim(Gemm, RowMajor, "run", deviation="activation-once")
        ),
        (GemmSplitKParallel, {}),
    ],
)
@pytest.mark.parametrize("spelt", [SGEMM, f"{HGEMM}, OpClassTensorOp, Sm80"])
def test_a_relu_acts_on_the_whole_sum(library, spelt, template, options):
    Operator = template(*from_cpp(spelt), EpilogueOutputOp=LinearCombinationRelu(float32, 4), **options)
    x, _ = run(Operator, library, (40, 24, 512), (2, -1, 3), slices=4)
    x.check(np.maximum(2 * (x.a @ x.b) - x.c, 3))


@on_numpy_and_cupy
def test_convert_reads_no_c(library):
    Operator = Gemm(
        *from_cpp(HGEMM)[:4], half_t, RowMajor, float32, EpilogueOutputOp=Convert(half_t, 1, float32)
    )
    x = Operands.of(Operator, library, (5, 7, 9))
    assert Operator()(((5, 7, 9), *x.refs[:2], (), x.d.ref)) is Status.kSuccess
    x.check(x.a @ x.b)


@on_numpy_and_cupy
@pytest.mark.parametrize(
    "layout",
    [
        pytest.param(layout, marks=claim(GemmComplex, layout, deviation="transforms-exchanged"))
        for layout in (RowMajor, ColumnMajor)
    ],
)
@pytest.mark.parametrize("conjugated", ["", "A", "B", "AB"])
@pytest.mark.parametrize(
    ("element", "tags"), [(complex64, ()), (complex128, (arch.OpClassTensorOp, arch.Sm80))], ids=["c", "z"]
)
def test_conjugation(library, layout, conjugated, element, tags):
    transforms = {f"Transform{name}": ComplexTransform.kConjugate for name in conjugated}
    types = element, ColumnMajor, element, RowMajor, element, layout, element
    Operator = GemmComplex(*types, *tags, **transforms, SplitKSerial=True)
    for slices in (1, 2):
        x, gemm = run(Operator, library, (67, 133, 41), (2 - 1j, 3j), slices)
        a, b = (
            values.conj() if name in conjugated else values
            for name, values in zip("AB", (x.a, x.b), strict=True)
        )
        x.check((2 - 1j) * (a @ b) + 3j * x.c)
        assert gemm.description.transform_B.value == ("B" in conjugated)

    x, scalars = Operands.of(Operator, library, (3, 4, 5)), library.array([1j, 0], element.dtype)
    assert gemm.initialize(((3, 4, 5), *x.refs)) is Status.kSuccess
    assert gemm.update(((3, 4, 5), *x.refs, (scalars, Pointer(scalars, 1)))) is Status.kSuccess
    assert gemm.run() is gemm() is Status.kSuccess
    a, b = (
        values.conj() if name in conjugated else values for name, values in zip("AB", (x.a, x.b), strict=True)
    )
    x.check(1j * (a @ b))


@on_each_device
@claiming(Gemm, UNPACKED)
def test_operands_that_are_unpacked_first(library, spelt):
    Operator = Gemm(*from_cpp(spelt), SplitKSerial=True, ReorderedB=False)
    unit, output = max(Operator.kAlignmentA, Operator.kAlignmentB, Operator.kAlignmentC), Operator.ElementC
    for size, slices in (
        ((128 + unit, 64 + unit, 256 + unit), 1),
        ((unit, 3 * unit, 384), 2),
        ((unit, unit, 0), 1),
    ):
        is_quantized = output.bits <= 8
        alpha = 1 / 64 if is_quantized else 2
        x, _ = run(Operator, library, size, (alpha, -1), slices)
        expected = alpha * (x.a @ x.b) - x.c
        if is_quantized:
            lowest = -(output.kind == "int") << output.bits - 1
            expected = np.clip(np.rint(expected), lowest, lowest + (1 << output.bits) - 1)
        x.check(expected)


@on_numpy_and_cupy
@pytest.mark.parametrize(
    ("layout", "tags"),
    [
        (RowMajor, "OpClassTensorOp, Sm75"),
        (ColumnMajor, "OpClassTensorOp, Sm80"),
        (RowMajor, "OpClassSimt, Sm61"),
    ],
)
@pytest.mark.parametrize("inner", [arch.OpXorPopc, arch.OpMultiplyAdd])
def test_bits(library, layout, tags, inner):
    types = uint1b_t, RowMajor, uint1b_t, ColumnMajor, int32_t, layout, int32_t
    x, _ = run(Gemm(*types, *from_cpp(tags), Operator=inner), library, (128, 256, 384))
    a, b = x.values[0][0, :, None].astype(bool), x.values[1][0].T.astype(bool)
    x.check(2 * (a ^ b if inner is arch.OpXorPopc else a & b).sum(-1) - x.c)


@on_numpy_and_cupy
def test_a_batch_of_sub_byte_matrices_may_share_bytes(library):
    op = LinearCombination(uint4b_t, 1, int32_t, float32)
    types = int4b_t, ColumnMajor, uint4b_t, RowMajor, uint4b_t, RowMajor, int32_t
    Operator = GemmBatched(*types, EpilogueOutputOp=op)
    x = Operands.of(Operator, library, (5, 7, 3), count=3)
    a, b, c, d = ((each.ref, each.stride) for each in x.stored)
    assert Operator()(((5, 7, 3), *a, b[0], 0, *c, *d, (0.25, 1), 3)) is Status.kSuccess
    x.check(np.clip(np.rint(0.25 * (x.a @ x.b[:1]) + x.c), 0, 15))


@on_numpy_and_cupy
@pytest.mark.parametrize(
    "tags", ["OpClassSimt, Sm61", "OpClassTensorOp, Sm75", "OpClassTensorOp, Sm80", "OpClassTensorOp, Sm90"]
)
@pytest.mark.parametrize("slices", [1, 4])
def test_a_saturating_sum_sticks_at_the_limits(library, tags, slices):
    types = int8_t, RowMajor, uint8_t, ColumnMajor, int32_t, RowMajor, int32_t
    options = {"EpilogueOutputOp": LinearCombination(int32_t, 4), "SplitKSerial": True}
    Operator, k = Gemm(*types, *from_cpp(tags), **options, Operator=arch.OpMultiplyAddSaturate), 70000
    if library.on_gpu and "Sm90" in tags and CUPY.module.cuda.Device().compute_capability != "90":
        pytest.skip("needs Hopper")
    rows, columns = np.linspace(-128, 127, 16).astype(int), np.linspace(0, 255, 16).astype(int)
    a, b = (library.array(x.repeat(k), kind) for x, kind in ((rows, np.int8), (columns, np.uint8)))
    d = library.array(np.zeros((16, 16)), np.int32)
    args = Operator.Arguments((16, 16, k), (a, k), (b, k), (), (d, 16), (), slices)
    assert Operator()(args, workspace(library, 4)) is Status.kSuccess, Operator.explain(args)
    exact = np.outer(rows, columns) * k
    assert exact.min() < -(2**31) and exact.max() > 2**31
    np.testing.assert_array_equal(library.download(d), np.clip(exact, -(2**31), 2**31 - 1))
