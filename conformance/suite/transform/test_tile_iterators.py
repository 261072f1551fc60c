"""The tile iterators on drawn parameters and on a user's own parts; their deviations; and their refusals."""

import copy
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import load
from cutlass_py import (
    AlignedArray,
    AlignedBuffer,
    Coord,
    MatrixCoord,
    MatrixShape,
    Pointer,
    float32,
    half_t,
    int4b_t,
    int8_t,
    int32_t,
    int64_t,
    layout,
    syncthreads,
    transform,
)
from cutlass_py.core.threads import watching
from cutlass_py.layout import ColumnMajor, PitchLinear, PitchLinearCoord, PitchLinearShape, RowMajor
from cutlass_py.transform import PitchLinearStripminedThreadMap as Stripmined
from cutlass_py.transform.threadblock import (
    PredicatedTileAccessIterator,
    PredicatedTileAccessIterator2dThreadTile,
    PredicatedTileIterator,
    PredicatedTileIterator2dThreadTile,
    RegularTileAccessIterator,
    RegularTileIterator,
    RegularTileIterator2dThreadTile,
)

LINES = PitchLinearShape(16, 8)
MAP, THREADS = Stripmined(LINES, 8, 4), np.arange(8)
BLOCKS = transform.PitchLinear2DThreadTileStripminedThreadMap(LINES, 8, PitchLinearShape(4, 4))
Global = PredicatedTileIterator(LINES, int32_t, PitchLinear, 1, MAP)
Shared = RegularTileIterator(LINES, int32_t, PitchLinear, 1, MAP)
PLAIN = "PitchLinear", "ColumnMajor", "RowMajor"
INTERLEAVED = "ColumnMajorInterleaved", "RowMajorInterleaved"


def claims(template, forms, members, oracle="numpy", **more):
    entities = (f"transform::threadblock::{template}<{form}>" for form in forms)
    return pytest.mark.spec(*entities, members=members, oracle=oracle, **more)


def counting(*shape, dtype=np.int32):
    return np.arange(1, np.prod(shape) + 1).astype(dtype).reshape(shape)


def loaded(iterator, *tile_offset):
    frag = iterator.Fragment(threads=iterator.ThreadMap.kThreads)
    iterator.load(frag, *tile_offset)
    return frag


def dealt(tile):
    """A tile of `LINES` as `MAP` deals it: 4 threads to a line, and 2 lines a round."""
    return tile.reshape(4, 8, 4).swapaxes(0, 1).reshape(8, 16)


@st.composite
def stripmined_maps(draw):
    vector, along = draw(st.sampled_from([1, 2, 4])), draw(st.integers(1, 5))
    rounds, lines = draw(st.sampled_from([(1, 1), (1, 3), (2, 1), (3, 1)]))
    shape = PitchLinearShape(vector * along * rounds, lines * draw(st.integers(1, 5)))
    return Stripmined(shape, along * lines, vector)


def copy_tiles(kind, ldm, source, target, extent, offset, tiles):
    threads = np.arange(kind.ThreadMap.kThreads)
    reader, writer = (kind(kind.Layout(ldm), each, extent, threads, offset) for each in (source, target))
    for _ in range(tiles):
        writer.store(loaded(reader))
        reader.increment(), writer.increment()


@claims(
    "PredicatedTileIterator",
    PLAIN + INTERLEAVED,
    "load store operator++()",
    deviation="partial-tile-counts-from-the-offset",
)
@settings(max_examples=80)
@given(stripmined_maps(), st.sampled_from(PLAIN + INTERLEAVED), st.integers(0, 1), st.data())
def test_the_tiles_cover_a_strip_from_the_offset_to_the_extent(thread_map, form, axis, data):
    vector, tile = thread_map.kElementsPerAccess, (thread_map.Shape.kContiguous, thread_map.Shape.kStrided)
    access = data.draw(st.sampled_from([1, vector]))
    group, order = access if form in INTERLEAVED else 1, -1 if form.startswith("Row") else 1
    Layout = getattr(layout, form)(group) if form in INTERLEAVED else getattr(layout, form)
    extent, offset = ((access * data.draw(st.integers(0, n)), data.draw(st.integers(0, n))) for n in (20, 7))

    def logical(contiguous, strided):
        return (contiguous // group, strided * group)[::order]

    shape = (PitchLinearShape if form == "PitchLinear" else MatrixShape)(*logical(*tile))
    kind = PredicatedTileIterator(shape, int32_t, Layout, (0, 1)[::order][axis], thread_map, access)
    source, target = counting(20, 84), np.zeros((20, 84), np.int32)
    tiles = max(-((offset[axis] - extent[axis]) // tile[axis]), 1)
    copy_tiles(kind, 84, source, target, logical(*extent), logical(*offset), tiles)

    ends = [extent[each] if each == axis else min(extent[each], offset[each] + tile[each]) for each in (0, 1)]
    strip, expected = np.s_[offset[1] : ends[1], offset[0] : ends[0]], np.zeros_like(target)
    expected[strip] = source[strip]
    assert np.array_equal(target, expected)


@claims(
    "PredicatedTileIterator2dThreadTile", PLAIN[:1], "load store", deviation="thread-tiles-of-any-element"
)
@given(st.integers(0, 1), st.integers(0, 9), st.integers(0, 30))
def test_thread_tiles_cover_a_strip_too(axis, words, lines):
    kind = PredicatedTileIterator2dThreadTile(LINES, int32_t, PitchLinear, axis, BLOCKS)
    source, target = counting(30, 36), np.zeros((30, 36), np.int32)
    tiles = max(-(-lines // 8) if axis else -(-words // 4), 1)
    copy_tiles(kind, 36, source, target, (4 * words, lines), (0, 0), tiles)
    source[lines if axis else min(lines, 8) :] = source[:, 4 * (min(words, 4) if axis else words) :] = 0
    assert np.array_equal(target, source)


def swizzled_forms():
    """Each layout for halves, with a tile that holds its pattern whole, and a leading dimension for 3 x 3."""
    for order in ("", "ColumnMajor", "RowMajor"):
        for name, arguments, tile, ldm in [
            ("TensorOpMultiplicandCongruous", (16, 64), (64, 8), 192),
            ("TensorOpMultiplicandCongruous", (16, 32), (32, 16), 96),
            ("TensorOpMultiplicandCrosswise", (16, 16), (32, 16), 96),
            ("VoltaTensorOpMultiplicandCongruous", (16,), (64, 4), 192),
            ("VoltaTensorOpMultiplicandBCongruous", (16,), (64, 4), 192),
            ("VoltaTensorOpMultiplicandCrosswise", (16, 32), (32, 32), 96),
        ]:
            yield order, getattr(layout, order + name)(*arguments), tile, ldm


@claims(
    "RegularTileIterator",
    ["Congruous", "Crosswise", "VoltaCongruous", "VoltaBCongruous", "VoltaCrosswise"],
    "load(frag) store(frag) add_tile_offset",
    oracle="property",
    deviation="regular-accesses-follow-the-layout",
)
@settings(max_examples=80)
@given(st.sampled_from([*swizzled_forms()]), st.sampled_from([2, 4, 8, 32]), *[st.integers(0, 2)] * 4)
def test_a_tile_is_stored_where_its_layout_has_it(form, threads, c, s, first_c, first_s):
    (name, Layout, tile, ldm), ids = form, np.arange(threads)
    lines, order = PitchLinearShape(*tile), -1 if name == "RowMajor" else 1
    thread_map, values = Stripmined(lines, threads, 8), counting(*tile[::-1], dtype=np.float16)
    frag = loaded(
        PredicatedTileIterator(lines, half_t, PitchLinear, 1, thread_map)(tile[0], values, tile, ids)
    )

    # The reference starts at some tile, so the offset from there may be negative.
    kind = RegularTileIterator(MatrixShape(*tile[::order]) if name else lines, half_t, Layout, 0, thread_map)
    memory = np.zeros(9 * lines.kCount, np.float16)
    iterator = kind(kind.TensorRef(memory, ldm) + (first_c * tile[0], first_s * tile[1])[::order], ids)
    iterator.add_tile_offset((c - first_c, s - first_s)[::order])
    iterator.store(frag)

    strided, contiguous = np.indices(values.shape)
    places = Layout(ldm)((c * tile[0] + contiguous, s * tile[1] + strided)[::order])
    assert np.array_equal(memory[places], values)
    assert np.count_nonzero(memory) == values.size
    assert np.array_equal(loaded(iterator), frag)


@pytest.mark.parametrize("form", PLAIN)
@claims("RegularTileIterator", PLAIN, "load store", deviation="regular-tile-offset-is-whole-tiles")
def test_a_load_or_a_store_at_a_tile_offset(form):
    order = -1 if form == "RowMajor" else 1
    shape = LINES if form == "PitchLinear" else MatrixShape(*(16, 8)[::order])
    memory = counting(24, 48)
    iterator = RegularTileIterator(shape, int32_t, getattr(layout, form), 0, MAP)((memory, 48), THREADS)
    expected = memory.copy()
    expected[16:, 16:32] = memory[8:16, 32:]
    iterator.store(loaded(iterator, (2, 1)[::order]), (1, 2)[::order])
    assert np.array_equal(memory, expected)
    assert np.array_equal(loaded(iterator), dealt(memory[:8, :16]))


@pytest.mark.parametrize("form", PLAIN[:1] + INTERLEAVED)
@claims(
    "RegularTileIterator2dThreadTile",
    PLAIN[:1] + INTERLEAVED,
    "load store operator++ add_tile_offset",
    deviation="regular-tile-offset-is-whole-tiles",
)
def test_thread_tiles_move_by_whole_tiles(form):
    order, memory = -1 if form.startswith("Row") else 1, counting(6, 48, 4)
    if form == "PitchLinear":
        iterator = RegularTileIterator2dThreadTile(LINES, int32_t, PitchLinear, 0, BLOCKS)(
            (memory, 192), THREADS, 4
        )
    else:
        arguments = MatrixShape(*(16, 8)[::order]), int32_t, getattr(layout, form)(4), int(order < 0), BLOCKS
        iterator = RegularTileIterator2dThreadTile(*arguments)((memory, 192), THREADS)
    expected = memory.copy()
    expected[:2, :16] = memory[2:4, 32:]
    frag = loaded(iterator.increment(), (1, 1)[::order])
    iterator.add_tile_offset((1, 0)[::order])
    iterator.store(frag, (-2, 0)[::order])
    assert np.array_equal(memory, expected)
    assert np.array_equal(loaded(iterator), memory[:2, 32:].reshape(8, 16))


@pytest.mark.spec(
    "transform::threadblock::PredicatedTileIterator2dThreadTile<PitchLinear>",
    members="load_with_pointer_offset store_with_pointer_offset",
    oracle="numpy",
    deviation="predicated-pointer-offset-in-elements",
)
@claims(
    "RegularTileIterator",
    ["PitchLinear", "Crosswise", "VoltaCrosswise"],
    "add_pointer_offset load_with_pointer_offset store_with_pointer_offset",
    deviation="regular-pointer-offset-in-elements",
)
@pytest.mark.parametrize(
    ("template", "Layout", "rest"),
    [
        (PredicatedTileIterator, PitchLinear, ()),
        (PredicatedTileIterator2dThreadTile, PitchLinear, ()),
        (RegularTileIterator2dThreadTile, PitchLinear, (4,)),
        (RegularTileIterator, PitchLinear, ()),
        (RegularTileIterator, layout.TensorOpMultiplicandCrosswise(16, 32), ()),
        (RegularTileIterator, layout.VoltaTensorOpMultiplicandCrosswise(16, 32), ()),
    ],
)
def test_pointer_offsets_count_elements(template, Layout, rest):
    tile = PitchLinearShape(32, 32)
    blocks = transform.PitchLinear2DThreadTileStripminedThreadMap(tile, 8, PitchLinearShape(4, 4))
    kind = template(tile, half_t, Layout, 1, blocks if "2d" in template.__name__ else Stripmined(tile, 8, 8))
    memory = np.r_[counting(1040), np.zeros(1040)].astype(np.float16)
    start = (32, memory, (32, 32)) if hasattr(kind, "Params") else ((memory, 128 if rest else 32),)
    iterator, frag = kind(*start, THREADS, *rest), kind.Fragment(threads=8)
    iterator.add_pointer_offset(24)
    iterator.load_with_pointer_offset(frag, -8)
    iterator.store_with_pointer_offset(frag, 1032)
    assert memory[1040:].tolist() == [0] * 16 + [*range(17, 1041)]


@pytest.mark.parametrize("is_2d", [False, True])
@pytest.mark.parametrize("rank", [0, 1])
@claims(
    "PredicatedTileAccessIterator", PLAIN[:1], "add_tile_offset", deviation="predicated-tile-offset-across"
)
@claims(
    "PredicatedTileAccessIterator",
    PLAIN[:1],
    "set_iteration_index",
    deviation="iteration-index-moves-the-pointer",
)
def test_any_access_of_any_tile_can_be_reached(rank, is_2d):
    template = PredicatedTileAccessIterator2dThreadTile if is_2d else PredicatedTileAccessIterator
    kind = template(LINES, int32_t, PitchLinear, rank, BLOCKS if is_2d else MAP, AlignedArray(int32_t, 4))
    tensor = counting(40, 48)
    iterator = kind(48, tensor, (16, 8), 0)
    iterator.add_tile_offset((1, 1))
    iterator.add_tile_offset((1, 2))
    iterator.set_iteration_index(3)
    # The 2D form's first step along its rank leads from the tensor's last tile to its first.
    c, s, line = (2 - (rank == 0), 3 - (rank == 1), 3) if is_2d else (2, 3, 6)
    assert iterator.get() == Pointer(tensor, (8 * s + line) * 48 + 16 * c)
    assert iterator.valid() is True


@claims(
    "PredicatedTileIterator", INTERLEAVED[:1], "load", "spec", deviation="interleaved-extent-is-whole-groups"
)
def test_a_part_of_an_interleaved_group_is_refused():
    kind = PredicatedTileIterator(MatrixShape(4, 32), int32_t, layout.ColumnMajorInterleaved(4), 1, MAP)
    assert np.array_equal(loaded(kind(16, counting(8, 16), (4, 32), THREADS)), dealt(counting(8, 16)))
    with pytest.raises(ValueError, match="extent must hold whole groups of 4"):
        kind(16, counting(8, 16), (4, 30), THREADS)
    with pytest.raises(ValueError, match="threadblock_offset must hold whole groups of 4"):
        kind(16, counting(8, 16), (4, 32), THREADS, (0, 2))


def each_form(member):
    """Runs a test on the sample of each form that has the `member`, and claims that."""
    found = [
        each for each in load().members.values() if re.search(f"transform::threadblock.*{member}", each.id)
    ]
    cases = [
        pytest.param(
            (each.entity.parent or each.entity).sample(),
            marks=pytest.mark.spec(each.id, oracle="spec"),
            id=each.id.split("::")[2],
        )
        for each in found
    ]
    return pytest.mark.parametrize("kind", cases)


@each_form(r"::Params\(\)$")
def test_default_params_have_no_stride(kind):
    assert kind.Params() == kind.Params(kind.Layout(0)) != kind.Params(kind.Layout(64))


@each_form(r"::RegularTileIterator\w*\(\)$")
def test_a_default_iterator_is_null(kind):
    with pytest.raises(ValueError, match="is null"):
        kind().load(kind.Fragment())


class Backwards:
    """A thread map that shares no code with ours, and takes one id at a time."""

    kThreads, kElementsPerAccess = 8, 4
    Iterations, Delta = PitchLinearShape(4, 1), PitchLinearShape(4, 1)

    @staticmethod
    def initial_offset(thread_id):
        return PitchLinearCoord(0, 0 if thread_id == 0 else 8 - thread_id)


class Rotated(RowMajor):
    """Each row is turned by 4 elements more than the one before."""

    def __call__(self, coord):
        row, column = coord
        return row * self.stride(0) + (column + 4 * row) % self.stride(0)


class Unrelated:
    """The same offsets, from a class that has only the documented members."""

    kRank, kStrideRank, Index, LongIndex, TensorCoord, Stride = (
        2,
        1,
        int32_t,
        int64_t,
        MatrixCoord,
        Coord.of(1),
    )

    def __init__(self, ldm=0):
        self.ldm = ldm

    @classmethod
    def packed(cls, extent):
        return cls(extent[1])

    def __call__(self, coord):
        return coord.row() * self.ldm + (coord.column() + 4 * coord.row()) % self.ldm

    def stride(self):
        return Coord(self.ldm)


@pytest.mark.parametrize("Layout", [Rotated, Unrelated])
def test_a_users_own_map_and_layout(Layout):
    tensor, memory = counting(8, 16), np.zeros((16, 16), np.int32)
    reader = PredicatedTileIterator(MatrixShape(8, 16), int32_t, RowMajor, 0, Backwards)
    frag = loaded(reader(16, tensor, (8, 16), THREADS))
    assert np.array_equal(frag, tensor[-THREADS])
    writer = RegularTileIterator(MatrixShape(8, 16), int32_t, Layout, 0, Backwards)
    ref = writer.TensorRef(memory, Layout(16))
    writer(ref, THREADS).increment().store(frag)
    assert np.array_equal(memory[8:], [np.roll(line, 4 * row) for row, line in enumerate(tensor)])
    assert (ref.stride(0), ref[MatrixCoord(9, 2)]) == (16, tensor[1, 2])


class Mine(layout.RowMajorTensorOpMultiplicandCrosswise(32, 16)):
    pass


def test_a_subclass_of_a_swizzle_steps_as_its_base_does():
    kind, memory = RegularTileIterator(MatrixShape(8, 16), int32_t, Mine, 0, MAP), counting(8, 32)
    iterator = kind((memory, Mine(32)), THREADS)
    assert np.array_equal(loaded(iterator, (0, 1)), loaded(iterator.increment()))


def test_one_thread_or_some_act_as_they_do_in_the_block():
    tensor = counting(11, 16)
    for make in (lambda ids: Global(16, tensor, (12, 11), ids), lambda ids: Shared((tensor, 16), ids)):
        whole = loaded(make(THREADS))
        for ids in (5, np.array([6, 1, 3])):
            frag = np.zeros_like(whole[ids])
            make(ids).load(frag)
            assert np.array_equal(frag, whole[ids])


def test_each_thread_may_have_offsets_of_its_own():
    tensor, tiles = counting(16, 16), THREADS % 2
    expected = np.where(tiles[:, None], dealt(tensor[8:]), dealt(tensor[:8]))
    assert np.array_equal(loaded(Shared((tensor, 16), THREADS), (0, tiles)), expected)
    assert np.array_equal(loaded(Global(16, tensor, (16, 16), THREADS, (0, 8 * tiles))), expected)
    with pytest.raises(ValueError, match="one integer or one a thread"):
        Shared((tensor, 16), THREADS).add_pointer_offset(np.arange(3))


def test_one_mask_may_serve_all_threads():
    iterator = Global(16, counting(8, 16), (16, 8), THREADS)
    iterator.set_mask(Global.Mask([0b0100]))
    assert np.array_equal(loaded(iterator), dealt(counting(8, 16)) * (np.arange(16) // 4 == 2))


@pytest.mark.parametrize("duplicate", [copy.copy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_is_independent(duplicate):
    tensor = counting(24, 16)
    for iterator in (Global(16, tensor, (16, 24), THREADS), Shared((tensor, 16), THREADS)):
        other = duplicate(iterator)
        other.increment().add_pointer_offset(np.full(8, 128))
        assert np.array_equal(loaded(other), dealt(tensor[16:]))
        assert np.array_equal(loaded(iterator), dealt(tensor[:8]))


def test_accesses_are_as_wide_as_on_a_gpu():
    tile, memory = PitchLinearShape(32, 32), np.zeros(1024, np.float16)
    thread_map, volta = Stripmined(tile, 8, 8), layout.VoltaTensorOpMultiplicandCrosswise(16, 32)
    with watching() as accesses:
        loaded(
            PredicatedTileIterator(tile, half_t, PitchLinear, 1, thread_map, 2)(32, memory, (32, 32), THREADS)
        )
        for Layout, alignment in ((PitchLinear, None), (PitchLinear, 4), (volta, None)):
            loaded(RegularTileIterator(tile, half_t, Layout, 1, thread_map, alignment)((memory, 32), THREADS))
    assert [access.vector for access in accesses] == [2, 8, 2, 4]


def test_a_missing_barrier_is_noticed():
    ref = AlignedBuffer(int32_t, 128)().data(), 16
    reader = RegularTileIterator(LINES, int32_t, PitchLinear, 1, Backwards)(ref, THREADS)
    Shared(ref, THREADS).store(dealt(counting(8, 16)))
    with pytest.raises(RuntimeError, match="thread 0 loads scalar 4, which thread 1 stored"):
        loaded(reader)
    syncthreads()
    assert np.array_equal(loaded(reader), counting(8, 16)[-THREADS])


MATRIX, CONGRUOUS = MatrixShape(16, 8), layout.TensorOpMultiplicandCongruous(32, 32)
NARROW, LONG = Stripmined(LINES, 8, 1), Stripmined(LINES, 1, 1)


class Reversed(ColumnMajor):
    def __call__(self, coord):
        return super().__call__(coord) ^ 1


@pytest.mark.parametrize(
    ("template", "arguments", "rule"),
    [
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 2, MAP), "AdvanceRank must be 0 or 1"),
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 1, MAP, 8), "an access must divide"),
        (PredicatedTileIterator, (LINES, float32, PitchLinear, 1, LONG), "at most 64 accesses"),
        (PredicatedTileIterator, (LINES, int4b_t, PitchLinear, 1, NARROW), "whole number of bytes"),
        (PredicatedTileIterator, (LINES, float32, CONGRUOUS, 1, MAP), "Layout must be PitchLinear, RowMajor"),
        (PredicatedTileIterator, (MATRIX, float32, Rotated, 1, MAP), "Layout must be PitchLinear, RowMajor"),
        (PredicatedTileIterator, (MATRIX, float32, RowMajor, 1, MAP), r"thread 2 reaches \(8, 0\)"),
        (PredicatedTileIterator, (MATRIX, float32, layout.ColumnMajorInterleaved(3), 1, MAP), "whole groups"),
        (PredicatedTileIterator, (LINES, int8_t, PitchLinear, 1, BLOCKS), r"no thread has \(0, 1\)"),
        (PredicatedTileIterator, (LINES, int8_t, layout.TensorNHWC, 1, MAP), "rank 2"),
        (
            PredicatedTileAccessIterator,
            (LINES, float32, PitchLinear, 1, MAP, AlignedArray(half_t, 4)),
            "hold",
        ),
        (PredicatedTileIterator2dThreadTile, (LINES, half_t, PitchLinear, 1, BLOCKS, True), "int8_t"),
        (PredicatedTileIterator2dThreadTile, (LINES, int8_t, PitchLinear, 1, MAP, True), "of 4 x 4"),
        (RegularTileIterator, (LINES, half_t, CONGRUOUS, 1, MAP), "elements of Element's size"),
        (RegularTileIterator, (LINES, float32, CONGRUOUS, 1, NARROW), "whole vectors of Layout"),
        (RegularTileIterator, (LINES, float32, PitchLinear, 1, MAP, 12), "power of two"),
        (RegularTileIterator, (MATRIX, float32, Reversed, 1, MAP), "4 elements of each access next to"),
        (RegularTileAccessIterator, (MATRIX, float32, Reversed, 1, MAP), "4 elements of each access next to"),
        (RegularTileIterator, (MATRIX, float32, layout.ColumnMajorInterleaved(4), 1, MAP), "2dThreadTile"),
        (
            RegularTileIterator,
            (LINES, half_t, layout.VoltaTensorOpMultiplicandCrosswise(16, 32), 1, MAP),
            "KBl",
        ),
        (
            RegularTileIterator2dThreadTile,
            (MATRIX, int8_t, ColumnMajor, 1, BLOCKS),
            "or interleave the lines",
        ),
    ],
)
def test_invalid_template_arguments(template, arguments, rule):
    with pytest.raises(ValueError, match=rule):
        template(*arguments)


def test_arguments_of_the_wrong_kind():
    with pytest.raises(TypeError, match="must be a MatrixShape"):
        RegularTileIterator(LINES, float32, RowMajor, 1, MAP)
    with pytest.raises(TypeError, match="lacks kThreads"):
        RegularTileIterator(LINES, float32, PitchLinear, 1, LINES)
    with pytest.raises(TypeError, match="must have the layout PitchLinear"):
        Global.Params(RowMajor(16))
    with pytest.raises(TypeError, match="must hold int32_t"):
        Global(16, np.zeros(128, np.float32), (16, 8), THREADS)


def test_bad_input_is_refused_before_anything_is_written():
    tensor, frag = np.zeros((8, 16), np.int32), dealt(counting(8, 16))
    for error, reason, iterator, values in [
        (IndexError, "would reach element", Global(20, tensor, (16, 8), THREADS), frag),
        (IndexError, "would reach element", Shared((tensor, 16), THREADS).decrement(), frag),
        (ValueError, "misaligned", Global(14, tensor, (12, 8), THREADS), frag),
        (ValueError, "must have the shape", Shared((tensor, 16), THREADS), frag[0]),
        (TypeError, "must hold int32_t", Global(16, tensor, (16, 8), THREADS), frag.astype(float)),
        (ValueError, "is null", Global(16, None, (16, 8), THREADS), frag),
    ]:
        with pytest.raises(error, match=reason):
            iterator.store(values)
    assert not tensor.any()
    with pytest.raises(ValueError, match="thread_id must be from 0 to 7"):
        Global(16, tensor, (16, 8), 8)
    with pytest.raises(IndexError, match="makes 4 accesses"):
        Shared.TileAccessIterator((tensor, 16), 0).set_iteration_index(4)
    with pytest.raises(ValueError, match="interleave must be the 4 lines"):
        RegularTileIterator2dThreadTile(LINES, int32_t, PitchLinear, 1, BLOCKS)((tensor, 16), 0, 2)
    chosen_late = PredicatedTileIterator(MATRIX, int32_t, layout.ContiguousMatrix, 1, MAP)
    with pytest.raises(ValueError, match="does not lie in memory as"):
        chosen_late.Params(layout.ContiguousMatrix(16, layout.Matrix.kRowMajor))
