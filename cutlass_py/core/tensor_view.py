"""A pointer with a layout and an extent."""

from __future__ import annotations

import copy
import functools
import operator
from typing import Any, ClassVar, Self, overload

from .coord import Coord, CoordLike
from .elements import element_type
from .overloads import bind
from .tensor_ref import TensorRef, TensorRefType

_CONSTRUCTORS = (), ("extent",), ("view",), ("ref", "extent"), ("ptr", "layout", "extent")


class TensorView(TensorRef):
    """A `TensorRef` that knows its extent, and so a whole tensor. It owns none of its elements.

    ``TensorView(buffer, RowMajor(ld), (rows, columns))`` deduces the element and layout types, and
    ``TensorView.of(half_t, RowMajor)`` is the type. As in C++, an access is not checked against the
    extent; `contains` tells whether it lies within.
    """

    _type: ClassVar[TensorViewType]
    _extent: Coord

    @staticmethod
    def of(Element: Any, Layout: Any, *, const: bool = False) -> TensorViewType:
        """The type ``TensorView<Element, Layout>``, or with `const`, one that refuses writes."""
        return TensorViewType(element_type(Element), Layout, const)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls is not TensorView:
            return object.__new__(cls)
        ref, _ = _ref_and_extent(args, kwargs)
        if not ref:
            raise TypeError("without a pointer, name the type: TensorView.of(Element, Layout)(extent)")
        kind = TensorRef(*ref)._type
        bound = TensorViewType(kind.Element, kind.Layout, kind.const).__mro_entries__(())
        return object.__new__(*bound)  # type: ignore[return-value]

    @overload
    def __init__(self, extent: CoordLike = ...) -> None: ...
    @overload
    def __init__(self, ptr: Any, layout: Any, extent: CoordLike) -> None: ...
    @overload
    def __init__(self, ref: TensorRef, extent: CoordLike) -> None: ...
    @overload
    def __init__(self, view: TensorView) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """A null view of `extent`; a view of `ptr` through `layout`, or of `ref`; or a copy of `view`."""
        ref, extent = _ref_and_extent(args, kwargs)
        super().__init__(*ref)
        self._extent = self._type.TensorCoord(*extent)

    def reset(self, ptr: Any, layout: Any, size: CoordLike) -> None:  # type: ignore[override]
        """View `ptr` instead, through `layout`, with the extent `size`."""
        extent = self._type.TensorCoord(size)
        self._bind(ptr, layout, "ptr")._extent = extent

    def resize(self, extent: CoordLike) -> None:
        """Change the extent, and neither the pointer nor the layout."""
        self._extent = self._type.TensorCoord(extent)

    @overload
    def extent(self) -> Coord: ...
    @overload
    def extent(self, dim: int) -> int: ...
    def extent(self, dim: int | None = None) -> Coord | int:
        """Elements along each axis, or along number `dim`."""
        return self._extent._copy() if dim is None else self._extent[dim]

    def contains(self, coord: CoordLike) -> bool:
        """Whether no component of `coord` is negative, and each is below the extent."""
        pairs = zip(self._type.TensorCoord(coord), self._extent, strict=True)
        inside: list[bool] = [(index >= 0) & (index < extent) for index, extent in pairs]
        return functools.reduce(operator.and_, inside)

    def ref(self) -> TensorRef:
        """The pointer and the layout, without the extent."""
        return self._type.Base(self)

    def const_view(self) -> TensorView:
        """A copy that refuses writes."""
        return self._type.ConstTensorView(self)  # type: ignore[return-value]

    def subview(self, extent: CoordLike, location: CoordLike | None = None) -> Self:
        """The part that starts at `location`, by default the origin: `extent` large, or as much as exists."""
        start = self._type.TensorCoord(*(() if location is None else (location,)))
        part: Self = self + start
        part._extent = self._type.TensorCoord(extent).clamp(self._extent - start)
        return part

    def capacity(self) -> int:
        """Elements of memory that the view spans, its layout's gaps included."""
        return int(self._layout.capacity(self._extent))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorView) and super().__eq__(other) and self._extent == other._extent

    def __copy__(self) -> Self:
        other = super().__copy__()
        other._extent = copy.copy(self._extent)
        return other

    def __repr__(self) -> str:
        return f"TensorView({self._pointer}, {self._layout}, {tuple(self._extent)})"


class TensorViewType(TensorRefType):
    """The type of a tensor view, as `TensorView.of` gives it."""

    _object = TensorView  # type: ignore[assignment]

    @property
    def Base(self) -> TensorRefType:
        """The reference type that it derives from."""
        return TensorRefType(self.Element, self.Layout, self.const)

    @property
    def TensorRef(self) -> TensorRefType:
        """The type that `ref` returns: `Base` again."""
        return TensorRefType(self.Element, self.Layout, self.const)

    @property
    def ConstTensorView(self) -> TensorViewType:
        """The same type, refusing writes."""
        return TensorViewType(self.Element, self.Layout, const=True)

    @property
    def NonConstTensorView(self) -> TensorViewType:
        """The same type, allowing writes."""
        return TensorViewType(self.Element, self.Layout, const=False)

    def __repr__(self) -> str:
        return super().__repr__().replace("TensorRef", "TensorView", 1)


def make_TensorView(ptr: Any, layout: Any, extent: CoordLike) -> TensorView:
    """A view whose types are those of `ptr` and `layout`."""
    return TensorView(ptr, layout, extent)


def _ref_and_extent(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """A constructor's arguments, as those of a `TensorRef` and those of a coordinate."""
    given = list(bind("TensorView", _CONSTRUCTORS, args, kwargs).values())
    if len(given) == 1 and isinstance(given[0], TensorView):
        return given, [given[0]._extent]
    return given[:-1], given[-1:]
