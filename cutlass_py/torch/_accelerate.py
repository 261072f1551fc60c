"""`accelerate`."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import torch
from torch import nn

from . import _fusion, _preload
from ._linear import Linear
from ._report import Report

_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def accelerate(model: nn.Module, *, batch_invariant: bool = False) -> Report:
    """Run `model`'s linear layers on this package's kernels, in place.

    Each ``nn.Linear``, and each ``Conv1D`` of Hugging Face's GPT-2, changes its class to a subclass of ours.
    It stays the same object, so its parameters, hooks, ties and ``state_dict`` are kept, and `model` may
    itself be one such layer. An activation is fused into the layer before it where that is known to be safe.
    The kernels of layers on a GPU are compiled now, on all cores. A second call undoes nothing.

    Args:
        model: Best on its device and in its type already, and with any adapters attached.
        batch_invariant: Make the layers batch-invariant, and in a Hugging Face model also the attention and
            the RMS norms of Llama's kind. It needs a Hopper GPU, or a CPU, where it is slow. A warning says
            if a linear layer or an attention had to be left.

    Returns:
        What was replaced, and what was left and why.

    Raises:
        TypeError: `model` is not a module.
        ValueError: No kernel can run a layer on its GPU. The model is then unchanged.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, but is a {type(model).__name__}")
    classes: dict[type, type] = {nn.Linear: Linear, Linear: Linear}
    # Unless transformers has been imported, none of its modules can be in the model.
    if has_transformers := "transformers.pytorch_utils" in sys.modules:
        from . import _hugging_face

        classes |= _hugging_face.LAYERS

    names = {module: name for name, module in model.named_modules()}
    reasons = _reasons_to_leave(model, classes)
    layers = [module for module in names if type(module) in classes and module not in reasons]
    fusions = _fusion.find(model, layers)
    options = {layer: _options(layer, fusions.get(layer), batch_invariant) for layer in layers}
    kernels = _preload.load(options)

    for layer in layers:
        layer.__class__ = classes[type(layer)]
        vars(layer).update(options[layer])
    for layer, fusion in fusions.items():
        setattr(fusion.parent, fusion.name, _fusion.Fused(layer))
    notes = {layer: _describe(layer) for layer in layers}

    if batch_invariant:
        attentions = [*filter(_is_attention, names)]
        notes |= _hugging_face.make_invariant(model, attentions) if has_transformers else {}
        reasons |= {x: "it cannot be given our attention" for x in attentions if x not in notes}
    replaced, left = ({names[x]: each[x] for x in names if x in each} for each in (notes, reasons))
    if batch_invariant and left:
        name, reason = next(iter(left.items()))
        warnings.warn(
            f"the model may still depend on its batch: {name or 'it'} was left because {reason}", stacklevel=2
        )
    return Report(replaced, left, kernels)


def _reasons_to_leave(model: nn.Module, classes: dict[type, type]) -> dict[nn.Module, str]:
    reasons: dict[nn.Module, str] = {}
    for module in model.modules():
        bypassed = []
        if isinstance(module, nn.MultiheadAttention):
            bypassed = [module.out_proj]
        elif isinstance(module, nn.TransformerEncoderLayer):  # By its fast path, in inference.
            bypassed = [module.linear1, module.linear2]
        reasons |= dict.fromkeys(bypassed, f"{type(module).__name__} reads its weight without calling it")
        is_layer = isinstance(module, tuple(classes)) or _resembles_layer(module)
        if is_layer and module not in reasons and (reason := _reason_to_leave(module, classes)):
            reasons[module] = reason
    return reasons


def _resembles_layer(module: nn.Module) -> bool:
    """As quantized and scripted layers do. An adapter is reported by the layers inside it."""
    has_sizes = hasattr(module, "in_features") and hasattr(module, "out_features")
    return has_sizes and not any(isinstance(x, nn.Linear) for x in module.modules())


def _reason_to_leave(layer: nn.Module, classes: dict[type, type]) -> str | None:
    if type(layer) not in classes:
        return f"its class, {type(layer).__name__}, would be lost"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    is_ours = classes[type(layer)] is type(layer)
    if not is_ours and (taken := [x for x in ("activation", "tf32", "batch_invariant") if hasattr(layer, x)]):
        return f"its attribute {taken[0]} would be overwritten"
    for name, x in ("weight", layer.weight), ("bias", layer.bias):
        if x is None and name == "bias":
            continue
        if type(x) not in (nn.Parameter, torch.Tensor):
            return f"its {name} is a {type(x).__name__}, not a plain tensor"
        if x.dtype not in _TYPES or x.layout is not torch.strided:
            return f"its {name} is {x.layout if x.dtype in _TYPES else x.dtype}"
        if x.device.type not in ("cpu", "cuda", "meta"):
            return f"its {name} is on {x.device}"
    return None if layer.weight.ndim == 2 else "its weight is not a matrix"


def _options(layer: nn.Module, fusion: _fusion.Fusion | None, batch_invariant: bool) -> dict[str, Any]:
    """The attributes that `layer` will have. One that is ours already keeps its own."""
    return {
        "activation": fusion.activation if fusion else getattr(layer, "activation", None),
        "tf32": getattr(layer, "tf32", layer.weight.is_cuda and _allows_tf32()),
        "batch_invariant": bool(batch_invariant) or getattr(layer, "batch_invariant", False),
    }


def _allows_tf32() -> bool:
    # From 2.9 on, reading the older switch raises if the newer was set.
    switches = torch.backends.cuda.matmul
    return bool(
        switches.fp32_precision == "tf32" if hasattr(switches, "fp32_precision") else switches.allow_tf32
    )


def _describe(layer: nn.Module) -> str:
    fused = f" with {layer.activation} fused" if layer.activation else ""
    tf32 = " in tf32" * (layer.tf32 and layer.weight.dtype is torch.float32)
    return f"{'batch-invariant ' * layer.batch_invariant}{type(layer).__name__}{fused}{tf32}"


def _is_attention(module: nn.Module) -> bool:
    """By its name, so only for the report. Of several that wrap each other, the innermost counts."""
    return [x for x in module.modules() if type(x).__name__.endswith("Attention")] == [module]
