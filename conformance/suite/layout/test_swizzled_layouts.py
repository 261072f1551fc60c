"""The swizzled layouts of Volta and Turing."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import Coord, TensorRef, half_t, layout

TURING = [(16, 64), (16, 32), (8, 32), (4, 32), (1, 512), (32, 16), (64, 16), (128, 4)]
NOT_32 = [each for each in TURING if each[0] != 32]
VOLTA = [(16,), (8,), (64,)]
VOLTA_CROSSWISE = [(16, 32), (8, 24), (64, 8)]
INTERLEAVED = [(8, 32), (4, 64), (8, 16)]


def with_views(name, arguments):
    return dict.fromkeys((name, f"RowMajor{name}", f"ColumnMajor{name}"), arguments)


ARGUMENTS = {
    "TensorOpMultiplicand": TURING,
    **with_views("TensorOpMultiplicandCrosswise", TURING[1:6:2]),
    **with_views("TensorOpMultiplicandCongruous", [(16, 64), (32, 32), (8, 64)]),
    "TensorOpMultiplicandCongruous": NOT_32,
    "TensorOpMultiplicandCongruous<32>": [(32, 32), (32, 5)],
    **with_views("VoltaTensorOpMultiplicandCongruous", VOLTA),
    **with_views("VoltaTensorOpMultiplicandBCongruous", VOLTA),
    **with_views("VoltaTensorOpMultiplicandCrosswise", VOLTA_CROSSWISE),
    "TensorOpMultiplicandColumnMajorInterleaved": INTERLEAVED,
    "TensorOpMultiplicandRowMajorInterleaved": INTERLEAVED,
}
ONE_TO_ONE = [name for name in ARGUMENTS if "Interleaved" not in name]
INVERTIBLE = [
    name
    for name in ARGUMENTS
    if name.startswith(("Row", "Column"))
    or (name.startswith("TensorOpMultiplicandC") and name.endswith(("ous", "wise")))
]


def template(name):
    return name.partition("<")[0]


def spelling(name, arguments):
    return f"{template(name)}<{', '.join(map(str, arguments))}>"


def sample(name, arguments):
    """An extent that holds the pattern twice each way, and steps that reach every part of it."""
    if "Interleaved" in name:
        return (arguments[1], 64), (16, 1)
    vector = (64 if name.endswith("VoltaTensorOpMultiplicandCrosswise") else 128) // arguments[0]
    extent, step = (16 * vector, 64), (max(vector // 2 - 1, 1), 1)
    return (extent[::-1], step[::-1]) if name.startswith("Row") else (extent, step)


def call(name, arguments):
    (rows, columns), (down, across) = sample(name, arguments)
    return f"swizzled<{spelling(name, arguments)}>({{{rows}, {columns}}}, {{{down}, {across}}}, 1024)"


PROBE = Probe(
    "swizzled_layouts", [call(name, each) for name in ARGUMENTS for each in ARGUMENTS[name]], header="layouts"
)


def recorded(name):
    """Each instantiation of `name`, with a tile's extent, points in it, and what NVIDIA's class gave."""
    for arguments in ARGUMENTS[name]:
        (rows, columns), (down, across) = sample(name, arguments)
        points = tuple(np.mgrid[:rows:down, :columns:across].reshape(2, -1))
        yield (
            getattr(layout, template(name))(*arguments),
            (rows, columns),
            points,
            PROBE[call(name, arguments)],
        )


test_members = members_test(
    "swizzled_layout_members",
    {f"layout::{name}": [spelling(name, each) for each in ARGUMENTS[name]] for name in ARGUMENTS}
    | {"layout::PitchLinearShape": ["PitchLinearShape<64, 8>", "PitchLinearShape<0, 3>"]},
    header="layouts",
)


@each_name(ARGUMENTS, "__init__ packed operator() stride capacity", oracle="headers")
def test_offsets(name):
    for kind, extent, points, theirs in recorded(name):
        ours = kind.packed(extent)
        assert kind().stride() == tuple(theirs["default"])
        assert ours.stride() == tuple(theirs["packed"])
        ours.stride()[0] += 1024
        ldm = int(theirs["packed"][0]) + 1024
        for each in ours, kind(ldm), kind(ldm=ldm), kind(stride=Coord(ldm)):
            assert each.capacity(extent) == theirs["capacity"]
            assert np.array_equal(each(points), theirs["offsets"])
        last = ours(tuple(int(axis[-1]) for axis in points))
        assert type(last) is int and last == theirs["offsets"][-1]


@each_name(INVERTIBLE, "inverse", oracle="headers", deviation="swizzles-invert")
def test_inverse_undoes_the_headers_offsets(name):
    for kind, _, points, theirs in recorded(name):
        ours = kind(int(theirs["packed"][0]) + 1024)
        found = ours.inverse(theirs["offsets"])
        assert type(found) is kind.TensorCoord and found == points
        assert ours.inverse(int(theirs["offsets"][77])) == (points[0][77], points[1][77])
        with pytest.raises(ValueError, match="no inverse"):
            kind().inverse(0)


@each_name(
    [
        "TensorOpMultiplicand",
        "TensorOpMultiplicandCrosswise",
        "VoltaTensorOpMultiplicandCongruous",
        "VoltaTensorOpMultiplicandCrosswise",
    ],
    "operator()",
    oracle="headers",
    deviation="swizzles-repeat-backwards",
)
def test_negative_coordinates_reach_back_from_a_later_corner(name):
    for kind, corner, (contiguous, strided), theirs in recorded(name):
        ours = kind(int(theirs["packed"][0]) + 1024)
        behind = ours((contiguous - corner[0], strided - corner[1]))
        assert np.array_equal(ours(corner) + behind, theirs["offsets"])


@each_name(ONE_TO_ONE, "operator() packed capacity", oracle="property")
@settings(max_examples=8)
@given(
    bits=st.sampled_from([2, 4, 8, 16, 32, 64]),
    slots=st.sampled_from([1, 2, 4, 8]),
    along=st.integers(1, 3),
    across=st.integers(1, 3),
)
def test_a_packed_tile_is_permuted_in_whole_vectors(name, bits, slots, along, across):
    arguments = (32 if "<32>" in name else bits, slots * 128 // bits)[: len(ARGUMENTS[name][0])]
    kind = getattr(layout, template(name))(*arguments)
    vector = kind.kElementsPerAccess
    extent = 8 * vector * along, 16 * across
    points = tuple(np.indices(extent))
    if name.startswith("Row"):
        extent, points = extent[::-1], points[::-1]
    packed = kind.packed(extent)
    offsets = packed(points)
    assert np.array_equal(np.sort(offsets, axis=None), np.arange(packed.capacity(extent)))
    assert (offsets % vector == np.arange(len(offsets))[:, None] % vector).all()
    assert (offsets // vector == (offsets[::vector] // vector).repeat(vector, axis=0)).all()


@each_name(
    [name for name in ARGUMENTS if "Interleaved" in name],
    "operator() capacity",
    oracle="property",
    deviation="interleaved-swizzle-keeps-elements-apart",
)
@pytest.mark.parametrize("length", [8, 32, 128])
def test_interleaved_elements_have_places_of_their_own(name, length):
    extent = length, 1024 // length
    packed = getattr(layout, name)(8, length).packed(extent)
    offsets = packed(tuple(np.indices(extent)))
    assert np.array_equal(np.sort(offsets, axis=None), np.arange(1024))
    assert (offsets % 16 == np.arange(1024).reshape(extent[::-1]).T % 16).all()
    assert packed.capacity(extent) >= 1024


@pytest.mark.parametrize(("bits", "crosswise"), TURING)
def test_turing_stores_and_ldmatrix_have_no_bank_conflict(bits, crosswise):
    kind = layout.TensorOpMultiplicand(bits, crosswise)
    vector, line = np.indices((8 // kind.kFactor, 64))
    slots = kind(3 * crosswise)((vector * kind.kElementsPerAccess, line)) // kind.kElementsPerAccess % 8
    for eight_accesses in slots.reshape(-1, 8), slots.T.reshape(-1, 8):
        assert (np.sort(eight_accesses) == np.arange(8)).all()


@pytest.mark.parametrize(
    "name", ["VoltaTensorOpMultiplicandCongruous", "VoltaTensorOpMultiplicandBCongruous"]
)
def test_volta_docstrings_draw_the_swizzle(name):
    kind = getattr(layout, name)
    cells = [
        cell for row in kind.__doc__.splitlines() if row.startswith("        row") for cell in row.split()[2:]
    ]
    assert [kind(16)(64)((8 * int(vector), "abcd".index(line))) for line, vector in cells] == [
        *range(0, 256, 8)
    ]


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_layout_is_a_value_and_serves_a_tensor_ref(name):
    kind = getattr(layout, template(name))(*ARGUMENTS[name][0])
    ours, buffer = kind(64), np.zeros(64 * 64, np.float16)
    copies = copy.copy(ours), pickle.loads(pickle.dumps(ours)), eval(repr(ours), vars(layout))
    ref = TensorRef.of(half_t, kind)(buffer, 64)
    assert ref == TensorRef(buffer, ours) and all(each == ours for each in copies)
    ref[9, 13] = 1
    assert np.flatnonzero(buffer).tolist() == [ours((9, 13))]
    ours.stride()[0] = 128
    assert copies[0] == kind(64) != ours


@pytest.mark.parametrize(
    ("name", "arguments", "rule"),
    [
        ("TensorOpMultiplicand", (16, 128), "16, 32, 64 or 128 bytes"),
        ("RowMajorTensorOpMultiplicandCrosswise", (16, 24), "Crosswise = 24"),
        ("TensorOpMultiplicandCongruous", (16, 4), "16, 32, 64 or 128 bytes"),
        ("TensorOpMultiplicand", (0, 64), "ElementSize must be at least 1"),
        ("VoltaTensorOpMultiplicandCongruous", (24,), "must divide an access of 128 bits"),
        ("VoltaTensorOpMultiplicandCrosswise", (128, 8), "must divide an access of 64 bits"),
        ("VoltaTensorOpMultiplicandCrosswise", (16, 0), "KBlock"),
        ("TensorOpMultiplicandRowMajorInterleaved", (8, 256), "InterleavedK must divide 128"),
        ("PitchLinearShape", (4, -1), "Strided"),
    ],
)
def test_refusals(name, arguments, rule):
    with pytest.raises(ValueError, match=rule):
        getattr(layout, name)(*arguments)
