"""The CUDA driver: devices, contexts and loaded kernels. Nothing touches it until a GPU array appears."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..common.gpu import Gpu
from ..common.kernel import Source, TensorMap
from . import compiler
from .install import import_cuda

_OUT_OF_MEMORY = 2

# With CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM set, the bindings take stream 0 for the thread's own. To
# CuPy, PyTorch and `raw_api` it is the legacy stream, so `call` names that outright.
_LEGACY_STREAM = 1
_STREAM_POSITIONS = {
    "cuStreamSynchronize": 0,
    "cuStreamIsCapturing": 0,
    "cuEventRecord": 1,
    "cuMemcpyHtoDAsync": 3,
    "cuMemcpyDtoHAsync": 3,
    "cuMemcpyDtoDAsync": 3,
    "cuLaunchKernel": 8,
}

# A tensor map's enumerations, by bytes. Its types are the unsigned integers.
_MAP_TYPES, _SWIZZLES, _PROMOTIONS = {1: 0, 2: 1, 4: 2, 8: 4}, {32: 1, 64: 2, 128: 3}, {128: 2, 256: 3}
_MAX_RANK = 5
_WORDS, _HALF_WORDS = ([struct.Struct(f"{count}{x}") for count in range(_MAX_RANK + 1)] for x in "QI")
_UNIT_STEPS = _HALF_WORDS[_MAX_RANK].pack(*[1] * _MAX_RANK)

# Never unloaded, since a CUDA graph may hold their kernels.
_modules: dict[tuple[Source, int], Any] = {}


@functools.cache
def api() -> Any:
    """``cuda.bindings.driver``, initialised."""
    bindings = import_cuda("cuda.bindings.driver")
    check(bindings.cuInit(0)[0], "cuInit")
    return bindings


@functools.cache
def raw_api() -> ctypes.CDLL:
    """The same library through ctypes, whose calls with ready-made arguments cost far less."""
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def check(status: int, name: str) -> None:
    if status:
        reason = import_cuda("cuda.bindings.driver").CUresult(status).name
        raise (MemoryError if status == _OUT_OF_MEMORY else RuntimeError)(f"{name} failed with {reason}")


def call(name: str, *arguments: Any) -> Any:
    """Call the driver, raise if it fails, and return its first result."""
    if (i := _STREAM_POSITIONS.get(name)) is not None and arguments[i] == 0:
        arguments = (*arguments[:i], _LEGACY_STREAM, *arguments[i + 1 :])
    status, *results = getattr(api(), name)(*arguments)
    check(status, name)
    return results[0] if results else None


@functools.cache
def gpu(device: int) -> Gpu:
    handle = call("cuDeviceGet", device)

    def attribute(name: str) -> int:
        return int(
            call(
                "cuDeviceGetAttribute",
                getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"),
                handle,
            )
        )

    # Memory moves data on both clock edges, and kernels reach nine tenths of that.
    peak = 2 * attribute("MEMORY_CLOCK_RATE") / 1000 * attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8
    return Gpu(
        call("cuDeviceGetName", 256, handle).split(b"\0")[0].decode(),
        10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        attribute("MULTIPROCESSOR_COUNT"),
        attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        attribute("L2_CACHE_SIZE"),
        round(0.9 * peak, -5) or 1e5,
    )


@functools.cache
def context(device: int) -> int:
    """The device's primary context, which CuPy and PyTorch use too."""
    return int(call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", device)))


def is_current(device: int) -> bool:
    current = ctypes.c_void_p()
    raw_api().cuCtxGetCurrent(ctypes.byref(current))
    return current.value == context(device)


@contextlib.contextmanager
def on_device(device: int) -> Iterator[None]:
    call("cuCtxPushCurrent", context(device))
    try:
        yield
    finally:
        call("cuCtxPopCurrent")


def _module(source: Source, device: int, cubin: bytes | None = None) -> Any:
    if not is_loaded(source, device):
        with on_device(device):
            _modules[source, device] = call("cuModuleLoadData", cubin or compiler.cubin(source))
    return _modules[source, device]


def is_loaded(source: Source, device: int) -> bool:
    return (source, device) in _modules


def load_all(sources: Sequence[Source], device: int) -> None:
    """Compile and load several kernels at once."""
    if len(missing := {source for source in sources if not is_loaded(source, device)}) > 1:
        for source, cubin in zip(missing, compiler.cubins(missing), strict=True):
            _module(source, device, cubin)


@functools.cache
def function_handle(source: Source, entry: str, device: int) -> int:
    """Of a kernel that is loaded, and may take all of a block's shared memory."""
    module, attributes = _module(source, device), api().CUfunction_attribute
    with on_device(device):
        handle = call("cuModuleGetFunction", module, entry.encode())
        static = call("cuFuncGetAttribute", attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
        most = gpu(device).shared_bytes - static
        call("cuFuncSetAttribute", handle, attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most)
    return int(handle)


class Function:
    """A kernel, compiled or read from the cache, and loaded on a device."""

    def __init__(self, source: Source, entry: str, device: int, shared_bytes: int = 0) -> None:
        self.device, self.shared_bytes = device, shared_bytes
        self.handle = function_handle(source, entry, device)

    def launch(self, blocks: int, threads: int, arguments: Sequence[bytes], stream: int) -> None:
        """A plain launch, for kernels outside the families."""
        buffers = [ctypes.create_string_buffer(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        with on_device(self.device):
            shape = blocks, 1, 1, threads, 1, 1
            call(
                "cuLaunchKernel",
                self.handle,
                *shape,
                self.shared_bytes,
                stream,
                ctypes.addressof(pointers),
                0,
            )


def encode_tensor_map(tensor_map: TensorMap, target: int, address: int) -> None:
    """Write the 128 bytes of a ``CUtensorMap`` at `target`. Its swizzle is as wide as its box, if one is."""
    _, size, extents, strides, box, fetch_bytes = tensor_map
    rank, no_interleave, fill_with_zeros = len(extents), 0, 0
    # Bytes serve for arrays, and are far quicker to make than those of ctypes.
    status = raw_api().cuTensorMapEncodeTiled(
        ctypes.c_void_p(target),
        _MAP_TYPES[size],
        rank,
        ctypes.c_void_p(address),
        _WORDS[rank].pack(*extents),
        _WORDS[rank - 1].pack(*strides),
        _HALF_WORDS[rank].pack(*box),
        _UNIT_STEPS,
        no_interleave,
        _SWIZZLES.get(box[0] * size, 0),
        _PROMOTIONS[fetch_bytes],
        fill_with_zeros,
    )
    if status:
        check(status, f"cuTensorMapEncodeTiled for {tensor_map}")
