"""What the iterators that feed A and B to ``mma.sync`` share, on Volta and on Turing."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from ...core.arch import WARP_SIZE
from ...core.coord import CoordLike
from ...core.instantiation import of_kind
from ...core.named_coords import MatrixCoord
from ...core.overloads import bind, integer
from ...core.shapes import MatrixShape
from ...core.template import static_assert
from ...layout import PitchLinearShape
from .._shapes import Operand
from ._iterator import IteratorType, TensorOpIterator, contiguous_axis, whole_steps


def check_multiplicand(operand: Operand, OpDelta: int, Threads: int) -> None:
    """Refuse what no tensor-core iterator of A or B is defined for."""
    is_factor = of_kind(operand, Operand, "Operand") in (Operand.kA, Operand.kB)
    static_assert(is_factor, "Operand must be kA or kB", Operand=operand)
    static_assert(integer(OpDelta, "OpDelta") == 1, "OpDelta must be 1", OpDelta=OpDelta)
    static_assert(integer(Threads, "Threads") == WARP_SIZE, "Threads must be 32", Threads=Threads)


class Multiplicand(TensorOpIterator):
    @overload
    def load(self, frag: Any) -> None: ...
    @overload
    def load(self, frag: Any, tile_offset: CoordLike) -> None: ...
    @overload
    def load(self, frag: Any, tile_offset: CoordLike, pointer_offset: Any) -> None: ...
    def load(self, frag: Any, tile_offset: CoordLike | None = None, pointer_offset: Any = 0) -> None:
        """Load one k-group into the start of `frag`. The iterator does not move.

        It lies `tile_offset` from the iterator, in the units of `add_tile_offset`, and then `pointer_offset`
        elements further on in memory.
        """
        self._load(frag, pointer_offset, (0, 0) if tile_offset is None else self._pair(tile_offset))

    def load_with_pointer_offset(self, frag: Any, pointer_offset: Any) -> None:
        """`load`, from `pointer_offset` elements further on in memory."""
        self._load(frag, pointer_offset)

    @overload
    def load_with_byte_offset(self, frag: Any, byte_offset: Any) -> None: ...
    @overload
    def load_with_byte_offset(self, frag: Any, tile_offset: CoordLike, byte_offset: Any) -> None: ...
    def load_with_byte_offset(self, *args: Any, **kwargs: Any) -> None:
        """`load`, with the distance in memory given in bytes."""
        forms = ["frag", "byte_offset"], ["frag", "tile_offset", "byte_offset"]
        given = bind("load_with_byte_offset", forms, args, kwargs)
        tiles = self._pair(given.get("tile_offset", (0, 0)))
        self._load(given["frag"], self._from_bytes(given["byte_offset"]), tiles)


_Multiplicand = TypeVar("_Multiplicand", bound=Multiplicand)


class MultiplicandType(IteratorType[_Multiplicand]):
    """An iterator that thinks of A or B as lines along K: the rows of A, or the columns of B.

    A *crosswise* layout keeps the elements of such a line together. A *congruous* one keeps together the
    elements of neighbouring lines.
    """

    kThreads = WARP_SIZE
    """The threads that load a tile together."""

    _crosswise_member: str
    """The constant that only a crosswise layout has."""

    def __init__(
        self,
        Shape: Any,
        operand: Operand,
        Element: Any,
        Layout: Any,
        InstructionShape: Any,
        OpDelta: int,
        Threads: int,
    ) -> None:
        super().__init__(Shape, Element, Layout)
        check_multiplicand(operand, OpDelta, Threads)
        self._arguments = Shape, operand, self.Element, Layout, InstructionShape, 1, WARP_SIZE
        self.kOperand = operand
        """Which matrix it loads."""
        self.InstructionShape = InstructionShape
        """The part of this operand that one instruction takes."""
        self.kOpDelta = 1
        """Always 1: the tiles of a warp's instructions are neighbours."""

        self._is_matrix = self.TensorCoord is MatrixCoord
        self._swizzle = getattr(Layout, "Base", Layout) if self._is_matrix else Layout
        self._is_crosswise = hasattr(self._swizzle, self._crosswise_member)
        self._k_axis = k = int(operand is Operand.kA if self._is_matrix else not self._is_crosswise)
        tile, instruction = self._extents(Shape, "Shape"), self._extents(InstructionShape, "InstructionShape")
        self._lines, self._depth = tile[1 - k], instruction[k]
        whole_steps(self._lines, instruction[1 - k], "the tile's M or N")
        self._k_groups = whole_steps(tile[k], self._depth, "the tile's K")
        self._tile, self._step = self._by_axis(self._lines, self._depth), self._by_axis(0, 1)

    def _check_swizzle(self) -> None:
        static_assert(
            getattr(self.Layout, "kElementSize", None) == self.Element.bits,
            "Layout must be a tensor-op multiplicand layout for elements of this size",
            Layout=self.Layout,
            Element=self.Element,
        )
        static_assert(
            (contiguous_axis(self.Layout) == self._k_axis) == self._is_crosswise,
            "a crosswise A and a congruous B must be row-major, and the other two column-major",
            Operand=self.kOperand,
            Layout=self.Layout,
        )

    def _extents(self, shape: Any, name: str) -> tuple[int, int]:
        if self._is_matrix:
            return of_kind(shape, MatrixShape, name).kRow, shape.kColumn
        return of_kind(shape, PitchLinearShape, name).kContiguous, shape.kStrided

    def _by_axis(self, line: Any, k: Any) -> tuple[Any, Any]:
        """A line and a place along K, in the order of the layout's coordinate."""
        return (line, k) if self._k_axis else (k, line)

    def _pitch_linear(self) -> Any:
        """The same iterator for the pitch-linear layout that a matrix layout wraps."""
        shape, operand, element, _, instruction, *rest = self._arguments
        order = 1 if self._k_axis != self._is_crosswise else -1
        shape, instruction = (PitchLinearShape(*[*each.toCoord()][::order]) for each in (shape, instruction))
        return type(self)(shape, operand, element, self._swizzle, instruction, *rest)
