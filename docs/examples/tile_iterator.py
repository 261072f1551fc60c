"""One warp copies a 57 by 35 matrix in tiles of 64 by 4, which fit neither of its sides."""

import numpy as np

from cutlass_py import int32_t
from cutlass_py.layout import PitchLinear, PitchLinearShape
from cutlass_py.transform import PitchLinearStripminedThreadMap
from cutlass_py.transform.threadblock import PredicatedTileIterator

# A pitch-linear matrix is lines of neighbouring elements. Here there are 35 lines of 57.
length, lines = extent = 57, 35
Tile = PitchLinearShape(64, 4)
ThreadMap = PitchLinearStripminedThreadMap(Tile, 32)
Iterator = PredicatedTileIterator(Tile, int32_t, PitchLinear, 1, ThreadMap)  # Rank 1 goes across the lines.

source = np.arange(1, lines * length + 1, dtype=np.int32).reshape(lines, length)
padded = np.full((40, 64), -1, np.int32)  # A stray store would show in the padding.

threads = np.arange(ThreadMap.kThreads)  # One object acts for all of these.
reader = Iterator(Iterator.Params(PitchLinear(length)), source, extent, threads)
writer = Iterator(Iterator.Params(PitchLinear(64)), padded, extent, threads)

for tile in range(-(-lines // Tile.kStrided)):
    fragment = Iterator.Fragment(threads=len(threads))  # Zeros, which masked accesses leave as they are.
    reader.load(fragment)
    writer.store(fragment)
    reader.increment()
    writer.increment()
    # The first tile has only the 3 spare lines. Thread 31's second access to a line is past its end.
    if tile < 2:
        print(f"Tile {tile}: thread 0 holds {fragment[0].tolist()}, and thread 31 {fragment[31].tolist()}")

assert (padded[:lines, :length] == source).all()
assert (padded != -1).sum() == source.size
print("Passed")
