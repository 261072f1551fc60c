"""The iterators of `epilogue.threadblock`: over the output, and over shared memory."""

import copy

import numpy as np
import pytest

from conformance.harness.host import Probe
from conformance.support.epilogue_parts import TEMPLATES, all_of, calling, each_call, flat, loaded, type_of
from conformance.support.members import members_test
from conformance.support.tiles import refusals, refuses
from cutlass_py import Status, float32, int4b_t, int32_t
from cutlass_py.core.threads import watching
from cutlass_py.epilogue import threadblock
from cutlass_py.epilogue.threadblock import OutputTileOptimalThreadMap, OutputTileShape
from cutlass_py.layout import ColumnMajor, PitchLinearShape


def optimal(shape, count, threads, elements):
    """A map on which 2.0 and 4.2 agree: the elements are so small that a warp takes one row at a time."""
    shapes = f"OutputTileShape<{shape}>, OutputTileShape<{count}>"
    return f"OutputTileOptimalThreadMap<{shapes}, {threads}, {elements}, {16 // elements}>"


ROWS, GROUPS = "epilogue::threadblock::PredicatedTileIterator", "InterleavedPredicatedTileIterator"
MAPS = [
    optimal("64, 2, 3, 2, 1", "1, 3, 2, 2, 12", 32, 1),
    optimal("128, 4, 2, 1, 1", "1, 2, 1, 1, 2", 128, 2),
]
LONG_RUNS = optimal("256, 2, 1, 1, 1", "1, 1, 1, 1, 1", 32, 8)
SHORT, LONG = (
    f"InterleavedOutputTileThreadMap<PitchLinearShape<2, 2>, PitchLinearShape<{count}>, 128, 2, 32>"
    for count in ("3, 2", "9, 1")
)
ITERATORS = {
    ROWS: [f"PredicatedTileIterator<{each}, int>" for each in MAPS],
    GROUPS: [f"{GROUPS}<{each}, int, 8>" for each in (SHORT, LONG)],
}
NARROW = {
    ROWS: [f"PredicatedTileIterator<{MAPS[1]}, int4b_t>"],
    GROUPS: [f"{GROUPS}<{SHORT}, int4b_t, 8>"],
}
EVERY = {entity: ITERATORS[entity] + NARROW[entity] for entity in ITERATORS}
LOADERS = {
    "SharedLoadIterator": [
        f"SharedLoadIterator<{MAPS[0]}::CompactedThreadMap, int>",
        f"SharedLoadIterator<{MAPS[1]}::CompactedThreadMap, float, 4>",
        f"SharedLoadIterator<{LONG_RUNS}::CompactedThreadMap, int, 64>",
    ]
}

# The buffer's size, the stride, the extent, the tile's corner and the iterations.
ROW_WALKS = [(160 * 72, 72, (150, 61), (5, 8), 12), (40 * 136, 136, (37, 100), (2, 4), 3)]
GROUP_WALKS = [(6 * 440, 440, (45, 32), (8, 8), 6), (4 * 1200, 1200, (139, 16), (0, 8), 9)]
# What is done to an iterator and a mask before the walk: in C++, and in Python.
PREPARATIONS = {
    "{} Params Mask load store operator++ get_mask": ("", lambda it, mask: None),
    "add_pointer_offset": ("it.add_pointer_offset(6)", lambda it, mask: it.add_pointer_offset(6)),
    "clear_mask": ("it.clear_mask()", lambda it, mask: it.clear_mask()),
    "enable_mask": ("it.enable_mask()", lambda it, mask: it.enable_mask()),
    "set_mask": (
        "mask.predicates[0] = false, it.set_mask(mask)",
        lambda it, mask: (mask.predicates.fill(True), mask.predicates.put(0, False), it.set_mask(mask)),
    ),
    "set_iteration_index": ("it.set_iteration_index(4)", lambda it, mask: it.set_iteration_index(4)),
}
WALKS = {}
for entity, walks in ((ROWS, ROW_WALKS), (GROUPS, GROUP_WALKS)):
    for kind, walk in zip(ITERATORS[entity], walks, strict=True):
        for members, (statement, prepare) in PREPARATIONS.items():
            if entity is GROUPS or members != "set_iteration_index":
                arguments = str(walk)[1:-1].replace("(", "{").replace(")", "}")
                call = f"walk<{kind}>({arguments}, [](auto& it, auto& mask) {{ {statement}; }})"
                WALKS[call] = entity, members.format(entity.rpartition("::")[2]), walk, prepare
STRUCTS, TAKES = calling("structs", EVERY), calling("take", LOADERS, "264")
PROBE = Probe("epilogue_iterators", [*WALKS, *all_of(STRUCTS, TAKES)], header="epilogue_block")

test_typedefs_and_constants = members_test(
    "epilogue_iterators_members",
    EVERY | LOADERS | {f"{entity}::Mask": [f"{kind}::Mask" for kind in EVERY[entity]] for entity in EVERY},
    header="epilogue_block",
    templates=TEMPLATES,
)


def walk_cases():
    for number, (call, (entity, members, walk, prepare)) in enumerate(WALKS.items()):
        marks = [pytest.mark.spec(entity, members=members, oracle="headers")]
        if "get_mask" in members:
            marks.append(
                pytest.mark.spec(f"{entity}::get_mask", oracle="headers", deviation="output-get-mask")
            )
        yield pytest.param(call, walk, prepare, marks=marks, id=f"{members.split()[0]}-{number}")


@pytest.mark.parametrize(("call", "walk", "prepare"), [*walk_cases()])
def test_threads_load_and_store_what_nvidias_do(call, walk, prepare):
    Iterator, (size, stride, extent, corner, iterations) = type_of(emitted := PROBE[call]), walk
    threads, stored = np.arange(Iterator.kThreads), np.full(size, -1, np.int32)
    params, mask, frags = Iterator.Params(Iterator.Layout(stride)), Iterator.Mask(), []
    source, to = (
        Iterator(params, each, extent, threads, corner) for each in (np.arange(size, dtype="i4"), stored)
    )
    prepare(source, mask), prepare(to, mask), to.get_mask(mask)
    for _ in range(iterations):
        frags.append(loaded(source, len(threads)))
        to.store(np.zeros_like(frags[0]) + threads[:, None].astype(np.int32))
        assert source.increment() is source and to.increment() is to
    np.testing.assert_array_equal(flat(mask.predicates), emitted["predicates"])
    np.testing.assert_array_equal(flat(np.stack(frags, 1)), emitted["loaded"])
    np.testing.assert_array_equal(stored, emitted["stored"])


@pytest.mark.spec(f"{ROWS}::operator++", oracle="headers", deviation="output-guard-after-tile")
def test_one_thread_is_guarded_beyond_its_tile():
    call, (*_, (size, stride, extent, corner, iterations), _) = next(
        each for each in WALKS.items() if each[1][2] is ROW_WALKS[1]
    )
    Iterator = type_of(PROBE[call])
    for thread, expected in [*enumerate(PROBE[call]["loaded"].reshape(Iterator.kThreads, iterations, -1))][
        ::21
    ]:
        iterator = Iterator(Iterator.Layout(stride), np.arange(size, dtype=np.int32), extent, thread, corner)
        copy.copy(iterator).increment().clear_mask()
        for frag in expected:
            np.testing.assert_array_equal(loaded(iterator), frag)
            iterator.increment()


def assert_distances(call, **in_2_0):
    Iterator = type_of(emitted := PROBE[call])
    made = {"layout": Iterator.Params(Iterator.Layout(200)), "default": Iterator.Params()}
    made["bytes"] = copy.copy(made["layout"])
    assert made["bytes"].initialize(4096) == Status(*emitted["status"])
    for label, expected in (emitted | {f"default.{name}": in_2_0[name] for name in in_2_0}).items():
        if "." in label:
            assert getattr(made[label.split(".")[0]], label.split(".")[1]) == expected[0], label


ROW_FIELDS = "increment_row increment_group increment_cluster advance_group advance_cluster advance_tile"


@each_call({f"{ROWS}::Params": STRUCTS[ROWS]}, f"Params initialize stride advance_row {ROW_FIELDS}")
def test_distances_between_rows(call):
    assert_distances(call)


@each_call({f"{GROUPS}::Params": STRUCTS[GROUPS]}, "Params initialize stride advance_row advance_column")
def test_distances_between_groups(call):
    # 2.0's default is for a stride of 0, where 4.2's is all zero.
    stride, row, column = (
        PROBE[call][f"layout.{name}"] for name in ("stride", "advance_row", "advance_column")
    )
    assert_distances(call, advance_row=row, advance_column=column - stride)


@each_call({f"{entity}::Mask": calls for entity, calls in STRUCTS.items()}, "Mask predicates clear enable")
def test_mask(call):
    mask = type_of(emitted := PROBE[call]).Mask()
    made = copy.copy(mask)
    for method in "clear", "enable":
        getattr(mask, method)()
        np.testing.assert_array_equal(mask.predicates, emitted[method])
        np.testing.assert_array_equal(made.predicates, emitted["made"])
        assert (mask == made) is (method == "enable")


@each_call(TAKES, "{} load load_with_pointer_offset add_pointer_offset add_tile_offset")
def test_threads_take_from_shared_memory_what_nvidias_do(call):
    Iterator = type_of(emitted := PROBE[call])
    ref, count = (np.arange(1 << 15, dtype=Iterator.Element.dtype), 264), Iterator.kThreads
    iterator = Iterator(ref, np.arange(count))
    frags = {"load": loaded(iterator, count), "load_with_pointer_offset": loaded(iterator, count)}
    iterator.load_with_pointer_offset(frags["load_with_pointer_offset"], 16)
    lower = copy.copy(iterator)
    iterator.add_pointer_offset(3 * 264)
    frags["add_pointer_offset"] = loaded(iterator, count)
    # In 2.0 a tile offset counts single rows.
    lower.add_tile_offset((3, 2))
    frags["add_tile_offset"] = loaded(lower, count)
    for label, frag in frags.items():
        np.testing.assert_array_equal(flat(frag), emitted[label], label)


WIDE = OutputTileOptimalThreadMap(OutputTileShape(64, 8, 1, 1, 1), OutputTileShape(1, 2, 1, 1, 2), 32, 8, 16)
LANES = np.arange(32)


@pytest.mark.spec("SharedLoadIterator::Shape", oracle="spec")
@pytest.mark.parametrize(("alignment", "width"), [(None, 4), (16, 4), (8, 2)])
def test_a_shared_load_is_as_wide_as_its_alignment_allows(alignment, width):
    Iterator = threadblock.SharedLoadIterator(WIDE.CompactedThreadMap, float32, alignment)
    assert Iterator.Shape == OutputTileShape(64, 8, 1, 1, 1)
    with watching() as accesses:
        loaded(Iterator((np.zeros(600, np.float32), 64 + width), LANES), 32)
    assert [access.vector for access in accesses] == [width]


@pytest.mark.spec(ROWS, members="load store", oracle="numpy")
def test_nibbles_are_copied_up_to_the_extent():
    Iterator = threadblock.PredicatedTileIterator(WIDE, int4b_t)
    source = np.random.default_rng(0).integers(1, 256, (16, 32), np.uint8)
    target, expected = np.zeros_like(source), np.pad(source[:11, :20], ((0, 5), (0, 12)))
    reads, writes = (Iterator(Iterator.Params(64), each, (11, 40), LANES) for each in (source, target))
    for _ in range(Iterator.kIterations):
        writes.store(loaded(reads, 32))
        reads.increment(), writes.increment()
    np.testing.assert_array_equal(target, expected)


BY_ROWS = threadblock.PredicatedTileIterator(WIDE, int32_t)
ONE = PitchLinearShape(1, 1)
BY_GROUPS = threadblock.InterleavedPredicatedTileIterator(
    threadblock.InterleavedOutputTileThreadMap(ONE, ONE, 32, 8, 32), int32_t, 32
)
BUFFER = np.zeros(512, np.int32)


@pytest.mark.spec(f"{GROUPS}::{GROUPS}", oracle="spec", deviation="interleaved-partial-group")
@pytest.mark.parametrize(("extent", "corner"), [((8, 40), (0, 0)), ((8, 64), (0, 16))])
def test_part_of_a_group_of_columns_is_refused(extent, corner):
    assert (loaded(BY_GROUPS((256,), BUFFER, (8, 32), LANES, (0, 0)), 32) == 0).all()
    with pytest.raises(ValueError, match="must be a multiple of 32"):
        BY_GROUPS((256,), BUFFER, extent, LANES, corner)


def by_rows(stride=64, pointer=BUFFER, extent=(8, 64), threads=LANES):
    return BY_ROWS(BY_ROWS.Params(stride), pointer, extent, threads)


def with_stride_in_bytes(stride):
    (params := BY_ROWS.Params()).initialize(stride)
    return BY_ROWS(params, BUFFER, (8, 64), LANES)


def mask_of(iterator):
    iterator.get_mask(mask := iterator.Mask())
    return mask


@refusals(
    (lambda: loaded(by_rows(stride=66, extent=(7, 64)), 32), ValueError, "misaligned address"),
    (lambda: loaded(by_rows(stride=72), 32), IndexError, "of an array of 512 int32_t"),
    (lambda: loaded(by_rows(pointer=None), 32), ValueError, "the pointer is null"),
    (lambda: loaded(by_rows()), ValueError, "frag must have the shape (32, 16)"),
    (lambda: by_rows(pointer=np.zeros(512)), TypeError, "pointer must hold int32_t"),
    (lambda: by_rows(threads=32), ValueError, "thread_idx must be from 0 to 31"),
    (lambda: by_rows().set_mask(BY_GROUPS.Mask()), TypeError, "mask must be"),
    (lambda: by_rows().get_mask(BY_GROUPS.Mask()), TypeError, "must be this iterator's Mask"),
    (lambda: by_rows(threads=0).set_mask(mask_of(by_rows())), ValueError, "predicates of the shape (1,)"),
    (lambda: setattr(BY_ROWS.Mask(), "predicates", [True] * 2), ValueError, "must have the shape (1,)"),
    (lambda: BY_ROWS.Params(ColumnMajor(64)), TypeError, "must have the layout RowMajor"),
    (lambda: with_stride_in_bytes(258), ValueError, "the distances must be whole int32_t"),
    (lambda: threadblock.PredicatedTileIterator(WIDE, int4b_t).Params(63), ValueError, "must be whole bytes"),
    (lambda: BY_GROUPS((), None, (0, 0), 0, (0, 0)).set_iteration_index(1), IndexError, "from 0 to 0"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)
