"""What every ``d = a * b + c`` on fragments shares: its typedefs, its checks and its evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..backends import twins
from ..core.arch import MathOperator
from ..core.arrays import CPU, Values, View, device_name, view
from ..core.elements import ElementType, element_type
from ..core.instantiation import of_kind
from ..core.named_coords import MatrixCoord
from ..core.shapes import GemmShape
from ..core.template import Object, TypeValue, static_assert
from ._arithmetic import Sum

_Object = TypeVar("_Object", bound=Object)


class Product(NamedTuple):
    """A product of fragments, as the places in A and B of every term of every output."""

    in_a: Values
    """Of the shape ``(terms, outputs)``. A place counts through all the fragments that take part."""
    in_b: Values
    add: Sum
    factor: ElementType | None
    """The type in which `add` takes the factors, or None for their own."""

    @classmethod
    def of(cls, a: Values, b: Values, c: Values, add: Sum, factor: ElementType | None) -> Product:
        """From the place of each element of the three matrices, given as ``[product, row, column]``."""
        product, row, column = np.unravel_index(np.argsort(c, axis=None), c.shape)
        return cls(a[product, row].T.copy(), b[product, :, column].T.copy(), add, factor)

    @np.errstate(all="ignore")
    def __call__(self, views: list[View], axes: int) -> None:
        """Fill the first of d, a, b and c. Their last `axes` hold whole products; the others broadcast."""
        d, a, b, c = views
        if not twins.values(d).size:
            return
        outputs = self.in_a.shape[1]
        count = np.prod(d.shape[-axes:]) // outputs
        x, y, z = (twins.values(each).reshape(*each.shape[:-axes], count, -1) for each in (a, b, c))
        if self.factor:
            x, y = x.astype(self.factor.dtype, copy=False), y.astype(self.factor.dtype, copy=False)
        total = self.add(x.take(self.in_a, -1), y.take(self.in_b, -1), z)
        twins.values(d)[...] = total.reshape(*total.shape[:-2], *d.shape[-axes:])


class ProductType(TypeValue[_Object]):
    """The template arguments that every product has, as its members."""

    def __init__(
        self, shape: Any, a: Any, in_a: Any, b: Any, in_b: Any, c: Any, in_c: Any, operator: Any
    ) -> None:
        static_assert(of_kind(shape, GemmShape, "Shape").kCount > 0, "Shape must not be empty", Shape=shape)
        for name, layout in {"LayoutA": in_a, "LayoutB": in_b, "LayoutC": in_c}.items():
            if not hasattr(layout, "packed") or not isinstance(layout, type | TypeValue):
                raise TypeError(f"{name} must be a layout's type, such as RowMajor, not {layout!r}")
        if not (isinstance(operator, type) and issubclass(operator, MathOperator)):
            raise TypeError(f"Operator must be a tag such as arch.OpMultiplyAdd, not {operator!r}")
        self.Shape: GemmShape = shape
        """The product's size: A is M by K, B is K by N, and C and D are M by N."""
        self.ElementA = element_type(a)
        """The type of A's elements."""
        self.LayoutA = in_a
        """The order of A's elements."""
        self.ElementB = element_type(b)
        """The type of B's elements."""
        self.LayoutB = in_b
        """The order of B's elements."""
        self.ElementC = element_type(c)
        """The type of the accumulators, C and D."""
        self.LayoutC = in_c
        """The order of the accumulators."""
        self.Operator: type[MathOperator] = operator
        """What is done with an element of A, one of B and the running sum."""
        static_assert(
            self.ElementC.kind == "complex" or "complex" not in (self.ElementA.kind, self.ElementB.kind),
            "a complex factor needs a complex accumulator",
            ElementC=self.ElementC,
        )

    @property
    def _elements(self) -> tuple[ElementType, ElementType, ElementType]:
        return self.ElementA, self.ElementB, self.ElementC

    @property
    def _layouts(self) -> tuple[Any, Any, Any]:
        return self.LayoutA, self.LayoutB, self.LayoutC

    @property
    def _operands(self) -> tuple[Any, ...]:
        """The six template arguments from ``ElementA`` to ``LayoutC``."""
        return self.ElementA, self.LayoutA, self.ElementB, self.LayoutB, self.ElementC, self.LayoutC

    def _packed_places(self, *layouts: Any) -> list[Values]:
        """For `Product.of`: where `layouts` put the elements of A, B and C in fragments without gaps."""
        m, n, k = self.Shape.kM, self.Shape.kN, self.Shape.kK
        tables = []
        for name, kind, extent in zip("ABC", layouts, ((m, k), (k, n), (m, n)), strict=True):
            layout = kind.packed(MatrixCoord(extent))
            places = [layout(MatrixCoord(each)) for each in np.ndindex(extent)]
            static_assert(
                sorted(places) == list(range(len(places))),
                f"Layout{name} must fill a fragment with a {extent[0]}x{extent[1]} matrix exactly once",
                **{f"Layout{name}": kind},
            )
            tables.append(np.reshape(places, (1, *extent)))
        return tables


def operands(given: Mapping[str, tuple[Any, ElementType, tuple[int, ...]]]) -> list[View]:
    """Four checked arrays, the result first, from each one's name, array, element type and last axes."""
    views: list[View] = []
    for name, (array, element, last) in given.items():
        shape = view(array, name).shape
        if shape[-len(last) :] != last:
            raise ValueError(f"{name} must have the shape (..., {', '.join(map(str, last))}), not {shape}")
        views.append(twins.registers(array, name, element, shape, writes=not views))
        leading = shape[: -len(last)]
        if len(views) == 1:
            result, batch = name, leading
        fits = all(mine in (1, its) for mine, its in zip(leading[::-1], batch[::-1], strict=False))
        if not fits or len(leading) > len(batch):
            raise ValueError(f"the leading axes of {name}, {leading}, must broadcast to {result}'s, {batch}")
    return views


def on_cpu(kind: TypeValue[Any], views: list[View]) -> list[View]:
    """`views`, for a type that has no CUDA twin."""
    for memory in views:
        if memory.device != CPU:
            name = type(kind).__name__
            raise TypeError(
                f"this {name} takes NumPy arrays, and not an array on {device_name(memory.device)}"
            )
    return views
