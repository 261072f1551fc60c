"""The layouts that have a stride for each axis."""

import pickle

import numpy as np
import pytest

from conformance.harness.host import Probe
from conformance.support.members import members_test
from conformance.support.spelling import from_cpp
from cutlass_py import TensorRef, float32
from cutlass_py.layout import (
    Affine2Layout_Factory,
    AffineRank2ColumnMajor,
    AffineRank2RowMajor,
    AffineRankN,
    ColumnMajor,
)

LAYOUTS = {
    x.partition("<")[0]: x for x in ("AffineRank2RowMajor", "AffineRank2ColumnMajor", "AffineRankN<2>")
}
PROBE = Probe("affine_layouts", [*(f"affine<{spelt}>()" for spelt in LAYOUTS.values()), "rank_four()"])

test_typedefs_and_constants = members_test(
    "affine_layout_members",
    {name: [spelt] + ["AffineRankN<5>"] * ("<" in spelt) for name, spelt in LAYOUTS.items()},
    header="affine_layouts",
)


def claim(name):
    members = f"{name} operator() stride capacity" + " packed" * ("RowMajor" not in name)
    return pytest.mark.spec(name, members=members, oracle="headers")


@pytest.mark.spec("Affine2Layout_Factory::layout_factory", oracle="headers")
@pytest.mark.parametrize("spelt", [pytest.param(spelt, marks=claim(name)) for name, spelt in LAYOUTS.items()])
def test_a_matrix(spelt):
    Layout, expected = from_cpp(spelt), PROBE[f"affine<{spelt}>()"]
    spread = Affine2Layout_Factory(Layout).layout_factory((5, 6), (2, 3))
    made = {
        "lone": [Layout(11)],
        "packed": [Layout.packed((5, 6))] * (Layout is not AffineRank2RowMajor),  # It has changed since 2.11.
        "spread": [spread, pickle.loads(pickle.dumps(spread))],
        "pair": [Layout(*spread.stride()), Layout(spread.stride())],
    }
    for label, layouts in made.items():
        for layout in layouts:
            found = (
                *layout.stride(),
                layout.stride(0),
                layout.stride(1),
                layout((3, 4)),
                layout.capacity((5, 6)),
            )
            assert list(found) == expected[label].tolist(), label
    spread.stride()[0] += 1
    spread.stride()[1] += 1
    assert list(spread.stride()) == expected["changed"].tolist()
    assert list(Layout().stride()) == expected["default"].tolist()


@claim("AffineRankN")
def test_a_tensor_of_rank_four():
    Layout, expected = AffineRankN(4), PROBE["rank_four()"]
    layout = Layout((400, 2), (10, 50))
    assert [*layout.stride(), layout((1, 2, 3, 4)), layout.capacity((3, 4, 5, 6))] == expected[
        "halves"
    ].tolist()
    assert list(Layout.packed((3, 4, 5, 6)).stride()) == expected["packed"].tolist()


@pytest.mark.spec("AffineRank2RowMajor::capacity", oracle="property", deviation="affine-extents")
@pytest.mark.parametrize("Layout", [AffineRank2RowMajor, AffineRank2ColumnMajor, AffineRankN(2)], ids=str)
@pytest.mark.parametrize("strides", [(1, 5), (6, 1), (3, 4)])
def test_the_capacity_holds_every_element(Layout, strides):
    memory = np.arange(Layout(strides).capacity((5, 6)), dtype=np.float32)
    assert TensorRef.of(float32, Layout)(memory, strides)[4, 5] == 4 * strides[0] + 5 * strides[1]


@pytest.mark.spec("AffineRank2RowMajor::packed", "AffineRank2ColumnMajor::packed", oracle="numpy")
@pytest.mark.parametrize(("Layout", "order"), [(AffineRank2RowMajor, "C"), (AffineRank2ColumnMajor, "F")])
def test_a_packed_matrix_has_numpys_strides(Layout, order):
    assert tuple(Layout.packed((5, 6)).stride()) == np.empty((5, 6), np.int8, order).strides


def test_the_factory_packs_any_other_layout():
    assert Affine2Layout_Factory(ColumnMajor).layout_factory((5, 6), (2,)) == ColumnMajor(5)


def test_too_few_strides_are_refused():
    with pytest.raises(TypeError, match="a coordinate of rank 3"):
        AffineRankN(3)(7)
