"""`nox` runs the checks that need no GPU; `nox -l` lists the rest. Arguments after `--` go to the tool."""

import os
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "none"

HAS_GPU = shutil.which("nvidia-smi") is not None
SHARED = ["environment"]
PYTEST = ["pytest", "-n", "auto", "--maxprocesses=12"]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


@nox.session(venv_backend="venv", default=False)
def environment(session):
    """Install the package and every tool, once for all sessions."""
    # PyTorch can be a download of several GB, so elsewhere its tests are skipped.
    groups = ["dev", "torch"] if HAS_GPU or os.environ.get("CI") else ["dev"]
    packages = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *groups)
    session.install("--no-compile", "-e", ".[cuda13]" if HAS_GPU else ".", *packages)
    os.environ["PATH"] = os.pathsep.join([os.path.abspath(session.bin), os.environ["PATH"]])


@nox.session(requires=SHARED)
def lint(session):
    """Check style, formatting and the order of imports between folders."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("clang-format", "--dry-run", "--Werror", *Path("kernels").rglob("*.cu*"))
    session.run("lint-imports")


@nox.session(requires=SHARED)
def types(session):
    """Check the package's types, strictly."""
    session.run("mypy", *session.posargs)


@nox.session(requires=SHARED)
def tests(session):
    """Run the tests that need no GPU, apart from the conformance suite."""
    session.run(*PYTEST, "-m", "not gpu", *(session.posargs or ["conformance/tests"]), env=ONE_THREAD)


@nox.session(requires=SHARED)
def conformance(session):
    """Check every documented member against its oracles, and print the ledger."""
    session.run(*PYTEST, "-q", "--ledger", "conformance/suite", *session.posargs, env=ONE_THREAD)


@nox.session(requires=SHARED)
def docs(session):
    """Build the site in build/site and test it; with `-- --serve`, serve it instead of testing."""
    session.run("python", "-m", "docs", *session.posargs)
    if "--serve" not in session.posargs:
        session.run("pytest", "-q", "conformance/site")


@nox.session(requires=SHARED, default=False)
def sabotage(session):
    """Corrupt 60 members one at a time (`-- --all` for all), and expect the suite to name each."""
    session.run("python", "-m", "conformance.harness", "sabotage", *session.posargs, env=ONE_THREAD)


@nox.session(requires=SHARED, default=False)
def gpu(session):
    """Run the tests that need a GPU."""
    if not HAS_GPU:
        session.error("there is no NVIDIA GPU here, so every test would be skipped")
    session.run(*PYTEST, "-m", "gpu", *session.posargs)


@nox.session(requires=SHARED, default=False)
def fuzz(session):
    """Check 10,000 seeded random problems, on the GPU if there is one; `-- --help` lists the options."""
    session.run("python", "-m", "conformance.fuzz", *session.posargs)


@nox.session(requires=SHARED, default=False)
def sanitize(session):
    """Run every kernel family under compute-sanitizer's memcheck and racecheck."""
    session.run("python", "-m", "conformance.fuzz.sanitize")


@nox.session(requires=SHARED, default=False)
def bench(session):
    """Time matmul against cuBLAS and NumPy, and save the results in conformance/results/."""
    session.run("pytest", "-q", "--benchmark-quiet", "conformance/benchmarks", *session.posargs)
