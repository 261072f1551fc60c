"""Kernel choice and routes: pure functions, so no GPU."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.support.problems import TYPES, compile_route, packed_problem
from cutlass_py.backends.cuda.common.arguments import divisor
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import UnsupportedError

sizes = st.integers(0, 13).flatmap(lambda bits: st.integers(1, 1 << bits))
problems = st.builds(
    packed_problem,
    sizes,
    sizes,
    sizes,
    sizes,
    st.sampled_from(list(TYPES)),
    st.text("NT", min_size=3, max_size=3),
    st.sampled_from(["none", "beta"]),
)


@pytest.mark.parametrize("gpu", TYPICAL_GPUS.values(), ids=lambda gpu: gpu.architecture)
@given(problem=problems)
def test_every_problem_has_kernels_that_fit(problem, gpu):
    ranking = selection.ranked(problem, gpu)
    for _, config in ranking[:: 1 + len(ranking) // 6]:
        for _, kernel in Route(problem, config).kernels(gpu):
            assert kernel.shared_bytes <= gpu.shared_bytes
            assert 0 < kernel.blocks < 2**31


def test_a_split_candidate_that_does_not_fit_leaves_the_rest():
    problem, t4 = packed_problem(1, 64, 1001, 4096, "f16", "NN"), TYPICAL_GPUS[75]
    for _, config in selection.ranked(problem, t4):
        assert Route(problem, config).product.kernel(t4).shared_bytes <= t4.shared_bytes


@pytest.mark.parametrize("orders", ["NNN", "NTN", "TNT", "TTT"])
def test_an_aligned_product_is_one_wgmma_kernel_and_no_scratch(orders):
    problem = packed_problem(4, 3000, 2000, 1000, "f16", orders)
    route = Route(problem, selection.choose(problem, H100))
    assert [kernel.entry for _, kernel in route.kernels(H100)] == ["wgmma_gemm"]
    assert route.scratch.bytes == 0


def test_packing_does_not_expand_a_broadcast_operand():
    problem = packed_problem(50, 3000, 2001, 1000, "f16", "NN")
    problem = dataclasses.replace(problem, b=problem.b._replace(strides=(0, 0, 2001, 1)))
    assert Route(problem, selection.choose(problem, H100)).scratch.bytes == 1000 * 2048 * 2


@pytest.mark.parametrize("gpu", TYPICAL_GPUS.values(), ids=lambda gpu: gpu.architecture)
def test_an_empty_k_compiles_everywhere(gpu):
    problem = packed_problem(2, 5, 7, 0, "bf16", "NN", "bias_gelu")
    (compiled,) = compile_route(problem, selection.choose(problem, gpu), gpu).values()
    assert compiled.cubin.startswith(b"\x7fELF")


def test_limits_are_refused_by_name():
    with pytest.raises(UnsupportedError, match="k is 2147483648"):
        selection.choose(packed_problem(1, 1, 1, 2**31), H100)
    with pytest.raises(UnsupportedError, match=r"compute capability 7\.0"):
        selection.choose(packed_problem(1, 8, 8, 8), H100._replace(capability=70))


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_a_divisor_divides(value, dividend):
    _, multiplier, shift = divisor(value)
    for x in (dividend, value - 1, value, 2**31 - 1):
        assert ((x * multiplier >> 32) + x) % 2**32 >> shift == x // value
