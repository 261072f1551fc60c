"""The cost models, against an H100's recorded times. `nox -s fit` mends a failure after a change of model."""

import numpy as np
import pytest

from conformance.benchmarks.problems import layer_rows, random_rows, suite
from conformance.fitting import timings
from conformance.fitting.problems import drawn_rows, problem_of
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection

fit = pytest.importorskip("conformance.fitting.fit", reason="needs SciPy and JAX")

TIMED = timings.read()
FITTED, HELD_OUT = fit.split(TIMED)


def test_the_times_are_of_the_drawn_problems_and_none_is_a_benchmark():
    assert list(TIMED) == drawn_rows()
    assert not {row[2:] for row in TIMED} & {row[2:] for row in suite() + random_rows() + layer_rows()}


def test_the_chosen_kernel_is_near_the_best_recorded_on_problems_left_out_of_the_fit():
    regrets, were_timed = [], []
    for row, times in HELD_OUT.items():
        ranking = [config for _, config in selection.considered(problem_of(row), H100)]
        were_timed.append(ranking[0] in times)
        regrets.append(next(times[config] for config in ranking if config in times) / min(times.values()))
    assert np.mean(were_timed) > 0.95, "the models choose kernels that were never timed: run nox -s record"
    assert np.exp(np.log(regrets).mean()) < 1.02
    assert max(regrets) < 1.4


def test_no_weight_could_be_tenfold_off():
    """Each fits worse at ten times or a tenth of its value. So one that is changed so far fails here."""
    recording = fit.Recording(FITTED)
    weights = recording.weights()
    loss = recording.loss(weights)
    unsupported = [
        f"{model.__name__}: {name} times {factor}"
        for model, values in weights.items()
        for name, value in values._asdict().items()
        for factor in (0.1, 10)
        if recording.loss(weights | {model: values._replace(**{name: value * factor})}) <= loss
    ]
    assert unsupported == []
    assert {model.__name__.split(".")[-2] for model in weights} == {
        "wgmma",
        "mma",
        "simt",
        "small",
        "planning",
    }
