"""The choice of a `wgmma` kernel for groups, gates and scales, which needs no GPU."""

import ml_dtypes
import numpy as np
import pytest

import cutlass_py as cutlass
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.linalg._quantized import Grouped

N, K, GROUPS = 1024, 2048, 8
KINDS = {
    "gated": {"gated": True},
    "grouped": {"groups": (GROUPS,)},
    "grouped-gated": {"groups": (GROUPS,), "gated": True},
    "rows": {"blocks": ((1, K), (1, K))},
    "blocks": {"blocks": ((1, 128), (128, 128))},
    "lines": {"blocks": ((1, 128), (1, 128))},
    "grouped-rows": {"groups": (GROUPS,), "blocks": ((1, K), (1, K))},
    "grouped-blocks": {"groups": (GROUPS,), "blocks": ((1, 128), (128, 128))},
}


def factor(shape, block):
    if not block:
        return np.empty(shape, ml_dtypes.bfloat16)
    scale = np.empty((*shape[:-2], shape[-2] // block[0], K // block[1]), np.float32)
    return cutlass.Quantized(np.empty(shape, ml_dtypes.float8_e4m3fn), scale, block)


def problem_of(m, groups=(), blocks=(None, None), gated=False):
    w = factor((*groups, N, K), blocks[1]).mT
    w = Grouped(w, np.zeros(GROUPS, np.int32)) if groups else w
    return cutlass.MatmulPlan(factor((m, K), blocks[0]), w, gated=gated)._problem.normalized()


def chosen_kernel(problem):
    ((_, kernel),) = Route(problem, selection.choose(problem, H100)).kernels(H100)
    return kernel


def facts(kernel):
    return kernel.source, kernel.blocks, kernel.tensor_maps, [*map(bytes, kernel.arguments)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_m_gets_the_listed_kernel_that_a_route_would(kind):
    first = problem_of(100, **KINDS[kind])
    planner, listed = selection.planner(first, H100), selection.shortlist(first, H100)
    for m in 2, 77, 1000, 20001:
        _, kernel = planner(m)
        assert facts(kernel) == facts(chosen_kernel(problem_of(m, **KINDS[kind])))
        assert kernel.source in listed


@pytest.mark.parametrize("kind", ["gated", "rows", "blocks"])
def test_few_tiles_split_k_and_many_do_not(kind):
    few, many = (selection.choose(problem_of(m, **KINDS[kind]), H100) for m in (8, 8192))
    assert few.split_k > 1 == many.split_k
    assert few.tile.m * few.tile.n < many.tile.m * many.tile.n


@pytest.mark.parametrize("kind", ["gated", "grouped-gated", "lines", "grouped-blocks"])
def test_kernels_keep_their_registers_and_their_overlap(kind):
    compiled = compiler.compile_source(chosen_kernel(problem_of(8192, **KINDS[kind])).source)
    assert not compiled.spilled_bytes
    assert "serialized" not in compiled.log
