"""Fragments, a thread's matrix, and buffers in shared memory."""

import copy
import pickle

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import AlignedArray, AlignedBuffer, Array, Coord, float32, half_t, int4b_t, sizeof_bits
from cutlass_py.core.threads import gather, scatter
from cutlass_py.layout import ColumnMajor, ColumnMajorInterleaved, RowMajor
from cutlass_py.thread import Matrix

FRAGMENTS = {
    "fragment<float, 5>()": ("Array<whole>", Array(float32, 5)),
    "fragment<half_t, 6>()": ("Array<subbyte>", Array(half_t, 6)),
    "fragment<int4b_t, 12>()": ("Array<subbyte>", Array(int4b_t, 12)),
}
BUFFERS = {
    "buffer<half_t, 9, 16>()": AlignedBuffer(half_t, 9),
    "buffer<int4b_t, 11, 4>()": AlignedBuffer(int4b_t, 11, 4),
    "buffer<double, 3, 256>()": AlignedBuffer(cutlass.float64, 3, 256),
}
PROBE = Probe("arrays", [*FRAGMENTS, *BUFFERS], header="containers")

test_members = members_test(
    "array_members",
    {
        "Array<whole>": ["Array<float, 5>", "Array<double, 1>", "Array<half_t, 3, true>"],
        "Array<subbyte>": [
            f"Array<{element}, {count}>"
            for element in ("half_t", "int8_t", "int4b_t", "uint1b_t")
            for count in (3, 6, 8, 12, 48)
        ],
        "sizeof_bits<Array>": [
            f"sizeof_bits<Array<{each}>>" for each in ("float, 3", "half_t, 5", "int4b_t, 3", "uint1b_t, 24")
        ],
        "sizeof_bits": [
            f"sizeof_bits<{each}>"
            for each in ("half_t", "double", "AlignedArray<half_t, 8>", "AlignedArray<float, 3, 16>")
        ],
        "sizeof_bits<bin1_t>": ["sizeof_bits<bin1_t>"],
        "sizeof_bits<b1>": ["sizeof_bits<uint1b_t>"],
        "sizeof_bits<s4>": ["sizeof_bits<int4b_t>"],
        "sizeof_bits<u4>": ["sizeof_bits<uint4b_t>"],
        "AlignedBuffer": ["AlignedBuffer<float, 7>", "AlignedBuffer<int4b_t, 11, 128>"],
    },
    header="containers",
    # A packed array's proxies stand for its elements.
    templates={f"Array::{proxy}": lambda: int4b_t for proxy in ("reference", "const_reference")},
)


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(
            call,
            marks=pytest.mark.spec(
                entity, members="Array operator[] at front back empty max_size fill clear", oracle="headers"
            ),
        )
        for call, (entity, _) in FRAGMENTS.items()
    ],
)
def test_fragment_acts_as_nvidias(call):
    expected, Fragment = {label: values.tolist() for label, values in PROBE[call].items()}, FRAGMENTS[call][1]
    fragment = Fragment()
    assert fragment.tolist() == expected["clear"]
    for i in range(Fragment.kElements):
        fragment[i] = i * 3 % 7 + 1
    assert [float(fragment[i]) for i in range(Fragment.kElements)] == expected["written"]
    assert [float(fragment.at(2))] == expected["at"]
    for query in ("front", "back", "empty", "max_size"):
        assert [float(getattr(fragment, query)())] == expected[query]
    other = Fragment(fragment)
    fragment.fill(5)
    assert (fragment.tolist(), other.tolist()) == (expected["fill"], expected["copy"])
    fragment.clear()
    assert fragment.tolist() == expected["clear"]


@pytest.mark.spec("Array<subbyte>::fill", oracle="property", deviation="packed-array-fill")
def test_halves_are_filled():
    fragment = Array(half_t, 4)()
    fragment.fill(3)
    assert fragment.tolist() == [3] * 4


@pytest.mark.spec(
    "Array<subbyte>::kStorageElements",
    "sizeof_bits<Array>::value",
    oracle="property",
    deviation="packed-array-storage",
)
def test_storage_just_holds_every_element():
    for count in range(1, 20):
        kind = Array(int4b_t, count)
        assert kind.kStorageElements * kind.Storage.bits == sizeof_bits(kind).value == 4 * (count + count % 2)


def test_fragments_of_many_threads_have_a_leading_axis():
    Fragment = Array(float32, 3)
    fragments = Fragment([1, 2, 3], threads=2)
    fragments[1] *= 2
    first = fragments.front()
    assert (fragments.back().tolist(), fragments.max_size()) == ([3, 6], 3)
    fragments.clear()
    assert first.tolist() == [1, 2]
    assert isinstance(fragments, Fragment)
    assert not isinstance(fragments[:, :2], Fragment)


def test_fragment_is_still_a_numpy_array():
    fragment = Array(half_t, 2)()
    assert (repr(fragment), fragment.size) == (repr(np.zeros(2, np.float16)), 2)
    assert (type(fragment.sum()), type(fragment + 1)) == (np.float16, np.ndarray)
    assert pickle.loads(pickle.dumps(fragment)).back() == copy.copy(fragment).front() == 0


def test_class_can_derive_from_a_fragment():
    class Pair(Array(float32, 2)):
        def total(self):
            return self.front() + self.back()

    assert (Pair.kElements, Pair().total(), Pair([1, 2], threads=3).total().tolist()) == (2, 0, [3] * 3)


@pytest.mark.spec("AlignedBuffer", members="data raw_data empty size max_size", oracle="headers")
@pytest.mark.parametrize("call", BUFFERS)
def test_buffer_packs_its_elements_as_nvidias(call):
    expected, Buffer = PROBE[call], BUFFERS[call]
    buffer = Buffer()
    for i in range(Buffer.kCount):
        buffer.data()[i] = i % 7
    assert [buffer.raw_data()[i] for i in range(Buffer.kBytes)] == expected["bytes"].tolist()
    assert buffer.data().address % expected["alignment"][0] == 0
    for query in ("empty", "size", "max_size"):
        assert getattr(buffer, query)() == expected[query][0]
    with pytest.raises(IndexError):
        buffer.raw_data()[Buffer.kBytes]


@pytest.mark.parametrize("alignment", [16, 1024])
def test_buffer_notices_a_missing_barrier(alignment):
    pointer, places = AlignedBuffer(float32, 4, alignment)().data(), np.arange(4)[:, None]
    scatter(pointer, places, places.astype(np.float32))
    with pytest.raises(RuntimeError, match="hazard"):
        gather(pointer, 3 - places)
    cutlass.syncthreads()
    assert gather(pointer, 3 - places).ravel().tolist() == [3, 2, 1, 0]


@pytest.mark.spec(
    "thread::Matrix",
    members="Base Element kRows kColumns Layout Reference kRank Index LongIndex TensorCoord Stride "
    "TensorRef ConstTensorRef TensorView ConstTensorView Diagonal",
    oracle="spec",
)
def test_matrix_members_are_as_declared():
    kind = Matrix(half_t, 5, 3, ColumnMajor)
    assert (kind.Base, kind.Diagonal) == (Array(half_t, 15), Array(half_t, 3))
    assert (kind.Element, kind.Reference, kind.Layout) == (half_t, half_t, ColumnMajor)
    assert (kind.kRows, kind.kColumns, kind.kRank) == (5, 3, 2)
    assert (kind.Index, kind.LongIndex) == (cutlass.int32_t, cutlass.int64_t)
    assert (kind.TensorCoord, kind.Stride) == (cutlass.MatrixCoord, Coord.of(1))
    for template in (cutlass.TensorRef, cutlass.TensorView):
        assert getattr(kind, template.__name__) == template.of(half_t, ColumnMajor)
        assert getattr(kind, f"Const{template.__name__}") == template.of(half_t, ColumnMajor, const=True)


@pytest.mark.spec(
    "thread::Matrix",
    members="Matrix extent layout ref const_ref view const_view at capacity",
    oracle="numpy",
    deviation="thread-matrix",
)
@pytest.mark.parametrize(("Layout", "order"), [(RowMajor, "C"), (ColumnMajor, "F")])
def test_matrix_lies_in_its_fragment_as_its_layout_says(Layout, order):
    kind, expected = Matrix(float32, 3, 4, Layout), np.eye(3, 4) * [[1], [2], [3]]
    assert np.asarray(kind()).tolist() == [0] * 12
    matrix = kind([1, 2, 3])
    before = copy.copy(matrix)
    matrix.ref()[2, 1], matrix.view()[0, 3] = expected[2, 1], expected[0, 3] = 7, 8
    assert np.asarray(matrix).tolist() == expected.ravel(order).tolist()
    for read in (matrix.at, matrix.const_ref().at, matrix.const_view().at):
        assert [*map(read, np.ndindex(3, 4))] == expected.ravel().tolist()
    assert (kind.extent(), matrix.view().extent(), matrix.capacity()) == ((3, 4), (3, 4), 12)
    for const in (matrix.const_ref(), matrix.const_view()):
        with pytest.raises(ValueError, match="read-only"):
            const[0, 0] = 1
    matrix.clear()
    assert (matrix[0], before[0], before.at((2, 1))) == (0, 1, 0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Array(float32, 4, False), ValueError, "under 32 bits"),
        (lambda: Array(float32, 4)().at(-1), IndexError, "pos is -1"),
        (lambda: Array(float32, 4)(np.ones(4)), TypeError, "of float32"),
        (lambda: Array(float32, 4)(3), ValueError, "4 elements"),
        (lambda: AlignedArray(float32, 3), ValueError, "power of two, but Alignment = 12"),
        (lambda: AlignedBuffer(float32, 0), ValueError, "N must be at least 1"),
        (lambda: Matrix(int4b_t, 2, 2), ValueError, "one byte wide"),
        (lambda: Matrix(float32, 2, 3, ColumnMajorInterleaved(2)), ValueError, "no gaps"),
        (lambda: Matrix(float32, 2, 3)().at((0, 3)), IndexError, "outside"),
        (lambda: Matrix(float32, 2, 3)().at((1, -1)), IndexError, "outside"),
    ],
)
def test_refusal_gives_its_reason(make, error, message):
    with pytest.raises(error, match=message):
        make()
