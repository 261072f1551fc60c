"""A GEMM from its parts, thread by thread, on NumPy arrays."""

import time

import numpy as np
import pytest

from conformance.support.kernels import run_kernel
from conformance.support.spelling import from_cpp

HALVES = "half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float"
OPERATORS = {
    "SIMT": "float, RowMajor, float, ColumnMajor, float, RowMajor",
    "Sm70": f"{HALVES}, OpClassTensorOp, Sm70",
    "Sm75": f"{HALVES}, OpClassTensorOp, Sm75",
    "WMMA": f"{HALVES}, OpClassWmmaTensorOp, Sm70, "
    "GemmShape<128,128,32>, GemmShape<64,64,32>, GemmShape<16,16,16>",
}


@pytest.mark.parametrize("name", OPERATORS)
def test_kernel_256(result, name):
    """The processor's time for a first run, which includes building the kernel's types."""
    result.update(name=f"{name} gemm.kernel.Gemm, 256 x 256 x 128", unit="s", at_most=2)
    Gemm = from_cpp(f"Gemm<{OPERATORS[name]}>")
    a, b = np.random.default_rng(0).standard_normal((2, 256, 128)).astype(Gemm.ElementA.dtype)
    d = np.zeros((256, 256), np.float32)
    args = Gemm.Arguments((256, 256, 128), (a, 128), (b, 128), (d, 256), (d, 256), (1, 1))
    start = time.process_time()
    run_kernel(args)
    result["value"] = time.process_time() - start
    np.testing.assert_allclose(d, a.astype(float) @ b.T, atol=1e-4)
