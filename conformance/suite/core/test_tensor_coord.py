"""The coordinate of four axes, and the layout of any number."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness import each_member
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import IdentityTensorLayout, Tensor4DCoord, TensorView

SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}
SIGNS |= {f"{sign}=": f"i{name}" for sign, name in SIGNS.items()}
LAYOUTS = {
    f"identity(make_Coord{stride}, make_Coord{size})": (stride, size)
    for stride, size in [((40, 1), (3, 37)), ((1, 70, 7), (5, 2, 9)), ((2, 6, 240, 24), (3, 4, 5, 10))]
}
PROBE = Probe("tensor_coord", ["coordinates()", *LAYOUTS])

test_members = members_test(
    "tensor_coord_members",
    {"Tensor4DCoord": ["Tensor4DCoord"], "IdentityTensorLayout": ["IdentityTensorLayout<3>"]},
    header="tensor_coord",
)


@pytest.mark.spec("Tensor4DCoord", members="Tensor4DCoord n h w c", oracle="headers")
def test_components_are_in_nvidias_order():
    emitted = PROBE["coordinates()"]
    assert list(Tensor4DCoord()) == list(emitted["origin"])
    for coord in (Tensor4DCoord(*emitted["a"]), Tensor4DCoord(tuple(emitted["a"]))):
        assert [getattr(coord, axis)() for axis in "nhwc"] == [emitted[axis][0] for axis in "nhwc"]


@each_member("Tensor4DCoord", [f"operator{sign}" for sign in SIGNS], oracle="headers")
def test_arithmetic_is_nvidias(member):
    emitted, sign = PROBE["coordinates()"], member.removeprefix("operator")
    a, b = Tensor4DCoord(*emitted["a"]), Tensor4DCoord(*emitted["b"])
    result = getattr(operator, SIGNS[sign])(a, b)
    assert (type(result), list(result), result is a) == (Tensor4DCoord, list(emitted[sign]), "=" in sign)


def test_components_may_be_arrays():
    coord = Tensor4DCoord(1, np.arange(3), 0, 2) + Tensor4DCoord(1, 1, 1, 1)
    assert IdentityTensorLayout(4)((1000, 100, 10, 1))(coord).tolist() == [2113, 2213, 2313]


@pytest.mark.spec("IdentityTensorLayout", members="__init__ operator() stride capacity", oracle="headers")
@pytest.mark.parametrize("call", LAYOUTS)
def test_identity_layout_is_nvidias(call):
    (stride, size), emitted = LAYOUTS[call], PROBE[call]
    Layout = IdentityTensorLayout(len(size))
    layout = Layout(stride)
    assert (list(layout.stride()), list(Layout().stride())) == (
        list(emitted["stride"]),
        list(emitted["default"]),
    )
    assert (layout(size), layout.capacity(size)) == (emitted["offset"], emitted["capacity"])


@pytest.mark.spec("IdentityTensorLayout::capacity", oracle="numpy", deviation="identity-layout-capacity")
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.sampled_from("CF"))
def test_identity_layout_reads_any_dense_array(shape, order):
    array = np.arange(np.prod(shape), dtype=np.int16).reshape(shape, order=order)
    layout = IdentityTensorLayout(array.ndim)([stride // array.itemsize for stride in array.strides])
    view = TensorView(array, layout, shape)
    assert layout.capacity(shape) == array.size
    assert all(view.at(index) == value for index, value in np.ndenumerate(array))
