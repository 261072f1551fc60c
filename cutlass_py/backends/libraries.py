"""Allocation and streams, by way of the library that owns the caller's arrays."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..core.arrays import CPU, LibraryName
from ..core.elements import ElementType
from .problem import MAX_ALIGNMENT

_MISALIGNMENT = MAX_ALIGNMENT - 1


def identify(arrays: Sequence[Any]) -> tuple[Hashable, list[int]]:
    """A key for all that `core.arrays.view` reads and checks of `arrays` but their addresses; and those.

    Every call of a GEMM does this, so it does no more.
    """
    layouts, addresses = [], []
    for array in arrays:
        layout, address = _identifier(array.__class__)(array)
        layouts.append(layout)
        addresses.append(address)
    return tuple(layouts), addresses


def _identify_numpy(array: Any) -> tuple[Hashable, int]:
    address = array.ctypes.data
    return (array.__class__, array.shape, array.strides, array.dtype, array.flags.writeable), address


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
    return (
        shape,
        strides,
        tensor.dtype,
        tensor.device,
        address & _MISALIGNMENT if address else None,
        refused,
    ), address


@functools.lru_cache(maxsize=64)
def _identifier(kind: type) -> Callable[[Any], tuple[Hashable, int]]:
    if issubclass(kind, np.ndarray):
        return _identify_numpy
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _identify_torch
    if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _identify_cupy
    return lambda _: (None, 0)


def empty(
    library: LibraryName, device: int, shape: tuple[int, ...], element: ElementType, stream: int | None
) -> tuple[Any, int]:
    """A new packed array and its address, from the pool of `stream` or of the current stream."""
    if library == "numpy":
        array = np.empty(shape, element.dtype)
        return array, array.ctypes.data
    module = sys.modules[library]
    if library == "cupy":
        if element.bits == 8 and element.kind == "float":
            raise TypeError(f"CuPy has no arrays of type {element.dtype}")
        with module.cuda.Device(device), _cupy_stream(stream):
            memory = module.empty(shape, element.dtype)
        return memory, memory.data.ptr
    if stream is None or stream == current_stream(library, device):
        tensor = module.empty(shape, dtype=_torch_dtype(element), device=_torch_device(device))
        return tensor, tensor.data_ptr()
    cuda = module.cuda
    with cuda.stream(cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)):
        return empty(library, device, shape, element, None)


def current_stream(library: LibraryName, device: int) -> int:
    if library == "torch":
        # The public `current_stream` builds an object, and takes as long as the launch.
        return sys.modules["torch"]._C._cuda_getCurrentRawStream(device)  # type: ignore[no-any-return]
    return sys.modules["cupy"].cuda.get_current_stream(device).ptr  # type: ignore[no-any-return]


def stream_handle(stream: Any) -> int:
    """The ``cudaStream_t`` of a CuPy or PyTorch stream, one with ``__cuda_stream__``, or an integer."""
    if isinstance(stream, int) and not isinstance(stream, bool) and stream >= 0:
        return stream
    for name in ("cuda_stream", "ptr"):
        if isinstance(handle := getattr(stream, name, None), int):
            return handle
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"stream must be a CuPy or PyTorch stream, or a stream's handle, not {stream!r}")


def write_marker(library: LibraryName) -> Callable[[Any], None] | None:
    """What to call on an output, so that autograd notices if a tensor which it saved is overwritten."""
    return sys.modules["torch"].autograd.graph.increment_version if library == "torch" else None


@functools.cache
def _torch_device(device: int) -> Any:
    return sys.modules["torch"].device(*(("cpu",) if device == CPU else ("cuda", device)))


@functools.cache
def _torch_dtype(element: ElementType) -> Any:
    return getattr(sys.modules["torch"], element.dtype.name)


class _ForeignStream:
    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _cupy_stream(stream: int | None) -> Any:
    cuda = sys.modules["cupy"].cuda
    if stream is None or stream == cuda.get_current_stream().ptr:
        return contextlib.nullcontext()
    return cuda.Stream.from_external(_ForeignStream(stream))
