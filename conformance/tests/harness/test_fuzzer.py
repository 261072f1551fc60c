"""A short run of the fuzzer, and proof that it sees faults. `nox -s fuzz` is the long run."""

import pytest

import cutlass_py as cutlass
from conformance.fuzz import work
from conformance.fuzz.cases import GROUP, case
from conformance.fuzz.composites import CompositeCase
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.linalg import _call


def test_a_problem_from_each_of_many_groups_on_the_cpu():
    assert work.failures(0, range(0, 200 * GROUP, GROUP), "cpu") == []


def test_composite_problems_have_kernels_on_any_gpu(monkeypatch):
    make_plan, planned = _call.make_plan, []

    def plan_for_gpus_too(problem, *arguments):
        gpu = [H100, TYPICAL_GPUS[80], H100, TYPICAL_GPUS[75]][len(planned) % 4]
        if not problem.batch_invariant:
            planned.append(Route(problem.normalized(), selection.choose(problem, gpu)).kernels(gpu))
        return make_plan(problem, *arguments)

    monkeypatch.setattr(_call, "make_plan", plan_for_gpus_too)
    numbers = [x for x in range(0, 150 * GROUP, GROUP) if isinstance(case(1, x), CompositeCase)]
    assert work.failures(1, numbers, "cpu") == [] and len(planned) > 30 and all(planned)


@pytest.mark.gpu
@pytest.mark.parametrize("group", range(8))
def test_a_few_problems_of_a_group_on_the_gpu(group):
    assert work.failures(0, range(group * GROUP, group * GROUP + 4), "gpu") == []


def test_every_problem_is_dealt_once():
    assert sorted(number for task in work.tasks(0, 2001) for number in task) == list(range(2001))


def spoils_an_element(out):
    out[(-1,) * out.ndim] = 77


def writes_past_the_end(out):
    out.base[-1] = 0


@pytest.mark.parametrize("fault", [spoils_an_element, writes_past_the_end])
def test_a_fault_is_found_and_its_command_printed(fault, monkeypatch):
    matmul = cutlass.matmul
    monkeypatch.setattr(cutlass, "matmul", lambda *arrays, **options: fault(matmul(*arrays, **options)))
    numbers = [number for number in range(0, 40 * GROUP, GROUP) if case(0, number).entry == "matmul"][:5]
    lines = work.failures(0, numbers, "cpu")
    assert [line.partition(": ")[0] for line in lines] == [
        f"python -m conformance.fuzz --device cpu --seed 0 --only {number}  # AssertionError"
        for number in numbers
    ]
