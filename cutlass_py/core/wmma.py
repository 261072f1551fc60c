"""The accumulators of ``nvcuda::wmma``."""

from __future__ import annotations

from typing import Any

import numpy as np

from .elements import element_type, float32, half_t, int32_t
from .instantiation import at_least, of_kind
from .shapes import GemmShape
from .template import TypeValue, static_assert

_SHAPES = (GemmShape(16, 16, 16), GemmShape(32, 8, 16), GemmShape(8, 32, 16))


class WmmaAccumulator(TypeValue[Any]):
    """The type ``nvcuda::wmma::fragment<accumulator, M, N, K, Element>``: an M by N matrix that a warp holds.

    WMMA does not say which lane holds which element, so here a fragment is the matrix itself.

    Args:
        Shape: The instruction: 16x16x16, 32x8x16 or 8x32x16.
        Element: ``half_t``, ``float32`` or ``int32_t``.
    """

    _namespace = "arch::"

    def __init__(self, Shape: GemmShape, Element: Any) -> None:
        element = element_type(Element)
        is_known = of_kind(Shape, GemmShape, "Shape") in _SHAPES
        static_assert(is_known, "a WMMA is 16x16x16, 32x8x16 or 8x32x16", Shape=Shape)
        is_known = element in (half_t, float32, int32_t)
        static_assert(is_known, "WMMA accumulates in half_t, float32 or int32_t", Element=element)
        self._arguments = Shape, element
        self.Shape = Shape
        """The instruction that it belongs to."""
        self.element_type = element
        """The type of its elements."""

    def __call__(self) -> np.ndarray[Any, Any]:
        """An M by N array of zeros."""
        return np.zeros((self.Shape.kM, self.Shape.kN), self.element_type.dtype)


class WmmaFragmentArray(TypeValue[Any]):
    """The type of `N` WMMA accumulators of type `T`. Its objects have the shape ``(fragments, M, N)``."""

    _namespace = ""

    def __init__(self, T: WmmaAccumulator, N: int) -> None:
        (count,) = at_least(1, N=N)
        self._arguments = of_kind(T, WmmaAccumulator, "T"), count
        self.Element = T
        """The type of each fragment."""
        self.kElements = count
        """How many fragments there are."""

    def __call__(self) -> np.ndarray[Any, Any]:
        """Fragments of zeros."""
        return np.stack([self.Element()] * self.kElements)
