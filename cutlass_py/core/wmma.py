"""The fragments of ``nvcuda::wmma``. WMMA hides which lane holds which element, so each is a whole matrix."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from .elements import ElementType, element_type, float32, half_t, int32_t
from .instantiation import at_least, of_kind
from .shapes import GemmShape
from .template import TypeValue, static_assert

SHAPES = (GemmShape(16, 16, 16), GemmShape(32, 8, 16), GemmShape(8, 32, 16))
"""The instructions for halves and 8-bit integers."""
SUB_BYTE_SHAPES = {4: GemmShape(8, 8, 32), 1: GemmShape(8, 8, 128)}
"""The instruction for each narrower width, in bits."""


class WmmaFragment(TypeValue[Any]):
    """What the fragments of A, B and C share."""

    element_type: ElementType
    _extent: tuple[int, int]
    """Rows and columns."""

    def __call__(self) -> np.ndarray[Any, Any]:
        """A matrix of zeros."""
        return np.zeros(self._extent, self.element_type.dtype)


class WmmaAccumulator(WmmaFragment):
    """The type ``nvcuda::wmma::fragment<accumulator, M, N, K, Element>``: an M by N matrix that a warp holds.

    WMMA does not say which lane holds which element, so here a fragment is the matrix itself.

    Args:
        Shape: The instruction: 16x16x16, 32x8x16 or 8x32x16; for ``int32_t``, also 8x8x32 or 8x8x128.
        Element: ``half_t``, ``float32`` or ``int32_t``.
    """

    _namespace = "arch::"

    def __init__(self, Shape: GemmShape, Element: Any) -> None:
        element = element_type(Element)
        is_known = of_kind(Shape, GemmShape, "Shape") in SHAPES
        static_assert(
            is_known or (element is int32_t and Shape in SUB_BYTE_SHAPES.values()),
            "a WMMA is 16x16x16, 32x8x16 or 8x32x16, or into int32_t, 8x8x32 or 8x8x128",
            Shape=Shape,
            Element=element,
        )
        is_known = element in (half_t, float32, int32_t)
        static_assert(is_known, "WMMA accumulates in half_t, float32 or int32_t", Element=element)
        self._arguments, self._extent = (Shape, element), (Shape.kM, Shape.kN)
        self.Shape = Shape
        """The instruction that it belongs to."""
        self.element_type = element
        """The type of its elements."""


class WmmaFactor(WmmaFragment):
    """The type ``nvcuda::wmma::fragment<matrix_a, ...>``, an M by K matrix, or ``matrix_b``, K by N.

    It is indexed by row and column whatever its `Layout`, which only says how it lies in memory.
    """

    def __init__(
        self, Use: Literal["matrix_a", "matrix_b"], Shape: GemmShape, Element: ElementType, Layout: Any
    ) -> None:
        self._arguments = Use, Shape, Element, Layout
        self._extent = (Shape.kM, Shape.kK) if Use == "matrix_a" else (Shape.kK, Shape.kN)
        self.Shape = Shape
        """The instruction that it belongs to."""
        self.element_type = Element
        """The type of its elements."""


class WmmaFragmentArray(TypeValue[Any]):
    """The type of `N` WMMA fragments of type `T`. Its objects are ``(fragments, rows, columns)`` arrays."""

    _namespace = ""

    def __init__(self, T: WmmaFragment, N: int) -> None:
        (count,) = at_least(1, N=N)
        if not isinstance(T, WmmaFragment):
            raise TypeError(f"T must be a WmmaAccumulator, or a fragment of an arch.Wmma, not {T!r}")
        self._arguments = T, count
        self.Element = T
        """The type of each fragment."""
        self.kElements = count
        """How many fragments there are."""

    def __call__(self) -> np.ndarray[Any, Any]:
        """Fragments of zeros."""
        return np.stack([self.Element()] * self.kElements)
