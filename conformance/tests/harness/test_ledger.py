"""The ledger and the surface tests, each run on a small spec and suite with known faults."""

import inspect
import json

import pytest

from conformance.harness.declarations import parse
from conformance.harness.ledger import SAVED, Ledger
from conformance.harness.plugin import gpu_name
from conformance.harness.signatures import mismatch
from conformance.support.processes import ROOT


@pytest.mark.parametrize("workers", ["0", "2"])
def test_ledger_gives_each_verdict(run, tmp_path, workers):
    tests = """
        @claims("kM")
        @pytest.mark.parametrize("m", [2, 3])
        def test_passes(m): assert GemmShape(m).kM == m

        @claims("kM")
        @pytest.mark.gpu
        def test_on_gpu(): assert GemmShape(2).kM == 2

        @claims("kN")
        @pytest.mark.parametrize("n", [1, 2])
        def test_fails_once(n): assert GemmShape().kN == n

        @claims("kMK")
        @pytest.mark.xfail
        def test_is_expected_to_fail(): assert GemmShape().kMK == 2

        @claims("kK")
        def test_skips(): pytest.skip()
    """
    done = run(["pytest", "-n", workers, "--ledger-json=out.json"], "kM kN kK kMK kMN kAbsent", tests)
    ledger = Ledger.read(tmp_path / "out.json")

    expected = {
        "kM": "checked",
        "kN": "failed",
        "kMK": "failed",
        "kK": "not run",
        "kMN": "unchecked",
        "kAbsent": "missing",
    }
    assert {name: ledger.verdict(f"gemm::GemmShape::{name}") for name in expected} == expected
    assert ledger.verdict("gemm::GemmShape::kM", "gpu") == ("checked" if gpu_name() else "not run")
    assert [(c.oracle, c.passed) for c in ledger.checks["gemm::GemmShape::kM"] if c.backend == "cpu"] == [
        ("numpy", 2)
    ]
    assert (ledger.commit, ledger.card) == ("abc123", gpu_name())
    assert "core: 1 of 6 members checked" in done.stdout


def test_a_member_counts_once_under_its_strongest_proof_and_an_unported_one_under_none(run, tmp_path):
    tests = """
        @claims("kM", "headers")
        @claims("kN", "numpy")
        @claims("kM", "spec")
        @claims("kN", "property")
        @claims("kK", "cuda")
        def test_passes(): pass

        @claims("kK", "golden")
        def test_skips(): pytest.skip()
    """
    done = run(
        ["pytest", "--ledger", "--ledger-json=out.json"], "kM kN kK kMN", tests, 'unported.kMN = "Why."'
    )
    saved = json.loads((tmp_path / "out.json").read_text())

    assert done.returncode == 0
    assert [row["kind"] for row in saved["members"].values()] == [
        "against CUTLASS",
        "against NumPy",
        "by definition",
    ]
    assert saved["unported"] == {"gemm::GemmShape::kMN": "Why."}
    assert len(saved["pages"]["lacking"]) == saved["pages"]["all"] == 520
    assert "3 are checked: 1 (33.3%) against CUTLASS, 1 (33.3%) against NumPy, 1 (33.3%) by" in done.stdout
    assert "Another 1 are unported" in done.stdout


def test_a_saved_ledger_needs_no_kinds_to_be_read():
    assert Ledger.read(SAVED).kind("gemm::GemmShape::kMN") == "against CUTLASS"


@pytest.mark.parametrize(
    ("constants", "more_spec", "fault"),
    [
        ("kM", "", None),
        ("kM kN", "", "gemm::GemmShape::kN: unchecked"),
        (
            "kM",
            '[[deviation]]\nid = "d"\nmembers = ["kM"]\nupstream = "1"\nours = "2"',
            "deviation d: unchecked",
        ),
    ],
    ids=["complete", "member", "deviation"],
)
def test_a_full_run_fails_on_anything_unchecked(run, constants, more_spec, fault):
    tests = '@claims("kM")\ndef test_m(): assert GemmShape(2).kM == 2'
    done = run(["pytest", "--ledger", "--ledger-json=out.json"], constants, tests, more_spec)
    assert "1 passed" in done.stdout
    assert done.returncode == (fault is not None)
    assert fault is None or fault in done.stdout


def test_a_misspelt_claim_fails_its_test(run):
    done = run(["pytest"], "kM", '@claims("kMM")\ndef test_m(): assert GemmShape(2).kM == 2')
    assert done.returncode == 1
    assert "bad spec marker: the spec has no 'GemmShape::kMM'" in done.stdout


def test_a_new_entry_in_the_spec_gets_its_tests(run):
    new = '[[entity]]\nname = "Novel"\nkind = "struct"\ntier = "core"\nmembers = ["int size"]'
    done = run(
        ["pytest", "-rA", "--tb=no", str(ROOT / "conformance/suite/test_surface.py")], "kM", more_spec=new
    )
    outcomes = {
        line.split("::")[1].split()[0]: line.split()[0] for line in done.stdout.splitlines() if "py::" in line
    }
    assert outcomes["test_members_have_their_kinds_signatures_and_docstrings[gemm.GemmShape]"] == "PASSED"
    assert outcomes["test_members_have_their_kinds_signatures_and_docstrings[Novel]"] == "FAILED"
    assert outcomes["test_entity_is_exported_and_described[Novel]"] == "FAILED"
    assert outcomes["test_class_has_no_public_name_that_the_spec_lacks[gemm.GemmShape]"] == "FAILED"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda size, count=1, layout=None: 0, None),
        (lambda size, count=1, layout=None, *, ours=False: 0, None),
        (lambda length, count=1, layout=None: 0, "parameter 1 should be the keyword size"),
        (lambda size, /, count=1, layout=None: 0, "parameter 1 should be the keyword size"),
        (lambda size, count=2, layout=None: 0, "count should default to 1, not 2"),
        (lambda size, count, layout=None: 0, "count should default to 1"),
        (lambda size, count=1: 0, "it has no positional parameter for layout"),
        (lambda *args, **kwargs: 0, "it has no positional parameter for size_"),
        (lambda size, count=1, layout=None, *, ours: 0, "C++ has no parameter ours"),
    ],
)
def test_signature_mismatch(function, reason):
    declared = parse("void f(int size_, int count = 1, Layout layout = Layout())", None)
    assert mismatch(declared.parameters, inspect.signature(function)) == reason
