"""Derivatives of a call with an epilogue function, or with a tensor for `alpha` or `beta`.

They need the sums, so the product is kept in the accumulator's type, and the traced expression is applied
to it by PyTorch's own operators. That gives every order and mode, and a compiler fuses them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.libraries import torch_dtype
from ..backends.arrays.torch_internals import untraced, without_forward_mode
from ..core.arrays import View
from ..linalg._checks import check
from ..linalg._recipe import Recipe
from ..linalg._scalars import Scalar, as_inexact
from . import _operator, _recorded
from ._subclasses import ACTIVATIONS, has_own_product

# PyTorch has the rest under NumPy's names.
_OPERATIONS: dict[str | None, Callable[..., Any]] = {
    **ACTIVATIONS,
    "fma": lambda x, y, z: torch.addcmul(z, x, y),
    "where": lambda condition, x, y: torch.where(condition != 0, x, y),
    "equal": operator.eq,
    "power": torch.pow,
    "rint": torch.round,
    "conjugate": torch.conj,
    "cbrt": lambda x: (x.abs() ** (1 / 3)).copysign(x),
    "sign": lambda x: torch.where(x.isnan(), x, x.sign()),
}


def multiply(recipe: Recipe, scalars: Sequence[Scalar], inputs: Sequence[Tensor]) -> Tensor:
    """`inputs` are `a`, `b` and those that `recipe` names."""
    a, b, *extras = inputs
    with untraced(torch):
        named = zip(("a", "b", *recipe.names), inputs, strict=True)
        types = check(recipe, {name: _outline(x, name) for name, x in named}, None).types
    if types.out.is_integer:
        return _kernels_value(recipe, scalars, inputs)
    compute, options = torch_dtype(types.compute), (recipe.tf32, recipe.batch_invariant)
    sums = _operator.multiply(True, a, b, None, None, 1, None, None, torch_dtype(types.accumulator), *options)

    def read(x: Any) -> Tensor:
        return x.to(compute) if isinstance(x, Tensor) else torch.full((), x, dtype=compute, device=a.device)

    def apply(op: str, *operands: Tensor) -> Tensor:
        return (_OPERATIONS.get(op) or getattr(torch, op))(*operands).to(compute)

    leaves = {"accumulator": [sums], "zero": [0], "source": extras, "scalar": as_inexact(scalars)}
    d = recipe.expression.evaluate(leaves, read, apply)
    # An expression may ignore the product, or be an input itself.
    d = d.expand(sums.shape).to(torch_dtype(types.out), copy=True, memory_format=torch.contiguous_format)
    if recipe.batch_invariant or types.out.bits == 8:  # PyTorch's bits differ, and its fp8 does not saturate.
        d = _WithValue.apply(d, _kernels_value(recipe, scalars, inputs))
    return d


def _outline(tensor: Tensor, name: str) -> View:
    if has_own_product(tensor):
        raise ValueError(
            f"{name} is sparse, nested or of a subclass with its own operators, so a call with an epilogue "
            f"function or a tensor for a scale has no derivatives; apply those to the result"
        )
    return _recorded.outline(tensor, name)


def _kernels_value(recipe: Recipe, scalars: Sequence[Scalar], inputs: Sequence[Tensor]) -> Tensor:
    with torch.no_grad(), without_forward_mode(torch):
        return _recorded.call(recipe, scalars, [x.detach() for x in inputs])


class _WithValue(torch.autograd.Function):
    """The second tensor's value, with the first's derivatives."""

    generate_vmap_rule = True
    forward = staticmethod(lambda tracked, value: value.clone())
    setup_context = staticmethod(lambda ctx, inputs, output: None)
    backward = staticmethod(lambda ctx, grad: (grad, None))
    jvp = staticmethod(lambda ctx, tangent, _: tangent)
