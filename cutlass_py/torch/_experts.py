"""The mixture-of-experts layers of transformers 5, on `grouped_matmul`.

A class that takes its ``forward`` from the library's experts interface promises to compute what its flags and
methods say, whichever implementation runs. That promise is all that is relied on here.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..linalg import grouped_matmul
from ._classes import extend
from ._fusion import activation_of, is_unchanged
from ._linear import cast_input
from ._quantized import frozen_product, needs_gradient
from ._subclasses import has_own_product

_INTERFACE = "transformers.integrations.moe"
_FLAGS = "has_gate", "has_bias", "is_transposed"
_OTHER_FLAGS = "is_concatenated", "has_post_expert_norm"


class Experts(nn.Module):
    """Two grouped products on the tokens, sorted by expert. The host never waits to learn the routing."""

    _activation: str | None = None
    """What the first product can apply, while `act_fn` is of `_activation_class`."""
    _activation_class: type

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        names = weight_names(self)
        up, down = (getattr(self, name) for name in names)
        up_bias, down_bias = (getattr(self, f"{name}_bias") if self.has_bias else None for name in names)
        if any(map(has_own_product, (hidden_states, up, down))):
            return super().forward(hidden_states, top_k_index, top_k_weights)
        tokens, top_k = top_k_index.shape
        experts, order = top_k_index.flatten().sort(stable=True)
        # Under expert parallelism, another rank's expert has a number past the last. Its rows come out zero.
        last = up.shape[0] - 1
        ends = torch.searchsorted(experts, torch.arange(last + 1, device=experts.device), right=True)

        def product(x: Tensor, weight: Any, bias: Tensor | None, **options: Any) -> Tensor:
            weight = weight if self.is_transposed else weight.mT
            if isinstance(weight, Tensor) or not needs_gradient(x, bias):
                return grouped_matmul(x, weight, ends, bias=bias, **options)
            return frozen_product(x, weight, bias, offsets=ends)

        rows = hidden_states.to(up.dtype) if isinstance(up, Tensor) else hidden_states
        rows = cast_input(rows).index_select(0, order // top_k)
        # A backward pass needs the activation's argument.
        if self._may_fuse() and not needs_gradient(rows, up, up_bias):
            rows = product(rows, up, up_bias, activation=self._activation, gated=self.has_gate)
        else:
            rows = (self._apply_gate if self.has_gate else self.act_fn)(product(rows, up, up_bias))
        rows = product(rows, down, down_bias)
        if getattr(self, "has_post_expert_norm", False):
            rows = self._apply_post_expert_norm(rows, experts.clamp(max=last))

        places = torch.empty_like(order).scatter_(0, order, torch.arange(order.shape[0], device=order.device))
        rows = rows.index_select(0, places).view(tokens, top_k, rows.shape[-1])
        return (rows * top_k_weights.unsqueeze(-1)).sum(1).to(hidden_states.dtype)

    def _may_fuse(self) -> bool:
        activation = self._activation
        return activation is not None and is_unchanged(self.act_fn, self._activation_class, activation)


def is_experts(module: nn.Module) -> bool:
    forward = getattr(type(module).forward, "__globals__", {})
    is_dispatched = forward.get("__name__") == _INTERFACE and all(hasattr(module, x) for x in _FLAGS)
    return is_dispatched or isinstance(module, Experts)


def unknown_flag(experts: nn.Module) -> str | None:
    """One that a later release of transformers has added, and that is set."""
    flags = (name for name, x in vars(experts).items() if name.startswith(("has_", "is_")) and x is True)
    return next((name for name in flags if name not in (*_FLAGS, *_OTHER_FLAGS)), None)


def install(experts: nn.Module) -> None:
    extend(experts, Experts)
    experts._activation = fusable_activation(experts)
    experts._activation_class = type(getattr(experts, "act_fn", None))


def weight_names(experts: nn.Module) -> list[str]:
    return ["gate_up_proj" if experts.has_gate else "up_proj", "down_proj"]


def fusable_activation(experts: nn.Module) -> str | None:
    """A class with a gate of its own may clamp it, or interleave the halves."""
    if experts.has_gate and getattr(experts._apply_gate, "__module__", None) != _INTERFACE:
        return None
    module = getattr(experts, "act_fn", None)
    return activation_of(module) if isinstance(module, nn.Module) else None
