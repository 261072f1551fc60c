"""Byte-swapped arrays and fields of records, whose elements share memory. NumPy's product is the oracle."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import cutlass_py as cutlass
from conformance.support.memory import with_peak_bytes

SIDE = 4096


def field(values, dtype="f4"):
    records = np.zeros(values.shape, [("tag", "u1"), ("value", dtype)])
    records["value"] = values
    return records["value"]


STORAGES = {"swapped": lambda values: values.astype(">f4"), "field": field}
VIEWS = {
    "one": lambda line, n: np.broadcast_to(line[1:2], (n, n)),
    "row": lambda line, n: np.broadcast_to(line[:n], (n, n)),
    "column": lambda line, n: np.broadcast_to(line[::-2, None], (n, n)),
    "windows": lambda line, n: sliding_window_view(line[1:], n),
    "reversed-windows": lambda line, n: sliding_window_view(line[1:], n)[::-1],
}

in_each_storage = pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
in_each_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@in_each_storage
@in_each_view
def test_shared_elements_are_copied_once(store, view):
    line, b = np.arange(2 * SIDE, dtype="f4") % 7, np.arange(SIDE, dtype="f4") % 5
    (_, native), (d, peak) = (with_peak_bytes(cutlass.matmul, view(x, SIDE), b) for x in (line, store(line)))
    np.testing.assert_array_equal(d, np.einsum("ij,j", view(line, SIDE), b))
    assert peak < native + 2**20


@in_each_storage
@in_each_view
def test_any_input_may_share_elements(store, view):
    x = view(store(np.arange(10.0)), 5)
    d = cutlass.matmul(x, x, x, bias=x, epilogue=np.subtract, epilogue_inputs=[x.T])
    np.testing.assert_array_equal(d, x @ x + 2 * x - x.T)


def test_windows_of_a_type_that_numpy_lacks():
    line = field(np.arange(5), ml_dtypes.bfloat16)
    a = np.ndarray((3, 3), line.dtype, line.base, 1, (3, 3))
    assert cutlass.matmul(a, np.ones(3, line.dtype)).tolist() == [3, 6, 9]


@in_each_storage
def test_empty_and_0d_arrays(store):
    ones = np.ones((3, 3), "f4")
    assert cutlass.matmul(store(ones)[:0], ones).shape == (0, 3)
    out = store(ones)[0, 0, ...]
    assert cutlass.matmul(ones[0], ones[0], store(ones)[0, 0, ...], out=out) is out and out == 4


@in_each_storage
@pytest.mark.parametrize("steps", [(0, 1), (1, 1)])
def test_an_out_that_overlaps_itself_is_refused(store, steps):
    line, ones = store(np.zeros(9)), np.ones((3, 3), "f4")
    with pytest.raises(ValueError, match="out overlaps itself"):
        cutlass.matmul(ones, ones, out=as_strided(line, (3, 3), np.multiply(steps, line.strides)))
    assert not line.any()


@in_each_view
def test_a_mask_is_not_lost_in_the_copy(view):
    masked = np.ma.MaskedArray(view(np.ones(6, ">f4"), 3), np.eye(3))
    with pytest.raises(TypeError, match="masked array"):
        cutlass.matmul(masked, np.ones(3, "f4"))
