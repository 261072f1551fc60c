"""Runs ``cutlass-py profile``, and reads what it wrote."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from cutlass_py.cli import app

SMALL = "--m=48 --n=32 --k=64 --profiling-iterations=2 --warmup-iterations=1"
SGEMM = "cutlass_simt_sgemm_128x128_8x2_nn_align1"

on_either_device = pytest.mark.parametrize("device", ["cpu", pytest.param("0", marks=pytest.mark.gpu)])


def run(flags, **environment):
    return CliRunner().invoke(app, ["profile", *shlex.split(flags)], catch_exceptions=False, env=environment)


def saved(name="out", provider="CUTLASS"):
    with open(f"{name}.gemm.csv", newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["Provider"] == provider]


def rows(flags):
    result = run(f"{flags} --output=out")
    assert result.exit_code == 0, result.output
    return saved()


def column(table, *names):
    return [" ".join(row[name] for name in names) for row in table]


def names(flags):
    return run(f"--mode=enumerate {flags}").stdout.split()


def arrays(flags):
    """A, B, C and D by name, as ``--save-workspace`` wrote them."""
    assert run(f"{flags} --save-workspace=always --profiling-enabled=false").exit_code == 0
    [path] = Path().glob("*.npz")
    with np.load(path) as file:
        found = dict(file)
    path.unlink()
    return found
