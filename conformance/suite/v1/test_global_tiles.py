"""The traits of tiles in global memory, and the iterator over C and D."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness import each_member
from conformance.support.tiles import (
    EPILOGUE_CASES,
    WARP,
    golden_offsets,
    instantiate,
    plain,
    refusals,
    refuses,
    thread_offsets,
)
from cutlass_py import GemmOperand, Shape, float32, gemm, int16_t, layout
from cutlass_py.v1 import MatrixLayout

ROWS = [case[name] for case in EPILOGUE_CASES for name in ("GlobalLoadTileTraits", "GlobalStoreTileTraits")]


def dense_traits(tile, threads, access=1, operand=GemmOperand.kA, order=MatrixLayout.kColumnMajor):
    return gemm.GemmGlobalTileTraits(operand, order, float32, tile, threads, access)


def oracle_of(_, member):
    return "golden" if member in ROWS[0] else "spec"


def base_of(row):
    """The base class of a golden row's traits."""
    arguments = {"kOperand": GemmOperand.kC, "kLayout": MatrixLayout.kColumnMajor} | row["params"]
    del arguments["kStrideH_"]
    return instantiate(gemm.GemmGlobalTileTraits, arguments)


def iterator_type(warps=2, columns=2, rows=64, stride=4, access=1, **options):
    tile, threads = Shape(1, warps * columns, rows), Shape(1, warps, WARP)
    return gemm.GemmGlobalIteratorCd(
        gemm.GemmGlobalTileCdTraits(float32, tile, threads, stride, access, **options)
    )


def iterator_over(matrix, Iterator, m, n, ld, block=(0, 0, 0)):
    params = Iterator.Params()
    assert params.initialize(matrix, ld, n, 0, 0) == 0
    return Iterator(params, (0, n, m), block)


@each_member("GemmGlobalTileCdTraits", kinds="typedef constant", oracle=oracle_of)
def test_members_for_c_and_d(member):
    for row in ROWS:
        traits = instantiate(gemm.GemmGlobalTileCdTraits, row["params"])
        assert plain(getattr(traits, member)) == (row | {"Base": base_of(row)})[member]


@each_member(
    "GemmGlobalTileTraits", kinds="typedef constant", without="Delta MultiplicandTraits", oracle=oracle_of
)
def test_members_that_c_and_d_inherit(member):
    for row in ROWS:
        scalar = row["params"]["Scalar_"]
        expected = row | {"Scalar": scalar.removesuffix(" const"), "Pointer": scalar + "*"}
        for traits in base_of(row), instantiate(gemm.GemmGlobalTileCdTraits, row["params"]):
            assert plain(getattr(traits, member)) == expected[member]


@pytest.mark.spec("GemmGlobalTileCdTraits", members="ThreadOffset", oracle="golden")
@pytest.mark.spec("GemmGlobalTileCdTraits::ThreadOffset::operator()", oracle="golden")
def test_every_threads_offset():
    for row in ROWS:
        traits, expected = instantiate(gemm.GemmGlobalTileCdTraits, row["params"]), golden_offsets(row)
        np.testing.assert_array_equal(thread_offsets(traits, len(expected)), expected, str(traits))


@pytest.mark.spec("GemmGlobalTileTraits", members="ThreadOffset Threads Iterations Delta", oracle="property")
@pytest.mark.spec("GemmGlobalTileTraits::ThreadOffset::operator()", oracle="property")
@given(st.integers(1, 4), st.sampled_from([1, 2, 4]), st.sampled_from([4, 8, 32, 64, 96]), st.integers(1, 3))
def test_threads_cover_a_tile_exactly_once_and_in_order(warps, access, accesses, repeats):
    lines, width = repeats * warps * max(1, WARP // accesses), accesses * access
    traits = dense_traits(Shape(1, lines, width), Shape(1, warps, WARP), access)
    starts = thread_offsets(traits, warps * WARP)
    assert not starts[:, [0, 3]].any()

    h, w, c = np.indices((traits.Iterations.kH, traits.Iterations.kW, access)).reshape(3, -1)
    line, along = starts[:, 1:2] + h * traits.Delta.kH, starts[:, 2:3] + w * traits.Delta.kW + c
    covered = np.ravel_multi_index((line, along), (lines, width))
    np.testing.assert_array_equal(np.sort(covered, axis=None), np.arange(lines * width))
    assert (np.diff(covered[:, 0].reshape(warps, WARP)) == access).all(), "a warp's access is not coalesced"


@pytest.mark.spec("GemmGlobalTileTraits::MultiplicandTraits", oracle="numpy")
@pytest.mark.parametrize("order", MatrixLayout)
@pytest.mark.parametrize("operand", [GemmOperand.kA, GemmOperand.kB])
def test_whether_k_is_strided(operand, order):
    k, n, m = 8, 64, 128
    sides, k_axis = ((m, k), 1) if operand is GemmOperand.kA else ((k, n), 0)
    matrix = np.empty(sides, np.uint8, "C" if order is MatrixLayout.kRowMajor else "F")
    traits = dense_traits(Shape(k, n, m), Shape(1, 8, WARP), 1, operand, order).MultiplicandTraits
    assert traits.kKstrided == (matrix.strides[k_axis] != 1)
    assert plain(traits.Shape) == [1, *(sides if matrix.flags.c_contiguous else sides[::-1]), 1]


@pytest.mark.spec(
    "GemmGlobalIteratorCd::load_post_increment", "GemmGlobalIteratorCd::store_post_increment", oracle="numpy"
)
@given(st.tuples(*[st.integers(1, 3)] * 4), st.integers(1, 150), st.integers(1, 40), st.data())
def test_passes_copy_the_part_of_a_tile_that_is_inside_the_matrix(sizes, m, n, data):
    warps, columns, runs, stride = sizes
    Iterator = iterator_type(warps, columns, runs * WARP, stride)
    row, column = data.draw(st.integers(0, m)), data.draw(st.integers(0, n))
    source = np.arange(1, n * (m + 3) + 1, dtype=np.float32).reshape(n, m + 3)
    target, expected = np.zeros((2, n, m + 1), np.float32)
    window = np.s_[column : column + warps * columns * stride, row : min(m, row + runs * WARP)]
    expected[window] = source[window]

    reader, writer = (
        iterator_over(x, Iterator, m, n, x.shape[1], (0, column, row)) for x in (source, target)
    )
    fragments = np.full((stride, warps * WARP, columns * runs), np.nan, np.float32)
    for fragment in fragments:
        reader.load_post_increment(fragment)
        writer.store_post_increment(fragment)
    np.testing.assert_array_equal(target, expected)
    assert np.count_nonzero(fragments) == source[window].size


def store(matrix, Iterator=None, **options):
    Iterator = Iterator or iterator_type()
    iterator = iterator_over(matrix, Iterator, **{"m": 64, "n": 16, "ld": 64} | options)
    iterator.store_post_increment(Iterator.Fragment(2 * WARP))


MATRIX = np.zeros(64 * 16, np.float32)


@refusals(
    (lambda: dense_traits(Shape(1, 8, 30), Shape(1, 8, 32), 4), ValueError, "but kW = 30, kAccessSize = 4"),
    (
        lambda: dense_traits(Shape(1, 8, 32), Shape(1, 0, 32)),
        ValueError,
        "extent of Threads must be positive",
    ),
    (lambda: dense_traits(Shape(), Shape(), order=layout.RowMajor), TypeError, "must be a MatrixLayout"),
    (lambda: base_of(ROWS[0]).MultiplicandTraits.kKstrided, ValueError, "kA or kB, but kOperand = kC"),
    (lambda: iterator_type(stride=0), ValueError, "kStrideH must be at least 1"),
    (lambda: iterator_type(access=2), ValueError, "C and D move one scalar at a time"),
    (lambda: iterator_type(columns=1, rows=16), ValueError, "the tile must hold an access for every thread"),
    (lambda: gemm.GemmGlobalIteratorCd(iterator_type().Traits, int16_t), ValueError, "int32_t or int64_t"),
    (lambda: gemm.GemmGlobalIteratorCd(base_of(ROWS[0])), TypeError, "must be a GemmGlobalTileCdTraits"),
    (lambda: store(None), ValueError, "D is null"),
    (lambda: store(MATRIX[:100]), IndexError, "element 831 of D, which has 100"),
    (lambda: store(MATRIX, iterator_type(const=True)), ValueError, "C is read-only"),
    (lambda: store(MATRIX, block=(0, -1, 0)), ValueError, "block must not be negative"),
    (lambda: store(MATRIX, ld=2**30), ValueError, "which the Index type int32_t cannot hold"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)


def test_params_that_point_to_a_narrower_type_are_refused():
    params = iterator_type().Params()
    params.initialize(MATRIX, 64, 16, 0, 0)
    wide = gemm.GemmGlobalTileCdTraits(np.float64, Shape(1, 4, 64), Shape(1, 2, WARP), 4, 1)
    with pytest.raises(TypeError, match="D must hold float64, not float32"):
        gemm.GemmGlobalIteratorCd(wide)(params, (0, 16, 64), (0, 0, 0))
