"""The tile iterators on drawn parameters, and their deviations."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import load
from cutlass_py import (
    AlignedArray,
    MatrixShape,
    Pointer,
    half_t,
    int32_t,
    layout,
    transform,
)
from cutlass_py.layout import PitchLinear, PitchLinearShape
from cutlass_py.transform import PitchLinearStripminedThreadMap as Stripmined
from cutlass_py.transform.threadblock import (
    PredicatedTileAccessIterator,
    PredicatedTileAccessIterator2dThreadTile,
    PredicatedTileIterator,
    PredicatedTileIterator2dThreadTile,
    RegularTileIterator,
    RegularTileIterator2dThreadTile,
)

from .tiles import BLOCKS, LINES, MAP, THREADS, counting, dealt, loaded

PLAIN = "PitchLinear", "ColumnMajor", "RowMajor"
INTERLEAVED = "ColumnMajorInterleaved", "RowMajorInterleaved"


def claims(template, forms, members, oracle="numpy", **more):
    entities = (f"transform::threadblock::{template}<{form}>" for form in forms)
    return pytest.mark.spec(*entities, members=members, oracle=oracle, **more)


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
