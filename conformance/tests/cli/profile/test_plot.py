"""``--plot``."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conformance.support.profiler import SMALL, column, rows, saved
from cutlass_py.cli._profile import plot


def plotted(flags, name="profile.svg"):
    """The chart's texts, and the x of each corner of each line or bar."""
    rows(f"{SMALL} {flags}")
    chart = ElementTree.parse(name).getroot()
    # The data and the grid are clipped to the axes, and only the grid is translucent.
    paths = [x for x in chart.findall(".//{*}path[@clip-path]") if "opacity" not in x.get("style")]
    corners = [list(map(float, re.findall(r"[ML] (\S+)", x.get("d")))) for x in paths]
    return {x.text for x in chart.findall(".//{*}text")}, corners


def test_a_plot_has_a_line_for_each_series_or_else_bars():
    texts, lines = plotted("--k=8:32:8 --beta=0,1 --plot")
    assert [len(line) for line in lines] == [4, 4]
    assert {"matmul beta=0", "matmul beta=1", "k"} <= texts

    bars = [max(bar) - min(bar) for bar in plotted("--beta=0,1 --plot=x.svg", "x.svg")[1]]
    speeds = sorted(map(float, column(saved(), "GFLOPs")), reverse=True)
    assert bars[1] / bars[0] == pytest.approx(speeds[1] / speeds[0], abs=0.01)


def test_a_plot_says_what_is_fixed_and_what_is_left_out():
    texts, lines = plotted("--k=8,16 --beta=0,1,2,3,4,5,6,7,8 --plot")
    assert len(lines) == 8 and "These are the fastest 8 of 9." in texts
    assert any(text.startswith("m=48 n=32 batch_count=1 ") for text in texts)
    assert plotted("--profiling-enabled=false --plot") == ({"Nothing was timed"}, [])


def test_a_plot_keeps_dollar_signs(monkeypatch):
    draw = plot.plot
    monkeypatch.setattr(plot, "plot", lambda results, device, path: draw(results, "$x_$ <y>", path))
    assert "GFLOP/s on $x_$ <y>" in plotted("--plot")[0]


def test_without_matplotlib_only_a_plot_is_refused():
    script = "import sys; sys.modules['matplotlib'] = None; from cutlass_py.cli import main; main()"
    command = [sys.executable, "-c", script, "profile", "--device=cpu", "--output=out", *SMALL.split()]
    refused = subprocess.run([*command, "--plot"], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout, list(Path().iterdir())) == (2, "", [])
    assert 'pip install ".[plot]" in the checkout' in refused.stderr
    assert subprocess.run(command, capture_output=True).returncode == 0
