"""The tuning file: what it keeps, and what becomes of one that is damaged."""

import dataclasses
import json

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, on
from conformance.support.problems import packed_problem
from conformance.support.products import assert_equal
from cutlass_py.backends.cuda import tuning
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import Encoding, KernelConfig, Mnk


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_the_tuning_file_is_private_json_that_forgets_its_oldest_entries(folder, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ENTRIES", 3)
    problems = [packed_problem(1, 64, 64, 8 * k, "f32") for k in range(1, 5)]
    for i in (0, 1, 2, 0, 3):
        tuning.store(problems[i], H100, selection.choose(problems[i], H100))
    assert [tuning.lookup(problem, H100) is not None for problem in problems] == [True, False, True, True]
    assert json.loads(tuning.path().read_text())["version"] == 1
    assert tuning.path().stat().st_mode & 0o777 == 0o600


@on(CUPY)
@pytest.mark.parametrize("text", ['{"version": 99}', '{"version": 1, "cards": {"'])
def test_matmul_runs_beside_a_newer_or_damaged_tuning_file(library, folder, text, caplog):
    tuning.path().write_text(text)
    ones = library.array(np.ones((64, 64)), "float16")
    plan = cutlass.MatmulPlan(ones, ones)
    assert_equal(library, plan(ones, ones), np.full((64, 64), 64))
    assert "without tuning" in caplog.text
    with pytest.raises(ValueError, match="tuning file"):
        plan.autotune()
    assert tuning.path().read_text() == text


class TestTuningFile:
    PROBLEM = packed_problem(1, 512, 512, 512)

    def test_a_winner_is_kept_by_card_and_problem(self):
        config = selection.ranked(self.PROBLEM, H100)[5][1]
        tuning.store(self.PROBLEM, H100, config)
        assert tuning.lookup(self.PROBLEM, H100) == config
        assert tuning.lookup(self.PROBLEM, H100._replace(name="another")) is None
        assert tuning.lookup(packed_problem(1, 512, 512, 520), H100) is None

    def test_version_1_opens(self):
        key = "1x1x512x512x512 bf16:0,0,512,1:16 bf16:0,0,1,512:16 bf16:0,0,512,1:16 f32 accumulator0"
        shapes = {"tile": [128, 256, 64], "warp": [64, 256, 64], "instruction": [64, 256, 16]}
        entry = {"family": "wgmma", **shapes, "stages": 4, "cluster": [2, 1]}
        tuning.path().write_text(json.dumps({"version": 1, "cards": {H100.name: {key: entry}}}))
        expected = KernelConfig("wgmma", *(Mnk(*shape) for shape in shapes.values()), 4, (2, 1))
        assert tuning.lookup(self.PROBLEM, H100) == expected

    def test_an_entry_that_names_no_kernel_is_kept_but_not_used(self, caplog):
        config = dataclasses.replace(selection.choose(self.PROBLEM, H100), stages=999)
        tuning.store(self.PROBLEM, H100, config)
        tuning.store(packed_problem(1, 8, 8, 8), H100, config)
        assert tuning.lookup(self.PROBLEM, H100) is None
        assert "512x512x512" in caplog.text and "names no kernel" in caplog.text
        assert len(tuning.read()[H100.name]) == 2

    @pytest.mark.parametrize(
        ("text", "reason"),
        [
            ('{"version": 2}', "has version 2"),
            ('{"version": 1, "ca', "cannot be read"),
            ("[1]", "is damaged"),
        ],
    )
    def test_a_newer_or_damaged_file_is_neither_used_nor_overwritten(self, text, reason, caplog):
        tuning.path().write_text(text)
        assert tuning.lookup(self.PROBLEM, H100) is None
        assert reason in caplog.text
        with pytest.raises(ValueError, match=reason):
            tuning.store(self.PROBLEM, H100, selection.choose(self.PROBLEM, H100))
        assert tuning.path().read_text() == text


ENTRY = {
    "family": "wgmma",
    "tile": [64, 24, 64],
    "warp": [64, 24, 64],
    "instruction": [64, 24, 16],
    "stages": 2,
}


def stored_as(entry):
    """What `lookup` makes of `entry`."""
    problem = packed_problem(1, 512, 512, 512)
    tuning.store(problem, H100, selection.choose(problem, H100))
    (key,) = tuning.read()[H100.name]
    tuning.path().write_text(json.dumps({"version": 1, "cards": {H100.name: {key: entry}}}))
    return tuning.lookup(problem, H100)


def test_an_elastic_kernel_is_kept_with_its_width():
    problem = packed_problem(1, 700, 2048, 2048)
    config = next(x for _, x in selection.ranked(problem, H100) if x.elastic and x.tile.n % 64)
    tuning.store(problem, H100, config)
    assert tuning.lookup(problem, H100) == config


def test_a_kernel_that_can_run_is_used_though_no_model_offers_it(caplog):
    assert stored_as(ENTRY) == KernelConfig("wgmma", Mnk(64, 24, 64), Mnk(64, 24, 64), Mnk(64, 24, 16), 2)
    assert not caplog.records


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("wgmma", "it needs family"),
        ({"family": "wgmma"}, "it needs family, tile"),
        (ENTRY | {"family": "tcgen05"}, "no kernel family 'tcgen05'"),
        (ENTRY | {"warp": [0, 24, 64]}, "warp cannot be [0, 24, 64]"),
        (ENTRY | {"tile": [64, 24]}, "tile cannot be"),
        (ENTRY | {"stages": "2"}, "stages cannot be '2'"),
        (ENTRY | {"split_k": True}, "split_k cannot be True"),
        (ENTRY | {"stream_k": True}, "stream_k cannot be"),
        (ENTRY | {"staged_epilogue": True}, "staged_epilogue cannot be"),
        (ENTRY | {"family": "small"}, "a small kernel holds the whole"),
    ],
)
def test_a_malformed_entry_is_not_used_and_the_warning_says_why(entry, reason, caplog):
    assert stored_as(entry) is None
    assert reason in caplog.text


def test_problems_that_need_other_kernels_have_other_entries():
    floats, integers = (packed_problem(1, 64, 64, 64, type) for type in ("c64", "s8"))
    for problem in (floats, integers):
        tuning.store(problem, H100, selection.choose(problem, H100))
    others = [
        dataclasses.replace(floats, a=floats.a._replace(encoding=Encoding(conjugate=True))),
        dataclasses.replace(floats, b=floats.b._replace(encoding=Encoding(groups=(4, 1)))),
        dataclasses.replace(floats, accumulator=cutlass.complex128),
        dataclasses.replace(integers, operator="saturate"),
    ]
    assert tuning.lookup(floats, H100) and tuning.lookup(integers, H100)
    assert [tuning.lookup(problem, H100) for problem in others] == [None] * 4
