"""Options and fixtures of the benchmarks. Each module is one part, with its own file of results."""

from pathlib import Path

import pytest

from .problems import DEFAULT_SEED
from .report import Report
from .timing import medians


def pytest_addoption(parser):
    parser.addoption(
        "--problem-seed", type=int, default=DEFAULT_SEED, help="seed of the random problems and the layers"
    )
    parser.addoption("--results-dir", type=Path, help="also write this run's results here, whole or not")


def pytest_configure(config):
    config.pluginmanager.register(Report(config))


class SampleClock:
    """pytest-benchmark's timer. It cannot interleave contenders, so it is given the samples of ours."""

    seconds = 0.0

    def __call__(self):
        return self.seconds

    def advance(self, microseconds):
        self.seconds += microseconds / 1e6


_CLOCK = SampleClock()


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.benchmark(timer=_CLOCK))


@pytest.fixture
def result(record_property):
    """This benchmark's entry in the results, for it to fill in."""
    entry = {}
    record_property("result", entry)
    return entry


@pytest.fixture
def compare(benchmark, result):
    """Records the samples of "ours" beside those of the fastest other contender."""

    def compare(samples):
        times = medians(samples)
        ours = times.pop("ours")
        peer = min(times, key=times.get)
        result.update(ours_us=ours, peer=peer, peer_us=times[peer], ratio=times[peer] / ours)
        rounds = iter(samples["ours"])
        benchmark.pedantic(lambda: _CLOCK.advance(next(rounds)), rounds=len(samples["ours"]))
        benchmark.extra_info.update(result)

    return compare


@pytest.fixture(scope="session")
def gpu():
    """PyTorch, which has a GPU."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU, and PyTorch built for CUDA")
    return torch


@pytest.fixture(scope="session")
def plans(request, gpu):
    from .contenders import plan_all

    parameters = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    return plan_all([each["row"] for each in parameters if "row" in each])


@pytest.fixture
def race_cublas(plans, compare, result):
    """Times `matmul` against cuBLAS on one row."""
    from .contenders import RUNNER_UP, race

    def race_cublas(row):
        result.update(row._asdict())
        result["kernel"] = plans[row].result().description.name
        samples = race(row)
        times = medians(samples)
        # Only a user who tunes gets another of cuBLASLt's choices, so it is reported but is not the peer.
        compare({name: each for name, each in samples.items() if name != RUNNER_UP})
        microseconds = result["ours_us"]
        tuned = min(times.get(RUNNER_UP, result["peer_us"]), result["peer_us"])
        result.update(tuned_us=tuned, tuned_ratio=tuned / microseconds)
        result.update(tflops=row.flops / microseconds / 1e6, tb_per_s=row.bytes / microseconds / 1e6)

    return race_cublas
