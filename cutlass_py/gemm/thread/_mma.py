"""One thread's matrix product, made of single instructions."""

from __future__ import annotations

from typing import Any, ClassVar

from ... import arch
from ...arch import _arithmetic
from ...arch._product import Product, ProductType, on_cpu, operands
from ...core.arch import OpMultiplyAdd
from ...core.blocked_layouts import ColumnMajorInterleaved, RowMajorInterleaved
from ...core.elements import half_t, int8_t, int32_t, uint1b_t
from ...core.layouts import TRANSPOSED, ColumnMajor, RowMajor
from ...core.shapes import Array, GemmShape
from ...core.template import Object, static_assert
from .._shapes import GemmShapeTranspose


class _ThreadProduct(Object):
    _type: ClassVar[_ThreadProductType]

    def __call__(self, D: Any, A: Any, B: Any, C: Any) -> None:
        """Fill `D` with ``A @ B + C``. It may be `C` itself.

        Each is a fragment that holds its matrix in the order of its layout. Leading axes, such as one for
        the threads, broadcast.
        """
        kind = self._type
        given = {
            "D": (D, kind.FragmentC),
            "A": (A, kind.FragmentA),
            "B": (B, kind.FragmentB),
            "C": (C, kind.FragmentC),
        }
        views = operands({name: (x, of.Element, (of.kElements,)) for name, (x, of) in given.items()})
        kind._product(on_cpu(kind, views), axes=1)


class _ThreadProductType(ProductType[_ThreadProduct]):
    _object = _ThreadProduct
    _product: Product

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.FragmentA = Array(self.ElementA, self.Shape.kMK)
        """All of A, in the order of `LayoutA`."""
        self.FragmentB = Array(self.ElementB, self.Shape.kKN)
        """All of B, in the order of `LayoutB`."""
        self.FragmentC = Array(self.ElementC, self.Shape.kMN)
        """All of C or D, in the order of `LayoutC`."""


class MmaGeneric(_ThreadProductType):
    """One thread's ``D = A @ B + C`` for any types and layouts, by 1x1x1 instructions in ascending K.

    Args:
        Shape: The product's size, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: The order of A in its fragment.
        ElementB: The type of B's elements.
        LayoutB: The order of B in its fragment.
        ElementC: The type of the accumulators.
        LayoutC: The order of the accumulators in their fragment.
        Operator: The operator of `MmaOp`.
    """

    def __init__(
        self,
        Shape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Operator: Any,
    ) -> None:
        super().__init__(Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Operator)
        self._arguments = Shape, *self._operands, Operator
        a, b, c = self._packed_places(*self._layouts)
        self._product = Product.of(a, b, c, *_arithmetic.cuda_core(*self._elements, fuses=False))
        self.MmaOp = arch.Mma(
            GemmShape(1, 1, 1), 1, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Operator
        )
        """The instruction that it repeats."""


class Mma(_ThreadProductType):
    """One thread's ``D = A @ B + C``, by the best instruction for its types. The SIMT kernels repeat it.

    Each output is one chain of multiply-adds in ascending K, rounded as `arch.Mma` rounds them. Halves go
    two to an instruction, which is fused, if C has an even number of them along its contiguous axis.
    Failing that, if K is even and contiguous in both factors, the even and the odd terms make two chains
    that are added at the end. Otherwise each product of halves is rounded before it is added.

    Args:
        Shape: The product's size, a `GemmShape`.
        ElementA: The type of A's elements.
        LayoutA: The order of A in its fragment.
        ElementB: The type of B's elements.
        LayoutB: The order of B in its fragment.
        ElementC: The type of the accumulators.
        LayoutC: The order of the accumulators in their fragment.
        Operator: Only `arch.OpMultiplyAdd`.
        Enable: ``bool``, or one of two special forms. With ``int8_t``, a column-major A and a row-major B of
            that type hold four neighbours along K together, as the four-way dot product needs. With None,
            C++'s ``void``, halves with a row-major C are multiplied by `TransposeMma`.
    """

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
        Enable: Any = bool,
    ) -> None:
        super().__init__(Shape, ElementA, LayoutA, ElementB, LayoutB, ElementC, LayoutC, Operator)
        Enable = bool if Enable is uint1b_t else Enable  # As an element type, that is C++'s `bool`.
        self._arguments = Shape, *self._operands, Operator, Enable
        static_assert(Operator is OpMultiplyAdd, "Operator must be OpMultiplyAdd", Operator=Operator)
        static_assert(
            any(Enable is each for each in (bool, int8_t, None)),
            "Enable must be bool, int8_t or None",
            Enable=Enable,
        )
        layouts, are_halves = self._layouts, self._elements == (half_t,) * 3
        if Enable is int8_t:
            static_assert(
                self._operands[:5] == (int8_t, ColumnMajor, int8_t, RowMajor, int32_t) and Shape.kK % 4 == 0,
                "Enable = int8_t needs a column-major A and a row-major B of int8_t, int32_t accumulators "
                "and a K that is a multiple of 4",
                Mma=self,
            )
            layouts = ColumnMajorInterleaved(4), RowMajorInterleaved(4), LayoutC
        if Enable is None:
            static_assert(
                are_halves and LayoutA in TRANSPOSED and LayoutB in TRANSPOSED and LayoutC is RowMajor,
                "Enable = None needs half_t throughout, a row- or column-major A and B, and a row-major C",
                Mma=self,
            )
        is_paired = are_halves and {RowMajor: Shape.kN, ColumnMajor: Shape.kM}.get(LayoutC, 1) % 2 == 0
        add, factor = _arithmetic.cuda_core(*self._elements, fuses=is_paired)
        is_along_k = layouts[:2] == (RowMajor, ColumnMajor) or Shape.kMN == 1
        if are_halves and not is_paired and is_along_k and Shape.kK % 2 == 0:
            add = _arithmetic.in_two_chains
        a, b, c = self._packed_places(*layouts)
        self._product = Product.of(a, b, c, add, factor)

    @property
    def TransposeMma(self) -> Mma:
        """Only where `Enable` is None: the product of B's transpose and A's, which fills D the same way."""
        if self._arguments[-1] is not None:
            raise AttributeError("only the Mma whose Enable is None has a TransposeMma")
        a, b = TRANSPOSED[self.LayoutB], TRANSPOSED[self.LayoutA]
        return Mma(GemmShapeTranspose(self.Shape), half_t, a, half_t, b, half_t, ColumnMajor)
