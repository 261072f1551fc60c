"""The examples of the device-level operators run. Each checks its own result against float64."""

import runpy
import sys

import pytest

from conformance.support.processes import ROOT
from cutlass_py import float32, gemm
from cutlass_py.layout import RowMajor

FAMILIES = {"basic_gemm": "simt", "strided_batch": "simt", "split_k": "mma", "int8_tensor_op": "mma"}
FAMILIES |= dict.fromkeys(("bias_relu", "tf32", "affine_f64", "grouped", "gather_scatter", "stream_k"), "mma")


@pytest.mark.parametrize("flags", [[], pytest.param(["--gpu"], marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_product(name, flags, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *flags])
    runpy.run_path(str(ROOT / f"docs/examples/{name}.py"))
    assert capsys.readouterr().out.startswith(f"Passed on cutlass_py_{FAMILIES[name] if flags else 'cpu'}_")


def test_calling_the_type_in_place_of_an_object_shows_the_right_call():
    Gemm = gemm.device.Gemm(*(float32, RowMajor) * 3)
    with pytest.raises(TypeError, match=r"is a type.*Gemm\(\)\(args\)"):
        Gemm(Gemm.Arguments())
