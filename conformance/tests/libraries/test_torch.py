"""`matmul` and `Linear` under autograd, autocast and the compiler. PyTorch's own operators are the oracle."""

import copy
import functools

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.products import ACTIVATIONS

pytestmark = pytest.mark.torch


def eager(a, b, c=None, bias=None, *, alpha=1, beta=1, activation=None):
    from torch.nn import functional

    d = alpha * (a @ b) + (0 if c is None else beta * c) + (0 if bias is None else bias)
    if activation == "gelu_tanh":
        return functional.gelu(d, approximate="tanh")
    return getattr(functional, activation)(d) if activation else d


def ours(a, b, c=None, bias=None, **options):
    return cutlass.matmul(a, b, c, bias=bias, **options)


def assert_like_eager(function, tensors, tolerance=1e-10, **options):
    """The result and every gradient, against PyTorch's in double precision."""
    import torch

    wide = [
        x.detach().to(torch.cdouble if x.is_complex() else torch.double).requires_grad_() for x in tensors
    ]
    actual, expected = function(*tensors, **options), eager(*wide, **options)
    grad = torch.randn_like(actual)
    actual_grads = torch.autograd.grad(actual, tensors, grad)
    expected_grads = torch.autograd.grad(expected, wide, grad.to(expected.dtype))
    assert [x.dtype for x in actual_grads] == [x.dtype for x in tensors]
    for x, y in zip((actual, *actual_grads), (expected, *expected_grads), strict=True):
        scale = y.abs().max().item() if y.numel() else 0
        torch.testing.assert_close(x.to(y.dtype), y, rtol=0, atol=tolerance * scale)


SHAPES = [
    ((3, 4), (4, 5)),
    ((2, 3, 4), (2, 4, 5)),
    ((2, 6, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (6, 4, 5)),
    ((2, 1, 7, 3, 4), (1, 6, 1, 4, 5)),
    ((1, 3, 4), (4, 5)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((4,), (4,)),
    ((0, 3, 4), (4, 5)),
    ((3, 0), (0, 5)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_gradients_of_broadcast_factors(random, shapes):
    assert_like_eager(ours, random(*shapes), alpha=-0.5)


@pytest.mark.parametrize("activation", [None, *ACTIVATIONS])
@pytest.mark.parametrize("entry", ["matmul", "operator"])
def test_gradcheck(torch, random, activation, entry):
    tensors = random((2, 3, 4), (4, 5), (3, 1), (5,))
    function = ours if entry == "matmul" else torch.ops.cutlass_py.matmul
    options = {"alpha": 0.5, "beta": -2, "activation": activation}
    assert_like_eager(function, tensors, **options)
    assert torch.autograd.gradcheck(functools.partial(function, **options), tensors, fast_mode=True)
    assert torch.autograd.gradgradcheck(functools.partial(function, **options), tensors, fast_mode=True)


@pytest.mark.parametrize("real_factors", [False, True])
def test_complex_gradients(torch, random, real_factors):
    factors = random((2, 3, 4), (4, 5), dtype=torch.double if real_factors else torch.cdouble)
    tensors = [*factors, *random((3, 5), dtype=torch.cdouble), *random((5,))]
    function = functools.partial(ours, out_dtype=torch.cdouble)
    assert_like_eager(function, tensors, alpha=1 - 2j, beta=0.5j)


@pytest.mark.parametrize(("dtype", "out_dtype"), [("float16", None), ("bfloat16", "float32")])
def test_narrow_gradients(torch, random, dtype, out_dtype):
    x, weight = random((4, 66, 136), (264, 136), dtype=getattr(torch, dtype))
    tensors = [x, weight.T, *random((4, 66, 264), (264,), dtype=torch.float32)]
    function = functools.partial(ours, out_dtype=out_dtype)
    assert_like_eager(function, tensors, 2 * torch.finfo(x.dtype).eps, alpha=0.1, activation="gelu")


def test_backward_runs_on_our_kernels_and_keeps_the_weights_layout(torch, random):
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = []

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.append(function.name())
            return function(*arguments, **options or {})

    x, weight = random((2, 3, 4), (5, 4))
    with Record():
        y = cutlass.matmul(x, weight.T, activation="gelu")
        _, grad = torch.autograd.grad(y.sum(), (x, weight))
    products = [name for name in seen if "mm" in name or "matmul" in name or "clone" in name]
    assert products == ["cutlass_py::matmul"] * 3
    assert grad.is_contiguous()


@pytest.mark.parametrize("needed", range(4))
def test_one_gradient_alone(torch, random, needed):
    tensors = random((3, 4), (4, 5), (3, 5), (5,), requires_grad=False)
    ours(*tensors, activation="relu")  # An earlier call must not vouch for this one.
    tensors[needed].requires_grad_()
    grads = [
        torch.autograd.grad(f(*tensors, activation="relu").sum(), tensors[needed]) for f in (ours, eager)
    ]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
def test_opcheck(torch, random, activation):
    a, b, c, bias = random((2, 3, 4), (5, 4), (3, 5), (5,))
    arguments = (a, b.T.detach().requires_grad_(), c, bias, 0.5, 2, activation) if activation else (a, b[0])
    arguments = [x.detach().requires_grad_() if torch.is_tensor(x) else x for x in arguments]
    results = torch.library.opcheck(torch.ops.cutlass_py.matmul.default, tuple(arguments))
    assert set(results.values()) == {"SUCCESS"}


def test_overwriting_a_saved_tensor_is_noticed(random):
    (x,), (a, saved) = random((4, 4)), random((4, 4), (4, 4), requires_grad=False)
    y = (x * saved).sum()
    cutlass.matmul(a, a, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_autocast(torch, device, random, requires_grad):
    a, b, bias = random((8, 16), (16, 24), (24,), dtype=torch.float32, requires_grad=requires_grad)
    assert cutlass.matmul(a, b, bias=bias).dtype == torch.float32
    with torch.autocast(device, torch.bfloat16):
        d = cutlass.matmul(a, b, bias=bias)
        assert cutlass.matmul(a.double(), b.double()).dtype == torch.float64
    assert cutlass.matmul(a, b, bias=bias).dtype == torch.float32

    torch.testing.assert_close(d, (a.bfloat16().double() @ b.bfloat16().double() + bias).bfloat16())
    if requires_grad:
        d.sum().backward()
        torch.testing.assert_close(a.grad, b.bfloat16().double().sum(1).bfloat16().float().expand(8, 16))


def test_a_repeated_call_notices_every_change(torch, random):
    from torch.fx.experimental.proxy_tensor import make_fx

    a, b, longer = random((8, 8), (8, 8), (65,), dtype=torch.float32, requires_grad=False)
    plan = cutlass.MatmulPlan(a, b)
    for other in (a.T, b, longer[1:].view(8, 8), a[0].expand(8, 8)):
        cutlass.matmul(a, b)
        torch.testing.assert_close(cutlass.matmul(other, b), other @ b)

    freed = a.clone()
    freed.untyped_storage().resize_(0)
    for function in cutlass.matmul, plan:
        function(a, b)
        with pytest.raises(ValueError, match="no memory"):
            function(freed, b)
        torch.testing.assert_close(function(a._neg_view(), b), -a @ b)
    assert "cutlass_py.matmul" in make_fx(lambda a, b: cutlass.matmul(a, b))(a, b).code
    cutlass.matmul(a, b)
    torch.testing.assert_close(torch.jit.trace(lambda a: cutlass.matmul(a, b), a)(2 * a), 2 * a @ b)

    with torch.no_grad():
        plan(a.requires_grad_(), b), cutlass.matmul(a, b)
    assert cutlass.matmul(a, b).requires_grad
    with pytest.raises(ValueError, match="a requires a gradient"):
        plan(a, b)


def test_vmap_and_meta_tensors(torch, random):
    a, b = random((2, 3, 4), (4, 5), requires_grad=False)
    torch.testing.assert_close(torch.vmap(lambda x: cutlass.matmul(x, b))(a), a @ b)
    d = cutlass.matmul(a.to("meta", torch.int8), b.to("meta", torch.int8))
    assert (d.shape, d.dtype, d.is_meta) == ((2, 3, 5), torch.int32, True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_training(compiled, random, dynamic):
    function = compiled(ours, fullgraph=True, dynamic=dynamic)
    for rows in (3, 7) if dynamic else (3,):
        tensors = random((2, rows, 4), (4, 5), (rows, 5), (5,))
        assert_like_eager(function, tensors, alpha=1 / rows, activation="silu" if dynamic else "relu")


def test_compiled_inference(torch, device, compiled, random):
    def layers(a, b, out):
        with torch.autocast(device, torch.bfloat16):
            hidden = cutlass.matmul(a, b, out_dtype=cutlass.float32)
        return cutlass.matmul(hidden, b, out=out, out_dtype=np.float32)

    a, b, out = random((8, 8), (8, 8), (8, 8), dtype=torch.float32, requires_grad=False)
    assert compiled(layers, fullgraph=True)(a, b, out) is out
    torch.testing.assert_close(out, a.bfloat16().float() @ b.bfloat16().float() @ b)


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_plan_runs_between_graphs(torch, compiled, random):
    a, b = random((8, 8), (8, 8), requires_grad=False)
    plan = cutlass.MatmulPlan(a, b)
    function = compiled(lambda a: plan(cutlass.matmul(a, b, epilogue=np.sin), b))
    for x in (a, 2 * a):
        torch.testing.assert_close(function(x), (x @ b).sin() @ b)


@pytest.mark.parametrize("bias", [False, True])
def test_linear_is_a_drop_in(torch, device, random, bias):
    layers = []
    for kind in (torch.nn.Linear, functools.partial(cutlass.torch.Linear, activation="gelu")):
        torch.manual_seed(1)
        layers.append(kind(4, 5, bias, device, torch.double))
    theirs, layer = layers
    torch.testing.assert_close(layer.state_dict(), theirs.state_dict(), rtol=0, atol=0)

    for x in random((4,), (2, 3, 4), (0, 4)):
        results = copy.deepcopy(layer)(x), layer(x), torch.nn.functional.gelu(theirs(x))
        torch.testing.assert_close(results[:2], results[1:])
        sum(results).square().sum().backward()
    torch.testing.assert_close(*([x.grad for x in each.parameters()] for each in layers))


def test_linear_shares_parameters_and_checks_its_activation(torch):
    theirs = torch.nn.Linear(4, 5).eval()
    layer = cutlass.torch.Linear.from_linear(theirs, activation="relu")
    assert (layer.weight is theirs.weight, layer.bias is theirs.bias, layer.training) == (True, True, False)
    assert repr(layer) == "Linear(in_features=4, out_features=5, bias=True, activation='relu')"
    with pytest.raises(ValueError, match="swish"):
        cutlass.torch.Linear(4, 5, activation="swish")


def gpu_layer(torch):
    """A layer, inputs, and a check of a step. The sizes are ragged, so that scratch memory is used."""
    torch.manual_seed(0)
    layer = cutlass.torch.Linear(67, 135, device="cuda", dtype=torch.half, activation="tanh")

    def check(x, y, grad):
        weight = layer.weight.detach().double().requires_grad_()
        expected = eager(x.double(), weight.T, None, layer.bias.detach().double(), activation="tanh")
        expected.sum().backward()
        torch.testing.assert_close(y.double(), expected, rtol=0, atol=1e-3)
        torch.testing.assert_close(grad.double(), weight.grad, rtol=2e-3, atol=0.1)

    return layer, [torch.randn(261, 67, device="cuda", dtype=torch.half) for _ in range(4)], check


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["capture", "compile"])
def test_training_in_a_cuda_graph(torch, way):
    layer, inputs, check = gpu_layer(torch)
    if way == "capture":
        graphed = torch.cuda.make_graphed_callables(layer, (inputs[0].clone(),))
    else:
        graphed = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    for x in inputs:
        layer.zero_grad()
        y = graphed(x)
        y.sum().backward()
        check(x, y, layer.weight.grad)


@pytest.mark.gpu
def test_gradients_on_a_given_stream(torch):
    layer, (x, *_), check = gpu_layer(torch)
    layer(x)
    late, stream = torch.zeros_like(x), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        late.copy_(x)
    y = cutlass.matmul(late, layer.weight.T, bias=layer.bias, activation="tanh", stream=stream.cuda_stream)
    stream.synchronize()
    y.sum().backward()
    check(x, y, layer.weight.grad)
