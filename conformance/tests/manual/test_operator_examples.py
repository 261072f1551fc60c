"""The examples of the device-level operators run. Each checks its own result against float64."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from cutlass_py import float32, gemm
from cutlass_py.layout import RowMajor

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
FAMILIES = {"basic_gemm": "simt", "strided_batch": "simt", "split_k": "mma", "int8_tensor_op": "mma"}
FAMILIES |= dict.fromkeys(("bias_relu", "tf32", "affine_f64", "grouped", "gather_scatter", "stream_k"), "mma")


@pytest.mark.parametrize("flags", [[], pytest.param(["--gpu"], marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_product(name, flags, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *flags])
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert capsys.readouterr().out.startswith(f"Passed on cutlass_py_{FAMILIES[name] if flags else 'cpu'}_")


def test_the_layout_picture(capsys):
    runpy.run_path(str(EXAMPLES / "layout_picture.py"))
    blocks = [block.splitlines() for block in capsys.readouterr().out.strip().split("\n\n")]
    pictures = {title: np.loadtxt(rows, int).tolist() for title, *rows in blocks}
    assert pictures == {
        "RowMajor(6)": np.arange(24).reshape(4, 6).tolist(),
        "ColumnMajor(5)": np.arange(30).reshape(6, 5).T[:4].tolist(),
        "ColumnMajorInterleaved(2)(8)": np.hstack(np.arange(24).reshape(3, 4, 2)).tolist(),
        "RowMajorBlockLinear(2, 3)(12)": np.arange(24)
        .reshape(2, 2, 2, 3)
        .swapaxes(1, 2)
        .reshape(4, 6)
        .tolist(),
    }


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", [[f"({8 * (slot ^ row)},{row})" for slot in range(8)] for row in range(8)]),
        (
            "RowMajorInterleaved 2 --extent 3 2 --vector 1 --width 4",
            [["(0,0)", "(1,0)", "(0,1)", "(1,1)"], ["(2,0)", "-", "(2,1)"]],
        ),
        ("TensorNCHW --extent 1 1 2 2 --vector 2", [["(0,0,0,0)", "(0,0,0,1)"]]),
    ],
)
def test_the_picture_of_memory(flags, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["visualize_layout", *flags.split()])
    runpy.run_path(str(EXAMPLES / "visualize_layout.py"))
    assert [row.split() for row in capsys.readouterr().out.splitlines()[1:]] == expected


def test_calling_the_type_in_place_of_an_object_shows_the_right_call():
    Gemm = gemm.device.Gemm(*(float32, RowMajor) * 3)
    with pytest.raises(TypeError, match=r"is a type.*Gemm\(\)\(args\)"):
        Gemm(Gemm.Arguments())
