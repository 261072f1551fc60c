"""What a route does with the scales, gates and groups that a kernel does not take."""

from dataclasses import replace

import pytest

from conformance.support.problems import compile_route, packed_problem
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.planning.step import Product
from cutlass_py.backends.expression import ACCUMULATOR, UP, Epilogue, apply
from cutlass_py.backends.problem import WHOLE, Groups, KernelConfig, Mnk, Operand, Scale, UnsupportedError
from cutlass_py.core import elements as e

SIMT = KernelConfig("simt", Mnk(32, 32, 8), Mnk(16, 16, 8), Mnk(1, 1, 1), 2)
MMA = KernelConfig("mma", Mnk(64, 64, 32), Mnk(32, 32, 32), Mnk(16, 8, 16), 3)
ROWS, COLUMNS, TENSOR = (1, WHOLE), (WHOLE, 1), (WHOLE, WHOLE)
ZEROS = Operand(e.uint8_t, (0, 0, 64, 1))


def quantized(a=None, b=None, k=256, orders="NT"):
    """Each factor is None for bfloat16, or its type, its block, and perhaps its zero point."""
    problem = packed_problem(1, 96, 64, k, "bf16", orders)
    for name, (element, block, *zero) in [x for x in (("a", a), ("b", b)) if x[1]]:
        strides = (0, 0, 64 * (block[0] < WHOLE), int(block[1] < WHOLE))
        scale = Scale(Operand(e.float32, strides), block, *zero)
        problem = replace(problem, **{name: getattr(problem, name)._replace(element=element, scale=scale)})
    return problem.normalized()


def gated(problem):
    epilogue = Epilogue(apply("multiply", apply("silu", ACCUMULATOR), UP), e.float32)
    return replace(problem, b=problem.b._replace(up=problem.b), epilogue=epilogue)


def grouped(problem, axis="m"):
    def stepping(x):
        return x._replace(strides=(0, 1 << 16, *x.strides[2:]), up=x.up and stepping(x.up))

    name = {"m": "b", "k": "d"}[axis]
    groups = Groups(Operand(e.int32_t, (0, 0, 0, 1)), axis)
    return replace(problem, batch=(1, 5), groups=groups, **{name: stepping(getattr(problem, name))})


def launches(problem, config=SIMT):
    """Each step's kind, and the buffers of its operands."""
    steps = Route(problem, config).steps
    return [(type(step).__name__, *(step.buffers[name] for name in step.problem.names)) for step in steps]


@pytest.mark.parametrize(("element", "sums"), [(e.float_e4m3_t, e.float32), (e.int8_t, e.int32_t)])
@pytest.mark.parametrize("blocks", [(ROWS, COLUMNS), (TENSOR, TENSOR), ((1, 256), (300, 1))])
def test_scales_that_do_not_vary_along_k_are_read_by_the_epilogue(element, sums, blocks):
    problem = quantized((element, blocks[0]), (element, blocks[1]))
    assert launches(problem) == [("Product", "a", "b", "d", "a_scale", "b_scale")]
    assert launches(problem, replace(SIMT, transposed=True)) == [
        ("Product", "b", "a", "d", "a_scale", "b_scale")
    ]
    assert Route(problem, SIMT).product.problem.accumulator is sums


@pytest.mark.parametrize(("element", "k"), [(e.int8_t, 1 << 17), (e.uint8_t, 33026)])
def test_bytes_whose_sum_could_overflow_are_multiplied_as_floats(element, k):
    for depth, types in (k - 1, (element, e.int32_t)), (k, (e.half_t, e.float32)):
        product = Route(quantized((element, ROWS), (element, COLUMNS), depth), MMA).product.problem
        assert (product.a.element, product.accumulator) == types


@pytest.mark.parametrize(
    ("a", "b", "element"),
    [
        (None, (e.uint4b_t, (128, 1), ZEROS), e.bfloat16_t),
        ((e.int8_t, ROWS), None, e.bfloat16_t),
        ((e.float_e4m3_t, (1, 128)), (e.float_e4m3_t, (128, 128)), e.float32),
        ((e.uint8_t, ROWS, 128), (e.int8_t, COLUMNS), e.float32),
        ((e.int8_t, ROWS), (e.int4b_t, COLUMNS), e.float32),
        ((e.int8_t, ROWS), (e.float_e5m2_t, COLUMNS), e.half_t),
    ],
)
def test_only_a_narrow_partner_makes_a_dequantized_factor_round(a, b, element):
    product = Route(quantized(a, b), MMA).product.problem
    assert product.is_ordinary
    assert (product.a.element, product.b.element, product.accumulator) == (element, element, e.float32)


def test_a_gate_is_two_products_each_with_its_own_scales():
    assert launches(gated(quantized(None, (e.uint8_t, (32, 1), ZEROS))), MMA) == [
        ("Dequantize", "b_up", "b_up", "scratch0", "b_up_scale", "b_up_zero"),
        ("Dequantize", "b", "b", "scratch1", "b_scale", "b_zero"),
        ("Product", "a", "scratch0", "scratch2"),
        ("Product", "a", "scratch1", "d", "scratch2"),
    ]


def test_16_bit_scales_are_widened_for_hopper_and_their_factors_left_alone():
    problem = quantized((e.float_e4m3_t, (1, 128)), (e.float_e4m3_t, (128, 128)))
    scale = problem.b.scale._replace(values=problem.b.scale.values._replace(element=e.bfloat16_t))
    problem = replace(problem, b=problem.b._replace(scale=scale))
    config = selection.choose(problem, H100)
    assert launches(problem, config) == [
        ("Dequantize", "b_scale", "b_scale", "scratch0"),
        ("Product", "a", "b", "d", "a_scale", "scratch0"),
    ]
    assert Route(problem, config).scratch.bytes < 64


def test_a_kernel_that_applies_scales_keeps_them_through_transposing_and_packing(monkeypatch):
    monkeypatch.setattr(type(FAMILIES["simt"]), "packing", lambda *_: "rows")
    problem = grouped(gated(quantized(None, (e.int8_t, (32, 1)))))
    steps = launches(problem, replace(SIMT, transposed=True))
    assert [step[1] for step in steps if step[0] == "Pack"] == ["b_up", "a", "b", "a"]
    assert [step for step in steps if step[0] == "Product"] == [
        ("Product", "scratch1", "scratch2", "scratch0", "b_up_scale", "offsets"),
        ("Product", "scratch3", "scratch4", "d", "scratch0", "b_scale", "offsets"),
    ]


@pytest.mark.parametrize(("axis", "packed"), [("m", ["a"]), ("k", ["b"])])
def test_lines_that_groups_would_cut_are_turned_for_a_family_that_asks(monkeypatch, axis, packed):
    monkeypatch.setattr(type(FAMILIES["simt"]), "cuts_lines", False)
    route = Route(grouped(quantized(orders="TT"), axis), SIMT)
    assert [step.buffers["a"] for step in route.steps[:-1]] == packed
    product = route.product.problem
    assert (product.a.strides[3], product.b.strides[2]) == (1, 1) or axis == "k"
    assert (product.a.strides[2], product.b.strides[3]) == (1, 1) or axis == "m"


def test_a_second_kernel_does_not_add_the_slices_of_groups():
    with pytest.raises(UnsupportedError, match="slices of K of a grouped"):
        Route(grouped(quantized()), replace(SIMT, split_k=2))


def test_a_family_refuses_scales_that_it_does_not_declare():
    with pytest.raises(UnsupportedError, match="scales or gate"):
        Product.of(quantized(None, (e.int8_t, COLUMNS)), MMA).kernel(H100)


PROBLEMS = {
    75: gated(quantized(None, (e.uint4b_t, (32, 1), ZEROS))),
    80: quantized((e.int8_t, ROWS), (e.int8_t, COLUMNS)),
    89: quantized((e.float_e4m3_t, (1, 128)), (e.float_e5m2_t, (128, 128))),
}


@pytest.mark.parametrize("capability", TYPICAL_GPUS)
@pytest.mark.parametrize("shape", [{}, {"k": 0}, {"m": 1}, {"m": 0}])
def test_every_gpu_has_a_route(capability, shape):
    for problem in PROBLEMS.values():
        problem, gpu = replace(problem, **shape).normalized(), TYPICAL_GPUS[capability]
        config = selection.choose(problem, gpu)
        assert problem.is_empty or Route(problem, config).kernels(gpu)


@pytest.mark.parametrize("capability", PROBLEMS)
def test_routes_compile_for_older_gpus(capability):
    problem, gpu = PROBLEMS[capability], TYPICAL_GPUS[capability]
    cubins = compile_route(problem, selection.choose(problem, gpu), gpu)
    assert all(cubins.values())
    assert ("dequantize" in cubins) == (capability != 80 and "simt_gemm" not in cubins)
