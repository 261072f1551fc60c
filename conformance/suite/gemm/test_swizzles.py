"""The swizzles of the single-product operators, and that a kernel's blocks follow them."""

import struct
from unittest import mock

import numpy as np
import pytest

from conformance.harness import each_member, each_name, golden
from cutlass_py import Coord, arch, float32, half_t, int32_t
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.planning.route import Route
from cutlass_py.backends.cuda.runtime import compiler, driver
from cutlass_py.gemm import BatchedGemmCoord, GemmCoord, threadblock
from cutlass_py.gemm.device import Gemm
from cutlass_py.layout import ColumnMajor, RowMajor
from cutlass_py.operators.prepare import as_run

ROWS = golden("threadblock_swizzle")["swizzles"]
GEMV = "GemvBatchedStridedThreadblockDefaultSwizzle"
NAMES = [
    f"Gemm{kind}{way}ThreadblockSwizzle" for kind in ("", "SplitK") for way in ("Identity", "Horizontal")
]

# Records the tile that the kernels' scheduler gives each block.
PROBE = b"""
#include "common/schedulers/grid.cuh"
using namespace cutlass_py;
extern "C" __global__ void probe(Params params, TileGrid grid, int3* tiles) {
  auto const tile = grid.locate(params, blockIdx.x, 1, 1);
  tiles[blockIdx.x] = {tile.row, tile.column, tile.k_begin / params.slice_k};
}
"""


@each_member([*NAMES, GEMV], kinds="method", oracle="golden")
def test_blocks_and_tiles(entity, member):
    swizzle = entity.resolve()()
    for row in ROWS[entity.name]:
        counts = [row["count"]] if "count" in row else []
        arguments = {
            "get_tiled_shape": (row["problem_size"], row["tile_size"], *counts),
            "get_grid_shape": (row["get_tiled_shape"],),
            "get_batch_idx": (
                row["blockIdx"],
                (0, row.get("threadIdx_y"), 0),
                (32, row.get("blockDim_y"), 1),
            ),
        }
        # By keyword, so that sabotage does not take the block for another overload's `log_tile`.
        method = getattr(swizzle, member)
        result = method(*arguments[member]) if member in arguments else method(block=row["blockIdx"])
        assert (result if isinstance(result, int) else list(result)) == row[member]


@each_name(NAMES[:2], "__init__", oracle="spec")
def test_a_new_swizzle_has_no_state(name):
    assert vars(getattr(threadblock, name)()) == {}


@pytest.mark.spec(f"{NAMES[0]}::kTile", oracle="golden")
def test_the_identity_spreads_over_one_column():
    for row in ROWS[NAMES[0]]:
        assert (
            row["get_grid_shape"][0]
            == row["get_tiled_shape"][0] * threadblock.GemmIdentityThreadblockSwizzle.kTile
        )


def test_a_negative_size_and_a_thread_outside_its_block_are_refused():
    with pytest.raises(ValueError, match="split_k_slices = -1"):
        threadblock.GemmIdentityThreadblockSwizzle().get_tiled_shape((1, 1, 1), (1, 1, 1), -1)
    with pytest.raises(ValueError, match="block_dim"):
        getattr(threadblock, GEMV)().get_batch_idx((0, 1, 0), (0, 2, 0))


def job_for(name, layout, size, *tags):
    types = half_t, RowMajor, half_t, ColumnMajor, half_t, layout, float32
    Operator = Gemm(*types, *tags, ThreadblockSwizzle=getattr(threadblock, name), SplitKSerial=True)
    a, d = np.empty((2, max(size) ** 2), np.float16)
    args = Operator.Arguments(size, (a, size[2]), (a, size[2]), (), (d, max(size)), (), 1 if tags else 3)
    return Operator, args, Operator._jobs(args)[0]


@pytest.mark.gpu
@pytest.mark.parametrize("layout", [RowMajor, ColumnMajor])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=pytest.mark.spec(name, members="get_grid_shape get_tile_offset", oracle="property")
        )
        for name in NAMES
    ],
)
def test_the_kernels_blocks_take_the_swizzles_tiles(name, layout):
    cupy = pytest.importorskip("cupy")
    Operator, args, job = job_for(name, layout, (4500, 600, 96))
    args = Operator.to_underlying_arguments(args) if layout is ColumnMajor else args
    swizzle = Operator.ThreadblockSwizzle()
    grid = swizzle.get_grid_shape(
        swizzle.get_tiled_shape(args.problem_size, Operator.ThreadblockShape.toCoord(), 3)
    )
    expected = [list(swizzle.get_tile_offset(block[::-1])) for block in np.ndindex(*grid[::-1])]

    _, kernel = Route(job.problem.normalized(), job.config).kernels(driver.gpu(0))[0]
    with mock.patch.dict(compiler._files(), {"probe.cu": PROBE}):
        probe = driver.Function(kernel.source._replace(file="probe.cu", checks=""), "probe", 0)
    tiles = cupy.zeros((kernel.blocks, 3), np.int32)
    probe.launch(kernel.blocks, 1, [*map(bytes, kernel.arguments), struct.pack("Q", tiles.data.ptr)], 0)
    assert tiles.tolist() == expected


@pytest.mark.parametrize("layout", [RowMajor, ColumnMajor])
@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("size", [(4096, 4096, 4096), (4224, 4352, 4096), (4352, 4224, 4096)])
def test_a_cluster_is_two_blocks_that_the_swizzle_makes_neighbours(name, layout, size):
    Operator, args, job = job_for(name, layout, size, arch.OpClassTensorOp, arch.Sm90)
    args = Operator.to_underlying_arguments(args) if layout is ColumnMajor else args
    swizzle = Operator.ThreadblockSwizzle()
    grid = swizzle.get_grid_shape(
        swizzle.get_tiled_shape(args.problem_size, Operator.ThreadblockShape.toCoord(), 1)
    )
    pair = tuple(swizzle.get_tile_offset((1, 0, 0)).mn() + Coord(1, 1))
    assert as_run(job.problem, job.config, H100).cluster in {(1, 1), (1, 1) if grid.x % 2 else pair}


@each_member("BatchedGemmCoord", kinds="typedef constant", oracle="spec")
def test_batched_coordinate_constants(member):
    expected = {"Index": int32_t, "Base": Coord.of(4), "kM": 0, "kN": 1, "kK": 2, "kBatch": 3}
    assert getattr(BatchedGemmCoord, member) == expected[member]


@pytest.mark.spec("BatchedGemmCoord", members="BatchedGemmCoord m n k batch mnk mnkb", oracle="spec")
def test_batched_coordinate_components():
    assert list(BatchedGemmCoord()) == [0, 0, 0, 0]
    for coord in (BatchedGemmCoord(m=2, n=3, k=5, b=7), BatchedGemmCoord(coord=Coord(2, 3, 5, 7))):
        assert (coord.m(), coord.n(), coord.k(), coord.batch()) == coord.mnkb() == (2, 3, 5, 7)
        assert (type(coord.mnk()), coord.mnk()) == (GemmCoord, (2, 3, 5))


@each_member("BatchedGemmCoord", kinds="operator", oracle="numpy")
def test_batched_coordinate_arithmetic(member):
    sign, a, b = member.removeprefix("operator"), np.array([17, -9, 6, 40]), np.array([5, 2, -4, 7])
    names = {"a": (original := BatchedGemmCoord(a)), "b": Coord(b)}
    exec(f"a {sign} b" if "=" in sign else f"a = a {sign} b", names)
    assert list(names["a"]) == np.trunc(eval(f"a {sign[0]} b")).tolist()
    assert type(names["a"]) is BatchedGemmCoord
    assert (names["a"] is original) == ("=" in sign)
