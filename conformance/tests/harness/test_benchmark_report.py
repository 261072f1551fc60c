"""A benchmark that misses its target says so, in what it saves and in its exit status."""

import json
import shutil
import subprocess
import sys

import pytest

from conformance.support.processes import ROOT

FIGURE = """
def test_figure(result):
    result.update(name="a figure", unit="s", value={}, at_most=1.5)
"""
GROUP = """
def test_row(result):
    times = dict.fromkeys(("ours_us", "peer_us", "tflops", "tb_per_s", "tuned_ratio"), 1)
    result.update(times, group="decode", name="a row", ratio={}, kernel="k", peer="p")
"""


@pytest.mark.parametrize(
    ("module", "is_met"),
    [
        (FIGURE.format(1.5), True),
        (FIGURE.format(1.6), False),
        (GROUP.format(1.1), True),
        (GROUP.format(1.0), False),
    ],
    ids=["figure met", "figure missed", "group met", "group missed"],
)
def test_a_missed_target_is_saved_as_missed_and_fails_the_run(module, is_met, tmp_path):
    folder = shutil.copytree(ROOT / "conformance/benchmarks", tmp_path / "benchmarks")
    (folder / "test_cpu.py").write_text(module)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", folder / "test_cpu.py"], cwd=ROOT, capture_output=True, text=True
    )
    saved = json.loads((tmp_path / "results/benchmark-cpu.json").read_text())
    assert (saved["groups"].get("decode") or saved["rows"][0])["met"] is is_met
    assert (done.returncode, "MISSED" in done.stdout) == (int(not is_met), not is_met)
