"""The layouts of images, filters and vectors."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import Coord, Tensor4DCoord, TensorRef, TensorView, float32, layout
from cutlass_py.layout import PackedVectorLayout, RowMajor, TensorCxRSKx, TensorNCHW, TensorNCxHWx, TensorNHWC

SPELLINGS = {
    "TensorNHWC": ["TensorNHWC"],
    "TensorNCHW": ["TensorNCHW"],
    "TensorNCxHWx": ["TensorNCxHWx<4>", "TensorNCxHWx<3>"],
    "TensorCxRSKx": ["TensorCxRSKx<4>", "TensorCxRSKx<3>"],
}
EXTENT, PADDINGS = (2, 3, 5, 12), (0, 7)
POINTS = tuple(np.indices(EXTENT).reshape(4, -1))
extents = st.tuples(*[st.integers(1, 6)] * 4)


def call(spelling, padding):
    return f"tensor<{spelling}>({{2, 3, 5, 12}}, {padding})"


PROBE = Probe(
    "tensor_layouts",
    [
        "vector(9)",
        *(call(each, padding) for name in SPELLINGS for each in SPELLINGS[name] for padding in PADDINGS),
    ],
    header="layouts",
)

test_members = members_test(
    "tensor_layout_members",
    {
        f"layout::{name}": each
        for name, each in (SPELLINGS | {"PackedVectorLayout": ["PackedVectorLayout"]}).items()
    },
    header="layouts",
)


@each_name(SPELLINGS, "__init__ packed operator() stride capacity", oracle="headers")
@pytest.mark.parametrize("padding", PADDINGS)
def test_offsets(name, padding):
    for spelling in SPELLINGS[name]:
        kind, theirs = (
            eval(spelling.replace("<", "(").replace(">", ")"), vars(layout)),
            PROBE[call(spelling, padding)],
        )
        ours, strides = (
            kind.packed(EXTENT),
            (theirs["packed"] + [padding, 10 * padding, 100 * padding]).tolist(),
        )
        assert kind().stride() == tuple(theirs["default"])
        assert ours.stride() == tuple(theirs["packed"])
        earlier = copy.copy(ours)
        for axis, stride in enumerate(strides):
            ours.stride()[axis] = stride
        assert earlier == kind.packed(EXTENT)

        others = [kind(Coord(strides)), pickle.loads(pickle.dumps(ours)), eval(repr(ours), vars(layout))]
        for each in ours, *others, *([TensorNHWC(*strides)] if kind is TensorNHWC else []):
            assert each.capacity(EXTENT) == theirs["capacity"]
            assert np.array_equal(each(POINTS), theirs["offsets"])
            assert each(Tensor4DCoord(1, 2, 4, 11)) == theirs["offsets"][-1]


@pytest.mark.spec("layout::TensorNHWC::inverse", oracle="headers", deviation="nhwc-inverts")
@pytest.mark.parametrize("padding", PADDINGS)
def test_inverse_undoes_the_headers_offsets(padding):
    theirs = PROBE[call("TensorNHWC", padding)]
    ours = TensorNHWC(theirs["packed"] + [padding, 10 * padding, 100 * padding])
    assert ours.inverse(theirs["offsets"]) == POINTS
    assert ours.inverse(int(theirs["offsets"][-1])) == Tensor4DCoord(1, 2, 4, 11)


@pytest.mark.spec("layout::TensorNHWC::toRowMajor", oracle="numpy")
def test_pixels_are_the_rows_of_a_matrix():
    images = np.arange(360, dtype=np.float32).reshape(EXTENT)
    matrix = TensorNHWC.packed(EXTENT).toRowMajor()
    assert type(matrix) is RowMajor and TensorRef(images, matrix)[17, 5] == images.reshape(-1, 12)[17, 5]


@pytest.mark.spec(
    "layout::PackedVectorLayout", members="__init__ packed operator() stride capacity", oracle="headers"
)
def test_vector():
    theirs = PROBE["vector(9)"]
    for ours in PackedVectorLayout(), PackedVectorLayout.packed((9,)):
        ours.stride()[0] = 5
        assert ours.stride() == tuple(theirs["stride"]) and ours.capacity(Coord(9)) == theirs["capacity"]
        assert [ours((i,)) for i in range(9)] == ours((np.arange(9),)).tolist() == theirs["offsets"].tolist()
        ref = TensorRef(np.arange(9, dtype=np.float32), ours)
        assert ref.at((4,)) == 4 and ref.stride() == tuple(theirs["stride"])


@pytest.mark.spec(
    "layout::TensorNCxHWx::packed",
    "layout::TensorCxRSKx::capacity",
    oracle="numpy",
    deviation="partial-channel-groups",
)
@settings(max_examples=25)
@given(extent=extents, x=st.integers(1, 5))
def test_packed_layouts_are_numpy_transposes(extent, x):
    n, h, w, c = extent
    groups = -(-c // x)
    orders = {
        TensorNHWC: np.arange(n * h * w * c).reshape(extent),
        TensorNCHW: np.arange(n * h * w * c).reshape(n, c, h, w).transpose(0, 2, 3, 1),
        TensorNCxHWx(x): np.arange(n * h * w * groups * x)
        .reshape(n, groups, h, w, x)
        .transpose(0, 2, 3, 1, 4),
        TensorCxRSKx(x): np.arange(n * h * w * groups * x)
        .reshape(groups, h, w, n, x)
        .transpose(3, 1, 2, 0, 4),
    }
    for kind, offsets in orders.items():
        packed = kind.packed(extent)
        assert packed.capacity(extent) == offsets.size
        assert np.array_equal(packed(tuple(np.indices(extent))), offsets.reshape(n, h, w, -1)[..., :c])


def test_a_view_of_images():
    images = np.arange(360, dtype=np.float32).reshape(2, 12, 3, 5)
    view = TensorView(images, TensorNCHW.packed(EXTENT), EXTENT)
    assert view.at((1, 2, 3, 7)) == images[1, 7, 2, 3] and view.capacity() == 360
    assert TensorRef.of(float32, TensorNCHW)(images, (5, 15, 180)).at((1, 2, 3, 7)) == images[1, 7, 2, 3]


def test_offsets_may_exceed_32_bits():
    assert TensorNHWC(1024, 2**20, 2**30)((5, 0, 0, 1)) == 5 * 2**30 + 1


def test_refusals():
    with pytest.raises(ValueError, match="too small"):
        TensorNHWC.packed(EXTENT).capacity((2, 3, 6, 12))
    with pytest.raises(ValueError, match="no inverse"):
        TensorNHWC().inverse(3)
    with pytest.raises(ValueError, match="Interleave"):
        TensorNCxHWx(0)
    with pytest.raises(TypeError, match="rank 4"):
        TensorNCHW()((1, 2))
