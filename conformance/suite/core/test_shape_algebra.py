"""CUTLASS 1.x's `Shape`, the templates that compute with it, and the tile traits' enumerations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.harness import each_member, golden
from conformance.support.tiles import plain, refusals, refuses
from cutlass_py import GemmOperand, MemorySpace, Shape, gemm, v1

GOLDEN = golden("shape_algebra")
UNARY = [(Shape(*row["shape"]), row) for row in GOLDEN["unary"]]
ENUMS = {"GemmOperand": GemmOperand, "MemorySpace": MemorySpace, "MatrixLayout": v1.MatrixLayout}

extents = st.tuples(*[st.integers(1, 6)] * 4)


@each_member("Shape", kinds="constant", oracle="golden")
def test_extents(member):
    axis = "DHWC".index(member[1])
    assert getattr(Shape(), member) == GOLDEN["default_Shape"][axis]
    for shape, row in UNARY:
        assert getattr(shape, member) == row["shape"][axis]


@each_member("ShapeCount", kinds="constant", oracle="golden")
def test_counts(member):
    for shape, row in UNARY:
        assert getattr(cutlass.ShapeCount(shape), member) == row["ShapeCount"][member]


@each_member(["ShapeScale", "ShapeStrides"], "Shape", oracle="golden")
def test_operations_with_a_number(entity, member):
    number = 3 if entity.name == "ShapeScale" else 2
    for shape, row in UNARY:
        assert plain(entity.resolve()(shape, number).Shape) == row[f"{entity.name}_{number}"]


@each_member([name for name in GOLDEN["binary"][0] if name.startswith("Shape")], "Shape", oracle="golden")
def test_operations_on_two_shapes(entity, member):
    for row in GOLDEN["binary"]:
        assert plain(entity.resolve()(Shape(*row["a"]), Shape(*row["b"])).Shape) == row[entity.name]


@each_member(["ComputeOffsetFromShape", "ComputeOffsetFromStrides"], "get", oracle="golden")
def test_offsets(entity, member):
    for shape, row in UNARY:
        assert entity.resolve()(shape).get(1, 2, 3, 1) == row[f"{entity.name}_1_2_3_1"]


@each_member(["GetExtent<kA>", "GetExtent<kB>"], "kExtent", oracle="golden")
def test_an_operands_extent(entity, member):
    operand = entity.id[-3:-1]
    for shape, row in UNARY:
        assert gemm.GetExtent(GemmOperand.Kind[operand], shape).kExtent == row[f"GetExtent_{operand}"]


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(
            row, marks=pytest.mark.spec(f"ComputeThreadOffsetFromStrides{form}::get", oracle="golden")
        )
        for row, form in zip(GOLDEN["ComputeThreadOffsetFromStrides"], ["", "<HWC>", "<HW>", ""], strict=True)
    ],
)
def test_thread_offsets_within_and_beyond_the_shape(row):
    compute = cutlass.ComputeThreadOffsetFromStrides(Shape(*row["Threads_"]), Shape(*row["Strides_"]))
    assert [compute.get(thread) for thread in range(len(row["get"]))] == row["get"]


@each_member(["ReshapeTile", "ReshapeTile<true>"], "Tile", oracle="golden")
def test_reshaped_tiles(entity, member):
    regroups = entity.primary is not None
    rows = [row for row in GOLDEN["ReshapeTile"] if (row["Tile_"][3] < row["kAccessSize_"]) == regroups]
    assert rows
    for row in rows:
        assert plain(cutlass.ReshapeTile(Shape(*row["Tile_"]), row["kAccessSize_"]).Tile) == row["Tile"]


@each_member(["GemmOperand", "MemorySpace", "MatrixLayout::Kind"], kinds="enumerator", oracle="golden")
def test_enumerators(entity, member):
    scope = entity.id.removesuffix("::Kind")
    assert getattr(ENUMS[scope], member).value == GOLDEN["enums"][f"{scope}::{member}"]


@each_member(["GemmOperand", "MemorySpace"], "Kind", oracle="golden")
def test_enumerations(entity, member):
    ours = {f"{entity.id}::{each.name}": each.value for each in ENUMS[entity.id].Kind}
    assert ours == {name: value for name, value in GOLDEN["enums"].items() if name.startswith(entity.id)}


@pytest.mark.spec(
    "ComputeOffsetFromShape::get",
    "ComputeOffsetFromStrides::get",
    "ComputeThreadOffsetFromStrides::get",
    "ShapeStrides::Shape",
    "ShapeCount::kCount",
    oracle="numpy",
)
@given(extents, st.data())
def test_a_dense_tile_is_in_c_order(sizes, data):
    shape, place = Shape(*sizes), [data.draw(st.integers(0, size - 1)) for size in sizes]
    strides, expected = cutlass.ShapeStrides(shape, 1).Shape, np.ravel_multi_index(place, sizes)
    assert cutlass.ShapeCount(shape).kCount == np.prod(sizes)
    assert cutlass.ComputeOffsetFromShape(shape).get(*place) == expected
    assert cutlass.ComputeOffsetFromStrides(strides).get(*place) == expected
    assert cutlass.ComputeThreadOffsetFromStrides(shape, strides).get(expected) == expected


@refusals(
    (lambda: Shape(8, 1.5), TypeError, "kH"),
    (lambda: cutlass.ShapeCount((1, 2, 3, 4)), TypeError, "Shape must be a Shape, not (1, 2, 3, 4)"),
    (lambda: cutlass.ShapeAdd(Shape(), gemm.GemmShape()), TypeError, "B must be a Shape, not GemmShape"),
    (lambda: cutlass.ShapeDiv(Shape(), Shape(1, 0)), ValueError, "may be zero, but B = Shape(1, 0, 1, 1)"),
    (lambda: cutlass.ShapeDivCeiling(Shape(), Shape(0)), ValueError, "but B = Shape(0, 1, 1, 1)"),
    (lambda: cutlass.ReshapeTile(Shape(1, 8, 130), 4), ValueError, "but kW = 130, kAccessSize = 4"),
    (lambda: cutlass.ReshapeTile(Shape(1, 8, 0), 4), ValueError, "positive multiple of the access size"),
    (lambda: cutlass.ReshapeTile(Shape(), 0), ValueError, "kAccessSize must be at least 1"),
    (lambda: cutlass.ComputeThreadOffsetFromStrides(Shape(1, 0), Shape()), ValueError, "of Threads must be"),
    (lambda: cutlass.ComputeThreadOffsetFromStrides(Shape(), Shape()).get(-1), ValueError, "thread = -1"),
    (lambda: gemm.GetExtent(GemmOperand.kC, Shape()), ValueError, "kA or kB, but kOperand = kC"),
    (lambda: gemm.GetExtent(0, Shape()), TypeError, "kOperand must be a GemmOperand.Kind, not 0"),
)
def test_invalid_arguments_are_refused(make, error, message):
    refuses(make, error, message)
