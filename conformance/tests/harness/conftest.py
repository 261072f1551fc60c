"""A small spec and a small suite, for the harness's commands to run on."""

import inspect
import os
import subprocess
import sys

import pytest

from conformance.support.processes import ROOT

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
