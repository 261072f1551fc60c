"""A warp's complex product, made of real tensor-core instructions."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...core.instantiation import of_kind
from ...core.shapes import GemmShape, MatrixShape
from ...core.sizes import RealType
from ...core.template import Object, static_assert
from ...core.type_ids import ComplexTransform
from ._accumulators import MmaTensorOpAccumulatorTileIterator
from ._tensor_op import TensorOp
from ._turing_iterator import MmaTensorOpMultiplicandTileIterator


class _Complex(Object):
    _type: ClassVar[MmaComplexTensorOp]

    def __init__(self) -> None:
        """There is nothing to set."""
        self._mma = self._type.Policy.Operator()

    def __call__(self, D: Any, A: Any, B: Any, C: Any) -> None:
        """Fill `D` with ``A @ B + C`` for the k-group at the start of `A` and `B`. `D` may be `C`.

        `A` and `B` are complex. `C` and `D` have each lane's real parts, and then its imaginary parts.
        """
        kind = self._type
        kind._check_fragments(D, A, B, C)
        a = A.conj() if kind.kTransformA is ComplexTransform.kConjugate else A
        b = B.conj() if kind.kTransformB is ComplexTransform.kConjugate else B
        real, imag = np.split(C, 2, axis=-1)
        real = kind._product(self._mma, a.real, b.real, real)
        imag = kind._product(self._mma, a.real, b.imag, imag)
        real = kind._product(self._mma, -a.imag, b.imag, real)
        imag = kind._product(self._mma, a.imag, b.real, imag)
        D[...] = np.concatenate([real, imag], axis=-1)


class MmaComplexTensorOp(TensorOp[_Complex]):
    """A warp's complex product, as four real products on the tensor cores.

    It needs an 8x8x4 instruction that takes one element of A and one of B from each lane. CUTLASS 2.0 has
    none, so `arch.Mma` adds Ampere's for ``float64``, which makes the elements ``complex128``.

    Args:
        Shape: The warp's tile, a `GemmShape`.
        RealElementA: The type of A's elements. Despite the name it is complex, as in C++.
        LayoutA: `RowMajor` or `ColumnMajor`.
        RealElementB: The complex type of B's elements.
        LayoutB: `RowMajor` or `ColumnMajor`.
        RealElementC: The complex type of the result.
        LayoutC: The layout that `IteratorC` takes.
        Policy: A `MmaTensorOpPolicy` of the real instruction.
        TransformA: Whether A is conjugated.
        TransformB: Whether B is conjugated.
    """

    _object = _Complex

    def __init__(
        self,
        Shape: GemmShape,
        RealElementA: Any,
        LayoutA: Any,
        RealElementB: Any,
        LayoutB: Any,
        RealElementC: Any,
        LayoutC: Any,
        Policy: Any,
        TransformA: ComplexTransform = ComplexTransform.kNone,
        TransformB: ComplexTransform = ComplexTransform.kNone,
    ) -> None:
        self.kTransformA = of_kind(TransformA, ComplexTransform, "TransformA")
        """Whether A is conjugated."""
        self.kTransformB = of_kind(TransformB, ComplexTransform, "TransformB")
        """Whether B is conjugated."""
        operands = RealElementA, LayoutA, RealElementB, LayoutB, RealElementC, LayoutC
        super().__init__(Shape, *operands, Policy, TransformA, TransformB)
        self.MmaIterations = MatrixShape(*self._grid)
        """The instructions down and across the tile, in each of the four real products."""

    def _real_elements(self) -> tuple[Any, ...]:
        return tuple(RealType(each).Type for each in super()._real_elements())

    def _iterators(self) -> tuple[Any, Any, Any]:
        elements, instruction = super()._real_elements(), self.Policy.Operator
        static_assert(
            {each.kind for each in elements} == {"complex"}, "A, B and C must be complex", Elements=elements
        )
        static_assert(
            instruction.Shape == GemmShape(8, 8, 4)
            and instruction.FragmentA.kElements == instruction.FragmentB.kElements == 1,
            "the instruction must be 8x8x4, and take one element of A and one of B from each lane",
            Operator=instruction,
        )
        return self._iterators_from(MmaTensorOpMultiplicandTileIterator, MmaTensorOpAccumulatorTileIterator)
