"""The order in which blocks take tiles under CUTLASS's identity swizzle, and stream-K's stand-in."""

import dataclasses

import pytest

from conformance.support.libraries import CUPY
from conformance.support.problems import packed_problem
from conformance.support.products import check, forced, product
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.planning.balance import balanced
from cutlass_py.backends.cuda.runtime import driver
from cutlass_py.backends.problem import KernelConfig, Mnk

MMA = KernelConfig("mma", Mnk(64, 64, 32), Mnk(32, 32, 32), Mnk(16, 8, 16), 3)
WGMMA = KernelConfig("wgmma", Mnk(64, 64, 64), Mnk(64, 64, 64), Mnk(64, 64, 16), 4)


def numbered(grid, index):
    """``TileGrid::locate`` with bands of columns."""
    band, in_band = divmod(index, grid.band_tiles.value)
    row, column = divmod(in_band, (grid.band_rows if band < grid.whole_bands else grid.last_band_rows).value)
    return row, band * grid.band_rows.value + column


@pytest.mark.parametrize("asked", [2, 4, 8])
@pytest.mark.parametrize("columns", [1, 2, 3, 5, 6, 8, 19])
def test_tiles_come_in_the_order_of_cutlass_blocks(asked, columns):
    rows, config = 3, dataclasses.replace(MMA, tile_order=f"columns{asked}")
    _, grid = FAMILIES["mma"].kernel(packed_problem(1, 64 * rows, 64 * columns, 64), config, H100).arguments
    width = max(x for x, least in {1: 1, 2: 2, 4: 3, 8: 6}.items() if x <= asked and columns >= least)
    blocks = [(x // width, y * width + x % width) for y in range(columns) for x in range(rows * width)]
    assert [numbered(grid, i) for i in range(grid.tile_count)] == [x for x in blocks if x[1] < columns]


@pytest.mark.gpu
@pytest.mark.parametrize(
    "config", [MMA, WGMMA, dataclasses.replace(WGMMA, cluster=(2, 1))], ids=["mma", "wgmma", "pairs"]
)
def test_bands_of_columns_cover_the_output(config):
    if config.family == "wgmma" and driver.gpu(0).capability != 90:
        pytest.skip("wgmma needs Hopper")
    for order, n, split_k in (
        ("columns2", 328, 1),
        ("columns4", 72, 1),
        ("columns8", 1160, 1),
        ("columns4", 392, 2),
    ):
        ordered = dataclasses.replace(config, tile_order=order, split_k=split_k)
        check(CUPY, product(2, 200, n, 136, "f16", whole=True), forced(ordered))


@pytest.mark.parametrize("config", [MMA, WGMMA], ids=lambda config: config.family)
def test_k_is_shared_out_only_where_tiles_are_too_few(config):
    assert balanced(packed_problem(1, 4096, 4096, 4096), config, H100) == config
    few = balanced(packed_problem(1, 128, 128, 65536), config, H100)
    assert few.split_k >= 16 and dataclasses.replace(few, split_k=1) == config
