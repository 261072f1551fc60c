"""A call of an operator or of a library operation, as its caller gave it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..backends.problem import KernelConfig, Mnk, Operator
from ..core.affine_layouts import AffineRank2ColumnMajor
from ..core.blocked_layouts import Interleaved
from ..core.elements import ElementType
from ..core.integers import ceil_div
from ..core.layouts import ColumnMajor
from ..core.pointer import Pointer
from ..epilogue.thread._output_op import OutputOp


class Sizes(NamedTuple):
    m: int
    n: int
    k: int
    batch_count: int = 1
    split_k_slices: int = 1


class Form(NamedTuple):
    """What the template arguments fix of A, B, C or D."""

    axes: str
    """The sizes that count its rows and its columns, such as "mk"."""
    element: ElementType
    """As the kernel reads it."""
    layout: Any
    alignment: int
    alignment_name: str
    conjugate: bool
    aligns_both_extents: bool = True
    """CUTLASS 2.0's rule. From 2.9, only the extent along which an access runs is a multiple of it."""
    reordered: bool = False
    """Whether it is an interleaved B that has been through ``reorder_column``."""

    @property
    def orientation(self) -> tuple[bool, int]:
        """Whether the leading dimension separates rows, and how many at a time."""
        if isinstance(self.layout, Interleaved):
            return self.layout._is_row_major, self.layout.kInterleave
        return self.layout not in (ColumnMajor, AffineRank2ColumnMajor), 1

    def place(self, name: str, pointer: Any, strides: Sequence[int], batch_stride: int = 0) -> Place:
        """Where it lies, given the `strides` of its layout: one, or an affine layout's two."""
        if len(strides) == 1:
            return Place(name, pointer, strides[0], batch_stride)
        leading, step = strides if self.orientation[0] else strides[::-1]
        return Place(name, pointer, leading, batch_stride, step=step)

    def extents(self, sizes: Sizes) -> tuple[int, int]:
        return getattr(sizes, self.axes[0]), getattr(sizes, self.axes[1])

    def lines(self, sizes: Sizes) -> tuple[int, int]:
        """How many runs of neighbouring elements a matrix has, and their length."""
        is_row_major, group = self.orientation
        lines, length = self.extents(sizes)[:: 1 if is_row_major else -1]
        return ceil_div(lines, group), length * group


class Signature(NamedTuple):
    """All that the template arguments fix."""

    forms: Mapping[str, Form]
    """Of "A", "B", "C" and "D"."""
    accumulator: ElementType
    inner: Operator
    output_op: OutputOp[Any]
    tile: Mnk
    """As given. The kernel's step over K differs if its factors are unpacked."""
    config: KernelConfig


class Place(NamedTuple):
    """Where a caller says that A, B, C or D lies. Distances are in the pointer's elements."""

    name: str
    pointer: Pointer | None
    leading_dimension: int
    batch_stride: int = 0
    imaginary: int | None = None
    """If it is planar, the distance from a real part to its imaginary part."""
    step: int = 1
    """From an element to the next of its line. Only an affine layout has another."""
    indices: tuple[str, Pointer | None] | None = None
    """If its lines are gathered or scattered, the name of their indices, and where those are."""
    batch_stride_name: str = ""


class Request(NamedTuple):
    signature: Signature
    sizes: Sizes
    places: Mapping[str, Place]
    """Of "A", "B", "C" and "D"."""
    params: Any = None
    """The output operation's."""

    def operand(self, name: str) -> tuple[Form, Place, Sizes]:
        return self.signature.forms[name], self.places[name], self.sizes
