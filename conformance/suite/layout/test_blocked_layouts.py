"""The interleaved, block-linear and run-time layouts, and TensorView."""

import copy
import pickle
import re

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.harness import each_member, each_name, golden
from conformance.support.spelling import from_cpp
from cutlass_py import (
    Coord,
    MatrixCoord,
    MatrixLayout,
    Pointer,
    TensorRef,
    TensorView,
    float32,
    int32_t,
    int64_t,
)
from cutlass_py.layout import (
    ColumnMajor,
    ColumnMajorBlockLinear,
    ColumnMajorInterleaved,
    ContiguousMatrix,
    GeneralMatrix,
    LayoutTranspose,
    Matrix,
    PitchLinear,
    RowMajor,
    RowMajorInterleaved,
)

GOLDEN = golden("layouts_and_coords")
TEMPLATES = [f"{way}Major{kind}" for kind in ("Interleaved", "BlockLinear") for way in ("Row", "Column")]
NAMES = [*TEMPLATES, "ContiguousMatrix", "GeneralMatrix"]
ORIGIN = 50
by_layout = pytest.mark.parametrize("row", GOLDEN["tensor_ref"], ids=lambda row: row["layout"])


def built(name):
    """Each golden row of a layout, and the object that it describes."""
    rows = [row for row in GOLDEN["layouts"] if row["layout"].partition("<")[0] == name]
    assert rows
    for row in rows:
        kind = from_cpp(row["layout"])
        names = {"ctor": kind, "packed": kind.packed, "extent": row["extent"]}
        yield (
            row,
            eval(
                row["built_by"].replace("::", "."), names | {"Matrix": Matrix, "MatrixLayout": MatrixLayout}
            ),
        )


@each_name(NAMES, "__init__ packed operator() capacity stride kRank kStrideRank", oracle="golden")
def test_offsets(name):
    for row, layout in built(name):
        kind = from_cpp(row["layout"])
        assert (kind.kRank, kind.kStrideRank) == (row["kRank"], row["kStrideRank"])
        assert list(layout.stride()) == [layout.stride(i) for i in range(kind.kStrideRank)] == row["stride"]
        assert layout.capacity(row["extent"]) == row["capacity"]
        assert [layout(coord) for coord in np.ndindex(*row["extent"])] == row["offsets"]

        copies = copy.copy(layout), pickle.loads(pickle.dumps(layout)), from_cpp(repr(layout))
        assert all(each == layout for each in copies)
        layout.stride()[0] += 1
        assert layout.stride(0) - 1 == copies[0].stride(0) == row["stride"][0]
        if "Interleaved" in name:
            assert kind(stride=Coord(row["stride"])) == copies[0]
    assert list(kind().stride()) == GOLDEN["defaults"]["GeneralMatrix stride"][: kind.kStrideRank]


@each_name(NAMES[:2], "inverse", oracle="golden")
def test_interleaved_inverses(name):
    for row, layout in built(name):
        assert [list(layout.inverse(offset)) for offset in row["offsets"]] == row["inverse"]


@each_name(NAMES[2:5], "inverse", oracle="property", deviation="layouts-invert")
def test_the_other_inverses_undo_the_golden_offsets(name):
    for row, layout in built(name):
        assert {tuple(coord) for coord in row["inverse"]} == {(0, 0)}
        assert [layout.inverse(offset) for offset in row["offsets"]] == list(np.ndindex(*row["extent"]))


@each_member([f"layout::{name}" for name in NAMES], kinds="typedef constant", oracle="spec")
def test_typedefs(entity, member):
    rank = 2 if entity.name == "GeneralMatrix" else 1
    expected = {"Index": int32_t, "LongIndex": int64_t, "TensorCoord": MatrixCoord, "Stride": Coord.of(rank)}
    expected |= {"kRank": 2, "kStrideRank": rank, "kInterleave": 4, "kBlockRows": 4, "kBlockColumns": 8}
    assert getattr(entity.sample(), member) == getattr(entity.sample_object(), member) == expected[member]


@pytest.mark.spec("GeneralMatrix::layout_id", oracle="spec")
def test_a_general_matrix_tells_its_way():
    for row, layout in built("GeneralMatrix"):
        assert layout.layout_id().name == ("kRowMajor" if "kRowMajor" in row["built_by"] else "kColumnMajor")


@each_member(["layout::Matrix", "cutlass::MatrixLayout"], kinds="enumerator", oracle="golden")
def test_enumerators(entity, member):
    assert int(entity.resolve()[member]) == GOLDEN["enums"][f"{entity.name}::{member}"]


@pytest.mark.spec("LayoutTranspose<RowMajor>::type", "LayoutTranspose<ColumnMajor>::type", oracle="property")
@pytest.mark.parametrize("kind", [RowMajor, ColumnMajor, RowMajorInterleaved(2), ColumnMajorInterleaved(3)])
def test_a_transposed_layout_reads_the_same_memory(kind):
    for row, column in np.ndindex(4, 5):
        assert LayoutTranspose(kind).type(31)((column, row)) == kind(31)((row, column))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: RowMajorInterleaved(0), ValueError, "Interleave = 0"),
        (lambda: ColumnMajorBlockLinear(2, 1.5), TypeError, "BlockColumns must be an integer"),
        (lambda: RowMajorInterleaved(2)().inverse(1), ValueError, "leading dimension is 0"),
        (lambda: ContiguousMatrix(4, MatrixLayout.kRowMajor), TypeError, "layout must be a Matrix"),
        (lambda: GeneralMatrix(MatrixLayout.kRowMajor, 4, 0), ValueError, "interleave"),
        (lambda: LayoutTranspose(PitchLinear), ValueError, "Layout = PitchLinear"),
        (lambda: TensorView((2, 2)), TypeError, "TensorView.of"),
        (
            lambda: TensorRef.of(float32, RowMajorInterleaved(2))(None, RowMajorInterleaved(4)(8)),
            TypeError,
            "must have the layout RowMajorInterleaved(2)",
        ),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=re.escape(words)):
        mistake()


def counting_view(row):
    """A 5x6 view into a buffer whose elements hold their own offsets from it."""
    pointer = Pointer(np.arange(-ORIGIN, 100, dtype=np.float32), ORIGIN)
    return TensorView(pointer, from_cpp(row["layout"])(row["stride"]), (5, 6))


def state(view):
    return view.data().offset - ORIGIN, list(view.extent())


@pytest.mark.spec("TensorView", members="TensorView capacity contains extent resize ref", oracle="golden")
@pytest.mark.spec("make_TensorView", oracle="golden")
@by_layout
def test_a_view_knows_its_extent(row):
    first = counting_view(row)
    pointer, layout = first.data(), first.layout()
    others = TensorView(ref=first.ref(), extent=(5, 6)), TensorView(view=first), copy.copy(first)
    others += cutlass.make_TensorView(pointer, layout, (5, 6)), pickle.loads(pickle.dumps(first))
    first.resize((3, 1))
    assert list(first.extent()) == row["extent after resize((3,1))"]
    assert first.ref() == TensorRef(pointer, layout) == TensorRef(first)
    assert type(first.ref()) is type(TensorRef(first)) is type(TensorRef(pointer, layout))
    for view in others:
        assert (view.capacity(), view.extent(0), view.extent(1)) == (row["view capacity"], 5, 6)
        assert view[2, 3] == row["at(2,3)"]
        assert [[r, c, view.contains((r, c))] for r, c, _ in row["view contains"]] == row["view contains"]

    null = TensorView.of(float32, from_cpp(row["layout"]))
    assert (null().extent(), null(extent=(2, 3)).extent(), null().good()) == ((0, 0), (2, 3), False)


@pytest.mark.spec("TensorView", members="operator+ operator+=", oracle="golden")
@pytest.mark.spec("TensorView::operator-=", oracle="property")
@pytest.mark.spec("TensorView", members="operator- reset subview", oracle="spec", deviation="views-work")
@by_layout
def test_moving_a_view(row):
    view, extent = counting_view(row), row["extent of view+(1,2)"]
    assert (state(view + Coord(1, 2)), state(view - Coord(1, 2))) == (
        (row["view+(1,2)"], extent),
        (row["ref-(1,2)"], extent),
    )
    assert state(view.subview((3, 9), (1, 2))) == (row["view+(1,2)"], [3, 4])
    assert state(view.subview((2, 2))) == (0, [2, 2])
    view += 1, 2
    assert state(view) == (row["view+(1,2)"], extent)
    view -= 1, 2
    assert state(view) == (0, extent)
    view.reset(view.data() + 3, view.Layout(40), (2, 2))
    assert (state(view), view.stride(0)) == ((3, [2, 2]), 40)


@pytest.mark.spec("TensorView", members="const_ref const_view", oracle="property")
def test_const_forms_read_the_same_and_refuse_writes():
    view = counting_view(GOLDEN["tensor_ref"][0])
    assert (view.const_view(), view.const_ref()) == (view, view.ref())
    for const, kind in ((view.const_ref(), view.ConstTensorRef), (view.const_view(), view.ConstTensorView)):
        assert isinstance(const, kind)
        with pytest.raises(ValueError, match="read-only"):
            const[0, 0] = 1


@each_member("TensorView", kinds="typedef constant", oracle="spec")
def test_view_typedefs(member):
    types = float32, GeneralMatrix
    expected = {
        **dict.fromkeys(("Base", "TensorRef"), TensorRef.of(*types)),
        **dict.fromkeys(("Element", "Reference"), float32),
        "ConstTensorRef": TensorRef.of(*types, const=True),
        "ConstTensorView": TensorView.of(*types, const=True),
        "NonConstTensorView": TensorView.of(*types),
        "Layout": GeneralMatrix,
        "kRank": 2,
        "Index": int32_t,
        "LongIndex": int64_t,
        "TensorCoord": MatrixCoord,
        "Stride": Coord.of(2),
    }
    assert getattr(TensorView.of(*types), member) == expected[member]
