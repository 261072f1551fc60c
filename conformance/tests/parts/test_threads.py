"""One object for many threads: coordinates, pointers, accesses and races."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from cutlass_py import MatrixCoord, Pointer, TensorRef, layout
from cutlass_py.core.shared_memory import shared_array, syncthreads
from cutlass_py.core.threads import gather, scatter, thread_ids, watching

THREADS = np.arange(8)
OWN = THREADS[:, None]
components = st.lists(st.integers(-40, 40), min_size=5, max_size=5).map(np.array)


@given(components, components)
def test_a_coordinate_of_arrays_acts_as_each_thread_s_own(rows, columns):
    def results(coord):
        moved = (coord * (3, 2) - (1, 5)) / (4, -3)
        blocked = layout.ColumnMajorInterleaved(4)(64)
        ordered = coord < MatrixCoord(3, 9), coord >= MatrixCoord(3, 9)
        return *moved, *ordered, layout.RowMajor(50)(coord), blocked(coord), *coord.clamp((7, 7))

    one_by_one = [results(MatrixCoord(*each)) for each in zip(rows, columns, strict=True)]
    assert np.array_equal(np.transpose(results(MatrixCoord(rows, columns))), one_by_one)


def test_a_coordinate_does_not_share_its_arrays():
    rows = THREADS.copy()
    coord = MatrixCoord(rows, 0)
    other = copy.copy(coord)
    rows += 1
    other += (1, 1)
    assert coord == (THREADS, 0) != other
    with pytest.raises(ValueError, match="read-only"):
        coord.row()[0] = 5


def test_a_reference_may_have_a_pointer_for_each_thread():
    matrix = np.arange(80, dtype=np.float32).reshape(8, 10)
    ref = TensorRef(matrix, layout.RowMajor(10)) + MatrixCoord(THREADS, 2)
    assert np.array_equal(ref[0, 1], matrix[:, 3])
    ref[0, 0] = -1
    assert (matrix[:, 2] == -1).all()
    with pytest.raises(IndexError, match="element 82"):
        ref[1, 0]


def test_an_operator_refuses_a_pointer_for_each_thread():
    Gemm = cutlass.gemm.device.Gemm(*(cutlass.float32, layout.RowMajor) * 3)
    a, d = np.ones(64, np.float32), np.zeros(64, np.float32)
    with pytest.raises(TypeError, match="pointer for each thread"):
        Gemm()(Gemm.Arguments((2, 2, 2), (Pointer(a) + THREADS, 2), (a, 2), (d, 2), (d, 2)))


@pytest.mark.parametrize("element", [cutlass.int4b_t, cutlass.uint4b_t, cutlass.uint1b_t])
def test_sub_byte_elements_pack_from_the_low_bits_up(element):
    random = np.random.default_rng(0)
    codes, order = random.integers(2**element.bits, size=64, dtype=np.uint8), random.permutation(64)
    packed = np.full(8 * element.bits, 0xFF, np.uint8)
    values = codes.view(element.dtype)[order].reshape(8, 8)
    scatter(Pointer(packed, element=element), order.reshape(8, 8), values)
    bits = np.unpackbits(codes[:, None], axis=1, count=element.bits, bitorder="little")
    assert np.array_equal(packed, np.packbits(bits, bitorder="little"))
    assert np.array_equal(gather(Pointer(packed, element=element), order.reshape(8, 8)), values)


def test_a_masked_load_leaves_its_registers_and_may_point_anywhere():
    into = np.full((8, 2), -1)
    gather(Pointer(np.arange(8)), 2 * OWN, vector=2, mask=OWN < 4, into=into)
    assert into.ravel().tolist() == [*range(8), *[-1] * 8]


@pytest.mark.parametrize(
    ("offsets", "error", "message"),
    [
        (4 * OWN, IndexError, "thread 7 would reach element 31 of an array of 30"),
        (4 * OWN - 4, IndexError, "thread 0 would reach element -4"),
        (2 * OWN, ValueError, "misaligned address: thread 1 .* element 2"),
    ],
)
def test_a_bad_store_writes_nothing(offsets, error, message):
    memory = np.zeros(30, np.float32)
    with pytest.raises(error, match=message):
        scatter(Pointer(memory), offsets, np.ones((8, 4), np.float32), vector=4)
    assert not memory.any()


def test_threads_that_exchange_values_need_both_barriers():
    memory, values = shared_array(cutlass.int64_t, 16), OWN.astype(np.int64)
    # A view of shared memory is the same memory.
    whole, half = Pointer(memory, 8), Pointer(memory[8:])
    scatter(whole, OWN, values)
    assert np.array_equal(gather(half, OWN), values)
    with pytest.raises(RuntimeError, match=r"thread 0 loads scalar 15, which thread 7 stored.* syncthreads"):
        gather(half, 7 - OWN)
    syncthreads()
    assert np.array_equal(gather(half, 7 - OWN), 7 - values)
    with pytest.raises(RuntimeError, match="thread 0 overwrites scalar 8, which thread 7 loaded"):
        scatter(whole, OWN, values)
    syncthreads()
    scatter(whole, OWN, -values)
    assert np.array_equal(memory[8:], -THREADS)


def test_two_threads_may_store_one_place_only_if_they_agree():
    pointer = Pointer(shared_array(cutlass.int64_t, 4))
    scatter(pointer, OWN % 4, (OWN % 4).astype(np.int64))
    syncthreads()
    with pytest.raises(RuntimeError, match="threads 0 and 4 store scalar 0"):
        scatter(pointer, OWN % 4, OWN.astype(np.int64))


def test_accesses_are_listed_while_watched():
    pointer = Pointer(np.zeros(32), 4)
    with watching() as accesses:
        gather(pointer, 2 * OWN, vector=2)
    gather(pointer, OWN)
    assert [(each.starts.ravel().tolist(), each.vector) for each in accesses] == [([*range(4, 20, 2)], 2)]


@pytest.mark.parametrize("ids", [32, -1, np.arange(33), np.zeros((2, 2), int), 1.0, np.zeros(2)])
def test_bad_ids_are_refused(ids):
    with pytest.raises((TypeError, ValueError), match="lane_id must"):
        thread_ids(ids, "lane_id", 32)
