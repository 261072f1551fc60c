"""The end of an epilogue, where the output operation joins the accumulators with C to give D."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.elements import int32_t
from ...core.shapes import Array
from ...core.template import static_assert
from ...core.tensor_ref import TensorRefType
from ...core.threads import Access, Values, overlaps, watching
from ...layout import PackedVectorLayout
from ._epilogue_base import BlockEpilogue


class WritesOutput(BlockEpilogue[Any]):
    """The members of an epilogue that come from its output iterator and its output operation."""

    OutputTileIterator: Any
    """Reads C and writes D."""
    OutputOp: Any
    """Makes an element of D from an accumulator and an element of C."""

    def _set_output(self, iterator: Any, op: Any, sums: Any) -> None:
        """Take the two, and check that they suit fragments of the type `sums`."""
        self.OutputTileIterator, self.OutputOp = iterator, op
        static_assert(
            iterator.kThreads == self.WarpCount.kCount * WARP_SIZE
            and iterator.kThreads * iterator.kIterations * iterator.Fragment.kElements == self.Shape.kMN,
            "the output iterator must cover the block's tile once, with the block's threads",
            Shape=self.Shape,
            WarpCount=self.WarpCount,
            kThreads=iterator.kThreads,
            kIterations=iterator.kIterations,
            Fragment=iterator.Fragment,
        )
        static_assert(
            sums.kElements == iterator.Fragment.kElements,
            "a thread must have one accumulator for each element that it writes in an iteration",
            accumulators=sums,
            output=iterator.Fragment,
        )
        for name, given in (
            ("FragmentAccumulator", self.AccumulatorAccessType),
            ("FragmentOutput", self.OutputAccessType),
        ):
            taken = getattr(op, name, given)
            static_assert(taken == given, f"the output operation's {name} must be {given}", **{name: taken})

    @property
    def ElementOutput(self) -> Any:
        """The type of C and D."""
        return self.OutputTileIterator.Element

    @property
    def kElementsPerAccess(self) -> int:
        """Neighbours that one access to the output moves, and that the operation takes at once."""
        return int(self.OutputTileIterator.kElementsPerAccess)

    @property
    def TensorRef(self) -> Any:
        """A reference to the output."""
        return self.OutputTileIterator.TensorRef

    @property
    def ConstTensorRef(self) -> Any:
        """A reference to the output that refuses writes."""
        return self.OutputTileIterator.ConstTensorRef

    @property
    def SyncTensorRef(self) -> TensorRefType:
        """A reference to a vector of locks, one for each tile, as serial split-K has."""
        return TensorRefType(int32_t, PackedVectorLayout)

    @property
    def OutputAccessType(self) -> Array:
        """The elements of C that the operation takes at once, and those of D that it gives."""
        return Array(self.ElementOutput, self.kElementsPerAccess)

    @property
    def AccumulatorAccessType(self) -> Array:
        """The accumulators that the operation takes at once."""
        return Array(self.ElementAccumulator, self.kElementsPerAccess)


def apply(output_op: Any, sums: Values, source: Values, count: int) -> Values:
    """The operation's results for whole fragments, which it takes in runs of `count` along the last axis."""
    runs = (*sums.shape[:-1], -1, count)
    return np.asarray(output_op(sums.reshape(runs), source.reshape(runs))).reshape(sums.shape)


def own_iterators(
    kind: WritesOutput, output_op: Any, destination: Any, source: Any, frag: Values
) -> tuple[Any, Any]:
    """Copies of the iterators over D and C, once it is known that the whole tile's accesses are sound.

    Both are walked in advance, so that a fault in a late iteration is reported before anything is written.
    """
    wanted = getattr(kind.OutputTileIterator, "_type", kind.OutputTileIterator)
    for iterator in destination, source:
        if (found := getattr(iterator, "_type", wanted)) != wanted:
            raise TypeError(f"the iterators must be this epilogue's OutputTileIterator, not {found}")
    source = copy.copy(source)
    if not output_op.is_source_needed():
        source.clear_mask()
    written, read = (_rehearse(copy.copy(each), kind, frag.copy()) for each in (destination, source))
    check_overlap(written, read)
    return copy.copy(destination), source


def _rehearse(iterator: Any, kind: WritesOutput, frag: Values) -> list[Access]:
    with watching() as accesses:
        for _ in range(kind.OutputTileIterator.kIterations):
            iterator.load(frag)
            iterator.increment()
    return accesses


def check_overlap(written: list[Access], read: list[Access]) -> None:
    """Refuse a C that lies in D, unless each access reads what the same access then writes."""
    if overlaps(written, read):
        raise ValueError("C overlaps D without being D, so threads would read what others have overwritten")
