"""The policies, fragment iterators and tile iterators of `epilogue.warp`."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness.host import Probe
from conformance.support.epilogue_parts import (
    TEMPLATES,
    all_of,
    calling,
    each_call,
    flat,
    loaded,
    numbered,
    thread_mma,
    type_of,
)
from conformance.support.members import members_test
from conformance.support.tiles import WMMA_SHAPES, refusals, refuses, wmma_iterator
from cutlass_py import Array, MatrixShape, TensorRef, arch, float32, gemm, half_t
from cutlass_py.epilogue import warp
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor

SIMT = [
    ("GemmShape<32, 64, 8>", "float", "Lanes<4, RowMajorInterleaved<2>, 4, 4>"),
    ("GemmShape<48, 24, 8>", "double", "Lanes<8, RowMajor, 2, 2>"),
    ("GemmShape<6, 48, 8>", "int", "Lanes<2, layout::ColumnMajor, 3, 1>"),
]
MMA = [("GemmShape<48, 40, 8>", 16, "float"), ("GemmShape<24, 64, 16>", 8, "int")]
INTERLEAVED = [("GemmShape<24, 96, 16>", 8, "int", 32), ("GemmShape<32, 128, 8>", 16, "float", 64)]


def volta(name):
    return {
        f"{name}<{label}>": [
            f"{name}<GemmShape<{m}, {n}, 4>, GemmShape<32, 32, 4>, {element}, RowMajor>"
            for m, n in ((64, 32), (32, 64), (64, 64))
        ]
        for label, element in (("f16", "half_t"), ("f32", "float"))
    }


def instruction(rows, element):
    return f"GemmShape<{rows}, 8, 8>, {element}, Array<{element}, {rows // 4}>"


POLICIES = {
    "SimtPolicy<RowMajor>": [f"SimtPolicy<{w}, ThreadMma<{e}>, RowMajor, {p}>" for w, e, p in SIMT],
    "TensorOpPolicy<RowMajor>": [f"TensorOpPolicy<{w}, GemmShape<{m}, 8, 8>, RowMajor>" for w, m, _ in MMA],
    "TensorOpPolicy<ColumnMajorInterleaved>": [
        f"TensorOpPolicy<{w}, GemmShape<{m}, 8, 8>, ColumnMajorInterleaved<{k}>>"
        for w, m, _, k in INTERLEAVED
    ],
    **volta("VoltaTensorOpPolicy"),
}
PICKERS = {
    "FragmentIteratorSimt<RowMajor>": [
        f"FragmentIteratorSimt<{w}, ThreadMma<{e}>, RowMajor, {p}>" for w, e, p in SIMT
    ],
    "FragmentIteratorTensorOp<RowMajor>": [
        f"FragmentIteratorTensorOp<{w}, {instruction(m, e)}, RowMajor>" for w, m, e in MMA
    ],
    "FragmentIteratorTensorOp<ColumnMajorInterleaved>": [
        f"FragmentIteratorTensorOp<{w}, {instruction(m, e)}, ColumnMajorInterleaved<{k}>>"
        for w, m, e, k in INTERLEAVED
    ],
    "FragmentIteratorComplexTensorOp<RowMajor>": [
        f"FragmentIteratorComplexTensorOp<GemmShape<48, 24, 4>, {instruction(m, e)}, RowMajor>"
        for m, e in ((8, "double"), (16, "float"))
    ],
    "FragmentIteratorWmmaTensorOp<RowMajor>": [
        f"FragmentIteratorWmmaTensorOp<GemmShape<{w}, 16>, {s}, {e}, probe::Matrix<{s}, {e}>, RowMajor>"
        for w, s, e in (
            ("32, 48", "GemmShape<16, 16, 16>", "float"),
            ("24, 64", "GemmShape<8, 32, 16>", "int"),
        )
    ],
    **volta("FragmentIteratorVoltaTensorOp"),
}
PUTTERS = {
    "TileIteratorSimt<RowMajor>": [
        f"TileIteratorSimt<{w}, ThreadMma<{e}>, {e}, RowMajor, {p}>" for w, e, p in SIMT
    ],
    "TileIteratorTensorOp<RowMajor>": [
        f"TileIteratorTensorOp<{w}, GemmShape<{m}, 8, 8>, {e}, RowMajor>"
        for w, m, e in (*MMA, ("GemmShape<16, 16, 4>", 8, "complex<double>"))
    ],
    **volta("TileIteratorVoltaTensorOp"),
}
PICKS, PUTS = calling("pick", PICKERS), calling("put", PUTTERS)
PROBE = Probe("epilogue_warp", all_of(PICKS, PUTS))
LANES = np.arange(32)
VOLTA = GemmShape(32, 32, 4)

test_typedefs_and_constants = members_test(
    "epilogue_warp_members",
    POLICIES | PICKERS | PUTTERS,
    header="epilogue_warp",
    templates=TEMPLATES,
)


@each_call(PICKS, "{} operator++ operator-- load")
def test_each_iteration_takes_its_accumulators(call):
    Iterator = type_of(emitted := PROBE[call])
    iterator, forward, back = Iterator(numbered(Iterator.AccumulatorTile)), [], []
    for _ in range(Iterator.Policy.kIterations):
        forward.append(loaded(iterator))
        assert iterator.increment() is iterator
    for _ in range(Iterator.Policy.kIterations):
        assert iterator.decrement() is iterator
        back.append(loaded(iterator))
    np.testing.assert_array_equal(flat(forward), emitted["forward"])
    np.testing.assert_array_equal(flat(back), emitted["back"])


@each_call(PICKS, "load", deviation=dict.fromkeys(["Simt", "Volta", "Wmma"], "fragment-index-offset"))
def test_many_lanes_look_ahead_at_accumulators_that_change(call):
    Iterator = type_of(emitted := PROBE[call])
    iterator = Iterator(accumulators := np.zeros_like(numbered(Iterator.AccumulatorTile, 3)))
    accumulators[1] = numbered(Iterator.AccumulatorTile)
    copy.copy(iterator).increment()
    for index, expected in enumerate(np.split(emitted["forward"], Iterator.Policy.kIterations)):
        before, frag, after = loaded(iterator, 3, index_offset=index)
        np.testing.assert_array_equal(flat(frag), expected)
        assert not before.any() and not after.any()


def places(Iterator, buffer):
    """Takes an iterator where the probe's ``put`` does, and gives the pointer offset for each place."""
    iterator = Iterator((buffer, 2 * Iterator.Shape.kColumn + 8), LANES)
    yield iterator, 0
    assert iterator.add_tile_offset((2, 1)) is iterator
    yield iterator, 0
    iterator += (-1, -1)
    yield iterator, 4
    assert iterator.add_pointer_offset(Iterator.Shape.kColumn + 8) is iterator
    yield iterator, 0


MOVES = "{}(ref,lane_id) add_pointer_offset add_tile_offset operator+="
OFFSETS = dict.fromkeys(["Simt", "Volta"], "warp-tile-pointer-offset")


@each_call(PUTS, f"{MOVES} store store_with_pointer_offset", deviation=OFFSETS)
def test_lanes_store_where_nvidias_do(call):
    Iterator = type_of(emitted := PROBE[call])
    dtype, frag = Iterator.Element.dtype, numbered(Iterator.Fragment, 32)
    buffer = np.full(len(emitted["buffer"]) // (1 + (dtype.kind == "c")), -1, dtype)
    for iterator, offset in places(Iterator, buffer):
        iterator.store_with_pointer_offset(frag, offset) if offset else iterator.store(frag)
    np.testing.assert_array_equal(flat(buffer), emitted["buffer"])


@each_call(PUTS, "load load_with_pointer_offset", deviation={"Volta": "volta-tile-load"})
def test_lanes_load_what_nvidias_stored(call):
    Iterator = type_of(emitted := PROBE[call])
    dtype, expected = Iterator.Element.dtype, numbered(Iterator.Fragment, 32)
    buffer = emitted["buffer"].view(dtype) if dtype.kind == "c" else emitted["buffer"].astype(dtype)
    for iterator, offset in places(Iterator, buffer):
        frag = np.zeros_like(expected)
        iterator.load_with_pointer_offset(frag, offset) if offset else iterator.load(frag)
        np.testing.assert_array_equal(frag, expected)

    one = Iterator((buffer, 2 * Iterator.Shape.kColumn + 8), 21)
    copy.copy(one).add_tile_offset((0, 1))
    np.testing.assert_array_equal(loaded(one), expected[21])


@each_call(PUTS, "{}()", oracle="spec")
def test_a_default_tile_iterator_is_null(call):
    Iterator = type_of(PROBE[call])
    with pytest.raises(ValueError, match="the tile is null"):
        Iterator().store(Iterator.Fragment())


@pytest.mark.spec("TileIteratorSimt<RowMajor>::Padding", oracle="spec")
@pytest.mark.parametrize(("call", "run"), [*zip(PUTS["TileIteratorSimt<RowMajor>"], (4, 2, 1), strict=True)])
def test_simt_pads_by_four_runs(call, run):
    assert type_of(PROBE[call]).Padding == MatrixShape(0, 4 * run)


@pytest.mark.spec(
    *(f"FragmentIteratorVoltaTensorOp<{each}>::load" for each in ("f16", "f32")),
    "TileIteratorVoltaTensorOp<f32>::store",
    oracle="property",
    deviation="volta-large-warp-tile",
)
@given(st.integers(1, 4), st.integers(1, 4), st.sampled_from([half_t, float32]))
def test_volta_gives_up_every_other_run_of_four_rows_at_any_size(down, across, element):
    arguments = GemmShape(32 * down, 32 * across, 4), VOLTA, element, RowMajor
    matrix = np.random.default_rng(0).integers(0, 2000, (32 * down, 32 * across)).astype(element.dtype)
    ref, shape, step = (
        TensorRef(matrix, RowMajor(32 * across)),
        MatrixShape(*matrix.shape),
        GemmShape(16, 16, 4),
    )
    spread = gemm.warp.MmaVoltaTensorOpAccumulatorTileIterator(
        shape, element, RowMajor, step, MatrixShape(1, 1)
    )
    fragments = warp.FragmentIteratorVoltaTensorOp(*arguments)(loaded(spread(ref, LANES), 32))
    tile = np.zeros_like(matrix[:16])
    for rows in matrix.reshape(down, 4, 2, 4, -1).swapaxes(1, 2).reshape(2 * down, 16, -1):
        warp.TileIteratorVoltaTensorOp(*arguments)((tile, 32 * across), LANES).store(loaded(fragments, 32))
        np.testing.assert_array_equal(tile, rows)
        fragments.increment()


TENSOR_OP = warp.TileIteratorTensorOp(GemmShape(16, 16, 8), GemmShape(16, 8, 8), float32, RowMajor)


@pytest.mark.spec(
    "TileIteratorTensorOp<RowMajor>",
    members="add_pointer_offset store",
    oracle="spec",
    deviation="warp-tile-rounds-offsets",
)
@pytest.mark.parametrize(("stride", "offset"), [(17, 0), (16, 1)])
def test_a_misaligned_store_is_refused_and_not_moved(stride, offset):
    iterator = TENSOR_OP((buffer := np.zeros(200, np.float32), stride), LANES).add_pointer_offset(offset)
    with pytest.raises(ValueError, match="misaligned address"):
        iterator.store(numbered(TENSOR_OP.Fragment, 32))
    assert not buffer.any()


@pytest.mark.spec("TileIteratorWmmaTensorOp<RowMajor>", members="store load", oracle="numpy")
@given(st.sampled_from(WMMA_SHAPES), st.tuples(*[st.integers(1, 3)] * 3))
def test_one_wmma_iterator_acts_for_a_block(shape, counts):
    down, across, fragments = counts
    Iterator = wmma_iterator(GemmShape(shape.kM, fragments * shape.kN, 16), shape, float32)
    matrix = np.random.default_rng(0).random((down * shape.kM, across * fragments * shape.kN), np.float32)
    held = matrix.reshape(down, shape.kM, across, fragments, shape.kN).transpose(0, 2, 3, 1, 4)
    held = held.reshape(-1, fragments, shape.kM, shape.kN)
    held, warps = held[0] if len(held) == 1 else held, np.arange(32 * len(held)) // 32
    iterator = Iterator((buffer := np.zeros_like(matrix), matrix.shape[1]), np.arange(len(warps)) % 32)
    iterator.add_tile_offset(divmod(warps, across)).store(held)
    np.testing.assert_array_equal(buffer, matrix)
    np.testing.assert_array_equal(loaded(iterator, *held.shape[:-3]), held)


WMMA = wmma_iterator(GemmShape(16, 16, 16), WMMA_SHAPES[0], float32)
TWO_WARPS = np.arange(64)


def wmma_store(lanes, rows):
    shared = cutlass.AlignedBuffer(float32, 2048)()
    WMMA((shared.data(), 16), lanes).add_tile_offset((rows, 0)).store(numbered(WMMA.Fragment, 2))


SQUARE, MMA_8 = GemmShape(32, 32, 8), GemmShape(8, 8, 16)
PICKER = warp.FragmentIteratorTensorOp(SQUARE, MMA_8, float32, Array(float32, 2), RowMajor)
POLICY = gemm.warp.MmaSimtPolicy(MatrixShape(4, 8), RowMajor, GemmShape(4, 4, 1))
ACCUMULATOR = arch.WmmaAccumulator(WMMA_SHAPES[0], float32)


@refusals(
    (lambda: wmma_store(TWO_WARPS % 32, 0), RuntimeError, "shared-memory hazard: threads 0 and 32 store"),
    (lambda: wmma_store(TWO_WARPS % 32, TWO_WARPS // 16), ValueError, "point at the same tile"),
    (lambda: wmma_store(TWO_WARPS // 2, TWO_WARPS // 32), ValueError, "WMMA needs whole warps"),
    (lambda: wmma_store(LANES[:20], 0), ValueError, "WMMA needs whole warps"),
    (lambda: warp.SimtPolicy(GemmShape(24, 32, 8), None, RowMajor, POLICY), ValueError, "its lanes' blocks"),
    (lambda: warp.SimtPolicy(SQUARE, None, ColumnMajor, POLICY), ValueError, "Layout must be RowMajor"),
    (
        lambda: warp.TensorOpPolicy(GemmShape(36, 32, 8), MMA_8, RowMajor),
        ValueError,
        "number of instructions",
    ),
    (lambda: warp.TensorOpPolicy(SQUARE, WMMA_SHAPES[0], RowMajor), ValueError, "must be 8 wide"),
    (lambda: warp.TensorOpPolicy(SQUARE, MMA_8, ColumnMajor), ValueError, "or a ColumnMajorInterleaved"),
    (lambda: warp.TensorOpPolicy(SQUARE, MMA_8, ColumnMajorInterleaved(64)), ValueError, "group of columns"),
    (
        lambda: warp.VoltaTensorOpPolicy(SQUARE, SQUARE, float32, RowMajor),
        ValueError,
        "interleaved tile must",
    ),
    (lambda: warp.VoltaTensorOpPolicy(SQUARE, VOLTA, cutlass.int32_t, RowMajor), ValueError, "half_t or"),
    (lambda: warp.VoltaTensorOpPolicy(MMA_8, VOLTA, half_t, RowMajor), ValueError, "interleaved tiles"),
    (
        lambda: warp.FragmentIteratorTensorOp(SQUARE, MMA_8, float32, Array(float32, 4), RowMajor),
        ValueError,
        "one lane's share",
    ),
    (
        lambda: warp.FragmentIteratorComplexTensorOp(SQUARE, MMA_8, half_t, Array(half_t, 2), RowMajor),
        ValueError,
        "a part must be float32 or float64",
    ),
    (
        lambda: warp.FragmentIteratorWmmaTensorOp(SQUARE, WMMA_SHAPES[0], half_t, ACCUMULATOR, RowMajor),
        ValueError,
        "must be the accumulator of",
    ),
    (
        lambda: warp.TileIteratorSimt(SQUARE, thread_mma(float32), half_t, RowMajor, POLICY),
        ValueError,
        "the operator's ElementC",
    ),
    (lambda: PICKER(np.zeros((32, 16), np.float32)), ValueError, "accum must have the shape (32, 32)"),
    (lambda: PICKER(np.zeros(32)), TypeError, "accum must hold float32"),
    (lambda: loaded(PICKER(PICKER.AccumulatorTile()).decrement()), IndexError, "there is no iteration -1"),
    (lambda: loaded(PICKER(PICKER.AccumulatorTile()), index_offset=4), IndexError, "no iteration 4"),
    (lambda: loaded(TENSOR_OP((np.zeros(127, np.float32), 16), LANES), 32), IndexError, "element 127"),
    (lambda: loaded(TENSOR_OP((np.zeros(128, np.float32), 16), LANES)), ValueError, "the shape (32, 4)"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)
