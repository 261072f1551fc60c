"""`Linear`."""

from __future__ import annotations

from typing import Any

import torch

from ..linalg import matmul
from ..linalg._recipe import check_activation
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
        """A layer that shares `linear`'s parameters, so that optimizers and tied weights keep working."""
        sizes = linear.in_features, linear.out_features
        layer = cls(*sizes, linear.bias is not None, "meta", activation=activation, tf32=tf32)
        layer.weight, layer.bias = linear.weight, linear.bias
        layer.train(linear.training)
        return layer

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """`input` has the shape ``(..., in_features)``."""
        weight = self.weight
        if is_opaque(weight) or is_opaque(input):
            # Many quantized weights define no other product.
            return ACTIVATIONS[self.activation](torch.nn.functional.linear(input, weight, self.bias))
        tf32 = self.tf32 and weight.dtype is torch.float32
        return matmul(input, weight.t(), bias=self.bias, activation=self.activation, tf32=tf32)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation!r}" + ", tf32=True" * self.tf32
