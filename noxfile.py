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
TESTS = "conformance/tests"
PORTABLE = [
    *(f"{TESTS}/{name}.py" for name in ("cli/test_info", "libraries/test_foreign_arrays")),
    *(f"{TESTS}/matmul/test_{name}.py" for name in ("plans", "semantics")),
    *(f"conformance/suite/{name}.py" for name in ("gemm/test_gemm_batched_host", "core/test_tensor_ref")),
    "conformance/suite/test_surface.py",
]
PROBES = [*Path("conformance/probes").rglob("*.h")]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def packages(*groups):
    return nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *groups)


@nox.session(venv_backend="venv", default=False)
def environment(session):
    """Install the package and every tool, once for all sessions."""
    # PyTorch can be a download of several GB, so elsewhere it waits for the session that needs it.
    groups = ["dev", "torch"] if HAS_GPU or os.environ.get("CI") else ["dev"]
    session.install("--no-compile", "-e", ".[cuda13]" if HAS_GPU else ".", *packages(*groups))
    os.environ["PATH"] = os.pathsep.join([os.path.abspath(session.bin), os.environ["PATH"]])


@nox.session(requires=SHARED)
def lint(session):
    """Check style, formatting and the order of imports between folders."""
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("clang-format", "--dry-run", "--Werror", *Path("kernels").rglob("*.cu*"), *PROBES)
    session.run("lint-imports")


@nox.session(requires=SHARED)
def types(session):
    """Check the package's types, and those of code that uses it, strictly."""
    session.run("mypy", *session.posargs)


@nox.session(requires=SHARED)
def tests(session):
    """Run the tests that need neither a GPU nor PyTorch, apart from the conformance suite."""
    session.run(*PYTEST, "-m", "not gpu and not torch", *(session.posargs or [TESTS]), env=ONE_THREAD)


@nox.session(requires=SHARED)
def torch(session):
    """Install PyTorch, and run its tests that need no GPU."""
    session.run("python", "-m", "pip", "install", "--quiet", "--no-compile", *packages("torch"))
    session.run(*PYTEST, "-m", "torch and not gpu", *(session.posargs or [TESTS]), env=ONE_THREAD)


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


@nox.session(python=["3.11", "3.12", "3.13"], venv_backend="venv", default=False)
def pythons(session):
    """Run a cross-section of the tests on each Python that is installed."""
    session.install(".", "hypothesis", "pytest")
    session.run("pytest", "-q", "-m", "not gpu and not torch", *(session.posargs or PORTABLE), env=ONE_THREAD)


@nox.session(venv_backend="venv", default=False)
def floors(session):
    """Run a cross-section of the tests on the oldest release that each dependency is allowed."""
    project = nox.project.load_toml("pyproject.toml")["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["plot"]]
    session.install(".[plot]", *(x.replace(">=", "==") for x in requirements), "hypothesis", "pytest")
    paths = session.posargs or [*PORTABLE, f"{TESTS}/cli", f"{TESTS}/explain"]
    # These tests lend a NumPy array as `out`, and NumPy 2.0's DLPack cannot say that it may be written.
    selected = "not test_every_array_may_be_foreign and not test_out_must_be_known_to_be_writable"
    session.run("pytest", "-q", "-m", "not gpu and not torch", "-k", selected, *paths, env=ONE_THREAD)


@nox.session(venv_backend="venv", default=False)
def oldest_torch(session):
    """Run the tests of PyTorch's tensors, gradients and layers on its oldest supported release."""
    session.install("--no-compile", ".", "torch==2.8.*", "hypothesis", "pytest")
    session.run("pytest", "-q", "-m", "torch and not gpu", *(session.posargs or [f"{TESTS}/libraries"]))


@nox.session(venv_backend="venv", default=False)
@nox.parametrize("version", ["12.6", "13"], ids=["12.6", "13"])
def nvrtc(session, version):
    """Compile a kernel of each family with the oldest NVRTC that the extras allow, and with the newest."""
    session.install(f".[cuda{version[:2]}]", f"cuda-toolkit=={version}.*", "hypothesis", "pytest")
    session.run("pytest", "-q", *(session.posargs or [f"{TESTS}/kernels/test_toolchain.py"]))


@nox.session(requires=SHARED, default=False)
def sabotage(session):
    """Corrupt 60 members one at a time (`-- --all` for all), and expect the suite to name each."""
    session.run("python", "-m", "conformance.harness", "sabotage", *session.posargs, env=ONE_THREAD)


@nox.session(requires=SHARED, default=False)
def probes(session):
    """Compile every probe of NVIDIA's headers anew with g++, record its output, and run the suite on that."""
    # A file's tests share a probe, so one process must run them all.
    arguments = [*PYTEST, "-q", "--dist=loadfile", *(session.posargs or ["conformance/suite"])]
    session.run(*arguments, env=ONE_THREAD | {"CUTLASS_PY_RECORD": "all"})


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
def record(session):
    """Time the kernels that the cost models are fitted to, on an H100."""
    session.run("python", "-m", "conformance.fitting.record")


@nox.session(requires=SHARED, default=False)
def fit(session):
    """Refit the cost models' weights to the recorded times, and rewrite them in the source."""
    session.run("python", "-m", "conformance.fitting.fit", *session.posargs)


@nox.session(requires=SHARED, default=False)
def bench(session):
    """Time matmul against cuBLAS and NumPy, and save the results in conformance/results/."""
    session.run("pytest", "-q", "--benchmark-quiet", "conformance/benchmarks", *session.posargs)
