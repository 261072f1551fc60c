"""A call that differs from an earlier one only in its rows is still right, and is still checked."""

import numpy as np
import pytest

from conformance.support.libraries import TORCH_CPU, TORCH_CUDA, Layout, Placed, on, on_every_library
from conformance.support.products import Product, assert_equal, check, whole_values
from cutlass_py import matmul

N, K = 24, 16
LEADING = [(5,), (2,), (3, 4), (1,), (0,), (7, 1), (1, 9), (2, 0), (2, 1, 3), (1, 1), (), (40,)]


@pytest.fixture
def arrays(library):
    """Makes arrays of these shapes, once a call of 6 rows is known with and without `out`."""

    def make(*shapes):
        return [library.array(x) for x in whole_values(*shapes)]

    a, b, out = make((6, K), (K, N), (6, N))
    matmul(a, b), matmul(a, b, out=out)
    return make


@on_every_library
@pytest.mark.parametrize("layout", [Layout(), Layout(padding=8), Layout("H")], ids=str)
@pytest.mark.parametrize("bias", [None, (N,), (1,)], ids=str)
def test_any_leading_axes(library, layout, bias):
    for leading in LEADING:
        layouts = {"a": layout, "out": layout}
        check(library, Product((*leading, K), (K, N), bias=bias, layouts=layouts, whole=True))


@on_every_library
def test_a_new_result_has_the_leading_axes(library):
    for leading in LEADING[:-2]:
        a, b, bias = whole_values((*leading, K), (K, N), (1, N))
        assert_equal(
            library, matmul(library.array(a), library.array(b), bias=library.array(bias)), a @ b + bias
        )


@on_every_library
@pytest.mark.parametrize("shape", [(6, N), (8, N), (7, N + 1), (1, 7, N), (7 * N,)], ids=str)
def test_an_out_of_another_shape(library, arrays, shape):
    a, b, out = arrays((7, K), (K, N), shape)
    with pytest.raises(ValueError, match="out has shape"):
        matmul(a, b, out=out)


@on_every_library
def test_an_out_with_as_many_rows_in_another_shape(library, arrays):
    a, b, out = arrays((2, 3, K), (K, N), (3, 2, N))
    with pytest.raises(ValueError, match="out has shape"):
        matmul(a, b, out=out)


@on_every_library
def test_rows_of_another_width(library, arrays):
    a, b = arrays((7, K), (K, N))
    with pytest.raises(ValueError, match="columns do not match"):
        matmul(a[:, :-1], b)


@on_every_library
@pytest.mark.parametrize(("name", "options"), [("bias", {}), ("c", {}), ("c", {"beta": 0})], ids=str)
@pytest.mark.parametrize("shape", [(6, N), (6, 1)], ids=str)
def test_an_addend_that_has_the_earlier_rows(library, arrays, name, options, shape):
    a, more, b, addend = arrays((6, K), (7, K), (K, N), shape)
    matmul(a, b, **{name: addend}, **options)
    with pytest.raises(ValueError, match="does not broadcast"):
        matmul(more, b, **{name: addend}, **options)


@on_every_library
def test_a_batch_of_weights(library, arrays):
    a, other, b = arrays((2, 3, K), (3, 2, K), (2, K, N))
    matmul(a, b)
    with pytest.raises(ValueError, match="do not broadcast"):
        matmul(other, b)


@on_every_library
def test_an_out_that_overlaps_itself_only_with_more_rows(library, arrays):
    a, b = arrays((3, K), (K, 2))
    memory = library.upload(np.zeros(256, np.uint8))
    matmul(a[:2], b, out=library.view(memory, "float32", (2, 2), (1, 2), 0))
    with pytest.raises(ValueError, match="out overlaps itself"):
        matmul(a, b, out=library.view(memory, "float32", (3, 2), (1, 2), 0))


@on_every_library
@pytest.mark.parametrize("rows", [(300,), (3, 100)], ids=str)
def test_an_out_that_overlaps_a_only_with_more_rows(library, rows):
    values, b = whole_values((500, K), (K, K))
    memory, weights = Placed(library, values).array, library.array(b)
    matmul(memory[:2], weights, out=memory[498:])
    a, out = memory[:300].reshape(*rows, K), memory[100:400].reshape(*rows, K)
    assert_equal(library, matmul(a, weights, out=out), (values[:300] @ b).reshape(*rows, K))


@on(TORCH_CPU, TORCH_CUDA)
@pytest.mark.parametrize("name", ["a", "out"])
def test_a_tensor_whose_storage_has_shrunk(library, arrays, name):
    a, b, out = arrays((11, K), (K, N), (11, N))
    a, out = a.clone(), out.clone()
    {"a": a, "out": out}[name].untyped_storage().resize_(6 * 4 * N)
    with pytest.raises((ValueError, RuntimeError), match=r"no memory of its own|out of bounds"):
        matmul(a, b, out=out)


@on(TORCH_CPU, TORCH_CUDA)
def test_gradients(library, arrays):
    a, b, out = arrays((7, K), (K, N), (7, N))
    matmul(a.requires_grad_(), b).sum().backward()
    assert_equal(library, a.grad, np.tile(library.download(b).sum(1), (7, 1)))
    with pytest.raises(ValueError, match="requires a gradient"):
        matmul(a, b, out=out)
