"""The tile iterators with a user's own parts, some of the threads, copies and barriers."""

import copy
import pickle

import numpy as np
import pytest

from cutlass_py import (
    AlignedBuffer,
    Coord,
    MatrixCoord,
    MatrixShape,
    half_t,
    int32_t,
    int64_t,
    layout,
    syncthreads,
)
from cutlass_py.core.threads import watching
from cutlass_py.layout import PitchLinear, PitchLinearCoord, PitchLinearShape, RowMajor
from cutlass_py.transform import PitchLinearStripminedThreadMap as Stripmined
from cutlass_py.transform.threadblock import (
    PredicatedTileIterator,
    RegularTileIterator,
)

from .tiles import LINES, MAP, THREADS, Global, Rotated, Shared, counting, dealt, loaded


class Backwards:
    """A thread map that shares no code with ours, and takes one id at a time."""

    kThreads, kElementsPerAccess = 8, 4
    Iterations, Delta = PitchLinearShape(4, 1), PitchLinearShape(4, 1)

    @staticmethod
    def initial_offset(thread_id):
        return PitchLinearCoord(0, 0 if thread_id == 0 else 8 - thread_id)


class Unrelated:
    """The same offsets, from a class that has only the documented members."""

    kRank, kStrideRank, Index, LongIndex, TensorCoord, Stride = (
        2,
        1,
        int32_t,
        int64_t,
        MatrixCoord,
        Coord.of(1),
    )

    def __init__(self, ldm=0):
        self.ldm = ldm

    @classmethod
    def packed(cls, extent):
        return cls(extent[1])

    def __call__(self, coord):
        return coord.row() * self.ldm + (coord.column() + 4 * coord.row()) % self.ldm

    def stride(self):
        return Coord(self.ldm)


@pytest.mark.parametrize("Layout", [Rotated, Unrelated])
def test_a_users_own_map_and_layout(Layout):
    tensor, memory = counting(8, 16), np.zeros((16, 16), np.int32)
    reader = PredicatedTileIterator(MatrixShape(8, 16), int32_t, RowMajor, 0, Backwards)
    frag = loaded(reader(16, tensor, (8, 16), THREADS))
    assert np.array_equal(frag, tensor[-THREADS])
    writer = RegularTileIterator(MatrixShape(8, 16), int32_t, Layout, 0, Backwards)
    ref = writer.TensorRef(memory, Layout(16))
    writer(ref, THREADS).increment().store(frag)
    assert np.array_equal(memory[8:], [np.roll(line, 4 * row) for row, line in enumerate(tensor)])
    assert (ref.stride(0), ref[MatrixCoord(9, 2)]) == (16, tensor[1, 2])


class Mine(layout.RowMajorTensorOpMultiplicandCrosswise(32, 16)):
    pass


def test_a_subclass_of_a_swizzle_steps_as_its_base_does():
    kind, memory = RegularTileIterator(MatrixShape(8, 16), int32_t, Mine, 0, MAP), counting(8, 32)
    iterator = kind((memory, Mine(32)), THREADS)
    assert np.array_equal(loaded(iterator, (0, 1)), loaded(iterator.increment()))


def test_one_thread_or_some_act_as_they_do_in_the_block():
    tensor = counting(11, 16)
    for make in (lambda ids: Global(16, tensor, (12, 11), ids), lambda ids: Shared((tensor, 16), ids)):
        whole = loaded(make(THREADS))
        for ids in (5, np.array([6, 1, 3])):
            frag = np.zeros_like(whole[ids])
            make(ids).load(frag)
            assert np.array_equal(frag, whole[ids])


def test_each_thread_may_have_offsets_of_its_own():
    tensor, tiles = counting(16, 16), THREADS % 2
    expected = np.where(tiles[:, None], dealt(tensor[8:]), dealt(tensor[:8]))
    assert np.array_equal(loaded(Shared((tensor, 16), THREADS), (0, tiles)), expected)
    assert np.array_equal(loaded(Global(16, tensor, (16, 16), THREADS, (0, 8 * tiles))), expected)
    with pytest.raises(ValueError, match="one integer or one a thread"):
        Shared((tensor, 16), THREADS).add_pointer_offset(np.arange(3))


def test_one_mask_may_serve_all_threads():
    iterator = Global(16, counting(8, 16), (16, 8), THREADS)
    iterator.set_mask(Global.Mask([0b0100]))
    assert np.array_equal(loaded(iterator), dealt(counting(8, 16)) * (np.arange(16) // 4 == 2))


@pytest.mark.parametrize("duplicate", [copy.copy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_is_independent(duplicate):
    tensor = counting(24, 16)
    for iterator in (Global(16, tensor, (16, 24), THREADS), Shared((tensor, 16), THREADS)):
        other = duplicate(iterator)
        other.increment().add_pointer_offset(np.full(8, 128))
        assert np.array_equal(loaded(other), dealt(tensor[16:]))
        assert np.array_equal(loaded(iterator), dealt(tensor[:8]))


def test_accesses_are_as_wide_as_on_a_gpu():
    tile, memory = PitchLinearShape(32, 32), np.zeros(1024, np.float16)
    thread_map, volta = Stripmined(tile, 8, 8), layout.VoltaTensorOpMultiplicandCrosswise(16, 32)
    with watching() as accesses:
        loaded(
            PredicatedTileIterator(tile, half_t, PitchLinear, 1, thread_map, 2)(32, memory, (32, 32), THREADS)
        )
        for Layout, alignment in ((PitchLinear, None), (PitchLinear, 4), (volta, None)):
            loaded(RegularTileIterator(tile, half_t, Layout, 1, thread_map, alignment)((memory, 32), THREADS))
    assert [access.vector for access in accesses] == [2, 8, 2, 4]


def test_a_missing_barrier_is_noticed():
    ref = AlignedBuffer(int32_t, 128)().data(), 16
    reader = RegularTileIterator(LINES, int32_t, PitchLinear, 1, Backwards)(ref, THREADS)
    Shared(ref, THREADS).store(dealt(counting(8, 16)))
    with pytest.raises(RuntimeError, match="thread 0 loads scalar 4, which thread 1 stored"):
        loaded(reader)
    syncthreads()
    assert np.array_equal(loaded(reader), counting(8, 16)[-THREADS])
