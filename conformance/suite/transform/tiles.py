"""A small tile, and the iterators over it that the tests share."""

import numpy as np

from cutlass_py import (
    int32_t,
    transform,
)
from cutlass_py.layout import PitchLinear, PitchLinearShape, RowMajor
from cutlass_py.transform import PitchLinearStripminedThreadMap as Stripmined
from cutlass_py.transform.threadblock import (
    PredicatedTileIterator,
    RegularTileIterator,
)

LINES = PitchLinearShape(16, 8)
MAP, THREADS = Stripmined(LINES, 8, 4), np.arange(8)
BLOCKS = transform.PitchLinear2DThreadTileStripminedThreadMap(LINES, 8, PitchLinearShape(4, 4))
Global = PredicatedTileIterator(LINES, int32_t, PitchLinear, 1, MAP)
Shared = RegularTileIterator(LINES, int32_t, PitchLinear, 1, MAP)


def counting(*shape, dtype=np.int32):
    return np.arange(1, np.prod(shape) + 1).astype(dtype).reshape(shape)


def loaded(iterator, *tile_offset):
    frag = iterator.Fragment(threads=iterator.ThreadMap.kThreads)
    iterator.load(frag, *tile_offset)
    return frag


def dealt(tile):
    """A tile of `LINES` as `MAP` deals it: 4 threads to a line, and 2 lines a round."""
    return tile.reshape(4, 8, 4).swapaxes(0, 1).reshape(8, 16)


class Rotated(RowMajor):
    """Each row is turned by 4 elements more than the one before."""

    def __call__(self, coord):
        row, column = coord
        return row * self.stride(0) + (column + 4 * row) % self.stride(0)
