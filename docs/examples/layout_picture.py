"""Where each layout puts the elements of a 4 by 6 matrix: every cell shows its offset in memory."""

import numpy as np

from cutlass_py import TensorView, layout

EXTENT = 4, 6
LAYOUTS = [
    layout.RowMajor.packed(EXTENT),
    layout.ColumnMajor(5),  # One element of padding follows each column.
    layout.ColumnMajorInterleaved(2).packed(EXTENT),
    layout.RowMajorBlockLinear(2, 3)(12),
]

for each in LAYOUTS:
    # In a buffer that counts, an element's value is its offset.
    view = TensorView(np.arange(each.capacity(EXTENT)), each, EXTENT)
    print(each)
    for row in range(view.extent(0)):
        print(*(f"{view[row, column]:3}" for column in range(view.extent(1))))
    print()
