"""Tells whether a call's arrays are laid out like an earlier call's. Every call asks, so it is fast."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ...core.arrays import View, defines_functions_only, defines_operators, without_subclass
from ..problem import MAX_ALIGNMENT
from .torch_internals import tensor_guard

Recognizer = Callable[[Sequence[Any]], list[int] | None]

_MISALIGNMENT = MAX_ALIGNMENT - 1
# A view of no storage has its offset for an address. Most real addresses are too high to be one.
_MAX_OFFSET = 1 << 40


def identify(arrays: Sequence[Any]) -> tuple[tuple[Hashable, ...], list[int]]:
    """A key for all that `core.arrays.view` checks of `arrays` except their addresses, and the addresses.

    The key has a layout for each array, which starts with its shape and strides if it is a plain one.
    """
    layouts, addresses = [], []
    for array in arrays:
        layout, address = _identifier(array.__class__)(array)
        layouts.append(layout)
        addresses.append(address)
    return tuple(layouts), addresses


def recognizer(tensors: Sequence[Any], addresses: Sequence[int]) -> Recognizer | None:
    """A faster `identify` for aligned PyTorch tensors. It gives like tensors' addresses, or else None."""
    for address in addresses:
        if address & _MISALIGNMENT or not address:
            return None
    torch = sys.modules.get("torch")
    if torch is None or any(_identifier(tensor.__class__) is not _identify_torch for tensor in tensors):
        return None
    if (are_alike := tensor_guard(torch, tensors)) is None:
        return None
    address_of = torch.Tensor.data_ptr
    count, may_record = len(tensors), any(tensor.requires_grad for tensor in tensors)

    def recognize(arrays: Sequence[Any]) -> list[int] | None:
        if len(arrays) != count or not are_alike(*arrays) or (may_record and torch.is_grad_enabled()):
            return None
        if count == 3:  # The commonest, and a loop would take as long as the reading.
            first, second, third = arrays
            x, y, z = address_of(first), address_of(second), address_of(third)
            if x > _MAX_OFFSET and y > _MAX_OFFSET and z > _MAX_OFFSET:
                return None if (x | y | z) & _MISALIGNMENT else [x, y, z]
        elif count == 2:
            first, second = arrays
            x, y = address_of(first), address_of(second)
            if x > _MAX_OFFSET and y > _MAX_OFFSET:
                return None if (x | y) & _MISALIGNMENT else [x, y]
        addresses = []
        for tensor in arrays:
            address = address_of(tensor)
            if address & _MISALIGNMENT or (address <= _MAX_OFFSET and _is_offset(address, tensor)):
                return None
            addresses.append(address)
        return addresses

    return recognize


def _is_offset(address: int, tensor: Any) -> bool:
    return not address or address == tensor.storage_offset() * tensor.itemsize


def _identify_numpy(array: Any) -> tuple[Hashable, int]:
    address = array.ctypes.data
    return (array.shape, array.strides, array.dtype, array.__class__, array.flags.writeable), address


def _identify_cupy(array: Any) -> tuple[Hashable, int]:
    memory = array.data
    address = memory.ptr
    return (array.shape, array.strides, array.dtype, memory.device_id, address & _MISALIGNMENT), address


def _identify_torch(tensor: Any) -> tuple[Hashable, int]:
    try:
        address, shape, strides = tensor.data_ptr(), tensor.shape, tensor.stride()
    except RuntimeError:  # Sparse and nested tensors have none, and `view` refuses them.
        return None, 0
    refused = (
        tensor.is_neg()
        or tensor.is_conj()
        or (tensor.requires_grad and sys.modules["torch"].is_grad_enabled())
    )
    alignment = address & _MISALIGNMENT if address > _MAX_OFFSET or not _is_offset(address, tensor) else None
    return (shape, strides, tensor.dtype, tensor.device, alignment, refused), address


def _identify_subclass(tensor: Any) -> tuple[Hashable, int]:
    """The class is part of the key, so that `view` gets to warn of it."""
    layout, address = _identify_torch(without_subclass(tensor))
    return (tensor.__class__, layout), address


def _identify_view(memory: View) -> tuple[Hashable, int]:
    address, *layout, _ = memory
    return (*layout, address & _MISALIGNMENT), address


@functools.lru_cache(maxsize=64)
def _identifier(kind: type) -> Callable[[Any], tuple[Hashable, int]]:
    if issubclass(kind, np.ndarray):
        return _identify_numpy
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())) and not defines_operators(kind):
        return _identify_torch
    if defines_functions_only(kind):
        return _identify_subclass
    if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _identify_cupy
    return _identify_view if kind is View else lambda _: (None, 0)
