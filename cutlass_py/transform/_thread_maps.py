"""Thread maps: which elements of a tile each thread of a block loads or stores.

Access ``(c, s)`` of a thread starts at ``initial_offset(thread) + (c, s) * Delta``, for every ``(c, s)``
below `Iterations`. A map is refused unless those accesses cover its tile exactly once.
"""

from __future__ import annotations

from typing import Any

from ..core.instantiation import at_least, of_kind
from ..core.named_coords import PitchLinearCoord
from ..core.template import TypeValue, static_assert
from ..core.threads import thread_ids
from ..layout import PitchLinearShape


class ThreadMap(TypeValue[Any]):
    """The members that a tile iterator reads."""

    def __init__(
        self, threads: int, vector: int, iterations: tuple[int, int], delta: tuple[int, int]
    ) -> None:
        self.TensorCoord: type[PitchLinearCoord] = PitchLinearCoord
        """What `initial_offset` gives: (contiguous, strided), in elements."""
        self.kThreads = threads
        """The threads that share the tile."""
        self.kElementsPerAccess = vector
        """Neighbouring elements that a thread moves with one instruction."""
        self.Iterations = PitchLinearShape(*iterations)
        """The accesses that each thread makes, along the lines and across them."""
        self.Delta = PitchLinearShape(*delta)
        """Elements from one of a thread's accesses to its next, along the lines and across them."""

    def initial_offset(self, thread_id: Any) -> PitchLinearCoord:
        """Where a thread's first access starts. For an array of ids, the components are arrays."""
        thread = thread_ids(thread_id, "thread_id", self.kThreads)
        return PitchLinearCoord(*self._start(thread))

    def _start(self, thread: Any) -> tuple[Any, Any]:
        raise NotImplementedError


class ShapedThreadMap(ThreadMap):
    """A map that also shows its tile, and the shape of an access."""

    _shape: PitchLinearShape
    _access: PitchLinearShape

    @property
    def Shape(self) -> PitchLinearShape:
        """The tile, in elements. A transposing map shows that of its `ThreadMap`, not transposed."""
        return self._shape

    @property
    def ThreadAccessShape(self) -> PitchLinearShape:
        """The elements that a thread moves in one iteration."""
        return self._access


def tile(value: Any, name: str) -> PitchLinearShape:
    """The template argument `name`, a shape that is not empty."""
    shape = of_kind(value, PitchLinearShape, name)
    static_assert(shape.kCount > 0, f"{name} must not be empty", **{name: shape})
    return shape


def thread_map(value: Any, *more: str) -> Any:
    """The template argument ``ThreadMap``, which needs the members of every thread map, and `more`."""
    members = "kThreads", "kElementsPerAccess", "Iterations", "Delta", "initial_offset", *more
    if lacking := [name for name in members if not hasattr(value, name)]:
        raise TypeError(f"ThreadMap must be a thread map, but {value!r} lacks {', '.join(lacking)}")
    return value


def quotient(shape: PitchLinearShape, part: tuple[int, int], rule: str, **values: object) -> PitchLinearShape:
    """How many of `part` fit along and across `shape`. It is against `rule` to leave a remainder."""
    static_assert(
        min(part) > 0 and shape.kContiguous % part[0] == shape.kStrided % part[1] == 0, rule, **values
    )
    return PitchLinearShape(shape.kContiguous // part[0], shape.kStrided // part[1])


def in_accesses(shape: PitchLinearShape, vector: int) -> PitchLinearShape:
    rule = "a line of Shape must be a whole number of accesses"
    return quotient(shape, (vector, 1), rule, Shape=shape, ElementsPerAccess=vector)


class _Stripmined(ShapedThreadMap):
    """Threads take a line's accesses in turn, and go on into the next lines if there are more threads."""

    def _stripmine(self, accesses: PitchLinearShape, threads: int) -> tuple[tuple[int, int], int]:
        """Each thread's iterations, and the lines of accesses that the block covers in one."""
        along, across = min(threads, accesses.kContiguous), max(threads // accesses.kContiguous, 1)
        values = {"Threads": threads, "accesses in a line": accesses.kContiguous, "lines": accesses.kStrided}
        rule = (
            "Threads must divide the accesses in a line, or cover a number of lines that divides the tile's"
        )
        static_assert(along * across == threads, rule, **values)
        iterations = quotient(accesses, (along, across), rule, **values)
        return (iterations.kContiguous, iterations.kStrided), across

    def _start(self, thread: Any) -> tuple[Any, Any]:
        line, access = divmod(thread, self._shape.kContiguous // self._access.kContiguous)
        return access * self._access.kContiguous, line * self._access.kStrided


class PitchLinearStripminedThreadMap(_Stripmined):
    """Deals a tile's accesses to the threads in memory order, round after round.

    Neighbouring threads touch neighbouring addresses, so a warp's accesses to global memory coalesce. With 8
    threads, and 4 lines of 4 accesses, the owners are::

        0 1 2 3
        4 5 6 7
        0 1 2 3
        4 5 6 7

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it. They must cover whole lines, or an equal part of one.
        ElementsPerAccess: Neighbouring elements in one access.
    """

    def __init__(self, Shape: PitchLinearShape, Threads: int, ElementsPerAccess: int = 1) -> None:
        shape = tile(Shape, "Shape")
        threads, vector = at_least(1, Threads=Threads, ElementsPerAccess=ElementsPerAccess)
        self._arguments = shape, threads, vector
        self._shape, self._access = shape, PitchLinearShape(vector, 1)
        iterations, lines = self._stripmine(in_accesses(shape, vector), threads)
        super().__init__(threads, vector, iterations, (threads * vector if iterations[0] > 1 else 1, lines))


class PitchLinear2DThreadTileStripminedThreadMap(_Stripmined):
    """`PitchLinearStripminedThreadMap` in which a thread takes a block of 4 x 4 elements at a time.

    The 8-bit SIMT kernels use it. Their ``dp4a`` wants 4 neighbours along K in a register, and a thread that
    holds a whole block can get those by transposing it, whichever way the operand lies.

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it. They must cover whole lines, unless the tile is one block high.
        ThreadTileShape: A thread's block. Only ``PitchLinearShape(4, 4)`` is defined.
    """

    def __init__(self, Shape: PitchLinearShape, Threads: int, ThreadTileShape: PitchLinearShape) -> None:
        shape, (threads,) = tile(Shape, "Shape"), at_least(1, Threads=Threads)
        block = tile(ThreadTileShape, "ThreadTileShape")
        static_assert(block == PitchLinearShape(4, 4), "ThreadTileShape must be 4 x 4", ThreadTileShape=block)
        self._arguments = shape, threads, block
        self._shape, self._access = shape, block
        blocks = quotient(shape, (4, 4), "Shape must be a whole number of 4 x 4 blocks", Shape=shape)
        iterations, lines = self._stripmine(blocks, threads)
        # With too few threads for a line, Delta steps one line across, where a block has four.
        rule = "Threads must cover a whole line of blocks, unless the tile is one block high"
        static_assert(iterations[0] == 1 or iterations[1] == 1, rule, Shape=shape, Threads=threads)
        super().__init__(
            threads, 4, iterations, (4 * threads, 1) if iterations[0] > 1 else (shape.kContiguous, 4 * lines)
        )


class _OnePieceEach(ThreadMap):
    """Each thread has one rectangle of the tile."""

    def __init__(self, Shape: PitchLinearShape, Threads: int, ElementsPerAccess: int = 1) -> None:
        shape = tile(Shape, "Shape")
        threads, vector = at_least(1, Threads=Threads, ElementsPerAccess=ElementsPerAccess)
        self._arguments = shape, threads, vector
        values = {"Shape": shape, "Threads": threads, "ElementsPerAccess": vector}
        rule = "Shape must divide equally among the threads"
        piece = quotient(in_accesses(shape, vector), self._pieces(threads), rule, **values)
        # Delta is one element, so a second vector in a line would overlap the first.
        rule = "a thread's part of a line must be one access, unless ElementsPerAccess is 1"
        static_assert(piece.kContiguous == 1 or vector == 1, rule, **values)
        super().__init__(threads, vector, (piece.kContiguous, piece.kStrided), (1, 1))

    def _pieces(self, threads: int) -> tuple[int, int]:
        raise NotImplementedError


class PitchLinearTilePolicyStripminedThreadContiguous(_OnePieceEach):
    """Cuts every line into one run for each thread. The GEMV kernel uses it for row-major operands.

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it.
        ElementsPerAccess: Neighbouring elements in one access: 1, or the whole run.
    """

    def _pieces(self, threads: int) -> tuple[int, int]:
        return threads, 1

    def _start(self, thread: Any) -> tuple[Any, Any]:
        return thread * self.Iterations.kContiguous * self.kElementsPerAccess, 0 * thread


class PitchLinearTilePolicyStripminedThreadStrided(_OnePieceEach):
    """Gives each thread a few whole lines. The GEMV kernel uses it for column-major operands.

    Args:
        Shape: The tile in elements, a `PitchLinearShape`.
        Threads: The threads that share it.
        ElementsPerAccess: Neighbouring elements in one access: 1, or the whole line.
    """

    @property
    def ShapeVec(self) -> PitchLinearShape:
        """The tile. Despite the name, it is in elements."""
        shape: PitchLinearShape = self._arguments[0]
        return shape

    def _pieces(self, threads: int) -> tuple[int, int]:
        return 1, threads

    def _start(self, thread: Any) -> tuple[Any, Any]:
        return 0 * thread, thread * self.Iterations.kStrided
