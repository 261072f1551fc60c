"""The main loops, which take a block's tiles of A and B from global memory to its accumulators."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.arch import WARP_SIZE
from ...core.elements import element_type
from ...core.overloads import integer
from ...core.shapes import GemmShape, MatrixShape
from ...core.shared_memory import syncthreads
from ...core.template import static_assert
from ...core.threads import Values, zeros
from ...epilogue.thread._convert import NumericArrayConverter
from ._agreement import check_registers, check_stages
from ._mma_base import MmaBase, WarpReaders


def block_fragment(kind: Any, warps: int) -> Values:
    """Zeros for a whole block: a `kind` for each thread, or if it holds WMMA matrices, for each warp."""
    return zeros(kind, (warps * WARP_SIZE,) if kind().ndim == 1 else (warps,) * (warps > 1))


class _Stage(NamedTuple):
    """One step's place in shared memory, as the iterators that write it and those that read it."""

    writers: tuple[Any, Any]
    readers: tuple[Any, Any]

    def store(self, a: Values, b: Values) -> None:
        self.writers[0].store(a)
        self.writers[1].store(b)


class _MainLoop(WarpReaders):
    _type: ClassVar[MainLoop]

    def __init__(self, shared_storage: Any, thread_idx: Any, warp_idx: Any, lane_idx: Any) -> None:
        """Give each thread its place in the first stage, and each warp its part of the tile.

        The threads work together, so the ids must be the whole block's: ``thread_idx = np.arange(threads)``,
        ``thread_idx // 32`` and ``thread_idx % 32``.
        """
        kind, warps = self._type, self._type.WarpCount
        thread = np.arange(warps.kCount * WARP_SIZE)
        if not all(
            map(np.array_equal, (thread_idx, warp_idx, lane_idx), (thread, *divmod(thread, WARP_SIZE)))
        ):
            raise ValueError(
                f"a main loop runs a whole block, so thread_idx must be np.arange({thread.size}), "
                "warp_idx must be thread_idx // 32, and lane_idx must be thread_idx % 32"
            )
        super().__init__(shared_storage, thread_idx, warp_idx, lane_idx)
        self.smem_iterator_A_ = kind.SmemIteratorA(shared_storage.operand_A_ref(), thread)
        """What writes the threads' fragments of A to shared memory. It is there for subclasses."""
        self.smem_iterator_B_ = kind.SmemIteratorB(shared_storage.operand_B_ref(), thread)
        """What writes the threads' fragments of B to shared memory. It is there for subclasses."""
        k, n, m = np.unravel_index(thread // WARP_SIZE, (warps.kK, warps.kN, warps.kM))
        self.warp_tile_iterator_A_.add_tile_offset((m, k * kind.kWarpGemmIterations))
        self.warp_tile_iterator_B_.add_tile_offset((k * kind.kWarpGemmIterations, n))

    def _begin(self, gemm_k_iterations: int, accum: Any, src_accum: Any) -> int:
        """Check a call's arguments, copy `src_accum` to `accum`, and return the number of steps."""
        steps = max(0, integer(gemm_k_iterations, "gemm_k_iterations"))
        wanted = self._fragment(self._type.FragmentC)
        for name, sums in (("accum", accum), ("src_accum", src_accum)):
            if not isinstance(sums, np.ndarray) or sums.dtype != wanted.dtype:
                found = (
                    f"{type(sums).__module__}.{type(sums).__name__} of {getattr(sums, 'dtype', 'no dtype')}"
                )
                raise TypeError(f"{name} must be a NumPy array of {wanted.dtype}, not {found}")
            if sums.shape != wanted.shape:
                raise ValueError(f"{name} must have the shape {wanted.shape}, but has {sums.shape}")
        accum[...] = src_accum
        return steps

    def _fragment(self, kind: Any) -> Values:
        return block_fragment(kind, self._type.WarpCount.kCount)

    def _tiles(self, iterator: Any, kind: Any) -> Iterator[Values]:
        """The threads' fragments of each tile along K in turn. What lies outside the matrix stays zero."""
        iterator, fragment = copy.copy(iterator), self._fragment(kind)
        while True:
            iterator.load(fragment)
            iterator.increment()
            yield fragment

    def _stage(self, index: int) -> _Stage:
        writers = copy.copy(self.smem_iterator_A_), copy.copy(self.smem_iterator_B_)
        readers = copy.copy(self.warp_tile_iterator_A_), copy.copy(self.warp_tile_iterator_B_)
        for writer in writers * index:
            writer.increment()
        groups = index * self._type.Policy.kPartitionsK * self._type.kWarpGemmIterations
        readers[0].add_tile_offset((0, groups))
        readers[1].add_tile_offset((groups, 0))
        return _Stage(writers, readers)

    def _multiply(self, stage: _Stage, accum: Values) -> None:
        """Add the product of the tiles in `stage` to `accum`, a k-group at a time."""
        kind = self._type.Operator
        warp_mma, readers = kind(), [*map(copy.copy, stage.readers)]
        fragments = self._fragment(kind.FragmentA), self._fragment(kind.FragmentB)
        for group in range(self._type.kWarpGemmIterations):
            for reader, fragment in zip(readers, fragments, strict=True):
                reader.set_kgroup_index(group)
                reader.load(fragment)
                reader.increment()
            warp_mma(accum, *fragments, accum)


class _Pipelined(_MainLoop):
    _type: ClassVar[MmaPipelined]

    def __call__(
        self,
        gemm_k_iterations: int,
        accum: Any,
        iterator_A: Any,
        iterator_B: Any,
        src_accum: Any,
        transform_A: Any = None,
        transform_B: Any = None,
    ) -> None:
        """Set `accum` to `src_accum` plus the product of `gemm_k_iterations` tiles of A and B.

        The accumulators are a `FragmentC` for each thread, and may be one array. The iterators are copied,
        so the caller's stay where they are. A transform is an object of `TransformA` or `TransformB`.
        """
        kind, steps = self._type, self._begin(gemm_k_iterations, accum, src_accum)
        a = map(transform_A or kind.TransformA(), self._tiles(iterator_A, kind.FragmentA))
        b = map(transform_B or kind.TransformB(), self._tiles(iterator_B, kind.FragmentB))
        current, other = self._stage(0), self._stage(1)
        if steps:
            current.store(next(a), next(b))
        syncthreads()
        for remaining in reversed(range(steps)):
            # On a GPU these loads are in flight while the warps multiply.
            fetched = (next(a), next(b)) if remaining else None
            self._multiply(current, accum)
            if fetched:
                other.store(*fetched)
            syncthreads()
            current, other = other, current


class _SingleStage(_MainLoop):
    def __call__(
        self, gemm_k_iterations: int, accum: Any, iterator_A: Any, iterator_B: Any, src_accum: Any
    ) -> None:
        """Set `accum` to `src_accum` plus the product of `gemm_k_iterations` tiles of A and B.

        The accumulators are a `FragmentC` for each thread, and may be one array. The iterators are copied,
        so the caller's stay where they are.
        """
        kind, stage = self._type, self._stage(0)
        a, b = self._tiles(iterator_A, kind.FragmentA), self._tiles(iterator_B, kind.FragmentB)
        for _ in range(self._begin(gemm_k_iterations, accum, src_accum)):
            stage.store(next(a), next(b))
            syncthreads()
            self._multiply(stage, accum)
            syncthreads()


class MainLoop(MmaBase):
    """The members that both main loops add to `MmaBase`."""

    def __init__(self, stages: int, *arguments: Any) -> None:
        Shape, IteratorA, SmemIteratorA, IteratorB, SmemIteratorB, ElementC, LayoutC, Policy = arguments
        super().__init__(Shape, Policy, stages)
        self.Base = MmaBase(Shape, Policy, stages)
        """The `MmaBase` that it derives from, which defines its `SharedStorage`."""
        self.IteratorA = IteratorA
        """What loads tiles of A from global memory."""
        self.IteratorB = IteratorB
        """What loads tiles of B from global memory."""
        self.SmemIteratorA = SmemIteratorA
        """What stores a tile of A in shared memory."""
        self.SmemIteratorB = SmemIteratorB
        """What stores a tile of B in shared memory."""
        self.ElementC = element_type(ElementC)
        """The type of the accumulators."""
        self.LayoutC = LayoutC
        """The layout of the matrix that the accumulators stand for."""
        self.FragmentA = IteratorA.Fragment
        """One thread's share of a tile of A, on its way from global to shared memory."""
        self.FragmentB = IteratorB.Fragment
        """One thread's share of a tile of B, on its way from global to shared memory."""
        self.FragmentC = Policy.Operator.FragmentC
        """One thread's accumulators; with WMMA, one warp's."""
        self._arguments = *arguments[:5], self.ElementC, LayoutC, Policy
        parts = getattr(self.Operator, "kPartitionsN", 1)
        static_assert(parts == 1, "a main loop's warps must each compute all their N", kPartitionsN=parts)
        self._check_tile("A", IteratorA, SmemIteratorA, MatrixShape(Shape.kM, Shape.kK), k_axis=1)
        self._check_tile("B", IteratorB, SmemIteratorB, MatrixShape(Shape.kK, Shape.kN), k_axis=0)

    def _check_tile(self, name: str, loader: Any, storer: Any, tile: MatrixShape, k_axis: int) -> None:
        static_assert(
            loader.Shape == storer.Shape == tile and loader.kAdvanceRank == k_axis,
            f"Iterator{name} and SmemIterator{name} must move a {tile}, and the first must advance along K",
            **{"their shapes": (loader.Shape, storer.Shape), "kAdvanceRank": loader.kAdvanceRank},
        )
        threads, loads, stores = self.WarpCount.kCount * WARP_SIZE, loader.Fragment, storer.Fragment
        static_assert(
            loads.kElements == stores.kElements and loads.kElements * threads == tile.kCount,
            f"Iterator{name} and SmemIterator{name} must each divide the tile among all the block's threads",
            **{"the tile": tile, "threads": threads, "their fragments": (loads, stores)},
        )
        check_stages(self, name, k_axis)


class MmaPipelined(MainLoop):
    """A main loop with two stages: the warps multiply one tile while the threads fetch the next.

    In each step the threads load the next tiles of A and B from global memory into registers, the warps
    multiply the tiles in one stage of shared memory, and the threads store what they loaded in the other.
    One barrier a step is enough, since no stage is written in the step that reads it.

    A register must be stored as the element that it was loaded as. Iterators that disagree about that are
    refused, unless you give a transform of your own, which may reorder the registers.

    Args:
        Shape: The block's tile and its step over K, a `GemmShape`.
        IteratorA: What loads tiles of A from global memory, such as a `PredicatedTileIterator`.
        SmemIteratorA: What stores them in shared memory, such as a `RegularTileIterator`. Its thread map must
            give each thread the elements that it loaded: it is the same map, or its transpose.
        IteratorB: As `IteratorA`, for B.
        SmemIteratorB: As `SmemIteratorA`, for B.
        ElementC: The type of the accumulators.
        LayoutC: Their matrix's layout.
        Policy: An `MmaPolicy`.
        TransformA: What a fragment of A passes through between the two. By default it converts the type.
        TransformB: Likewise for B.
        Enable: Ignored. C++ selects specializations with it.
    """

    _object = _Pipelined

    def __init__(
        self,
        Shape: GemmShape,
        IteratorA: Any,
        SmemIteratorA: Any,
        IteratorB: Any,
        SmemIteratorB: Any,
        ElementC: Any,
        LayoutC: Any,
        Policy: Any,
        TransformA: Any = None,
        TransformB: Any = None,
        Enable: Any = bool,
    ) -> None:
        super().__init__(
            2, Shape, IteratorA, SmemIteratorA, IteratorB, SmemIteratorB, ElementC, LayoutC, Policy
        )
        self.TransformA = TransformA or _converter(IteratorA, SmemIteratorA)
        """What turns a loaded fragment of A into the one to store."""
        self.TransformB = TransformB or _converter(IteratorB, SmemIteratorB)
        """What turns a loaded fragment of B into the one to store."""
        self._arguments += self.TransformA, self.TransformB
        # A transform of the user's own may put the registers in another order.
        if isinstance(self.TransformA, NumericArrayConverter):
            check_registers("A", IteratorA, SmemIteratorA)
        if isinstance(self.TransformB, NumericArrayConverter):
            check_registers("B", IteratorB, SmemIteratorB)


def _converter(loader: Any, storer: Any) -> Any:
    return NumericArrayConverter(storer.Element, loader.Element, loader.Fragment.kElements)


class MmaSingleStage(MainLoop):
    """A main loop with one stage: half the shared memory of `MmaPipelined`, and two barriers a step.

    The threads store a tile, wait for each other, multiply it, and wait again before they overwrite it.

    Args:
        Shape: The block's tile and its step over K, a `GemmShape`.
        IteratorA: What loads tiles of A from global memory, such as a `PredicatedTileIterator`.
        SmemIteratorA: What stores them in shared memory, such as a `RegularTileIterator`. Its thread map must
            give each thread the elements that it loaded: it is the same map, or its transpose.
        IteratorB: As `IteratorA`, for B.
        SmemIteratorB: As `SmemIteratorA`, for B.
        ElementC: The type of the accumulators.
        LayoutC: Their matrix's layout.
        Policy: An `MmaPolicy`.
        Enable: Ignored. C++ selects specializations with it.
    """

    _object = _SingleStage

    def __init__(
        self,
        Shape: GemmShape,
        IteratorA: Any,
        SmemIteratorA: Any,
        IteratorB: Any,
        SmemIteratorB: Any,
        ElementC: Any,
        LayoutC: Any,
        Policy: Any,
        Enable: Any = bool,
    ) -> None:
        super().__init__(
            1, Shape, IteratorA, SmemIteratorA, IteratorB, SmemIteratorB, ElementC, LayoutC, Policy
        )
        check_registers("A", IteratorA, SmemIteratorA)
        check_registers("B", IteratorB, SmemIteratorB)
