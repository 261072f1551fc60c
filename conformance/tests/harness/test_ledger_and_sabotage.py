"""The ledger, the surface tests and sabotage, each run on a small spec and suite with known faults."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.harness.declarations import parse
from conformance.harness.ledger import SAVED, Ledger
from conformance.harness.oracles import GOLDEN
from conformance.harness.plugin import gpu_name
from conformance.harness.signatures import mismatch

ROOT = Path(__file__).parents[3]

SPEC = """
version = "2.0.0"
header = "shape.h"

[[entity]]
name = "gemm::GemmShape"
kind = "struct"
tier = "core"
template = ["int M = 1", "int N = 1", "int K = 1"]
sample = "gemm.GemmShape(2, 3, 5)"
members = [{members}]
"""
SUITE = """
import pytest
from cutlass_py.gemm import GemmShape

def claims(name, oracle="numpy"):
    return pytest.mark.spec("GemmShape::" + name, oracle=oracle)
"""


@pytest.fixture
def run(tmp_path):
    """Run a command of the harness on GemmShape's `constants`, with `tests` as the whole suite."""

    def run(command, constants, tests="", more_spec=""):
        members = ", ".join(f'"static int const {name} = 0"' for name in constants.split())
        (tmp_path / "shape.toml").write_text(SPEC.format(members=members) + more_spec)
        (tmp_path / "test_small.py").write_text(SUITE + inspect.cleandoc(tests))
        (tmp_path / "conftest.py").write_text("from conformance.conftest import *")
        environment = os.environ | {"PYTHONPATH": str(ROOT), "CUTLASS_PY_COMMIT": "abc123"}
        words = [sys.executable, "-m", *command, f"--spec={tmp_path}"]
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="sabotage forks")
def test_sabotage_credits_only_a_sound_test_that_claims_the_member(run, tmp_path):
    tests = """
        shape = GemmShape(2, 3, 5)

        @claims("kM")
        def test_compares(): assert (shape.kM, shape.kN, shape.kK) == (2, 3, 5)

        @claims("kN")
        def test_only_touches(): assert isinstance(shape.kN, int)

        @claims("kMN")
        def test_is_broken(): assert shape.kMN == -1

        @claims("kMK")
        def test_product(): assert shape.kMK == 10
    """
    done = run(["conformance.harness", "sabotage", "--all", f"--tests={tmp_path}"], "kM kN kK kMN kMK", tests)
    assert done.returncode == 1
    for line in (
        "kM: caught by test_compares",
        "kN: SURVIVED: the tests that claim it pass",
        "kK: SURVIVED: no test claims it",
        "kMN: NOT TRIED: test_is_broken fails anyway",
        "kMK: caught by",
        "caught 2 of 5 corruptions",
    ):
        assert line in done.stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="sabotage forks")
@pytest.mark.parametrize("choice", ["RowMajor", "--tier=device"])
def test_sabotage_corrupts_one_overload_and_keeps_its_signature(run, tmp_path, choice):
    spec = """
        [[entity]]
        name = "layout::RowMajor"
        kind = "class"
        tier = "device"
        members = ["Stride stride() const", "Index stride(int idx) const", "LongIndex capacity(Coord extent)"]
    """
    tests = """
        import inspect
        from cutlass_py.layout import RowMajor

        @pytest.mark.spec("RowMajor::stride", oracle="numpy")
        def test_one_form(): assert RowMajor(8).stride(0) == 8

        @pytest.mark.spec("RowMajor::capacity", oracle="numpy")
        def test_signature(): assert list(inspect.signature(RowMajor(8).capacity).parameters) == ["extent"]
    """
    done = run(["conformance.harness", "sabotage", choice, f"--tests={tmp_path}"], "kM", tests, spec)
    for line in ("stride(idx): caught", "stride(): SURVIVED", "capacity: SURVIVED", "caught 1 of 3"):
        assert line in done.stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="sabotage forks")
def test_sabotage_corrupts_effects_out_parameters_and_functions_that_do_nothing(run, tmp_path):
    spec = """
        [[entity]]
        name = "Walker"
        kind = "class"
        tier = "parts"
        template = ["int Step"]

        [[entity]]
        name = "Walker<2>"
        kind = "specialization"
        tier = "parts"
        template = []
        arguments = "2"
        sample = "Walker(2)"
        members = [
          "using Next = Walker<3>",
          "int places[32]",
          "static int step()",
          "Walker<2> &operator++()",
          "Walker operator++(int)",
          "void load(Fragment &frag) const",
          "void rest() {}",
        ]
        unported."operator++(int)" = "Plumbing."
    """
    tests = """
        import numpy as np
        import cutlass_py
        from cutlass_py.core.template import Object, TypeValue

        class Walking(Object):
            def __init__(self): self.places = np.arange(32)
            def increment(self): self.places = self.places + 2; return self
            def load(self, frag): frag[:] = self.places
            def rest(self): pass

        class Walker(TypeValue):
            _object = Walking
            def __init__(self, Step): self._arguments = (Step,)
            def step(self): return self._arguments[0]
            Next = property(lambda self: Walker(self._arguments[0] + 1))

        cutlass_py.Walker = Walker
        cutlass_py.__all__ = [*cutlass_py.__all__, "Walker"]

        @pytest.mark.spec("Walker<2>", members="Next places step increment load rest", oracle="numpy")
        def test_walk():
            walker, frag = Walker(2)(), np.zeros(32, int)
            walker.increment().rest()
            walker.load(frag)
            if SOUND:
                assert (Walker(2).Next, Walker(2).step()) == (Walker(3), 2)
                assert frag.tolist() == list(range(2, 34))

        SOUND = {}
    """
    command = ["conformance.harness", "sabotage", "Walker", f"--tests={tmp_path}"]
    assert "caught 6 of 6" in run(command, "kM", tests.format(True), spec).stdout
    assert "caught 0 of 6" in run(command, "kM", tests.format(False), spec).stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.json")))
def test_the_suite_uses_every_golden_file(name):
    sources = (
        path.read_text(encoding="utf-8")
        for path in (ROOT / "conformance").rglob("*.py")
        if {"suite", "support"} & {*path.parts}
    )
    assert any(f'golden("{name}")' in source for source in sources)
