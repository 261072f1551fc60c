"""NVIDIA's headers on a host compiler, and their recordings."""

import importlib.util
import shutil

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.harness import host
from conformance.harness.nvrtc import ProbeError
from conformance.support.printed_types import from_printed


@pytest.fixture
def unrecorded(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "RECORDINGS", tmp_path)
    monkeypatch.delenv("CUTLASS_PY_RECORD", raising=False)


@pytest.mark.skipif(not importlib.util.find_spec("cutlass_library"), reason="needs the nvidia-cutlass wheel")
@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_probe_is_compiled_once_and_again_when_it_changes(unrecorded, monkeypatch):
    members = "TYPEDEF(ConstTensorRef) CONSTANT(kRank) TYPEDEF(Absent)"
    calls = ["squared()", f"MEMBERS({members}, TensorRef<int4b_t, layout::RowMajor>)"]
    with monkeypatch.context() as recording:
        recording.setenv("CUTLASS_PY_RECORD", "1")
        host.Probe("stand_ins", calls)["squared()"]

    square, printed = map(host.Probe("stand_ins", calls).__getitem__, calls)
    assert np.array_equal(square["d"].reshape(4, 4), np.linalg.matrix_power(np.arange(16).reshape(4, 4), 2))
    assert {name: from_printed(text) for name, (text,) in printed.items()} == {
        "": cutlass.TensorRef.of(cutlass.int4b_t, cutlass.layout.RowMajor),
        "ConstTensorRef": cutlass.TensorRef.of(cutlass.int4b_t, cutlass.layout.RowMajor, const=True),
        "kRank": 2,
    }
    with pytest.raises(ProbeError, match="CUTLASS_PY_RECORD=1"):
        host.Probe("stand_ins", calls[:1])["squared()"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("cutlass::Array<cutlass::complex<double>, 4, true> ", cutlass.Array(cutlass.complex128, 4)),
        ("cutlass::Coord<2, short int, long int>", cutlass.Coord.of(2, cutlass.int16_t)),
        ("const short unsigned int&", cutlass.uint16_t),
        ("cutlass::FloatRoundStyle::round_to_nearest", cutlass.FloatRoundStyle.round_to_nearest),
    ],
)
def test_printed_names_are_read(text, value):
    assert from_printed(text) == value
