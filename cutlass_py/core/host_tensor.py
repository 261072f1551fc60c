"""A tensor that owns its memory, once on the host and once on the device."""

from __future__ import annotations

import copy
import functools
import importlib
from types import ModuleType
from typing import Any, ClassVar, overload

import numpy as np

from .arrays import device_name, mark_written
from .coord import Coord, CoordLike
from .elements import element_type
from .integers import ceil_div
from .overloads import integer
from .pointer import Pointer, _download, _upload, as_pointer
from .template import Object, TypeValue
from .tensor_ref import TensorRef
from .tensor_view import TensorView


class OwnedTensor(Object):
    _type: ClassVar[HostTensor]
    _host: Pointer | None
    _device: Pointer | None

    @overload
    def __init__(self, *, xp: Any = None) -> None: ...
    @overload
    def __init__(self, extent: CoordLike, device_backed: bool = True, *, xp: Any = None) -> None: ...
    @overload
    def __init__(
        self, extent: CoordLike, layout: Any, device_backed: bool = True, *, xp: Any = None
    ) -> None: ...
    def __init__(self, *args: Any, xp: Any = None, **kwargs: Any) -> None:
        """Zeros of size `extent`, packed unless a `layout` is given, or with no arguments an empty tensor.

        `xp` is the library of the device's copy, ``cupy`` or ``numpy``. By default it is CuPy if that is
        installed and finds a GPU, and otherwise NumPy, so that operators run on the CPU.
        """
        if xp is not None and getattr(xp, "__name__", None) not in ("cupy", "numpy"):
            raise TypeError(f"xp must be the module cupy or numpy, not {xp!r}")
        self._library: str | None = xp and xp.__name__
        self.reset(*args, **kwargs)

    @overload
    def reset(self) -> None: ...
    @overload
    def reset(self, extent: CoordLike, device_backed: bool = True) -> None: ...
    @overload
    def reset(self, extent: CoordLike, layout: Any, device_backed: bool = True) -> None: ...
    def reset(self, extent: Any = None, layout: Any = None, device_backed: bool = True) -> None:  # type: ignore[misc]
        """Take new memory, full of zeros, for `extent` in `layout`. With no arguments, give the memory up."""
        is_backed = self._reshape(
            self._type.TensorCoord() if extent is None else extent, layout, device_backed
        )
        self.reserve(self.capacity(), is_backed)

    def reserve(self, count: int, device_backed: bool = True) -> None:
        """Take new memory for `count` elements, and keep the extent and the layout."""
        if integer(count, "count") < 0:
            raise ValueError(f"count must not be negative, but is {count}")
        self._host = self._device = None
        if count:
            self._host = self._allocate(np, count)
        if count and device_backed:
            self._device = self._allocate(importlib.import_module(self._library or _usual_library()), count)

    @overload
    def resize(self, extent: CoordLike, device_backed: bool = True) -> None: ...
    @overload
    def resize(self, extent: CoordLike, layout: Any, device_backed: bool = True) -> None: ...
    def resize(self, extent: CoordLike, layout: Any = None, device_backed: bool = True) -> None:  # type: ignore[misc]
        """As `reset`, but keep the memory and its contents if there is enough."""
        is_backed = self._reshape(extent, layout, device_backed)
        if self.capacity() > self.size():
            self.reserve(self.capacity(), is_backed)

    def size(self) -> int:
        """Elements that its memory holds."""
        return self._host._count if self._host else 0

    def capacity(self) -> int:
        """Elements that its extent spans in its layout, gaps included."""
        return int(self._layout.capacity(self._extent))

    def host_data(self, idx: int | None = None) -> Any:
        """The pointer to the host's copy, or the value `idx` elements after it. Its ``array`` is NumPy's."""
        return self._host if idx is None else self.host_ref().data(idx)

    def host_data_ptr_offset(self, ptr_element_offset: int) -> Pointer | None:
        """The pointer that many elements into the host's copy."""
        return self._host and self._host + ptr_element_offset

    def device_data(self) -> Pointer | None:
        """The pointer to the device's copy, or None if there is none."""
        return self._device

    def device_data_ptr_offset(self, ptr_element_offset: int) -> Pointer | None:
        """The pointer that many elements into the device's copy."""
        return self._device and self._device + ptr_element_offset

    def host_ref(self, ptr_element_offset: int = 0) -> TensorRef:
        """A reference to the host's copy, from that many elements in."""
        return self._type.TensorRef(self.host_data_ptr_offset(ptr_element_offset), self._layout)

    def device_ref(self, ptr_element_offset: int = 0) -> TensorRef:
        """A reference to the device's copy, as an operator takes it."""
        return self._type.TensorRef(self.device_data_ptr_offset(ptr_element_offset), self._layout)

    def host_view(self, ptr_element_offset: int = 0) -> TensorView:
        """`host_ref` with the extent, as the functions of `reference.host` take it."""
        return TensorView(self.host_ref(ptr_element_offset), self._extent)

    def device_view(self, ptr_element_offset: int = 0) -> TensorView:
        """`device_ref` with the extent."""
        return TensorView(self.device_ref(ptr_element_offset), self._extent)

    def device_backed(self) -> bool:
        """Whether the device has a copy."""
        return self._device is not None

    def layout(self) -> Any:
        """The layout object itself, so that changing it changes this tensor."""
        return self._layout

    def stride(self, dim: int | None = None) -> Any:
        """The layout's strides in elements, or number `dim` of them."""
        return self._layout.stride() if dim is None else self._layout.stride()[dim]

    def offset(self, coord: CoordLike) -> int:
        """Elements from the first to `coord`."""
        return int(self._layout(coord))

    def at(self, coord: CoordLike) -> Any:
        """The value at `coord` in the host's copy. Write it with ``tensor.host_ref()[coord] = x``."""
        return self.host_ref().at(coord)

    def extent(self) -> Coord:
        """Elements along each axis."""
        return self._extent

    def sync_host(self) -> None:
        """Copy the device's elements to the host, after the work on CuPy's current stream."""
        if self._device:
            self._copy(self._host, self._device, self.size())

    def sync_device(self) -> None:
        """Copy the host's elements to the device."""
        if self._device:
            self._copy(self._device, self._host, self.size())

    def copy_in_device_to_host(self, ptr_device: Any, count: int = -1) -> None:
        """Fill the host's copy from `ptr_device`: the first `count` elements, or all if that is negative."""
        self._copy(self._host, ptr_device, self._limited(count))

    def copy_in_device_to_device(self, ptr_device: Any, count: int = -1) -> None:
        """Fill the device's copy from `ptr_device`."""
        self._copy(self._device, ptr_device, self._limited(count))

    def copy_in_host_to_device(self, ptr_host: Any, count: int = -1) -> None:
        """Fill the device's copy from `ptr_host`."""
        self._copy(self._device, ptr_host, self._limited(count))

    def copy_in_host_to_host(self, ptr_host: Any, count: int = -1) -> None:
        """Fill the host's copy from `ptr_host`."""
        self._copy(self._host, ptr_host, self._limited(count))

    def copy_out_device_to_host(self, ptr_host: Any, count: int = -1) -> None:
        """Write the device's copy to `ptr_host`: the first `count` elements, or all if that is negative."""
        self._copy(ptr_host, self._device, self._limited(count))

    def copy_out_device_to_device(self, ptr_device: Any, count: int = -1) -> None:
        """Write the device's copy to `ptr_device`."""
        self._copy(ptr_device, self._device, self._limited(count))

    def copy_out_host_to_device(self, ptr_device: Any, count: int = -1) -> None:
        """Write the host's copy to `ptr_device`."""
        self._copy(ptr_device, self._host, self._limited(count))

    def copy_out_host_to_host(self, ptr_host: Any, count: int = -1) -> None:
        """Write the host's copy to `ptr_host`."""
        self._copy(ptr_host, self._host, self._limited(count))

    def __copy__(self) -> OwnedTensor:
        return copy.deepcopy(self)  # As in C++, a copy has memory of its own.

    def __repr__(self) -> str:
        where = f" and on {device_name(self._device._memory.device)}" if self._device else ""
        return f"<{self._type} of extent {tuple(self._extent)}, on the host{where}>"

    def _reshape(self, extent: CoordLike, layout: Any, is_backed: bool) -> bool:
        """Set the extent and the layout, in whose place there may be `is_backed`, and return that flag."""
        if isinstance(layout, bool):
            layout, is_backed = None, layout
        kind, sizes = self._type.Layout, self._type.TensorCoord(extent)
        if layout is not None and not isinstance(layout, kind):
            raise TypeError(f"layout must be a {kind}, not {layout!r}")
        if min(sizes) < 0:
            raise ValueError(f"extent must not be negative, but is {tuple(sizes)}")
        self._extent: Coord = sizes
        self._layout = kind.packed(sizes) if layout is None else copy.copy(layout)
        return is_backed

    def _allocate(self, xp: ModuleType, count: int) -> Pointer:
        element = self._type.Element
        is_bytes = element.bits < 8 or (xp is not np and (element.kind, element.bits) == ("float", 8))
        items = ceil_div(count, self._type.kElementsPerStoredItem)
        return Pointer(xp.zeros(items, np.uint8 if is_bytes else element.dtype), element=element)

    def _limited(self, count: int) -> int:
        return self.capacity() if integer(count, "count") < 0 else min(count, self.capacity())

    def _copy(self, target: Any, source: Any, count: int) -> None:
        element = self._type.Element
        to, origin = as_pointer(target, element, "the target"), as_pointer(source, element, "the source")
        if not count:
            return
        if to is None or origin is None:
            raise ValueError("a pointer is null, or this tensor has no copy on the device")
        if not to._writable:
            raise ValueError(f"{to} is read-only")
        cells, raw = _bytes_of(to, count), _download(_bytes_of(origin, count)).copy()
        if spare := -count * element.bits % 8:  # The rest of the last byte is not to change.
            kept = 0xFF & 0xFF << 8 - spare
            raw[-1] = int(raw[-1]) & ~kept | int(_download(cells[-1:])[0]) & kept
        mark_written(to._memory)
        _upload(cells, raw)


class HostTensor(TypeValue[OwnedTensor]):
    """A tensor with one copy on the host and one on the device, which agree only when they are synchronized.

    ``HostTensor(half_t, RowMajor)`` is the type, and calling that with an extent allocates both copies.
    """

    _object = OwnedTensor

    def __init__(self, Element: Any, Layout: Any) -> None:
        view = TensorView.of(element_type(Element), Layout)
        self._arguments = view.Element, Layout
        self.Element = view.Element
        """The type of an element."""
        self.Layout = Layout
        """The class that maps a coordinate to an offset."""
        self.kRank = view.kRank
        """Components in a coordinate."""
        self.Index = view.Index
        """The type of a stride, and of a coordinate's components."""
        self.LongIndex = view.LongIndex
        """The type of an offset."""
        self.TensorCoord = view.TensorCoord
        """The layout's coordinate class."""
        self.Stride = view.Stride
        """The type that holds the layout's strides."""
        self.TensorRef = view.TensorRef
        """The type of a reference to either copy."""
        self.ConstTensorRef = view.ConstTensorRef
        """That type, refusing writes."""
        self.TensorView = view
        """The type of a view of either copy."""
        self.ConstTensorView = view.ConstTensorView
        """That type, refusing writes."""
        self.Reference = view.Reference
        """What `at` returns: a value, since Python has no references."""
        self.ConstReference = view.Reference
        """The same as `Reference`."""
        self.kElementsPerStoredItem = max(1, 8 // view.Element.bits)
        """Elements that share a byte, or 1."""


def _bytes_of(pointer: Pointer, count: int) -> Any:
    if not 0 <= pointer.offset <= pointer._count - count:
        raise IndexError(f"{count} elements from {pointer} do not lie within its array")
    first, bit = divmod(pointer.offset * pointer.element.bits, 8)
    if bit:
        raise ValueError(f"a copy must start on a whole byte, which {pointer} does not")
    return pointer._bytes()[first : first + ceil_div(count * pointer.element.bits, 8)]


@functools.cache
def _usual_library() -> str:
    try:
        return "cupy" if importlib.import_module("cupy").cuda.runtime.getDeviceCount() else "numpy"
    except (ImportError, RuntimeError):  # CuPy raises the latter where there is no driver, or no GPU.
        return "numpy"
