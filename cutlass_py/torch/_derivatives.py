"""Derivatives of a call that is gated or grouped, has an epilogue function, or has a tensor for a scale.

They need the sums, so the product is kept in the accumulator's type, and the traced expression is applied
to it by PyTorch's own operators. That gives every order and mode, and a compiler fuses them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..backends.arrays.libraries import torch_dtype
from ..backends.arrays.torch_internals import untraced, without_forward_mode
from ..core.arrays import View
from ..linalg._checks import check
from ..linalg._parts import Parts
from ..linalg._recipe import Recipe
from ..linalg._scalars import Scalar, as_inexact
from . import _grouped, _operator, _recorded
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
    """`inputs` are `recipe`'s arguments. No factor is quantized."""
    tensors, a = dict(zip(recipe.arguments, inputs, strict=True)), inputs[0]
    with untraced(torch):
        (types, *_), parts = check(recipe, {name: _outline(x, name) for name, x in tensors.items()}, None)
    if types.out.is_integer:
        return _kernels_value(recipe, scalars, inputs)
    ops = {node.op for node in recipe.expression.walk()}
    wide, compute, result = map(torch_dtype, (types.accumulator, types.compute, types.out))
    if recipe.form and types.out.bits > 8 and not types.accumulator.is_integer:
        if ops == {"accumulator"}:
            return _sums(parts, tensors, result)[0]
        # As for one product, sums that only meet an activation may be rounded first.
        may_round = result is a.dtype and _operator.may_run_apart(result, recipe.batch_invariant)
        if may_round and ops.isdisjoint(("source", "scalar")):
            wide = compute = result
    sums, *up = _sums(parts, tensors, wide)

    def read(x: Any) -> Tensor:
        return x.to(compute) if isinstance(x, Tensor) else torch.full((), x, dtype=compute, device=a.device)

    def apply(op: str, *operands: Tensor) -> Tensor:
        return (_OPERATIONS.get(op) or getattr(torch, op))(*operands).to(compute)

    sources = _sources(parts, tensors)
    # Rows past the last group must stay zero, and only a bias or a sigmoid would change them.
    has_tail = parts.divides == "m" and not ops.isdisjoint(("source", "sigmoid"))
    if has_tail:
        groups = _grouped.group_of_each_row(tensors["offsets"], a.shape[0])
        sources = [functional.pad(read(x), (0, 0, 0, 1))[groups] for x in sources]
    elif parts.divides:
        sources = [x.unsqueeze(1) for x in sources]
    leaves = {"accumulator": [sums], "up": up, "zero": [0], "source": sources, "scalar": as_inexact(scalars)}
    d = recipe.expression.evaluate(leaves, read, apply)
    if has_tail:
        d = torch.where((groups < parts.space[0]).unsqueeze(1), d, 0)
    # Without a gate, an expression may ignore the product, or be an input itself.
    is_new = "up" in ops and d.is_contiguous()
    d = d.expand(sums.shape).to(result, copy=not is_new, memory_format=torch.contiguous_format)
    if recipe.batch_invariant or types.out.bits == 8:  # PyTorch's bits differ, and its fp8 does not saturate.
        d = _WithValue.apply(d, _kernels_value(recipe, scalars, inputs))
    return d


def _sums(parts: Parts, tensors: dict[str, Tensor], dtype: torch.dtype) -> Sequence[Tensor]:
    """The product, or the gate's and the up's."""
    recipe, (a, *_) = parts.recipe, tensors.values()
    options = dtype, recipe.tf32, recipe.batch_invariant
    products = [
        _grouped.multiply(a, tensors[name], tensors["offsets"], *options)
        if parts.divides
        else _operator.multiply(True, a, tensors[name], None, None, 1, None, None, *options)
        for name in dict.fromkeys(factor.codes.name for side, factor in parts.factors.items() if side != "a")
    ]
    return products[0].chunk(2, -1) if parts.form.gate == "halves" else products


def _sources(parts: Parts, tensors: dict[str, Tensor]) -> list[Tensor]:
    """In the order of their slots."""
    sources = []
    for name, part in parts.sources.items():
        x = tensors[part.name]
        is_wide = f"{part.name}[1]" in parts.sources and f"{part.name}[1]" not in tensors
        sources.append(x.chunk(2, -1)[0 if name == part.name else -1] if is_wide and x.ndim else x)
    return sources


def _outline(tensor: Tensor, name: str) -> View:
    if has_own_product(tensor):
        raise ValueError(
            f"{name} is sparse, nested or of a subclass with its own operators, so a call with an epilogue "
            f"function, a tensor for a scale, a gate or groups has no derivatives; apply those to the result"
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
