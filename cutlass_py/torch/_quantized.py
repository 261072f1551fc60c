"""Modules whose weights `accelerate` has quantized."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..backends.arrays.torch_internals import direct_apply, is_watched
from ..core.elements import int4b_t
from ..linalg import Quantized, grouped_matmul, matmul, quantize
from ._classes import extend
from ._grouped import group_of_each_row
from ._subclasses import ACTIVATIONS

# The codes' type, and how many weights of one output share a scale.
FORMATS = {"fp8": (torch.float8_e4m3fn, None), "int8": (torch.int8, None), "int4": (int4b_t, 128)}

_PARTS = "codes", "scale"


class HasQuantized(nn.Module):
    """A weight's name gives a `Quantized`. Its arrays are buffers, so they are moved, copied and saved."""

    _format: str
    _codings: dict[str, Any]
    _unquantized_type: torch.dtype

    def __getattr__(self, name: str) -> Any:
        if coding := self.__dict__.get("_codings", {}).get(name):
            return Quantized._of((self._buffers[f"{name}_codes"], self._buffers[f"{name}_scale"]), coding)
        return super().__getattr__(name)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """What ``to`` and ``half`` call. Another type would change what codes mean, and round the scales."""
        arrays = {id(self._buffers[f"{name}_{part}"]) for name in self._codings for part in _PARTS}

        def keep_type(x: Tensor) -> Tensor:
            changed = fn(x)
            return x.to(changed.device) if id(x) in arrays and changed.dtype is not x.dtype else changed

        return super()._apply(keep_type, recurse)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """PyTorch would convert another format's codes, or skip a plain weight unless ``strict``."""
        errors = others[-1]
        for name in self._codings:
            held = self._buffers[f"{name}_codes"]
            if (
                prefix + name in state_dict
                or state_dict.get(f"{prefix}{name}_codes", held).dtype != held.dtype
            ):
                errors.append(
                    f"{prefix}{name} is {self._format} in the model but not in the state_dict; "
                    f"load plain ones before accelerate, and quantized ones after it, with the same format"
                )
                return
        super()._load_from_state_dict(state_dict, prefix, *others)


def factor(module: nn.Module, name: str, format: str | None = None) -> Any:
    """`module`'s weight as a right factor, ``(..., in, out)``; and quantized, if there is a `format`."""
    weight = getattr(module, name)
    weight = weight.mT if _is_transposed(module) else weight
    if format:
        dtype, group = FORMATS[format]
        # The kernels read fastest where each output's weights are contiguous.
        weight = quantize(weight.detach().contiguous(), dtype, (1, group))
    return weight.mT


def replace(module: nn.Module, names: list[str], format: str) -> None:
    """Quantize these parameters of `module`, and let go of the originals."""
    module._unquantized_type = getattr(module, names[0]).dtype
    factors = {name: factor(module, name, format) for name in names}
    weights = {name: x if _is_transposed(module) else x.mT for name, x in factors.items()}
    for name, weight in weights.items():
        delattr(module, name)
        for part, array in zip(_PARTS, weight._arrays, strict=True):
            module.register_buffer(f"{name}_{part}", array)
    module._format, module._codings = format, {name: weight._coding for name, weight in weights.items()}
    extend(module, HasQuantized)


def needs_gradient(*arguments: Any) -> bool:
    return torch.is_grad_enabled() and any([isinstance(x, Tensor) and x.requires_grad for x in arguments])  # noqa: C419


def frozen_product(
    x: Tensor,
    weight: Quantized,
    bias: Tensor | None,
    activation: str | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """``activation(x @ weight + bias)``, by groups if there are `offsets`. `x` and `bias` get gradients."""
    dtype = _result_type(x)
    # In float16 the sums may overflow, though the result does not.
    is_widened = dtype is torch.float16 and (bias is not None or activation is not None)
    y = _apply_frozen(x, *weight._arrays, offsets, weight._coding, torch.float32 if is_widened else dtype)
    if bias is not None and offsets is not None:
        bias = nn.functional.pad(bias.float(), (0, 0, 0, 1))[group_of_each_row(offsets, x.shape[0])]
    return ACTIVATIONS[activation](y if bias is None else y + bias).to(dtype)


def _result_type(x: Tensor) -> torch.dtype:
    return torch.bfloat16 if x.dtype.itemsize == 1 else x.dtype


class _Frozen(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, codes: Tensor, scale: Tensor, offsets: Any, coding: Any, dtype: Any) -> Any:
        weight = Quantized._of((codes, scale), coding)
        if offsets is None:
            return matmul(x, weight, out_dtype=dtype)
        return grouped_matmul(x, weight, offsets, out_dtype=dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[1:4])
        ctx.coding, ctx.dtype = inputs[4], _result_type(inputs[0])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        codes, scale, offsets = ctx.saved_tensors
        weight = Quantized._of((codes, scale), ctx.coding).mT
        return frozen_product(grad.to(ctx.dtype), weight, None, offsets=offsets), *[None] * 5


_apply_directly = direct_apply(torch, _Frozen)


@torch.compiler.allow_in_graph
def _apply_frozen(*arguments: Any) -> Tensor:
    return (_Frozen.apply if is_watched(torch) else _apply_directly)(*arguments)


def _is_transposed(module: nn.Module) -> bool:
    """Whether its weights are ``(..., in, out)``, as ``Conv1D``'s and some experts' are."""
    return not isinstance(module, nn.Linear) and getattr(module, "is_transposed", True)
