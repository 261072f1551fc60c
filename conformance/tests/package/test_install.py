"""The package works away from the checkout, however it was installed. Nothing is downloaded."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from conformance.support.processes import ROOT, output, start

USE_INSTALLED = """
    import cutlass_py
    from cutlass_py.backends.cuda.runtime.compiler import kernels_folder

    print(cutlass_py.__file__, kernels_folder(), sep="\\n")
"""


def run(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def wheel(folder):
    """Built from the source distribution, so that both are complete."""
    pytest.importorskip("build")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl")), contents(ROOT / "kernels")


def git_url(folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD:kernels", cwd=ROOT)
    return f"git+{ROOT.as_uri()}", set(committed.splitlines())


def contents(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_package_runs_and_has_its_kernels(source, tmp_path):
    pytest.importorskip("hatchling")
    requirement, shipped = source(tmp_path)
    site = tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement)

    package, kernels = output(start(USE_INSTALLED, cwd=tmp_path, PYTHONPATH=site)).splitlines()
    assert (package, kernels) == (str(site / "cutlass_py/__init__.py"), str(site / "cutlass_py/kernels"))
    assert contents(site / "cutlass_py/kernels") == shipped
    assert (site / "cutlass_py/py.typed").exists()

    command = shutil.which("cutlass-py", path=site / "bin")
    table = run(
        command, "profile", "--m=64", "--n=64", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert "Passed" in table


@pytest.mark.parametrize(("extra", "pinned"), [("cuda12", "12.6.3"), ("cuda13", "13.0.2")])
def test_an_extra_allows_the_toolkit_that_pytorch_pins(extra, pinned):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    [toolkit] = (x for x in map(Requirement, extras[extra]) if x.name == "cuda-toolkit")
    assert pinned in toolkit.specifier
