"""Autocast's casts, with a cache for weights that lasts as long as PyTorch's own."""

from __future__ import annotations

import threading
import weakref
from typing import Any

import torch
from torch import Tensor

from ..backends.arrays.libraries import current_stream
from ..backends.arrays.torch_internals import is_watched, version_of

_thread = threading.local()


class _Casts(dict[Any, tuple[Tensor, int | None, Tensor]]):
    """Weights, their versions and their casts. Unlike a plain `dict`, it can be weakly referred to."""


def applies(tensor: Tensor) -> bool:
    is_eligible = tensor.dtype in (torch.float32, torch.float16, torch.bfloat16)
    return is_eligible and not tensor.is_meta and torch.is_autocast_enabled(_device_type(tensor))


def cast(tensor: Tensor) -> Tensor:
    """`tensor` in autocast's type. A weight is cast once, so autograd saves one copy for all its uses."""
    dtype = torch.get_autocast_dtype(_device_type(tensor))
    if tensor.dtype is dtype:
        return tensor
    is_weight = tensor.dtype is torch.float32 and tensor.requires_grad and tensor.is_leaf
    if not is_weight or is_watched(torch) or not torch.is_autocast_cache_enabled():
        return tensor.to(dtype)
    stream = current_stream("torch", tensor.get_device()) if tensor.is_cuda else None
    key = id(tensor), dtype, stream, torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    casts, version = _casts(), version_of(torch, tensor)
    if key not in casts or version is None or casts[key][1] != version:
        casts[key] = tensor, version, tensor.to(dtype)
    return casts[key][2]


def cast_any(tensor: Tensor) -> Tensor:
    """`cast`, if autocast `applies`."""
    return cast(tensor) if applies(tensor) else tensor


def _device_type(tensor: Tensor) -> Any:
    """``device.type`` alone takes about a microsecond."""
    return "cuda" if tensor.is_cuda else "cpu" if tensor.is_cpu else tensor.device.type


def _casts() -> _Casts:
    """Python cannot read PyTorch's cache, so ours hangs on a tensor that only that cache keeps alive."""
    casts = _thread.casts() if hasattr(_thread, "casts") else None
    if casts is None:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", torch.bfloat16):
            anchor = torch.empty(0, 0, dtype=torch.float32, device="cpu", requires_grad=True)
            # This casts `anchor`, and saves no tensor that a checkpoint would count.
            torch.addmm(anchor, anchor.detach(), anchor.detach())
        casts = anchor.casts = _Casts()
        _thread.casts = weakref.ref(casts)
    return casts
