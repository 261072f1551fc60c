"""``torch.ops.cutlass_py.matmul``: its kernel, its result's shape for tracing, and its gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..backends.arrays.libraries import torch_dtype
from ..backends.arrays.torch_internals import (
    check_value,
    is_differentiating,
    is_forward_mode_on,
    is_watched,
    may_have_tangents,
)
from ..core.arrays import NotPlainError
from ..core.elements import element_type
from ..linalg._calls import CALLS
from ..linalg._matmul import matmul as our_matmul
from ..linalg._recipe import bind
from ..linalg._types import default_result
from . import _subclasses
from ._batching import batched

_SCHEMA = (
    "(Tensor a, Tensor b, Tensor? c=None, Tensor? bias=None, Scalar alpha=1, Scalar? beta=None, "
    "str? activation=None, ScalarType? out_dtype=None, bool tf32=False, bool batch_invariant=False) -> Tensor"
)

_aten = torch.ops.aten

# Each activation's gradient, from that of its result and one saved tensor.
FROM_RESULT = {
    "relu": lambda grad, y: _aten.threshold_backward(grad, y, 0),
    "sigmoid": _aten.sigmoid_backward,
    "tanh": _aten.tanh_backward,
}
FROM_ARGUMENT = {
    "gelu": _aten.gelu_backward,
    "gelu_tanh": lambda grad, x: _aten.gelu_backward(grad, x, approximate="tanh"),
    "silu": lambda grad, x: grad * x.sigmoid() * (1 + x * (-x).sigmoid()),
}


def may_run_apart(dtype: torch.dtype, batch_invariant: bool) -> bool:
    """Whether training may apply an activation of `FROM_ARGUMENT` to the rounded product.

    Fused, it costs the backward pass a whole product. But in f16 its argument may overflow, though its
    result does not.
    """
    return dtype is not torch.float16 and not batch_invariant


def run(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    bias: Tensor | None = None,
    alpha: Any = 1,
    beta: Any = None,
    activation: str | None = None,
    out_dtype: torch.dtype | None = None,
    tf32: bool = False,
    batch_invariant: bool = False,
) -> Any:
    """The operator's work. No tensor may need a gradient."""
    options: Any = (
        c, alpha, beta, bias, activation, None, (), None, out_dtype, tf32, batch_invariant, None, None,
    )  # fmt: skip
    recipe, scalars, arrays = bind(a, b, options)
    # Not `matmul`'s key: a call that is remembered here, as under autocast, must not vouch for one there.
    key = None if a.is_nested or b.is_nested else (run, recipe, a.shape, b.shape)
    if (latest := CALLS.latest.get(key)) and (addresses := latest[0](arrays)):
        return latest[1].run(addresses, None, scalars, None)
    return CALLS.run(recipe, scalars, arrays, None, None, key)


def _empty_result(a: Tensor, b: Tensor, *options: Any) -> Tensor:
    # The dispatcher leaves out trailing arguments that have their default values.
    addends = dict(zip(("c", "bias"), options, strict=False))
    return empty_result(a, b, addends, options[5] if len(options) > 5 else None)


def check_meta(tensors: dict[str, Any]) -> None:
    """One meta tensor brings a call to the fake kernel, which would leave a real result unwritten."""
    first, a = next(iter(tensors.items()))
    for name, x in tensors.items():
        if x is not None and x.is_meta and not a.is_meta:
            raise ValueError(
                f"{first} is on {a.device}, but {name} is on {x.device}; move them to one device"
            )


def empty_result(a: Tensor, b: Tensor, extras: dict[str, Any], out_dtype: torch.dtype | None) -> Tensor:
    check_meta({"a": a, "b": b} | extras)
    check_value(torch, a.ndim > 0 and b.ndim > 0, lambda: "a and b must have at least one axis")
    check_value(
        torch,
        a.shape[-1] == b.shape[max(b.ndim - 2, 0)],
        lambda: f"a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}, which do not multiply",
    )
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    dtype = out_dtype or torch_dtype(default_result(element_type(a.dtype), "a"))
    return a.new_empty(shape, dtype=dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor, is_transformed: bool = False) -> None:
    a, b, c, bias, ctx.alpha, ctx.beta, ctx.activation, _, ctx.tf32, ctx.batch_invariant = inputs
    ctx.kinds = [x if x is None else (x.shape, x.dtype) for x in (a, b, c, bias)]
    ctx.column_major = [x.ndim > 1 and x.stride(-2) == 1 for x in (a, b)]
    rest = (c, bias) if ctx.activation in FROM_ARGUMENT else (output if ctx.activation else None,)
    if is_transformed:
        ctx.save_for_forward(a, b, *rest)
    elif ctx.activation not in FROM_ARGUMENT:
        # A frozen weight's layer need not keep its input. Under a transform, any tensor may look frozen.
        a, b = (x if other.requires_grad else None for x, other in [(a, b), (b, a)])
    ctx.save_for_backward(a, b, *rest)


def _through_activation(ctx: Any, change: Tensor, saved: Sequence[Any]) -> Tensor:
    """`change`, a gradient or a tangent, times the activation's derivative."""
    if ctx.activation in FROM_ARGUMENT:
        options = ctx.alpha, ctx.beta, None, change.dtype, ctx.tf32, ctx.batch_invariant
        x = multiply(torch.is_grad_enabled(), *saved, *options)
        # The rounded argument may be infinite. Far short of that, every derivative is already 0 or 1.
        return FROM_ARGUMENT[ctx.activation](change, x.clamp(-1000, 1000))
    return FROM_RESULT[ctx.activation](change, saved[2]) if ctx.activation else change


def _tangent(ctx: Any, *tangents: Any) -> Tensor:
    saved: list[Any] = [x if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
    (a, b, *_), (da, db, dc, dbias, *_), (shape, dtype) = saved, tangents, ctx.result
    # The terms may cancel, so none is rounded to a narrow type.
    wide = torch.promote_types(torch.float32, dtype) if dtype.itemsize > 1 else torch.float32
    total = a.new_zeros(shape, dtype=wide)
    for left, right in (da, b), (a, db):
        if left is not None and right is not None:
            total = multiply(True, left, right, total, None, ctx.alpha, None, None, wide, ctx.tf32, False)
    if dc is not None and ctx.beta != 0:
        total = total + dc.to(wide) * (1 if ctx.beta is None else ctx.beta)
    if dbias is not None:
        total = total + dbias.to(wide)
    return _through_activation(ctx, total, saved).to(dtype)


def _backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * len(ctx.needs_input_grad)
    a, b, *_ = saved = ctx.saved_tensors
    grad = _through_activation(ctx, grad if grad.layout is torch.strided else grad.to_dense(), saved)
    grads: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
    for index, is_needed in enumerate(ctx.needs_input_grad[:4]):
        if not is_needed:
            continue
        shape, dtype = ctx.kinds[index]
        scale = (ctx.alpha, ctx.alpha, 1 if ctx.beta is None else ctx.beta, 1)[index]
        scaled, scale = grad, scale.conjugate() if isinstance(scale, complex) else scale
        if grad.is_complex() and not dtype.is_complex:
            scaled, scale = (grad * scale).real, 1
        if index < 2:
            grads[index] = _factor_gradient(ctx, index, scaled, (b, a)[index], scale)
        else:
            # A wider addend's gradient is summed in its own type, and a sum must not overflow unscaled.
            wide = torch.float32 if scale != 1 and dtype.itemsize < 4 else dtype
            summed = (scaled.to(wide) if wide.itemsize > scaled.itemsize else scaled).sum_to_size(shape)
            grads[index] = (summed if scale == 1 else summed * scale).to(dtype)
    return tuple(grads)


def _factor_gradient(ctx: Any, index: int, grad: Tensor, other: Tensor, alpha: Any) -> Tensor:
    """``alpha * grad @ b.mH`` for `a` (index 0), or ``alpha * a.mH @ grad``, summed to the factor's shape."""
    (shape_a, _), (shape_b, _) = ctx.kinds[:2]
    shape, dtype = ctx.kinds[index]
    # A vector is a matrix of one row if it is `a`, and of one column if it is `b`.
    grad = grad.unsqueeze(-1) if len(shape_b) == 1 else grad
    grad = grad.unsqueeze(-2) if len(shape_a) == 1 else grad
    other = other.unsqueeze(-1 - index) if other.ndim == 1 else other

    operands, tf32 = gradient_operands(dtype, grad, ctx.tf32)
    is_widened = operands not in (dtype, torch.bfloat16)
    grad, other = (x if x.dtype is operands else x.to(operands) for x in (grad, other))
    if dtype.is_complex:
        grad, other = grad.resolve_conj(), other.conj().resolve_conj()
    grad, other = grad.resolve_neg(), other.mT
    left, right = _fold_broadcast(*((other, grad) if index else (grad, other)), shape[:-2])
    # Autograd copies a gradient that is not laid out like its tensor, as that of `weight.T` would be.
    left, right = (right.mT, left.mT) if ctx.column_major[index] else (left, right)
    if is_widened:  # Autocast would narrow them again.
        product = multiply(
            torch.is_grad_enabled(), left, right, None, None, alpha, None, None, dtype, tf32, False
        )
    else:
        product = our_matmul(left, right, alpha=alpha, out_dtype=dtype, tf32=tf32)
    product = product.mT if ctx.column_major[index] else product
    return product if product.shape == shape else product.reshape(shape)


def gradient_operands(dtype: torch.dtype, grad: Tensor, tf32: bool) -> tuple[torch.dtype, bool]:
    """The type in which `grad` is multiplied for a factor of `dtype`, and whether that is as tf32."""
    # A gradient would lose most of its bits as fp8.
    operands = torch.bfloat16 if dtype.itemsize == 1 else dtype
    if grad.dtype is operands or not _has_less_range(operands, grad.dtype):
        return operands, tf32
    # Only the scaled sums need fit the factor's type. tf32 has f16's precision and f32's range.
    operands = torch.promote_types(operands, grad.dtype)
    has_tf32 = grad.is_cuda and torch.cuda.get_device_capability(grad.device)[0] >= 8
    return operands, operands is torch.float32 and has_tf32


def _has_less_range(dtype: torch.dtype, other: torch.dtype) -> bool:
    return bool(torch.finfo(dtype).max < torch.finfo(other).max / 2)


def _fold_broadcast(left: Tensor, right: Tensor, batch: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Move the batch axes that `batch` lacks into K, so that the accumulator sums over them."""
    axes = [
        axis
        for axis in range(-min(left.ndim, right.ndim), -2)
        if (-axis - 2 > len(batch) or batch[axis + 2] == 1) and left.shape[axis] != 1
    ]
    if not axes:
        return left, right

    def fold(x: Tensor) -> Tensor:
        first = -2 - len(axes)
        x = x.movedim(axes, list(range(first, -2)))
        # `flatten` refuses the batched gradients of `torch.autograd.grad`.
        x = x.reshape(*x.shape[:first], math.prod(x.shape[first:-1]), x.shape[-1])
        for axis in reversed(axes):
            x = x.unsqueeze(axis)
        return x

    return fold(left.mT).mT, fold(right)


def _batched(product: Any, info: Any, axes: Any, *arguments: Any) -> tuple[Tensor, int]:
    tensors = dict(zip(("a", "b", "c", "bias"), arguments, strict=False))
    return batched(lambda *mapped: product(*mapped, *arguments[4:]), info, axes, tensors)


class _Eagerly(torch.autograd.Function):
    """The operator and its gradients for when only autograd watches, at a fraction of the host time."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        output = run(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_backward)


class _Transformed(torch.autograd.Function):
    """The operator and its derivatives as ``torch.func`` and forward mode need them, which is slower."""

    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        return matmul(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _save(ctx, inputs, output, is_transformed=True)
        ctx.result = output.shape, output.dtype
        ctx.set_materialize_grads(False)  # An absent tangent would cost a product of zeros.

    backward = staticmethod(_backward)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        # PyTorch turns forward mode off here, which would make a second derivative zero. Leaving inference
        # mode is the public way to turn it on.
        is_recording = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(is_recording):
            return _tangent(ctx, *tangents)

    @staticmethod
    def vmap(*arguments: Any) -> tuple[Tensor, int]:
        return _batched(_Transformed.apply, *arguments)


@torch.compiler.disable(reason="cutlass_py.matmul runs eagerly in forward mode and under torch.func.grad")
def _apply_transformed(*arguments: Any) -> Tensor:
    return _Transformed.apply(*arguments)


@torch.compiler.assume_constant_result
def _is_differentiating() -> bool:
    return is_differentiating(torch)


def must_run_eagerly() -> bool:
    """Whether forward mode or ``torch.func.grad`` is on. A compiled operator would follow neither."""
    return bool(may_have_tangents(torch) or _is_differentiating())


def multiply(is_training: bool, *arguments: Any) -> Tensor:
    """By the cheapest way that is right for the operator's `arguments`."""
    if _subclasses.define_product(*arguments):
        return _subclasses.matmul(*arguments)
    if not is_watched(torch):
        try:
            return (_Eagerly.apply if is_training else run)(*arguments)
        except NotPlainError:
            pass
    if must_run_eagerly():
        return _apply_transformed(*arguments)
    return matmul(*arguments)


def refuse_forward_mode() -> None:
    """PyTorch gives an operator no forward-mode rule, and takes its tangent for zero without a word."""
    if is_forward_mode_on(torch):
        raise ValueError(
            "an operator of torch.ops.cutlass_py would lose a tangent; "
            "in forward mode, call matmul or Linear, and not an exported or traced graph"
        )


@torch.no_grad()
def _kernel(*arguments: Any) -> Any:
    refuse_forward_mode()
    return run(*arguments)


_definition = torch.library.custom_op("cutlass_py::matmul", _kernel, mutates_args=(), schema=_SCHEMA)
_definition.register_fake(_empty_result)
_definition.register_autograd(_backward, setup_context=_save)

matmul = torch.ops.cutlass_py.matmul.default
_definition.register_vmap(functools.partial(_batched, matmul))

# The same with no rule for gradients or batches, for graphs that need none. Those rules are Python wrappers,
# and would double a call's host time.
torch.library.define("cutlass_py::_bare_matmul", _SCHEMA, tags=torch.Tag.pt2_compliant_tag)
torch.library.impl("cutlass_py::_bare_matmul", "default", run)
torch.library.register_fake("cutlass_py::_bare_matmul", _empty_result)
bare_matmul = torch.ops.cutlass_py._bare_matmul.default
