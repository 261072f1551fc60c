"""Where a tile's elements are on their way to a tensor core: in registers, then in swizzled shared memory."""

import numpy as np

from cutlass_py import MatrixShape, half_t
from cutlass_py.layout import ColumnMajor, ColumnMajorTensorOpMultiplicandCongruous, PitchLinearShape
from cutlass_py.transform import PitchLinearWarpRakedThreadMap
from cutlass_py.transform.threadblock import PredicatedTileIterator, RegularTileIterator

rows, columns = extent = 64, 32
Tile, Swizzle = MatrixShape(rows, columns), ColumnMajorTensorOpMultiplicandCongruous(16, 64)

# One warp, as 8 threads down each of 4 columns. An access moves 8 halves.
ThreadMap = PitchLinearWarpRakedThreadMap(PitchLinearShape(rows, columns), 32, PitchLinearShape(8, 4), 8)
Global = PredicatedTileIterator(Tile, half_t, ColumnMajor, 1, ThreadMap)
Shared = RegularTileIterator(Tile, half_t, Swizzle, 1, ThreadMap)

matrix = np.arange(Tile.kCount).astype(np.float16)  # Each element's value is its offset in global memory.
shared = np.zeros_like(matrix)
threads = np.arange(ThreadMap.kThreads)

fragment = Global.Fragment(threads=len(threads))
Global(Global.Params(ColumnMajor(rows)), matrix, extent, threads).load(fragment)
Shared((shared, Swizzle.packed(extent)), threads).store(fragment)


def show(title, table):
    print(title)
    for line in table.astype(int):
        print(*(f"{value:4}" for value in line))
    print()


# Registers and shared memory are NumPy arrays, so a slice is all it takes to look at them.
show("The first 16 registers of thread 0", fragment[:1, :16])
show("Threads 0 to 9: the first element of each access", fragment[:10, ::8])
show(
    "Shared memory in rows of 128 bytes: the first element of each 16 bytes", shared.reshape(-1, 64)[:8, ::8]
)
