"""Pointers that know the ends of their array."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from .arrays import CPU, Values, View, device_name, mark_written, view
from .elements import ElementType, element_type, float32, float_e4m3_t, float_e5m2_t, tfloat32_t, uint8_t
from .overloads import Integers, integer, integers


class Pointer:
    """A C++ ``T *``: a position in a NumPy, CuPy or PyTorch array, which it keeps alive.

    The array must be dense. Whatever its shape, it is read in memory order and never copied. A pointer
    may move past either end, but an access there raises ``IndexError``. Wherever a pointer is
    expected, a bare array stands for its first element, and ``None`` for null.

    Adding an integer array gives a pointer for each thread, whose `offset` is an array.

    Args:
        array: The memory. A read-only array gives a pointer to const.
        offset: Elements from its start.
        element: What it points to, if not the array's own type: ``tfloat32_t`` in a ``float32``
            array; an fp8 type in ``uint8``, since CuPy has none; or a sub-byte type, which packs into
            ``uint8`` from the low bits up.
    """

    __slots__ = ("_const", "_element", "_memory", "_offset")

    def __init__(self, array: Any, offset: int = 0, *, element: Any = None) -> None:
        wanted = None if element is None else element_type(element)
        is_bytes = wanted in (float_e4m3_t, float_e5m2_t) and view(array, "array").element is uint8_t
        self._point(array, integer(offset, "offset"), None if is_bytes else wanted, "array")
        self._element: ElementType = wanted or self._element

    def _point(self, array: Any, offset: int, element: ElementType | None, name: str) -> Pointer:
        memory = view(array, name)
        _check_storage(memory.element, element or memory.element, name)
        if not _is_dense(memory):
            raise ValueError(
                f"{name} must be dense, but has shape {memory.shape} and strides {tuple(memory.strides)}; "
                "point into the array that it is a view of, and give the strides in the layout"
            )
        self._memory: View = memory
        self._element = element or memory.element
        self._offset: Integers = offset
        self._const: bool = False
        return self

    @property
    def array(self) -> Any:
        """The array that it points into."""
        return self._memory.array

    @property
    def element(self) -> ElementType:
        """The type that it points to."""
        return self._element

    @property
    def offset(self) -> Integers:
        """Elements from the start of the array."""
        return self._offset

    @property
    def address(self) -> int:
        """The address of the byte that holds the element."""
        return self._bit // 8

    def __add__(self, count: Integers) -> Pointer:
        """The pointer `count` elements further on."""
        return self._with(self._offset + integers(count, "a pointer's offset"), self._element, self._const)

    __radd__ = __add__

    def __sub__(self, other: Pointer | int) -> Any:
        """The pointer `other` elements back, or the distance in elements from the pointer `other`."""
        if not isinstance(other, Pointer):
            return self + -integers(other, "a pointer's offset")
        if (self._element, self._memory.device) != (other._element, other._memory.device):
            raise TypeError(f"{self} and {other} differ in type or device, so they have no distance")
        bits = 8 * (self._memory.address - other._memory.address)
        return self._offset - other._offset + bits // self._element.bits

    def __getitem__(self, index: Integers) -> Any:
        """The value `index` elements further on. Reading from a GPU waits for it."""
        if np.ndim(self._offset) or np.ndim(index):
            return self._read(self._each(index))
        cell, shift = self._cell(index)
        raw, element = _download(cell), self._element
        if element.bits >= 8:
            return raw.view(element.dtype)[0]
        value = int(raw[0]) >> shift & (1 << element.bits) - 1
        is_negative = element.kind == "int" and value >> element.bits - 1
        return element(value - (1 << element.bits) if is_negative else value)

    def __setitem__(self, index: Integers, value: Any) -> None:
        """Write the element `index` further on."""
        if not self._writable:
            raise ValueError(f"{self} is read-only")
        if np.ndim(self._offset) or np.ndim(index):
            positions = self._each(index)
            return self._write(
                positions, np.broadcast_to(np.array(value, self._element.dtype), positions.shape)
            )
        cell, shift = self._cell(index)
        raw = np.array([value], self._element.dtype).view(np.uint8)
        if self._element.bits < 8:
            mask = (1 << self._element.bits) - 1 << shift
            raw[0] = int(_download(cell)[0]) & ~mask | int(raw[0]) << shift & mask
        mark_written(self._memory)
        _upload(cell, raw)

    __iter__ = None  # Python would otherwise iterate by `__getitem__`, and a pointer has no length.
    __array_ufunc__ = None  # So that `numpy_integer + pointer` reaches `__radd__`.

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Pointer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __copy__(self) -> Pointer:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Store the array and not its address, since the restored array lies elsewhere.
        return _restore, (self.array, self._offset, self._element, self._const)

    def __repr__(self) -> str:
        memory = f"{self._count} {self._element} on {device_name(self._memory.device)}"
        return f"Pointer(<{memory}>, offset={self._offset})"

    @property
    def _count(self) -> int:
        """Elements in the whole array."""
        return math.prod(self._memory.shape) * self._memory.element.bits // self._element.bits

    @property
    def _writable(self) -> bool:
        return self._memory.writable and not self._const

    @property
    def _bit(self) -> int:
        if type(self._offset) is not int:
            raise TypeError("this is a pointer for each thread, but a single pointer is needed")
        return 8 * self._memory.address + self._offset * self._element.bits

    @property
    def _key(self) -> tuple[Any, ...]:
        bits = 8 * self._memory.address + self._offset * self._element.bits
        return self._memory.device, bits if type(bits) is int else tuple(bits.flat), self._element

    def _with(self, offset: Integers, element: ElementType, const: bool) -> Pointer:
        if type(offset) is not int:
            offset.flags.writeable = False  # Pointers are values, so copies may share it.
        other = object.__new__(Pointer)
        other._memory, other._offset, other._element, other._const = self._memory, offset, element, const
        return other

    def _bytes(self) -> Any:
        """The whole array as a flat view of bytes; NumPy's, unless it is on a GPU."""
        memory = self._memory
        if memory.library == "torch":
            flat = memory.array.detach().as_strided([math.prod(memory.shape)], [1])
            raw = flat.view(sys.modules["torch"].uint8)
            return raw.numpy() if memory.device == CPU else raw
        order = sorted(range(len(memory.shape)), key=lambda axis: -memory.strides[axis])
        array = np.asarray(memory.array) if memory.library == "numpy" else memory.array
        return array.transpose(order).reshape(-1).view(np.uint8)

    def _on_host(self, count: int) -> Values:
        """The next `count` whole-byte elements, which must exist. Reading from a GPU waits for it."""
        size = self._element.size
        raw = self._bytes()[self._offset * size : (self._offset + count) * size]
        return _download(raw).view(self._element.dtype)

    def _each(self, index: Integers) -> Values:
        """The position of the element `index` further on, for each thread."""
        if self._memory.device != CPU:
            raise TypeError("a pointer for each thread can be followed only in an array on a CPU")
        positions: Values = self._offset + integers(index, "a pointer's index")
        for position in positions[(positions < 0) | (positions >= self._count)][:1]:
            raise IndexError(f"element {position} is outside an array of {self._count} {self._element}")
        return positions

    def _read(self, positions: Values) -> Values:
        """The elements at `positions` from the start of an array on the CPU. The caller checks the bounds."""
        raw, bits = self._bytes(), self._element.bits
        if bits >= 8:
            values: Values = raw.view(self._element.dtype)[positions]
            return values
        codes: Values = (
            raw[positions * bits // 8] >> (positions * bits % 8).astype(np.uint8) & (1 << bits) - 1
        )
        return codes.view(self._element.dtype)

    def _write(self, positions: Values, values: Values) -> None:
        """Put `values` where `_read` would find them."""
        mark_written(self._memory)
        raw, bits = self._bytes(), self._element.bits
        if bits >= 8:
            raw.view(self._element.dtype)[positions] = values
            return
        # Neighbours share a byte, so each place in a byte gets a pass of its own.
        for shift in range(0, 8, bits):
            here, mask = positions * bits % 8 == shift, np.uint8((1 << bits) - 1 << shift)
            cells = positions[here] * bits // 8
            raw[cells] = raw[cells] & ~mask | values[here].view(np.uint8) << shift & mask

    def _cell(self, index: int) -> tuple[Any, int]:
        """The bytes that hold an element, and the bit at which it starts."""
        position = self._offset + integer(index, "a pointer's index")
        if not 0 <= position < self._count:
            raise IndexError(f"element {position} is outside an array of {self._count} {self._element}")
        first, shift = divmod(position * self._element.bits, 8)
        return self._bytes()[first : first + self._element.size], shift


def as_pointer(value: Any, element: ElementType | None, name: str, *, const: bool = False) -> Pointer | None:
    """The argument `name` as a pointer to `element`, or to its own type if that is None."""
    if value is None:
        return None
    pointer = value if isinstance(value, Pointer) else object.__new__(Pointer)._point(value, 0, element, name)
    element = element or pointer.element
    if element is not pointer.element:
        _check_storage(pointer.element, element, name)
    return pointer._with(
        pointer.offset * pointer.element.bits // element.bits, element, const or pointer._const
    )


def _restore(array: Any, offset: int, element: ElementType, const: bool) -> Pointer:
    return Pointer(array, element=element)._with(offset, element, const)


def _check_storage(stored: ElementType, element: ElementType, name: str) -> None:
    if element.bits < 8:
        if stored is not uint8_t:
            raise TypeError(f"{name} must hold {element} packed into uint8_t, low bits first, not {stored}")
    elif stored is not (float32 if element is tfloat32_t else element):
        raise TypeError(f"{name} must hold {element}, not {stored}")


def _is_dense(memory: View) -> bool:
    step = 1
    for stride, extent in sorted(zip(memory.strides, memory.shape, strict=True)):
        if extent > 1 and stride != step:
            return 0 in memory.shape
        step *= extent
    return True


def _download(cell: Any) -> np.ndarray[Any, Any]:
    if isinstance(cell, np.ndarray):
        return cell
    return np.asarray(cell.cpu() if hasattr(cell, "cpu") else cell.get())


def _upload(cell: Any, raw: np.ndarray[Any, Any]) -> None:
    if isinstance(cell, np.ndarray):
        cell[:] = raw
    elif hasattr(cell, "copy_"):
        cell.copy_(sys.modules["torch"].from_numpy(raw))
    else:
        cell.set(raw)
