"""A kernel with its arguments packed, so that a launch only patches addresses."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....core.elements import float32, float64
from ...cpu.arithmetic import convert
from ...expression import Epilogue
from ..common.arguments import EncodedTensorMap
from ..common.kernel import Kernel, Source, TensorMap
from . import driver

_CLUSTER_DIMENSION, _PROGRAMMATIC_STREAM_SERIALIZATION = 4, 6
_MAX_BLOCKS = (1 << 32) - 1  # The field's limit. The driver refuses what it cannot launch.
_TENSOR_MAP_BYTES = ctypes.sizeof(EncodedTensorMap)

# These pack a Python number directly; the other types go through NumPy.
_FORMATS = {float32: "f", float64: "d"}


class _Attribute(ctypes.Structure):
    """``CUlaunchAttribute``."""

    _fields_ = (("id", ctypes.c_int), ("padding", ctypes.c_int), ("value", ctypes.c_uint * 16))


class _Config(ctypes.Structure):
    """``CUlaunchConfig``."""

    _fields_ = (
        ("blocks", ctypes.c_uint),
        ("rest_of_grid", ctypes.c_uint * 2),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


@dataclass
class _Function:
    """What all the launches of a kernel share."""

    handle: ctypes.c_void_p
    config: _Config
    """With the most blocks that may be launched. It keeps the attributes alive for its copies."""
    maps_take_patches: bool = False
    """Whether the driver was seen to change the address of this kernel's tensor maps by their first word."""


class Launch:
    """It patches the kernel's arguments in place, so two threads must not use it at once."""

    def __init__(self, kernel: Kernel, epilogue: Epilogue, places: Mapping[str, int], device: int) -> None:
        """`places` says where each operand of `kernel`, by name, is among the addresses of a call."""
        self._kernel, self._epilogue, self._places = kernel, epilogue, places
        shape = kernel.threads, kernel.shared_bytes, kernel.cluster_size, bool(kernel.tensor_maps)
        self._function = function = _function(kernel.source, kernel.entry, device, kernel.persistent, shape)
        self._config, self._stream = _Config.from_buffer_copy(function.config), 0
        self._config.blocks = min(kernel.blocks, function.config.blocks)

        # Each address goes into a word of ``Params``.
        params = kernel.arguments[0]
        raw, fields = memoryview(params).cast("B"), type(params)
        words = raw.cast("Q")
        self._slots = [(words, getattr(fields, name).offset // 8, place) for name, place in places.items()]
        self._scalars = raw[fields.scalars.offset :]
        self._scalar_count = fields.scalars.size // epilogue.compute.size

        # Tensor maps must be aligned to 64 bytes, on the host too. Equal ones share their memory.
        self._map_memory = (ctypes.c_uint64 * (_TENSOR_MAP_BYTES // 8 * len(kernel.tensor_maps) + 8))()
        self._maps_to_encode: dict[TensorMap, int] = {}
        addresses = [*map(ctypes.addressof, kernel.arguments)]
        target = ctypes.addressof(self._map_memory) + 63 & ~63
        for spec in kernel.tensor_maps:
            addresses.append(self._maps_to_encode.setdefault(spec, target))
            target += _TENSOR_MAP_BYTES

        pointers = struct.pack("P" * len(addresses), *addresses)
        self._arguments = (ctypes.byref(self._config), function.handle, pointers, None)
        self._launch = driver.raw_api().cuLaunchKernelEx

    def set_scalars(self, scalars: Sequence[Any]) -> None:
        compute, used = self._epilogue.compute, scalars[: self._scalar_count]
        if compute in _FORMATS:
            packed = struct.pack(f"{len(used)}{_FORMATS[compute]}", *used)
        else:
            packed = b"".join(convert(value, compute, self._epilogue.rounding).tobytes() for value in used)
        self._scalars[: len(packed)] = packed

    def enqueue(self, addresses: Sequence[int], stream: int) -> None:
        """The device's context must be current."""
        if status := self.attempt(addresses, stream):
            driver.check(status, f"the launch of {self._kernel.entry}")

    def attempt(self, addresses: Sequence[int], stream: int) -> int:
        """`enqueue`, returning the driver's status."""
        for words, word, buffer in self._slots:
            words[word] = addresses[buffer]
        if self._maps_to_encode:
            self._encode_maps(addresses)
        if stream != self._stream:
            self._config.stream = self._stream = stream
        return self._launch(*self._arguments)  # type: ignore[no-any-return]

    @property
    def only_patches(self) -> bool:
        """Whether `attempt` asks nothing of the driver but the launch."""
        return not self._maps_to_encode

    def _encode_maps(self, addresses: Sequence[int]) -> None:
        """Encode the tensor maps. If each starts with its address, later calls only patch that word."""
        function, slots = self._function, []
        words, start = memoryview(self._map_memory).cast("B").cast("Q"), ctypes.addressof(self._map_memory)
        for spec, target in self._maps_to_encode.items():
            place, word = self._places[spec.operand], (target - start) // 8
            address = addresses[place]
            driver.encode_tensor_map(spec, target, address)
            if words[word] == address and (function.maps_take_patches or _takes_patches(target, address)):
                slots.append((words, word, place))
        if len(slots) == len(self._maps_to_encode):
            function.maps_take_patches = True
            self._slots += slots
            self._maps_to_encode.clear()


@functools.cache
def _function(
    source: Source, entry: str, device: int, is_persistent: bool, shape: tuple[int, int, int, bool]
) -> _Function:
    handle = driver.function_handle(source, entry, device)
    most = _resident_blocks(handle, device, *shape) if is_persistent else _MAX_BLOCKS
    return _Function(ctypes.c_void_p(handle), _config(device, most, *shape))


def _config(
    device: int, blocks: int, threads: int, shared_bytes: int, cluster_size: int, has_maps: bool
) -> _Config:
    attributes = []
    if cluster_size > 1 or has_maps:
        attributes.append(_Attribute(_CLUSTER_DIMENSION, 0, (cluster_size, 1, 1)))
    if driver.gpu(device).capability >= 90:
        # The kernel starts while the one before it ends; see `follow_previous_kernel`.
        attributes.append(_Attribute(_PROGRAMMATIC_STREAM_SERIALIZATION, 0, (1,)))
    listed = (_Attribute * len(attributes))(*attributes)
    return _Config(blocks, (1, 1), (threads, 1, 1), shared_bytes, None, listed, len(listed))


def _resident_blocks(
    function: int, device: int, threads: int, shared_bytes: int, cluster_size: int, has_maps: bool
) -> int:
    processors = driver.gpu(device).processors
    with driver.on_device(device):
        if cluster_size == 1:
            each = driver.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, threads, shared_bytes)
            return int(each) * processors
        config = _config(device, cluster_size * processors, threads, shared_bytes, cluster_size, has_maps)
        clusters, query = ctypes.c_int(), driver.raw_api().cuOccupancyMaxActiveClusters
        driver.check(
            query(ctypes.byref(clusters), ctypes.c_void_p(function), ctypes.byref(config)), query.__name__
        )
        return clusters.value * cluster_size


def _takes_patches(tensor_map: int, address: int) -> bool:
    """Whether the driver, to give the map another address, only writes that over its first word."""
    before = ctypes.string_at(tensor_map, _TENSOR_MAP_BYTES)
    other = address ^ 0x0FFF_FFFF_FFF0
    replace = driver.raw_api().cuTensorMapReplaceAddress
    failed = replace(ctypes.c_void_p(tensor_map), ctypes.c_void_p(other))
    after = ctypes.string_at(tensor_map, _TENSOR_MAP_BYTES)
    ctypes.memmove(tensor_map, before, _TENSOR_MAP_BYTES)
    return not failed and [before, after] == [x.to_bytes(8, "little") + before[8:] for x in (address, other)]
