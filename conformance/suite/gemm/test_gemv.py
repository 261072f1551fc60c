"""A block's product of a row and a matrix, and the defaults that choose its parts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.spelling import to_cpp
from cutlass_py import float32, float64, half_t, int8_t, int32_t
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.kernel import DefaultGemv
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor

LAYOUTS = {"T": RowMajor, "N": ColumnMajor, "n": ColumnMajorInterleaved(2)}


def gemv(block, thread, order, factor=float32, output=float32, *accumulator):
    a, b, c = (LAYOUTS[each] for each in order)
    return DefaultGemv(GemmShape(*block), GemmShape(*thread), factor, a, factor, b, output, c, *accumulator)


# Each comes with N, K and the block's first column.
CASES = [
    (gemv((1, 16, 4), (1, 4, 4), "TTT"), 24, 12, 16),
    (gemv((1, 12, 8), (1, 3, 8), "TNN", int8_t, int32_t), 20, 24, 12),
    (gemv((1, 8, 6), (1, 2, 2), "NTT", half_t, half_t, float32), 8, 15, 0),
    (gemv((1, 5, 4), (1, 1, 1), "NNT", half_t, half_t), 13, 3, 10),
]
CALLS = [f"multiplied<{to_cpp(kind)}>{(*sizes,)}" for kind, *sizes in CASES]
PROBE = Probe("gemv", CALLS)
SPELT = [to_cpp(kind) for kind, *_ in CASES]
SMALL = CASES[0][0]

test_typedefs = members_test(
    "gemv_members",
    {
        "gemm::kernel::DefaultGemv": SPELT,
        "gemm::threadblock::DefaultGemvCore": [f"{each}::Core" for each in SPELT],
        "gemm::threadblock::Gemv": [f"{each}::ThreadBlockGemv" for each in SPELT],
    },
    header="gemv",
)


def iterators(kind, a, b, n, k, column, threads):
    return (
        kind.IteratorA(kind.LayoutA.packed((1, k)), a, (1, k), 0),
        kind.IteratorB(kind.LayoutB.packed((k, n)), b, (k, n), threads, (0, column)),
    )


@pytest.mark.spec(
    "gemm::threadblock::Gemv", members="Gemv operator()", oracle="headers", deviation="gemv-overruns"
)
@pytest.mark.parametrize("index", range(len(CASES)))
def test_each_thread_gets_the_headers_sums_from_arrays_with_no_room_after_them(index):
    (kind, n, k, column), emitted = CASES[index], PROBE[CALLS[index]]
    a, b = (emitted[name].astype(kind.ElementA.dtype) for name in "ab")
    threads = np.arange(kind.Core.kThreadsPerN)
    before, after = (
        emitted[name].astype(kind.ElementAccumulator.dtype).reshape(threads.size, -1)
        for name in ("before", "after")
    )
    for ids in (threads, 1):
        sums = before[ids].copy()
        kind.ThreadBlockGemv()((1, n, k), sums, *iterators(kind, a, b, n, k, column, ids), sums)
        np.testing.assert_array_equal(sums, after[ids])


@pytest.mark.spec("gemm::threadblock::Gemv::operator()", oracle="numpy", deviation="gemv-source")
@given(st.data(), st.text("TN", min_size=3, max_size=3), st.sampled_from([1, 2, 4]), st.sampled_from([1, 2]))
def test_the_blocks_add_the_product_to_the_source(data, order, access, columns):
    threads, depth, n, k = (data.draw(st.integers(1, most)) for most in (5, 5, 9, 7))
    n, k, depth = n * columns, k * access, depth if access == 1 else access
    kind = gemv((1, threads * columns, depth), (1, columns, access), order, float32, float64)
    random, ids = np.random.default_rng(0), np.arange(threads)
    a, b = (random.integers(-9, 9, shape).astype(np.float32) for shape in [k, (k, n)])
    c, d = random.normal(size=n).round(), np.zeros(n)
    for column in range(0, n, threads * columns):
        source, sums = kind.FragmentCD(threads=threads), np.full((threads, columns), np.nan)
        tile_c, tile_d = (
            kind.IteratorCD(kind.LayoutCD.packed((1, n)), x, (1, n), ids, (0, column)) for x in (c, d)
        )
        tile_c.load(source)
        readers = iterators(kind, a, b if order[1] == "T" else b.T.copy(), n, k, column, ids)
        for _ in range(2):  # The iterators are passed by value.
            kind.ThreadBlockGemv()((1, n, k), sums, *readers, source)
        tile_d.store(sums)
    np.testing.assert_array_equal(d, a @ b + c)


@pytest.mark.parametrize(
    ("k", "rows", "error", "message"),
    [
        (3, 4, ValueError, "K must be a multiple"),
        (8, 3, ValueError, "accum must have the shape"),
        (12, 4, IndexError, "would reach"),
    ],
)
def test_a_bad_call_writes_nothing(k, rows, error, message):
    readers = iterators(SMALL, np.ones(8, "f4"), np.ones(8 * 16, "f4"), 16, k, 0, np.arange(4))
    sums = np.zeros((rows, 4), "f4")
    with pytest.raises(error, match=message):
        SMALL.ThreadBlockGemv()((1, 16, k), sums, *readers, sums + 1)
    assert not sums.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((2, 8, 4), (1, 4, 4), "TTT"), "M must be 1"),
        (((1, 8, 6), (1, 4, 3), "TTT"), "must be 1, 2, 4, 8, 16 or 32"),
        (((1, 10, 4), (1, 4, 4), "TTT"), "whole number of ThreadShapes"),
        (((1, 8, 4), (1, 4, 4), "TnT"), "LayoutB must be RowMajor or ColumnMajor"),
        (((1, 8, 8), (1, 4, 4), "TTT"), "must be one access"),  # In C++ the two accesses to A overlap.
    ],
)
def test_a_gemv_that_would_be_wrong_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gemv(*arguments)
