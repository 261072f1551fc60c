"""Training stays finite where only an intermediate value is outside its type's range."""

import pytest

import cutlass_py as cutlass

pytestmark = pytest.mark.torch


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "grad", "alpha", "diagonal"),
    [
        ("float16", "float32", 2.0**16, 2.0**-10, 1),
        ("float16", "float32", 2.0**16, 1, 2.0**-10),
        ("float16", "float32", 2.0**-30, 2.0**20, 1),
        ("float16", "bfloat16", 2.0**16, 2.0**-10, 1),
        ("float32", "float64", 2.0**130, 2.0**-100, 1),
    ],
)
@pytest.mark.parametrize("position", range(2))
def test_a_wide_gradient_is_scaled_before_it_is_narrowed(
    torch, device, dtype, out_dtype, grad, alpha, diagonal, position
):
    identity = torch.eye(16, dtype=getattr(torch, dtype), device=device)
    factors = [identity * diagonal] * 2
    x = factors[position] = torch.ones_like(identity, requires_grad=True)
    d = cutlass.matmul(*factors, alpha=alpha, out_dtype=out_dtype)
    d.backward(torch.full_like(d, grad))
    assert x.grad.equal(torch.full_like(x, grad * alpha * diagonal))


def test_an_addends_gradient_is_scaled_before_it_is_narrowed(torch, device):
    a = torch.ones(16, 16, dtype=torch.half, device=device)
    c = torch.ones_like(a[0], requires_grad=True)
    cutlass.matmul(a, a, c, beta=2.0**-10).backward(a * 2.0**15)
    assert c.grad.equal(torch.full_like(c, 512))
