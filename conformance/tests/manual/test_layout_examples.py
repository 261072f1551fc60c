"""The examples of layouts and tile iterators run, and print what those should do."""

import runpy
import sys

import numpy as np
import pytest

from conformance.support.processes import ROOT

EXAMPLES = ROOT / "docs/examples"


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


def test_the_layout_picture(capsys):
    runpy.run_path(str(EXAMPLES / "layout_picture.py"))
    blocks = [block.splitlines() for block in capsys.readouterr().out.strip().split("\n\n")]
    pictures = {title: np.loadtxt(rows, int).tolist() for title, *rows in blocks}
    blocked = np.arange(24).reshape(2, 2, 2, 3).swapaxes(1, 2).reshape(4, 6)
    assert pictures == {
        "RowMajor(6)": np.arange(24).reshape(4, 6).tolist(),
        "ColumnMajor(5)": np.arange(30).reshape(6, 5).T[:4].tolist(),
        "ColumnMajorInterleaved(2)(8)": np.hstack(np.arange(24).reshape(3, 4, 2)).tolist(),
        "RowMajorBlockLinear(2, 3)(12)": blocked.tolist(),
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
