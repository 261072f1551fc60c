"""Which modules `accelerate` must leave as they are, or unquantized, and why."""

from __future__ import annotations

import collections
import dis
import functools
import inspect
import itertools
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import torch
from torch import nn

from . import _experts
from ._linear import is_adapter
from ._quantized import HasQuantized

_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def our_class(module: nn.Module, classes: dict[type, type]) -> type | None:
    """`classes` has ours for each kind of layer."""
    return next((ours for theirs, ours in classes.items() if isinstance(module, theirs)), None)


def weight_names(module: nn.Module) -> list[str]:
    """Of a layer, or of experts."""
    return _experts.weight_names(module) if _experts.is_experts(module) else ["weight"]


def reasons_to_leave(model: nn.Module, classes: dict[type, type]) -> dict[nn.Module, str]:
    reasons: dict[nn.Module, str] = {}
    for module in model.modules():
        bypassed = []
        if isinstance(module, nn.MultiheadAttention):
            bypassed = [module.out_proj]
        elif isinstance(module, nn.TransformerEncoderLayer):  # By its fast path, in inference.
            bypassed = [module.linear1, module.linear2]
        reasons |= dict.fromkeys(bypassed, f"{type(module).__name__} reads its weight without calling it")
        if module not in reasons and (reason := _reason_to_leave(module, classes)):
            reasons[module] = reason
    return reasons


def reasons_not_to_quantize(model: nn.Module, modules: Iterable[nn.Module]) -> dict[nn.Module, str]:
    """Of `modules`, which are layers and experts with plain weights."""
    owners = collections.Counter(id(x) for each in model.modules() for x in each.parameters(recurse=False))
    reasons: dict[nn.Module, str] = {}
    for parent in model.modules():
        kind: Any = type(parent)
        for name, child in parent.named_children():
            if is_adapter(parent) and name != "base_layer":
                reasons |= dict.fromkeys(child.modules(), "it is part of an adapter")
            elif name in _children_read(kind):
                reasons[child] = f"{kind.__name__} reads its weight"
    for module in modules:
        for weight in (getattr(module, name) for name in weight_names(module)):
            if owners[id(weight)] != 1:
                reasons[module] = "its weight is tied" if owners[id(weight)] else "a hook computes its weight"
            elif weight.is_meta or weight.dtype is torch.float64:
                reasons[module] = f"its weight is {'on meta' if weight.is_meta else weight.dtype}"
    return reasons


def _reason_to_leave(module: nn.Module, classes: dict[Any, Any]) -> str | None:
    kind = type(module)
    if ours := our_class(module, classes):
        is_inherited = kind.forward in (x.forward for x in (*classes, *classes.values()))
        if not is_inherited or kind.__call__ is not nn.Module.__call__:
            return f"its class, {kind.__name__}, has its own forward"
        # PyTorch changes these classes again, and would undo ours.
        if isinstance(module, nn.modules.lazy.LazyModuleMixin) or hasattr(kind, "weight"):
            return f"its class, {kind.__name__}, would be lost"
        taken = [x for x in ("activation", "tf32", "batch_invariant") if hasattr(module, x)]
        if taken and not isinstance(module, ours):
            return f"its attribute {taken[0]} would be overwritten"
    elif _experts.is_experts(module):
        if flag := _experts.unknown_flag(module):
            return f"it needs {flag}, which our experts lack"
    else:
        return f"its class, {kind.__name__}, would be lost" if _resembles_layer(module) else None
    if "forward" in vars(module):
        return "its forward has been replaced"
    return None if isinstance(module, HasQuantized) else _fault_in_tensors(module, is_layer=bool(ours))


def _fault_in_tensors(module: nn.Module, is_layer: bool) -> str | None:
    names = weight_names(module)
    for name in (*names, "bias") if is_layer and module.bias is not None else names:
        x: Any = getattr(module, name, None)
        if type(x) not in (nn.Parameter, torch.Tensor):
            return f"its {name} is a {type(x).__name__}, not a plain tensor"
        if x.dtype not in _TYPES or x.layout is not torch.strided:
            return f"its {name} is {x.layout if x.dtype in _TYPES else x.dtype}"
        if x.device.type not in ("cpu", "cuda", "meta"):
            return f"its {name} is on {x.device}"
        if name in names and x.ndim != 3 - is_layer:
            return f"its {name} is not a {'matrix' if is_layer else 'stack of matrices'}"
    return None


def _resembles_layer(module: nn.Module) -> bool:
    """As quantized and scripted layers do. An adapter is reported by the layers inside it."""
    has_sizes = hasattr(module, "in_features") and hasattr(module, "out_features")
    return has_sizes and not any(isinstance(x, nn.Linear) for x in module.modules())


@functools.lru_cache(maxsize=256)
def _children_read(kind: Any) -> set[str]:
    """Each ``name`` for which a method has ``.name.weight``, other than to initialize it."""
    methods = [
        inspect.unwrap(method)
        for base in kind.__mro__
        for name, method in vars(base).items()
        if isinstance(method, FunctionType) and "init" not in name and "reset" not in name
    ]
    return {
        first.argval
        for method in methods
        if "weight" in getattr(getattr(method, "__code__", None), "co_names", ())
        for first, second in itertools.pairwise(dis.get_instructions(method))
        if first.opname == second.opname == "LOAD_ATTR" and second.argval == "weight"
    }
