"""Epilogues as PyTorch's users write them. Each also runs on tensors, which makes PyTorch the oracle.

They take the product, a tensor and a mask.
"""

import torch
from torch.nn import functional as F


def in_place(x, y, mask):
    z = x * 1
    alias = z
    z += y
    z.mul_(2).clamp_(max=3)
    torch.nn.ReLU(inplace=True)(z)
    return alias


def tanh_of_each(x, y, mask):
    return sum(torch.tanh(scale * each) for scale, each in [(1, x), (0.5, y)])


EPILOGUES = {
    "arithmetic": lambda x, y, mask: (1 - x) * 3 / (2 + abs(-y)) + x**2 - 2**x + 1 / (y * y + 1) + (+x) ** 3,
    "comparisons": lambda x, y, mask: (
        x * ((x >= 1) | (y < 0) & (x != 2) ^ (y == 1)) + y * (x <= 0.5) * (x > y)
    ),
    "named": lambda x, y, mask: torch.add(x, y, alpha=2).sub(y, alpha=3).mul(y).div(4).neg().square().pow(2),
    "keywords": lambda x, y, mask: torch.where(condition=mask, input=torch.mul(input=x, other=y), other=y),
    "predicates": lambda x, y, mask: (
        x * x.lt(y) + x * x.le(1) + y * x.gt(0) + y * x.ge(y) + x * x.eq(y).ne(mask)
    ),
    "logic": lambda x, y, mask: x * torch.logical_xor(~mask, x > 0).logical_not().bitwise_or(y.isnan()),
    "gated": lambda x, y, mask: F.silu(x) * y + F.gelu(y) * F.gelu(x, approximate="tanh"),
    "modules": lambda x, y, mask: GELU(x) + LEAKY(y) + SOFTPLUS(x) + RELU6(4 * x),
    "sigmoids": lambda x, y, mask: (
        torch.sigmoid(x) + F.sigmoid(y) + F.logsigmoid(x) + F.softsign(y) + F.mish(x)
    ),
    "corners": lambda x, y, mask: (
        F.relu(x) + 2 * F.leaky_relu(x, 0.25) + 4 * F.elu(x, 0.5) + 8 * F.hardtanh(x)
    ),
    "hard": lambda x, y, mask: (
        F.hardswish(x + 0.1) + F.softplus(x, 2, 1) * y + F.hardsigmoid(x.clamp(-9, -4))
    ),
    "clamps": lambda x, y, mask: x.clamp(-1, 1) + 2 * torch.clamp(x, min=y) + 4 * x.clamp_min(0).clamp_max(y),
    "extrema": lambda x, y, mask: torch.maximum(x, y) + 2 * torch.min(x, y) + 4 * x.fmax(y) + 8 * x.fmin(y),
    "masks": lambda x, y, mask: x.masked_fill(~mask, -9) + x.where(mask, y) + torch.where(y > 0, 1.0, x),
    "exponentials": lambda x, y, mask: (
        x.exp() + x.exp2() + y.expm1() + torch.logaddexp(x, y) + x.abs().log1p()
    ),
    "logarithms": lambda x, y, mask: (
        (z := x * x + 1).log() + z.log2() + z.log10() + z.rsqrt() + z.sqrt() ** y
    ),
    "waves": lambda x, y, mask: x.sin() * y.cos() + (x / 9).tan() + x.sinh() / x.cosh() + x.tanh(),
    "inverses": lambda x, y, mask: (z := x / 9).asin() + 2 * z.acos() + x.atan() + z.atanh() + x.asinh(),
    "pairs": lambda x, y, mask: x.atan2(y + 0.1) + x.hypot(y + 0.1) + x.copysign(y) + (x * x + 2).acosh(),
    "erf": lambda x, y, mask: 0.5 * x * (1 + torch.erf(x / 2**0.5)) + torch.special.erf(y),
    "rounding": lambda x, y, mask: x * (x.floor() + y.ceil() + x.trunc() + x.round() + torch.sign(y)),
    "blends": lambda x, y, mask: (
        torch.lerp(x, y, 0.25) + torch.addcmul(y, x, x, value=2) + (x + 9).reciprocal()
    ),
    "likes": lambda x, y, mask: torch.where(mask, torch.zeros_like(x), x + torch.ones_like(y)),
    "input": lambda x, y, mask: y + 0 * x,
    "in-place": in_place,
    "loop": tanh_of_each,
}

GELU, LEAKY, SOFTPLUS, RELU6 = torch.nn.GELU(), torch.nn.LeakyReLU(0.5), torch.nn.Softplus(), torch.nn.ReLU6()
