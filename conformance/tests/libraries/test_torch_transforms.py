"""`torch.func`, and the kinds of gradient that PyTorch may hand a backward pass."""

import functools
import itertools

import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed
from conformance.support.products import ACTIVATIONS

pytestmark = pytest.mark.torch


@pytest.mark.parametrize(
    "shapes", [((3,), (3,)), ((3,), (4, 3, 5)), ((4, 2, 3), (3,)), ((2, 3), (4, 3, 5))], ids=str
)
def test_vmap_over_any_of_the_arguments(torch, shapes):
    torch.manual_seed(0)
    result = (torch.ones(shapes[0]) @ torch.ones(shapes[1])).shape
    # The mapped axis is the last.
    tensors = [torch.randn(*shape, 2, dtype=torch.double) for shape in (*shapes, result, result[-1:])]
    for axes in list(itertools.product([None, -1], repeat=4))[1:]:
        given = [x if axis else x[..., 0] for x, axis in zip(tensors, axes, strict=True)]
        actual = torch.vmap(lambda a, b, c, bias: cutlass.matmul(a, b, c, beta=2, bias=bias), axes)(*given)
        torch.testing.assert_close(
            actual, torch.vmap(lambda a, b, c, bias: a @ b + 2 * c + bias, axes)(*given)
        )


def test_vmap_does_not_hide_a_bad_shape(torch):
    a = torch.ones(2, 2, 2)
    with pytest.raises(ValueError, match="bias has shape"):
        torch.vmap(lambda x: cutlass.matmul(x, x, bias=a))(a)
    with pytest.raises(ValueError, match="at least one axis"):
        torch.vmap(lambda x: cutlass.matmul(x, a[0]))(a[0, 0])


@pytest.mark.parametrize("activation", [None, *ACTIVATIONS, "complex"])
def test_forward_mode_agrees_with_differences(torch, activation):
    torch.manual_seed(0)
    dtype, alpha, activation = (
        (torch.cdouble, 1j, None) if activation == "complex" else (torch.double, 0.5, activation)
    )
    tensors = [torch.randn(x, dtype=dtype, requires_grad=True) for x in [(2, 3, 4), (4, 5), (3, 1), (5,)]]

    def function(a, b, c, bias):
        return cutlass.matmul(a, b, c, alpha=alpha, beta=-2, bias=bias, activation=activation)

    assert torch.autograd.gradcheck(function, tensors, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, tensors, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("inner", ["none", "vmap", "grad", "jvp", "functionalize"])
@pytest.mark.parametrize("outer", ["jvp", "compiled"])
def test_no_nesting_drops_a_tangent(torch, squares, entry, inner, outer):
    func, (a, b, _) = torch.func, squares

    def derivative(function):
        nested = {
            "none": lambda x: function(x, b),
            "vmap": lambda x: func.vmap(lambda y: function(y, b))(x[None]),
            "grad": lambda x: func.grad(lambda y: function(x, y).sum())(b),
            "jvp": lambda x: func.jvp(lambda y: function(x + 0, b) * y, (b,), (b,))[1],
            "functionalize": func.functionalize(lambda x: function(x, b)),
        }[inner]
        return functools.partial(func.jvp, nested)

    torch.compiler.reset()
    ours = derivative(warmed(entry, a, b))
    ours = ours if outer == "jvp" else torch.compile(ours, backend="aot_eager")
    if entry in ("matmul", "epilogue") and inner != "functionalize":
        torch.testing.assert_close(ours((a,), (a,)), derivative(torch.matmul)((a,), (a,)))
        return
    with pytest.raises(
        (ValueError, RuntimeError), match=r"tangent|no memory|access storage|gradient|Functionalize rule"
    ):
        ours((a,), (a,))


@pytest.mark.parametrize("kind", ["zero", "negated", "sparse", "subclass", "expanded"])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_a_gradient_of_any_kind(torch, device, random, kind, activation):
    from torch.distributed._functional_collectives import AsyncCollectiveTensor

    a, b, bias = tensors = random((3, 4), (4, 5), (5,))
    (dense,) = random((3, 5), requires_grad=False)
    grad, dense = {
        "zero": (torch._efficientzerotensor((3, 5), dtype=a.dtype, device=device), 0 * dense),
        "negated": (dense._neg_view(), -dense),
        "sparse": (dense.to_sparse(), dense),
        "subclass": (AsyncCollectiveTensor(dense), dense),
        "expanded": (dense[0].expand(3, 5), dense[0].repeat(3, 1)),
    }[kind]
    d, expected = cutlass.matmul(a, b, bias=bias, activation=activation), a @ b + bias
    actual = [x + 0 for x in torch.autograd.grad(d, tensors, grad)]
    expected = torch.autograd.grad(expected.relu() if activation else expected, tensors, dense)
    torch.testing.assert_close(actual, list(expected))
    if not activation:
        d = cutlass.grouped_matmul(a, b[None], torch.tensor([3], device=device))
        torch.testing.assert_close([x + 0 for x in torch.autograd.grad(d, (a, b), grad)], list(expected[:2]))


@pytest.mark.parametrize("shapes", [((3,), (2, 3, 2)), ((2, 1, 2, 3), (3,)), ((3,), (3,))], ids=str)
@pytest.mark.parametrize("dtype", ["double", "cdouble"])
def test_batched_gradients_of_vectors_and_complex_factors(torch, random, shapes, dtype):
    tensors = random(*shapes, dtype=getattr(torch, dtype))
    assert torch.autograd.gradcheck(cutlass.matmul, tensors, check_batched_grad=True, fast_mode=True)
