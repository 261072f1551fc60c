"""A bare grouped product and its derivatives, each of which is a grouped product too."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..backends.arrays.generic import resolved
from ..backends.arrays.torch_internals import direct_apply, is_watched
from ..core.arrays import NotPlainError
from ..linalg._calls import CALLS
from ..linalg._forms import ORDINARY
from ..linalg._options import Options
from ..linalg._recipe import Recipe, bind
from ..linalg._scalars import Scalar
from . import _recorded
from ._operator import gradient_operands

_FACTS = tuple(ORDINARY._replace(is_grouped=True))


def _bind(
    x: Tensor, w: Tensor, offsets: Tensor, dtype: torch.dtype, tf32: bool, invariant: bool
) -> tuple[Recipe, tuple[Scalar, ...], tuple[Any, ...]]:
    options = Options(out_dtype=dtype, tf32=tf32, batch_invariant=invariant, parts=(_FACTS, (offsets,)))
    return bind(resolved(x), resolved(w), options)


@torch.library.custom_op("cutlass_py::_grouped", mutates_args=())
def _dispatched(
    x: Tensor, w: Tensor, offsets: Tensor, dtype: torch.dtype, tf32: bool, invariant: bool
) -> Tensor:
    """For gradients with no memory of their own. Batched ones cannot take `_recorded`'s list of tensors."""
    return CALLS.run(*_bind(x, w, offsets, dtype, tf32, invariant), None, None)


class _Grouped(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        x: Tensor, w: Tensor, offsets: Tensor, dtype: torch.dtype, tf32: bool, invariant: bool
    ) -> Any:
        arguments = x, w, offsets, dtype, tf32, invariant
        if is_watched(torch) or x.is_meta:
            return _recorded.call(*_bind(*arguments))
        try:
            return CALLS.run(*_bind(*arguments), None, None)
        except NotPlainError:
            return _dispatched(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.save_for_forward(*inputs[:3])
        ctx.options = inputs[3:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, w, offsets = ctx.saved_tensors
        grad = grad if grad.layout is torch.strided else grad.to_dense()
        grad = grad.real if grad.is_complex() and not x.is_complex() else grad
        operands, tf32 = gradient_operands(x.dtype, grad, ctx.options[1])
        grad = grad.to(operands)

        def gradient(of: Tensor, left: Tensor, right: Tensor) -> Any:
            return multiply(left, right, offsets, of.dtype, tf32, False)

        dx = dw = None
        if ctx.needs_input_grad[0]:
            other = w.to(operands).conj()
            dx = gradient(x, grad, other.mT) if w.ndim == 3 else gradient(x, other, grad.mT).mT
        if ctx.needs_input_grad[1]:
            other = x.to(operands).conj()
            # Autograd copies a gradient that is not laid out like its tensor.
            is_flipped = w.ndim == 3 and w.stride(-2) == 1
            dw = gradient(w, grad.mT, other).mT if is_flipped else gradient(w, other.mT, grad)
        return dx, dw, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, dx: Tensor, dw: Tensor, *_: Any) -> Any:
        # As in `_operator`, forward mode must be on again for a second derivative.
        is_recording = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.set_grad_enabled(is_recording):
            x, w, offsets = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            return multiply(dx, w, offsets, *ctx.options) + multiply(x, dw, offsets, *ctx.options)


_apply_directly = direct_apply(torch, _Grouped)


def multiply(*arguments: Any) -> Any:
    """Takes the arguments of `_Grouped.forward`. PyTorch's wrapper would double the host time."""
    return (_Grouped.apply if is_watched(torch) else _apply_directly)(*arguments)


def group_of_each_row(offsets: Tensor, rows: int) -> Tensor:
    """Rows past the last offset have the number of groups. Falling offsets are read as by a kernel."""
    positions = torch.arange(rows, dtype=offsets.dtype, device=offsets.device)
    return torch.searchsorted(offsets.cummax(0).values, positions, right=True)
