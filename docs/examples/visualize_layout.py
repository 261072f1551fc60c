"""What a layout keeps where: memory from left to right, with each vector's first coordinate in its cell.

By default it shows Turing's swizzle for halves. A row of the picture is then shared memory's 32 banks, and
the cells (0,0) to (0,7), which one ldmatrix reads, fall in 8 different columns. Compare these:

    python visualize_layout.py PitchLinear
    python visualize_layout.py TensorOpMultiplicand 16 32 --extent 32 16
    python visualize_layout.py VoltaTensorOpMultiplicandCrosswise 16 32 --extent 32 32 --vector 4 --width 16
"""

import argparse

import numpy as np

from cutlass_py import layout

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("layout", nargs="*", default=["TensorOpMultiplicand", 16, 64], help="name and arguments")
parser.add_argument("--extent", type=int, nargs="+", default=[64, 8], help="the tensor's size")
parser.add_argument("--vector", type=int, default=8, help="elements in a cell")
parser.add_argument("--width", type=int, default=8, help="cells in a row")
options = parser.parse_args()

name, *arguments = options.layout
kind = getattr(layout, name)(*map(int, arguments)) if arguments else getattr(layout, name)
packed = kind.packed(options.extent)

# A layout takes arrays of coordinates, so one call places every element.
coords = np.indices(options.extent).reshape(len(options.extent), -1)
offsets = packed(tuple(coords))
labels = {offset: f"({','.join(map(str, coord))})" for offset, coord in zip(offsets, coords.T, strict=True)}
cells = [labels.get(offset, "-") for offset in range(0, offsets.max() + 1, options.vector)]

print(packed)
size = max(map(len, cells))
for start in range(0, len(cells), options.width):
    print(*(cell.rjust(size) for cell in cells[start : start + options.width]))
