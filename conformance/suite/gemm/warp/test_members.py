"""The typedefs and constants of the warp-level classes, against NVIDIA's headers."""

import numpy as np
import pytest

from conformance.harness import each_name, load
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import Array, arch, int8_t
from cutlass_py.gemm import warp

from .cases import ITERATORS, OTHERS, PRODUCTS, TURING, VOLTA, WMMA, WMMA_SUMS, ours

SPELLINGS = {f"gemm::warp::{name}": [*each] for name, each in (ITERATORS | PRODUCTS | OTHERS).items()}
WITH_POLICY = [name for name in SPELLINGS if f"{name}::Policy" in load().entities]
# Since 2.0 the last arguments of these have changed their meaning.
TEMPLATES = {
    "gemm::warp::MmaTensorOp": lambda *arguments: warp.MmaTensorOp(*arguments[:10]),
    "gemm::warp::MmaTensorOpWmma": lambda *arguments: warp.MmaTensorOpWmma(*arguments[:9]),
}
WMMA_ITERATORS = [f"gemm::warp::{name}" for name in (f"{WMMA}<kA>", f"{WMMA}<kB>", WMMA_SUMS)]
# These are CUDA's types, or C++'s `bool`. Other tests have them.
WITHOUT = dict.fromkeys(WMMA_ITERATORS, "Fragment WmmaDataType") | {
    "gemm::warp::MmaTensorOpWmma": "FragmentA FragmentB FragmentC",
    "gemm::warp::MmaSimt": "dp4a_type",
}

test_members = members_test("warp_members", SPELLINGS, header="warp", without=WITHOUT, templates=TEMPLATES)
test_nested_policies = pytest.mark.spec(*WITH_POLICY, members="Policy", oracle="headers")(
    members_test(
        "warp_policies",
        {f"{name}::Policy": [f"{each}::Policy" for each in SPELLINGS[name]] for name in WITH_POLICY},
        header="warp",
    )
)

PLACES = Probe("warp_lanes", (f"lane_places<{each}>()" for each in OTHERS["MmaSimtPolicy"]), header="warp")


@pytest.mark.spec("MmaSimtPolicy::get_lane_layout", oracle="headers")
@pytest.mark.parametrize("spelling", OTHERS["MmaSimtPolicy"])
def test_lanes_have_their_places(spelling):
    layout = ours(spelling).get_lane_layout()
    places = [tuple(layout.inverse(lane)) for lane in range(32)]
    assert np.array_equal(np.ravel(places), PLACES[f"lane_places<{spelling}>()"]["places"])


@pytest.mark.spec("MmaSimt::dp4a_type", oracle="spec")
def test_only_interleaved_bytes_select_dp4a():
    assert [ours(each).dp4a_type for each in PRODUCTS["MmaSimt"]] == [bool, bool, int8_t]


@each_name([name for name in ITERATORS if name.startswith((TURING, VOLTA))], "Fragment", oracle="spec")
def test_a_multiplicand_has_room_for_the_whole_tile(name):
    for kind in map(ours, ITERATORS[name]):
        copies = 2 if name.startswith(VOLTA) else 1
        assert kind.Fragment == Array(kind.Element, kind.Shape.kCount // 32 * copies)


@pytest.mark.spec("warp::MmaTensorOp", "MmaVoltaTensorOp", members="FragmentA FragmentB", oracle="spec")
@pytest.mark.parametrize(("name", "copies"), [("MmaTensorOp", 1), ("MmaVoltaTensorOp", 2)])
def test_a_product_has_room_for_its_whole_k(name, copies):
    for kind in map(ours, PRODUCTS[name]):
        assert kind.FragmentA == Array(kind.ElementA, kind.Shape.kMK // 32 * copies)
        assert kind.FragmentB == Array(kind.ElementB, kind.Shape.kKN // 32 * copies)


@pytest.mark.spec(*WMMA_ITERATORS, members="WmmaDataType", oracle="spec")
def test_wmma_names_an_element_as_we_do():
    for kind in (ours(each) for name in WMMA_ITERATORS for each in SPELLINGS[name]):
        assert kind.WmmaDataType is kind.Element


@pytest.mark.spec("MmaTensorOpWmma::OperatorClass", oracle="spec")
def test_wmma_counts_as_a_tensor_op():
    assert ours(PRODUCTS["MmaTensorOpWmma"][0]).OperatorClass is arch.OpClassTensorOp
