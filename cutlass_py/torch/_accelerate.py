"""`accelerate`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from . import _eligible, _experts, _fusion, _gating, _preload, _quantized
from ._classes import extend
from ._linear import Linear
from ._preload import Product
from ._quantized import HasQuantized
from ._report import Report


def accelerate(model: nn.Module, *, batch_invariant: bool = False, weights: str | None = None) -> Report:
    """Run `model`'s linear layers and experts on this package's kernels, in place.

    Each ``nn.Linear``, each ``Conv1D`` of Hugging Face's GPT-2 and each of its layers of experts changes its
    class to a subclass. It stays the same object, so its parameters, hooks, ties and ``state_dict`` are kept,
    and `model` may itself be one such layer. An activation or a gate is fused into the product before it
    where that is known to be safe. The kernels of layers on a GPU are compiled now, on all cores. A second
    call undoes nothing.

    Args:
        model: Best on its device and in its type already, and with any adapters attached.
        batch_invariant: Make the layers batch-invariant, and in a Hugging Face model also the attention and
            the RMS norms of Llama's kind. It needs a Hopper GPU, or a CPU, where it is slow. A warning says
            if a linear layer, an attention or experts had to be left.
        weights: ``"fp8"``, ``"int8"`` or ``"int4"``, to quantize the weights and free the originals.
            Activations keep their type. The ``state_dict`` then has codes and scales in a weight's place.

    Returns:
        What was replaced, and what was left and why.

    Raises:
        TypeError: `model` is not a module.
        ValueError: `weights` is unknown, differs from an earlier call's or comes with `batch_invariant`; or
            no kernel can run a layer on its GPU. The model is then unchanged.
    """
    _check(model, batch_invariant, weights)
    classes: dict[type, type] = {nn.Linear: Linear}
    # Unless transformers has been imported, none of its modules can be in the model.
    if has_transformers := "transformers.pytorch_utils" in sys.modules:
        from . import _hugging_face

        classes |= _hugging_face.LAYERS

    names = {module: name for name, module in model.named_modules()}
    reasons = _eligible.reasons_to_leave(model, classes)
    if batch_invariant:
        reasons |= dict.fromkeys(filter(_experts.is_experts, names), "its routing depends on the batch")
    layers = {x: ours for x in names if x not in reasons and (ours := _eligible.our_class(x, classes))}
    experts = [x for x in names if x not in reasons and _experts.is_experts(x)]
    gates = {x: gate for x in names if (gate := _gating.find(x, layers))}
    fusions = _fusion.find(model, layers)
    options = {layer: _options(layer, fusions.get(layer), batch_invariant) for layer in layers}
    plain = [x for x in (*layers, *experts) if not isinstance(x, HasQuantized)]
    unquantized = _eligible.reasons_not_to_quantize(model, plain) if weights else {}
    formats = {x: weights for x in plain if weights and x not in unquantized}
    kernels = _preload.load(_products(options, gates, experts, formats))

    for layer, ours in layers.items():
        extend(layer, ours)
        vars(layer).update(options[layer])
    for layer, fusion in fusions.items():
        setattr(fusion.parent, fusion.name, _fusion.Fused(layer))
    for module in experts:
        _experts.install(module)
    for module, format in formats.items():
        _quantized.replace(module, _eligible.weight_names(module), format)
    for module, gate in gates.items():
        _gating.install(module, gate)
    notes = {x: _describe(x, unquantized.get(x)) for x in (*layers, *experts)}
    notes |= {x: f"gated MLP with {gate.activation} fused" for x, gate in gates.items()}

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


def _check(model: Any, batch_invariant: bool, weights: Any) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, but is a {type(model).__name__}")
    if weights not in (None, *_quantized.FORMATS):
        raise ValueError(f"weights must be None or one of {', '.join(_quantized.FORMATS)}, not {weights!r}")
    earlier = {x._format for x in model.modules() if isinstance(x, HasQuantized)}
    if weights and (others := earlier - {weights}):
        raise ValueError(f"weights is {weights!r}, but the model has {min(others)} weights, and no originals")
    is_invariant = batch_invariant or any(vars(x).get("batch_invariant") is True for x in model.modules())
    if (weights and is_invariant) or (earlier and batch_invariant):
        raise ValueError("a model cannot have both quantized weights and batch_invariant=True")


def _options(layer: nn.Module, fusion: _fusion.Fusion | None, batch_invariant: bool) -> dict[str, Any]:
    """The attributes that `layer` will have. One that is ours already keeps its own."""
    return {
        "activation": fusion.activation if fusion else getattr(layer, "activation", None),
        "tf32": layer.tf32 if hasattr(layer, "tf32") else layer.weight.is_cuda and _allows_tf32(),
        "batch_invariant": bool(batch_invariant) or getattr(layer, "batch_invariant", False),
    }


def _products(
    options: dict[nn.Module, dict[str, Any]],
    gates: dict[nn.Module, _gating.Gate],
    experts: list[nn.Module],
    formats: dict[nn.Module, str],
) -> Iterator[Product]:
    """What the model will compute when it records no gradients."""
    alone = dict(options)
    for module, gate in gates.items():
        first, _ = halves = tuple(getattr(module, name) for name in gate.skipped[:2])
        if formats.get(first) == formats.get(halves[1]):
            fields: dict[str, Any] = options[first] | {"activation": gate.activation, "gated": True}
            yield Product(halves, "weight", formats.get(first), **fields)
            for layer in halves:
                alone.pop(layer, None)
    yield from (Product((layer,), "weight", formats.get(layer), **each) for layer, each in alone.items())
    for module in experts:
        (up, down), activation = _experts.weight_names(module), _experts.fusable_activation(module)
        is_gated = bool(activation and module.has_gate)
        yield Product((module,), up, formats.get(module), activation, gated=is_gated)
        yield Product((module,), down, formats.get(module))


def _allows_tf32() -> bool:
    # From 2.9 on, reading the older switch raises if the newer was set.
    switches = torch.backends.cuda.matmul
    return bool(
        switches.fp32_precision == "tf32" if hasattr(switches, "fp32_precision") else switches.allow_tf32
    )


def _describe(module: nn.Module, why_unquantized: str | None) -> str:
    text = f"{module._format} " if isinstance(module, HasQuantized) else ""
    if isinstance(module, _experts.Experts):
        text += "grouped experts" + (f" with {module._activation} fused" if module._activation else "")
    else:
        text += "batch-invariant " * module.batch_invariant + type(module).__name__
        text += f" with {module.activation} fused" if module.activation else ""
        text += " in tf32" * (module.tf32 and module.weight.dtype is torch.float32)
    return f"{text}, not quantized because {why_unquantized}" if why_unquantized else text


def _is_attention(module: nn.Module) -> bool:
    """By its name, so only for the report. Of several that wrap each other, the innermost counts."""
    return [x for x in module.modules() if type(x).__name__.endswith("Attention")] == [module]
