"""The commonest training call of a layer, as one node of autograd's graph and with little host time.

`matmul` gives the same results, but must allow for broadcasting, scales, mixed types and every watcher.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.identity import identify, recognizer
from ..backends.arrays.torch_internals import direct_apply, is_transformed, is_watched
from ..core.arrays import NotPlainError
from ..linalg import matmul
from ..linalg._calls import CALLS, _remember
from ..linalg._options import Options
from ..linalg._recipe import bind
from ._operator import FROM_ARGUMENT, FROM_RESULT, bare_matmul, may_run_apart, must_run_eagerly
from ._subclasses import ACTIVATIONS

_PLAIN = (Tensor, torch.nn.Parameter)
_REAL = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
_SCALARS = (1, 0)  # `alpha` and `beta`.
_MANY_ROWS = 4096


def try_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    uncast: Tensor | None,
    activation: str | None,
    tf32: bool,
    batch_invariant: bool,
    is_transposed: bool,
) -> Tensor | None:
    """The layer's output, or None if the call is not a plain one that records gradients.

    `uncast` is the float32 tensor of which autocast made `weight`. The kernel writes its gradient directly,
    which saves a rounding and a pass over memory.
    """
    if not (
        torch.is_grad_enabled()
        and (not (is_compiled := is_watched(torch)) or (uncast is not None and _only_compiler_watches()))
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
    fused, bias_dtype = None if is_apart else activation, None if bias is None else bias.dtype
    options = fused, tf32, batch_invariant, is_transposed, bias_dtype
    try:
        y = (_apply_in_graph if is_compiled else _apply)(x, weight, bias, uncast, options)
    except NotPlainError:
        return None
    return ACTIVATIONS[activation](y) if is_apart else y


def _only_compiler_watches() -> bool:
    """An export would keep the forward pass alone."""
    is_compiled = torch.compiler.is_dynamo_compiling() and not _is_exporting()
    return is_compiled and not is_transformed(torch) and not must_run_eagerly()


@torch.compiler.assume_constant_result
def _is_exporting() -> bool:
    """Were it traced, the compiler of PyTorch 2.11 would always say yes."""
    return bool(torch.compiler.is_exporting())


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Any, uncast: Any, options: Any) -> Tensor:
        key, tensors = (options, x.shape, weight.shape), (x, weight) if bias is None else (x, weight, bias)
        if (latest := CALLS.latest.get(key)) and (addresses := latest[0](tensors)):
            y = latest[1].run(addresses, None, _SCALARS, None)
        else:
            y = _run_and_remember(key, tensors, options)
        _save(ctx, x, weight, y, options)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor, product: Any = matmul) -> tuple[Tensor | None, ...]:
        (x, weight, y), (activation, tf32, _, is_transposed, bias_dtype) = ctx.saved_tensors, ctx.options
        needs_x, needs_weight, needs_bias, needs_uncast, _ = ctx.needs_input_grad
        if grad.layout is not torch.strided:
            grad = grad.to_dense()
        if activation:
            grad = FROM_RESULT[activation](grad, y)
        rows, of_x, of_weight, of_bias = _as_matrix(grad), None, None, None
        if needs_x:
            of_x = product(grad, weight.t() if is_transposed else weight, tf32=tf32)
        if needs_weight:
            left, right = (_as_matrix(x), rows) if is_transposed else (rows, _as_matrix(x))
            of_weight = product(left.t(), right, out_dtype=torch.float32 if needs_uncast else None, tf32=tf32)
        if needs_bias:  # A wider bias, as under autocast, has its gradient summed in its own type.
            of_bias = _column_sums(rows, torch.promote_types(bias_dtype, grad.dtype))
        return of_x, None if needs_uncast else of_weight, of_bias, of_weight if needs_uncast else None, None


class _Compiled(_Linear):
    """The same, on the stand-ins of ``torch.compile``."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Any, uncast: Any, options: Any) -> Tensor:
        activation, tf32, batch_invariant, is_transposed, _ = options
        b = weight if is_transposed else weight.t()
        y = bare_matmul(x, b, bias=bias, activation=activation, tf32=tf32, batch_invariant=batch_invariant)
        _save(ctx, x, weight, y, options)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor, product: Any = matmul) -> tuple[Tensor | None, ...]:
        return _Linear.backward(ctx, grad, product if torch.is_grad_enabled() else bare_matmul)


@torch.compiler.allow_in_graph
def _apply_in_graph(*arguments: Any) -> Tensor:
    """The compiler's front end takes this whole, and the tracer behind it sees the operators."""
    return _Compiled.apply(*arguments)


def _save(ctx: Any, x: Tensor, weight: Tensor, y: Tensor, options: tuple[Any, ...]) -> None:
    """Each factor is kept only for the other's gradient."""
    ctx.options = options
    needs_x, needs_weight, _, _, _ = ctx.needs_input_grad
    ctx.save_for_backward(x if needs_weight else None, weight if needs_x else None, options[0] and y)


def _run_and_remember(key: Hashable, tensors: tuple[Tensor, ...], options: tuple[Any, ...]) -> Any:
    """A repeat is recognized by the weight itself, since to transpose it takes a tenth of the host time."""
    (x, weight, bias, *_), (activation, tf32, invariant, is_transposed, _) = (*tensors, None), options
    fields = Options(bias=bias, activation=activation, tf32=tf32, batch_invariant=invariant)
    recipe, _, arrays = bind(x, weight if is_transposed else weight.t(), fields)
    y = CALLS.run(recipe, _SCALARS, arrays, None, None)
    layouts, addresses = identify(arrays)
    if (call := CALLS.known.get((recipe, layouts))) and (recognize := recognizer(tensors, addresses)):
        _remember(CALLS.latest, key, (recognize, call))
    return y


def _column_sums(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """On a GPU, PyTorch's eager sum of many bfloat16 rows is slower than a product with ones."""
    is_mixed = rows.dtype is torch.bfloat16 and dtype is torch.float32
    if is_mixed and rows.is_cuda and not is_watched(torch) and len(rows) >= _MANY_ROWS:
        return matmul(torch.ones(len(rows), dtype=rows.dtype, device=rows.device), rows, out_dtype=dtype)
    return rows.sum(0, dtype=dtype)


def _as_matrix(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


_apply = direct_apply(torch, _Linear)
