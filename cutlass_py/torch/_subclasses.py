"""The product of tensor subclasses, by PyTorch's own operators, which are all that a subclass defines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional

from ..backends.arrays.torch_internals import is_stand_in
from ..core.arrays import defines_functions_only, defines_operators

ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}

_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)


def is_opaque(x: Any) -> bool:
    """Whether `x` is a tensor to which only its own operators give a meaning, such as a ``DTensor``."""
    kind = type(x)
    return kind is not Tensor and kind is not Parameter and isinstance(x, Tensor) and _is_opaque_class(kind)


def has_own_product(x: Any) -> bool:
    """Whether `x` is opaque, or a nested or sparse tensor, which no kernel of this package can read."""
    if type(x) is Tensor or type(x) is Parameter:
        return bool(x.is_nested or x.layout is not torch.strided)
    return is_opaque(x)


def as_class_of(x: Tensor, result: Tensor) -> Tensor:
    """PyTorch's functions pass a subclass on to their results, unless it opts out as ``Parameter`` does."""
    return result.as_subclass(type(x)) if type(result) is Tensor and _is_passed_on(type(x)) else result


@torch.compiler.assume_constant_result
def _is_passed_on(kind: Any) -> bool:
    return issubclass(kind, Tensor) and kind.__torch_function__ is not Parameter.__torch_function__


@torch.compiler.assume_constant_result
def _is_opaque_class(kind: type) -> bool:
    return defines_operators(kind) and not is_stand_in(torch, kind)


@torch.compiler.assume_constant_result
def _has_memory(kind: type) -> bool:
    return defines_functions_only(kind)


def define_product(a: Tensor, b: Tensor, c: Tensor | None, bias: Tensor | None, *options: Any) -> bool:
    """Whether a call with the operator's arguments is for `matmul` below, which may refuse it."""
    if not (is_opaque(a) or is_opaque(b) or is_opaque(c) or is_opaque(bias)):
        return False
    out_dtype, _, batch_invariant = options[-3:]
    if a.dtype in _TYPES and (out_dtype or a.dtype) in _TYPES and not batch_invariant:
        return True
    return any(is_opaque(x) and not _has_memory(type(x)) for x in (a, b, c, bias))


def matmul(
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    alpha: Any,
    beta: Any,
    activation: str | None,
    out_dtype: torch.dtype | None,
    tf32: bool,
    batch_invariant: bool,
) -> Tensor:
    """It takes the operator's arguments. PyTorch's global switch takes the place of `tf32`."""
    dtype = out_dtype or a.dtype
    if batch_invariant:
        raise ValueError("batch_invariant=True needs plain tensors, since a subclass defines its own product")
    if a.dtype != b.dtype:
        raise TypeError(f"a and b must have one type, but a is {a.dtype} and b is {b.dtype}")
    if a.dtype not in _TYPES or dtype not in _TYPES:
        raise TypeError(f"a tensor subclass has no product from {a.dtype} to {dtype}; pass plain tensors")
    if c is None and beta:
        raise ValueError(f"beta is {beta}, but there is no c for it to scale")

    # The sums may be out of the operands' range until they are scaled.
    wide = torch.promote_types(a.dtype, dtype)
    wide = wide if alpha == 1 else torch.promote_types(wide, torch.float32)
    with torch.autocast("cuda" if a.is_cuda else "cpu", enabled=False):  # The caller has cast what it should.
        d = a @ b if wide is a.dtype else a.to(wide) @ b.to(wide)
    d = d if alpha == 1 else d * alpha
    for name, addend, scale in ("c", c, 1 if beta is None else beta), ("bias", bias, 1):
        if addend is not None and scale != 0:
            shape, d = d.shape, d + (addend if scale == 1 else addend * scale)
            if d.shape != shape:
                raise ValueError(f"{name} has shape {tuple(addend.shape)}, but the result has {tuple(shape)}")
    if d.is_complex() and not dtype.is_complex:
        raise TypeError(f"an argument is complex, but the result has the real type {dtype}")
    return ACTIVATIONS[activation](d).to(dtype)
