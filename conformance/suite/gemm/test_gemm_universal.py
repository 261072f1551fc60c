"""`GemmUniversal` against NumPy, and what it refuses."""

import copy
import pickle

import numpy as np
import pytest

from conformance.support.later_operators import STREAM_K, ours, tensor_op
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA, on, on_hopper
from conformance.support.stored import Operands, workspace
from cutlass_py import ComplexTransform, Status, arch, complex64, float32, half_t, int8_t, int32_t
from cutlass_py.epilogue.thread import LinearCombination, ScaleType
from cutlass_py.explain import explain
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm import GemmUniversalMode as Mode
from cutlass_py.gemm.device import GemmUniversal
from cutlass_py.gemm.threadblock import ThreadblockSwizzleStreamK
from cutlass_py.layout import AffineRank2RowMajor, ColumnMajor, ColumnMajorInterleaved, RowMajor

FORMS = "GemmUniversal", "GemmUniversal<ColumnMajor>"
FLOATS = float32, RowMajor, float32, ColumnMajor, float32
Sgemm = GemmUniversal(*FLOATS, RowMajor)
Indexed = GemmUniversal(*FLOATS, RowMajor, GatherA=True, GatherB=True, ScatterD=True)
each_output = pytest.mark.parametrize("LayoutC", [RowMajor, ColumnMajor])


def arguments(Operator, x, mode, size, count, *last):
    pointers, strides, leading = zip(
        *((each.pointer, each.stride, each.ld) for each in x.stored), strict=True
    )
    if mode is Mode.kArray:
        pointers = [[each.pointer + index * each.stride for index in range(count)] for each in x.stored]
    return Operator.Arguments(mode, size, count, (2, -1), *pointers, *strides, *leading, *last)


def check_mode(library, Operator, mode, size, count, *last):
    x = Operands.of(Operator, library, size, count=1 if mode is Mode.kGemm else count)
    args, gemm = arguments(Operator, x, mode, size, count, *last), Operator()
    assert gemm(args, workspace(library, Operator.get_workspace_size(args))) is Status.kSuccess, (
        Operator.explain(args)
    )
    x.check()
    return gemm


@on(NUMPY, TORCH_CUDA)
@pytest.mark.parametrize("mode", [Mode.kGemm, Mode.kBatched, Mode.kArray], ids=str)
def test_one_row_on_tensor_cores(library, mode):
    check_mode(library, ours(tensor_op("RowMajor")), mode, (1, 132, 200), 3)


@on_hopper
@pytest.mark.parametrize("mode", [Mode.kGemm, Mode.kBatched, Mode.kArray], ids=str)
@pytest.mark.parametrize("m", [1, 301])
def test_hoppers_kernel(mode, m):
    Operator = GemmUniversal(
        half_t, RowMajor, half_t, ColumnMajor, float32, RowMajor, float32, arch.OpClassTensorOp, arch.Sm90
    )
    assert "wgmma" in check_mode(CUPY, Operator, mode, (m, 260, 200), 3).description.name


@pytest.mark.spec(
    "GemmUniversal::get_workspace_size",
    "GemmUniversal::get_grid_shape",
    oracle="property",
    deviation="stream-k-slices",
)
@on(NUMPY, CUPY)
@pytest.mark.parametrize(("count", "avail_sms", "is_split"), [(1, -1, True), (1, 1, False), (4, -1, True)])
def test_stream_k(library, count, avail_sms, is_split):
    Operator, size = ours(STREAM_K), (130, 64, 8192)
    gemm = check_mode(library, Operator, Mode.kGemm, size, count, avail_sms)
    assert ("splitk" in gemm.description.name) == (is_split and library.on_gpu)
    args = Operator.Arguments(Mode.kGemm, size, count, (), *[None] * 4, *[0] * 8)
    assert (Operator.get_workspace_size(args), tuple(Operator.get_grid_shape(args))) == (0, (2, 1, 1))
    args.mode = Mode.kGemmSplitKParallel
    assert "which this operator does not have" in Operator.explain(args)


@pytest.mark.spec(*FORMS, members="run", oracle="numpy", deviation="universal-slices")
@each_output
def test_slices_add_up_although_the_epilogue_reads_no_source(LayoutC):
    Op = LinearCombination(float32, 1, Scale=ScaleType.OnlyAlphaScaling)
    Operator, size = GemmUniversal(*FLOATS, LayoutC, EpilogueOutputOp=Op), (9, 7, 64)
    x = Operands.of(Operator, NUMPY, size)
    assert Operator()(arguments(Operator, x, Mode.kGemm, size, 4), workspace(NUMPY, 4)) is Status.kSuccess
    x.check(2 * x.a @ x.b)


@on(NUMPY, CUPY)
@pytest.mark.parametrize(
    ("k", "asked", "lengths"), [(96, 3, [32] * 3), (80, 3, [32, 32, 16]), (32, 5, [16, 16]), (0, 2, [0, 0])]
)
def test_parallel_slices_go_to_a_workspace_that_is_d(library, k, asked, lengths):
    types = int8_t, ColumnMajorInterleaved(4), int8_t, ColumnMajor, int32_t, RowMajor
    Operator, (m, n) = GemmUniversal(*types), (12, 8)
    x = Operands.of(Operator, library, (m, n, k))
    a, b, _, _ = x.stored
    operands = a.pointer, b.pointer, None, None, 0, 0, 0, m * n, a.ld, b.ld, 0, n
    args = Operator.Arguments(Mode.kGemmSplitKParallel, (m, n, k), asked, (), *operands)
    assert Operator.get_workspace_size(args) == 4 * m * n * len(lengths)
    args.ptr_D = partials = library.array(np.ones((len(lengths), m, n), np.int32))
    assert Operator()(args, partials) is Status.kSuccess, Operator.explain(args)
    ends = np.cumsum(lengths)
    expected = [
        x.a[0][:, start:end] @ x.b[0][start:end] for start, end in zip(ends - lengths, ends, strict=True)
    ]
    np.testing.assert_array_equal(library.download(partials), expected)


@pytest.mark.spec(*FORMS, members="update", oracle="numpy", deviation="universal-update")
@each_output
def test_update_takes_another_mode_and_size(LayoutC):
    Operator = GemmUniversal(*FLOATS, LayoutC)
    gemm, x = (
        check_mode(NUMPY, Operator, Mode.kGemm, (3, 4, 5), 1),
        Operands.of(Operator, NUMPY, (6, 2, 7), count=2),
    )
    assert gemm.update(arguments(Operator, x, Mode.kArray, (6, 2, 7), 2)) is gemm.run() is Status.kSuccess
    x.check()


@pytest.mark.spec(FORMS[1], members="UnderlyingOperator to_underlying_arguments", oracle="numpy")
def test_the_underlying_operator_gathers_and_conjugates_the_same_factor():
    types = complex64, RowMajor, complex64, RowMajor, complex64, ColumnMajor
    Operator = GemmUniversal(*types, TransformA=ComplexTransform.kConjugate, GatherA=True)
    x, rows = Operands.of(Operator, NUMPY, (4, 3, 5)), np.array([2, 0, 2, 1], np.int32)
    args = Operator.to_underlying_arguments(arguments(Operator, x, Mode.kGemm, (4, 3, 5), 1, rows))
    assert Operator.UnderlyingOperator()(args) is Status.kSuccess
    x.check(2 * x.a[:, rows].conj() @ x.b - x.c)


@pytest.mark.spec(*FORMS, members="GemmKernel maximum_active_blocks", oracle="spec")
@pytest.mark.parametrize("c", ["RowMajor", "ColumnMajor"])
def test_the_kernel_and_how_many_blocks_of_it_fit(c, without_a_gpu):
    Operator = ours(tensor_op(c))
    assert (Operator.GemmKernel.Shape, Operator.GemmKernel.kThreadCount) == (GemmShape(128, 64, 32), 128)
    # An H100's multiprocessor has 228 KiB, and the driver takes 1 KiB a block.
    assert Operator.maximum_active_blocks() == 228 * 1024 // (explain(Operator).shared_bytes + 1024)
    assert ours(tensor_op(c).replace(", 4, 8, 4>", ", 40, 8, 4>")).maximum_active_blocks() == -1


def indexed_arguments(library=NUMPY, **changes):
    a, b, c, d = (library.array(np.arange(30).reshape(6, 5) % (x + 4), np.float32) for x in range(4))
    rows, columns, places = (library.array(x, np.int32) for x in ([5, 0, 5], [3, 1], [4, 0, 2]))
    args = Indexed.Arguments(
        Mode.kGemm, (3, 2, 5), 1, (1, 1), a, b, c, d, 0, 0, 0, 0, 5, 5, 5, 5, rows, columns, places
    )
    for field, value in changes.items():
        setattr(args, field, value(args) if callable(value) else value)
    return args


@pytest.mark.spec("GemmUniversal::run", oracle="numpy", deviation="scattered-source")
@on(NUMPY, CUPY, TORCH_CUDA)
@pytest.mark.parametrize("addend", ["its own", "in place", "a bias", "after slices"])
def test_scattering_leaves_the_other_rows_and_reads_c_through_the_indices(library, addend):
    changes = {"its own": {}, "in place": {"ptr_C": lambda x: x.ptr_D}, "a bias": {"ldc": 0, "stride_c": 0}}
    changes["after slices"] = {"batch_count": 2}
    args = indexed_arguments(library, **changes[addend])
    a, b, c, expected = (library.download(getattr(args, f"ptr_{x}").array) for x in "ABCD")
    expected[[4, 0, 2], :2] = a[[5, 0, 5]] @ b[[3, 1]].T + c[0 if addend == "a bias" else [4, 0, 2], :2]
    assert Indexed()(args, workspace(library, 4)) is Status.kSuccess
    np.testing.assert_array_equal(library.download(args.ptr_D.array), expected)


def int32(*values):
    return np.array(values, np.int32)


@pytest.mark.spec(
    *FORMS, members="can_implement initialize", oracle="property", deviation="universal-validates"
)
@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        (
            {"ptr_gather_A_indices": int32(5, 6, 0)},
            "InvalidProblem",
            "indices[1] is 6, but ptr_A's array has 6 rows",
        ),
        (
            {"ptr_gather_B_indices": int32(0, -1)},
            "InvalidProblem",
            "indices[1] is -1, but ptr_B's array has 6 columns",
        ),
        ({"ptr_gather_A_indices": None}, "InvalidProblem", "ptr_gather_A_indices is null"),
        (
            {"ptr_scatter_D_indices": int32(1, 2)},
            "InvalidProblem",
            "needs elements 0 to 2 of an array that has 2",
        ),
        ({"ptr_scatter_D_indices": int32(1, 2, 1)}, "InvalidLayout", "has 1 more than once"),
        ({"ptr_C": np.zeros(20, "f4")}, "InvalidProblem", "is 4, but ptr_C's array has 4 rows"),
        ({"ptr_A": lambda x: x.ptr_D}, "InvalidLayout", "overlaps ptr_A"),
        ({"ptr_A": None}, "InvalidProblem", "ptr_A is null"),
        ({"lda": 4}, "InvalidLayout", "leading dimension of 4"),
        ({"problem_size": (1, 2, 5), "ldd": 1}, "InvalidLayout", "leading dimension of 1"),
        ({"mode": Mode.kInvalid}, "InvalidProblem", "mode is kInvalid"),
        ({"batch_count": 0}, "InvalidProblem", "batch_count must be at least 1"),
        ({"mode": Mode.kArray}, "InvalidProblem", "ptr_A must be a list of pointers"),
        ({"ptr_B": lambda x: [x.ptr_B]}, "InvalidProblem", "ptr_B must be one pointer"),
        ({"mode": Mode.kBatched, "batch_count": 2}, "InvalidLayout", "ptr_D overlaps itself"),
        ({"mode": Mode.kGemmSplitKParallel, "batch_count": 2}, "InvalidLayout", "overlaps ptr_D"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(changes, status, words):
    args = indexed_arguments(**changes)
    before = args.ptr_D.array.copy()
    assert (
        Indexed.can_implement(args)
        is Indexed().initialize(args)
        is Indexed()(args)
        is Status[f"kError{status}"]
    )
    assert words in Indexed.explain(args)
    assert (args.ptr_D.array == before).all()


def test_a_call_checks_indices_and_lists_that_changed_in_place():
    args, gemm = indexed_arguments(), Indexed()
    assert gemm(args) is Status.kSuccess
    args.ptr_gather_A_indices.array[0] = 6
    assert gemm(args) is Status.kErrorInvalidProblem

    x = Operands.of(Sgemm, NUMPY, (3, 4, 5), count=2)
    args = arguments(Sgemm, x, Mode.kArray, (3, 4, 5), 2)
    assert Sgemm()(args) is Status.kSuccess
    args.ptr_D[1] = args.ptr_D[0]
    assert Sgemm()(args) is Status.kErrorInvalidLayout
    args.ptr_D.pop()
    assert "ptr_D has 1 entries, but batch_count is 2" in Sgemm.explain(args)


def test_a_repeated_call_sees_strides_that_changed_in_place():
    a, d = np.arange(8, dtype=np.float32), np.zeros(4, np.float32)
    args = Sgemm.Arguments(Mode.kGemm, (2, 2, 2), 1, (), a, a, None, d, 0, 0, 0, 0, (2,), (2,), (2,), (2,))
    assert Sgemm()(args) is Status.kSuccess
    args.stride_a[0] = 4
    assert Sgemm()(args) is Status.kSuccess
    assert d.tolist() == (a.reshape(2, 4)[:, :2] @ a[:4].reshape(2, 2).T).ravel().tolist()


def test_slices_need_their_workspace_and_empty_batches_nothing():
    x = Operands.of(Sgemm, NUMPY, (3, 4, 32))
    assert Sgemm()(arguments(Sgemm, x, Mode.kGemm, (3, 4, 32), 2)) is Status.kErrorWorkspaceNull
    for mode in (Mode.kBatched, Mode.kArray):
        assert Sgemm()(arguments(Sgemm, x, mode, (3, 4, 32), 0)) is Status.kSuccess
    assert x.d.is_untouched()


@pytest.mark.spec("GemmUniversalMode::kInvalid", oracle="spec")
def test_arguments_are_values():
    args = indexed_arguments()
    assert copy.copy(args) == args
    assert pickle.loads(pickle.dumps(args)).stride_a == args.stride_a
    assert int(Mode.kInvalid) == 4


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: GemmUniversal(*FLOATS, AffineRank2RowMajor, ScatterD=True), ValueError, "can be gathered"),
        (lambda: GemmUniversal(*FLOATS, RowMajor, GatherA=2), ValueError, "GatherA must be a bool"),
        (lambda: GemmUniversal(*FLOATS, RowMajor, PermuteDLayout=RowMajor), ValueError, "not ported"),
        (
            lambda: GemmUniversal(
                *FLOATS, RowMajor, GatherB=True, ThreadblockSwizzle=ThreadblockSwizzleStreamK
            ),
            ValueError,
            "cannot gather",
        ),
        (lambda: indexed_arguments(ptr_gather_A_indices=np.arange(3)), TypeError, "must hold int32_t"),
        (lambda: indexed_arguments(ptr_A=np.arange(3)), TypeError, "ptr_A must hold float32"),
        (
            lambda: Sgemm.Arguments(Mode.kGemm, (1, 1, 1), 1, (), *[None] * 4, *[0] * 4, 1, 1, None, 1),
            TypeError,
            "ldc must be an integer",
        ),
        (lambda: indexed_arguments(mode=0), TypeError, "mode must be a GemmUniversalMode"),
        (lambda: Sgemm.Arguments(Mode.kGemm, (1, 1, 1)), TypeError, r"Arguments takes \(\) or \(mode"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
