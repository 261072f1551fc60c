"""`torch.func`, and the kinds of gradient that PyTorch may hand a backward pass."""

import functools

import pytest

import cutlass_py as cutlass
from conformance.support.entries import ENTRIES, warmed

pytestmark = [
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore:`torch.jit"),
    pytest.mark.filterwarnings("ignore:There is a performance drop"),
]


def transforms(torch):
    """Each takes a function of `x`, `weight` and `bias`, and gives another."""
    func, everything = torch.func, (0, 1, 2)
    autograd = torch.autograd.functional

    def loss(f):
        return lambda *x: f(*x).square().sum()

    def by_row(f):
        return func.vmap(f, (0, None, None))

    return {
        "grad": lambda f: func.grad(loss(f), everything),
        "jacrev": lambda f: func.jacrev(f, everything),
        "jacrev-jacrev": lambda f: func.jacrev(func.jacrev(loss(f)), 1),
        "vmap-grad": lambda f: by_row(func.grad(loss(f), everything)),
        "grad-vmap": lambda f: func.grad(loss(by_row(f)), everything),
        "functionalize": func.functionalize,
        "jacobian": lambda f: lambda *x: autograd.jacobian(f, x, vectorize=True),
        "hessian": lambda f: lambda *x: autograd.hessian(loss(f), x, vectorize=True),
        "backward-vmap": lambda f: lambda *x: autograd.vjp(loss(by_row(f)), x),
        "compiled-grad": lambda f: torch.compile(func.grad(loss(f), everything), backend="aot_eager"),
        "compiled-vmap": lambda f: torch.compile(by_row(f), backend="aot_eager", fullgraph=True),
    }


NAMES = "grad jacrev jacrev-jacrev vmap-grad grad-vmap functionalize jacobian hessian backward-vmap"


@pytest.mark.parametrize("name", [*NAMES.split(), "compiled-grad", "compiled-vmap"])
@pytest.mark.parametrize("activation", [None, "tanh", "gelu"])
def test_a_transform(torch, random, name, activation):
    functional, transform = torch.nn.functional, transforms(torch)[name]
    tensors = random((2, 2, 3), (4, 3), (4,), requires_grad=False)
    layer = cutlass.torch.Linear(3, 4, activation=activation)
    torch.compiler.reset()

    def ours(x, weight, bias):
        if name == "jacrev":
            return torch.func.functional_call(layer, {"weight": weight, "bias": bias}, x)
        return cutlass.matmul(x, weight.T, bias=bias, activation=activation)

    def theirs(*x):
        return getattr(functional, activation)(functional.linear(*x)) if activation else functional.linear(*x)

    torch.testing.assert_close(transform(ours)(*tensors), transform(theirs)(*tensors))


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("inner", ["none", "vmap", "grad", "jvp", "functionalize"])
@pytest.mark.parametrize("outer", ["jvp", "compiled"])
def test_no_nesting_drops_a_tangent(torch, squares, entry, inner, outer):
    func, (a, b, _) = torch.func, squares
    function = warmed(entry, a, b)
    nested = {
        "none": lambda x: function(x, b),
        "vmap": lambda x: func.vmap(lambda y: function(y, b))(x[None]),
        "grad": lambda x: func.grad(lambda y: function(x, y).sum())(b),
        "jvp": lambda x: func.jvp(lambda y: function(x + 0, b) * y, (b,), (b,))[1],
        "functionalize": func.functionalize(lambda x: function(x, b)),
    }[inner]
    derivative = functools.partial(func.jvp, nested)
    torch.compiler.reset()
    with pytest.raises(
        (ValueError, RuntimeError), match=r"tangent|no memory|access storage|gradient|Functionalize rule"
    ):
        (derivative if outer == "jvp" else torch.compile(derivative, backend="aot_eager"))((a,), (a,))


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


@pytest.mark.parametrize("shapes", [((3,), (2, 3, 2)), ((2, 1, 2, 3), (3,)), ((3,), (3,))], ids=str)
@pytest.mark.parametrize("dtype", ["double", "cdouble"])
def test_batched_gradients_of_vectors_and_complex_factors(torch, random, shapes, dtype):
    tensors = random(*shapes, dtype=getattr(torch, dtype))
    assert torch.autograd.gradcheck(cutlass.matmul, tensors, check_batched_grad=True, fast_mode=True)
