"""References to elements that share a byte, and so have no address of their own."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, TypeVar, overload

import numpy as np

from .arrays import CPU, device_name
from .elements import ElementType, element_type, uint8_t
from .instantiation import PointerType
from .overloads import integer
from .pointer import Pointer, as_pointer
from .registers import as_values
from .template import Object, TypeValue, static_assert


class ConstReference(Object):
    _type: ClassVar[ReferenceType[Any]]
    _pointer: Pointer | None = None

    @overload
    def __init__(self, ptr: Any = None) -> None: ...
    @overload
    def __init__(self, ptr: Any, offset: int) -> None: ...
    def __init__(self, ptr: Any = None, offset: int = 0) -> None:
        """Refer to the element `offset` after `ptr`, which points to elements, bytes or `Storage` items."""
        kind, start = self._type, as_pointer(ptr, None, "ptr")
        if start is None:
            return
        if start._memory.device != CPU:
            raise TypeError(f"ptr must be a NumPy array, but is on {device_name(start._memory.device)}")
        if start.element not in (kind.Element, kind.Storage, uint8_t):
            raise TypeError(f"ptr must point to {kind.Element} or {kind.Storage}, not {start.element}")
        self._pointer = _cast(start, kind.Element, kind._is_const) + integer(offset, "offset")

    def storage_pointer(self) -> Pointer | None:
        """A pointer to the `Storage` item that holds the element."""
        return self._pointer and _cast(self._pointer, self._type.Storage, self._type._is_const)

    def element_offset(self) -> int:
        """The element's place in that item, counted from the low bits."""
        per_item = self._type.Storage.bits // self._type.Element.bits
        return 0 if self._pointer is None else int(self._pointer.offset % per_item)

    def get(self) -> Any:
        """The element's value."""
        return self._target()[0]

    def __int__(self) -> int:
        """The value as an integer."""
        return int(self.get())

    def __float__(self) -> float:
        """The value as a float."""
        return float(self.get())

    def __iadd__(self, offset: int) -> Self:
        """Refer to the element `offset` further on. The value does not change."""
        self._pointer = self._target() + integer(offset, "offset")
        return self

    def __isub__(self, offset: int) -> Self:  # type: ignore[misc]
        """Refer to the element `offset` further back. The value does not change."""
        self._pointer = self._target() - integer(offset, "offset")
        return self

    def __add__(self, offset: int) -> Self:
        """A reference to the element `offset` further on."""
        return copy.copy(self).__iadd__(offset)

    def __sub__(self, other: ConstReference | int) -> Any:
        """A reference `other` elements back, or the distance in elements from the reference `other`."""
        if isinstance(other, ConstReference):
            return self._target() - other._target()
        return copy.copy(self).__isub__(other)

    # A reference stands for its value, so Python's defaults, which go by identity, would mislead.

    def __bool__(self) -> bool:
        return bool(self.get())

    def __eq__(self, other: object) -> bool:
        return bool(self.get().item() == _value(other))

    def __repr__(self) -> str:
        return f"{self._type}({self._pointer})"

    def _target(self) -> Pointer:
        if self._pointer is None:
            raise ValueError("this reference is null")
        return self._pointer


class Reference(ConstReference):
    def set(self, x: Any) -> Self:
        """Write the number `x`, or the value of the reference `x`, and leave the neighbours as they are."""
        self._target()[0] = as_values(_value(x), self._type.Element, "x").reshape(())
        return self


def _value(x: Any) -> Any:
    return x.get().item() if isinstance(x, ConstReference) else x


def _cast(pointer: Pointer, element: ElementType, const: bool) -> Pointer:
    """A pointer to the `element` that holds the first bit of what `pointer` points to."""
    raw: np.ndarray[Any, Any] = pointer._bytes()
    items = raw if element.bits < 8 else raw[: len(raw) - len(raw) % element.size].view(element.dtype)
    offset = pointer.offset * pointer.element.bits // element.bits
    return Pointer(items, element=element)._with(offset, element, const or not pointer._writable)


_Reference = TypeVar("_Reference", bound=ConstReference)


class ReferenceType(TypeValue[_Reference]):
    _is_const: ClassVar[bool]

    def __init__(self, Element: Any, Storage: Any = uint8_t) -> None:
        self._arguments = element, storage = element_type(Element), element_type(Storage)
        is_word = storage.is_integer and storage.bits >= 8
        static_assert(is_word, "Storage must be an integer of whole bytes", Storage=storage)
        fits = storage.bits % element.bits == 0
        static_assert(fits, "Storage must hold a whole number of elements", Element=element, Storage=storage)
        self.Element = element
        """The type of the element."""
        self.Storage = storage
        """The integer that holds it and its neighbours."""
        self.StoragePointer = PointerType(storage, const=self._is_const)
        """A pointer to such an integer."""


class ConstSubbyteReference(ReferenceType[ConstReference]):
    """A `SubbyteReference` that only reads.

    Args:
        Element: The type of the element.
        Storage: The integer that elements are packed into, from the low bits up.
    """

    _object, _is_const = ConstReference, True


class SubbyteReference(ReferenceType[Reference]):
    """Reads and writes one of the elements that are packed into a byte or a word. It moves as a pointer does.

    Args:
        Element: The type of the element.
        Storage: The integer that elements are packed into, from the low bits up.
    """

    _object, _is_const = Reference, False


class ReferenceFactory(TypeValue[Any]):
    """Reaches an element whatever its width, so that generic code need not know whether it is packed.

    Args:
        Element: The type of the element.
        subbyte: Whether to give a `SubbyteReference`; by default, for types narrower than a byte.
    """

    def __init__(self, Element: Any, subbyte: bool | None = None) -> None:
        element = element_type(Element)
        is_packed = element.bits < 8 if subbyte is None else bool(subbyte)
        is_possible = element.bits <= 8 if is_packed else element.bits >= 8
        rule = "subbyte must say whether elements share a byte"
        static_assert(is_possible, rule, Element=element, subbyte=subbyte)
        self._arguments = element, is_packed

    def get(self, ptr: Any, offset: int) -> Any:
        """The element `offset` after `ptr`: its value, or with `subbyte` a reference, const if `ptr` is."""
        element, is_packed = self._arguments
        pointer = as_pointer(ptr, element, "ptr")
        if pointer is None:
            raise ValueError("ptr is null")
        if not is_packed:
            return pointer[offset]
        return (SubbyteReference if pointer._writable else ConstSubbyteReference)(element)(pointer, offset)
