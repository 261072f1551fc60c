"""Layouts of a batch of images. All take (n, h, w, c), whatever order they store it in."""

from __future__ import annotations

from typing import Any, ClassVar, Self, overload

from ..core.coord import Coord, CoordLike
from ..core.elements import int32_t, int64_t
from ..core.instantiation import at_least
from ..core.integers import ceil_div, round_up
from ..core.layouts import Layout, LayoutObject, RowMajor
from ..core.overloads import Integers, bind, integers, truncated_divmod
from ..core.template import TypeValue
from ..core.tensor_coord import Tensor4DCoord


class _TensorTypedefs:
    kRank = 4
    """Components in a coordinate."""
    kStrideRank = 3
    """Strides to store. The fastest axis needs none."""
    Index = int32_t
    """The type of a stride, and of a coordinate's components."""
    LongIndex = int64_t
    """The type of an offset, which may exceed 2**31 although no stride does."""
    TensorCoord = Tensor4DCoord
    """The type of a coordinate: (n, h, w, c)."""
    Stride = Coord.of(3)
    """The type that holds the strides, from the smallest to the largest."""


class _TensorLayout(_TensorTypedefs, Layout):
    def __init__(self, stride: CoordLike | int = 0) -> None:
        """Set the three strides, in elements, from the smallest to the largest."""
        self._stride = self.Stride(stride)

    def __call__(self, coord: CoordLike) -> Integers:
        """The offset of `coord` from the first element, in elements. Bounds are not checked."""
        fastest, *others = self._in_memory_order(*Tensor4DCoord(coord))
        return fastest + sum(index * stride for index, stride in zip(others, self._stride, strict=True))

    def stride(self) -> Coord:
        """The layout's own `Stride`. Change one with ``layout.stride()[i] = stride``."""
        return self._stride

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tensor of size `extent`, with any gap at its end."""
        return int(Tensor4DCoord(extent).n() * self._stride[2])

    def _in_memory_order(self, n: Any, h: Any, w: Any, c: Any) -> tuple[Any, Any, Any, Any]:
        """The offset within the fastest axis, and then the index that goes with each stride."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{getattr(self, '_type', type(self))}({tuple(self._stride)})"


class TensorNHWC(_TensorLayout):
    """Channels last: a pixel's channels are neighbours, so an image is a row-major matrix of pixels.

    The strides are those of w, h and n.
    """

    @overload
    def __init__(self, stride: CoordLike | int = 0) -> None: ...
    @overload
    def __init__(self, c: int, wc: int, hwc: int) -> None: ...
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Set the elements from one pixel to the next, from one row to the next, and from image to image."""
        given = bind("TensorNHWC", ((), ("stride",), ("c", "wc", "hwc")), args, kwargs)
        self._stride = self.Stride(*given.values())

    @classmethod
    def packed(cls, extent: CoordLike) -> Self:
        """The layout with no gaps, for a tensor of size `extent`."""
        _, h, w, c = Tensor4DCoord(extent)
        return cls(c, w * c, h * w * c)

    def toRowMajor(self) -> RowMajor:
        """C++'s ``RowMajor(layout)``: a row for each pixel. Rows and images must have no gaps between."""
        return RowMajor(self._stride[0])

    def inverse(self, index: Integers) -> Tensor4DCoord:
        """The coordinate that lies `index` elements after the first."""
        if 0 in self._stride:
            raise ValueError(f"{self} has no inverse, since a stride is 0")
        n, in_image = truncated_divmod(integers(index, "index"), self._stride[2])
        h, in_row = truncated_divmod(in_image, self._stride[1])
        return Tensor4DCoord(n, h, *truncated_divmod(in_row, self._stride[0]))

    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tensor of size `extent`, which must fit within the strides."""
        (_, h, w, c), (pixel, row, image) = Tensor4DCoord(extent), self._stride
        if c > pixel or w * pixel > row or h * row > image:
            raise ValueError(f"the strides of {self} are too small for {Tensor4DCoord(extent)}")
        return super().capacity(extent)

    def _in_memory_order(self, n: Any, h: Any, w: Any, c: Any) -> tuple[Any, Any, Any, Any]:
        return c, w, h, n


class TensorNCHW(_TensorLayout):
    """Channels first, as PyTorch stores images by default: each channel is a row-major plane.

    The strides are those of h, c and n.
    """

    @classmethod
    def packed(cls, extent: CoordLike) -> Self:
        """The layout with no gaps, for a tensor of size `extent`."""
        _, h, w, c = Tensor4DCoord(extent)
        return cls((w, h * w, c * h * w))

    def _in_memory_order(self, n: Any, h: Any, w: Any, c: Any) -> tuple[Any, Any, Any, Any]:
        return w, h, c, n


class _InterleavedLayout(_TensorLayout, LayoutObject):
    _type: ClassVar[_Interleaved]


class _Interleaved(_TensorTypedefs, TypeValue[_InterleavedLayout]):
    def __init__(self, Interleave: int) -> None:
        self._arguments = (channels,) = tuple(at_least(1, Interleave=Interleave))
        self.kInterleave = channels
        """Channels in a group."""


class _NCxHWx(_InterleavedLayout):
    def _in_memory_order(self, n: Any, h: Any, w: Any, c: Any) -> tuple[Any, Any, Any, Any]:
        group, channel = truncated_divmod(c, self._type.kInterleave)
        return w * self._type.kInterleave + channel, h, group, n


class TensorNCxHWx(_Interleaved):
    """Channels in groups, each a plane whose pixels hold the group's channels: cuDNN's ``NC/xHWx``.

    A tensor core's 8-bit instruction can then load a pixel's channels as one vector. The strides are those of
    h, a group, and n.

    Args:
        Interleave: Channels in a group.
    """

    _object = _NCxHWx

    def packed(self, extent: CoordLike) -> _InterleavedLayout:
        """The layout with no gaps, for a tensor of size `extent`. A last, partial group is padded."""
        (_, h, w, c), x = Tensor4DCoord(extent), self.kInterleave
        return self((w * x, h * w * x, round_up(c, x) * h * w))


class _CxRSKx(_InterleavedLayout):
    def capacity(self, extent: CoordLike) -> int:
        """Elements to allocate for a tensor of size `extent`, a last partial group included."""
        return ceil_div(Tensor4DCoord(extent).c(), self._type.kInterleave) * self._stride[2]

    def _in_memory_order(self, n: Any, h: Any, w: Any, c: Any) -> tuple[Any, Any, Any, Any]:
        group, channel = truncated_divmod(c, self._type.kInterleave)
        return n * self._type.kInterleave + channel, w, h, group


class TensorCxRSKx(_Interleaved):
    """The layout of the filters that go with `TensorNCxHWx` images. K, R and S are n, h and w.

    For each group of channels and each tap, the filters lie side by side. The strides are those of w, h and a
    group.

    Args:
        Interleave: Channels in a group.
    """

    _object = _CxRSKx

    def packed(self, extent: CoordLike) -> _InterleavedLayout:
        """The layout with no gaps, for a tensor of size `extent`."""
        (n, h, w, _), x = Tensor4DCoord(extent), self.kInterleave
        return self((n * x, w * n * x, h * w * n * x))
