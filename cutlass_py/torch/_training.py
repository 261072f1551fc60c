"""The commonest training call of `Linear`, as one node of autograd's graph and with little host time.

`matmul` gives the same results, but must allow for broadcasting, scales, mixed types and every watcher.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.identity import identify, recognizer
from ..backends.arrays.torch_internals import direct_apply, is_watched
from ..core.arrays import NotPlainError
from ..linalg import matmul
from ..linalg._calls import CALLS, _remember
from ..linalg._options import Options
from ..linalg._recipe import bind
from ._operator import FROM_ARGUMENT, FROM_RESULT, may_run_apart
from ._subclasses import ACTIVATIONS

_PLAIN = (Tensor, torch.nn.Parameter)
_REAL = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
_SCALARS = (1, 0)  # `alpha` and `beta`.


def try_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None, tf32: bool, batch_invariant: bool
) -> Tensor | None:
    """The layer's output, or None if the call is not one that only autograd watches, on plain tensors."""
    if not (
        torch.is_grad_enabled()
        and not is_watched(torch)
        and type(x) in _PLAIN
        and type(weight) in _PLAIN
        and (weight.requires_grad or x.requires_grad)
        and (dtype := x.dtype) in _REAL
        and weight.ndim == 2
        and (bias is None or (type(bias) in _PLAIN and bias.ndim == 1 and bias.dtype in _REAL))
    ):
        return None
    is_apart = activation in FROM_ARGUMENT
    if is_apart and not may_run_apart(dtype, batch_invariant):
        return None
    options = None if is_apart else activation, tf32, batch_invariant, None if bias is None else bias.dtype
    try:
        y = _apply(x, weight, bias, options)
    except NotPlainError:
        return None
    return ACTIVATIONS[activation](y) if is_apart else y


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, options: tuple[Any, ...]) -> Tensor:
        key, tensors = (options, x.shape, weight.shape), (x, weight) if bias is None else (x, weight, bias)
        if (latest := CALLS.latest.get(key)) and (addresses := latest[0](tensors)):
            y = latest[1].run(addresses, None, _SCALARS, None)
        else:
            y = _run_and_remember(key, tensors, options)
        ctx.options = options
        # Each factor is kept only for the other's gradient.
        needs_x, needs_weight, _, _ = ctx.needs_input_grad
        ctx.save_for_backward(x if needs_weight else None, weight if needs_x else None, options[0] and y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, y), (activation, tf32, _, bias_dtype) = ctx.saved_tensors, ctx.options
        needs_x, needs_weight, needs_bias, _ = ctx.needs_input_grad
        if grad.layout is not torch.strided:
            grad = grad.to_dense()
        if activation:
            grad = FROM_RESULT[activation](grad, y)
        # A wider bias, as under autocast, has its gradient summed in its own type.
        rows, wide = _as_matrix(grad), torch.promote_types(bias_dtype, grad.dtype) if needs_bias else None
        return (
            matmul(grad, weight, tf32=tf32) if needs_x else None,
            matmul(rows.t(), _as_matrix(x), tf32=tf32) if needs_weight else None,
            rows.sum(0, dtype=wide) if needs_bias else None,
            None,
        )


def _run_and_remember(key: Hashable, tensors: tuple[Tensor, ...], options: tuple[Any, ...]) -> Any:
    """A repeat is recognized by the weight itself, since to transpose it takes a tenth of the host time."""
    (x, weight, bias, *_), (activation, tf32, invariant, _) = (*tensors, None), options
    fields = Options(bias=bias, activation=activation, tf32=tf32, batch_invariant=invariant)
    recipe, _, arrays = bind(x, weight.t(), fields)
    y = CALLS.run(recipe, _SCALARS, arrays, None, None)
    layouts, addresses = identify(arrays)
    if (call := CALLS.known.get((recipe, layouts))) and (recognize := recognizer(tensors, addresses)):
        _remember(CALLS.latest, key, (recognize, call))
    return y


def _as_matrix(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


_apply = direct_apply(torch, _Linear)
