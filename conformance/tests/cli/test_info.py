"""How the command finds its device, and ``cutlass-py info``."""

import ctypes
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import cutlass_py as cutlass
from cutlass_py.cli import _devices, app

on_either_device = pytest.mark.parametrize("device", ["CPU", pytest.param("sm_", marks=pytest.mark.gpu)])


@pytest.fixture(autouse=True)
def no_driver_unless_asked_for(request, monkeypatch):
    if not request.node.get_closest_marker("gpu") and "driver" not in request.fixturenames:
        monkeypatch.setattr(_devices, "driver_version", lambda: None)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "400"})


@pytest.fixture
def driver(monkeypatch):
    """A CUDA 12.8 driver with one GPU."""

    def answering(value):
        return lambda pointer: pointer.__setitem__(0, value)

    fake = SimpleNamespace(cuInit=int, cuDeviceGetCount=answering(1), cuDriverGetVersion=answering(12080))
    monkeypatch.setattr(ctypes, "CDLL", lambda name: fake)


def test_gpu_without_cupy_gets_one_line_that_says_what_to_install(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    result = run("profile", "--m=40", "--n=24", "--k=16")
    [line] = result.stderr.splitlines()
    assert 'pip install ".[cuda12]"' in line
    assert "Disposition: Passed" in result.stdout


@on_either_device
def test_info_shows_versions_device_and_cache(device, cache_folder):
    (cache_folder / "one.kernel").write_bytes(bytes(300_000))
    facts = dict(line.split(maxsplit=1) for line in run("info").stdout.splitlines())
    assert facts["cutlass_py"] == cutlass.__version__
    assert device in facts["device"]
    assert facts["cache"] == f"{cache_folder} (1 kernels, 0.3 MB)"


def test_version_and_short_help():
    assert run("--version").stdout == f"cutlass_py {cutlass.__version__}\n"
    for command in ([], ["cache"], ["profile"]):
        assert run(*command, "-h").stdout == run(*command, "--help").stdout != ""
