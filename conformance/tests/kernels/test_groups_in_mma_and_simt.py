"""Grouped products on the two families that serve every GPU, type and alignment."""

import dataclasses

import numpy as np
import pytest

from conformance.support import plans
from conformance.support.libraries import CUPY, Layout, Placed, poisoned
from conformance.support.problems import compile_route, packed_problem
from conformance.support.products import random_values
from cutlass_py.backends.cuda.common.gpu import H100, TYPICAL_GPUS
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.problem import Groups, KernelConfig, Mnk, Operand, UnsupportedError
from cutlass_py.core.elements import int32_t

MMA = KernelConfig("mma", Mnk(64, 64, 32), Mnk(32, 32, 32), Mnk(16, 8, 16), 3)
SIMT = KernelConfig("simt", Mnk(32, 64, 16), Mnk(16, 32, 16), Mnk(1, 1, 1), 3)
DP4A = dataclasses.replace(SIMT, instruction=Mnk(1, 1, 4))
EXTENT = 403
OFFSETS = {
    "ragged": [0, 1, 66, 66, 195, 259, 390],
    "many": np.sort(np.random.default_rng(0).integers(0, EXTENT, 70)),
    "one": [EXTENT],
    "all empty": [0, 0, 0],
    "wild": [-5, 77, 30, 1 << 30, 100],
}

# The kernel, the factors' and the sums' types, the orders of A, B and D, and the elements that pad a line.
CASES = [
    (MMA, "float16", "float32", "NTN", 0),
    (MMA, "float16", "float32", "TNN", 1),
    (dataclasses.replace(MMA, transposed=True), "float16", "float32", "NNT", 0),
    (MMA, "int8", "int32", "TTN", 0),
    (None, "float64", "float64", "NNN", 0),
    (None, "complex64", "complex64", "TNT", 1),
    (SIMT, "float32", "float32", "TNN", 0),
    (DP4A, "int8", "int32", "NTN", 0),
]


def grouped(axis, case, offsets, values):
    """What the kernel gives for `values` of A, B and a bias."""
    config, _, accumulator, orders, padding = case
    (m, k), n = values[0].shape, values[1].shape[-1]
    layouts = [Layout(order, padding, 1 if padding else 16, offset=padding) for order in orders]
    arrays = {
        "a": Placed(CUPY, values[0], layouts[0]),
        "b": Placed(CUPY, values[1], layouts[1]),
        "d": poisoned(CUPY, (len(offsets), m, n)[axis == "m" :], accumulator, layouts[2]),
        "source0": Placed(CUPY, values[2]),
        "offsets": Placed(CUPY, np.array(offsets, np.int64 if padding else np.int32)),
    }
    groups = Groups(plans.operand(arrays["offsets"]), axis)
    problem = plans.problem_of((m, n, k), arrays, accumulator, batch=len(offsets), groups=groups)
    bias = problem.sources[0]._replace(strides=(0, n, 0, 1))
    return plans.run(dataclasses.replace(problem, sources=(bias,)), config, arrays)


def ranges(offsets):
    ends = np.maximum.accumulate(np.clip(offsets, 0, EXTENT))
    return [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]


def draw(case, *shapes):
    rng, types = np.random.default_rng(1), (case[1], case[1], case[2])
    return [random_values(shape, type, rng, whole=True) for shape, type in zip(shapes, types, strict=True)]


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0] and case[0].family}-{case[1]}-{case[3]}")
class TestGroups:
    def test_each_group_of_rows_meets_its_own_matrix_and_the_rest_are_zero(self, case):
        for name, offsets in OFFSETS.items():
            a, b, bias = draw(case, (EXTENT, 80), (len(offsets), 80, 136), (len(offsets), 136))
            wanted = np.zeros((EXTENT, 136), case[2])
            for group, rows in enumerate(ranges(offsets)):
                wanted[rows] = a[rows].astype(case[2]) @ b[group].astype(case[2]) + bias[group]
                if rows.start == rows.stop and b.dtype.kind != "i":
                    b[group] = np.nan
            if a.dtype.kind != "i":
                a[rows.stop :] = np.nan
            np.testing.assert_array_equal(grouped("m", case, offsets, (a, b, bias)), wanted, name)

    def test_a_group_of_k_sees_nothing_of_its_neighbours(self, case):
        for name, offsets in OFFSETS.items():
            a, b, bias = draw(case, (72, EXTENT), (EXTENT, 136), (len(offsets), 136))
            parts = ranges(offsets)
            if a.dtype.kind != "i":
                for depth in [*parts[3::2], slice(parts[-1].stop, None)]:
                    a[:, depth] = b[depth] = np.nan
            wanted = np.array([a[:, x].astype(case[2]) @ b[x].astype(case[2]) for x in parts]) + bias[:, None]
            np.testing.assert_array_equal(grouped("k", case, offsets, (a, b, bias)), wanted, name)


def with_groups(problem, axis):
    shared = {name: getattr(problem, name) for name in ("ab" if axis == "k" else "ad")}
    shared = {name: x._replace(strides=(0, 0, *x.strides[2:])) for name, x in shared.items()}
    return dataclasses.replace(problem, groups=Groups(Operand(int32_t, (0, 0, 0, 1)), axis), **shared)


@pytest.mark.parametrize(("type", "axis", "capability"), [("f16", "m", 75), ("f32", "k", 80)])
def test_other_gpus_take_one_kernel_that_does_not_spill(type, axis, capability):
    problem, gpu = with_groups(packed_problem(8, 512, 512, 4096, type, "TN"), axis), TYPICAL_GPUS[capability]
    (kernel,) = compile_route(problem, selection.choose(problem, gpu), gpu).values()
    assert kernel.spilled_bytes == 0


@pytest.mark.parametrize(("type", "step", "is_invariant"), [("e4m3", 1, False), ("f16", -1, True)])
def test_a_pass_lets_the_tensor_cores_write_rows_that_tma_cannot(type, step, is_invariant):
    problem = with_groups(packed_problem(8, 4096, 1023, 2048, type), "m")
    a = problem.a._replace(strides=(0, 0, 2048, step))
    problem = dataclasses.replace(problem, a=a, batch_invariant=is_invariant)
    kernels = Route(problem, selection.choose(problem, H100)).kernels(H100)
    assert [kernel.entry for _, kernel in kernels][-2:] == ["recode", "mma_gemm"]


def test_k_is_not_split_in_groups():
    problem = with_groups(packed_problem(2, 32, 32, 65536, "f32"), "m")
    assert {config.split_k for _, config in selection.ranked(problem, H100)} == {1}
    with pytest.raises(UnsupportedError, match="slices of K"):
        selection.check(problem, dataclasses.replace(SIMT, split_k=2), H100)
