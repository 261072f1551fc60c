"""Prints the results, and saves each part that ran whole as `results/benchmark-<part>.json`.

A missed target fails the run.
"""

import collections
import datetime
import json
import math
import os
import platform
import statistics
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from cutlass_py._version import __version__

from .problems import DEFAULT_SEED

RESULTS = Path(__file__).parents[1] / "results"

GROUP_TARGETS = {  # The geometric mean of the ratios, and the least ratio.
    "large": (1.03, 0.98),
    "batched": (1.02, 0.97),
    "skinny": (1.00, 0.95),
    "small": (4.5, 0.95),
    "ragged": (3.0, 2.0),
    "types": (1.01, 0.96),
    "fused": (1.35, 1.00),
    "random": (1.3, 0.85),
    "decode": (1.08, 0.95),
    "middle": (1.04, 0.92),
    "prefill": (1.02, 0.95),
    "grouped": (1.10, 1.00),
    "grouped-wgrad": (1.08, 0.98),
    "fp8-row": (1.08, 0.98),
    "fp8-block": (1.18, 1.00),
    "fp8-grouped": (1.20, 1.00),
    "int4, M up to 64": (2.5, 2.0),
    "int8, M up to 64": (1.65, 1.5),
    "int4 and int8, larger M": (0.97, 0.90),
    "swiglu": (1.10, 1.00),
}
SMALL_TB_PER_S = 2.3

_ON_CPU = ("cpu", "parts", "perplexity")
_PACKAGES = ("numpy", "torch", "cupy-cuda12x", "cupy-cuda13x", "cuda-bindings", "nvidia-cuda-nvrtc")


class Report:
    def __init__(self, config):
        self.seed = config.getoption("problem_seed")
        self.extra_folder = config.getoption("results_dir")
        self.sizes = {}
        self.entries = collections.defaultdict(list)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        report = yield
        if isinstance(collector, pytest.Module):
            self.sizes[_part(collector.path)] = len(report.result)
        return report

    def pytest_runtest_logreport(self, report):
        entry = dict(report.user_properties).get("result")
        if report.when != "call" or report.skipped or not entry:
            return
        if report.failed:
            entry.update(status="failed", reason=report.longrepr.reprcrash.message.partition("\n")[0])
        else:
            entry.update(status="ok")
        if "at_most" in entry or "at_least" in entry:
            least, most = entry.get("at_least", -math.inf), entry.get("at_most", math.inf)
            entry["met"] = report.passed and least <= entry["value"] <= most
        self.entries[_part(report.fspath)].append(entry)

    def pytest_sessionfinish(self, session):
        verdicts = [x for entries in self.entries.values() for x in (*entries, *summarize(entries).values())]
        if not all(verdict.get("met", True) for verdict in verdicts):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter):
        for part, entries in self.entries.items():
            results = {"part": part, "seed": self.seed, "machine": machine(on_gpu=part not in _ON_CPU)}
            results |= {"groups": summarize(entries), "rows": entries}
            terminalreporter.section(f"{part}, on {results['machine']['device']}")
            for line in lines(results):
                terminalreporter.line(line)

            whole = len(entries) == self.sizes[part] and self.seed == DEFAULT_SEED
            for folder in filter(None, (whole and RESULTS, self.extra_folder)):
                path = folder / f"benchmark-{part}.json"
                folder.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(_rounded(results), indent=1) + "\n")
                terminalreporter.line(f"Saved in {path}")


def summarize(entries):
    """Each group's figures against its targets, over the rows that ran."""
    groups = {}
    for group, (mean_target, least_target) in GROUP_TARGETS.items():
        rows = [entry for entry in entries if entry.get("group") == group]
        timed = [row for row in rows if row["status"] == "ok"]
        if not timed:
            continue
        ratios = [row["ratio"] for row in timed]
        mean, least = statistics.geometric_mean(ratios), min(ratios)
        fast = group != "small" or all(row["tb_per_s"] >= SMALL_TB_PER_S for row in timed)
        groups[group] = {
            "rows": len(rows),
            "timed": len(timed),
            "geometric_mean": mean,
            "least": least,
            "geometric_mean_target": mean_target,
            "least_target": least_target,
            "met": len(timed) == len(rows) and mean >= mean_target and least >= least_target and fast,
        }
        if tuned := [row["tuned_ratio"] for row in timed if "tuned_ratio" in row]:
            groups[group]["against_tuned"] = statistics.geometric_mean(tuned)
    return groups


def lines(results):
    if any("group" in entry for entry in results["rows"]):
        yield f"{'':48}{'ratio':>7}{'ours, us':>10}{'peer, us':>10}{'TFLOP/s':>9}{'TB/s':>6}  kernel (peer)"
    for entry in results["rows"]:
        name = f"{entry['group']}:{entry['name']}" if "group" in entry else entry["name"]
        if entry["status"] != "ok":
            yield f"{name:48} {entry['status']}: {entry['reason']} {entry.get('kernel', '')}"
        elif "group" in entry:
            columns = "{ratio:7.3f}{ours_us:10.1f}{peer_us:10.1f}{tflops:9.1f}{tb_per_s:6.2f}".format(**entry)
            yield f"{name:48}{columns}  {entry.get('kernel', '')} ({entry['peer']})"
        else:
            yield _figure(entry)
    for group, figures in results["groups"].items():
        tuned = "{against_tuned:.3f} against tuned cuBLASLt, " * ("against_tuned" in figures)
        yield (
            "{group:8} geometric mean {geometric_mean:.3f} (target {geometric_mean_target:.2f}), "
            "least {least:.3f} (target {least_target:.2f}), " + tuned + "{timed} of {rows} rows: {verdict}"
        ).format(group=group, verdict=_verdict(figures["met"]), **figures)


def _figure(entry):
    side = "at_most" if "at_most" in entry else "at_least"
    line = f"{entry['name']}: {entry['value']:.3g} {entry['unit']}"
    if "ours_us" in entry:
        line += f", {entry['ours_us']:.1f} us against {entry['peer_us']:.1f}"
    if "compiles" in entry:
        line += f", of {entry['compiles']} compiles"
    if side not in entry:
        return line
    return f"{line} (target {side.replace('_', ' ')} {entry[side]}): {_verdict(entry['met'])}"


def _verdict(met):
    return "met" if met else "MISSED"


def machine(on_gpu):
    versions = {"python": platform.python_version(), "cutlass_py": __version__}
    for package in _PACKAGES if on_gpu else ("numpy",):
        for distribution in metadata.distributions(name=package):
            versions.setdefault(package, distribution.version)
    if on_gpu:
        torch = sys.modules["torch"]
        device, versions["cuda"] = torch.cuda.get_device_name(), torch.version.cuda
    else:
        device = f"{os.cpu_count()} {platform.machine()} cores"
    date = datetime.date.today().isoformat()
    return {"device": device, "date": date, "commit": _commit(), "versions": versions}


def _commit():
    """The checkout's commit. A copy without its history can name it in CUTLASS_PY_COMMIT."""
    try:
        git = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=RESULTS.parent, capture_output=True)
    except FileNotFoundError:
        git = None
    return os.environ.get("CUTLASS_PY_COMMIT") or (git and git.stdout.decode().strip()) or "unknown"


def _part(path):
    return Path(path).stem.removeprefix("test_")


def _rounded(value):
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
