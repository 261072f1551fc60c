"""A pointer with a layout."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self, overload

from .coord import Coord, CoordLike, CoordType
from .elements import ElementType, element_type
from .layouts import Layout
from .overloads import Integers, integer, integers
from .pointer import Pointer, as_pointer
from .template import Object, TypeValue, static_assert

_UNCHANGED: Any = object()


class TensorRef(Object):
    """A tensor without its extent: where its first element is, and how to reach the others.

    ``TensorRef(buffer, RowMajor(ld))`` deduces the element and layout types, and
    ``TensorRef.of(half_t, RowMajor)`` is the type. Where the type is known, as in an operator's
    arguments, the tuple ``(buffer, ld)`` will do. A copy refers to the same elements.
    """

    _type: ClassVar[TensorRefType]
    _pointer: Pointer | None
    _layout: Any

    @staticmethod
    def of(Element: Any, Layout: Any, *, const: bool = False) -> TensorRefType:
        """The type ``TensorRef<Element, Layout>``, or with `const`, ``TensorRef<Element const, Layout>``."""
        return TensorRefType(element_type(Element), Layout, const)

    def __new__(cls, ptr: Any = None, layout: Any = None, *, ref: Any = None) -> Self:
        if cls is not TensorRef:
            return object.__new__(cls)
        source = ptr if ref is None else ref
        if isinstance(source, TensorRef):
            kind = TensorRefType(source._type.Element, source._type.Layout, source._type.const)
        else:
            pointer = as_pointer(ptr, None, "ptr")
            if pointer is None or not _is_layout(type(layout)):
                raise TypeError(
                    "TensorRef deduces its type from an array and a layout object, such as RowMajor(ld); "
                    "without them, name it: TensorRef.of(Element, Layout)(...)"
                )
            layout_type = layout._type if isinstance(layout, Object) else type(layout)
            kind = TensorRefType(pointer.element, layout_type, not pointer._writable)
        return object.__new__(*kind.__mro_entries__(()))  # type: ignore[return-value]

    @overload
    def __init__(self, ptr: Any = None, layout: Any = None) -> None: ...
    @overload
    def __init__(self, ref: TensorRef) -> None: ...
    def __init__(self, ptr: Any = None, layout: Any = None, *, ref: Any = None) -> None:  # type: ignore[misc]
        """Refer to `ptr` through a copy of `layout` (or its leading dimension), or copy `ref`."""
        if ref is not None and (ptr is not None or not isinstance(ref, TensorRef)):
            raise TypeError("ref must be a TensorRef, and comes without ptr")
        source = ptr if ref is None else ref
        if isinstance(source, TensorRef) and layout is None:
            ptr, layout = source._pointer, source._layout
        self._bind(ptr, layout, "ptr")

    def const_ref(self) -> TensorRef:
        """A copy that refuses writes."""
        return self._type.ConstTensorRef(self)

    def non_const_ref(self) -> TensorRef:
        """A copy that allows writes, as ``const_cast`` would. A read-only array still refuses them."""
        pointer = self._pointer and self._pointer._with(self._pointer.offset, self._pointer.element, False)
        return self._type.NonConstTensorRef(pointer, self._layout)

    @overload
    def reset(self, ptr: Any = None) -> None: ...
    @overload
    def reset(self, ptr: Any, layout: Any) -> None: ...
    def reset(self, ptr: Any = None, layout: Any = _UNCHANGED) -> None:
        """Refer to `ptr` instead, keeping the layout unless another is given."""
        self._bind(ptr, self._layout if layout is _UNCHANGED else layout, "ptr")

    def good(self) -> bool:
        """Whether the pointer is not null."""
        return self._pointer is not None

    @overload
    def data(self) -> Pointer | None: ...
    @overload
    def data(self, idx: int) -> Any: ...
    def data(self, idx: int | None = None) -> Any:
        """The pointer, or the value `idx` elements after it, whatever the layout."""
        return self._pointer if idx is None else self._target()[idx]

    def layout(self) -> Any:
        """The layout object itself, so that changing it changes this reference."""
        return self._layout

    @overload
    def stride(self) -> Coord: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> Any:
        """The layout's own strides in elements, or number `dim` of them."""
        strides = self._layout._stride if isinstance(self._layout, Layout) else self._layout.stride()
        return strides if dim is None else strides[dim]

    def offset(self, coord: CoordLike) -> Integers:
        """Elements from the pointer to `coord`."""
        return integers(self._layout(coord), "a layout's offset")

    def at(self, coord: CoordLike) -> Any:
        """The value at `coord`. One outside the array raises ``IndexError``."""
        return self._target()[self._layout(coord)]

    def __getitem__(self, coord: CoordLike) -> Any:
        """The value at `coord`: ``ref[row, column]``."""
        return self._target()[self._layout(coord)]

    def __setitem__(self, coord: CoordLike, value: Any) -> None:
        """Write the element at `coord`."""
        self._target()[self._layout(coord)] = value

    def add_pointer_offset(self, offset: int) -> Self:
        """Move the pointer by `offset` elements, in place."""
        self._pointer = self._target() + offset
        return self

    def add_coord_offset(self, coord: CoordLike) -> Self:
        """Move the origin to `coord`, in place."""
        return self._move(coord, 1)

    def __add__(self, b: CoordLike) -> Self:
        """A reference whose origin is this one's element `b`: the way to name a submatrix."""
        return copy.copy(self)._move(b, 1)

    def __iadd__(self, b: CoordLike) -> Self:
        """Move the origin to `b`, in place."""
        return self._move(b, 1)

    def __sub__(self, b: CoordLike) -> Self:
        """A reference whose element `b` is this one's origin."""
        return copy.copy(self)._move(b, -1)

    def __isub__(self, b: CoordLike) -> Self:
        """Move the origin back by `b`, in place."""
        return self._move(b, -1)

    __iter__ = None  # Python would otherwise iterate by `__getitem__`, and a reference has no extent.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorRef):
            return NotImplemented
        return bool(self._pointer == other._pointer and self._layout == other._layout)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _layout=copy.copy(self._layout))
        return other

    def __repr__(self) -> str:
        return f"TensorRef({self._pointer}, {self._layout})"

    def _bind(self, ptr: Any, layout: Any, name: str) -> Self:
        kind = self._type
        is_object = _is_layout(type(layout))
        if is_object and not isinstance(layout, kind.Layout):
            raise TypeError(f"{name} must have the layout {kind.Layout}, not {layout}")
        pointer = as_pointer(ptr, kind.Element, name, const=kind.const)
        if is_object:
            self._layout = copy.copy(layout)
        else:
            self._layout = kind.Layout() if layout is None else kind.Layout(layout)
        self._pointer = pointer
        return self

    def _target(self) -> Pointer:
        if self._pointer is None:
            raise ValueError("this TensorRef is null")
        return self._pointer

    def _move(self, coord: CoordLike, sign: int) -> Self:
        self._pointer = self._target() + sign * self._layout(coord)
        return self


class TensorRefType(TypeValue[TensorRef]):
    """The type of a tensor reference, as `TensorRef.of` gives it."""

    _object = TensorRef

    def __init__(self, Element: ElementType, Layout: Any, const: bool = False) -> None:
        static_assert(_is_layout(Layout), "Layout must be a layout class, such as RowMajor", Layout=Layout)
        self._arguments = Element, Layout, const
        self.Element = Element
        """The type of an element."""
        self.Layout = Layout
        """The class that maps a coordinate to an offset."""
        self.const = const
        """Whether writes are refused."""

    @property
    def Reference(self) -> ElementType:
        """What `at` returns: a value, since Python has no references. Write with ``ref[coord] = x``."""
        return self.Element

    @property
    def kRank(self) -> int:
        """Components in a coordinate."""
        return int(self.Layout.kRank)

    @property
    def Index(self) -> ElementType:
        """The type of a stride, and of a coordinate's components."""
        return element_type(self.Layout.Index)

    @property
    def LongIndex(self) -> ElementType:
        """The type of an offset."""
        return element_type(self.Layout.LongIndex)

    @property
    def TensorCoord(self) -> Any:
        """The layout's coordinate class."""
        return self.Layout.TensorCoord

    @property
    def Stride(self) -> CoordType:
        """The type that holds the layout's strides."""
        stride: CoordType = self.Layout.Stride
        return stride

    @property
    def ConstTensorRef(self) -> TensorRefType:
        """The same type, refusing writes."""
        return TensorRefType(self.Element, self.Layout, const=True)

    @property
    def NonConstTensorRef(self) -> TensorRefType:
        """The same type, allowing writes."""
        return TensorRefType(self.Element, self.Layout, const=False)

    def __repr__(self) -> str:
        return f"TensorRef.of({self.Element}, {self.Layout}{', const=True' if self.const else ''})"


def _is_layout(kind: object) -> bool:
    """Whether `kind` is one of our layouts, or a user's class with a layout's members."""
    layout_class = kind._object if isinstance(kind, TypeValue) else kind
    return isinstance(layout_class, type) and (
        issubclass(layout_class, Layout)
        or all(hasattr(kind, name) for name in ("kStrideRank", "TensorCoord"))
    )


def as_ref(value: Any, kind: TensorRefType, name: str) -> TensorRef:
    """A copy, of type `kind`, of the argument `name`: a TensorRef or ``(pointer, layout)``."""
    if isinstance(value, TensorRef):
        value = value._pointer, value._layout
    elif not isinstance(value, tuple) or len(value) not in (0, 2):
        raise TypeError(
            f"{name} must be a TensorRef or (pointer, leading dimension), not {type(value).__name__}"
        )
    ref: Any = object.__new__(*kind.__mro_entries__(()))
    bound: TensorRef = ref._bind(*(value or (None, None)), name)
    return bound


def make_TensorRef(ptr: Any, layout: Any) -> TensorRef:
    """A reference whose types are those of `ptr` and `layout`."""
    return TensorRef(ptr, layout)


def TensorRef_aligned(ref: TensorRef, alignment: int) -> bool:
    """Whether vectors of `alignment` elements can be loaded from the start of each line of `ref`.

    The address must be a multiple of a vector's size in bytes, and each stride of `alignment`.
    """
    if integer(alignment, "alignment") < 1:
        raise ValueError(f"alignment must be at least one element, but is {alignment}")
    bit = 0 if ref._pointer is None else ref._pointer._bit
    return bit % (alignment * ref._type.Element.bits) == 0 and all(s % alignment == 0 for s in ref.stride())
