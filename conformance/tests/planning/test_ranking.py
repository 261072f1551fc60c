"""Candidates are weighed all at once, from tables that problems of one kind share. That changes no answer."""

import math
from dataclasses import replace
from random import Random

import pytest

from conformance.fitting.problems import drawn_rows, problem_of
from conformance.support.problems import TYPES, packed_problem
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES, mma, simt
from cutlass_py.backends.cuda.families.wgmma import ways as wgmma
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import Encoding, UnsupportedError

TABLES = {"wgmma": wgmma._TABLES, "mma": mma._TABLES, "simt": simt._TABLES}


def odd_problem(draw):
    """Of any type and orders, and perhaps misaligned, strided, padded, broadcast or interleaved."""

    def size(bits):
        multiple = draw.choice([1, 2, 4, 8, 64])
        return multiple * max(1, round(2 ** (bits * draw.random()) / multiple))

    def altered(operand):
        outer, inner, *steps = operand.strides
        changes = [
            {"alignment": operand.element.size},
            {"strides": (outer, 2 * inner, *(2 * x for x in steps))},
            {"strides": (outer, 8 * inner, *(8 * x if x > 1 else x for x in steps))},
            {"strides": (0, 0, *steps)},
            {"encoding": Encoding(groups=(1, 4))},
        ]
        return operand._replace(**draw.choice(changes)) if draw.random() < 0.2 else operand

    sizes = draw.choice([1, size(12)]), size(12), size(12), size(15)
    type, orders = draw.choice([*TYPES, *["bf16"] * 8]), "".join(draw.choices("NNT", k=3))
    problem = packed_problem(*sizes, type, orders, draw.choice(["none", "none", "beta", "bias_gelu"]))
    operands = {name: altered(getattr(problem, name)) for name in "abd"}
    return replace(problem, **operands, sources=tuple(map(altered, problem.sources))).normalized()


DRAW = Random(0)
PROBLEMS = [*map(problem_of, drawn_rows()), *(odd_problem(DRAW) for _ in range(1500))]

on_each_gpu = pytest.mark.parametrize("gpu", TYPICAL_GPUS.values(), ids=lambda gpu: gpu.architecture)


def sample(gpu):
    return Random(gpu.name).sample(PROBLEMS, 150 if gpu is H100 else 40)


@pytest.fixture
def uncorrected(monkeypatch):
    for tables in TABLES.values():
        monkeypatch.setattr(tables, "correction", lambda counts, times: times)


@on_each_gpu
def test_each_estimate_is_that_of_the_candidates_own_route(gpu, uncorrected):
    for problem in sample(gpu):
        times, configs = zip(*selection.ranked(problem, gpu), strict=True)
        assert list(times) == sorted(times)
        assert times == pytest.approx([Route(problem, x).microseconds(gpu) for x in configs], rel=1e-12)


def test_no_correction_is_of_more_than_a_fifth():
    problems = sample(H100)[:40]
    ratios = [t / Route(x, c).microseconds(H100) for x in problems for t, c in selection.ranked(x, H100)]
    assert 1 / 1.2 < min(ratios) < 0.98 and 1.02 < max(ratios) < 1.2


@pytest.mark.parametrize("is_invariant", [False, True], ids=["any order", "batch-invariant"])
def test_the_choice_is_the_least_of_the_whole_ranking(is_invariant):
    for problem in sample(H100):
        problem = replace(problem, batch_invariant=is_invariant)
        if not selection.shortlist(problem, H100):
            _, best = min(selection.ranked(problem, H100), key=lambda entry: entry[0])
            assert selection.choose(problem, H100) == best


@on_each_gpu
def test_no_estimate_is_below_its_familys_bound(gpu):
    for problem in sample(gpu):
        for family in FAMILIES.values():
            least = family.least_microseconds(problem, gpu)
            for config in family.candidates(problem, gpu) if least else []:
                assert least < Route(problem, config).microseconds(gpu)


@pytest.mark.parametrize("name", TABLES)
def test_problems_of_one_kind_have_the_same_kernels_and_layouts(name):
    """If not, a choice would depend on which came first. The family's `_kind` must then tell them apart."""
    tables, known = TABLES[name], {}

    def laid_out(problem, config):
        try:
            return config, tables.layout(problem, config, H100)
        except UnsupportedError:
            return config, None

    for problem in PROBLEMS:
        if any(FAMILIES[name].offers(problem, H100)):
            table = [laid_out(problem, config) for config in tables.kernels(problem, H100)]
            first, expected = known.setdefault(tables.kind(problem), (problem, table))
            assert table == expected, (first, problem)


@pytest.mark.parametrize("batch", [1, selection.MAX_EXTENT])
@pytest.mark.parametrize("side", [40, selection.MAX_EXTENT])
def test_the_largest_sizes_do_not_overflow(batch, side, request):
    problem = packed_problem(batch, side, side, selection.MAX_EXTENT, "bf16", "NN", "beta")
    for time, _ in selection.ranked(problem, H100):
        # A card makes under ten billion multiply-adds in a microsecond.
        assert batch * side**2 * problem.k / 1e10 < time < math.inf
    request.getfixturevalue("uncorrected")
    for time, config in selection.ranked(problem, H100):
        assert time == pytest.approx(Route(problem, config).microseconds(H100))
