"""A block's buffer in shared memory."""

from __future__ import annotations

from typing import Any, ClassVar

from . import shapes
from .elements import element_type, uint8_t
from .instantiation import at_least
from .integers import ceil_div
from .pointer import Pointer
from .shared_memory import shared_array
from .template import Object, TypeValue


class Buffer(Object):
    _type: ClassVar[AlignedBuffer]

    def __init__(self) -> None:
        """Allocate the shared memory."""
        kind, element = self._type, self._type.value_type
        memory = shared_array(element, kind.kCount + ceil_div(8 * kind.kAlign, element.bits))
        first = -memory.ctypes.data % kind.kAlign // memory.itemsize
        self._memory = memory[first : first + kind.kBytes // memory.itemsize]

    def data(self) -> Pointer:
        """A pointer to the first element."""
        return Pointer(self._memory, element=self._type.value_type)

    def raw_data(self) -> Pointer:
        """A pointer to the first byte."""
        return Pointer(self.data()._bytes())

    def empty(self) -> bool:
        """False, since a buffer has at least one element."""
        return False

    def size(self) -> int:
        """The number of elements."""
        return self._type.kCount

    def max_size(self) -> int:
        """The same as `size`, since a buffer cannot grow."""
        return self._type.kCount


class AlignedBuffer(shapes.ContainerTypedefs, TypeValue[Buffer]):
    """A block's shared memory. Iterators that race in it get an error which names the missing barrier.

    Args:
        T: The type of each element. Those narrower than a byte are packed.
        N: How many there are.
        Align: Its address is a multiple of this many bytes.
    """

    _object = Buffer

    def __init__(self, T: Any, N: int, Align: int = 16) -> None:
        element, (count,) = element_type(T), at_least(1, N=N)
        self._arguments = element, count, shapes.alignment(Align, "Align")
        self.Storage = uint8_t
        """What `raw_data` points to."""
        self.kCount = count
        """The number of elements."""
        self.kAlign = int(Align)
        """The alignment in bytes."""
        self.kBytes = ceil_div(count * element.bits, 8)
        """The shared memory that the elements take."""
        self.Array = shapes.Array(element, count)
        """A fragment with as many elements."""
