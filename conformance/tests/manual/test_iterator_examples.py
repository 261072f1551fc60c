"""The examples of the tile iterators run, and print what the iterators should do."""

import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


def test_the_copy_takes_the_partial_tile_first(capsys):
    runpy.run_path(str(EXAMPLES / "tile_iterator.py"))
    assert capsys.readouterr().out.splitlines() == [
        "Tile 0: thread 0 holds [1, 33, 58, 90, 115, 147, 0, 0], and thread 31 [32, 0, 89, 0, 146, 0, 0, 0]",
        "Tile 1: thread 0 holds [172, 204, 229, 261, 286, 318, 343, 375], "
        "and thread 31 [203, 0, 260, 0, 317, 0, 374, 0]",
        "Passed",
    ]


def test_the_dump_shows_the_thread_map_and_the_swizzle(capsys):
    runpy.run_path(str(EXAMPLES / "dump_registers.py"))
    blocks = capsys.readouterr().out.strip().split("\n\n")
    first, accesses, shared = (np.loadtxt(block.splitlines()[1:], int) for block in blocks)
    assert first.tolist() == [*range(8), *range(256, 264)]
    thread, access = np.indices((10, 8))
    assert np.array_equal(accesses, 8 * thread + 256 * access)
    row, slot = np.indices((8, 8))
    assert np.array_equal(shared, 64 * row + 8 * (slot ^ row))
