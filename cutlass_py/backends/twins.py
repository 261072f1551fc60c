"""What the device-side classes share: checks on their arrays, and the launch of their CUDA twins."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.arrays import CPU, View, device_name, mark_written, packed_strides, view
from ..core.cpp import cpp
from ..core.elements import ElementType, float32, tfloat32_t, uint8_t
from ..core.pointer import Pointer
from ..core.template import Object
from .arrays import libraries
from .cuda.common.gpu import Gpu
from .cuda.common.kernel import Source

Values = np.ndarray[Any, Any]


def registers(array: Any, name: str, element: ElementType, shape: Sequence[int] | None, writes: bool) -> View:
    """The argument `name`, which stands for registers: of `shape`, or else of one thread or many."""
    memory = view(array, name)
    if memory.element is not (float32 if element is tfloat32_t else element):
        raise TypeError(f"{name} must hold {element}, not {memory.element}")
    if memory.shape != tuple(shape) if shape else len(memory.shape) not in (1, 2):
        wanted = tuple(shape) if shape else "(scalars,) or (threads, scalars)"
        raise ValueError(f"{name} must have the shape {wanted}, not {memory.shape}")
    if writes and not memory.writable:
        raise ValueError(f"{name} is read-only")
    packed = packed_strides(memory.shape)
    is_packed = all(n == 1 or a == b for n, a, b in zip(memory.shape, memory.strides, packed, strict=True))
    if memory.device != CPU and not is_packed:
        raise ValueError(f"on a GPU, {name} must be contiguous, but has the strides {tuple(memory.strides)}")
    if writes:
        mark_written(memory)
    return memory


def values(memory: View) -> Values:
    """An array on the CPU, as NumPy's."""
    return np.asarray(memory.array.detach() if memory.library == "torch" else memory.array)


def elements(pointer: Pointer) -> Values:
    """The whole array on the CPU that `pointer` points into, in memory order."""
    return np.asarray(pointer._bytes().view(pointer.element.dtype))


def reach(pointer: Pointer | None, offsets: Values, name: str, writes: bool) -> Pointer:
    """`pointer`, once it is known that the elements at `offsets` from it exist."""
    if pointer is None:
        raise ValueError(f"{name} is null")
    if writes and not pointer._writable:
        raise ValueError(f"{name} is read-only")
    for offset in (offsets.min(), offsets.max()) if offsets.size else ():
        if not 0 <= pointer.offset + offset < pointer._count:
            raise IndexError(
                f"the threads would reach element {pointer.offset + offset} of {name}, "
                f"which has {pointer._count} {pointer.element}"
            )
    if writes:
        mark_written(pointer._memory)
    return pointer


def gpu_memory(caller: Object | None, **arrays: View | Pointer) -> View | None:
    """One of `arrays` if they are all on a GPU, or None if they are all on the CPU."""
    views = {name: each._memory if isinstance(each, Pointer) else each for name, each in arrays.items()}
    if len({memory.device for memory in views.values()}) > 1:
        places = ", ".join(f"{name} is on {device_name(memory.device)}" for name, memory in views.items())
        raise ValueError(f"the arrays must be on one device, but {places}")
    memory = next(iter(views.values()))
    if memory.device == CPU:
        return None
    if caller is not None and caller._is_subclassed:
        raise TypeError(
            f"{type(caller).__name__} is a Python subclass, so it takes NumPy arrays and not GPU arrays: "
            "those run the CUDA struct, which would ignore what it overrides"
        )
    return memory


def launch(
    memory: View,
    twin: str,
    types: Sequence[Any],
    arguments: Sequence[int | float | Values],
    *,
    blocks: int = 1,
    threads: int = 1,
    shared_bytes: int = 0,
) -> None:
    """`run` the struct ``twin<types...>`` of ``kernels/twins.cu``."""
    run(
        memory,
        lambda gpu: source(twin, types, threads, gpu.architecture),
        arguments,
        blocks=blocks,
        threads=threads,
        shared_bytes=shared_bytes,
    )


def run(
    memory: View,
    source_for: Callable[[Gpu], Source],
    arguments: Sequence[int | float | Values],
    *,
    blocks: int,
    threads: int,
    shared_bytes: int = 0,
) -> None:
    """Launch a source's ``run_twin``, on the GPU and the current stream of `memory`.

    Each argument takes eight bytes. A NumPy array is copied to the GPU and back, which waits for the kernel.
    """
    from .cuda.runtime import driver

    device, library = memory.device, memory.library
    gpu = driver.gpu(device)
    if shared_bytes > gpu.shared_bytes:
        raise ValueError(
            f"the tile takes {shared_bytes} bytes of shared memory, but {gpu.name} has {gpu.shared_bytes}"
        )
    function = driver.Function(source_for(gpu), "run_twin", device, shared_bytes)
    stream = libraries.current_stream(library, device)

    words, copies = [], []
    with driver.on_device(device):
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                scratch, address = libraries.empty(library, device, (argument.nbytes,), uint8_t, None)
                driver.call("cuMemcpyHtoDAsync", address, argument.ctypes.data, argument.nbytes, stream)
                copies.append((argument, address, scratch))
                argument = address
            words.append(struct.pack("d" if isinstance(argument, float) else "q", argument))
        if blocks:
            function.launch(blocks, threads, [b"".join(words)], stream)
        for array, address, _ in copies:
            driver.call("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, stream)
            driver.call("cuStreamSynchronize", stream)


def source(twin: str, types: Sequence[Any], threads: int, architecture: str) -> Source:
    spelt = f"{twin}<{', '.join(map(cpp, types))}>"
    # The toolkit's headers double the compile time, and only WMMA and the 16-bit types need them.
    needs_toolkit = "Wmma" in spelt or "__" in spelt
    header = f"#define TWIN {spelt}\n#define THREADS {threads}\n#define NEEDS_TOOLKIT {int(needs_toolkit)}\n"
    return Source("twins.cu", header, architecture, cuda_headers=needs_toolkit)
