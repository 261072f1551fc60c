"""``cutlass-py profile`` and ``cutlass-py info``."""

import ctypes
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import cutlass_py as cutlass
from cutlass_py.cli import _devices, _measure, app

SMALL = ["--m=40", "--n=24", "--k=16", "--profiling-iterations=2"]

on_either_device = pytest.mark.parametrize("device", ["CPU", pytest.param("sm_", marks=pytest.mark.gpu)])


@pytest.fixture(autouse=True)
def no_driver_unless_asked_for(request, monkeypatch):
    if not request.node.get_closest_marker("gpu") and "driver" not in request.fixturenames:
        monkeypatch.setattr(_devices, "driver_version", lambda: None)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "400"})


def rows(result):
    return [line.split() for line in result.stdout.splitlines()[3:]]


@on_either_device
def test_bare_profile_verifies_a_batched_gemm(device):
    result = run("profile")
    [row] = rows(result)
    assert result.exit_code == 0
    assert device in result.stdout.splitlines()[0]
    assert row[:10] == [
        "1024",
        "1024",
        "1024",
        "8",
        "f16:column",
        "f16:column",
        "f16:column",
        "1",
        "0",
        "Passed",
    ]
    milliseconds, gib_per_s, gflops = map(float, row[10:13])
    assert gflops * milliseconds * 1e6 == pytest.approx(2 * 8 * (1024**3 + 1024**2), rel=0.01)
    assert gib_per_s == pytest.approx(3 * 8 * 2 * 1024**2 / 2**30 / milliseconds * 1e3, rel=0.01, abs=0.05)


def test_every_combination_of_lists_and_ranges_runs():
    result = run("profile", "--operation=Gemm", "--m=8:24:8", "--n=3,5:6", "--k=7", "--beta=0,2.5")
    expected = [
        [str(m), str(n), "7", "1", beta] for m in (8, 16, 24) for n in (3, 5, 6) for beta in ("0", "2.5")
    ]
    assert [[*row[:4], row[8]] for row in rows(result)] == expected
    assert {row[9] for row in rows(result)} == {"Passed"}


@on_either_device
@pytest.mark.parametrize(
    ("flags", "tensors"),
    [
        ("--A=bf16:row --C=f32:t", "bf16:row bf16:column f32:row"),
        ("--A=*:t --B=f64:n", "f64:row f64:column f64:column"),
        ("--A=tf32", "tf32:column tf32:column f32:column"),
        ("--A=cf32", "cf32:column cf32:column cf32:column"),
        ("--A=s8:row --B=u8", "s8:row u8:column s32:column"),
    ],
)
def test_types_and_layouts(device, flags, tensors):
    [row] = rows(run("profile", *SMALL, "--batch_count=3", "--alpha=2", "--beta=-1", *flags.split()))
    assert row[4:10] == [*tensors.split(), "2", "-1", "Passed"]


def test_wrong_result_is_reported_and_fails(monkeypatch):
    class Faulty(cutlass.MatmulPlan):
        def __call__(self, *arrays, out):
            super().__call__(*arrays, out=out)
            out[-1, -1, -1] += 1

    monkeypatch.setattr(_measure, "MatmulPlan", Faulty)
    result = run("profile", *SMALL)
    assert (result.exit_code, rows(result)[0][9]) == (1, "Incorrect")
    assert "(0, 39, 23)" in result.stderr
    assert "Not verified" in run("profile", *SMALL, "--verification-enabled=false").stdout


def test_unsupported_problem_says_why_and_the_sweep_goes_on():
    result = run("profile", *SMALL, "--A=f32", "--B=f16,f32")
    assert result.exit_code == 1
    assert [row[9] for row in rows(result)] == ["Not", "Passed"]
    assert "float32" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--m=0", "--m"),
        ("--n=", "--n"),
        ("--k=8:4", "empty"),
        ("--k=1:9:0", "first:last"),
        ("--batch_count=1.5", "--batch_count"),
        ("--alpha=nan", "--alpha"),
        ("--beta=x", "--beta"),
        ("--A=f17", "bf16"),
        ("--B=f16:diagonal", "column"),
        ("--operation=conv2d", "conv2d"),
        ("--profiling-iterations=0", "--profiling-iterations"),
        ("--no-such-flag=1", "--no-such-flag"),
        ("--m=1:99999999999", "100,000"),
        ("--m=1:1000 --n=1:1000", "1,000,000"),
        ("--m=8,99999999 --n=99999999", "GB"),
    ],
)
def test_bad_flag_is_refused_before_anything_runs(flags, words):
    result = run("profile", *flags.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.fixture
def driver(monkeypatch):
    """A CUDA 12.8 driver with one GPU."""

    def answering(value):
        return lambda pointer: pointer.__setitem__(0, value)

    fake = SimpleNamespace(cuInit=int, cuDeviceGetCount=answering(1), cuDriverGetVersion=answering(12080))
    monkeypatch.setattr(ctypes, "CDLL", lambda name: fake)


def test_gpu_without_cupy_gets_one_line_that_says_what_to_install(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    result = run("profile", *SMALL)
    [line] = result.stderr.splitlines()
    assert 'pip install ".[cuda12]"' in line
    assert rows(result)[0][9] == "Passed"


@on_either_device
def test_info_shows_versions_device_and_cache(device, monkeypatch, tmp_path):
    monkeypatch.setenv("CUTLASS_PY_CACHE_DIR", str(tmp_path))
    (tmp_path / "one.kernel").write_bytes(bytes(300_000))
    facts = dict(line.split(maxsplit=1) for line in run("info").stdout.splitlines())
    assert facts["cutlass_py"] == cutlass.__version__
    assert device in facts["device"]
    assert facts["cache"] == f"{tmp_path} (1 kernels, 0.3 MB)"
