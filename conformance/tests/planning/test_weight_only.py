"""Which kernels Hopper takes for quantized weights."""

from dataclasses import replace

import pytest

from conformance.support.problems import compile_route, packed_problem
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.expression import ACCUMULATOR, UP, Epilogue, apply
from cutlass_py.backends.problem import WHOLE, Groups, Operand, Scale
from cutlass_py.core import elements as e

ZEROS = Operand(e.uint8_t, (0, 0, 4096, 1))
KINDS = {
    "int4": (e.int4b_t, 32, 0),
    "uint4": (e.uint4b_t, 128, ZEROS),
    "int8": (e.int8_t, WHOLE, 0),
    "uint8": (e.uint8_t, 64, 128),
    "fp8": (e.float_e4m3_t, 128, 0),
    "fp8 with zeros": (e.float_e5m2_t, 32, ZEROS),
}


def layer(kind, m, n=4096, k=2048, order="T", gated=False, experts=0, output=e.bfloat16_t):
    element, group, zero = KINDS[kind]
    problem = packed_problem(1, m, n, k, "bf16", "N" + order)
    scale = Scale(Operand(e.float32, (0, 0, n, 1)), (group, 1), zero)
    b = problem.b._replace(element=element, strides=(0, n * k, *problem.b.strides[2:]), scale=scale)
    problem = replace(problem, b=b._replace(up=b if gated else None), d=problem.d._replace(element=output))
    if gated:
        problem = replace(problem, epilogue=Epilogue(apply("multiply", ACCUMULATOR, UP), e.float32))
    if experts:
        problem = replace(problem, batch=(1, experts), groups=Groups(Operand(e.int32_t, (0, 0, 0, 1)), "m"))
    return problem.normalized()


def steps(problem):
    route = Route(problem, selection.choose(problem, H100))
    return [type(step).__name__ for step, _ in route.kernels(H100)]


@pytest.mark.parametrize("experts", [0, 8])
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_never_copied(kind, gated, experts):
    for m, order, output in (1, "T", e.bfloat16_t), (40, "N", e.float32), (3000, "T", e.float32):
        assert steps(layer(kind, m, order=order, gated=gated, experts=experts, output=output)) == ["Product"]


def test_codes_that_tma_cannot_address_are_copied_as_codes():
    assert steps(layer("int8", 8, k=2047)) == ["Pack", "Pack", "Product"]
    assert steps(layer("int8", 8, k=1, order="N"))[-2:] == ["Pack", "Product"]


@pytest.mark.parametrize("experts", [0, 8])
@pytest.mark.parametrize("m", [1, 3000])
def test_weights_that_wgmma_cannot_take_are_not_copied_either(m, experts):
    problem, gate = (layer("uint4", m, gated=gated, experts=experts) for gated in (False, True))
    a, b = problem.a, problem.b
    by_rows = Scale(Operand(e.float32, (0, 0, 1, 0)), (1, WHOLE))
    for each in [
        replace(problem, b=b._replace(scale=b.scale._replace(block=(24, 1)))),
        replace(problem, a=a._replace(element=e.float32)),
        replace(problem, a=a._replace(element=e.int8_t, scale=by_rows)),
        replace(gate, b=b._replace(up=b._replace(scale=b.scale._replace(shift=(0, 7))))),
    ]:
        assert set(steps(each)) <= {"Product", "Reduce"}


def test_a_partner_that_is_broadcast_unlike_its_gate_takes_its_own_kernel():
    problem = replace(layer("int8", 8, gated=True), batch=(1, 3))
    b, d = (x._replace(strides=(0, 1 << 24, *x.strides[2:])) for x in (problem.b, problem.d))
    problem = replace(problem, b=b, d=d)
    assert steps(problem) == ["Product", "Product"]
    assert selection.planner(problem, H100) is None


@pytest.mark.parametrize("kind", ["uint4", "int8"])
def test_the_planner_gives_the_chosen_kernel_at_any_number_of_tokens(kind):
    planner = selection.planner(layer(kind, 2), H100)
    for m in 2, 9, 64, 200, 5000:
        config, kernel = planner(m)
        assert config == selection.choose(layer(kind, m), H100)
        [(_, routed)] = Route(layer(kind, m), config).kernels(H100)
        assert (kernel.source, kernel.tensor_maps) == (routed.source, routed.tensor_maps)


@pytest.mark.parametrize(
    "problem",
    [layer("uint4", 16), layer("fp8", 64, order="N"), layer("int4", 4096, gated=True, experts=8)],
    ids=["few tokens", "codes along N", "gated experts"],
)
def test_products_overlap_and_nothing_spills(problem):
    compiled = compile_route(problem, selection.choose(problem, H100))["wgmma_gemm"]
    assert "serialized" not in compiled.log
    assert compiled.spilled_bytes == 0
