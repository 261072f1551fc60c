"""An H100 that compiles and runs nothing, and lists every byte of each launch that it is given."""

import ctypes
import functools
import re
import struct
from typing import NamedTuple
from unittest import mock

from cutlass_py.backends.arrays import libraries
from cutlass_py.backends.cuda import plan
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.runtime import compiler, driver, launch

NEW_ADDRESS = 7 << 44
"""Of every array that is allocated. The array itself is just its shape."""

_MAP = struct.Struct("=Q4Q3Q4I4I6I8x")


class Launched(NamedTuple):
    source: object
    dimensions: tuple[int, ...]
    """The grid, the block and the shared bytes."""
    attributes: bytes
    arguments: list[tuple[str, bytes]]
    """Each one's type in C++, and its value."""


class FakeGpu:
    """Stands in for the driver's library. Launches go to `launches`."""

    def __init__(self, monkeypatch, maps_take_patches=True):
        """Unless `maps_take_patches`, a tensor map keeps its address with the lowest bit set."""
        self.launches, self._sources, self._flag = [], [], not maps_take_patches
        for name, value in {
            "raw_api": lambda: self,
            "gpu": lambda device: H100,
            "context": lambda device: 1,
            "call": lambda name, *arguments: 1,
            "function_handle": functools.cache(self._handle),
            "_modules": {},
        }.items():
            monkeypatch.setattr(driver, name, value)
        monkeypatch.setattr(compiler, "cubin", lambda source: b"cubin")
        monkeypatch.setattr(compiler, "cubins", lambda sources: [b"cubin"] * len(sources))
        monkeypatch.setattr(launch, "_function", functools.cache(launch._function.__wrapped__))
        monkeypatch.setattr(plan, "stream_getter", lambda library: lambda device: 0)
        monkeypatch.setattr(libraries, "empty", lambda library, device, shape, *_: (shape, NEW_ADDRESS))
        monkeypatch.setattr(libraries, "allocator", libraries.allocator.__wrapped__)
        monkeypatch.setattr(libraries, "current_stream", mock.Mock(return_value=0))

    def _handle(self, source, entry, device):
        driver._module(source, device)
        self._sources.append(source)
        return len(self._sources)

    def cuCtxGetCurrent(self, context):
        context._obj.value = 1

    def cuOccupancyMaxActiveClusters(self, clusters, function, config):
        clusters._obj.value = 60
        return 0

    def cuTensorMapEncodeTiled(self, target, kind, rank, address, extents, strides, box, steps, *modes):
        assert rank == 4 and target.value % 64 == 0
        arrays = ("4Q", extents), ("3Q", strides), ("4I", box), ("4I", steps)
        numbers = [x for form, raw in arrays for x in struct.unpack_from(form, raw)]
        ctypes.memmove(target, _MAP.pack(address.value | self._flag, *numbers, kind, rank, *modes), _MAP.size)
        return 0

    def cuTensorMapReplaceAddress(self, target, address):
        ctypes.c_uint64.from_address(target.value).value = address.value | self._flag
        return 0

    def cuLaunchKernelEx(self, config, function, pointers, extra):
        source, config = self._sources[function.value - 1], config._obj
        # What the compiler would have asserted gives the arguments' sizes.
        names = re.search(r"void\((.*)\)>", source.checks)[1].split(", ")
        sizes = dict(re.findall(r"sizeof\((\S+)\) == (\d+)", source.checks))
        arguments = [
            (name, ctypes.string_at(pointer, int(sizes[name])))
            for name, pointer in zip(names, memoryview(pointers).cast("P"), strict=True)
        ]
        attributes = b"".join(map(bytes, config.attributes[: config.attribute_count]))
        self.launches.append(Launched(source, struct.unpack_from("7I", config), attributes, arguments))
        return 0
