"""Sabotage, run on a small spec and suite with known faults."""

import os

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="sabotage forks")


def test_sabotage_credits_only_a_sound_test_that_claims_the_member(run, tmp_path):
    tests = """
        shape = GemmShape(2, 3, 5)

        @claims("kM")
        def test_compares(): assert (shape.kM, shape.kN, shape.kK) == (2, 3, 5)

        @claims("kN")
        def test_only_touches(): assert isinstance(shape.kN, int)

        @pytest.mark.spec("GemmShape::kN", oracle="property")
        def test_is_a_weaker_proof(): assert shape.kN == 3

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
