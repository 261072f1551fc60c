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


@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("way", ["half", "autocast", "out_dtype"])
def test_an_activation_whose_argument_overflows_f16(torch, device, activation, sign, way):
    dtype = torch.half if way == "half" else torch.float
    a = torch.full((1, 256), 32.0 * sign, dtype=dtype, device=device, requires_grad=True)
    b = torch.full((256, 1), 32.0, dtype=dtype, device=device)
    options = {"activation": activation, "out_dtype": torch.half if way == "out_dtype" else None}
    with torch.autocast(device, torch.half, enabled=way == "autocast"):
        d = cutlass.matmul(a, b, **options)
        with torch.no_grad():
            assert repr(d.item()) == repr(cutlass.matmul(a, b, **options).item())
    assert d.item() == (float("inf") if sign > 0 else 0)
    d.backward()
    assert a.grad.equal(torch.full_like(a, 32 * (sign > 0)))
