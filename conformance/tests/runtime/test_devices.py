"""More than one context, card or process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY, on_gpu_libraries
from conformance.support.processes import ROOT
from conformance.support.products import assert_equal, whole_values
from cutlass_py.backends.cuda.runtime import driver


@pytest.mark.parametrize("flags", [[], pytest.param(["--gpu"], marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def test_dask_example(flags):
    pytest.importorskip("distributed")
    path = os.pathsep.join([str(ROOT), *sys.path])
    command = [sys.executable, ROOT / "docs/examples/dask_matmul.py", *flags]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "300,000 elements" in done.stdout


@on_gpu_libraries
@pytest.mark.parametrize("current", ["none", "another"])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_call_uses_its_arrays_context_and_restores_the_threads(library, current, is_repeated):
    """A second context on this card stands in for another card's being current."""
    a, b = whole_values((264, 72), (72, 136), dtype="float16")
    x, y, out = library.array(a), library.array(b), library.array(np.zeros((264, 136)), "float32")
    plan = cutlass.MatmulPlan(x, y, out=out)
    if is_repeated:
        plan(library.array(0 * a), y, out=out)

    def work():
        versioned = (None,) * (driver.api().CUDA_VERSION >= 13000)
        other = driver.call("cuCtxCreate", *versioned, 0, 0) if current == "another" else 0
        try:
            plan(x, y, out=out, stream=0)
            assert int(driver.call("cuCtxGetCurrent")) == int(other)
        finally:
            if int(other):
                driver.call("cuCtxDestroy", other)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()
    assert_equal(library, out, a.astype(float) @ b)


@pytest.mark.gpu
def test_two_cards():
    cuda = CUPY.module.cuda
    if cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    a, b = whole_values((261, 67), (67, 135), dtype="float16")
    factors = []
    for device in range(2):
        with cuda.Device(device):
            factors.append((CUPY.array(a), CUPY.array(b)))
    for device in (0, 1, 0, 1):
        d = cutlass.matmul(*factors[device], out_dtype=np.float32)
        assert d.device.id == device
        assert_equal(CUPY, d, a.astype(float) @ b)
    with pytest.raises(ValueError, match="a is on GPU 0, but b is on GPU 1"):
        cutlass.matmul(factors[0][0], factors[1][1])
