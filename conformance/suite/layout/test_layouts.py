"""Layouts: RowMajor, ColumnMajor and PitchLinear."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness import each_member, each_name, golden
from conformance.support.spelling import from_cpp
from cutlass_py import Coord, MatrixCoord, int32_t, int64_t
from cutlass_py.layout import ColumnMajor, PitchLinear, PitchLinearCoord, RowMajor

GOLDEN = golden("layouts_and_coords")
NAMES = ["RowMajor", "ColumnMajor", "PitchLinear"]


@each_name(NAMES, "__init__ packed operator() inverse capacity stride() kRank kStrideRank", oracle="golden")
def test_offsets(name):
    rows, kind = [row for row in GOLDEN["layouts"] if row["layout"] == name], from_cpp(name)
    assert rows
    for row in rows:
        is_packed = row["built_by"] == "packed(extent)"
        built = [kind.packed(row["extent"])] if is_packed else [kind(ldm=11), kind(stride=Coord(11))]
        for layout in built:
            assert (kind.kRank, kind.kStrideRank) == (row["kRank"], row["kStrideRank"])
            assert list(layout.stride()) == row["stride"]
            assert layout.capacity(row["extent"]) == row["capacity"]
            assert [layout(coord) for coord in np.ndindex(*row["extent"])] == row["offsets"]
            assert [list(layout.inverse(offset)) for offset in row["offsets"]] == row["inverse"]


@each_name(NAMES, "operator() inverse", oracle="numpy")
@given(st.integers(0, 2**20), st.integers(0, 2**20), st.integers(2**20 + 1, 2**31 - 1))
def test_offsets_are_64_bit_and_invert(name, first, second, ldm):
    layout = from_cpp(name)(ldm)
    offset = np.ravel_multi_index((first, second), (ldm, ldm), order="C" if name == "RowMajor" else "F")
    assert layout((first, second)) == offset
    assert layout.inverse(offset) == (first, second)
    assert type(layout.inverse(offset)) is layout.TensorCoord


@each_name(NAMES, "stride", oracle="property")
def test_the_stride_is_written_through_its_accessor(name):
    strides = Coord(5)
    layout = from_cpp(name)(strides)
    layout.stride()[0] = 9
    assert (layout.stride(0), layout((1, 1))) == (9, 10)
    assert strides == (5,)


@each_member([f"layout::{name}" for name in NAMES], kinds="typedef", oracle="spec")
def test_typedefs(entity, member):
    coord = PitchLinearCoord if entity.name == "PitchLinear" else MatrixCoord
    expected = {"Index": int32_t, "LongIndex": int64_t, "TensorCoord": coord, "Stride": Coord.of(1)}
    assert getattr(entity.resolve(), member) == expected[member]


def test_the_default_stride_is_zero_and_has_no_inverse():
    assert list(RowMajor().stride()) == GOLDEN["defaults"]["RowMajor stride"]
    with pytest.raises(ValueError, match="leading dimension is 0"):
        RowMajor().inverse(3)


def test_layouts_are_equal_by_class_and_stride():
    assert RowMajor(4) == RowMajor(4) != RowMajor(5)
    assert ColumnMajor(4) != PitchLinear(4)
