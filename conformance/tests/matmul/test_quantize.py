"""`quantize`. The oracle takes each block by itself."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import CODE_TYPES, quantized
from conformance.support.libraries import NUMPY, Layout, Placed, on_every_library
from conformance.support.products import assert_equal
from cutlass_py.backends.cpu import quantize as cpu_quantize


def expected(x, dtype, block):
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
    q, (scale, codes) = cutlass.quantize(placed.array, dtype, block), expected(x, dtype, block)
    assert (q.shape, q.block, q.zero) == (x.shape, block, {"u4": 8, "u8": 128}.get(type, 0))
    assert_equal(library, q.scale, scale)
    values = library.download(q.values)
    np.testing.assert_array_equal(
        (values.view(dtype) if type[0] == "e" else values).astype(float) - q.zero, codes
    )
    assert placed.is_untouched()
    return values


@on_every_library
@pytest.mark.parametrize(
    ("shape", "source", "type", "block", "layout"),
    [
        ((5, 300), "bfloat16", "e4m3", (1, 128), Layout()),
        ((2, 130, 140), "bfloat16", "e4m3", (128, 128), Layout("T")),
        ((300, 200), "float32", "e5m2", (None, None), Layout()),
        ((70, 24), "float16", "s4", (32, 1), Layout()),
        ((24, 70), "float16", "u4", (1, 32), Layout("T")),
        ((2, 2, 3, 7, 9), "float64", "s8", (3, None), Layout("H", 1, step=2, offset=1, reversed_axis=-1)),
        ((7, 9), "float32", "u8", (None, 1), Layout()),
    ],
)
def test_scales_and_codes_are_exact(library, shape, source, type, block, layout):
    check(library, np.random.default_rng(0).standard_normal(shape).astype(source), type, block, layout)


def test_a_block_may_span_the_cpus_bands(monkeypatch):
    monkeypatch.setattr(cpu_quantize, "_BAND_ELEMENTS", 50)
    check(NUMPY, np.random.default_rng(0).standard_normal((23, 10)), "s8", (7, 4), Layout())


def test_codes_keep_the_order_of_x():
    x = np.ones((4, 8), np.float32)
    assert cutlass.quantize(x, "int8", (1, None)).values.flags.c_contiguous
    assert cutlass.quantize(x.T, "int8", (None, 1)).values.flags.f_contiguous


@on_every_library
def test_a_block_of_zeros_has_no_nan(library):
    x = np.zeros((2, 256))
    x[0, 128:] = 448
    q = cutlass.quantize(library.array(x, "bfloat16"), cutlass.float_e4m3_t, (1, 128))
    assert_equal(library, q.scale, np.ones((2, 2)))
    assert_equal(library, q.dequantize(), x)
    ones = quantized(library, np.ones((16, 256)), "e4m3", [[1, 1]], (128, 128))
    assert_equal(library, cutlass.matmul(q, ones.T), [[57344] * 16, [0] * 16])


@on_every_library
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("type", ["e4m3", "s4"])
def test_a_nan_or_an_infinity_spoils_its_own_block(library, type):
    x = np.zeros((1, 384))
    x[0, [5, 200]] = np.nan, -np.inf
    q = cutlass.quantize(library.array(x, "bfloat16"), CODE_TYPES[type], (1, 128))
    assert_equal(library, q.dequantize(), [np.repeat([np.nan, np.nan, 0], 128)])


@on_every_library
def test_an_empty_array(library):
    q = cutlass.quantize(library.array(np.ones((3, 0)), "float32"), cutlass.int4b_t, (1, None))
    assert_equal(library, q.scale, np.ones((3, 1)))
    assert_equal(library, q.dequantize(), np.ones((3, 0)))


@on_every_library
def test_bad_arguments_are_named(library):
    x = library.array(np.ones((4, 4)), "float32")
    for arguments, error, words in [
        ((x[0], "int8", (1, None)), ValueError, "x must have at least two axes"),
        (([[1.0]], "int8", (1, None)), TypeError, "x must be a NumPy, CuPy or PyTorch array"),
        ((library.array([[1]], "int8"), "int8", (1, None)), TypeError, "x has type int8"),
        ((x, cutlass.half_t, (1, None)), TypeError, "dtype must be one of .* not float16"),
        ((x, "fp8", (1, None)), TypeError, "dtype must be an element type, not 'fp8'"),
        ((x, "int8", (1, -1)), ValueError, "block must be a pair"),
    ]:
        with pytest.raises(error, match=words):
            cutlass.quantize(*arguments)
