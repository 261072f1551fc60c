"""A kernel does not compile if the host and it disagree on an argument, or if it is past its limits."""

from unittest import mock

import pytest

from conformance.support.problems import packed_problem
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.problem import KernelConfig, Mnk

pytest.importorskip("cuda.bindings.nvrtc")

CONFIG = KernelConfig("wgmma", Mnk(128, 64, 64), Mnk(64, 64, 64), Mnk(64, 64, 16), 4)
SOURCE = FAMILIES["wgmma"].kernel(packed_problem(1, 512, 512, 512, epilogue="beta"), CONFIG, H100).source


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("common/params.cuh", "int m, n, k;", "int n, m, k;", "Params::m"),
        ("common/params.cuh", "alignas(16) Compute", "alignas(32) Compute", r"sizeof\(Params\)"),
        (
            "common/tensor.cuh",
            "outer_stride, inner_stride,",
            "inner_stride, outer_stride,",
            "first.outer_stride",
        ),
        (
            "common/schedulers/grid.cuh",
            "matrix_tiles, band_tiles,",
            "band_tiles, matrix_tiles,",
            "TileGrid::band",
        ),
        ("common/cluster.cuh", "int rows, columns;", "int columns, rows;", "Cluster::rows"),
        ("wgmma/loader.cuh", "int prefetch_steps;", "short prefetch_steps;", "Hints::prefetch_steps"),
        ("wgmma/wgmma.cu", "const map_source)", "const map_source, int more)", r"decltype\(wgmma_gemm\)"),
    ],
)
def test_an_argument_that_the_host_does_not_know_of(file, old, new, complaint):
    edited = compiler._files()[file].replace(old.encode(), new.encode())
    with mock.patch.dict(compiler._files(), {file: edited}), pytest.raises(RuntimeError, match=complaint):
        compiler.compile_source(SOURCE)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("kStages = 4", "kStages = 1", "a stage is released only once"),
        ("kStages = 4", "kStages = 5", "the host counts differently"),
        ("kTileM = 128", "kTileM = 192", "consumers take whole atoms"),
        ("kThreads = 384", "kThreads = 288", "the producer has a warpgroup"),
        ("kConsumerRegisters = 232", "kConsumerRegisters = 240", "64 Ki registers"),
    ],
)
def test_a_constant_past_its_limit(old, new, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        compiler.compile_source(SOURCE._replace(header=SOURCE.header.replace(old, new)))
