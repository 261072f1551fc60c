"""The kernels' products, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.support.kernels import kernel_params, run_kernel
from conformance.support.libraries import NUMPY
from conformance.support.spelling import INTERLEAVED, from_cpp
from conformance.support.stored import Operands, small_integers
from cutlass_py import Kernel, MatrixShape, Status, float32, gemm, half_t, int32_t, reduction
from cutlass_py.epilogue.thread import LinearCombination, LinearCombinationRelu

from .operators import KINDS, TEMPLATES, operator, problem

ORDERS = st.tuples(*[st.sampled_from(["Row", "Column"])] * 3).map(" ".join)
runs_gemm = pytest.mark.spec("kernel::Gemm::operator()", oracle="numpy")


def check(Operator, size, slices=1):
    operands, args = problem(Operator, size, slices)
    run_kernel(args)
    operands.check()


@runs_gemm
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(orders=ORDERS, units=st.tuples(st.integers(1, 10), st.integers(1, 10), st.integers(0, 11)))
def test_any_size_and_layouts(kind, orders, units):
    check(operator(kind, orders), [count * (7 if kind == "simt" else 8) for count in units])


@runs_gemm
@pytest.mark.parametrize(
    "spelling",
    [
        "int4b_t, RowMajor, int4b_t, ColumnMajor, int32_t, RowMajor, int32_t, OpClassTensorOp, Sm75, "
        "GemmShape<64,32,128>, GemmShape<32,32,128>",
        "complex64, RowMajor, complex64, RowMajor, complex64, ColumnMajor, complex64, OpClassSimt, Sm50, "
        "GemmShape<32,32,8>, GemmShape<16,32,8>",
        "int8_t, RowMajor, int8_t, ColumnMajor, int32_t, RowMajor, int32_t, OpClassWmmaTensorOp, Sm75, "
        "GemmShape<32,32,32>, GemmShape<32,32,32>, GemmShape<8,32,16>, "
        "None, GemmIdentityThreadblockSwizzle, 1",
    ],
    ids=["int4", "complex", "one-warp-one-stage"],
)
def test_other_types(spelling):
    Operator = from_cpp(f"gemm.device.Gemm<{spelling}>")
    check(Operator, (96, 32, 160 if Operator.ElementA.bits < 32 else 19))


@pytest.mark.spec("MmaPipelined::operator()", oracle="numpy", deviation="any-k-groups")
@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("simt", "32,32,3 32,32,3 1,1,1"),
        ("simt", "32,32,8 32,32,4 1,1,1"),
        ("wmma", "32,32,16 32,32,16 16,16,16"),
        ("wmma", "32,32,64 32,32,32 16,16,16"),
        ("volta", "64,64,64 64,64,32 8,8,4"),
        ("turing", "64,64,64 64,32,32 16,8,8"),
    ],
)
def test_odd_k_groups_and_warps_that_share_k(kind, shapes):
    Operator = operator(kind, "Column Row Row", shapes)
    check(Operator, (24, 40, 8 * (3 * Operator.ThreadblockShape.kK // 8)))


@pytest.mark.parametrize(
    "orders",
    [
        pytest.param(
            f"{a} {b} Row",
            marks=pytest.mark.spec(
                f"DefaultMmaCore<Simt,{a},{b}>::MmaPolicy", oracle="numpy", deviation="padding-in-vectors"
            ),
        )
        for a, b in (("Row", "Column"), ("Row", "Row"), ("Column", "Column"))
    ],
)
def test_padding_that_is_less_than_a_load(orders):
    Operator = operator("simt", orders, "32,32,16 32,32,16 1,1,1")
    check(Operator, (30, 31, 35))
    policy = Operator.GemmKernel.Mma.Policy
    assert {policy.SmemPaddingA, policy.SmemPaddingB} <= {MatrixShape(*x) for x in ((4, 0), (0, 4), (0, 0))}


@pytest.mark.spec("kernel::Gemm::Params::semaphore", oracle="numpy")
@pytest.mark.spec("kernel::Gemm::Params::gemm_k_iterations", oracle="spec", deviation="k-iterations-set")
@pytest.mark.parametrize(("slices", "steps"), [(2, 3), (4, 2)])
def test_slices_of_k_take_turns(slices, steps):
    operands, args = problem(Operator := operator(SplitKSerial=True), (33, 9, 37), slices)
    kernel = Operator.GemmKernel
    params = kernel_params(kernel, args)
    assert (params.gemm_k_iterations, params.gemm_k_size) == (steps, 8 * steps)
    with pytest.raises(RuntimeError, match="deadlock"):
        kernel()(params, kernel.SharedStorage(), (1, 0, 1))
    for z in range(slices):
        for x in range(2):
            kernel()(params, kernel.SharedStorage(), (x, 0, z))
            assert params.semaphore.array.tolist() == [(z + 1) % slices, (z + x) % slices]
    operands.check()


@pytest.mark.spec("kernel::Gemm::operator()", oracle="numpy", deviation="slices-keep-their-sums")
@pytest.mark.parametrize(("kind", "element"), [("simt", float32), ("dp4a", int32_t)])
def test_a_relu_sees_only_the_whole_sum(kind, element):
    Operator = operator(kind, EpilogueOutputOp=LinearCombinationRelu(element, 1), SplitKSerial=True)
    x, args = problem(Operator, (20, 12, 68), 3, (2, -1, 3))
    run_kernel(args)
    x.check(np.maximum(2 * x.a @ x.b - x.c, 3))


def test_c_may_be_null_a_bias_or_d():
    Operator = operator()
    x, args = problem(Operator, (33, 9, 5), scalars=(2, 0))
    args.ref_C = ()
    run_kernel(args)
    x.check(product := 2 * x.a @ x.b)
    args.ref_C, args.epilogue = args.ref_D, (2, 1)
    run_kernel(args)
    x.check(2 * product)
    args.ref_C = x.refs[2][0], 0
    run_kernel(args)
    x.check(product + x.c[:, :1])


def test_blocks_beyond_the_product_do_nothing():
    x, args = problem(Operator := operator(), (5, 5, 5))
    Kernel(Operator.GemmKernel, kernel_params(Operator.GemmKernel, args), grid=(2, 2, 1))
    x.check()


def batched(Operator, size, count, depth):
    x, kernel = Operands.of(Operator, NUMPY, size, count=count), Operator.GemmKernel
    tiles = kernel.ThreadblockSwizzle().get_tiled_shape(size, depth, kernel.Shape.toCoord())
    refs = [part for each in x.stored for part in (each.ref, each.stride)]
    return x, kernel, kernel.Params(size, tiles, *refs, (2, -1), count)


@pytest.mark.spec("kernel::GemmBatched::operator()", oracle="numpy", deviation="barrier-between-batches")
@pytest.mark.parametrize("kind", ["simt", "turing"])
def test_a_block_goes_on_to_later_batches(kind):
    x, kernel, params = batched(operator(kind, template="GemmBatched"), (8, 24, 40), count=3, depth=2)
    Kernel(kernel, params)
    x.check()


def test_the_grid_that_is_given_sets_the_step_between_batches():
    x, kernel, params = batched(operator(template="GemmBatched"), (3, 2, 4), count=3, depth=3)
    Kernel(kernel, params, grid=(1, 1, 1))
    x.check()


@pytest.mark.spec("kernel::GemmSplitKParallel::operator()", oracle="numpy")
@pytest.mark.parametrize(("kind", "slices"), [("simt", 3), ("turing", 2), ("wmma", 3)])
def test_parallel_slices_and_their_reduction(kind, slices):
    Operator, (m, n, k) = operator(kind, template="GemmSplitKParallel"), (16, 24, 72)
    (x, args), kernel = problem(Operator, (m, n, k)), Operator.GemmKernel
    sums = np.full((slices, m, n), np.nan, np.float32)
    Kernel(kernel, kernel.Params((m, n, k), (1, 1, slices), args.ref_A, args.ref_B, (sums, n), (), m * n))
    np.testing.assert_array_equal(sums.sum(0), (x.a @ x.b)[0])

    add = reduction.thread.ReduceAdd(float32, float32, Operator.kAlignmentC)
    Reduce = reduction.kernel.ReduceSplitK(MatrixShape(4, 32), Operator.EpilogueOutputOp, add)
    params = Reduce.Params((m, n), slices, m * n, (sums, n), args.ref_D, x.refs[2], (2, -1))
    Kernel(Reduce, params, Reduce.grid_shape((m, n)))
    x.check()


def interleaved(template, element, group):
    tiling = f"GemmShape<64,64,{2 * group}>, GemmShape<32,64,{2 * group}>, GemmShape<8,8,{group // 2}>"
    op = f"LinearCombinationClamp<{element}, {group // 4}, int32_t, float>"
    arguments = from_cpp(
        f"{INTERLEAVED.format(element, group)}, int32_t, OpClassTensorOp, Sm75, {tiling}, {op}"
    )
    return getattr(gemm.device, template)(*arguments, ReorderedB=False)


@runs_gemm
@pytest.mark.parametrize(("element", "group"), [("int8_t", 32), ("int4b_t", 64)])
def test_an_interleaved_operators_kernel_gives_its_result(element, group):
    x, args = problem(interleaved("Gemm", element, group), (72, 2 * group, 3 * group))
    run_kernel(args)
    limit = 1 << x.d.element.bits - 1
    x.check(np.clip(2 * x.a @ x.b - x.c, -limit, limit - 1))


def test_an_interleaved_batch():
    x, kernel, params = batched(interleaved("GemmBatched", "int8_t", 32), (16, 32, 32), count=2, depth=2)
    Kernel(kernel, params)
    x.check(np.clip(2 * x.a @ x.b - x.c, -128, 127))


@runs_gemm
def test_cutlasss_interleaved_kernel_wants_b_reordered():
    Operator = interleaved("Gemm", "int8_t", 32)
    (x, args), parts = problem(Operator, (16, 64, 32)), Operator.GemmKernel
    run_kernel(args, gemm.kernel.Gemm(parts.Mma, parts.Epilogue, parts.ThreadblockSwizzle, False))
    j = np.arange(64)
    placed = j // 32 * 32 + j % 8 // 2 * 8 + j % 32 // 8 * 2 + j % 2
    x.check(np.clip(2 * x.a @ x.b[..., placed] - x.c, -128, 127))


def test_simt_sums_round_as_a_chain_of_multiply_adds():
    op = LinearCombination(half_t, 1)
    Operator = operator(
        types="half_t, {}Major, half_t, {}Major, half_t, {}Major, half_t", EpilogueOutputOp=op
    )
    a, b = np.random.default_rng(0).standard_normal((2, 20, 20)).astype(np.float16)
    d, expected = np.zeros((2, 20, 20), np.float16)
    run_kernel(Operator.Arguments((20, 20, 20), (a, 20), (b, 20), (), (d, 20)))
    for k in range(20):
        expected = (np.outer(a[:, k].astype(float), b[:, k]) + expected).astype(np.float16)
    np.testing.assert_array_equal(d, expected)


@pytest.mark.spec("kernel::Gemm::can_implement", oracle="spec")
def test_can_implement_asks_for_alignment_everywhere():
    kernel, halves, floats = operator("turing").GemmKernel, np.zeros(99, np.float16), np.zeros(99, np.float32)
    good = [(16, 24, 32), (halves, 32), (halves, 32), (floats, 24), (floats, 28)]
    assert kernel.can_implement(*good) == Status.kSuccess
    sizes = [(0, size) for size in ((20, 24, 32), (16, 28, 32), (16, 24, 36))]
    for at, bad in (
        *sizes,
        (1, (halves, 36)),
        (2, (halves[4:], 32)),
        (3, (floats, 26)),
        (4, (floats[2:], 24)),
    ):
        assert kernel.can_implement(*good[:at], bad, *good[at + 1 :]) == Status.kErrorMisalignedOperand


def test_when_both_factors_are_transposed_a_has_the_padding_of_b():
    Operator = operator(types="float, {}Major, half_t, {}Major, float, {}Major, float")
    assert Operator.GemmKernel.Mma.Policy.SmemPaddingA == MatrixShape(8, 0)
    check(Operator, (9, 9, 9))


@each_name(TEMPLATES, "main_loop epilogue", spelt="kernel::{}::SharedStorage", oracle="numpy")
def test_shared_memory_keeps_what_a_block_left_there(name):
    kernel, (m, n, k) = operator(template=name).GemmKernel, (32, 64, 8)
    a, b = (small_integers(float32, shape, 0).astype(np.float32) for shape in ((m, k), (n, k)))
    A, B, D = (a, k), (b, k), (np.zeros(m * n, np.float32), n)
    rest = {"Gemm": (A, B, (), D), "GemmBatched": (A, 0, B, 0, (), 0, D, 0, (), 1)}.get(
        name, (A, B, D, (), 0)
    )
    kernel()(kernel.Params((m, n, k), (1, 1, 1), *rest), shared := kernel.SharedStorage(), (0, 0, 0))
    np.testing.assert_array_equal(shared.main_loop.operand_A_ref()[np.divmod(np.arange(m * k), k)], a.ravel())
    # The last rows of the four rows of lanes, each of which has two blocks of four.
    last = shared.epilogue.reference()[np.divmod(np.arange(4 * n), n)]
    np.testing.assert_array_equal(last, (a @ b.T)[19::4].ravel())
