"""`GemmGrouped`: its host API against NVIDIA's headers, and its results against NumPy."""

import copy
import pickle

import numpy as np
import pytest

from conformance.support.later_operators import (
    GROUPS,
    LAYOUTS,
    PROBE,
    grouped,
    grouped_kernel,
    numbers,
    ours,
    simt_group,
)
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA, on
from conformance.support.members import members_test
from conformance.support.stored import Operands
from cutlass_py import ComplexTransform, Pointer, Status, arch, complex128, float32, int4b_t, int32_t
from cutlass_py.epilogue.thread import LinearCombination
from cutlass_py.explain import explain
from cutlass_py.gemm import GemmCoord, GemmShape
from cutlass_py.gemm.device import GemmGrouped
from cutlass_py.gemm.kernel import DefaultGemmGrouped
from cutlass_py.gemm.threadblock import GemmBatchedIdentityThreadblockSwizzle
from cutlass_py.layout import ColumnMajor, RowMajor

NONE, CONJUGATE = ComplexTransform.kNone, ComplexTransform.kConjugate
SIZES = [(300, 70, 16), (8, 500, 64), (129, 65, 16), (0, 9, 32), (640, 8, 64)]

# NVIDIA's operator is a template of its kernel's parts, so ours cannot be made from the name that g++ prints.
test_typedefs_and_constants = members_test(
    "grouped_members",
    {"GemmGrouped": GROUPS, "DefaultGemmGrouped": [*map(grouped_kernel, LAYOUTS)]},
    header="later_operators",
    without={"*": "GemmKernel BaseKernel Operator"},
    make=ours,
)


def operator(element, alignment, output, LayoutC, transform, OperatorClass, *shapes):
    a, b = (element, RowMajor, transform, alignment), (element, ColumnMajor, NONE, alignment)
    kernel = DefaultGemmGrouped(
        *(*a, *b, output, LayoutC, output),
        *(OperatorClass, arch.Sm80, *(GemmShape(*shape) for shape in shapes)),
        *(LinearCombination(output, 1), GemmBatchedIdentityThreadblockSwizzle, 3),
    )
    return GemmGrouped(kernel.GemmKernel)


OPERATORS = {
    "f16": ours(grouped("RowMajor")),
    "f16, transposed": ours(grouped("ColumnMajor", "kHostPrecompute")),
    "f32": operator(
        float32, 1, float32, ColumnMajor, NONE, arch.OpClassSimt, (128, 64, 8), (64, 32, 8), (1, 1, 1)
    ),
    "conjugated": operator(
        complex128,
        1,
        complex128,
        ColumnMajor,
        CONJUGATE,
        arch.OpClassTensorOp,
        (32, 32, 16),
        (16, 16, 16),
        (8, 8, 4),
    ),
    "s4": operator(
        int4b_t, 32, int32_t, RowMajor, NONE, arch.OpClassTensorOp, (64, 64, 128), (32, 32, 128), (16, 8, 64)
    ),
}
Sgemm = OPERATORS["f32"]


def group(Operator, library, sizes):
    products = [Operands.of(Operator, library, size, seed=seed) for seed, size in enumerate(sizes)]
    pointers, leading = (
        [[getattr(x.stored[i], name) for x in products] for i in range(4)] for name in ("pointer", "ld")
    )
    return products, Operator.Arguments(list(sizes), len(sizes), 5, (2, -1), *pointers, *leading)


@pytest.mark.spec("GemmGrouped", members="GemmGrouped Arguments initialize run operator()", oracle="headers")
@pytest.mark.spec(
    "GemmGrouped::Arguments",
    members="Arguments problem_sizes ptr_A ptr_B ptr_C ptr_D lda ldb ldc ldd",
    oracle="headers",
)
@on(NUMPY, CUPY)
@pytest.mark.parametrize("c", LAYOUTS)
@pytest.mark.parametrize("start", ["at once", "run", "call"])
def test_it_writes_what_cutlass_does(library, c, start):
    Operator, sizes = ours(simt_group(c)), [(19, 17, 18), (1, 20, 3), (20, 5, 9)]
    memory = [library.array(numbers(seed)) for seed in (1, 2, 3, 4)]
    pointers = [[Pointer(memory[x], (i + x) % 3 * 500) for i in range(3)] for x in range(4)]
    leading = [[20 + x + i for i in range(3)] for x in range(4)]
    args, gemm = Operator.Arguments(sizes, 3, 2, (2, -1), *pointers, *leading), Operator()
    assert gemm.run() is Status.kErrorInternal
    if start == "at once":
        assert gemm(args) is Status.kSuccess
    else:
        assert gemm.initialize(args) is (gemm.run() if start == "run" else gemm()) is Status.kSuccess
    np.testing.assert_array_equal(library.download(memory[3]), PROBE[f"run_group<{simt_group(c)}>()"]["D"])


@on(NUMPY, CUPY)
@pytest.mark.parametrize("name", OPERATORS)
def test_products_of_different_sizes(library, name):
    Operator = OPERATORS[name]
    sizes = [(130, 72, 96), (2, 200, 32), (0, 8, 32), (64, 8, 0), (258, 132, 160), (6, 4, 64)]
    (products, args), gemm = group(Operator, library, sizes), Operator()
    assert gemm(args) is Status.kSuccess, Operator.explain(args)
    for x in products:
        x.check(2 * (x.a.conj() if name == "conjugated" else x.a) @ x.b - x.c)
    assert len(gemm._launches) == (1 if library.on_gpu and name != "s4" else 5)


@pytest.mark.spec("GemmGrouped::update", oracle="numpy")
@on(NUMPY, TORCH_CUDA)
def test_sizes_in_arrays_and_no_addend(library):
    sizes = [(5, 3, 4), (1, 9, 2), (7, 7, 7)]
    (products, args), gemm = group(Sgemm, library, sizes), Sgemm()
    args.problem_sizes, args.lda = library.array(sizes, np.int32), library.array(args.lda, np.int64)
    args.ptr_C, args.ldc, args.output_op, args.problem_count = None, None, (3,), 2
    assert gemm.update(args) is gemm.run() is Status.kSuccess
    for x in products[:2]:
        x.check(3 * x.a @ x.b)
    assert products[2].d.is_untouched()


@pytest.mark.spec(
    "GemmGrouped", members="can_implement initialize", oracle="property", deviation="grouped-validates"
)
@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (lambda x: x.ptr_D.__setitem__(0, x.ptr_D[1]), "InvalidLayout", "overlaps ptr_D["),
        (lambda x: x.ptr_A.__setitem__(0, x.ptr_D[1]), "InvalidLayout", "overlaps ptr_A[0]"),
        (lambda x: x.ptr_B.__setitem__(1, None), "InvalidProblem", "ptr_B[1] is null"),
        (lambda x: setattr(x, "ptr_D", None), "InvalidProblem", "ptr_D[0] is null"),
        (lambda x: x.lda.__setitem__(1, 3), "InvalidLayout", "ptr_A[1] has a leading dimension of 3"),
        (lambda x: x.problem_sizes.__setitem__(1, (5, -1, 4)), "InvalidProblem", "must not be negative"),
        (lambda x: x.ldd.pop(), "InvalidProblem", "ldd has 1 entries, but problem_count is 2"),
        (lambda x: setattr(x, "problem_sizes", None), "InvalidProblem", "problem_sizes has 0 entries"),
        (lambda x: setattr(x, "problem_count", -1), "InvalidProblem", "problem_count must not be negative"),
        (
            lambda x: setattr(x, "threadblock_count", 0),
            "InvalidProblem",
            "threadblock_count must be positive",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(change, status, words):
    products, args = group(Sgemm, NUMPY, [(5, 3, 4), (6, 9, 4)])
    assert Sgemm().initialize(args) is Sgemm.can_implement(args) is Status.kSuccess
    change(args)
    assert Sgemm.can_implement(args) is Sgemm().initialize(args) is Sgemm()(args) is Status[f"kError{status}"]
    assert words in Sgemm.explain(args)
    assert all(x.d.is_untouched() for x in products)


def test_an_empty_group_succeeds():
    assert Sgemm()(Sgemm.Arguments()) is Status.kSuccess


@pytest.mark.spec(
    "GemmGrouped",
    members="problem_tile_count group_tile_count get_workspace_size get_grid_shape sort_problems",
    oracle="headers",
)
@pytest.mark.spec(
    "GemmGrouped::Arguments",
    members="Arguments problem_count threadblock_count output_op host_problem_sizes",
    oracle="headers",
)
@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize("spelt", GROUPS, ids=LAYOUTS)
def test_the_host_api(spelt, as_arrays):
    Operator, lists = ours(spelt), np.arange(40).reshape(8, 5)
    sizes, lists = (np.array(SIZES), list(lists)) if as_arrays else ([*map(GemmCoord, SIZES)], lists.tolist())
    empty, args = (
        Operator.Arguments(),
        Operator.Arguments(sizes, 4, 7, (2, 3), *[None] * 4, *lists[:4], sizes),
    )
    found = {
        "default": [
            empty.problem_count,
            empty.threadblock_count,
            empty.output_op.alpha,
            Operator.group_tile_count(empty),
        ],
        "problem_tile_count": [*map(Operator.problem_tile_count, sizes)],
        "group_tile_count": [Operator.group_tile_count(args)],
        "workspace": [Operator.get_workspace_size(args)],
        "grid": list(Operator.get_grid_shape(args)),
    }
    Operator.sort_problems(4, sizes, *lists)
    found |= {"sorted sizes": [x for size in sizes for x in size], "sorted lists": np.ravel(lists).tolist()}
    assert found == {label: values.tolist() for label, values in PROBE[f"grouped<{spelt}>()"].items()}


@pytest.mark.spec("GemmGrouped", members="sufficient maximum_active_blocks", oracle="spec")
def test_how_many_blocks_suffice(without_a_gpu):
    # An H100 has 132 multiprocessors of 228 KiB, and the driver takes 1 KiB a block.
    Operator = OPERATORS["f16"]
    blocks = 228 * 1024 // (explain(Operator).shared_bytes + 1024)
    assert (Operator.maximum_active_blocks(), Operator.sufficient()) == (blocks, 132 * blocks)
    assert Operator.sufficient(SIZES, 2) == 3 * 2 + 1 * 8
    assert Operator.sufficient(SIZES, 2, available_sm_count=2) == 2 * blocks
    assert Operator.sufficient([(12800, 6400, 8)], 1) == 100 * 100
    assert Operator.sufficient([(12800, 6400, 8)] * 2, 2) == 132 * blocks


@pytest.mark.spec("GemmGrouped", members="GemmKernel BaseKernel Operator", oracle="spec")
@pytest.mark.spec("DefaultGemmGrouped::GemmKernel", oracle="spec")
def test_the_operator_is_a_value_of_its_kernel():
    kernel = ours(grouped_kernel("RowMajor")).GemmKernel
    Operator = GemmGrouped(kernel)
    assert Operator.GemmKernel == Operator.BaseKernel == kernel != OPERATORS["f16, transposed"].GemmKernel
    assert Operator.Operator is arch.OpMultiplyAdd
    assert Operator == pickle.loads(pickle.dumps(Operator)) == ours(repr(Operator))
    _, args = group(Sgemm, NUMPY, [(5, 3, 4)])
    assert copy.copy(args) == args


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (
            lambda: GemmGrouped(ours(grouped_kernel("RowMajor"))),
            ValueError,
            r"DefaultGemmGrouped\(...\).GemmKernel",
        ),
        (
            lambda: ours(grouped("RowMajor").replace("<64, 32, 32>", "<48, 32, 32>")),
            ValueError,
            "must divide",
        ),
        (lambda: setattr(Sgemm.Arguments(), "ptr_A", np.zeros(3, np.int64)), TypeError, "a list of arrays"),
        (lambda: Sgemm.sort_problems(2, SIZES, *[[0]] * 8), ValueError, "lda_host_ptr must be a list"),
        (lambda: Sgemm.sort_problems(-1, [*SIZES], *[[0]] * 8), ValueError, "must not be negative"),
        (lambda: Sgemm.sort_problems(6, SIZES, *[[0]] * 8), ValueError, "problem_sizes_ptr must be a list"),
        (lambda: setattr(Sgemm.Arguments(), "problem_sizes", np.arange(6)), TypeError, r"an \(m, n, k\) for"),
        (lambda: Sgemm.GemmKernel(), TypeError, "only a description"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
