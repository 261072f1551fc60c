"""`quantize`: its scales and codes, and what it refuses."""

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.composites import CODE_TYPES, quantized
from conformance.support.libraries import NUMPY, Layout, on_every_library
from conformance.support.products import assert_equal
from conformance.support.quantizing import check
from cutlass_py.backends.cpu import quantize as cpu_quantize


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
