"""`Linear`."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch.nn.utils import parametrize

from ..backends.arrays.torch_internals import has_output_hooks, may_autocast
from ..linalg import matmul
from ..linalg._recipe import check_activation
from . import _autocast
from ._subclasses import ACTIVATIONS, is_opaque


class Linear(torch.nn.Linear):
    """``torch.nn.Linear`` with a fused activation: ``activation(input @ weight.T + bias)`` in one kernel.

    It takes the same arguments, is initialised in the same way and has the same ``state_dict``.

    Args:
        activation: One of `~cutlass_py.matmul`'s, or None.
        tf32: Multiply on tensor cores while the weight is float32. PyTorch's global switch is not read.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        activation: str | None = None,
        tf32: bool = False,
    ) -> None:
        check_activation(activation)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation, self.tf32 = activation, tf32

    @classmethod
    def from_linear(
        cls, linear: torch.nn.Linear, *, activation: str | None = None, tf32: bool = False
    ) -> Linear:
        """A layer that shares `linear`'s parameters, so that optimizers and tied weights keep working.

        It takes over the buffers, parametrizations and attributes too, and has its own copy of the list of
        hooks.

        Raises:
            TypeError: `linear` has a ``forward`` of its own, which would be lost.
            ValueError: There is an `activation`, and a hook expects the output from before it.
        """
        if "forward" in vars(linear) or type(linear).forward not in (torch.nn.Linear.forward, cls.forward):
            raise TypeError(
                f"this {type(linear).__name__} has its own forward, which the new layer would lose"
            )
        inherited = linear.activation if isinstance(linear, Linear) else None
        if activation not in (None, inherited) and has_output_hooks(torch, linear):
            raise ValueError(
                f"linear has a hook on its output, which would get the values after {activation}; "
                f"remove the hook, or apply the activation outside the layer"
            )
        check_activation(activation)
        sizes, activation = (linear.in_features, linear.out_features), activation or inherited
        layer = cls(*sizes, linear.bias is not None, "meta", activation=activation, tf32=tf32)
        for name, value in torch.nn.Module.__getstate__(linear).items():
            if name not in ("activation", "tf32"):
                layer.__dict__[name] = copy.copy(value) if isinstance(value, dict | set) else value
        if parametrize.is_parametrized(linear):
            # PyTorch keeps parametrized tensors as properties of a class that it made for this one layer.
            layer.__class__ = type(f"Parametrized{cls.__name__}", (cls,), dict(vars(type(linear))))
        return layer

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """`input` has the shape ``(..., in_features)``."""
        weight = self.weight
        if is_opaque(weight) or is_opaque(input):
            # Many quantized weights define no other product.
            return ACTIVATIONS[self.activation](torch.nn.functional.linear(input, weight, self.bias))
        if may_autocast(torch) and _autocast.applies(weight) and _autocast.applies(input):
            weight = _autocast.cast(weight)  # The cast of its transpose would not be kept.
        tf32 = self.tf32 and weight.dtype is torch.float32
        return matmul(input, weight.t(), bias=self.bias, activation=self.activation, tf32=tf32)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation!r}" + ", tf32=True" * self.tf32


def _refuse_adapter(parent: torch.nn.Module, name: str, child: torch.nn.Module | None) -> None:
    """PEFT's adapters keep the layer that they wrap as ``base_layer``, and ``merge`` into it as if linear."""
    if name == "base_layer" and isinstance(child, Linear) and child.activation and hasattr(parent, "merge"):
        raise ValueError(
            f"an adapter such as LoRA would add its update after this Linear's fused {child.activation}, "
            f"but merge it in before; set activation=None, and apply the activation outside the layer"
        )


torch.nn.modules.module.register_module_module_registration_hook(_refuse_adapter)
