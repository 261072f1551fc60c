"""What every main loop has: a policy, shared memory for A and B, and each warp's way to read it."""

from __future__ import annotations

from typing import Any, ClassVar

from ...core.aligned_buffer import AlignedBuffer
from ...core.instantiation import at_least, of_kind
from ...core.shapes import GemmShape, MatrixShape
from ...core.struct import NestedType, object_of
from ...core.template import Object, TypeValue, static_assert
from ...core.tensor_ref import TensorRef, TensorRefType


class MmaPolicy(TypeValue[Any]):
    """What a main loop needs to know of its warps: their product, and how to pad the tiles that they read.

    Args:
        Operator: One warp's product, from `gemm.warp`.
        SmemPaddingA: Rows and columns to add to A in shared memory, a `MatrixShape`.
        SmemPaddingB: Likewise for B.
        PartitionsK: Warps that share each step over K.
    """

    def __init__(
        self, Operator: Any, SmemPaddingA: MatrixShape, SmemPaddingB: MatrixShape, PartitionsK: int = 1
    ) -> None:
        self.Operator = Operator
        """One warp's product. Its iterators and layouts say how shared memory is read."""
        self.SmemPaddingA = of_kind(SmemPaddingA, MatrixShape, "SmemPaddingA")
        """Unused rows and columns after A's tiles, which move successive lines to different banks."""
        self.SmemPaddingB = of_kind(SmemPaddingB, MatrixShape, "SmemPaddingB")
        """Unused rows and columns after B's tiles."""
        self.kPartitionsK = at_least(1, PartitionsK=PartitionsK)[0]
        """Warps that share each step over K. Each keeps its own sums, and the epilogue adds them."""
        self._arguments = Operator, SmemPaddingA, SmemPaddingB, self.kPartitionsK


def warp_count(Shape: GemmShape, WarpShape: GemmShape) -> GemmShape:
    """The warps along each axis of a block's tile, which they must cover exactly."""
    tile, warp = (
        of_kind(Shape, GemmShape, "Shape").toCoord(),
        of_kind(WarpShape, GemmShape, "WarpShape").toCoord(),
    )
    divides = all(whole and part and whole % part == 0 for whole, part in zip(tile, warp, strict=True))
    static_assert(divides, "the warp's tile must divide the block's", Shape=Shape, WarpShape=WarpShape)
    return GemmShape(*tile / warp)


class _Tiles(Object):
    _type: ClassVar[SharedStorage]

    def __init__(self) -> None:
        """Allocate one block's tiles. The iterators' accesses to them are checked for races."""
        kind, operator = self._type, self._type._owner.Operator
        self.operand_A = AlignedBuffer(operator.ElementA, kind.ShapeA.kCount)()
        """The memory of A's stages."""
        self.operand_B = AlignedBuffer(operator.ElementB, kind.ShapeB.kCount)()
        """The memory of B's stages."""

    def operand_A_ref(self) -> TensorRef:
        """`operand_A` as a matrix of `ShapeA`. Index it by row and column to see what a stage holds."""
        ref: TensorRef = self._type._owner.TensorRefA(self.operand_A.data(), self._type.LayoutA())
        return ref

    def operand_B_ref(self) -> TensorRef:
        """`operand_B` as a matrix of `ShapeB`."""
        ref: TensorRef = self._type._owner.TensorRefB(self.operand_B.data(), self._type.LayoutB())
        return ref


class SharedStorage(NestedType[_Tiles]):
    """A main loop's shared memory: for each of A and B, one matrix whose stages follow each other along K."""

    _object = _Tiles

    def __init__(self, _owner: MmaBase) -> None:
        super().__init__(_owner)
        shape, a, b = _owner.Shape, _owner.Policy.SmemPaddingA, _owner.Policy.SmemPaddingB
        depth = shape.kK * _owner.kStages
        self.ShapeA = MatrixShape(shape.kM + a.kRow, depth + a.kColumn)
        """A's stages side by side, with the policy's padding."""
        self.ShapeB = MatrixShape(depth + b.kRow, shape.kN + b.kColumn)
        """B's stages one below the other, with the policy's padding."""

    def LayoutA(self) -> Any:
        """The layout object of A in shared memory: the warp's layout, packed to `ShapeA`."""
        return self._owner.Operator.LayoutA.packed((self.ShapeA.kRow, self.ShapeA.kColumn))

    def LayoutB(self) -> Any:
        """The layout object of B in shared memory: the warp's layout, packed to `ShapeB`."""
        return self._owner.Operator.LayoutB.packed((self.ShapeB.kRow, self.ShapeB.kColumn))


class WarpReaders(Object):
    _type: ClassVar[MmaBase]

    def __init__(self, shared_storage: Any, thread_idx: Any, warp_idx: Any, lane_idx: Any) -> None:
        """Point every warp's iterators at the corner of the first stage. A subclass moves them apart."""
        kind = self._type
        tiles = object_of(shared_storage, kind.SharedStorage, "shared_storage", "type")
        self.warp_tile_iterator_A_: Any = kind.Operator.IteratorA(tiles.operand_A_ref(), lane_idx)
        """What reads A from shared memory into the warps' fragments. It is there for subclasses."""
        self.warp_tile_iterator_B_: Any = kind.Operator.IteratorB(tiles.operand_B_ref(), lane_idx)
        """What reads B from shared memory into the warps' fragments. It is there for subclasses."""


class MmaBase(TypeValue[Any]):
    """The part of a main loop that does not depend on its schedule. Derive from it to write your own.

    Args:
        Shape: The block's tile and its step over K, a `GemmShape`.
        Policy: An `MmaPolicy`.
        Stages: Steps over K that shared memory holds at once.
        Enable: Ignored. C++ selects specializations with it.
    """

    _object: ClassVar[type[Object]] = WarpReaders

    def __init__(self, Shape: GemmShape, Policy: Any, Stages: int, Enable: Any = bool) -> None:
        operator = Policy.Operator
        self.Shape = Shape
        """The block's tile of the output, and its step over K."""
        self.Policy = Policy
        """The warp's product and the padding."""
        self.Operator = operator
        """One warp's product."""
        self.WarpGemm = operator.Shape
        """One warp's share of `Shape`."""
        self.WarpCount = warp_count(Shape, operator.Shape)
        """The warps along each axis of `Shape`. Their numbers run along M first, then N, then K."""
        self.kWarpGemmIterations = operator.Shape.kK // operator.Policy.MmaShape.kK
        """Calls of `Operator` in one step. Each takes a k-group: as much of K as one instruction does."""
        self.kStages = at_least(1, Stages=Stages)[0]
        """Steps over K that shared memory holds at once."""
        self.TensorRefA = TensorRefType(operator.ElementA, operator.LayoutA)
        """A reference to A in shared memory."""
        self.TensorRefB = TensorRefType(operator.ElementB, operator.LayoutB)
        """A reference to B in shared memory."""
        self._arguments = Shape, Policy, self.kStages
        static_assert(
            Policy.kPartitionsK == self.WarpCount.kK,
            "the policy must have a partition for each warp along K",
            kPartitionsK=Policy.kPartitionsK,
            WarpCount=self.WarpCount,
        )

    @property
    def SharedStorage(self) -> SharedStorage:
        """The shared memory of one block. Main loops with one shape, policy and stage count share it."""
        return SharedStorage(MmaBase(self.Shape, self.Policy, self.kStages))
