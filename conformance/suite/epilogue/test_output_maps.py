"""The output thread maps of `epilogue.threadblock`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness.host import Probe
from conformance.support.epilogue_parts import TEMPLATES, all_of, calling, each_call, type_of
from conformance.support.members import members_test
from conformance.support.printed_types import from_printed
from conformance.support.tiles import refusals, refuses
from cutlass_py import half_t, int8_t, transform
from cutlass_py.epilogue import threadblock
from cutlass_py.epilogue.threadblock import OutputTileOptimalThreadMap, OutputTileShape
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import PitchLinearShape

# Shape, Count, Threads, ElementsPerAccess and ElementSize.
OPTIMAL = [
    ("128, 8, 2, 1, 1", "1, 8, 1, 1, 8", 128, 8, 16),
    ("256, 8, 2, 1, 1", "1, 4, 1, 1, 4", 256, 16, 8),
    ("96, 8, 3, 1, 1", "1, 5, 1, 1, 5", 96, 4, 32),
    ("32, 8, 1, 1, 1", "1, 2, 1, 1, 2", 32, 8, 16),
    ("256, 8, 1, 1, 1", "1, 8, 1, 1, 8", 256, 4, 32),
    ("96, 1, 4, 3, 1", "1, 4, 2, 1, 8", 192, 1, 64),
    ("64, 4, 4, 2, 1", "1, 2, 3, 1, 6", 512, 2, 32),
    ("64, 2, 4, 3, 1", "1, 4, 2, 1, 8", 32, 4, 32),
    ("128, 16, 1, 4, 1", "1, 3, 1, 1, 3", 64, 8, 4),
]


def optimal(shape, count, threads, elements, bits):
    shapes = f"OutputTileShape<{shape}>, OutputTileShape<{count}>"
    return f"OutputTileOptimalThreadMap<{shapes}, {threads}, {elements}, {bits}>"


def spread(threads, shape, iterations, delta, count):
    shapes = ", ".join(f"OutputTileShape<{each}>" for each in (shape, iterations, delta, count))
    lines = f"transform::PitchLinearStripminedThreadMap<PitchLinearShape<64, 32>, {threads}, 4>"
    return f"OutputTileThreadMap<{lines}, {shapes}>"


BLOCKS = ["GemmShape<128, 64, 32>, GemmShape<64, 32, 32>", "GemmShape<96, 128, 32>, GemmShape<32, 128, 16>"]
MAPS = {
    "OutputTileThreadMap": [
        spread(64, "64, 8, 2, 1, 1", "1, 2, 2, 1, 1", "1, 4, 64, 1, 1", "1, 8, 1, 1, 8"),
        spread(256, "64, 2, 4, 2, 1", "1, 1, 1, 1, 1", "1, 1, 1, 1, 1", "1, 3, 5, 1, 15"),
    ],
    "InterleavedOutputTileThreadMap": [
        "InterleavedOutputTileThreadMap<PitchLinearShape<3, 2>, PitchLinearShape<5, 2>, 192, 8, 8>",
        "InterleavedOutputTileThreadMap<PitchLinearShape<1, 4>, PitchLinearShape<8, 1>, 128, 16, 4>",
    ],
}
KINDS = {
    **MAPS,
    "OutputTileShape": ["OutputTileShape<64, 2, 3, 5, 7>"],
    "OutputTileOptimalThreadMap": [optimal(*each) for each in OPTIMAL],
    "CompactedThreadMap": [f"{optimal(*each)}::CompactedThreadMap" for each in OPTIMAL],
    "DefaultThreadMapSimt": [
        f"DefaultThreadMapSimt<{BLOCKS[0]}, Lanes<8, RowMajor, 4, 4>, 2, float, 1>",
        f"DefaultThreadMapSimt<{BLOCKS[1]}, Lanes<4, RowMajor, 2, 4>, 1, half_t, 2>",
    ],
    "DefaultThreadMapTensorOp": [
        f"DefaultThreadMapTensorOp<{b}, {k}, half_t, 8>" for k, b in enumerate(BLOCKS, 1)
    ],
    "DefaultThreadMapWmmaTensorOp": [
        f"DefaultThreadMapWmmaTensorOp<{BLOCKS[0]}, GemmShape<32, 8, 16>, 2, float, 4>",
        f"DefaultThreadMapWmmaTensorOp<{BLOCKS[1]}, GemmShape<16, 16, 16>, 1, int8_t, 16>",
    ],
    "DefaultInterleavedThreadMapTensorOp": [
        f"DefaultInterleavedThreadMapTensorOp<{BLOCKS[0]}, 1, int8_t, 8, 32>",
        f"DefaultInterleavedThreadMapTensorOp<{BLOCKS[1]}, 1, int4b_t, 16, 64>",
    ],
    **{
        f"DefaultThreadMapVoltaTensorOp<{label}>": [
            f"DefaultThreadMapVoltaTensorOp<{b}, {k}, half_t, 4, {element}>" for k, b in enumerate(BLOCKS, 1)
        ]
        for label, element in (("f16", "half_t"), ("f32", "float"))
    },
}
# 4.2 aims at twice as many bytes of a row as 2.0, so with elements twice as wide it gives 2.0's map.
DOUBLED = [optimal(*each[:4], 2 * each[4]) for each in OPTIMAL]
FIRSTS = calling("offsets", MAPS)
AS_IN_2_0 = {
    entity: [
        f"offsets<{kind}{nested}>(); MEMBERS(TYPEDEF(Iterations) TYPEDEF(Delta), {kind}{nested})"
        for kind in DOUBLED
    ]
    for entity, nested in (("OutputTileOptimalThreadMap", ""), ("CompactedThreadMap", "::CompactedThreadMap"))
}
RENAMED = {
    "InterleavedOutputTileThreadMap": [
        f"MEMBERS(TYPEDEF(Iterations), {kind})" for kind in MAPS["InterleavedOutputTileThreadMap"]
    ]
}
PROBE = Probe("epilogue_maps", all_of(FIRSTS, AS_IN_2_0, RENAMED), header="epilogue_block")

test_typedefs_and_constants = members_test(
    "epilogue_maps_members", KINDS, header="epilogue_block", templates=TEMPLATES
)


def assert_first_accesses(Map, emitted):
    expected = emitted["first"].reshape(-1, 2)
    np.testing.assert_array_equal(np.stack([*Map.initial_offset(np.arange(Map.kThreads))], 1), expected)
    assert Map.initial_offset(Map.kThreads - 3) == tuple(expected[-3])


@each_call(FIRSTS, "initial_offset")
def test_first_access(call):
    assert_first_accesses(type_of(PROBE[call]), PROBE[call])


@pytest.mark.spec("OutputTileOptimalThreadMap::CompactedThreadMap", oracle="headers")
@each_call(AS_IN_2_0, "Iterations Delta initial_offset")
def test_optimal_map(call):
    def halved(*arguments):
        return OutputTileOptimalThreadMap(*arguments[:4], arguments[4] // 2)

    emitted = PROBE[call]
    Map = from_printed(emitted[""][0], {"epilogue::threadblock::OutputTileOptimalThreadMap": halved})
    assert [Map.Iterations, Map.Delta] == [from_printed(emitted[name][0]) for name in ("Iterations", "Delta")]
    assert_first_accesses(Map, emitted)


@each_call(RENAMED, "MmaCount")
def test_mma_count_is_what_later_versions_call_iterations(call):
    assert type_of(PROBE[call]).MmaCount == from_printed(PROBE[call]["Iterations"][0])


def elements_of(Map):
    """The row and column of every element of every access."""
    first, delta, counts = Map.initial_offset(np.arange(Map.kThreads)), Map.Delta, Map.Iterations
    thread, cluster, group, row, column, element = np.indices(
        (Map.kThreads, counts.kCluster, counts.kGroup, counts.kRow, counts.kColumn, Map.kElementsPerAccess)
    ).reshape(6, -1)
    rows = first.row()[thread] + cluster * delta.kCluster + group * delta.kGroup + row * delta.kRow
    return rows, first.column()[thread] + column * delta.kColumn + element


@pytest.mark.spec(
    "OutputTileOptimalThreadMap", "CompactedThreadMap", members="initial_offset", oracle="property"
)
@given(
    st.tuples(*map(st.sampled_from, ([32, 64, 96, 128, 256], [1, 2, 4, 8, 12, 16], [1, 2, 3, 4], [1, 2, 3]))),
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([1, 2, 4, 8]),
    st.sampled_from([4, 8, 16, 32, 64]),
)
def test_a_map_that_is_accepted_covers_its_rows_once(shape, count, elements, bits):
    width, height, groups, clusters = shape
    for warps in 1, 2, 3, 4, 6, 8:
        try:
            Map = OutputTileOptimalThreadMap(
                OutputTileShape(*shape, 1), OutputTileShape(1, *count, 1, 1), 32 * warps, elements, bits
            )
        except ValueError:
            continue
        (rows, columns), (compact_rows, compact_columns) = map(elements_of, (Map, Map.CompactedThreadMap))
        assert columns.max() < width and (columns == compact_columns).all()
        assert (np.sort(compact_rows * width + columns) == np.arange(np.prod(shape))).all()
        tile = np.arange(clusters * count[1] * groups * count[0] * height)
        first_iteration = tile.reshape(clusters, count[1], groups, count[0], height)[:, 0, :, 0].ravel()
        assert (rows == first_iteration[compact_rows]).all()


def tensor_op(block, warp, partitions=1, elements=8):
    return threadblock.DefaultThreadMapTensorOp(
        GemmShape(*block), GemmShape(*warp), partitions, half_t, elements
    )


def of_shape(*shape, threads, elements=4, bits=32):
    count = OutputTileShape(1, 2, 2, 1, 4)
    return OutputTileOptimalThreadMap(OutputTileShape(*shape, 1), count, threads, elements, bits)


def interleaved(partitions, elements, width):
    tiles = GemmShape(64, 64, 64), GemmShape(32, 32, 64)
    return threadblock.DefaultInterleavedThreadMapTensorOp(*tiles, partitions, int8_t, elements, width)


def with_delta(rows):
    lines = transform.PitchLinearStripminedThreadMap(PitchLinearShape(64, 8), 64, 4)
    shapes = (64, 8, 1, 1, 1), (1, 2, 1, 1, 1), (1, rows, 1, 1, 1), (1, 8, 1, 1, 8)
    return threadblock.OutputTileThreadMap(lines, *(OutputTileShape(*each) for each in shapes))


TWO_BY_TWO = PitchLinearShape(2, 2)


@refusals(
    (lambda: tensor_op((64, 96), (32, 48)), ValueError, "that a warp writes at once, but columns = 96"),
    (lambda: tensor_op((64, 48), (64, 48), elements=4), ValueError, "lanes must form whole rows"),
    (lambda: tensor_op((64, 16), (64, 16)), ValueError, "lanes must form whole rows"),
    (lambda: tensor_op((64, 192), (64, 64)), ValueError, "rows must divide evenly among its warps"),
    (lambda: tensor_op((64, 256), (64, 32), 2), ValueError, "but rows = 8, warps = 16"),
    (lambda: tensor_op((64, 96), (64, 64)), ValueError, "a whole number of warps' tiles down and across"),
    (lambda: tensor_op((24, 64), (12, 64)), ValueError, "must be a multiple of 8 high"),
    (lambda: tensor_op((64, 64), (64, 64), 0), ValueError, "PartitionsK must be at least 1"),
    (lambda: of_shape(64, 8, 4, 1, threads=96), ValueError, "the groups must divide evenly"),
    (lambda: of_shape(64, 8, 1, 2, threads=96), ValueError, "the clusters must divide evenly"),
    (lambda: of_shape(64, 8, 2, 4, threads=64), ValueError, "more clusters than there are warps"),
    (lambda: of_shape(64, 8, 1, 1, threads=48), ValueError, "a whole number of warps"),
    (lambda: of_shape(64, 0, 1, 1, threads=32), ValueError, "the numbers of Shape must be positive"),
    (lambda: of_shape(64, 8, 1, 1, threads=32, elements=1, bits=4), ValueError, "from 1 to 128 bytes"),
    (lambda: of_shape(64, 8, 1, 1, threads=32).initial_offset(32), ValueError, "must be from 0 to 31"),
    (lambda: with_delta(2), ValueError, "must cover Shape exactly once"),
    (lambda: interleaved(2, 8, 32), ValueError, "needs PartitionsK of 1"),
    (lambda: interleaved(1, 16, 32), ValueError, "four accesses wide"),
    (lambda: interleaved(1, 16, 64), ValueError, "and divide the warp's tile"),
    (
        lambda: threadblock.InterleavedOutputTileThreadMap(TWO_BY_TWO, TWO_BY_TWO, 64, 8, 8),
        ValueError,
        "exactly the warps of WarpCount",
    ),
)
def test_a_map_that_would_miss_elements_is_refused(make, error, message):
    refuses(make, error, message)
