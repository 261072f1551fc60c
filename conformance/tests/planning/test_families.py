"""A family of the least that docs/architecture.md asks for works everywhere, and refuses the rest."""

from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.libraries import CUPY
from conformance.support.problems import compile_route, packed_problem
from conformance.support.products import check, forced, product
from cutlass_py.backends.cuda.common.codegen import problem_header
from cutlass_py.backends.cuda.common.family import Family
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.common.kernel import Kernel, Source
from cutlass_py.backends.cuda.common.scheduler import tiled_arguments
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.runtime import compiler
from cutlass_py.backends.describe import describe
from cutlass_py.backends.problem import Encoding, KernelConfig, Mnk, UnsupportedError
from cutlass_py.explain import explain
from cutlass_py.library import OpcodeClassID

CONFIG = KernelConfig("naive", Mnk(4, 8, 1), Mnk(4, 8, 1), Mnk(1, 1, 1), 1)
PROBLEM = packed_problem(2, 50, 60, 70, "f32")

KERNEL = b"""
#include "common/epilogue.cuh"
#include "common/schedulers/grid.cuh"
namespace cutlass_py {
using host::kTileM, host::kTileN;
extern "C" __global__ void naive_gemm(Params const params, TileGrid const grid) {
  Tile const tile = grid.locate<kTileM, kTileN>(params, blockIdx.x);
  int const row = tile.row + threadIdx.x / kTileN, column = tile.column + threadIdx.x % kTileN;
  follow_previous_kernel();
  if (row >= params.m || column >= params.n) return;
  Vector<Accumulator, 1> sum = {};
  for (int k = 0; k < params.k; ++k)
    sum[0] += *params.a.at(tile.batch, row, k) * *params.b.at(tile.batch, k, column);
  Epilogue{params, tile.batch, row, column}(0, 0, sum);
}
}
"""


class Counts(NamedTuple):
    def weigh(self, w=None):
        return 0.001


class Naive(Family):
    name = "naive"
    summary = "A thread sums one output."
    opcode_class = OpcodeClassID.kSimt

    def candidates(self, problem, gpu):
        return [CONFIG]

    def count(self, problem, config, gpu):
        return Counts()

    def _kernel(self, problem, config, gpu):
        header = problem_header(problem, kTileM=config.tile.m, kTileN=config.tile.n)
        params, grid = tiled_arguments(problem, config)
        source = Source("naive.cu", header, gpu.architecture)
        return Kernel(source, "naive_gemm", grid.tile_count, self.threads(config), 0, (params, grid))


@pytest.fixture(autouse=True)
def registered():
    with mock.patch.dict(FAMILIES, naive=Naive()), mock.patch.dict(compiler._files(), {"naive.cu": KERNEL}):
        yield


def test_it_is_chosen_compiled_described_and_explained():
    assert selection.choose(PROBLEM, H100) == CONFIG
    assert compile_route(PROBLEM, CONFIG)["naive_gemm"].cubin
    assert describe(PROBLEM, CONFIG).name.startswith("cutlass_py_naive_f32")
    ones = np.ones((64, 64), np.float32)
    explanation = explain(cutlass.MatmulPlan(ones, ones))
    assert Naive.summary in str(explanation) and Naive.summary in explanation.svg()


@pytest.mark.gpu
def test_it_runs():
    check(CUPY, product(2, 50, 60, 70, bias=(60,), whole=True), forced(CONFIG))


def test_it_is_not_taken_for_batch_invariant():
    invariant = replace(PROBLEM, batch_invariant=True)
    assert "naive" not in {config.family for _, config in selection.ranked(invariant, H100)}
    with pytest.raises(UnsupportedError, match="batch-invariant order"):
        selection.check(invariant, CONFIG, H100)


@pytest.mark.parametrize(
    ("problem", "change", "reason"),
    [
        (PROBLEM, {"cluster": (2, 1)}, "no clusters, but got 2x1"),
        (PROBLEM, {"split_k": 2}, "no slices of K"),
        (PROBLEM, {"ping_pong": True}, "no ping-pong"),
        (PROBLEM, {"access": (1, 1)}, "no given access widths"),
        (PROBLEM, {"staged_epilogue": True}, "no GemmEpilogue"),
        (PROBLEM, {"tile_order": "rows"}, "no tile order"),
        (PROBLEM, {"family": "absent"}, "no kernel family 'absent'"),
        (
            replace(PROBLEM, b=PROBLEM.b._replace(encoding=Encoding(listing="addresses"))),
            {},
            "no pointer arrays",
        ),
        (replace(packed_problem(1, 8, 8, 1 << 20, "s8"), operator="saturate"), {}, "could saturate"),
    ],
)
def test_what_it_does_not_declare_is_refused(problem, change, reason):
    with pytest.raises(UnsupportedError, match=reason):
        selection.check(problem, replace(CONFIG, **change), H100)
