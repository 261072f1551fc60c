"""Linear layers take their kernels from one short list, whatever their number of rows."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_py as cutlass
from conformance.benchmarks.problems import MODELS
from conformance.support.problems import packed_problem
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route

ROWS = [*range(1, 70), *range(70, 8192, 131), 8192]


def sources(problem):
    return {kernel.source for _, kernel in Route(problem, selection.choose(problem, H100)).kernels(H100)}


@pytest.mark.parametrize("model", MODELS)
def test_a_models_layers_need_few_kernels(model):
    hidden, qkv, mlp, vocabulary = MODELS[model]
    listed = set(selection.shortlist(packed_problem(1, 100, hidden, hidden), H100))
    x, weight = np.empty((100, hidden), np.float16), np.empty((1024, hidden), np.float16)
    gated = selection.shortlist(cutlass.MatmulPlan(x, weight.T, gated=True)._problem, H100)
    assert listed and gated and len(listed) + len(gated) <= 24
    for n, k in (qkv, hidden), (hidden, hidden), (mlp, hidden), (hidden, mlp), (vocabulary, hidden):
        for m in ROWS:
            assert sources(packed_problem(1, m, n, k)) <= listed, (m, n, k)


@given(
    st.integers(1, 100) | st.integers(1, 100_000),
    st.integers(8, 4000),
    st.integers(8, 64),
    st.sampled_from(["f16", "bf16"]),
    st.sampled_from(["NT", "NN"]),
    st.sampled_from(["none", "bias_silu"]),
)
def test_any_layer_gets_a_listed_kernel_that_can_run(m, n, k, type, orders, epilogue):
    problem = packed_problem(1, m, 64 * n, 64 * k, type, orders, epilogue)
    selection.check(problem, selection.choose(problem, H100), H100)
    assert sources(problem) <= set(selection.shortlist(problem, H100))


def test_the_choice_does_not_depend_on_earlier_ones():
    problems = [packed_problem(1, m, n, 2048) for m in ROWS for n in (1024, 11008)]
    first = {problem: selection.choose(problem, H100) for problem in problems}
    random.Random(0).shuffle(problems)
    assert {problem: selection.choose(problem, H100) for problem in problems} == first


@pytest.mark.parametrize(("n", "k", "orders"), [(1024, 2048, "NT"), (11008, 4096, "NT"), (4096, 11008, "NN")])
def test_a_layers_first_m_gets_the_kernel_that_it_would_get_later(n, k, orders):
    """The first is weighed alone, and later ones a page at a time."""
    later = selection.planner(packed_problem(1, 9000, n, k, "bf16", orders), H100)
    later(9000)
    for m in ROWS[1:]:
        first = selection.planner(packed_problem(1, m, n, k, "bf16", orders), H100)
        assert first(m)[0] == later(m)[0], m


@pytest.mark.parametrize(
    "row",
    [
        (2, 64, 1024, 1024),
        (1, 64, 256, 1024),
        (1, 64, 1024, 1000),
        (1, 64, 512, 8192),
        (1, 64, 1024, 1024, "tf32"),
        (1, 64, 1024, 1024, "bf16", "TN"),
        (1, 64, 1024, 1024, "bf16", "NT", "beta"),
    ],
    ids=str,
)
def test_other_products_have_no_list(row):
    assert not selection.shortlist(packed_problem(*row), H100)


def test_other_gpus_have_no_list():
    assert not selection.shortlist(packed_problem(1, 64, 1024, 1024), TYPICAL_GPUS[80])
