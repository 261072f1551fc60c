"""DefaultGemmConfiguration and the batched swizzle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.harness import each_member, golden, load
from conformance.support.golden_cases import DEFAULTS, DEFINED, specialization_of
from conformance.support.spelling import from_cpp, from_golden
from cutlass_py import arch, float32, half_t
from cutlass_py.backends.cuda.common.gpu import TYPICAL_GPUS
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.gemm import GemmShape
from cutlass_py.gemm.device import DefaultGemmConfiguration
from cutlass_py.gemm.threadblock import GemmBatchedIdentityThreadblockSwizzle
from cutlass_py.operators.job import typical_problem

SWIZZLE = "GemmBatchedIdentityThreadblockSwizzle"
SWIZZLE_ROWS = golden("threadblock_swizzle")["swizzles"][SWIZZLE]


def instantiate(case):
    return DefaultGemmConfiguration(*map(from_cpp, case["args"]))


SPECIALIZATIONS = sorted({specialization_of(case) for case in DEFINED})


@each_member(SPECIALIZATIONS, kinds="typedef constant", oracle="golden")
def test_defaults(entity, member):
    for case in (case for case in DEFINED if load().entity(specialization_of(case)) is entity):
        expected = case[member]
        if member == "EpilogueOutputOp":
            expected = "{template}<{ElementOutput}, {kCount}, {ElementAccumulator}, {ElementCompute}>".format(
                **expected
            )
        assert getattr(instantiate(case), member) == from_golden(expected), case["args"]


def test_the_golden_cases_reach_every_specialization():
    assert len(SPECIALIZATIONS) == 13


def test_what_cutlass_leaves_undefined_is_refused():
    for case in DEFAULTS:
        if case not in DEFINED:
            with pytest.raises(ValueError, match=f"ArchTag = {case['args'][1]}"):
                instantiate(case)
        elif case["WarpShape"] is None:
            assert not hasattr(instantiate(case), "WarpShape")


def test_hoppers_defaults():
    defaults = DefaultGemmConfiguration(arch.OpClassTensorOp, arch.Sm90, half_t, half_t, half_t, float32)
    shapes = defaults.ThreadblockShape, defaults.WarpShape, defaults.InstructionShape
    assert shapes == (GemmShape(128, 256, 64), GemmShape(64, 256, 64), GemmShape(64, 256, 16))
    assert (defaults.kStages, defaults.kAlignmentA, defaults.EpilogueOutputOp.kCount) == (4, 8, 8)


@pytest.mark.parametrize("layout", ["RowMajor", "ColumnMajor"])
@pytest.mark.parametrize(
    ("operand", "accumulator", "operator_class", "tags"),
    [
        *(
            (element, element, "OpClassSimt", [75, 90])
            for element in ("half_t", "float", "double", "complex64")
        ),
        ("int8_t", "int32_t", "OpClassSimt", [75, 90]),
        ("half_t", "float", "OpClassTensorOp", [70, 75, 80, 86, 89, 90]),
        ("int8_t", "int32_t", "OpClassTensorOp", [75, 80, 86, 89, 90]),
        *((element, "float", "OpClassTensorOp", [80, 86, 89, 90]) for element in ("bfloat16_t", "float")),
        ("double", "double", "OpClassTensorOp", [80, 90]),
        ("float_e4m3_t", "float", "OpClassTensorOp", [89, 90]),
        ("complex128", "complex128", "OpClassTensorOp", [80, 90]),
        *((element, "int32_t", "OpClassTensorOp", [75, 80, 86, 90]) for element in ("int4b_t", "uint1b_t")),
    ],
)
def test_a_tags_own_gpu_has_a_kernel_for_its_defaults(operand, accumulator, operator_class, tags, layout):
    types = f"{operand}, RowMajor, {operand}, ColumnMajor, {accumulator}, {layout}, {accumulator}"
    for tag in tags:
        Gemm = from_cpp(f"GemmBatched<{types}, {operator_class}, Sm{tag}>")
        selection.check(typical_problem(Gemm._signature), Gemm._signature.config, TYPICAL_GPUS[max(tag, 75)])


@pytest.mark.parametrize(("rows", "threads"), [(64, 160), (128, 384)])
def test_thread_count_on_hopper_is_that_of_the_launch(rows, threads):
    shapes = f"GemmShape<{rows}, 128, 64>, GemmShape<64, 128, 64>, GemmShape<64, 128, 16>"
    types = "half_t, RowMajor, half_t, ColumnMajor, half_t, RowMajor, float"
    Gemm = from_cpp(f"GemmBatched<{types}, OpClassTensorOp, Sm90, {shapes}>")
    launched = FAMILIES["wgmma"].kernel(
        typical_problem(Gemm._signature), Gemm._signature.config, TYPICAL_GPUS[90]
    )
    assert Gemm.GemmKernel.kThreadCount == launched.threads == threads


@pytest.mark.spec(f"{SWIZZLE}::get_tiled_shape", oracle="golden", deviation="batches-fill-the-grid")
def test_tiled_shape():
    swizzle = GemmBatchedIdentityThreadblockSwizzle()
    for row in SWIZZLE_ROWS:
        m, n, depth = row["get_tiled_shape"]
        expected = m, n, 65535 if row["count"] in (65536, 131072) else depth
        assert swizzle.get_tiled_shape(row["problem_size"], row["count"], row["tile_size"]) == expected


@pytest.mark.spec(SWIZZLE, members="get_grid_shape get_tile_offset get_batch_idx", oracle="golden")
def test_blocks_and_tiles():
    swizzle = GemmBatchedIdentityThreadblockSwizzle()
    for row in SWIZZLE_ROWS:
        assert list(swizzle.get_grid_shape(row["get_tiled_shape"])) == row["get_grid_shape"]
        assert list(swizzle.get_tile_offset(row["blockIdx"])) == row["get_tile_offset"]
        assert swizzle.get_batch_idx(row["blockIdx"]) == row["get_batch_idx"]


@pytest.mark.spec(
    SWIZZLE, members="get_tiled_shape get_grid_shape get_tile_offset get_batch_idx", oracle="property"
)
@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 3))
def test_the_grid_covers_each_output_once(m, n, batch_count):
    swizzle, visits = GemmBatchedIdentityThreadblockSwizzle(), np.zeros((batch_count, m, n), int)
    grid = swizzle.get_grid_shape(swizzle.get_tiled_shape((m, n, 5), batch_count, (16, 8, 4)))
    for block in np.ndindex(*grid):
        row, column, _ = swizzle.get_tile_offset(block) * (16, 8, 4)
        assert row < m and column < n
        visits[swizzle.get_batch_idx(block) :: grid.z, row : row + 16, column : column + 8] += 1
    assert (visits == 1).all()
