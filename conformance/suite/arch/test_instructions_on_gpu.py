"""On GPU arrays the real instructions run, and must leave the model's values in every lane."""

import importlib.metadata
import json
import re
import struct
from unittest import mock

import numpy as np
import pytest

from conformance.recordings.instructions import NAMES, RECORDING, entry
from conformance.support.instructions import LOADS, MMAS, ON_GPU, TENSOR_CORES, observed
from conformance.support.libraries import CUPY, NUMPY, TORCH_CUDA
from cutlass_py import Pointer, arch, gemm, half_t, int8_t, int32_t, uint8_t, uint32_t
from cutlass_py.arch import _gpu
from cutlass_py.backends.arrays import libraries
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.runtime import compiler, driver
from cutlass_py.core.arrays import View, packed_strides
from cutlass_py.layout import ColumnMajor, RowMajor

INSTRUCTIONS = {name: _gpu.multiply_add(kind) for name, kind in ON_GPU.items()}
INSTRUCTIONS |= {
    name: _gpu.load_matrices(count, layout is ColumnMajor) for name, (layout, count) in LOADS.items()
}


def cases(names, oracle):
    def claims(name):
        if name in LOADS:
            return [pytest.mark.spec("arch::ldsm", oracle=oracle)]
        return [pytest.mark.spec(name, members="operator()", oracle=oracle)] * ("16x16x4" not in name)

    return [pytest.param(name, marks=claims(name), id=name.removeprefix("arch::")) for name in names]


@pytest.mark.gpu
@pytest.mark.parametrize("name", cases(INSTRUCTIONS, "cuda"))
def test_the_gpu_agrees_with_the_model(name):
    np.testing.assert_array_equal(observed(name, CUPY)[1], observed(name, NUMPY)[1])


@pytest.mark.gpu
@pytest.mark.torch
@pytest.mark.parametrize(
    "name", ["arch::Mma<16x8x8,f32>", "arch::Mma<8x8x128>", "ldsm<ColumnMajor, 4>"], ids=range(3)
)
def test_tensors_run_the_instruction_too(name):
    np.testing.assert_array_equal(observed(name, TORCH_CUDA)[1], observed(name, NUMPY)[1])


@pytest.mark.parametrize("name", cases(NAMES, "recorded"))
def test_the_model_gives_what_a_card_gave(name):
    assert entry(name, NUMPY) in json.loads(RECORDING.read_text())["rows"]


def test_the_recorded_cases_tell_the_instructions_apart():
    entries = json.loads(json.dumps([entry(name, NUMPY) for name in NAMES]))
    assert all(len({*map(tuple, each["lanes"])}) > 32 for each in entries)


@pytest.mark.parametrize("capability", [75, 90])
def test_every_instruction_compiles(capability):
    pytest.importorskip("cuda.bindings.nvrtc")
    # One of each form of operands is enough for the second architecture.
    chosen = {each if capability == 90 else each.twin: each for each in INSTRUCTIONS.values()}
    for instruction in (each for each in chosen.values() if each.capability <= capability):
        assert not compiler.compile_source(instruction.source(TYPICAL_GPUS[capability])).spilled_bytes


def test_the_doubles_need_ampere():
    pytest.importorskip("cuda.bindings.nvrtc")
    doubles = INSTRUCTIONS["arch::Mma<8x8x4,f64>"]
    assert not compiler.compile_source(doubles.source(TYPICAL_GPUS[80])).spilled_bytes
    with pytest.raises(RuntimeError, match=r"needs compute capability 8\.0"):
        doubles.source(TYPICAL_GPUS[75])


def test_the_opcodes_are_those_in_nvidias_headers():
    pytest.importorskip("cutlass_library")
    folder = importlib.metadata.distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    files = (
        "cutlass/arch/mma_sm70.h cutlass/arch/mma_sm75.h cutlass/arch/memory_sm75.h cute/arch/mma_sm80.hpp"
    )
    text = "".join((folder / name).read_text("utf-8") for name in files.split())
    theirs = set(re.findall(r'"((?:mma|ldmatrix)\.sync[\w.]+)', text))
    assert {INSTRUCTIONS[name].opcode for name in TENSOR_CORES} <= theirs
    # The manual puts the shape first, and CUTLASS the count.
    assert all(
        sorted(INSTRUCTIONS[name].opcode.split(".")) in [sorted(each.split(".")) for each in theirs]
        for name in LOADS
    )


def on_gpu(address, element, *shape):
    return View(address, shape, packed_strides(shape), element, 0, True, "cupy", None)


@pytest.fixture
def function(monkeypatch):
    """Stands in for `driver.Function`, on an H100 that runs nothing."""
    for name in ("Function", "call", "on_device"):
        monkeypatch.setattr(driver, name, mock.MagicMock())
    monkeypatch.setattr(driver, "gpu", lambda device: H100)
    monkeypatch.setattr(libraries, "current_stream", lambda library, device: 7)
    monkeypatch.setattr(libraries, "empty", lambda *arguments: (None, 900))
    return driver.Function


def test_an_mma_launches_a_block_for_each_warp(function):
    d, c = (on_gpu(address, int32_t, 3, 64, 2) for address in (100, 400))
    MMAS["arch::Mma<8x8x32,s4,u4>"]()(d, on_gpu(200, int8_t, 3, 64, 8), on_gpu(300, uint8_t, 3, 64, 8), c)
    assert "m8n8k32.row.col.s32.s4.u4.s32" in function.call_args.args[0].header
    function().launch.assert_called_once_with(6, 32, [struct.pack("5q", 192, 100, 200, 300, 400)], 7)


def test_ldsm_launches_with_the_start_of_its_array(function):
    arch.ldsm(
        ColumnMajor, on_gpu(100, uint32_t, 64, 1), Pointer(on_gpu(256, half_t, 64)) + 8 * (np.arange(64) % 32)
    )
    assert "x1.trans" in function.call_args.args[0].header
    function().launch.assert_called_once_with(2, 32, [struct.pack("3q", 100, 256, 900)], 7)


def test_what_a_gpu_cannot_run_is_refused_before_a_launch(function, monkeypatch):
    kind, rows = MMAS["arch::Mma<16x8x8,f16>"], np.arange(32)
    four, two, registers = on_gpu(0, half_t, 32, 4), on_gpu(0, half_t, 32, 2), on_gpu(0, uint32_t, 32, 4)
    with pytest.raises(ValueError, match="do not broadcast"):
        kind()(on_gpu(0, half_t, 2, 32, 4), four, two, four)
    with pytest.raises(ValueError, match="must be on one device"):
        kind()(four, four, np.ones((32, 2), "f2"), four)
    with pytest.raises(TypeError, match="no instruction multiplies int8_t by int8_t"):
        MMAS["arch::Mma<1x1x1>"]()(*(on_gpu(0, each, 1) for each in (int32_t, int8_t, int8_t, int32_t)))
    with pytest.raises(TypeError, match="takes NumPy arrays"):
        gemm.thread.Mma(gemm.GemmShape(2, 2, 2), *[half_t, RowMajor] * 3)()(four, four, four, four)
    with pytest.raises(ValueError, match="misaligned"):
        arch.ldsm(RowMajor, registers, Pointer(four) + rows)
    with pytest.raises(IndexError, match="would reach element 255"):
        arch.ldsm(RowMajor, registers, Pointer(four) + 8 * rows)
    monkeypatch.setattr(driver, "gpu", lambda device: H100._replace(name="V100", capability=70))
    with pytest.raises(RuntimeError, match=r"m16n8k8.* needs compute capability 7.5, but V100 has 7.0"):
        kind()(four, four, two, four)
    function.assert_not_called()
