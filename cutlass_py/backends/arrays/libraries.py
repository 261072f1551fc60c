"""Allocation and streams, by way of the library that owns the caller's arrays."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import CPU, LibraryName, view
from ...core.elements import ElementType
from . import torch_internals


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
        return allocator(library, device, shape, element)()
    with module.cuda.stream(torch_stream(stream, device)):
        return empty(library, device, shape, element, None)


@functools.lru_cache(maxsize=256)
def allocator(
    library: LibraryName, device: int, shape: tuple[int, ...], element: ElementType
) -> Callable[[], tuple[Any, int]]:
    """`empty` on the current stream, for repeated calls."""
    if library != "torch":
        return functools.partial(empty, library, device, shape, element, None)
    new, dtype, place = sys.modules["torch"].empty, torch_dtype(element), _torch_device(device)
    sizes = shape or ((),)  # PyTorch parses loose sizes much faster than a tuple.

    def allocate() -> tuple[Any, int]:
        tensor = new(*sizes, dtype=dtype, device=place)
        return tensor, tensor.data_ptr()

    return allocate


def current_stream(library: LibraryName, device: int) -> int:
    return stream_getter(library)(device)


@functools.cache
def stream_getter(library: LibraryName) -> Callable[[int], int]:
    """The function from a device to the handle of its current stream."""
    if library == "torch":
        return torch_internals.stream_getter(sys.modules["torch"])
    current = sys.modules["cupy"].cuda.get_current_stream
    return lambda device: current(device).ptr


def torch_stream(stream: Any, device: int) -> Any:
    cuda = sys.modules["torch"].cuda
    if isinstance(stream, cuda.Stream):
        return stream
    handle = stream_handle(stream)
    return cuda.ExternalStream(handle, device) if handle else cuda.default_stream(device)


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


def write_marker(library: LibraryName) -> Callable[[tuple[Any]], None] | None:
    """What to call on ``(output,)``, so that autograd notices if a tensor which it saved is overwritten."""
    return torch_internals.version_raiser(sys.modules["torch"]) if library == "torch" else None


def check_unwatched(tensor: Any, name: str) -> None:
    """For a call that PyTorch cannot be shown. Raises if a tracer or forward-mode autograd would miss it."""
    torch = sys.modules["torch"]
    if torch_internals.is_recorded(torch):
        raise ValueError(
            f"{name} is a tensor, and PyTorch is tracing a graph that would lack this call; "
            f"use matmul or a plan, on tensors alone"
        )
    if torch_internals.may_have_tangents(torch):
        view(tensor, name)


@functools.cache
def _torch_device(device: int) -> Any:
    return sys.modules["torch"].device(*(("cpu",) if device == CPU else ("cuda", device)))


@functools.cache
def torch_dtype(element: ElementType) -> Any:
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
