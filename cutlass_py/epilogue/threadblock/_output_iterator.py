"""What the iterators over the output share: their mask, their arguments, and their guarded accesses."""

from __future__ import annotations

import copy
from typing import Any, Self, overload

import numpy as np

from ...core.elements import element_type
from ...core.layouts import Layout as AnyLayout
from ...core.overloads import Integers, bind, integer, integers
from ...core.pointer import as_pointer
from ...core.shapes import AlignedArray, Array
from ...core.status import Status
from ...core.struct import NestedType, Struct
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRefType, as_ref
from ...core.threads import Values, fragment, gather, scatter, thread_ids


class MaskFields(Struct):
    """Which of a thread's accesses along a line of the output are made."""

    predicates: Values
    """`kCount` booleans, or a row of them for each thread."""

    _fields = ("predicates",)

    def __init__(self) -> None:
        """Allow every access."""
        self.predicates = np.ones(self._type.kCount, bool)

    def clear(self) -> None:
        """Forbid every access."""
        self.predicates[...] = False

    def enable(self) -> None:
        """Allow every access."""
        self.predicates[...] = True

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, MaskFields) and self._type == other._type
        return is_alike and np.array_equal(self.predicates, vars(other)["predicates"])

    def _converted(self, field: str, value: Any) -> Values:
        predicates, count = np.array(value, bool), self._type.kCount
        if predicates.shape[-1:] != (count,) or predicates.ndim > 2:
            raise ValueError(
                f"predicates must have the shape ({count},) or (threads, {count}), not {predicates.shape}"
            )
        return predicates


class Mask(NestedType[MaskFields]):
    """Which of a thread's accesses along a line of the output are made."""

    _object = MaskFields

    def __init__(self, _owner: Any) -> None:
        super().__init__(_owner)
        self.kCount: int = _owner._predicates
        """Predicates that a thread has."""


class Steps(Struct):
    """Distances in bytes, which a host works out once so that the threads only add."""

    stride: int
    """Bytes from one line of the output to the next."""

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, layout: Any) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The distances for `layout`, or for its leading dimension; by default, for a stride of 0."""
        iterator, layout = self._type._owner, bind("Params", ([], ["layout"]), args, kwargs).get("layout", 0)
        stride = as_ref((None, layout), iterator.TensorRef, "Params").stride(0)
        if stride * iterator.Element.bits % 8:
            raise ValueError(f"a stride must be whole bytes, but is {stride} {iterator.Element}")
        self.initialize(stride * iterator.Element.bits // 8)

    def initialize(self, stride: int) -> Status:
        """Work out every distance from `stride`, which is in bytes."""
        self.stride = stride
        self._derive(self._type._owner.ThreadMap)
        return Status.kSuccess

    def _derive(self, thread_map: Any) -> None:
        raise NotImplementedError

    def _converted(self, field: str, value: Any) -> int:
        return integer(value, field)


class OutputCursor(Object):
    """Each thread's position in the output. A subclass says which accesses it makes from there."""

    def _start(self, params: Any, pointer: Any, thread_idx: Integers) -> Any:
        """Take the constructor's arguments, and return the thread map's offset for each thread."""
        kind, ids = self._type, thread_ids(thread_idx, "thread_idx", self._type.kThreads)
        self._params = (
            kind.Params(params) if isinstance(params, AnyLayout) else kind.Params._coerce(params, "params")
        )
        self._pointer, self._threads = as_pointer(pointer, kind.Element, "pointer"), np.shape(ids)
        self._offset: Integers = 0
        self._mask: MaskFields = kind.Mask()
        return kind.ThreadMap.initial_offset(ids)

    def add_pointer_offset(self, pointer_offset: Integers) -> None:
        """Move by `pointer_offset` elements in memory, as to another matrix of a batch. The guards stay."""
        self._offset = self._offset + integers(pointer_offset, "pointer_offset")

    def load(self, frag: Any) -> None:
        """Fill `frag` with this iteration's elements. Those of a forbidden access keep their values."""
        self._move(fragment(frag, self._type.Fragment, self._threads, "frag", writes=True), stores=False)

    def store(self, frag: Any) -> None:
        """Write `frag` to this iteration's elements, leaving out the forbidden accesses."""
        self._move(fragment(frag, self._type.Fragment, self._threads, "frag"), stores=True)

    def clear_mask(self) -> None:
        """Forbid every access. An epilogue does so to skip C when beta is zero; it may then be null."""
        self._mask.clear()

    def enable_mask(self) -> None:
        """Allow every access along a line, even beyond the extent. Lines beyond it stay forbidden."""
        self._mask.enable()

    def get_mask(self, mask: MaskFields) -> None:
        """Copy the iterator's predicates into `mask`, with a row for each thread."""
        if not isinstance(mask, self._type.Mask):
            raise TypeError(f"mask must be this iterator's Mask, not {getattr(mask, '_type', mask)!r}")
        mask.predicates = self._mask.predicates

    def set_mask(self, mask: MaskFields) -> None:
        """Take the predicates of `mask`, which has one row for all threads, or one for each."""
        predicates, shape = self._type.Mask._coerce(mask, "mask").predicates, self._mask.predicates.shape
        if predicates.shape not in (shape, shape[-1:]):
            raise ValueError(f"the mask must have predicates of the shape {shape}, not {predicates.shape}")
        self._mask.predicates[...] = predicates

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _mask=copy.copy(self._mask))
        return other

    def _elements(self, distance: Integers) -> Integers:
        """A `distance` in bytes as elements."""
        elements, rest = divmod(distance * 8, self._type.Element.bits)
        if np.any(rest):
            raise ValueError(f"the distances must be whole {self._type.Element}, but are {self._params}")
        return elements

    def _accesses(self) -> tuple[Values, Values]:
        """This iteration's accesses, in elements from each thread's position, and which are allowed."""
        raise NotImplementedError

    def _move(self, frag: Values, stores: bool) -> None:
        offsets, allowed = self._accesses()
        if self._pointer is None and not allowed.any():
            return
        pointer, vector = self._pointer and self._pointer + self._offset, self._type.kElementsPerAccess
        if stores:
            scatter(pointer, offsets, frag, vector=vector, mask=allowed)
        else:
            gather(pointer, offsets, vector=vector, mask=allowed, into=frag)


class MappedIterator(TypeValue[Any]):
    """What the iterators that follow an output thread map share."""

    def __init__(self, ThreadMap: Any, Element: Any, Layout: Any, accesses: int) -> None:
        element, count = element_type(Element), ThreadMap.kElementsPerAccess
        static_assert(accesses > 0, "a thread must have at least one access", Iterations=ThreadMap.Iterations)
        is_whole = count * element.bits % 8 == 0
        static_assert(is_whole, "an access must be whole bytes", Element=element, kElementsPerAccess=count)
        self.ThreadMap = ThreadMap
        """Which elements each thread moves."""
        self.Element = element
        """The type of an element."""
        self.Layout = Layout
        """The layout in memory."""
        self.TensorRef = TensorRefType(element, Layout)
        """A pointer to `Element`, with that layout."""
        self.ConstTensorRef = self.TensorRef.ConstTensorRef
        """The same, refusing writes."""
        self.Index = Layout.Index
        """The integer type of a stride."""
        self.LongIndex = Layout.LongIndex
        """The integer type of a pointer offset."""
        self.kElementsPerAccess: int = count
        """Neighbours that one access moves."""
        self.kThreads: int = ThreadMap.kThreads
        """Threads in the block."""
        self.Fragment = Array(element, accesses * count)
        """What one thread moves in an iteration."""
        self.AccessType = AlignedArray(element, count)
        """What one access moves."""


class OutputIterator(MappedIterator):
    _predicates: int

    @property
    def Mask(self) -> Mask:
        """The struct that says which of a thread's accesses along a line are made."""
        return Mask(self)
