"""What the products of a warp share."""

from __future__ import annotations

from typing import Any, TypeVar

from ...core.arch import WARP_SIZE
from ...core.elements import element_type
from ...core.instantiation import of_kind
from ...core.shapes import GemmShape
from ...core.template import Object, TypeValue

_Object = TypeVar("_Object", bound=Object)


class WarpSize(TypeValue[Any]):
    """The number of threads in a warp.

    Args:
        OperatorClass: A tag such as `arch.OpClassSimt`. The answer is the same for all.
    """

    def __init__(self, OperatorClass: Any) -> None:
        self._arguments = (OperatorClass,)
        self.value = WARP_SIZE
        """Always 32."""


class WarpMma(TypeValue[_Object]):
    """The type of a warp's matrix product. `more` are the template arguments after `Policy`."""

    def __init__(
        self,
        Shape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
        Policy: Any,
        *more: Any,
    ) -> None:
        a, b, c = map(element_type, (ElementA, ElementB, ElementC))
        self._arguments = (
            of_kind(Shape, GemmShape, "Shape"),
            a,
            LayoutA,
            b,
            LayoutB,
            c,
            LayoutC,
            Policy,
            *more,
        )
        self.Shape = Shape
        """The warp's part of the block's tile. One call covers all its M and N, but one step of its K."""
        self.ElementA = a
        """The type of A's elements."""
        self.LayoutA = LayoutA
        """The layout of A in shared memory."""
        self.ElementB = b
        """The type of B's elements."""
        self.LayoutB = LayoutB
        """The layout of B in shared memory."""
        self.ElementC = c
        """The type of the accumulators."""
        self.LayoutC = LayoutC
        """The layout of the matrix that `IteratorC` loads and stores."""
        self.Policy = Policy
        """How the product divides into instructions."""
        iterator_a, iterator_b, iterator_c = self._iterators()
        self.IteratorA = iterator_a
        """Loads A from shared memory, one step along K at a time."""
        self.FragmentA = iterator_a.Fragment
        """The registers that `IteratorA` fills."""
        self.IteratorB = iterator_b
        """Loads B from shared memory, one step along K at a time."""
        self.FragmentB = iterator_b.Fragment
        """The registers that `IteratorB` fills."""
        self.IteratorC = iterator_c
        """Moves the accumulators to and from a matrix, and so tells which lane holds which."""
        self.FragmentC = iterator_c.Fragment
        """The accumulators."""

    def _iterators(self) -> tuple[Any, Any, Any]:
        """The types of the iterators of A, B and C."""
        raise NotImplementedError
