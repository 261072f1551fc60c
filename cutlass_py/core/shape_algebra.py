"""CUTLASS 1.x's four-dimensional shapes, and the templates that compute with them."""

from __future__ import annotations

import operator
from typing import Any, ClassVar

from .instantiation import at_least, of_kind
from .overloads import divide, integer
from .template import TypeValue, static_assert


class _ShapeTemplate(TypeValue[Any]):
    _namespace = ""


class Shape(_ShapeTemplate):
    """Four integers, outermost first: depth, height, width and channels.

    CUTLASS 1.x uses it for three things. As a tile it holds extents, and a GEMM's tile is
    ``Shape(K, N, M)``, the reverse of `GemmShape`. As ``Iterations`` it holds the trip counts of four
    nested loops. As ``Delta`` it holds the step that each of those loops takes.
    """

    def __init__(self, kD: int = 1, kH: int = 1, kW: int = 1, kC: int = 1) -> None:
        self._arguments = d, h, w, c = tuple(map(integer, (kD, kH, kW, kC), ("kD", "kH", "kW", "kC")))
        self.kD = d
        """Depth, the slowest dimension: K in a GEMM's tile, and the stage in a shared-memory tile."""
        self.kH = h
        """Height: N in a GEMM's tile, and the row in a shared-memory tile."""
        self.kW = w
        """Width: M in a GEMM's tile, and the position along a row in memory."""
        self.kC = c
        """Channels, the fastest dimension: usually the scalars that one instruction moves together."""


_Shape = Shape  # Many classes here have a member or a parameter of that name.


def extents(shape: Shape) -> tuple[int, int, int, int]:
    return shape.kD, shape.kH, shape.kW, shape.kC


def positive(**shapes: Any) -> None:
    """Check that each template argument is a `Shape` whose extents are all positive."""
    for name, shape in shapes.items():
        holds = min(extents(of_kind(shape, Shape, name))) > 0
        static_assert(holds, f"every extent of {name} must be positive", **{name: shape})


class ShapeCount(_ShapeTemplate):
    """Products of a shape's extents. With `kC` as the access size, they count scalars or accesses."""

    def __init__(self, Shape: _Shape) -> None:
        d, h, w, c = extents(of_kind(Shape, _Shape, "Shape"))
        self._arguments = (Shape,)
        self.kWc = w * c
        """Scalars in one row, and so the stride between rows."""
        self.kHw = h * w
        """Accesses in one plane: height times width, with the channels left out."""
        self.kHwc = h * w * c
        """Scalars in one plane, and so the stride between stages of a shared-memory tile."""
        self.kDhw = d * h * w
        """Accesses in the whole shape."""
        self.kDhwc = d * h * w * c
        """Scalars in the whole shape."""
        self.kCount = self.kDhwc
        """The same as `kDhwc`. For a shape of warps or of iterations, it is how many there are."""


class ShapeScale(_ShapeTemplate):
    """Multiplies a shape by a number."""

    def __init__(self, A: _Shape, kScale: int) -> None:
        scale = integer(kScale, "kScale")
        self._arguments = of_kind(A, Shape, "A"), scale
        self.Shape = Shape(*(extent * scale for extent in extents(A)))
        """Every extent of `A` times `kScale`, the channels included."""


class _Elementwise(_ShapeTemplate):
    _divides: ClassVar[bool] = False
    _combine: ClassVar[Any]

    def __init__(self, A: _Shape, B: _Shape) -> None:
        self._arguments = of_kind(A, Shape, "A"), of_kind(B, Shape, "B")
        static_assert(not self._divides or 0 not in extents(B), "no extent of the divisor may be zero", B=B)
        self.Shape = Shape(*map(type(self)._combine, extents(A), extents(B)))


class ShapeAdd(_Elementwise):
    """Adds two shapes, such as a tile and its padding."""

    Shape: _Shape
    """The sum in each dimension. Extents that were left at their default of 1 add up too."""

    _combine = operator.add


class ShapeSub(_Elementwise):
    """Subtracts the shape `B` from `A`."""

    Shape: _Shape
    """The difference in each dimension, which may be zero or negative."""

    _combine = operator.sub


class ShapeMul(_Elementwise):
    """Multiplies two shapes: a thread's tile times the lanes of a warp is the warp's tile."""

    Shape: _Shape
    """The product in each dimension."""

    _combine = operator.mul


class ShapeDiv(_Elementwise):
    """Divides two shapes: a block's tile over a warp's is the arrangement of the warps."""

    Shape: _Shape
    """How many whole `B` fit in `A` along each dimension. It truncates toward zero, without complaint."""

    _divides, _combine = True, divide


class ShapeDivCeiling(_Elementwise):
    """Divides two shapes, rounding up."""

    Shape: _Shape
    """How many `B` it takes to cover `A` along each dimension: ``(a + b - 1) / b``, truncated."""

    _divides, _combine = True, lambda a, b: divide(a + b - 1, b)


class ShapeMax(_Elementwise):
    """The smallest shape that holds either of two."""

    Shape: _Shape
    """The larger extent in each dimension."""

    _combine = max


class ShapeMin(_Elementwise):
    """The largest shape that fits in both of two."""

    Shape: _Shape
    """The smaller extent in each dimension."""

    _combine = min


class ShapeStrides(_ShapeTemplate):
    """Turns the extents of a densely packed tile into its strides."""

    def __init__(self, Shape: _Shape, elementsPerAccess: int) -> None:
        count, step = ShapeCount(Shape), integer(elementsPerAccess, "elementsPerAccess")
        self._arguments = Shape, step
        self.Shape = _Shape(count.kHwc, count.kWc, Shape.kC, step)
        """Scalars between neighbours along D, H and W; then `elementsPerAccess`, as the step along C."""


def _dot(strides: Shape, *coordinate: int) -> int:
    return sum(
        integer(x, name) * step for name, x, step in zip("dhwc", coordinate, extents(strides), strict=True)
    )


class ComputeOffsetFromShape(_ShapeTemplate):
    """Locates a coordinate in a densely packed tile whose extents are `Shape`."""

    def __init__(self, Shape: _Shape) -> None:
        self._arguments = (of_kind(Shape, _Shape, "Shape"),)

    def get(self, d: int, h: int, w: int, c: int) -> int:
        """The offset of ``(d, h, w, c)`` in scalars, with C fastest. Bounds are not checked."""
        return _dot(ShapeStrides(self._arguments[0], 1).Shape, d, h, w, c)


class ComputeOffsetFromStrides(_ShapeTemplate):
    """Locates a coordinate, given a shape that holds each dimension's stride."""

    def __init__(self, Strides: Shape) -> None:
        self._arguments = (of_kind(Strides, Shape, "Strides"),)

    def get(self, d: int, h: int, w: int, c: int) -> int:
        """The dot product of ``(d, h, w, c)`` with the strides, in their unit."""
        return _dot(self._arguments[0], d, h, w, c)


class ComputeThreadOffsetFromStrides(_ShapeTemplate):
    """Arranges a block's threads in the shape `Threads`, with C fastest, and locates each by `Strides`."""

    def __init__(self, Threads: Shape, Strides: Shape) -> None:
        positive(Threads=Threads)
        self._arguments = Threads, of_kind(Strides, Shape, "Strides")

    def get(self, thread: int) -> int:
        """The offset of the thread whose ``threadIdx.x`` is `thread`, in the strides' unit.

        The forms differ only for threads beyond `Threads`. In general those carry on along D. If both
        shapes have a depth of 1 they wrap around to the start, and if both also have one channel they
        carry on along H.
        """
        threads, strides = self._arguments
        rest, c = divmod(thread_index(thread), threads.kC)
        row, w = divmod(rest, threads.kW)
        d, h = divmod(row, threads.kH)
        if threads.kD == strides.kD == 1:
            d, h = 0, row if threads.kC == strides.kC == 1 else h
        return _dot(strides, d, h, w, c)


def thread_index(thread: int) -> int:
    return at_least(0, thread=thread)[0]


class ReshapeTile(_ShapeTemplate):
    """Regroups a tile so that its innermost dimension holds one access of `kAccessSize` scalars."""

    def __init__(self, Tile: Shape, kAccessSize: int) -> None:
        (size,) = at_least(1, kAccessSize=kAccessSize)
        self._arguments = of_kind(Tile, Shape, "Tile"), size
        if Tile.kC < size:
            static_assert(
                Tile.kW >= size and Tile.kW % size == 0,
                "a tile's width, with any skew, must be a positive multiple of the access size",
                kW=Tile.kW,
                kAccessSize=size,
            )
            Tile = Shape(Tile.kD, Tile.kH, Tile.kW // size, size)
        self.Tile = Tile
        """The tile itself, if its `kC` already holds an access. If not, `kW` is divided by the access size
        and `kC` becomes that size: ``Shape(2, 8, 128)`` in accesses of 4 is ``Shape(2, 8, 32, 4)``."""
