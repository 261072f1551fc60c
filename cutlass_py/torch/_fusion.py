"""Which activations can move into the layer before them, and what is left in their place.

That is safe only if nothing else reads the layer's output or calls the activation. A trace of one call cannot
show it, so only blocks whose code is known are fused.
"""

from __future__ import annotations

import collections
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from ..backends.arrays.torch_internals import (
    children_of,
    has_input_hooks,
    has_output_hooks,
    is_called_plainly,
    is_replica,
)
from ._subclasses import ACTIVATIONS

_MODULES = {
    "torch.nn.modules.activation.GELU": "gelu",
    "torch.nn.modules.activation.ReLU": "relu",
    "torch.nn.modules.activation.SiLU": "silu",
    "torch.nn.modules.activation.Sigmoid": "sigmoid",
    "torch.nn.modules.activation.Tanh": "tanh",
    "transformers.activations.GELUActivation": "gelu",
    "transformers.activations.GELUTanh": "gelu_tanh",
    "transformers.activations.NewGELUActivation": "gelu_tanh",
    "transformers.activations.SiLUActivation": "silu",
}

# The names of a layer and of its activation, in the blocks of transformers 5.
_BLOCKS = {
    "transformers.models.bert.modeling_bert.BertIntermediate": ("dense", "intermediate_act_fn"),
    "transformers.models.gpt2.modeling_gpt2.GPT2MLP": ("c_fc", "act"),
    "transformers.models.roberta.modeling_roberta.RobertaIntermediate": ("dense", "intermediate_act_fn"),
}


class Fusion(NamedTuple):
    """A layer can apply `activation`, which is now `parent`'s child `name`."""

    parent: nn.Module
    name: str
    activation: str


class Fused(nn.Module):
    """Stands where an activation was. It applies that again once the layer's ``activation`` is None."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.activation = layer.activation
        self.follow(layer)

    def follow(self, layer: nn.Module) -> None:
        object.__setattr__(self, "layer", layer)  # As a child, it would be in the `state_dict` twice.
        layer._has_stand_in = True

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input if self.layer.activation else ACTIVATIONS[self.activation](input)

    def extra_repr(self) -> str:
        return repr(self.activation)


def find(model: nn.Module, layers: Iterable[nn.Module]) -> dict[nn.Module, Fusion]:
    """The fusion of each of `layers` that has one."""
    uses = collections.Counter(module for _, module in model.named_modules(remove_duplicate=False))
    free = {x for x in layers if uses[x] == 1 and not has_output_hooks(torch, x)}
    fusions = {}
    for parent, first, second in _pairs(model):
        layer, follower = map(children_of(torch, parent).get, (first, second))
        if layer in free and not getattr(layer, "activation", None) and (name := activation_of(follower)):
            fusions[layer] = Fusion(parent, second, name)
    return fusions


def known_class(module: nn.Module) -> str:
    """The full name of `module`'s class, or nothing if that does not tell what it computes."""
    kind = type(module)
    author = getattr(getattr(kind, "forward", None), "__module__", None)
    is_patched = "forward" in vars(module) or author != kind.__module__
    # Before 5, a Llama's MLP could multiply by its layers' weights without calling them.
    is_old = (
        kind.__module__.startswith("transformers.") and sys.modules["transformers"].__version__[:2] == "4."
    )
    return "" if is_patched or is_old else f"{kind.__module__}.{kind.__name__}"


def _pairs(module: nn.Module, may_be_indexed: bool = False) -> Iterator[tuple[nn.Module, str, str]]:
    """Parents, and the names of two children of which the second alone reads the output of the first."""
    kind, children = known_class(module), children_of(torch, module)
    # Any other `forward` above a sequence might call its members one by one.
    may_be_indexed |= kind != "torch.nn.modules.container.Sequential"
    if kind in _BLOCKS:
        yield module, *_BLOCKS[kind]
    elif not may_be_indexed:
        yield from ((module, *pair) for pair in itertools.pairwise(children))
    for child in module.children():
        yield from _pairs(child, may_be_indexed)


def activation_of(module: nn.Module | None) -> str | None:
    if module is None or has_input_hooks(torch, module) or has_output_hooks(torch, module):
        return None
    name = _MODULES.get(known_class(module))
    return "gelu_tanh" if name == "gelu" and getattr(module, "approximate", None) == "tanh" else name


def is_unchanged(module: Any, kind: Any, activation: str) -> bool:
    """Whether a product that applies `activation` may still skip `module`, which was of class `kind`."""
    if type(module) is not kind or not is_called_plainly(torch, module):
        return False
    return kind is not nn.GELU or (module.approximate == "tanh") == (activation == "gelu_tanh")


def _part(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    """When one of a fused pair is replaced, keeps the activation from being lost or applied twice."""
    children = children_of(torch, parent)
    old = children.get(name)
    for fused in children.values() if old is not None else ():
        if not (isinstance(fused, Fused) and old in (fused, fused.layer)):
            continue
        if getattr(child, "activation", None) != fused.activation:
            fused.layer.activation = None
        elif old is fused.layer and "activation" in vars(child) and not is_replica(torch, child):
            fused.follow(child)  # A copy takes over. A wrapper or a replica stands for the old layer.


torch.nn.modules.module.register_module_module_registration_hook(_part)
