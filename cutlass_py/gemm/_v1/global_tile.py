"""How a block's threads cover a tile of a matrix in global memory."""

from __future__ import annotations

from typing import Any

from ...core.coord import Coord
from ...core.instantiation import PointerType, at_least, whole_element
from ...core.shape_algebra import ReshapeTile, Shape, positive, thread_index
from ...core.struct import NestedType
from ...core.template import Object, TypeValue
from ...core.tile_enums import GemmOperand, MatrixLayout, MemorySpace
from .operand import GemmMultiplicandTraits


class _DenseOffset(Object):
    def __call__(self, thread: int) -> Coord:
        """``(0, h, w, 0)``: the line of `thread`'s first access, and the scalar along that line."""
        traits = self._type._owner
        h, w = divmod(thread_index(thread), traits.Threads.kW)
        return Coord(0, h * traits.ThreadsDelta.kH, w * traits.ThreadsDelta.kW, 0)


class GemmGlobalTileTraits(TypeValue[Any]):
    """Which elements of a matrix's tile each thread touches in global memory.

    Whatever the layout, W is the contiguous dimension here, and H counts the lines that are a leading
    dimension apart. Threads follow one another along W, so that a warp's accesses are coalesced. Together
    they cover a patch of the tile, and repeat it `Iterations` times.

    Args:
        kOperand: Which matrix it is.
        kLayout: Its layout, a `v1.MatrixLayout`.
        Scalar: The type of an element.
        Tile: The tile, as ``Shape(1, lines, scalars in a line)``.
        Threads: The block's threads along H and W; usually ``Shape(1, warps, 32)``.
        kAccessSize: Scalars in one access. It must divide the line.
        const: Stands for C++'s ``Scalar const``: `Pointer` cannot write.
    """

    _namespace = "gemm::"

    def __init__(
        self,
        kOperand: GemmOperand.Kind,
        kLayout: MatrixLayout,
        Scalar: Any,
        Tile: Shape,
        Threads: Shape,
        kAccessSize: int,
        *,
        const: bool = False,
    ) -> None:
        positive(Tile=Tile, Threads=Threads)
        element, (access,) = whole_element(Scalar, "Scalar"), at_least(1, kAccessSize=kAccessSize)
        self._arguments = kOperand, kLayout, element, Tile, Threads, access
        self._const = bool(const)
        tile = ReshapeTile(Tile, access).Tile
        threads = (
            Threads
            if Threads.kW <= tile.kW
            else Shape(Threads.kD, Threads.kH * Threads.kW // tile.kW, tile.kW)
        )
        self.kOperand = kOperand
        """Which matrix the tile is part of."""
        self.kLayout = kLayout
        """That matrix's layout, which says whether a line is a row or a column."""
        self.Scalar = element
        """The type of an element, without any const."""
        self.Pointer = PointerType(element, const=const)
        """The type of a pointer into the matrix; to const, if the traits were made with ``const=True``."""
        self.kAccessSize = access
        """Scalars that one instruction moves."""
        self.kMemorySpace = MemorySpace.kGlobal
        """Always global memory."""
        self.Tile = tile
        """The tile counted in accesses: `kW` of them to a line, with `kC` scalars in each."""
        self.Threads = threads
        """The threads along H and W. If a line has fewer accesses than threads, they fold onto more lines."""
        self.ThreadsDelta = Shape(1, 1, tile.kC)
        """The distance between neighbouring threads: one line along H, and one access's scalars along W."""
        self.Delta = Shape(0, threads.kH, threads.kW * access)
        """A thread's steps from one access to its next: lines in `kH`, and scalars in `kW`."""
        self.ImmediateOffsetStrides = Shape(0, 0, threads.kW * tile.kC, access)
        """The steps that do not depend on the leading dimension, in scalars; so `kH` is 0."""
        self.Iterations = Shape(1, tile.kH // threads.kH, tile.kW // threads.kW, tile.kC // access)
        """The accesses that a thread makes: over lines in `kH`, and along a line in `kW`. Each rounds
        down."""
        self.MultiplicandTraits = GemmMultiplicandTraits(tile, kOperand, kLayout)
        """For A or B, whether K is the strided dimension, and so which way the tile moves in the main
        loop."""

    @property
    def ThreadOffset(self) -> NestedType[Any]:
        """The functor that says where in the tile each thread's first access is."""
        return _Dense.ThreadOffset(self)


class _SpreadOffset(Object):
    def __call__(self, thread: int) -> Coord:
        """``(0, column, row, 0)`` of `thread`'s first access, from the corner of the block's tile.

        A warp has `Iterations.kH` columns, `kStrideH` apart, and the next warp starts after them.
        """
        traits = self._type._owner
        _, line, row, _ = traits.Base.ThreadOffset()(thread)
        return Coord(0, line * traits.Iterations.kH * traits.kStrideH, row, 0)


class GemmGlobalTileCdTraits(GemmGlobalTileTraits):
    """Which elements of a column-major C or D each thread touches in one pass of `GemmEpilogue`.

    A thread owns several neighbouring columns but hands over one of them in a pass. So the columns of a pass
    are not neighbours in the matrix: they are `kStrideH` apart, and the following passes fill the gaps.

    Args:
        Scalar: The type of an element.
        Tile: What one pass carries, as ``Shape(1, columns, rows)``.
        Threads: The block's threads, as ``Shape(1, warps, 32)``.
        kStrideH: The distance in the matrix between consecutive columns of a pass.
        kAccessSize: Scalars in one access.
        const: Stands for C++'s ``Scalar const``, as for C.
    """

    Iterations: Shape
    """The accesses that a thread makes in one pass: columns in `kH`, and down each in `kW`."""
    Threads: Shape
    """The threads across columns (`kH`) and down a column (`kW`)."""
    ThreadsDelta: Shape
    """Scalars between neighbouring threads down a column, in `kW`."""
    ImmediateOffsetStrides: Shape
    """The steps down a column, in scalars. Being constants, they are folded into the instructions."""

    def __init__(
        self,
        Scalar: Any,
        Tile: Shape,
        Threads: Shape,
        kStrideH: int,
        kAccessSize: int,
        *,
        const: bool = False,
    ) -> None:
        (stride,) = at_least(1, kStrideH=kStrideH)
        arguments = GemmOperand.kC, MatrixLayout.kColumnMajor, Scalar, Tile, Threads, kAccessSize
        super().__init__(*arguments, const=const)
        base = GemmGlobalTileTraits(*arguments, const=const)
        self._arguments = base.Scalar, Tile, Threads, stride, base.kAccessSize
        self.Base = base
        """The traits of a column-major tile of C whose columns are neighbours. Other members come from it."""
        self.kStrideH = stride
        """The distance in the matrix between a thread's consecutive columns."""
        self.Delta = Shape(0, 0, base.Delta.kW, base.Delta.kC)
        """Scalars between a thread's accesses down a column, in `kW`. `kH` is 0, as the iterator's parameters
        hold the step between columns."""

    @property
    def ThreadOffset(self) -> NestedType[Any]:
        """The functor that gives the column and the row of each thread's first access."""
        return _Spread.ThreadOffset(self)


# C++ calls both functors ThreadOffset. The outer classes let them share that name in one module.
class _Dense:
    class ThreadOffset(NestedType[_DenseOffset]):
        """The functor that says where in the tile each thread's first access is."""

        _object = _DenseOffset


class _Spread:
    class ThreadOffset(NestedType[_SpreadOffset]):
        """The functor that gives the column and the row of each thread's first access."""

        _object = _SpreadOffset
