"""The thread maps, and a thread's transpose."""

import contextlib
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import int8_t, transform, uint8_t
from cutlass_py.layout import PitchLinearCoord
from cutlass_py.layout import PitchLinearShape as S
from cutlass_py.transform.thread import Transpose

STRIPMINED, BLOCKS = "PitchLinearStripminedThreadMap", "PitchLinear2DThreadTileStripminedThreadMap"
RAKED, STRIPED = "PitchLinearWarpRakedThreadMap", "PitchLinearWarpStripedThreadMap"
RUNS, LINES = (f"PitchLinearTilePolicyStripminedThread{axis}" for axis in ("Contiguous", "Strided"))
REFOLDED = "TransposePitchLinearThreadMap"

ARGUMENTS = {
    STRIPMINED: ["S<64, 32>, 128, 4", "S<8, 128>, 256", "S<96, 5>, 16, 2", "S<24, 9>, 24, 3", "S<32, 3>, 32"],
    RUNS: ["S<64, 2>, 16, 4", "S<30, 7>, 5", "S<8, 1>, 1, 8"],
    LINES: ["S<4, 64>, 32, 4", "S<5, 21>, 7"],
    RAKED: [
        *("S<128, 32>, 128, S<8, 4>, 8", "S<32, 256>, 256, S<4, 8>, 8", "S<256, 8>, 256, S<8, 4>, 8"),
        *("S<72, 6>, 72, S<3, 2>, 2", "S<96, 6>, 96, S<32, 1>"),
    ],
    STRIPED: ["S<128, 32>, 128, S<8, 4>, 8", "S<64, 8>, 128, S<8, 4>, 2", "S<18, 18>, 18, S<3, 2>"],
    f"{BLOCKS}<4x4>": [
        "S<128, 32>, 128, S<4, 4>",
        "S<64, 4>, 8, S<4, 4>",
        "S<12, 24>, 9, S<4, 4>",
        "S<8, 8>, 2, S<4, 4>",
    ],
    REFOLDED: [
        f"{RAKED}<S<4096, 2>, 128, S<32, 1>, 16>, S<2, 16>",
        f"{RAKED}<S<16384, 2>, 256, S<32, 1>, 32>, S<2, 16>",
        f"{RAKED}<S<96, 12>, 192, S<8, 4>, 2>, S<4, 8>",
    ],
    f"{REFOLDED}Simt": [f"{STRIPMINED}<S<8, 128>, 256>", f"{STRIPMINED}<S<6, 20>, 12>"],
    f"{REFOLDED}2DThreadTile": [f"{BLOCKS}<S<32, 128>, 64, S<4, 4>>", f"{BLOCKS}<S<64, 4>, 8, S<4, 4>>"],
}
SPELLINGS = {name: [f"{name.partition('<')[0]}<{each}>" for each in ARGUMENTS[name]] for name in ARGUMENTS}
# NVIDIA's headers compile these, and their accesses miss elements of the tile.
FAULTY = {
    f"{RAKED}<S<64, 24>, 128, S<8, 4>, 8>": "divide equally among the warps",
    f"{RAKED}<S<192, 8>, 96, S<8, 4>, 8>": "divide equally among the warps",
    f"{RAKED}<S<64, 8>, 48, S<8, 4>, 8>": "whole number of warps",
    f"{STRIPED}<S<64, 8>, 128, S<8, 4>, 1>": "divide equally among the warps",
    f"{BLOCKS}<S<64, 8>, 8, S<4, 4>>": "whole line of blocks",
    f"{BLOCKS}<S<32, 6>, 4, S<4, 4>>": "whole number of 4 x 4 blocks",
    f"{RUNS}<S<64, 2>, 8, 4>": "must be one access",
    f"{LINES}<S<8, 8>, 8, 4>": "must be one access",
    f"{LINES}<S<6, 8>, 8, 4>": "whole number of accesses",
}
PROBE = Probe(
    "thread_maps",
    [f"starts<{each}>()" for each in itertools.chain(*SPELLINGS.values(), FAULTY)] + ["transposed<48>()"],
)

test_members = members_test(
    "thread_map_members",
    {f"transform::{name}": each for name, each in SPELLINGS.items()}
    | {"transform::thread::Transpose<4x4,s8>": ["thread::Transpose<48, S<4, 4>, int8_t>"]},
    header="thread_maps",
)


def build(spelling, names=None):
    return eval(spelling.replace("<", "(").replace(">", ")"), {"S": S, **(names or vars(transform))})


def pair(shape):
    return shape.kContiguous, shape.kStrided


def elements(starts, iterations, delta, access):
    """Every element that each thread touches, as an array of (thread, element, axis)."""
    steps = np.indices(iterations).reshape(2, -1).T * delta
    offsets = (steps[:, None] + np.indices(access).reshape(2, -1).T).reshape(-1, 2)
    return starts[:, None] + offsets


def touched(thread_map):
    starts = np.stack([*thread_map.initial_offset(np.arange(thread_map.kThreads))], axis=1)
    access = getattr(thread_map, "ThreadAccessShape", S(thread_map.kElementsPerAccess, 1))
    return elements(starts, pair(thread_map.Iterations), pair(thread_map.Delta), pair(access))


def covers_once(points, extent):
    along, across = points.reshape(-1, 2).T
    is_inside = (along < extent[0]).all()
    return is_inside and np.array_equal(np.sort(across * extent[0] + along), np.arange(extent[0] * extent[1]))


@each_name(SPELLINGS, "initial_offset", oracle="headers")
def test_initial_offsets(name):
    for spelling in SPELLINGS[name]:
        ours, theirs = build(spelling), PROBE[f"starts<{spelling}>()"]["starts"].reshape(-1, 2)
        assert ours.initial_offset(np.arange(len(theirs))) == tuple(theirs.T)
        last = ours.initial_offset(len(theirs) - 1)
        assert type(last) is PitchLinearCoord and last == tuple(theirs[-1])
        with pytest.raises(ValueError, match="thread_id must be from 0"):
            ours.initial_offset(len(theirs))


@pytest.mark.spec(
    *(f"transform::{name}::Iterations" for name in (RAKED, STRIPED, f"{BLOCKS}<4x4>", RUNS, LINES)),
    oracle="headers",
    deviation="thread-maps-cover-their-tile",
)
def test_maps_that_miss_elements_are_refused():
    for spelling, rule in FAULTY.items():
        name, theirs = spelling.partition("<")[0], PROBE[f"starts<{spelling}>()"]
        shape, *_, last = build(spelling, {name: lambda *arguments: arguments})
        access = (4, 4) if name == BLOCKS else (last, 1)
        points = elements(theirs["starts"].reshape(-1, 2), theirs["iterations"], theirs["delta"], access)
        assert not covers_once(points, pair(shape))
        with pytest.raises(ValueError, match=rule):
            build(spelling)


@pytest.mark.parametrize("name", [STRIPMINED, RUNS, LINES, RAKED, STRIPED, BLOCKS])
def test_every_accepted_map_covers_its_tile_once(name):
    lanes = [[S(2, 2)], [S(3, 1)]] if name in (RAKED, STRIPED) else [[]]
    accesses = [S(4, 4)] if name == BLOCKS else [1, 2, 3]
    accepted = 0
    for *extent, threads, more, access in itertools.product(
        (4, 6, 24), (1, 4, 6, 24), (1, 2, 3, 6, 8, 12, 16), lanes, accesses
    ):
        with contextlib.suppress(ValueError):
            points = touched(getattr(transform, name)(S(*extent), threads, *more, access))
            assert covers_once(points, extent), (extent, threads, more, access)
            accepted += 1
    assert accepted > 10


counts = st.integers(1, 5)


@settings(max_examples=30)
@given(line=counts, lines=counts, rounds=counts)
def test_a_mirrored_map_keeps_each_threads_elements(line, lines, rounds):
    single = transform.PitchLinearStripminedThreadMap(S(line, lines * rounds), line * lines)
    blocks = getattr(transform, BLOCKS)(S(4 * line, 4 * lines * rounds), line * lines, S(4, 4))
    for source, suffix in (single, "Simt"), (blocks, "2DThreadTile"):
        mirrored = touched(getattr(transform, REFOLDED + suffix)(source))[..., ::-1]
        assert [sorted(each) for each in mirrored.tolist()] == [
            sorted(each) for each in touched(source).tolist()
        ]


@pytest.mark.parametrize(
    ("rows", "k", "threads"), [(64, 64, 32), (128, 64, 128), (256, 128, 256), (48, 96, 96)]
)
def test_a_refolded_map_covers_the_interleaved_tile(rows, k, threads):
    source = transform.PitchLinearWarpRakedThreadMap(S(rows * 32, k // 32), threads, S(32, 1), 16)
    assert covers_once(touched(transform.TransposePitchLinearThreadMap(source, S(2, 16))), (k, rows))


def test_a_users_map_can_be_transposed():
    class Backwards:
        Shape, ThreadAccessShape, Iterations, Delta = S(4, 3), S(1, 1), S(1, 3), S(1, 1)
        kThreads, kElementsPerAccess = 4, 1

        @staticmethod
        def initial_offset(thread_id):
            return PitchLinearCoord(3 - thread_id, 0 * thread_id)

    mirrored = transform.TransposePitchLinearThreadMapSimt(Backwards)
    assert mirrored.initial_offset(0) == (0, 3) and covers_once(touched(mirrored), (3, 4))
    with pytest.raises(TypeError, match="lacks kThreads"):
        transform.TransposePitchLinearThreadMapSimt(SimpleNamespace(Shape=S(4, 3)))


@pytest.mark.parametrize(
    ("spelling", "rule"),
    [
        (f"{STRIPMINED}<S<8, 8>, 128>", "Threads = 128"),
        (f"{STRIPMINED}<S<8, 8>, 12>", "Threads must divide the accesses in a line"),
        (f"{STRIPMINED}<S<6, 8>, 4, 4>", "whole number of accesses"),
        (f"{STRIPMINED}<S<8, 0>, 4>", "must not be empty"),
        (f"{STRIPMINED}<S<8, 8>, 0>", "Threads must be at least 1"),
        (f"{RAKED}<S<96, 8>, 32, S<8, 4>, 8>", "whole number of the patches"),
        (f"{BLOCKS}<S<64, 8>, 16, S<8, 4>>", "must be 4 x 4"),
        (f"{REFOLDED}Simt<{STRIPMINED}<S<8, 8>, 4, 2>>", "single elements"),
        (f"{REFOLDED}2DThreadTile<{STRIPMINED}<S<8, 8>, 4, 2>>", "square blocks"),
        (f"{REFOLDED}<{STRIPMINED}<S<64, 8>, 32, 8>, S<4, 8>>", "equally among whole warps"),
    ],
)
def test_refusals(spelling, rule):
    with pytest.raises(ValueError, match=rule):
        build(spelling)


@pytest.mark.spec("transform::thread::Transpose<4x4,s8>::transform", oracle="headers")
def test_transpose():
    source, expected = (PROBE["transposed<48>()"][label].astype(np.int8) for label in ("source", "result"))
    transpose, result = Transpose(48, S(4, 4), int8_t)(), np.zeros(48, np.int8)
    transpose.transform(result, source)
    assert np.array_equal(result, expected)

    threads = np.stack([source, expected])
    transpose.transform(threads, threads)
    assert np.array_equal(threads, [expected, source])


def test_transpose_refusals():
    for arguments in (24, S(4, 4), int8_t), (16, S(2, 8), int8_t), (16, S(4, 4), uint8_t):
        with pytest.raises(ValueError, match="must be"):
            Transpose(*arguments)
    transpose = Transpose(16, S(4, 4), int8_t)()
    with pytest.raises(ValueError, match="dst must have the shape"):
        transpose.transform(np.zeros(16, np.int8), np.zeros((2, 16), np.int8))
    with pytest.raises(TypeError, match="src must hold int8_t"):
        transpose.transform(np.zeros(16, np.int8), np.zeros(16, np.int32))
