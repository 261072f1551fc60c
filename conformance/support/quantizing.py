"""Checks every scale and code that `quantize` gives. The oracle takes each block by itself."""

import itertools

import ml_dtypes
import numpy as np

import cutlass_py as cutlass

from .composites import CODE_TYPES
from .libraries import Placed
from .products import assert_equal


def _expected(x, dtype, block):
    """The scales, and the codes less their zero point."""
    x, is_fp8 = x.astype(np.float32), dtype.startswith("float")
    largest = np.float32(ml_dtypes.finfo(dtype).max if is_fp8 else ml_dtypes.iinfo(dtype.lstrip("u")).max)
    rows, columns = (
        [slice(i, i + (side or n)) for i in range(0, n, side or n)]
        for n, side in zip(x.shape[-2:], block, strict=True)
    )
    scale, codes = np.empty((*x.shape[:-2], len(rows), len(columns)), np.float32), np.empty_like(x)
    for (i, down), (j, across) in itertools.product(enumerate(rows), enumerate(columns)):
        scale[..., i, j] = abs(x[..., down, across]).max((-2, -1)) / largest
        ratios = x[..., down, across] / scale[..., i, j, None, None]
        codes[..., down, across] = ratios.astype(dtype) if is_fp8 else np.rint(ratios)
    return scale, codes


def check(library, x, type, block, layout):
    dtype, placed = CODE_TYPES[type], Placed(library, x, layout)
    q, (scale, codes) = cutlass.quantize(placed.array, dtype, block), _expected(x, dtype, block)
    assert (q.shape, q.block, q.zero) == (x.shape, block, {"u4": 8, "u8": 128}.get(type, 0))
    assert_equal(library, q.scale, scale)
    values = library.download(q.values)
    np.testing.assert_array_equal(
        (values.view(dtype) if type[0] == "e" else values).astype(float) - q.zero, codes
    )
    assert placed.is_untouched()
