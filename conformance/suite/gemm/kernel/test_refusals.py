"""What the main loops and the kernels refuse."""

import numpy as np
import pytest

from conformance.harness import each_name
from conformance.support.kernels import kernel_params
from conformance.support.libraries import CUPY
from conformance.support.spelling import from_cpp
from conformance.support.tiles import refusals, refuses
from cutlass_py import Kernel, MatrixShape, gemm, int8_t
from cutlass_py.epilogue.thread import Convert, LinearCombinationClamp
from cutlass_py.gemm.threadblock import MmaBase, MmaPolicy, MmaSingleStage

from . import spellings as s
from .operators import TEMPLATES, ids, operator, problem

SGEMM = s.SIMT.default_gemm("float", "LinearCombination<float, 1>", "GemmIdentityThreadblockSwizzle")


def spelt(text, old, new):
    assert old in text
    text = (
        text.replace(old, new).replace("DefaultGemm", "gemm.kernel.DefaultGemm").replace(" int,", " int32_t,")
    )
    return lambda: from_cpp(text)


def loop(kind="simt"):
    return operator(kind).GemmKernel.Mma


def call_loop(sums):
    Mma = loop()
    Mma(Mma.SharedStorage(), *ids(Mma))(1, sums, None, None, sums)


def mixed_loop(shapes):
    ours, other = loop(), operator(shapes=shapes).GemmKernel.Mma
    iterators = other.IteratorA, ours.SmemIteratorA, ours.IteratorB, ours.SmemIteratorB
    MmaSingleStage(ours.Shape, *iterators, ours.ElementC, ours.LayoutC, ours.Policy)


@refusals(
    (spelt(s.SIMT.core, "<32,32,8>", "<24,32,8>"), ValueError, "the warp's tile must divide the block's"),
    (spelt(s.SIMT.core, "<32,32,8>", "<32,2,8>"), ValueError, "divide among 8 by 4 lanes"),
    (spelt(s.HALF_SIMT.core, "<32,64,8>", "<8,8,8>"), ValueError, "at most 1024 threads"),
    (spelt(s.SIMT.core, "<1,1,1>", "<1,1,4>"), ValueError, "or for int8_t, 1x1x4"),
    (spelt(s.SIMT.core, "OpClassSimt", "OpClassSimt, 3"), ValueError, "have two stages"),
    (spelt(s.SIMT.core, "OpClassSimt", "OpClassSimt, 2, None, true"), ValueError, "only interleaved A and B"),
    (spelt(s.SIMT.core, "ColumnMajor", "PitchLinear"), ValueError, "must be RowMajor or ColumnMajor"),
    (spelt(s.TURING.core, ",32>", ",24>"), ValueError, "must take 16, 32, 64 or 128 bytes"),
    (spelt(s.INTERLEAVED.core, ",64>", ",48>"), ValueError, "a multiple of the interleaving"),
    (spelt(s.INTERLEAVED.default_mma, ">, 16,", ">, 8,"), ValueError, "loaded 16 elements at a time"),
    (spelt(s.INTERLEAVED.default_mma, "true", "false"), ValueError, "or with AccumulatorsInRowMajor"),
    (
        spelt(SGEMM, "float, RowMajor, float", "float, ColumnMajor, float"),
        ValueError,
        "LayoutC must be RowMajor",
    ),
    (spelt(SGEMM, "<float, 1>", "<float, 2>"), ValueError, "one element at a time"),
    (spelt(SGEMM, "<float, 1>", "<half_t, 1>"), ValueError, "take ElementAccumulator and give ElementC"),
    (lambda: MmaPolicy(loop().Operator, (0, 0), (0, 0)), TypeError, "SmemPaddingA must be a MatrixShape"),
    (
        lambda: MmaBase(loop().Shape, MmaPolicy(loop().Operator, MatrixShape(0, 0), MatrixShape(0, 0), 2), 2),
        ValueError,
        "a partition for each warp along K",
    ),
    (lambda: mixed_loop("16,64,16 16,32,16 1,1,1"), ValueError, "must move a MatrixShape(32, 8)"),
    (lambda: mixed_loop("32,32,8 32,32,8 1,1,1"), ValueError, "must each divide the tile"),
    (spelt(s.INTERLEAVED.core, "<32,64,64>", "<64,128,64>"), ValueError, "must lie in one group of K"),
    (
        lambda: gemm.kernel.Gemm(loop(), operator("dp4a").GemmKernel.Epilogue, None, False),
        ValueError,
        "the same tile and warps",
    ),
    (lambda: loop()(loop().SharedStorage(), 0, 0, 0), ValueError, "thread_idx must be np.arange(64)"),
    (lambda: loop()(loop("dp4a").SharedStorage(), *ids(loop())), TypeError, "this type's SharedStorage"),
    (lambda: call_loop(np.zeros((64, 32))), TypeError, "accum must be a NumPy array of float32"),
    (lambda: call_loop(np.zeros(32, np.float32)), ValueError, "accum must have the shape (64, 32)"),
)
def test_refusals(make, error, message):
    refuses(make, error, message)


def shifted(ref, offset=0, stride=0):
    return ref.data() + offset, ref.stride(0) + stride


CHANGES = {
    "ref_A needs elements": lambda args: setattr(args, "ref_A", shifted(args.ref_A, stride=64)),
    "ref_C needs elements": lambda args: setattr(args, "ref_C", shifted(args.ref_C, 4096)),
    "ref_D needs elements": lambda args: setattr(args, "ref_D", shifted(args.ref_D, 2048)),
    "ref_C is null": lambda args: setattr(args, "ref_C", ()),
    "ref_D is read-only": lambda args: setattr(args, "ref_D", args.ref_D.const_ref()),
    "overlaps ref_C": lambda args: setattr(args, "ref_C", shifted(args.ref_D, 4)),
    "ref_B starts 8 bytes past": lambda args: setattr(args, "ref_B", shifted(args.ref_B, 4)),
    "its leading dimension is": lambda args: setattr(args, "ref_A", shifted(args.ref_A, stride=-4)),
    "ref_D has a leading dimension of 8": lambda args: setattr(args, "ref_D", (args.ref_D.data(), 8)),
    "problem_size.k() is 12": lambda args: setattr(args, "problem_size", (72, 72, 12)),
    "SplitKSerial = False": lambda args: setattr(args, "split_k_slices", 2),
}


@pytest.mark.spec("kernel::Gemm::operator()", oracle="property", deviation="kernel-validates")
@pytest.mark.parametrize("message", CHANGES)
def test_a_bad_problem_is_refused_before_any_write(message):
    operands, args = problem(Operator := operator("turing"), (72, 72, 16))
    CHANGES[message](args)
    kernel = Operator.GemmKernel
    params = kernel_params(kernel, args)
    refuses(lambda: Kernel(kernel, params), ValueError, message)
    refuses(lambda: kernel()(params, kernel.SharedStorage(), (0, 0, 0)), ValueError, message)
    assert operands.d.is_untouched()


@pytest.mark.parametrize(
    ("locks", "message"),
    [(None, "must be 2 writable"), ([0], "must be 2 writable"), ([0, 1], "start as zeros")],
)
def test_bad_semaphores_are_refused_before_any_write(locks, message):
    operands, args = problem(Operator := operator(SplitKSerial=True), (40, 8, 16), 2)
    params = kernel_params(Operator.GemmKernel, args)
    params.semaphore = locks and np.array(locks, np.int32)
    refuses(lambda: Kernel(Operator.GemmKernel, params), ValueError, message)
    assert operands.d.is_untouched()


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (LinearCombinationClamp(int8_t, 1, "int32", "float32"), "cannot hold part of the int32_t sum"),
        (Convert(int8_t, 1, "int32"), "has no set_k_partition"),
    ],
    ids=["narrow", "convert"],
)
def test_partial_sums_must_add_up_in_d(op, message):
    types = "int8_t, {}Major, " * 3 + "int32_t"
    Operator = operator("dp4a", types=types, EpilogueOutputOp=op, SplitKSerial=True)
    params = kernel_params(Operator.GemmKernel, problem(Operator, (8, 8, 64), 2, ())[1])
    refuses(lambda: Kernel(Operator.GemmKernel, params), ValueError, message)


@pytest.mark.spec("kernel::GemmBatched::operator()", oracle="property", deviation="kernel-validates")
@pytest.mark.spec("kernel::GemmSplitKParallel::operator()", oracle="property", deviation="kernel-validates")
@pytest.mark.parametrize(("stride", "message"), [(17, "ref_D needs elements"), (8, "overlaps itself")])
def test_every_matrix_of_d_must_have_its_own_memory(stride, message):
    a, d = (np.ones(16, np.float32), 4), (np.zeros(48, np.float32), 4)
    batched, parallel = (operator(template=name).GemmKernel for name in ("GemmBatched", "GemmSplitKParallel"))
    for kernel, rest in (
        (batched, (a, 0, a, 0, (), 0, d, stride, (), 3)),
        (parallel, (a, a, d, (), stride)),
    ):
        with pytest.raises(ValueError, match=message):
            Kernel(kernel, kernel.Params((4, 4, 4), (1, 1, 3), *rest))
    assert not d[0].any()


def test_bad_calls():
    kernel, other = operator().GemmKernel, operator("dp4a").GemmKernel
    params, shared = kernel_params(kernel, problem(operator(), (4, 4, 4))[1]), kernel.SharedStorage()
    refuses(lambda: Kernel(other, params), TypeError, "params must be this kernel's Params")
    refuses(
        lambda: kernel()(params, other.SharedStorage(), (0, 0, 0)), TypeError, "this kernel's SharedStorage"
    )
    refuses(lambda: kernel()(params, shared, (0, 0)), TypeError, "block must be a dim3")
    refuses(lambda: kernel()(params, shared, (-1, 0, 0)), ValueError, "block must not be negative")
    refuses(lambda: kernel()(params, shared, (0, 0, 1)), ValueError, "for slice 1 of K")
    refuses(lambda: kernel.Params((4, 4, 4), (1, 1, 1)), TypeError, "Params takes")
    refuses(lambda: kernel.Params((4, -4, 4), (1, 1, 1), (), (), (), ()), ValueError, "must not be negative")
    refuses(lambda: kernel.Params((4, 4, 4), (1, 1, 0), (), (), (), ()), ValueError, "at least 1")


@each_name(TEMPLATES, spelt="kernel::{}::Params::Params", oracle="spec")
def test_default_params_are_an_empty_problem(name):
    kernel = operator(template=name).GemmKernel
    params = kernel.Params()
    assert (tuple(params.problem_size), params.ref_D.good()) == ((0, 0, 0), False)
    Kernel(kernel, params)


@pytest.mark.gpu
def test_arrays_on_a_gpu_are_refused_by_name():
    kernel, ones = operator().GemmKernel, np.ones(16, np.float32)
    params = kernel.Params((4, 4, 4), (1, 1, 1), (ones, 4), (CUPY.array(ones), 4), (), (ones.copy(), 4))
    refuses(lambda: Kernel(kernel, params), TypeError, "ref_B must not be on")
