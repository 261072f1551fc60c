"""Parts that have the right sizes, and would compile in C++, but disagree about where an element is."""

import copy
import pickle
import random

import numpy as np
import pytest

from conformance.support.kernels import kernel_params, run_kernel
from conformance.support.spelling import from_cpp
from cutlass_py import AlignedBuffer, Kernel, MatrixShape, arch, float32, gemm, int8_t, int32_t, syncthreads
from cutlass_py.epilogue import threadblock as epilogues
from cutlass_py.epilogue.thread import Convert, LinearCombination
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.threadblock import MmaPipelined, MmaPolicy, MmaSingleStage
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, PitchLinearShape, RowMajor
from cutlass_py.transform import PitchLinearStripminedThreadMap, TransposePitchLinearThreadMapSimt
from cutlass_py.transform.threadblock import PredicatedTileIterator, RegularTileIterator

from .operators import KINDS, operator, problem
from .own_parts import AlongK, check, parts


def replaced(kind, at, value):
    """The type `kind`, with `value` for its template argument number `at`."""
    arguments = list(kind._arguments)
    arguments[at] = value
    return type(kind)(*arguments)


def byte_warp(layout, by_rows):
    shared = "RowMajorTensorOpMultiplicandCrosswise<8, 64>, ColumnMajorTensorOpMultiplicandCrosswise<8, 64>"
    a, b = from_cpp(shared)
    shapes, operands = (GemmShape(32, 64, 64), GemmShape(8, 8, 16)), (int8_t, a, int8_t, b, int32_t, layout)
    return gemm.warp.DefaultMmaTensorOp(*shapes, *operands, arch.OpMultiplyAdd, 1, by_rows).Type


@pytest.mark.parametrize("epilogue", ["shared", "interleaved", "direct"])
def test_only_an_interleaved_epilogue_takes_accumulators_by_rows(epilogue):
    tile, op = GemmShape(64, 64, 64), LinearCombination(int8_t, 8, int32_t, float32)

    def make(by_rows):
        if epilogue == "interleaved":
            warp = byte_warp(ColumnMajorInterleaved(32), by_rows)
            return epilogues.DefaultInterleavedEpilogueTensorOp(tile, warp, 1, op, 8, 32)
        warp = byte_warp(RowMajor, by_rows)
        if epilogue == "direct":
            return epilogues.DirectEpilogueTensorOp(tile, warp, 1, int8_t, op, Convert(int32_t, 8))
        return epilogues.DefaultEpilogueTensorOp(tile, warp, 1, op, 8)

    make(by_rows=epilogue == "interleaved")
    with pytest.raises(ValueError, match="AccumulatorsInRowMajor"):
        make(by_rows=epilogue != "interleaved")


def test_an_epilogue_for_another_kind_of_warp():
    volta, turing = (
        operator(kind, shapes=f"64,64,32 32,64,32 {step}").GemmKernel
        for kind, step in (("volta", "8,8,4"), ("turing", "16,8,8"))
    )
    with pytest.raises(ValueError, match="holds its accumulators as Mma's does"):
        replaced(volta, 1, turing.Epilogue)
    with pytest.raises(ValueError, match="made for the order of its accumulators"):
        replaced(turing.Epilogue, 1, volta.Mma.Operator)


def test_an_output_map_for_other_rows():
    Epilogue = operator("turing").GemmKernel.Epilogue
    taller = replaced(Epilogue.OutputTileIterator.ThreadMap, 0, epilogues.OutputTileShape(64, 16, 1, 1, 1))
    with pytest.raises(ValueError, match="the very elements that it loads from shared memory"):
        replaced(Epilogue, 3, replaced(Epilogue.OutputTileIterator, 0, taller))


@pytest.mark.parametrize("loop", [MmaPipelined, MmaSingleStage])
def test_loading_with_one_map_and_storing_with_another(loop):
    shape, loader, *rest = parts(operator(orders="Column Row Row").GemmKernel.Mma)
    with pytest.raises(
        ValueError, match=r"thread 0 loads \(1, 0\) into register 1 and stores it as \(0, 2\)"
    ):
        loop(shape, replaced(loader, 4, AlongK), *rest)


def test_a_transposed_map_with_accesses_along_both_axes():
    Operator = operator(orders="Row Row Row", shapes="32,32,64 32,32,64 1,1,1")
    with pytest.raises(TypeError, match="agree on which element each register holds"):
        Operator.GemmKernel()


def test_a_transform_may_put_the_registers_in_order():
    Operator, tile = operator(orders="Row Row Row", shapes="4,32,32 4,32,32 1,1,1"), MatrixShape(4, 64)
    default, lines = Operator.GemmKernel, PitchLinearStripminedThreadMap(PitchLinearShape(64, 4), 32)
    shape = GemmShape(4, 32, 64)
    across = PitchLinearStripminedThreadMap(PitchLinearShape(32, 64), 32)
    arguments = (
        shape,
        PredicatedTileIterator(tile, float32, RowMajor, 1, lines),
        RegularTileIterator(tile, float32, ColumnMajor, 1, TransposePitchLinearThreadMapSimt(lines)),
        *(
            x(MatrixShape(64, 32), float32, RowMajor, 0, across)
            for x in (PredicatedTileIterator, RegularTileIterator)
        ),
        float32,
        RowMajor,
        MmaPolicy(replaced(default.Mma.Operator, 0, shape), MatrixShape(0, 0), MatrixShape(0, 0)),
    )
    with pytest.raises(ValueError, match="agree on which element"):
        MmaPipelined(*arguments)
    check(
        Operator, MmaPipelined(*arguments, lambda: lambda frag: frag[:, [0, 2, 4, 6, 1, 3, 5, 7]]), (4, 9, 70)
    )


class Folded(ColumnMajor):
    """Puts the second stage on top of the first."""

    def __call__(self, coord):
        row, column = coord
        return super().__call__((row, column % 8))


def test_a_layout_whose_stages_overlap():
    shape, loader, storer, *rest, policy = parts(operator().GemmKernel.Mma)
    policy = replaced(policy, 0, replaced(policy.Operator, 2, Folded))
    with pytest.raises(ValueError, match="its own place"):
        MmaPipelined(shape, loader, replaced(storer, 2, Folded), *rest, policy)


def test_stages_that_the_warps_would_not_find():
    simt, turing = operator().GemmKernel.Mma, operator("turing").GemmKernel.Mma
    sliced = operator("turing", shapes="64,64,64 64,32,32 16,8,8").GemmKernel.Mma
    for loop, at, part, rule in (
        (simt, 2, replaced(simt.SmemIteratorA, 3, 0), "must advance along K"),
        (simt, 2, replaced(simt.SmemIteratorA, 2, Folded), "must store the warp's ElementA in its LayoutA"),
        (turing, 7, replaced(turing.Policy, 0, replaced(turing.Operator, 10, 2)), "all their N"),
        (sliced, 7, replaced(sliced.Policy, 0, replaced(sliced.Operator, 8, 4)), "in the middle of a step"),
    ):
        with pytest.raises(ValueError, match=rule):
            replaced(loop, at, part)


class Shuffled(ColumnMajor):
    """Exchanges the third and fourth of every four rows."""

    def __call__(self, coord):
        row, column = coord
        return super().__call__((row ^ row >> 1 & 1, column))


def test_a_layout_that_parts_a_lanes_vector():
    with pytest.raises(ValueError, match="keep the 4 elements of each access next to each other"):
        replaced(operator().GemmKernel.Mma.Operator, 2, Shuffled)


def test_a_reference_that_was_changed_without_its_params():
    (x, args), kernel = problem(Operator := operator(), (5, 6, 7)), Operator.GemmKernel
    params = kernel_params(kernel, args)
    params.ref_D = params.ref_D.data(), 6
    with pytest.raises(ValueError, match="params_D was made for another leading dimension"):
        Kernel(kernel, params)
    assert x.d.is_untouched()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_shared_memory_is_shared_memory(duplicate):
    Mma, thread = operator().GemmKernel.Mma, np.arange(64)
    first = Mma.SharedStorage()
    first.operand_A.data()[7] = 3
    shared, *iterators = duplicate(
        (
            first,
            Mma.SmemIteratorA(first.operand_A_ref(), thread),
            Mma.Operator.IteratorA(first.operand_A_ref(), thread % 32),
        )
    )
    assert shared.operand_A.data()[7] == 3
    iterators[0].store(Mma.FragmentA(np.ones(4, np.float32), threads=64))
    assert (shared.operand_A.data()[7], first.operand_A.data()[7]) == (1, 3)
    with pytest.raises(RuntimeError, match="hazard"):
        iterators[1].load(held := Mma.Operator.FragmentA(threads=64))
    syncthreads()
    iterators[1].load(held)
    assert (held == 1).all()
    assert duplicate(AlignedBuffer(int8_t, 5, 256)()).data().address % 256 == 0


@pytest.mark.parametrize("ids", [list, tuple, lambda each: each])
def test_ids_may_be_any_sequence(ids):
    loader, matrix = operator().GemmKernel.Mma.IteratorA, np.arange(32 * 8, dtype=np.float32)
    loader(RowMajor(8), matrix, (32, 8), ids(range(64))).load(held := loader.Fragment(threads=64))
    np.testing.assert_array_equal(held, matrix.reshape(4, 64).T)


@pytest.mark.parametrize("kind", KINDS)
def test_a_drawn_tiling_is_right_or_refused(kind):
    draw, instruction, runs = random.Random(kind).choice, KINDS[kind][2].split()[-1], 0
    while runs < 3:
        warp = np.array(
            [draw([32, 64, 96]), draw([32, 64]), draw([32, 64] if kind != "simt" else [3, 8, 64])]
        )
        block = warp * draw([(1, 1, 1), (3, 1, 1), (1, 3, 1), (2, 1, 1), (1, 1, 2), (1, 2, 2), (1, 1, 3)])
        shapes = " ".join([*(",".join(map(str, each)) for each in (block, warp)), instruction])
        try:
            Operator = operator(kind, " ".join(draw(["Row", "Column"]) for _ in "ABC"), shapes)
        except ValueError:
            continue
        if hasattr(Operator.GemmKernel, "Mma"):
            operands, args = problem(Operator, (draw([8, 104]), draw([24, 72]), block[2] // 8 * 16 + 8))
            run_kernel(args)
            operands.check()
            runs += 1
