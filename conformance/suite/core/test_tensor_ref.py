"""TensorRef, and the pointers under it."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member, golden
from conformance.support.libraries import on_every_library
from conformance.support.spelling import from_cpp
from cutlass_py import Coord, MatrixCoord, Pointer, TensorRef, float32, half_t, int4b_t, uint1b_t, uint4b_t
from cutlass_py.layout import ColumnMajor, RowMajor

GOLDEN = golden("layouts_and_coords")
ROWS = [row for row in GOLDEN["tensor_ref"] if "<" not in row["layout"]]
ORIGIN = 50
by_layout = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["layout"])


def counting_ref(row):
    """A reference into a buffer whose elements hold their own offsets from it."""
    buffer = np.arange(-ORIGIN, 100, dtype=np.float32)
    return TensorRef(Pointer(buffer, ORIGIN), from_cpp(row["layout"])(row["stride"]))


def position(ref):
    return ref.data().offset - ORIGIN


@pytest.mark.spec("TensorRef", members="TensorRef(ptr,layout) offset at operator[] data", oracle="golden")
@by_layout
def test_access(row):
    ref = counting_ref(row)
    assert ref.offset((2, 3)) == row["offset(2,3)"]
    assert ref.at((2, 3)) == ref[2, 3] == ref.data(row["offset(2,3)"]) == row["at(2,3)"]
    ref[2, 3] = 0.5
    assert ref.data().array[ORIGIN + row["offset(2,3)"]] == 0.5


@pytest.mark.spec("TensorRef", members="operator+ operator- operator+= operator-=", oracle="golden")
@by_layout
def test_moving_the_origin(row):
    ref, step = counting_ref(row), Coord(1, 2)
    assert (position(ref + step), position(ref - step), position(ref)) == (
        row["ref+(1,2)"],
        row["ref-(1,2)"],
        0,
    )
    forward, back = counting_ref(row), counting_ref(row)
    moved = forward, back
    forward += step
    back -= step
    assert [position(each) for each in moved] == [row["ref+(1,2)"], row["ref-(1,2)"]]


@pytest.mark.spec(
    "TensorRef", members="add_coord_offset add_pointer_offset reset(ptr) stride(dim)", oracle="golden"
)
@by_layout
def test_offsets_accumulate_until_a_reset(row):
    ref = counting_ref(row)
    start = ref.data()
    assert position(ref.add_coord_offset((3, 1))) == row["add_coord_offset(3,1)"]
    assert position(ref.add_pointer_offset(5)) == row["then add_pointer_offset(5)"]
    ref.reset(start)
    assert (position(ref), ref.stride(0)) == (0, row["stride after reset(ptr)"])


@pytest.mark.spec("TensorRef", members="reset good", oracle="spec")
def test_reset_and_null():
    ref = TensorRef.of(float32, RowMajor)()
    assert (ref.good(), ref.data()) == (False, None)
    ref.reset(np.arange(12, dtype=np.float32), RowMajor(4))
    assert (ref.good(), ref[2, 1]) == (True, 9)
    ref.reset()
    assert ref.good() is False


@pytest.mark.spec("TensorRef", members="TensorRef(ref) layout stride", oracle="property")
def test_a_copy_shares_the_elements_but_not_the_layout():
    layout, buffer = RowMajor(4), np.arange(12, dtype=np.float32)
    ref = TensorRef(buffer, layout)
    copies = TensorRef(ref=ref), TensorRef.of(float32, RowMajor)(ref), copy.copy(ref)
    layout.stride()[0] = 1
    assert ref[1, 0] == 4
    ref.stride()[0] = 3
    assert ref[1, 0] == 3
    ref.layout().stride()[0] = 2
    assert (ref[1, 0], ref.stride(0), ref.layout()) == (2, 2, RowMajor(2))
    buffer[4] = -1
    assert [each[1, 0] for each in copies] == [-1] * 3


@pytest.mark.spec("TensorRef", members="const_ref non_const_ref", oracle="property")
def test_const_refuses_writes_until_it_is_cast_away():
    buffer = np.arange(4, dtype=np.float32)
    const = TensorRef(buffer, RowMajor(2)).const_ref()
    assert const[1, 0] == 2 and isinstance(const, TensorRef.of(float32, RowMajor, const=True))
    with pytest.raises(ValueError, match="read-only"):
        const[1, 0] = 7
    const.non_const_ref()[1, 0] = 7
    assert buffer.tolist() == [0, 1, 7, 3]

    buffer.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        TensorRef(buffer, RowMajor(2)).non_const_ref()[0, 0] = 1


@each_member("TensorRef", kinds="typedef constant", oracle="spec")
@pytest.mark.parametrize("const", [False, True])
def test_typedefs(member, const):
    expected = {
        "Element": half_t,
        "Reference": half_t,
        "Layout": ColumnMajor,
        "kRank": 2,
        "Index": cutlass.int32_t,
        "LongIndex": cutlass.int64_t,
        "TensorCoord": MatrixCoord,
        "Stride": Coord.of(1),
        "ConstTensorRef": TensorRef.of(half_t, ColumnMajor, const=True),
        "NonConstTensorRef": TensorRef.of(half_t, ColumnMajor),
    }
    assert getattr(TensorRef.of(np.float16, ColumnMajor, const=const), member) == expected[member]


@pytest.mark.spec("make_TensorRef", oracle="numpy")
@pytest.mark.parametrize(("layout", "order"), [(RowMajor(5), "C"), (ColumnMajor(3), "F")])
def test_a_matrix_is_read_in_memory_order(layout, order):
    matrix = np.arange(15.0).reshape(3, 5).copy(order)
    ref = cutlass.make_TensorRef(matrix, layout)
    assert [ref[coord] for coord in np.ndindex(3, 5)] == list(range(15))


@pytest.mark.spec("TensorRef_aligned", oracle="golden", deviation="alignment-in-bytes")
def test_alignment_is_reckoned_in_bytes():
    buffer = np.zeros(64, np.float16)
    aligned = Pointer(buffer, -buffer.ctypes.data % 32 // 2)
    corrected = 0
    for byte, stride, alignment, upstream in GOLDEN["TensorRef_aligned"]:
        expected = upstream and byte % (2 * alignment) == 0
        corrected += expected != upstream
        assert (
            cutlass.TensorRef_aligned(TensorRef(aligned + byte // 2, RowMajor(stride)), alignment) is expected
        )
    assert corrected == 3


@on_every_library
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8"])
def test_a_pointer_reads_and_writes_any_library(library, dtype):
    array = library.array(np.arange(6).reshape(2, 3), dtype)
    pointer = Pointer(array.T) + 2
    pointer[1] = 9
    assert [pointer[index] for index in (-2, 1, 3)] == [0, 9, 5]
    assert library.download(array).ravel().tolist() == [0, 1, 2, 9, 4, 5]


@pytest.mark.parametrize(("element", "low", "high"), [(int4b_t, -8, 7), (uint4b_t, 0, 15), (uint1b_t, 0, 1)])
@given(st.data())
def test_sub_byte_elements_pack_from_the_low_bits(element, low, high, data):
    values = data.draw(st.lists(st.integers(low, high), min_size=8, max_size=8))
    buffer = np.full(element.bits, 0xA5, np.uint8)
    ref = TensorRef.of(element, RowMajor)(buffer, 4)
    for index, value in enumerate(values):
        ref[divmod(index, 4)] = value
    packed = sum(value % 2**element.bits << element.bits * index for index, value in enumerate(values))
    assert int.from_bytes(buffer.tobytes(), "little") == packed
    assert [int(ref.data(index)) for index in range(8)] == values


def test_pointer_arithmetic():
    buffer = np.zeros(8, np.float32)
    pointer = np.int64(5) + Pointer(buffer) - 2
    assert (pointer - Pointer(buffer), pointer.address - buffer.ctypes.data) == (3, 12)
    assert pointer == Pointer(buffer[3:]) != Pointer(buffer)


def test_a_pickled_reference_points_into_its_own_copy():
    buffer = np.arange(6, dtype=np.float32)
    restored = pickle.loads(pickle.dumps(TensorRef(Pointer(buffer, 1), RowMajor(2))))
    buffer[:] = 0
    assert restored[1, 1] == 4
    assert restored.data().address == restored.data().array.ctypes.data + 4


FLOATS = np.zeros(6, np.float32)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Pointer(FLOATS)[6], IndexError, "element 6 is outside an array of 6"),
        (lambda: Pointer(FLOATS, 2)[-3], IndexError, "element -1"),
        (lambda: Pointer(FLOATS[::2]), ValueError, "must be dense"),
        (lambda: Pointer(FLOATS[::-1]), ValueError, "must be dense"),
        (lambda: Pointer(np.broadcast_to(FLOATS, (2, 6))), ValueError, "must be dense"),
        (lambda: Pointer([1.0, 2.0]), TypeError, "not list"),
        (lambda: Pointer(np.zeros(4, int4b_t.dtype)), TypeError, "packed into uint8_t"),
        (lambda: TensorRef(FLOATS, RowMajor(3))[2, 0], IndexError, "element 6"),
        (lambda: TensorRef(FLOATS, 3), TypeError, "deduces its type"),
        (lambda: TensorRef.of(half_t, RowMajor)(FLOATS, 3), TypeError, "must hold half_t, not float32"),
        (lambda: TensorRef.of(float32, RowMajor)(FLOATS, ColumnMajor(3)), TypeError, "layout RowMajor"),
        (lambda: TensorRef.of(float32, RowMajor)()[0, 0], ValueError, "null"),
        (lambda: TensorRef.of(float32, RowMajor(3)), ValueError, "layout class"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
