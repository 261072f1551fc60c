"""Arrays of libraries that we know only by DLPack or the CUDA Array Interface, such as JAX's.

A producer learns nothing of our kernel, and may free or overwrite the memory once the call returns. So
a call on a GPU waits for its kernel. Scratch and results come from NumPy's or CuPy's pool.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import CPU, LibraryName, View, is_foreign, library_of, packed_strides
from ..core.elements import element_type
from .arrays import dlpack, libraries
from .cuda.runtime.install import import_cuda

_ADDRESS_SPACE = 1 << 57


class TracedError(TypeError):
    """An array is one of JAX's traced values, so only JAX can run the call."""


class Loan:
    """A call's arrays, with a `View` in place of each foreign one, ready on the stream that the call uses."""

    def __init__(self, arrays: Sequence[Any], names: Sequence[str], out: Any, stream: Any) -> None:
        """`arrays` are those with `names`, the left factor first, and `out` if it is given."""
        self._a, self._out = arrays[0], out
        self._given_stream = None if stream is None else libraries.stream_handle(stream)
        self._streams: dict[int, int] = {}
        named = [*zip(arrays, (*names, "out"), strict=False)]
        for array, name in named:
            if isinstance(array, getattr(sys.modules.get("jax.core"), "Tracer", ())):
                raise TracedError(f"{name} is a value that JAX is tracing, which only matmul takes")
        self.arrays = tuple(self._borrow(x, name) if is_foreign(x) else x for x, name in named)
        self.out = None if out is None else self.arrays[-1]

    def settle(self, result: Any) -> Any:
        """Wait for the call, and give what its caller expects: their `out`, or `result` in `a`'s library."""
        for device, stream in self._streams.items():
            _synchronize(device, stream)
        if self._out is not None:
            return self._out
        return _in_library_of(self._a, result) if is_foreign(self._a) else result

    def _borrow(self, array: Any, name: str) -> View:
        try:
            view = self._by_dlpack(array) if hasattr(array, "__dlpack__") else self._by_interface(array)
            # A producer that divides a negative stride as unsigned exports one near 2^62.
            steps = zip(view.shape, view.strides, strict=True)
            if any((n - 1) * abs(step) * view.element.size >= _ADDRESS_SPACE for n, step in steps):
                raise ValueError(f"its strides, {view.strides} elements, are impossible; pass a packed copy")
            return view
        except (BufferError, TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name}, a {type(array).__name__}, cannot be read in place: {error}") from error

    def _by_dlpack(self, array: Any) -> View:
        if not hasattr(array, "__dlpack_device__"):
            raise TypeError("it is on no device")
        kind, device = array.__dlpack_device__()
        if kind in (dlpack.HOST, dlpack.PINNED):
            device, stream = CPU, None
        elif kind in (dlpack.CUDA, dlpack.MANAGED):
            stream = self._stream(device)
        else:
            raise ValueError(
                f"it is on a device of DLPack type {kind}, but only the CPU and CUDA are supported"
            )
        address, shape, strides, element, writable, capsule = dlpack.export(array, stream)
        # JAX's arrays are immutable, whatever their capsules say.
        writable &= not isinstance(array, getattr(sys.modules.get("jax"), "Array", ()))
        strides = packed_strides(shape) if strides is None else strides
        library: LibraryName = "numpy" if device == CPU else "cupy"
        return View(address, shape, strides, element, device, writable, library, capsule)

    def _by_interface(self, array: Any) -> View:
        interface = array.__cuda_array_interface__
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        element, (address, is_read_only) = element_type(dtype), interface["data"]
        if interface.get("mask") is not None:
            raise TypeError("it has a mask, which would be ignored")
        steps = interface.get("strides") or [stride * element.size for stride in packed_strides(shape)]
        if not dtype.isnative or any(
            n > 1 and step % element.size for n, step in zip(shape, steps, strict=True)
        ):
            raise ValueError(f"its type is {dtype.str} and its strides are {tuple(steps)} bytes")
        if interface.get("stream") == 0:
            raise ValueError("its stream is 0, which the CUDA Array Interface forbids")

        cuda = import_cuda("cupy").cuda
        device = cuda.runtime.pointerGetAttributes(address).device if address else cuda.Device().id
        if device < 0:
            raise ValueError(f"its address, {address:#x}, is not in any GPU's memory")
        ours = self._stream(device)
        if (theirs := interface.get("stream")) not in (None, ours or 1):
            _synchronize(device, theirs)
        strides = tuple(step // element.size for step in steps)
        return View(address, shape, strides, element, device, not is_read_only, "cupy", array)

    def _stream(self, device: int) -> int:
        library: LibraryName = "torch" if library_of(self._a) == "torch" and self._a.is_cuda else "cupy"
        import_cuda(library)
        stream = (
            libraries.current_stream(library, device) if self._given_stream is None else self._given_stream
        )
        return self._streams.setdefault(device, stream)


def _synchronize(device: int, stream: int) -> None:
    from .cuda.runtime import driver

    with driver.on_device(device):
        driver.call("cuStreamSynchronize", stream)


def _in_library_of(model: Any, result: Any) -> Any:
    if not hasattr(model, "__array_namespace__"):
        return result
    namespace = model.__array_namespace__()
    if isinstance(result, np.ndarray):
        # NumPy cannot export ml_dtypes' types through DLPack.
        converted = namespace.asarray(result, device=model.device)
    else:
        with result.device:
            converted = namespace.from_dlpack(result)
    with contextlib.suppress(AttributeError):  # Not every library's types have sizes.
        if converted.dtype.itemsize != result.itemsize:
            raise TypeError(
                f"the result is {result.dtype}, which {namespace.__name__} made {converted.dtype}"
            )
    return converted
