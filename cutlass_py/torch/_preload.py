"""Compiles the kernels of a model's layers before its first call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

from ..backends.problem import Problem
from ..core.arrays import CPU, view
from ..linalg._call import Call
from ..linalg._options import Options
from ..linalg._recipe import bind
from . import _autocast

_ROWS = (1, 16, 128, 1024, 8192)
"""A layer with no shortlist gets the kernels that are chosen for these numbers of rows."""


def load(layers: dict[nn.Module, dict[str, Any]]) -> int:
    """Load the forward kernels of those `layers` that are on a GPU, given their options, and count them."""
    distinct = {_kind(layer, options): layer for layer, options in layers.items() if layer.weight.is_cuda}
    if not distinct:
        return 0
    from rich.console import Console
    from rich.progress import track

    from ..backends.cuda.plan import kernels_for, load_kernels

    kernels = {
        (kernel.source, kernel.entry, device)
        for layer in distinct.values()
        for device in [layer.weight.get_device()]
        for problem in _problems(layer, **layers[layer])
        for kernel in kernels_for(problem, device)
    }
    loading: Iterable[int] = load_kernels(kernels)
    if (console := Console(stderr=True)).is_terminal:
        loading = track(loading, "Compiling kernels", len(kernels), console=console, transient=True)
    return sum(1 for _ in loading)


def _problems(
    layer: nn.Module, activation: str | None, tf32: bool, batch_invariant: bool
) -> Iterator[Problem]:
    """What `layer` will ask of its device at each of `_ROWS`, for a packed input of its weight's type."""
    weight, bias = layer.weight.detach(), None if layer.bias is None else layer.bias.detach()
    weight = _autocast.cast(weight) if _autocast.applies(weight) else weight
    b = weight.t() if isinstance(layer, nn.Linear) else weight
    tf32 = tf32 and b.dtype is torch.float32
    options = Options(bias=bias, activation=activation, tf32=tf32, batch_invariant=batch_invariant)
    recipe, _, arrays = bind(b, b, options)
    # A problem names no device, and planning it for the CPU compiles nothing.
    names = ("a", "b", *recipe.names)
    views = {name: view(x, name)._replace(device=CPU) for name, x in zip(names, arrays, strict=True)}
    for rows in _ROWS:
        a = views["a"]._replace(address=0, shape=(rows, len(b)), strides=(len(b), 1))
        yield Call(recipe, views | {"a": a}, None, None).problem


def _kind(layer: nn.Module, options: dict[str, Any]) -> tuple[Any, ...]:
    """Layers of one kind take the same kernels."""
    tensors = (x for x in (layer.weight, layer.bias) if x is not None)
    return type(layer), *options.values(), *((x.shape, x.stride(), x.dtype, x.device) for x in tensors)
