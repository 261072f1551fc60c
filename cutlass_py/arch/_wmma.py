"""The tensor cores through CUDA's portable interface."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

from ..core.arch import OpMultiplyAdd, OpXorPopc
from ..core.elements import float32, half_t, int4b_t, int8_t, int32_t, uint1b_t, uint8_t
from ..core.layouts import ColumnMajor, RowMajor
from ..core.shapes import GemmShape
from ..core.template import Object, static_assert
from ..core.wmma import SHAPES, SUB_BYTE_SHAPES, WmmaAccumulator, WmmaFactor
from . import _arithmetic
from ._product import Product, ProductType, on_cpu, operands


class _Wmma(Object):
    _type: ClassVar[Wmma]

    def __call__(self, D: Any, A: Any, B: Any, C: Any) -> None:
        """Fill `D` with ``A @ B + C``. It may be `C` itself.

        Each is a whole matrix. Leading axes broadcast, so one call can stand for many instructions.
        """
        kind = self._type
        given = {
            "D": (D, kind.FragmentC),
            "A": (A, kind.FragmentA),
            "B": (B, kind.FragmentB),
            "C": (C, kind.FragmentC),
        }
        views = operands({name: (x, of.element_type, of._extent) for name, (x, of) in given.items()})
        _product(kind)(on_cpu(kind, views), axes=2)


class Wmma(ProductType[_Wmma]):
    """A warp's tensor-core product through ``nvcuda::wmma``, which hides what each lane holds.

    So a fragment is a whole matrix here, indexed by row and column. The layouts only say how the matrices
    lie in memory when they are loaded and stored. Sums are rounded as `Mma` rounds them.

    ================= ================= ============================ ==================== =====
    A and B           C                 Shape                        Layouts of A and B   Since
    ================= ================= ============================ ==================== =====
    half_t            half_t or float32 16x16x16, 32x8x16 or 8x32x16 row- or column-major Sm70
    int8_t or uint8_t int32_t           16x16x16, 32x8x16 or 8x32x16 row- or column-major Sm72
    int4b_t           int32_t           8x8x32                       row, column          Sm75
    uint1b_t          int32_t           8x8x128                      row, column          Sm75
    ================= ================= ============================ ==================== =====

    Args:
        Shape: The instruction's size, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: The order of A in memory.
        ElementB: The type of B's elements, which is that of A's.
        LayoutB: The order of B in memory.
        ElementC: The type of the accumulators.
        LayoutC: The order of the accumulators in memory.
        Operator: `OpXorPopc` for ``uint1b_t``, and `OpMultiplyAdd` for the others.
    """

    _object = _Wmma

    def __init__(
        self,
        Shape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Operator: Any = OpMultiplyAdd,
    ) -> None:
        super().__init__(Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Operator)
        self._arguments = Shape, *self._operands, Operator
        self._check()
        self.FragmentA = WmmaFactor("matrix_a", Shape, self.ElementA, LayoutA)
        """A, as an M by K array."""
        self.FragmentB = WmmaFactor("matrix_b", Shape, self.ElementB, LayoutB)
        """B, as a K by N array."""
        self.FragmentC = WmmaAccumulator(Shape, self.ElementC)
        """C or D, as an M by N array."""

    def _check(self) -> None:
        element, is_sub_byte = self.ElementA, self.ElementA.bits < 8
        static_assert(
            element in (half_t, int8_t, uint8_t, int4b_t, uint1b_t),
            "WMMA multiplies half_t, int8_t, uint8_t, int4b_t or uint1b_t",
            ElementA=element,
        )
        allowed: dict[str, tuple[Any, ...]] = {
            "ElementB": (element,),
            "ElementC": (half_t, float32) if element is half_t else (int32_t,),
            "Shape": (SUB_BYTE_SHAPES[element.bits],) if is_sub_byte else SHAPES,
            "LayoutA": (RowMajor,) if is_sub_byte else (RowMajor, ColumnMajor),
            "LayoutB": (ColumnMajor,) if is_sub_byte else (RowMajor, ColumnMajor),
            "Operator": (OpXorPopc if element is uint1b_t else OpMultiplyAdd,),
        }
        for name, values in allowed.items():
            rule = f"{name} of a WMMA on {element} must be {' or '.join(map(str, values))}"
            static_assert(getattr(self, name) in values, rule, **{name: getattr(self, name)})


@functools.cache
def _product(kind: Wmma) -> Product:
    a, b, c = kind._packed_places(RowMajor, RowMajor, RowMajor)
    return Product.of(a, b, c, *_arithmetic.tensor_core(kind.ElementC, kind.Operator))
