"""The Sphinx extension, on a small spec of its own."""

import os
import re
import subprocess
import sys

import pytest

from conformance.benchmarks.report import GROUP_TARGETS, summarize
from conformance.harness import load
from conformance.harness.binding import docstring
from conformance.harness.ledger import Check, Ledger, listed
from conformance.support.processes import ROOT
from cutlass_py import NumericConverter, float32, int8_t
from docs.extension.benchmark import benchmark_text
from docs.extension.markup import plain
from docs.extension.proof import Proof
from docs.extension.results import ledger_text

HOSTILE = "<script>alert(1)</script> *not bold* |x| a_ :ref:`y`"
SPEC = f"""
version = "9.9"
header = '"><script>alert(2)</script>'

[[entity]]
name = "MatrixShape"
kind = "struct"
tier = "core"
template = ["int Row_", "int Column_"]
sample = "MatrixShape(16, 6)"
members = ["static int const kCount = Row_ * Column_"]

[[entity]]
name = "novel::Widget"
kind = "class"
tier = "device"
members = ["int spin(float turns = 2) const", "Widget operator++(int)", "MatrixShape<1, 2> size[2]"]
unported."operator++" = "{HOSTILE}"

[[entity]]
name = "novel::Relic"
kind = "class"
tier = "parts"
members = ["void rust()"]
unported = "It never compiled."

[[entity]]
name = "NumericConverter"
kind = "struct"
tier = "parts"
template = ["typename T", "typename S"]

[[entity]]
name = "NumericConverter<f16>"
kind = "specialization"
tier = "parts"
template = ["typename S"]
arguments = "half_t, S"
sample = "NumericConverter(half_t, float32)"
members = ["using result_type = half_t"]

[[entity]]
name = "NumericConverter<s8>"
kind = "specialization"
tier = "parts"
template = ["typename S"]
arguments = "int8_t, S"
sample = "NumericConverter(int8_t, float32)"
members = ["using result_type = int8_t"]

[[deviation]]
id = "odd"
members = ["kCount"]
upstream = "{HOSTILE}"
ours = "Sane."
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The site of that spec, built where Doxygen cannot be found."""
    source = tmp_path_factory.mktemp("site")
    (source / "new.toml").write_text(SPEC)
    (source / "index.rst").write_text(
        ".. deviations::\n.. toctree::\n   :glob:\n\n   reference/namespace.*\n   reference/cuda\n"
    )
    (source / "conf.py").write_text(
        "from pathlib import Path\n"
        "extensions, default_role, spec_folder = ['docs.extension'], 'name', Path(__file__).parent\n"
    )
    command = [sys.executable, "-m", "sphinx", "-W", "-n", "-q", str(source), str(source / "html")]
    environment = os.environ | {"PATH": str(source), "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return source / "html"


def text_of(page):
    return " ".join(re.sub(r"<[^>]+>", "", page.read_text(encoding="utf-8")).split())


def test_a_new_entry_in_the_spec_gets_its_page(site):
    page = text_of(site / "reference/novel.Widget.html")
    for expected in ("CUTLASS 9.9", "class Widget", "int spin(float turns = 2) const", "Not implemented"):
        assert expected in page
    assert "cutlass::novel::Widget::spin" in (site / "searchindex.js").read_text()


def test_a_page_shows_both_languages_and_a_real_value(site):
    page = text_of(site / "reference/MatrixShape.html")
    for expected in ("MatrixShape(Row, Column)", "kCount = 96", "static int const kCount = Row_ * Column_"):
        assert expected in page


def test_a_declaration_links_the_classes_that_it_names(site):
    assert 'href="MatrixShape.html#_CPPv4' in (site / "reference/novel.Widget.html").read_text("utf-8")


def test_what_is_unported_is_shown_with_its_reason(site):
    assert "Not in Python¶ Widget operator++(int)&lt;script" in text_of(site / "reference/novel.Widget.html")
    for expected in ("Not in Python. It never compiled.", "void rust()"):
        assert expected in text_of(site / "reference/novel.Relic.html")


def test_specializations_share_one_description_and_keep_their_own_values(site):
    primary, special = (site / f"reference/NumericConverter{name}.html" for name in ("", "-s8"))
    meaning = docstring(NumericConverter(int8_t, float32), "result_type")
    assert (meaning in text_of(primary), meaning in text_of(special)) == (True, False)
    assert "result_type = int8_t" in text_of(special)
    assert 'NumericConverter.html#cutlass_py.NumericConverter.result_type"' in special.read_text("utf-8")


@pytest.mark.parametrize("page", ["index.html", "reference/MatrixShape.html", "reference/novel.Widget.html"])
def test_text_from_the_spec_stays_text(site, page):
    assert "<script>alert" not in (site / page).read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)&lt;/script&gt; *not bold* |x| a_ :ref:y" in text_of(site / page)


def test_without_doxygen_the_cuda_section_says_how_to_get_it(site):
    assert "apt-get install doxygen" in text_of(site / "reference/cuda.html")


def test_a_verdict_is_the_worst_of_its_overloads_and_a_skip_is_no_pass():
    def check(backend, **counts):
        return [Check("test_it", "numpy", backend, **counts)]

    run = Ledger(
        checks={
            "good": check("cpu", passed=1) + check("gpu", skipped=1),
            "bad": check("cpu", failed=1),
            "bare": [],
        }
    )
    proof = Proof(run, run)
    assert [proof.verdict(ids, "cpu") for ids in (["good"], ["good", "bad"], ["good", "bare"])] == [
        "checked",
        "failed",
        "unchecked",
    ]
    assert "GPU not run" in proof.badge(["good"])


def test_a_saved_run_says_nothing_of_newer_members_and_tests():
    spec, old, new = load(), "MatrixShape::kRow", "MatrixShape::kColumn"
    saved = Ledger("abc", "H100", checks={old: [Check("test_old", "numpy", "gpu", passed=1)]})
    skipped = {
        name: [Check(f"test_{age}", "numpy", "gpu", skipped=1)] for name, age in ((old, "old"), (new, "new"))
    }
    proof = Proof(Ledger("def", checks=skipped), saved)

    assert [proof.verdict([name], "gpu") for name in (old, new)] == ["checked", "not run"]
    assert Proof(saved, saved).verdict([new], "cpu") == "not run"
    assert plain(f"It predates {len(listed(spec)) - 1:,} of the members") in ledger_text(spec, proof)


def shown(rows, groups=()):
    machine = {"device": "H100", "commit": "abc", "versions": {}}
    return benchmark_text({"machine": machine, "groups": dict(groups), "rows": rows})


def test_the_chart_shows_rows_that_lose_or_cannot_run():
    row = {"group": "g", "batch": 1, "m": 8, "n": 8, "k": 8, "dtype": "f16", "order": "NT"}
    row |= {"epilogue": "none", "status": "ok"}
    rows = [
        row | {"name": "won", "ratio": 2.0},
        row | {"name": "<lost>", "ratio": 0.5},
        row | {"name": "absent", "status": "failed", "reason": "no kernel"},
    ]
    group = {
        "rows": 3,
        "geometric_mean": 1,
        "geometric_mean_target": 2,
        "least": 0.5,
        "least_target": 1,
        "against_tuned": 1,
        "met": False,
    }
    text = shown(rows, {"g": group})

    assert re.findall(r'<b style="left:([\d.]+)%;width:([\d.]+)%', text) == [
        ("50.00", "50.00"),
        ("0.00", "50.00"),
    ]
    assert '<div class="bar-row loss"><span>&lt;lost&gt;</span>' in text
    assert "no kernel" in text
    assert re.findall(r"\*\*(.*)\*\*", text) == ["1.000", "0.500", "missed"]


@pytest.mark.parametrize("status", ["ok", "failed"])
def test_every_group_is_shown_even_if_no_row_ran(status):
    figures = {"ratio": 1.25, "ours_us": 1234.5, "tb_per_s": 3} if status == "ok" else {"reason": "no kernel"}
    rows = [figures | {"group": group, "name": "row", "status": status} for group in GROUP_TARGETS]
    text = shown(rows, summarize(rows))

    assert len(re.findall(r'class="bar-row (?:gain|loss)"', text)) == len(rows)
    assert text.count("<td>1,234.5</td>" if status == "ok" else "<td>no kernel</td>") == len(rows)
    assert "Against tuned" not in text


@pytest.mark.parametrize(
    ("value", "written"),
    [(9123.1, "9,120"), (2.5e6, "2,500,000"), (0.00001234, "0.0000123"), (1.002, "1.00"), (0.0, "0")],
)
def test_a_figure_is_written_for_people_and_needs_no_target(value, written):
    row = {"name": "speed", "value": value, "unit": "million", "status": "ok"}
    text = shown([row])
    assert f"- {plain(written)} million" in text
    assert "Verdict" not in text


def test_a_near_miss_is_not_rounded_to_its_target():
    row = {"name": "speed", "value": 1.0096, "at_least": 1.01, "unit": "x", "status": "ok", "met": False}
    cells = re.findall(r"- (.*)", shown([row]))
    assert cells[4:] == ["speed", plain("1.0096 x"), "at least 1.01", "**missed**"]
