"""`TileIteratorWmmaTensorOp` and its policy."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member, golden
from conformance.support.libraries import CUPY, NUMPY, on
from conformance.support.tiles import (
    ELEMENTS,
    WMMA_ELEMENTS,
    WMMA_SHAPES,
    plain,
    refusals,
    refuses,
    wmma_iterator,
)
from cutlass_py import MatrixCoord, TensorRef, arch, float32
from cutlass_py.epilogue.warp import TileIteratorWmmaTensorOp, WmmaTensorOpPolicy
from cutlass_py.gemm import GemmShape
from cutlass_py.layout import ColumnMajor, RowMajor

CASES = golden("wmma_tile_iterator")["cases"]
ITERATOR = "TileIteratorWmmaTensorOp<RowMajor>"
MOVES = "add_pointer_offset add_tile_offset operator+="
ACCESSES = "store store_with_pointer_offset load load_with_pointer_offset"
SQUARE, WARP_TILE = WMMA_SHAPES[0], GemmShape(32, 32, 16)
SMALL = wmma_iterator(WARP_TILE, SQUARE, float32)


def arguments(case):
    return GemmShape(*case["WarpShape"]), GemmShape(*case["OperatorShape"]), ELEMENTS[case["WmmaDataType"]]


def noise(shape, element, seed=0):
    return np.random.default_rng(seed).integers(1, 2000, shape).astype(element.dtype)


@each_member("WmmaTensorOpPolicy<RowMajor>", kinds="typedef constant", oracle="golden")
def test_policy(member):
    for case in CASES:
        policy = WmmaTensorOpPolicy(*arguments(case)[:2], RowMajor)
        assert plain(getattr(policy, member)) == case["Policy"][member]


@each_member(ITERATOR, kinds="typedef", without="Layout TensorCoord", oracle="golden")
def test_typedefs(member):
    for case in CASES:
        warp, shape, element = arguments(case)
        expected = case | {
            name: ELEMENTS[case[name]] for name in ("WmmaDataType", "Element", "Index", "LongIndex")
        }
        expected |= {
            "OperatorFragment": (fragment := arch.WmmaAccumulator(shape, element)),
            "Fragment": cutlass.WmmaFragmentArray(fragment, case["Fragment_kElements"]),
            "TensorRef": TensorRef.of(expected["Element"], RowMajor),
            "Policy": WmmaTensorOpPolicy(warp, shape, RowMajor),
        }
        assert plain(getattr(wmma_iterator(warp, shape, element), member)) == plain(expected[member])


@pytest.mark.spec(
    ITERATOR, members=f"TileIteratorWmmaTensorOp(ref,lane_id) {MOVES} {ACCESSES}", oracle="golden"
)
@on(NUMPY, CUPY)
@pytest.mark.parametrize("case", CASES, ids=lambda case: "{}-{}-{}".format(*arguments(case)))
def test_golden_sequence_of_calls(case, library):
    (_, shape, element), stride = arguments(case), case["stride"]
    within = np.add.outer(np.arange(shape.kM) * stride, np.arange(shape.kN))
    last = max(tile for step in case["steps"] for tile in step.get("tiles", ()))
    expected = noise(last + (shape.kM + 1) * stride, element)
    buffer = library.array(expected)
    iterator = wmma_iterator(*arguments(case))(TensorRef(buffer, RowMajor(stride)), 0)

    for seed, step in enumerate(case["steps"], 1):
        method = getattr(iterator, step["call"].replace("operator+=", "__iadd__"))
        if "tiles" not in step:
            assert method(MatrixCoord(*step["arg"]) if type(step["arg"]) is list else step["arg"]) is iterator
            continue
        places = np.add.outer(step["tiles"], within)
        values = noise(places.shape, element, seed)
        fragment = library.array(values)
        method(fragment, *([step["arg"]] if "arg" in step else []))
        if step["call"].startswith("store"):
            expected[places] = values
        np.testing.assert_array_equal(library.download(fragment), expected[places], str(step))
        np.testing.assert_array_equal(library.download(buffer), expected, str(step))


@pytest.mark.spec(
    ITERATOR, members="store load operator+= Layout TensorCoord Padding Policy", oracle="property"
)
@given(st.sampled_from(WMMA_SHAPES), st.sampled_from(WMMA_ELEMENTS), st.tuples(*[st.integers(1, 3)] * 3))
def test_warps_side_by_side_store_a_whole_matrix_and_load_it_back(shape, element, counts):
    down, across, warps = counts
    Iterator = wmma_iterator(GemmShape(down * shape.kM, across * shape.kN, 16), shape, element)
    matrix = noise((down * shape.kM, warps * across * shape.kN), element)
    fragments = matrix.reshape(down, shape.kM, warps, across, shape.kN).transpose(2, 0, 3, 1, 4)
    stride = matrix.shape[1] + Iterator.Padding.kColumn
    buffer, loaded = np.zeros((len(matrix), stride), element.dtype), Iterator.Fragment()

    for warp in range(warps):
        iterator = Iterator(TensorRef(buffer, Iterator.Layout(stride)), lane_id=warp)
        iterator += Iterator.TensorCoord(0, warp)
        for row in range(Iterator.Policy.kIterations):
            iterator.store(fragments[warp, row])
            iterator.load(loaded)
            np.testing.assert_array_equal(loaded, fragments[warp, row])
            iterator += Iterator.TensorCoord(1, 0)
    np.testing.assert_array_equal(buffer, np.pad(matrix, ((0, 0), (0, 8))))


@pytest.mark.spec(ITERATOR, members=["TileIteratorWmmaTensorOp()"], oracle="spec")
def test_a_default_iterator_is_null():
    with pytest.raises(ValueError, match="the tile is null"):
        SMALL().store(SMALL.Fragment())


@pytest.mark.spec(ITERATOR, members="TileIteratorWmmaTensorOp(ref,lane_id) add_tile_offset", oracle="numpy")
def test_an_iterator_shares_its_position_with_nothing():
    buffer = noise((48, 32), float32)
    ref = TensorRef(buffer, RowMajor(32))
    first = SMALL(ref, 0)
    second = copy.copy(first).add_tile_offset((1, 0))
    ref.add_pointer_offset(32 * 32)
    for iterator, rows in zip((first, second, SMALL(ref, 0)), np.vsplit(buffer, 3), strict=True):
        iterator.load(fragment := SMALL.Fragment())
        np.testing.assert_array_equal(np.hstack(fragment), rows)


@pytest.mark.parametrize(
    ("stride", "offset", "fragment", "error", "message"),
    [
        (40, 2, None, ValueError, "aligned to 16 bytes, but the tile starts at element 2"),
        (34, 0, None, ValueError, "has a stride of 34 float32"),
        (16, 0, None, ValueError, "the stride of 16 is shorter than a row of 32"),
        (40, 12, None, IndexError, "element 643 of the tile, which has 640"),
        (40, -4, None, IndexError, "element -4 of the tile"),
        (40, 0, np.ones((16, 32), np.float32), ValueError, r"the shape \(2, 16, 16\), not \(16, 32\)"),
        (40, 0, np.ones((2, 16, 16), np.float16), TypeError, "frag must hold float32, not half_t"),
    ],
)
def test_a_bad_store_writes_nothing(stride, offset, fragment, error, message):
    buffer, fragment = np.zeros(16 * 40, np.float32), SMALL.Fragment() + 1 if fragment is None else fragment
    with pytest.raises(error, match=message):
        SMALL((buffer, stride), 0).store_with_pointer_offset(fragment, offset)
    assert not buffer.any()


@refusals(
    (
        lambda: wmma_iterator(WARP_TILE, GemmShape(16, 8, 16), float32),
        ValueError,
        "16x16x16, 32x8x16 or 8x32x16",
    ),
    (lambda: wmma_iterator(WARP_TILE, SQUARE, cutlass.float64), ValueError, "but Element = float64"),
    (lambda: wmma_iterator(GemmShape(32, 8, 16), SQUARE, float32), ValueError, "at least one fragment wide"),
    (lambda: wmma_iterator(cutlass.Shape(16, 32, 32), SQUARE, float32), TypeError, "must be a GemmShape"),
    (lambda: WmmaTensorOpPolicy(WARP_TILE, SQUARE, ColumnMajor), ValueError, "Layout must be RowMajor"),
    (lambda: WmmaTensorOpPolicy(WARP_TILE, GemmShape(0, 8, 8), RowMajor), ValueError, "rows and columns"),
    (
        lambda: TileIteratorWmmaTensorOp(WARP_TILE, WMMA_SHAPES[1], SMALL.OperatorFragment, RowMajor),
        ValueError,
        "OperatorFragment must be the accumulator of OperatorShape",
    ),
    (lambda: SMALL((np.zeros(640, np.float32), 40), 32), ValueError, "lane_id must be from 0 to 31"),
    (lambda: SMALL((np.zeros(640), 40), 0), TypeError, "must hold float32, not float64"),
    (lambda: SMALL(TensorRef(np.zeros(640, np.float32), ColumnMajor(40)), 0), TypeError, "RowMajor"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)
