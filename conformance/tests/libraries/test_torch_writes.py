"""Autograd notices when a tensor that it saved is overwritten, by any entry point."""

import contextlib

import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed
from cutlass_py import library

pytestmark = pytest.mark.torch


@contextlib.contextmanager
def overwriting(written, read):
    """The block must raise the version of each of `written`, and not that of `read`."""
    weight = read.clone().requires_grad_()
    losses, untouched = [(weight * x).sum() for x in written], (weight * read).sum()
    yield
    untouched.backward()
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_products_output(squares, entry):
    a, b, out = squares
    function = warmed(entry, a, b)
    for _ in range(2):
        with overwriting([out], a):
            function(a, b, out)


def test_every_output_of_a_pointer_array(squares):
    a, *outputs = squares
    manifest = library.Manifest()
    manifest.initialize()
    operation = next(x for x in manifest if "sgemm_array" in x.description().name)
    configuration = library.GemmArrayConfiguration((8, 8, 8), *[[8, 8]] * 4, batch_count=2)
    arguments = library.GemmArrayArguments([a, a], [a, a], None, outputs, alpha=1, beta=0)
    host = bytearray(operation.get_host_workspace_size(configuration))
    assert operation.initialize(configuration, host, None) is cutlass.Status.kSuccess
    for _ in range(2):
        with overwriting(outputs, a):
            assert operation.run(arguments, host) is cutlass.Status.kSuccess


def test_a_write_through_a_pointer(squares):
    a, out, _ = squares
    with overwriting([out], a):
        cutlass.Pointer(out)[3] = cutlass.Pointer(a)[0]


def test_a_pointer_reaches_a_lone_element_whatever_its_stride(torch):
    matrix = torch.arange(6.0).reshape(3, 2)
    pointer = cutlass.Pointer(matrix[1:2, 1])
    pointer[0] = -pointer[0]
    assert matrix.flatten().tolist() == [0, 1, 2, -3, 4, 5]
