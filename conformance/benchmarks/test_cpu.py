"""The CPU back end against `numpy.matmul`."""

import subprocess
import sys

import numpy as np
import pytest

import cutlass_py as cutlass

from .timing import sample_on_host


@pytest.mark.parametrize(
    ("dtype", "target", "rounds"),
    [("float32", 0.9, 41), ("float64", 0.9, 41), ("float16", 20, 3)],  # NumPy takes seconds in f16.
    ids=["f32", "f64", "f16"],
)
def test_cubes_512(compare, result, dtype, target, rounds):
    result.update(name=f"{dtype}, 8 x 512^3", unit="times NumPy's speed", at_least=target)
    a, b = np.random.default_rng(0).standard_normal((2, 8, 512, 512)).astype(dtype)
    contenders = {
        "ours": lambda out: cutlass.matmul(a, b, out=out),
        "numpy.matmul": lambda out: np.matmul(a, b, out=out),
    }
    expected = a.astype(np.float64) @ b.astype(np.float64)
    tolerance = 2 * np.finfo(dtype).eps + 512 * np.finfo(np.promote_types(dtype, "float32")).eps
    for call in contenders.values():
        np.testing.assert_allclose(call(np.full_like(a, np.nan)), expected, tolerance, tolerance)

    compare(sample_on_host(contenders, [np.zeros_like(a)], rounds))
    result["value"] = result["ratio"]


def test_import(request, result, tmp_path, monkeypatch):
    """The least of five new processes; the first also writes the bytecode that an installer would."""
    result.update(name="import, after NumPy's", unit="ms", at_most=100)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    script = (
        "import numpy; from time import perf_counter as now; t = now(); import cutlass_py; print(now() - t)"
    )
    command = [sys.executable, "-c", script]
    runs = (subprocess.check_output(command, cwd=request.config.rootpath) for _ in range(5))
    result["value"] = 1e3 * min(map(float, runs))
