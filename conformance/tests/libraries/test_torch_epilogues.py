"""Epilogues in PyTorch: its functions and derivatives. The oracle is the function on tensors."""

import math

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.epilogues import apart, assert_alike, fused

pytestmark = pytest.mark.torch


def test_pytorchs_functions_and_their_gradients(torch, epilogues, halves):
    for name, epilogue in epilogues.items():
        assert_alike(torch, fused(epilogue), apart(epilogue), halves, name)


def test_pytorchs_functions_on_numpys_arrays_and_in_the_reference(torch, epilogues, halves):
    arrays = [x.detach().cpu().numpy() for x in halves]
    for name, epilogue in epilogues.items():
        # On a GPU, PyTorch's hardswish and hardsigmoid take 1/6 as a float32.
        expected = apart(epilogue)(*(x.detach().cpu() for x in halves)).numpy()
        for matmul in cutlass.matmul, cutlass.reference.matmul:
            d = matmul(*arrays[:2], epilogue=epilogue, epilogue_inputs=arrays[2:])
            np.testing.assert_allclose(d, expected, 1e-12, 1e-12, err_msg=name)


def test_nans_and_infinities_pass_as_in_pytorch(torch, device, epilogues):
    values = torch.tensor([math.nan, math.inf, -math.inf, 0, -1, 1e-300, 800, -800], dtype=torch.double)
    a, b, y = values[:, None].to(device), values.new_ones(1, 8).to(device), values.to(device)
    for name in "corners", "clamps", "extrema", "masks", "erf", "rounding", "predicates", "logic":
        actual, expected = (f(epilogues[name])(a, b, y, y > 0) for f in (fused, apart))
        torch.testing.assert_close(actual, expected, equal_nan=True, msg=name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_keeps_its_relative_accuracy(torch, device, dtype):
    x = torch.cat([torch.logspace(-30, 1, 2000), -torch.linspace(0.5, 7, 2000)]).to(
        device, getattr(torch, dtype)
    )
    d = cutlass.matmul(x[:, None], x.new_ones(1), epilogue=torch.erf)
    np.testing.assert_allclose(d.cpu(), [*map(math.erf, x.tolist())], 4 * torch.finfo(x.dtype).eps, 0)


def test_what_is_not_element_wise_is_named(torch):
    ones, functional = torch.ones(4, 4), torch.nn.functional
    for epilogue, words in [
        (lambda x: torch.softmax(x, -1), "PyTorch's softmax"),
        (lambda x: functional.dropout(x), "PyTorch's dropout"),
        (lambda x: x.sum(), r"attribute \.sum"),
        (lambda x: x.detach(), r"attribute \.detach"),
        (lambda x: torch.max(x, 0), "max along an axis; for a bound, use clamp"),
        (lambda x: x.min(0, True), "min along an axis"),
        (lambda x: x.max(), "max with those arguments"),
        (lambda x: torch.round(x, decimals=2), r"round with those arguments; here it takes \(input\)"),
        (lambda x: torch.div(x, 2, rounding_mode="floor"), "div with those arguments"),
        (lambda x: x.to(torch.bfloat16), r"conversion \.to; every value is in the compute type"),
        (lambda x: torch.add(x, ones), "pass it in epilogue_inputs"),
        (lambda x: ones * x, "pass it in epilogue_inputs"),
    ]:
        with pytest.raises(TypeError, match=words):
            cutlass.matmul(ones, ones, epilogue=epilogue)


def test_every_function_of_numpys_has_its_derivative(torch, device):
    from cutlass_py.linalg._tracing import UFUNCS

    torch.manual_seed(0)
    shapes = (3, 2), (2, 4), (4,)
    tensors = [(torch.rand(x, dtype=torch.double, device=device) / 2 + 0.1).requires_grad_() for x in shapes]
    for name in sorted(UFUNCS):
        ufunc, shift = getattr(np, name), {"arccosh": 2, "cbrt": -2}.get(name, 0)

        def epilogue(x, y, ufunc=ufunc, shift=shift):
            return ufunc(*(x + shift, y)[: ufunc.nin]) * x + y

        a, b, y = (x.detach().cpu().numpy() for x in tensors)
        d = fused(epilogue)(*tensors)
        np.testing.assert_allclose(d.detach().cpu(), epilogue(a @ b, y), 1e-12, err_msg=name)
        assert torch.autograd.gradcheck(fused(epilogue), tensors, fast_mode=True), name


@pytest.mark.parametrize("kind", ["real", "invariant", "complex"])
def test_derivatives_of_every_order_and_mode(torch, random, kind):
    dtype = torch.cdouble if kind == "complex" else torch.double
    tensors = random((2, 3, 4), (4, 5), (3, 1), (5,), (), (), (2, 1, 5), dtype=dtype)
    options = {} if kind == "complex" else {"activation": "gelu", "batch_invariant": kind == "invariant"}

    def function(a, b, c, bias, alpha, beta, gate):
        return fused(lambda x, g: x.conj() * g + x * x, c=c, bias=bias, alpha=alpha, beta=beta, **options)(
            a, b, gate
        )

    checks = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(function, tensors, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(function, tensors, check_fwd_over_rev=True, **checks)


@pytest.mark.parametrize("is_invariant", [False, True])
def test_transforms(torch, random, is_invariant):
    def epilogue(x, gate):
        return torch.tanh(x) * gate

    func, tensors = torch.func, tuple(random((3, 4), (4, 5), (5,), requires_grad=False))
    (gates,) = random((5, 7), requires_grad=False)
    for transform in [
        lambda f: func.vmap(f, (None, None, 1))(*tensors[:2], gates),
        lambda f: func.vmap(f, (0, None, None))(*tensors),
        lambda f: func.jacrev(f, (0, 1, 2))(*tensors),
        lambda f: func.jacfwd(f, (0, 1, 2))(*tensors),
        lambda f: func.hessian(lambda *x: f(*x).sum())(*tensors),
        lambda f: func.vmap(func.grad(lambda *x: f(*x).sum(), 1), (0, None, None))(*tensors),
    ]:
        ours = fused(epilogue, batch_invariant=is_invariant)
        torch.testing.assert_close(transform(ours), transform(apart(epilogue)))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_training_rounds_the_result_once(torch, device, dtype):
    a, b = (torch.full((8, 8), 128.0, dtype=getattr(torch, dtype), device=device) for _ in range(2))
    d = cutlass.matmul(a.requires_grad_(), b, epilogue=lambda x: (x + 3 - 2**17) / 4)
    assert d.dtype is a.dtype and (d == 0.75).all()
    d.sum().backward()
    assert (a.grad == 256).all()


def test_training_takes_an_integer_of_any_size(torch, random):
    assert_alike(torch, fused(lambda x: x * 10**20), apart(lambda x: x * 1e20), random((3, 4), (4, 5)))


def test_training_keeps_the_invariant_bits(torch, random):
    a, b, gate = random((8, 64), (64, 16), (16,), dtype=torch.float32)
    options = {"epilogue": lambda x, g: x * g + 0.1, "alpha": 0.3, "batch_invariant": True}
    d = cutlass.matmul(a, b, bias=gate, epilogue_inputs=(gate,), **options)
    a, b, gate = (x.detach().cpu().numpy() for x in (a, b, gate))
    expected = cutlass.reference.matmul(a, b, bias=gate, epilogue_inputs=(gate,), **options)
    assert d.requires_grad and (d.detach().cpu().numpy() == expected).all()


def test_the_scales_of_an_integer_product_are_trained(torch, device, random):
    a, b = (torch.randint(-9, 9, (32, 32), dtype=torch.int8, device=device) for _ in range(2))
    (scale,) = random((32,), dtype=torch.float32)
    ours = fused(torch.mul, out_dtype=torch.float32)
    assert_alike(torch, ours, lambda a, b, s: a.float() @ b.float() * s, (a, b, scale), rtol=1e-4, atol=1e-3)


def test_narrow_results_saturate_in_training(torch, device):
    a = torch.full((16, 16), 8.0, device=device, requires_grad=True)
    d = cutlass.matmul(a, a, epilogue=torch.neg, out_dtype=torch.float8_e4m3fn)
    assert d.requires_grad and (d.float() == -448).all()
    d = cutlass.matmul(a, a, epilogue=torch.neg, out_dtype=torch.int8)
    assert not d.requires_grad and (d == -128).all()


def test_a_result_in_training_is_new_and_whole(torch, random):
    a, b, row = random((3, 4), (4, 5), (5,))
    d = fused(lambda x, y: y)(a, b, row)
    assert d.is_contiguous() and d.data_ptr() != row.data_ptr()
    d.mul_(2).sum().backward()
    assert (row.grad == 6).all()


def test_training_checks_what_inference_does(torch, random):
    a, b, wide = random((3, 4), (4, 5), (2, 3, 5))
    with pytest.raises(ValueError, match=r"epilogue_inputs\[0\] has shape \(2, 3, 5\), which does not"):
        fused(torch.mul)(a, b, wide)
    with pytest.raises(TypeError, match=r"epilogue_inputs\[0\] is complex"):
        fused(torch.mul)(a, b, wide[0] * 1j)
    with pytest.raises(ValueError, match=r"epilogue_inputs\[0\] is sparse"):
        fused(torch.mul)(a, b, wide[0].to_sparse())
    with pytest.raises(ValueError, match="cannot be recorded when out is given"):
        fused(torch.neg, out=wide[0].detach())(a, b)
    with pytest.raises(ValueError, match="a requires a gradient"):
        fused(torch.mul)(a, b, np.ones(5))


def test_autocast_narrows_the_factors_alone(torch, device, random):
    def theirs(a, b, gate):
        return (a.bfloat16().float() @ b.bfloat16().float() * gate).bfloat16()

    tensors = random((8, 16), (16, 8), (8,), dtype=torch.float32)
    ours = torch.autocast(device, torch.bfloat16)(fused(torch.mul))
    assert_alike(torch, ours, theirs, tensors, rtol=0.02, atol=0.05)
