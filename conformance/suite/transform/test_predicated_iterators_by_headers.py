"""Every form of the predicated iterators, beside NVIDIA's."""

import numpy as np
import pytest

from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from conformance.support.tile_walks import HEADER, Walk, ordered, pair, spelling, walks_test

PLAIN = "PitchLinear", "ColumnMajor", "RowMajor"
INTERLEAVED = "ColumnMajorInterleaved", "RowMajorInterleaved"

# The element; the tile as (contiguous, strided); its thread map; and the elements and bytes of an access.
VECTORS = [
    ("half_t", (24, 8), "PitchLinearStripminedThreadMap<PitchLinearShape<24, 8>, 12, 4>", 2, 4),
    ("uint4b_t", (64, 3), "PitchLinearStripminedThreadMap<PitchLinearShape<64, 3>, 4, 8>", 2, 1),
]
BLOCKS = "PitchLinear2DThreadTileStripminedThreadMap<PitchLinearShape<{}, {}>, {}, PitchLinearShape<4, 4>>"
THREAD_TILES = [
    ("int8_t", (12, 16), BLOCKS.format(12, 16, 6), 4, 4),
    ("int8_t", (96, 4), BLOCKS.format(96, 4, 4), 4, 4),
]

MASKS = "get_mask, {0}, clear_mask, get_mask, {0}, enable_mask, get_mask, {0}, set_mask, get_mask, {0}"


def tile_steps(form, axis, is_2d):
    # The 2D form counts a pointer offset in accesses, which is a deviation.
    offset = 0 if is_2d else -8
    moved = f"load_with_pointer_offset {offset}, store_with_pointer_offset {offset}"
    first = "get_mask, load, store, clear_mask, increment, get_mask, load, increment, store, load"
    return f"{first}, add_pointer_offset 16, load, {moved}, {MASKS.format('load, store')}"


def access_steps(form, axis, is_2d):
    # More than any thread's accesses, so that they wrap around.
    whole, few = (", ".join(["get, valid, increment"] * count) for count in (24, 2))
    on, back = (f"add_tile_offset {pair(form, count * (1 - axis), count * axis)}" for count in (2, -1))
    first = f"get_mask, {whole}, set_iteration_index 1, get, valid, set_iteration_index 0, {on}, {whole}"
    return f"{first}, {back}, get, add_pointer_offset -16, {MASKS.format(few)}"


def walks(template, form, turn):
    is_2d, is_access, group = "2d" in template, "Access" in template, 4 if form in INTERLEAVED else 1
    layout = f"{form}<{group}>" if group > 1 else form
    for number, (element, tile, thread_map, vector, size) in enumerate(THREAD_TILES if is_2d else VECTORS):
        axis = (number + turn) % 2
        last = f"AlignedArray<{element}, {vector}, {size}>" if is_access else vector
        if is_2d and not is_access:
            last = ("true", "false")[number]

        def logical(contiguous, strided):
            return contiguous // group, strided * group

        kind = spelling(template, form, layout, element, logical(*tile), axis, thread_map, last)
        steps = (access_steps if is_access else tile_steps)(form, axis, is_2d)
        # A partial tile along each dimension; then whole tiles, and an offset that is no multiple of one.
        ragged = [tile[0] - 4, tile[1] - 1]
        ragged[axis] += 2 * tile[axis]
        for extent, offset in ((ragged, ()), ((2 * tile[0], 2 * tile[1]), ()), (ragged, (4, 1))):
            start = [*ordered(form, *logical(*extent)), *(offset and ordered(form, *logical(*offset)))]
            yield Walk(kind, (312, *start), steps)


WALKS = {
    f"transform::threadblock::{template}<{form}>": [*walks(template, form, turn)]
    for template in (
        "PredicatedTileIterator",
        "PredicatedTileAccessIterator",
        "PredicatedTileIterator2dThreadTile",
        "PredicatedTileAccessIterator2dThreadTile",
    )
    for turn, form in enumerate(PLAIN if "2d" in template else PLAIN + INTERLEAVED)
}
SPELLINGS = {key: [*dict.fromkeys(walk.spelling for walk in each)] for key, each in WALKS.items()}
ACCESSES = "transform::threadblock::PredicatedTileAccessIterator<PitchLinear>"
BLOCK_TILES = "transform::threadblock::PredicatedTileIterator2dThreadTile<PitchLinear>"
# Later releases keep these in a class of their own.
MOVED = [f"kPredicate{name}" for name in ("sPerByte", "sPerWord", "Count", "ByteCount", "WordCount", "Mask")]

test_steps = walks_test("predicated_iterators", WALKS)
test_members = members_test(
    "predicated_iterator_members", SPELLINGS, header=HEADER, without={ACCESSES: " ".join(MOVED)}
)


@pytest.mark.spec(ACCESSES, members=MOVED, oracle="headers")
def test_the_counts_of_predicates():
    emits = "".join(f'emit("{name}", T::UnderlyingPredicates::{name}); ' for name in MOVED)
    calls = [f'using T = {each}; {emits}emit("type", host::type_name<T>())' for each in SPELLINGS[ACCESSES]]
    probe = Probe("predicate_counts", calls, header=HEADER)
    for theirs in map(probe.__getitem__, calls):
        kind = from_printed(theirs["type"][0])
        assert [getattr(kind, name) for name in MOVED] == [theirs[name][0] for name in MOVED]


@pytest.mark.spec(f"{BLOCK_TILES}::AccessType", members="storage kElements", oracle="headers")
@pytest.mark.spec(BLOCK_TILES, members="AccessType", oracle="headers")
def test_an_access_is_one_line_of_a_block():
    kind = f"using T = {SPELLINGS[BLOCK_TILES][0]}::AccessType"
    call = (
        f'{kind}; emit("type", host::type_name<T>()); emit("storage", T{{}}.storage); emit("k", T::kElements)'
    )
    theirs = Probe("thread_tile_access", [call], header=HEADER)[call]
    access = from_printed(theirs["type"][0])
    assert access.kElements == theirs["k"][0]
    assert (access().storage.dtype, access().storage.tolist()) == (np.int8, theirs["storage"].tolist())
