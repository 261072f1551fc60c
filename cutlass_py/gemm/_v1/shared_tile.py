"""How a block's threads read A and B from shared memory."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

from ...core.arch import WARP_SIZE
from ...core.coord import Coord
from ...core.instantiation import PointerType, at_least, whole_element
from ...core.shape_algebra import ReshapeTile, Shape, positive, thread_index
from ...core.struct import NestedType
from ...core.template import Object, TypeValue
from ...core.tile_enums import GemmOperand, MemorySpace
from .operand import GetExtent


class ThreadPlace(NamedTuple):
    """A thread's lane and warp along M and N, and its slice of K."""

    lane_m: int
    lane_n: int
    warp_m: int
    warp_n: int
    slice: int

    @staticmethod
    def of(thread: int, warps: Shape) -> ThreadPlace:
        warp, lane = divmod(thread_index(thread), WARP_SIZE)
        rest, warp_m = divmod(warp, warps.kW)
        return ThreadPlace(
            lane // 2 % 8, lane // 16 * 2 + lane % 2, warp_m, rest % warps.kH, rest // warps.kH
        )


class _ThreadOffset(Object):
    def __call__(self, thread: int) -> Coord:
        """``(0, 0, offset, 0)``, where `offset` is in scalars from the tile's start to `thread`'s first load.

        A warp is 8 lanes along M by 4 along N, whatever `ThreadsPerWarp` says. Bits 1 to 3 of the lane's
        number give its place along M, which A uses; bits 4 and 0 its place along N, which B uses. So
        lanes 0 and 1 read the same scalars of A, and lanes 0 and 2 the same of B. The offset is that place,
        plus the lanes of the warps before it, times `kAccessSize`. A warp in slice s of K starts s rows down.
        """
        traits = self._type._owner
        at = ThreadPlace.of(thread, traits.Warps)
        warp, lane = (at.warp_m, at.lane_m) if traits.kOperand is GemmOperand.kA else (at.warp_n, at.lane_n)
        access = warp * traits.kThreadsPerWarp + lane
        return Coord(0, 0, at.slice * traits.TileWithSkew.kW + access * traits.kAccessSize, 0)


class ThreadOffset(NestedType[_ThreadOffset]):
    """The functor that says where in the tile each thread's first load is."""

    _object = _ThreadOffset


class SharedLoadTileTraits(TypeValue[Any]):
    """What the traits of A and of B have in common, which is everything but the operand."""

    _namespace = "gemm::"
    _operand: ClassVar[GemmOperand.Kind]

    def __init__(
        self,
        Scalar: Any,
        OutputTile: Shape,
        Warps: Shape,
        ThreadsPerWarp: Shape,
        InstructionShape: Shape,
        kStages: int,
        kScalarsPerLds: int,
        kSkew: int = 0,
        *,
        const: bool = False,
    ) -> None:
        element = whole_element(Scalar, "Scalar")
        positive(
            OutputTile=OutputTile,
            Warps=Warps,
            ThreadsPerWarp=ThreadsPerWarp,
            InstructionShape=InstructionShape,
        )
        (stages, access), (skew,) = (
            at_least(1, kStages=kStages, kScalarsPerLds=kScalarsPerLds),
            at_least(0, kSkew=kSkew),
        )
        self._arguments = element, OutputTile, Warps, ThreadsPerWarp, InstructionShape, stages, access, skew
        self._const = bool(const)

        extent, warps, lanes = (
            GetExtent(self._operand, x).kExtent for x in (OutputTile, Warps, ThreadsPerWarp)
        )
        data = Shape(stages, OutputTile.kD // InstructionShape.kD, extent * InstructionShape.kD)
        padded = Shape(stages, data.kH, data.kW + skew)
        in_loads = ReshapeTile(data, access).Tile
        delta = Shape(padded.kW * Warps.kD, 0, warps * lanes * access, 0)
        self.kOperand = self._operand
        """The matrix that the tile holds. A row of A's tile runs along M, and a row of B's along N."""
        self.Scalar = element
        """The type of an element, without any const."""
        self.Pointer = PointerType(element, const=const)
        """The type of a pointer into the tile; to const, if the traits were made with ``const=True``."""
        self.TileWithoutSkew_ = data
        """The data alone, in scalars: stages, rows in a stage, scalars in a row.

        A row is one step of the main loop. If the instruction takes several values of K at once, as ``dp4a``
        takes 4, they lie side by side, so there are that many times fewer rows, each that many times
        longer."""
        self.TileWithSkew = padded
        """`TileWithoutSkew_` with `kSkew` scalars after each row. Its `kW` is the row pitch."""
        self.TileWithoutSkew = in_loads
        """`TileWithoutSkew_` counted in loads: `kW` of them cover a row, with `kC` scalars in each."""
        self.Tile = ReshapeTile(padded, access).Tile
        """`TileWithSkew` counted in loads. This is the shared memory that the kernel must allocate."""
        self.Warps = Warps
        """How the block's warps are arranged along K, N and M. With `kD` above 1, groups of warps split K."""
        self.ThreadsPerWarp = ThreadsPerWarp
        """A warp's lanes along K, N and M. Only ``Shape(1, 4, 8)`` agrees with `ThreadOffset`."""
        self.kAccessSize = access
        """Scalars that one load moves. Sixteen bytes is the most for one instruction."""
        self.kSkew = skew
        """Unused scalars after each row.

        It does nothing for these loads, which stay within one row. It is for the stores that fill the tile:
        when K is contiguous in global memory, a warp writes down a column, and without a skew every row of a
        column would be on the same bank."""
        self.kMemorySpace = MemorySpace.kShared
        """Always shared memory."""
        self.kWarps = warps
        """Warps side by side along a row. The block's other warps read the same scalars as one of these."""
        self.kThreadsPerWarp = lanes
        """Lanes of one warp side by side along a row. The other lanes read the same scalars, by broadcast."""
        self.Iterations = Shape(1, 1, in_loads.kW // warps // lanes)
        """The loads that a thread makes from one row, in `kW`. It rounds down, to 0 if the row is too
        short."""
        self.ImmediateOffsetStrides = delta
        """The same as `Delta`. Being constants, these steps are folded into the load instructions."""
        self.Delta = delta
        """A thread's steps, in scalars. `kW` is to its next load in a row, past every other thread's load.
        `kD` is to its next row, past the rows of the other slices of K."""

    @property
    def ThreadOffset(self) -> ThreadOffset:
        """The functor that says where each thread's first load is: ``traits.ThreadOffset()(thread)[2]``."""
        return ThreadOffset(self)


class GemmSharedLoadTileATraits(SharedLoadTileTraits):
    """Which scalars of A each thread reads from shared memory in a GEMM's main loop.

    The block keeps A with one row for each step over K; a row runs along M. In each step, a thread loads its
    part of that row and of B's, and adds their outer product to its accumulators.

    A thread's part is not one run. The warps along M lay their lanes' loads end to end, and that pattern
    repeats `Iterations.kW` times. In a 128-wide tile with two warps along M and loads of 4, thread 0 reads
    scalars 0 to 3 and 64 to 67, and thread 2 reads 4 to 7 and 68 to 71. Each load by a warp thus covers one
    contiguous stretch, which has no bank conflict. `TileLoadIterator` performs the loads.

    Args:
        Scalar: The type of an element.
        OutputTile: The block's tile, as ``Shape(K, N, M)``.
        Warps: The block's warps along K, N and M.
        ThreadsPerWarp: A warp's lanes along K, N and M: ``Shape(1, 4, 8)``.
        InstructionShape: What one multiply-add takes. Only its `kD`, the values of K, matters here.
        kStages: Copies of the tile, so that one can be filled while another is read.
        kScalarsPerLds: Scalars in one load. It must divide the row, and the skew.
        kSkew: Unused scalars after each row.
        const: Stands for C++'s ``Scalar const``, which changes only `Pointer`.
    """

    _operand = GemmOperand.kA


class GemmSharedLoadTileBTraits(SharedLoadTileTraits):
    """Which scalars of B each thread reads from shared memory in a GEMM's main loop.

    It is `GemmSharedLoadTileATraits` with N in place of M, and takes the same arguments. A warp has only 4
    lanes along N, so 8 lanes share each load. In a 128-wide tile with four warps along N and loads of 4,
    thread 0 reads scalars 0 to 3 and 64 to 67, thread 1 reads 4 to 7 and 68 to 71, and thread 16 starts at 8.
    """

    _operand = GemmOperand.kB
