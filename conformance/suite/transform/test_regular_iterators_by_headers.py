"""Every form of the regular iterators, beside NVIDIA's. The steps avoid the faults that 4.2 still has."""

from conformance.support.members import members_test
from conformance.support.tile_walks import HEADER, Walk, pair, spelling, walks_test

ORDERS = "", "ColumnMajor", "RowMajor"


def stripmined(tile, threads, vector):
    return "PitchLinearStripminedThreadMap<PitchLinearShape<{}, {}>, {}, {}>".format(*tile, threads, vector)


def raked(tile, threads, along, vector):
    shape, warp = "PitchLinearShape<{}, {}>".format(*tile), f"PitchLinearShape<{along}, {32 // along}>"
    return f"PitchLinearWarpRakedThreadMap<{shape}, {threads}, {warp}, {vector}>"


def blocks(tile, threads):
    shape = "PitchLinearShape<{}, {}>".format(*tile)
    return f"PitchLinear2DThreadTileStripminedThreadMap<{shape}, {threads}, PitchLinearShape<4, 4>>"


# For each family of layouts: the layout after its order; the element; the tile as (contiguous, strided); the
# leading dimension; the axis of AdvanceRank; a tile offset; and the thread map with its other arguments.
PLAIN = [
    ("", "int8_t", (24, 8), 76, 0, (-1, 2), stripmined, 12, 4),
    ("", "float", (16, 3), 50, 1, (2, -1), stripmined, 4, 2),
]
TURING = {
    "Congruous": [
        ("TensorOpMultiplicandCongruous<16, 64>", "half_t", (128, 16), 256, 0, (1, -2), raked, 64, 8, 8),
        ("TensorOpMultiplicandCongruous<32, 32>", "float", (32, 16), 96, 1, (-1, 1), raked, 32, 8, 4),
    ],
    "Crosswise": [
        ("TensorOpMultiplicandCrosswise<16, 64>", "half_t", (64, 16), 192, 1, (-2, 1), raked, 32, 8, 8),
        ("TensorOpMultiplicandCrosswise<16, 32>", "half_t", (64, 16), 128, 1, (1, -1), raked, 32, 4, 8),
        ("TensorOpMultiplicandCrosswise<4, 64>", "uint4b_t", (64, 64), 192, 0, (-2, 1), raked, 32, 2, 32),
    ],
}
VOLTA = {
    f"Volta{name}": [
        (f"VoltaTensorOpMultiplicand{name}<16>", "half_t", (128, 16), 256, 1, (0, -2), raked, 64, 8, 8),
        (f"VoltaTensorOpMultiplicand{name}<16>", "half_t", (64, 16), 192, 0, (0, 1), raked, 32, 8, 8),
    ]
    for name in ("Congruous", "BCongruous")
} | {
    "VoltaCrosswise": [
        ("VoltaTensorOpMultiplicandCrosswise<16, 32>", "half_t", (32, 64), 128, 1, (-2, 1), raked, 64, 4, 8),
        ("VoltaTensorOpMultiplicandCrosswise<16, 64>", "half_t", (64, 32), 32, 0, (1, 0), raked, 64, 4, 8),
    ]
}
THREAD_TILES = [
    ("Interleaved<4>", "int8_t", (48, 8), 208, 1, (0, -2), blocks, 12),
    ("Interleaved<4>", "int8_t", (96, 4), 400, 1, (0, 3), blocks, 3),
]


def steps(template, form, family, element, tiles):
    jump, is_plain = f"add_tile_offset {pair(form, *tiles)}", family in ("", "Interleaved")
    # The plain forms count a pointer offset in bytes.
    shift = 0 if is_plain and element != "int8_t" and "Access" not in template else 32
    if "Access" in template:
        whole = ", ".join(["get, increment"] * 7)
        return f"{whole}, set_iteration_index 2, get, {jump}, {whole}, add_pointer_offset {shift}, get"
    listed = ["load, store, increment, load, store", jump, f"load, store, add_pointer_offset {shift}, load"]
    # The crosswise form counts the offset of a load in accesses.
    listed += [f"load_with_pointer_offset {64 * (family != 'Crosswise')}, store_with_pointer_offset -32"]
    listed += ["decrement, load"] * is_plain
    listed += [f"load 0 2, store {pair(form, *tiles)}"] * (form == "PitchLinear")
    return ", ".join(listed)


def walks(template, order, family, cases):
    form = order + family if order or family not in ("", "Interleaved") else "PitchLinear"
    found = []
    for layout, element, tile, ldm, axis, tiles, thread_map, *arguments in cases:
        layout = form if form == "PitchLinear" else order + layout
        kind = spelling(template, form, layout, element, tile, axis, thread_map(tile, *arguments))
        start = (ldm, 4) if "2d" in template and not order else (ldm,)
        found.append(Walk(kind, start, steps(template, form, family, element, tiles)))
    return f"transform::threadblock::{template}<{form}>", found


FAMILIES = {
    "RegularTileIterator": {"": PLAIN} | TURING | VOLTA,
    "RegularTileAccessIterator": {"": PLAIN} | TURING,
    "RegularTileIterator2dThreadTile": {"Interleaved": THREAD_TILES},
}
WALKS = dict(
    walks(template, order, family, cases)
    for template, families in FAMILIES.items()
    for family, cases in families.items()
    for order in ORDERS
)
SPELLINGS = {key: [walk.spelling for walk in each] for key, each in WALKS.items()}

test_steps = walks_test("regular_iterators", WALKS)
test_members = members_test("regular_iterator_members", SPELLINGS, header=HEADER)
