"""`Linear`."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.utils import parametrize

from ..backends.arrays.torch_internals import has_output_hooks, may_autocast
from ..linalg import Quantized, matmul
from ..linalg._recipe import check_activation
from . import _autocast
from ._quantized import HasQuantized, frozen_product, needs_gradient
from ._subclasses import ACTIVATIONS, as_class_of, has_own_product
from ._training import try_linear


class Linear(torch.nn.Linear):
    """``torch.nn.Linear`` with a fused activation: ``activation(input @ weight.T + bias)`` in one kernel.

    It takes the same arguments, is initialised in the same way and has the same ``state_dict``.

    Args:
        activation: One of `~cutlass_py.matmul`'s, or None.
        tf32: Multiply on tensor cores while the weight is float32. PyTorch's global switch is not read.
        batch_invariant: Make each output row's bits depend on its own input row alone, as in
            `~cutlass_py.matmul`. A tensor subclass with its own product then raises `ValueError`.
    """

    batch_invariant = False  # A layer that an earlier release pickled has none of its own.
    activation: str | None = None
    tf32 = False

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
        batch_invariant: bool = False,
    ) -> None:
        check_activation(activation)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation, self.tf32, self.batch_invariant = activation, tf32, batch_invariant

    @classmethod
    def from_linear(
        cls,
        linear: torch.nn.Linear,
        *,
        activation: str | None = None,
        tf32: bool = False,
        batch_invariant: bool = False,
    ) -> Linear:
        """A layer that shares `linear`'s parameters, so that optimizers and tied weights keep working.

        It takes over the buffers, parametrizations and attributes too, and has its own copy of the list of
        hooks. If `linear` is one of this class, it keeps its activation, unless given another, and stays
        batch-invariant if it was.

        Raises:
            TypeError: `linear` has a ``forward`` of its own, which would be lost, or a quantized weight.
            ValueError: There is an `activation`, and a hook expects the output from before it. Or
                `linear` is lazy, and has not yet run.
        """
        if "forward" in vars(linear) or type(linear).forward not in (torch.nn.Linear.forward, cls.forward):
            raise TypeError(
                f"this {type(linear).__name__} has its own forward, which the new layer would lose"
            )
        if isinstance(linear, HasQuantized):
            raise TypeError("accelerate has quantized this layer, so it has no weight to share")
        if isinstance(linear, LazyModuleMixin) and linear.has_uninitialized_params():
            raise ValueError(f"this {type(linear).__name__} has no sizes yet; run it once first")
        inherited = linear.activation if isinstance(linear, Linear) else None
        if activation not in (None, inherited) and has_output_hooks(torch, linear):
            raise ValueError(
                f"linear has a hook on its output, which would get the values after {activation}; "
                f"remove the hook, or apply the activation outside the layer"
            )
        check_activation(activation)
        sizes, activation = (linear.in_features, linear.out_features), activation or inherited
        layer = cls(*sizes, linear.bias is not None, "meta", activation=activation, tf32=tf32)
        layer.batch_invariant = batch_invariant or (isinstance(linear, Linear) and linear.batch_invariant)
        for name, value in torch.nn.Module.__getstate__(linear).items():
            if name not in ("activation", "tf32", "batch_invariant", "_has_stand_in"):
                layer.__dict__[name] = copy.copy(value) if isinstance(value, dict | set) else value
        if parametrize.is_parametrized(linear):
            # PyTorch keeps parametrized tensors as properties of a class that it made for this one layer.
            layer.__class__ = type(f"Parametrized{cls.__name__}", (cls,), dict(vars(type(linear))))
        return layer

    def forward(self, input: Tensor) -> Tensor:
        """`input` has the shape ``(..., in_features)``."""
        return linear(input, self.weight, self.bias, self.activation, self.tf32, self.batch_invariant)

    def extra_repr(self) -> str:
        switches = ", tf32=True" * self.tf32 + ", batch_invariant=True" * self.batch_invariant
        return f"{super().extra_repr()}, activation={self.activation!r}{switches}"


@torch.fx.wrap  # A symbolic trace records the call, since the choices below need real tensors.
def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    tf32: bool,
    batch_invariant: bool,
    is_transposed: bool = False,
) -> Tensor:
    """What a `Linear` computes. Saved graphs of ``torch.fx`` call it by this name.

    `weight` is ``(out, in)``, or ``(in, out)`` if `is_transposed`.
    """
    if type(weight) is Quantized:
        return _quantized_linear(x, weight if is_transposed else weight.mT, bias, activation, batch_invariant)
    if has_own_product(x) or has_own_product(weight):
        if batch_invariant:
            other = x if has_own_product(x) else weight
            kind = f"{type(other).__name__} of layout {other.layout}"
            raise ValueError(f"batch_invariant=True needs plain tensors, but {kind} has its own product")
        # Many quantized weights define no other product.
        return ACTIVATIONS[activation](
            torch.nn.functional.linear(x, weight.t() if is_transposed else weight, bias)
        )
    uncast = None
    if may_autocast(torch) and _autocast.applies(weight) and _autocast.applies(x):
        uncast = weight if weight.dtype is torch.float32 else None
        x, weight = _autocast.cast(x), _autocast.cast(weight)  # The cast of a transpose would not be kept.
    tf32 = tf32 and weight.dtype is torch.float32
    if (
        y := try_linear(x, weight, bias, uncast, activation, tf32, batch_invariant, is_transposed)
    ) is not None:
        return y
    b = weight if is_transposed else weight.t()
    y = matmul(x, b, bias=bias, activation=activation, tf32=tf32, batch_invariant=batch_invariant)
    return y if type(x) is type(y) else as_class_of(x, y)


def _quantized_linear(x: Tensor, b: Any, bias: Any, activation: str | None, batch_invariant: bool) -> Tensor:
    if needs_gradient(x, bias) and not batch_invariant:  # Which `matmul` refuses.
        y = frozen_product(cast_input(x), b, bias, activation)
    else:
        y = matmul(cast_input(x), b, bias=bias, activation=activation, batch_invariant=batch_invariant)
    return y if type(x) is type(y) else as_class_of(x, y)


def cast_input(x: Any) -> Any:
    """`x` as autocast has it for a product, if it is a tensor."""
    return _autocast.cast_any(x) if may_autocast(torch) and isinstance(x, Tensor) else x


def is_adapter(module: torch.nn.Module) -> bool:
    """PEFT's adapters keep the layer that they wrap as ``base_layer``, and ``merge`` into it as if linear."""
    return hasattr(module, "merge") and hasattr(module, "base_layer")


def _refuse_adapter(parent: torch.nn.Module, name: str, child: torch.nn.Module | None) -> None:
    if name != "base_layer" or not hasattr(parent, "merge"):
        return
    if isinstance(child, HasQuantized):
        raise ValueError("an adapter cannot wrap a layer with quantized weights; attach it before accelerate")
    if isinstance(child, Linear) and hasattr(child, "_has_stand_in"):
        child.activation = None  # `accelerate` fused it, and left a module that takes over.
    elif isinstance(child, Linear) and child.activation:
        raise ValueError(
            f"an adapter such as LoRA would add its update after this Linear's fused {child.activation}, "
            f"but merge it in before; set activation=None, and apply the activation outside the layer"
        )


torch.nn.modules.module.register_module_module_registration_hook(_refuse_adapter)
