"""A block's product of one row and a matrix. No thread needs another's data, so nothing is shared."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

import numpy as np

from ...core.coord import CoordLike
from ...core.elements import element_type
from ...core.instantiation import of_kind
from ...core.integers import ceil_div
from ...core.layouts import ColumnMajor, RowMajor
from ...core.named_coords import GemmCoord
from ...core.shapes import GemmShape, MatrixShape
from ...core.template import Object, TypeValue, static_assert
from ...core.threads import fragment, zeros
from ...layout import PitchLinearShape
from ...transform import (
    PitchLinearTilePolicyStripminedThreadContiguous,
    PitchLinearTilePolicyStripminedThreadStrided,
)
from ...transform.threadblock import PredicatedTileIterator
from .. import thread


def _by_columns(tile: MatrixShape, access: MatrixShape, layout: Any, threads: int) -> Any:
    """The thread map that gives each thread a few neighbouring columns of `tile`."""
    if layout is RowMajor:
        lines = PitchLinearShape(tile.kColumn, tile.kRow)
        return PitchLinearTilePolicyStripminedThreadContiguous(lines, threads, access.kColumn)
    lines = PitchLinearShape(tile.kRow, tile.kColumn)
    return PitchLinearTilePolicyStripminedThreadStrided(lines, threads, access.kRow)


class DefaultGemvCore(TypeValue[Any]):
    """Chooses the parts of a `Gemv`. Every thread reads all of the row A, and its own few columns of B.

    Args:
        Shape: What the block does in one step, a `GemmShape` whose M is 1.
        ThreadShape: 1, the columns of one thread, and the elements along K in one access. A row-major A or a
            column-major B is read along K, so then that K must be 1 or the block's.
        ElementA: The type of A's elements.
        LayoutA: `RowMajor` or `ColumnMajor`.
        ElementB: The type of B's elements.
        LayoutB: `RowMajor` or `ColumnMajor`.
        ElementC: The type of the accumulators.
        LayoutC: `RowMajor` or `ColumnMajor`.
    """

    def __init__(
        self,
        Shape: GemmShape,
        ThreadShape: GemmShape,
        ElementA: Any,
        LayoutA: Any,
        ElementB: Any,
        LayoutB: Any,
        ElementC: Any,
        LayoutC: Any,
    ) -> None:
        block, each = of_kind(Shape, GemmShape, "Shape"), of_kind(ThreadShape, GemmShape, "ThreadShape")
        a, b, c = map(element_type, (ElementA, ElementB, ElementC))
        shapes = {"Shape": block, "ThreadShape": each}
        static_assert(block.kM == each.kM == 1, "a GEMV has one row, so both shapes' M must be 1", **shapes)
        static_assert(
            each.kK in (1, 2, 4, 8, 16, 32), "ThreadShape's K must be 1, 2, 4, 8, 16 or 32", **shapes
        )
        static_assert(
            block.kCount > 0 and each.kN > 0 and block.kN % each.kN == block.kK % each.kK == 0,
            "Shape must be a whole number of ThreadShapes",
            **shapes,
        )
        for name, layout in {"LayoutA": LayoutA, "LayoutB": LayoutB, "LayoutC": LayoutC}.items():
            static_assert(
                layout in (RowMajor, ColumnMajor), f"{name} must be RowMajor or ColumnMajor", **{name: layout}
            )
        self._arguments = block, each, a, LayoutA, b, LayoutB, c, LayoutC
        self.Shape = block
        """What the block does in one step."""
        self.ThreadShape = each
        """1, the columns of one thread, and the elements along K in one access."""
        self.ElementA = a
        """The type of A's elements."""
        self.LayoutA = LayoutA
        """The layout of A."""
        self.ElementB = b
        """The type of B's elements."""
        self.LayoutB = LayoutB
        """The layout of B."""
        self.ElementC = c
        """The type of the accumulators."""
        self.LayoutC = LayoutC
        """The layout of C."""
        threads = block.kN // each.kN
        self.kThreadsPerN = threads
        """The threads that share one product."""

        tile_a, tile_b, tile_c = (
            MatrixShape(1, block.kK),
            MatrixShape(block.kK, block.kN),
            MatrixShape(1, block.kN),
        )
        self.IteratorPolicyA = _by_columns(tile_a, MatrixShape(1, each.kK), LayoutA, 1)
        """The thread map of A. It has one thread, whose part every thread plays."""
        self.IteratorA = PredicatedTileIterator(tile_a, a, LayoutA, 1, self.IteratorPolicyA)
        """What reads A from global memory. Make it with the thread id 0."""
        self.IteratorPolicyB = _by_columns(tile_b, MatrixShape(each.kK, each.kN), LayoutB, threads)
        """The thread map of B, which gives each thread neighbouring columns."""
        self.IteratorB = PredicatedTileIterator(tile_b, b, LayoutB, 0, self.IteratorPolicyB)
        """What reads B from global memory."""
        self.IteratorPolicyC = _by_columns(tile_c, MatrixShape(1, each.kN), LayoutC, threads)
        """The thread map of C, which gives each thread the same columns as of B."""
        self.IteratorC = PredicatedTileIterator(tile_c, c, LayoutC, 0, self.IteratorPolicyC)
        """What moves the accumulators to or from global memory."""
        self.MmaSimtOp = thread.Mma(GemmShape(1, each.kN, block.kK), a, LayoutA, b, LayoutB, c, LayoutC)
        """One thread's product in one step."""
        self.Operator = self.MmaSimtOp
        """The same as `MmaSimtOp`."""


class _Gemv(Object):
    _type: ClassVar[Gemv]

    def __init__(self) -> None:
        """There is nothing to set."""

    def __call__(
        self, problem_size: CoordLike, accum: Any, iterator_A: Any, iterator_B: Any, src_accum: Any
    ) -> None:
        """Fill `accum` with ``A @ B + src_accum``, over the K of `problem_size`.

        The accumulators have a row for each thread of `iterator_B`. Neither iterator moves.
        """
        kind, k = self._type, GemmCoord(problem_size).k()
        threads = _threads(iterator_B, np.shape(accum)[:-1])
        fragment(accum, kind.FragmentC, threads, "accum", writes=True)
        sums = fragment(src_accum, kind.FragmentC, threads, "src_accum").copy()
        is_read_along_k = kind.IteratorA.Layout is RowMajor or kind.IteratorB.Layout is ColumnMajor
        if is_read_along_k and k % kind.ThreadShape.kK:
            raise ValueError(
                f"K must be a multiple of the {kind.ThreadShape.kK} elements in an access, not {k}"
            )

        readers = copy.copy(iterator_A), copy.copy(iterator_B)
        a, b = (
            zeros(of, _threads(reader, threads))
            for reader, of in zip(readers, (kind.FragmentA, kind.FragmentB), strict=True)
        )
        multiply_add = kind.Operator()
        for _ in range(ceil_div(k, kind.Shape.kK)):
            for reader, frag in zip(readers, (a, b), strict=True):
                reader.load(frag)
                reader.increment()
            multiply_add(sums, a, b, sums)
        accum[...] = sums


def _threads(iterator: Any, otherwise: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the ids that `iterator` was made with. A user's own iterator need not tell."""
    return np.shape(iterator._threads) if hasattr(iterator, "_threads") else otherwise


class Gemv(TypeValue[_Gemv]):
    """A block's main loop for a row times a matrix, straight from global memory to each thread's registers.

    Args:
        Core: Its parts, as a `DefaultGemvCore` has them.
    """

    _object = _Gemv

    def __init__(self, Core: Any) -> None:
        self._arguments = (Core,)
        self.Shape = Core.Shape
        """What the block does in one step."""
        self.ThreadShape = Core.ThreadShape
        """1, the columns of one thread, and the elements along K in one access."""
        self.Operator = Core.Operator
        """One thread's product in one step."""
        self.IteratorA = Core.IteratorA
        """What reads A from global memory."""
        self.IteratorB = Core.IteratorB
        """What reads B from global memory."""
        self.IteratorC = Core.IteratorC
        """What moves the accumulators to or from global memory."""
        self.FragmentA = Core.IteratorA.Fragment
        """One step's part of the row A."""
        self.FragmentB = Core.IteratorB.Fragment
        """One step's part of a thread's columns of B."""
        self.FragmentC = Core.Operator.FragmentC
        """A thread's accumulators, one for each of its columns."""
