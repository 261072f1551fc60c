"""`alpha` and `beta` as 0-d tensors, which the kernel reads. PyTorch's own arithmetic is the oracle."""

import math

import pytest

import cutlass_py as cutlass

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int8"])
@pytest.mark.parametrize("names", [["alpha"], ["beta"], ["alpha", "beta"]], ids="-".join)
def test_each_call_reads_the_scales_afresh(torch, device, dtype, names):
    torch.manual_seed(0)
    shapes, dtype = [(72, 64), (64, 80), (72, 80), (80,)], getattr(torch, dtype)
    a, b, c, bias = (torch.randint(-2, 3, x, device=device).to(dtype) for x in shapes)
    wide = [x.to(torch.cdouble) for x in (a, b, c, bias)]
    scales = {name: torch.tensor(0, device=device) for name in names}
    plan = cutlass.MatmulPlan(a, b, c, bias=bias, **scales)
    for value in 2, 0, -3:
        for scale in scales.values():
            scale.fill_(value)
        alpha, beta = (value if name in names else 1 for name in ("alpha", "beta"))
        expected = alpha * wide[0] @ wide[1] + beta * wide[2] + wide[3]
        for function in cutlass.matmul, plan:
            assert (function(a, b, c, bias=bias, **scales) == expected).all()


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_beta_of_zero_ignores_what_c_holds(torch, device, dtype):
    a = torch.ones(4, 4, dtype=getattr(torch, dtype), device=device)
    c = a * torch.tensor([math.nan, math.inf, -math.inf, 5], device=device)
    assert (cutlass.matmul(a, a, c, beta=torch.zeros((), device=device)) == 4).all()
    assert cutlass.matmul(a, a, c, beta=torch.ones((), device=device)).isfinite()[0].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("value", [0.0, -1.5])
def test_the_scales_have_gradients_even_at_zero(torch, random, value):
    a, b, c = random((3, 4), (4, 5), (5,))
    alpha, beta = (a.new_tensor(value).requires_grad_() for _ in range(2))
    results = cutlass.matmul(a, b, c, alpha=alpha, beta=beta), alpha * (a @ b) + beta * c
    torch.testing.assert_close(*(torch.autograd.grad(x.exp().sum(), (a, b, c, alpha, beta)) for x in results))


def test_a_scale_may_be_an_element_of_out(torch, random):
    a, b, out = random((72, 8), (8, 72), (72, 72), requires_grad=False)
    expected = out[0, 0] * a @ b
    torch.testing.assert_close(cutlass.matmul(a, b, alpha=out[0, 0], out=out), expected)


def test_bad_scales_are_named(torch, device):
    a, one = torch.ones(4, 4, device=device), torch.ones((), device=device)
    with pytest.raises(TypeError, match=r"alpha must be a number or a 0-d array, but has shape \(4,\)"):
        cutlass.matmul(a, a, alpha=a[0])
    with pytest.raises(ValueError, match="beta is an array, but there is no c"):
        cutlass.matmul(a, a, beta=one)
    with pytest.raises(TypeError, match="alpha is complex"):
        cutlass.matmul(a, a, alpha=one * 1j)
    with pytest.raises(ValueError, match="alpha was planned, so must be passed"):
        cutlass.MatmulPlan(a, a, alpha=one)(a, a)
    with pytest.raises(ValueError, match="alpha was not planned as an array"):
        cutlass.MatmulPlan(a, a, bias=a[0], alpha=2)(a, a, bias=a[0], alpha=3)


@pytest.mark.gpu
def test_a_scale_on_another_device_is_refused(torch):
    a = torch.ones(8, 8, device="cuda")
    with pytest.raises(ValueError, match="a is on GPU 0, but alpha is on the CPU"):
        cutlass.matmul(a, a, alpha=torch.tensor(2.0))


@pytest.mark.gpu
def test_a_graph_replays_with_the_scales_new_values(torch):
    a, alpha = torch.ones(512, 512, dtype=torch.bfloat16, device="cuda"), torch.ones((), device="cuda")
    cutlass.matmul(a, a, alpha=alpha)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        d = cutlass.matmul(a, a, alpha=alpha)
    alpha.fill_(0.25)
    graph.replay()
    assert (d == 128).all()
