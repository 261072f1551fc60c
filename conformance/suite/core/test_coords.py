"""Coordinates and shapes."""

import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member, each_name, golden
from conformance.support.spelling import from_cpp
from cutlass_py import Coord, MatrixCoord, MatrixShape, int8_t, int16_t, int32_t, int64_t
from cutlass_py.gemm import GemmCoord, GemmShape
from cutlass_py.layout import PitchLinearCoord

GOLDEN = golden("layouts_and_coords")
AXES = {
    "MatrixCoord": ("row", "column"),
    "PitchLinearCoord": ("contiguous", "strided"),
    "GemmCoord": ("m", "n", "k"),
}
ARITHMETIC = {
    "+": ("add", operator.add, operator.iadd),
    "-": ("sub", operator.sub, operator.isub),
    "*": ("mul", operator.mul, operator.imul),
    "/": ("div", operator.truediv, operator.itruediv),
}
QUERIES = {
    "operator==": {"eq": operator.eq},
    "operator!=": {"ne": operator.ne},
    "operator<": {"lt": operator.lt},
    "operator<=": {"le": operator.le},
    "operator>": {"gt": operator.gt},
    "operator>=": {"ge": operator.ge},
    "operator bool": {"bool": lambda a, b: bool(a)},
    "operator!": {"not": lambda a, b: not a},
    "dot": {"dot": lambda a, b: a.dot(b), "dot_plus_100": lambda a, b: a.dot(b, 100)},
    "sum": {"sum": lambda a, b: a.sum()},
    "product": {"product": lambda a, b: a.product()},
    "min_dim_index": {"min_dim_index": lambda a, b: a.min_dim_index()},
    "max_dim_index": {"max_dim_index": lambda a, b: a.max_dim_index()},
    "slice": {"slice2_from1_fill9": lambda a, b: list(a.slice(2, 1, 9))},
    "clamp": {
        "clamp_b": lambda a, b: list(a.clamp(b)),
        "clamp_b_min_minus3": lambda a, b: list(a.clamp(b, (-3,) * len(a))),
    },
}
components = st.lists(st.integers(-1000, 1000), min_size=1, max_size=5)


def rows_of(*names):
    """Each golden row for these classes, with its two operands."""
    rows = [row for row in GOLDEN["coords"] if row["type"].partition("<")[0] in names]
    assert rows
    return [(row, *map(from_cpp(row["type"]), (row["a"], row["b"]))) for row in rows]


@each_member(
    ["Coord", *AXES], [f"operator{sign}{end}" for sign in ARITHMETIC for end in ("", "=")], oracle="golden"
)
def test_arithmetic_acts_on_each_component(entity, member):
    field, plain, in_place = ARITHMETIC[member[len("operator")]]
    is_in_place = member.endswith("=")
    for row, a, b in rows_of(entity.name):
        result = (in_place if is_in_place else plain)(a, b)
        assert list(result) == row[field]
        assert type(result) is type(a)
        assert result is a if is_in_place else list(a) == row["a"]


@each_member("Coord", list(QUERIES), oracle="golden")
def test_queries(member):
    for field, query in QUERIES[member].items():
        for row, a, b in rows_of("Coord", *AXES):
            assert query(a, b) == row[field], (field, row)


@pytest.mark.spec("operator/(s,coord)", "operator/(coord,s)", oracle="golden")
def test_division_with_an_integer_truncates_toward_zero():
    for row, a, b in rows_of("Coord", *AXES):
        assert list(a / 4) == row["a_div_4"]
        assert list(100 / b) == row["100_div_b"]


@pytest.mark.spec("Coord::Coord(value)", oracle="golden")
@pytest.mark.spec("Coord::Coord(idx)", "Coord::Coord(coord)", oracle="spec")
def test_constructors():
    assert list(Coord.of(3)(7)) == list(Coord.of(3)(value=7)) == GOLDEN["defaults"]["Coord<3>(7)"]
    assert list(Coord.of(2)()) == [0, 0]
    assert list(Coord.of(2)(idx=[4, 5])) == list(Coord(4, 5)) == list(Coord(np.array([4, 5]))) == [4, 5]
    original = Coord(4, 5)
    copies = Coord(coord=original), Coord.of(2)(original), copy.copy(original)
    original[0] = 9
    assert [list(each) for each in copies] == [[4, 5]] * 3


@pytest.mark.spec("Coord", members="at operator[]", oracle="property")
@given(components, st.data())
def test_a_component_reads_back_as_written(values, data):
    coord, dim = Coord(values), data.draw(st.integers(0, len(values) - 1))
    coord[dim] = values[dim] = 12345
    for read in (coord.__getitem__, lambda i: coord.at(dim=i), lambda i: coord.at(Dim=i)):
        assert [read(i) for i in range(len(values))] == values


@pytest.mark.spec("make_Coord", oracle="spec")
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_make_coord_keeps_the_order(rank):
    values = [7, -2, 5, 3][:rank]
    coord = cutlass.make_Coord(*values)
    assert (list(coord), coord.kRank) == (values, rank)


@pytest.mark.spec("Coord", members="kRank Index LongIndex", oracle="spec")
def test_template_arguments_become_members():
    for kind, expected in (
        (Coord.of(3), (3, int32_t, int64_t)),
        (Coord.of(2, int8_t, int16_t), (2, int8_t, int16_t)),
    ):
        assert (kind.kRank, kind.Index, kind.LongIndex) == expected
        assert (kind().kRank, kind().Index, kind().LongIndex) == expected


@each_name(AXES, lambda name: [name, *AXES[name]], oracle="spec")
def test_components_have_names(name):
    kind, axes = from_cpp(name), AXES[name]
    values = [2, 3, 5][: len(axes)]
    assert list(kind()) == GOLDEN["defaults"].get(name, [0, 0])
    for coord in (kind(*values), kind(**dict(zip(axes, values, strict=True))), kind(coord=Coord(values))):
        assert [getattr(coord, axis)() for axis in axes] == values


@each_name(AXES, "Index Base", oracle="spec")
def test_named_coordinates_derive_from_a_plain_one(name):
    kind = from_cpp(name)
    assert (kind.Index, kind.Base) == (int32_t, Coord.of(len(AXES[name])))
    assert isinstance(kind(), kind.Base)


@pytest.mark.spec("GemmCoord", members="kM kN kK", oracle="spec")
def test_gemm_axes_are_numbered_in_order():
    assert (GemmCoord.kM, GemmCoord.kN, GemmCoord.kK) == (0, 1, 2)


@each_member("GemmCoord", list(GOLDEN["GemmCoord(2,3,5)"]), oracle="golden")
def test_gemm_projections(member):
    assert list(getattr(GemmCoord(2, 3, 5), member)()) == GOLDEN["GemmCoord(2,3,5)"][member]


@each_member(["gemm::GemmShape", "MatrixShape"], kinds="constant static_method", oracle="golden")
def test_shapes(entity, member):
    spelt = {"GemmShape": "GemmShape<128,64,8>", "MatrixShape": "MatrixShape<16,6>"}[entity.name]
    value = getattr(from_cpp(spelt), member)
    assert (list(value()) if member == "toCoord" else value) == GOLDEN[spelt][member]


def test_a_gemm_shape_defaults_to_one_multiply_add():
    assert list(GemmShape().toCoord()) == GOLDEN["defaults"]["GemmShape<>"]


@pytest.mark.parametrize(
    "value",
    [
        Coord(1, 2),
        GemmCoord(1, 2, 3),
        PitchLinearCoord(1, 2),
        Coord.of(2),
        GemmShape(1, 2),
        MatrixShape(1, 2),
    ],
)
def test_values_survive_pickling(value):
    restored = pickle.loads(pickle.dumps(value))
    assert restored == value and type(restored) is type(value)


def test_a_coordinate_type_can_be_a_base_class():
    class Pixel(Coord.of(2)):
        pass

    assert repr(Pixel(1, 2) + Pixel(3, 4)) == "Pixel(4, 6)"


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Coord(1, 2) + Coord(1, 2, 3), TypeError, "rank 2"),
        (lambda: Coord(1.5, 2), TypeError, "must be integers"),
        (lambda: Coord(1, 2)[2], IndexError, "rank is 2"),
        (lambda: Coord(1, 2)[-1], IndexError, "dim is -1"),
        (lambda: Coord(1, 2) < (3, 4), TypeError, "not supported"),
        (lambda: Coord(1, 2) / Coord(1, 0), ZeroDivisionError, "zero"),
        (lambda: Coord.of(0), ValueError, "Rank = 0"),
        (lambda: GemmCoord(2**31, 1, 1), OverflowError, "int32_t"),
        (lambda: GemmCoord(1, 2), TypeError, r"\(m, n, k\)"),
        (lambda: MatrixCoord(row=1, col=2), TypeError, r"\(row, column\)"),
        (lambda: GemmShape(8, -8, 8), ValueError, "N = -8"),
        (lambda: MatrixShape(8, 0.5), TypeError, "Column must be an integer"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
