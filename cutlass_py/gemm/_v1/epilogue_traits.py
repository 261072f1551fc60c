"""The parts that `GemmEpilogue` is assembled from."""

from __future__ import annotations

import copy
from typing import Any

from ...backends.twins import Values
from ...core.arch import WARP_SIZE
from ...core.elements import ElementType, element_type, int32_t
from ...core.instantiation import of_kind
from ...core.overloads import integer
from ...core.shape_algebra import Shape, ShapeCount, positive
from ...core.struct import NestedType, Struct
from ...core.template import Object, TypeValue, static_assert
from .config import GemmConfig
from .fragment import Copy, Fragment
from .global_iterator import GemmGlobalIteratorCd, as_index, index_type
from .global_tile import GemmGlobalTileCdTraits
from .shared_memory import Hazards, SharedArray
from .shared_tile_d import GemmSharedLoadTileDTraits, GemmSharedStoreTileDTraits
from .tile_iterator import TileLoadIterator, TileStoreIterator

# Each field of `Params` that is itself a `Params`, and the typedef of the traits that it is for.
_PARTS = {
    "iterator_c": "GlobalLoadIteratorC",
    "iterator_d": "GlobalStoreIteratorD",
    "shared_store_iterator_d": "SharedStoreIteratorD",
    "shared_load_iterator_d": "SharedLoadIteratorD",
    "functor": "Functor",
}


class _Params(Struct):
    stride_h: int
    """Scalars of D to skip between one group of passes and the next: ``Delta.kH`` columns."""
    stride_w: int
    """Extra scalars to skip between the passes of a group. Always 0, since their columns are neighbours."""
    iterator_c: Any
    """C's address, its number of columns, and the steps through it."""
    iterator_d: Any
    """D's address, its number of columns, and the steps through it."""
    shared_store_iterator_d: Any
    """The parameters of the stores to shared memory. Empty, since their strides are constants."""
    shared_load_iterator_d: Any
    """The parameters of the loads from shared memory. Empty too."""
    functor: Any
    """The functor's parameters: alpha and beta, for `LinearScaling`."""

    _fields = ("stride_h", "stride_w", *_PARTS)

    def __init__(self) -> None:
        for field in self._fields:
            setattr(self, field, () if field in _PARTS else 0)

    def _converted(self, field: str, value: Any) -> Any:
        traits = self._type._owner
        if field not in _PARTS:
            return as_index(value, traits.Index, field)
        kind = getattr(traits, _PARTS[field]).Params
        if isinstance(value, kind):
            return copy.copy(value)
        if isinstance(value, tuple):
            return kind(*value)
        raise TypeError(f"{field} must be {_PARTS[field]}.Params, not {value!r}")

    def initialize(self, desc: Any) -> int:
        """Fill every field from a `GemmDesc`, of which it reads `n`, the factors, C and D.

        Returns 0, or the functor's error code. If it fails or raises, no field changes.
        """
        delta, filled = self._type._owner.Delta, copy.copy(self)
        if error := filled.functor.initialize(desc):
            return int(error)
        filled.stride_h, filled.stride_w = integer(desc.ldd, "ldd") * delta.kH, 0
        filled.iterator_c.initialize(desc.d_c, desc.ldc, desc.n, filled.stride_w, delta.kW)
        filled.iterator_d.initialize(desc.d_d, desc.ldd, desc.n, filled.stride_w, delta.kW)
        vars(self).update(vars(filled))
        return 0


class Params(NestedType[_Params]):
    """The epilogue's arguments, which the host fills once for all blocks."""

    _object = _Params


class _StreamSharedStorage(Object):
    def __init__(self) -> None:
        traits = self._type._owner
        self._views = traits.SharedStoreIteratorD.SharedStorage, traits.SharedLoadIteratorD.SharedStorage
        self._memory: Values = max(self._views, key=lambda view: view.kElements)()
        self._hazards = Hazards(self._memory.size)

    def _view(self, index: int) -> Values:
        view = self._memory[: self._views[index].kElements].view(SharedArray)
        view.hazards = self._hazards
        return view

    @property
    def store(self) -> Values:
        """The tile as the stores see it: a flat NumPy array, with the skew after each of its two rows."""
        return self._view(0)

    @property
    def load(self) -> Values:
        """The tile as the loads see it. This is a union, so it is the same memory as `store`."""
        return self._view(1)


class StreamSharedStorage(NestedType[_StreamSharedStorage]):
    """One tile of shared memory, as a union of `store` and `load`. It starts as zeros."""

    _object = _StreamSharedStorage


class _SharedStorage(Object):
    def __init__(self) -> None:
        self._stream: _StreamSharedStorage = self._type._owner.StreamSharedStorage()

    @property
    def shared_stream(self) -> _StreamSharedStorage:
        """The tile that the accumulators pass through. After an epilogue it holds the last pass."""
        return self._stream


class SharedStorage(NestedType[_SharedStorage]):
    """All the shared memory that the epilogue uses. It is on the host; a GPU run copies it in and out."""

    _object = _SharedStorage


class EpilogueTypedefs(TypeValue[Any]):
    """The typedefs that `GemmEpilogue` repeats from its traits."""

    OutputTile: Shape
    """The block's tile, as ``Shape(K, N, M)``: the epilogue writes M rows by N columns."""
    Accumulators: Fragment
    """One thread's accumulators, column by column. A block's are an array with a row for each thread."""
    GlobalLoadIteratorC: GemmGlobalIteratorCd
    """Reads one pass's elements of C, in the order in which D is written."""
    GlobalTransformerC: Any
    """Turns a fragment of C into what the functor takes; a `Copy` when the types agree."""
    GlobalTransformerD: Any
    """Turns the functor's result into a fragment of D; a `Copy` when the types agree."""
    GlobalStoreIteratorD: GemmGlobalIteratorCd
    """Writes one pass's elements of D, each warp down one column, and skips those outside the matrix."""
    SharedStoreIteratorD: TileStoreIterator
    """Writes one column of each thread's accumulators to shared memory."""
    SharedStoreTransformerD: Any
    """Picks that column out of the thread's accumulators."""
    SharedLoadIteratorD: TileLoadIterator
    """Reads the columns back from shared memory, so that neighbouring lanes hold neighbouring rows."""
    Iterations: Shape
    """The passes through shared memory, one for each column that a thread owns. Those columns come in
    `kH` groups of `kW` neighbours, one group for each load of B in the main loop."""
    Functor: Any
    """Combines the accumulators with C, such as `LinearScaling`."""
    Index: ElementType
    """The integer type of sizes and strides."""
    Scalar: ElementType
    """The type of alpha, beta and the functor's arithmetic."""
    ScalarC: ElementType
    """The type of C's elements."""
    ScalarD: ElementType
    """The type of D's elements."""

    _namespace = "gemm::"


class GemmEpilogueTraits(EpilogueTypedefs):
    """Gathers every type that `GemmEpilogue` needs, and defines its parameters and its shared memory.

    Each argument becomes the member of the same name. They must fit together, so most users let
    `SimplifiedGemmEpilogueTraits` derive them. The functor and the transformers may be Python classes of
    your own, which then run on NumPy arrays.
    """

    Delta: Shape
    """Columns of the matrix that a thread skips between one group of passes and the next, in `kH`. They
    belong to the other threads."""

    def __init__(
        self,
        OutputTile: Shape,
        Accumulators: Fragment,
        GlobalLoadIteratorC: GemmGlobalIteratorCd,
        GlobalTransformerC: Any,
        GlobalTransformerD: Any,
        GlobalStoreIteratorD: GemmGlobalIteratorCd,
        SharedStoreIteratorD: TileStoreIterator,
        SharedStoreTransformerD: Any,
        SharedLoadIteratorD: TileLoadIterator,
        Iterations: Shape,
        Delta: Shape,
        Functor: Any,
        Index: Any = int32_t,
    ) -> None:
        positive(OutputTile=OutputTile, Iterations=Iterations)
        parts = {
            "OutputTile": OutputTile,
            "Accumulators": of_kind(Accumulators, Fragment, "Accumulators"),
            "GlobalLoadIteratorC": of_kind(GlobalLoadIteratorC, GemmGlobalIteratorCd, "GlobalLoadIteratorC"),
            "GlobalTransformerC": GlobalTransformerC,
            "GlobalTransformerD": GlobalTransformerD,
            "GlobalStoreIteratorD": of_kind(
                GlobalStoreIteratorD, GemmGlobalIteratorCd, "GlobalStoreIteratorD"
            ),
            "SharedStoreIteratorD": of_kind(SharedStoreIteratorD, TileStoreIterator, "SharedStoreIteratorD"),
            "SharedStoreTransformerD": SharedStoreTransformerD,
            "SharedLoadIteratorD": of_kind(SharedLoadIteratorD, TileLoadIterator, "SharedLoadIteratorD"),
            "Iterations": Iterations,
            "Delta": of_kind(Delta, Shape, "Delta"),
            "Functor": Functor,
            "Index": index_type(Index),
        }
        self._arguments = tuple(parts.values())
        vars(self).update(parts)
        self.Scalar = _scalar_of(Functor)
        self.ScalarC = GlobalLoadIteratorC.Scalar
        self.ScalarD = GlobalStoreIteratorD.Scalar

        static_assert(
            Iterations.kD == Iterations.kC == 1, "Iterations must have kD and kC of 1", Iterations=Iterations
        )
        static_assert(
            Accumulators.kElements == ShapeCount(Iterations).kCount * SharedStoreIteratorD.Fragment.kElements,
            "the passes must hand over every accumulator once",
            Accumulators=Accumulators,
            Iterations=Iterations,
            Fragment=SharedStoreIteratorD.Fragment,
        )
        threads = {name: part._threads for name, part in parts.items() if "Iterator" in name}
        static_assert(
            len(set(threads.values())) == 1, "the iterators must have the same number of threads", **threads
        )
        static_assert(
            SharedStoreIteratorD.Scalar is SharedLoadIteratorD.Scalar,
            "shared memory must be read as the type that it was written in",
            SharedStoreIteratorD=SharedStoreIteratorD.Scalar,
            SharedLoadIteratorD=SharedLoadIteratorD.Scalar,
        )
        for transformer, side, iterator in (
            ("GlobalTransformerC", "InputFragment", "GlobalLoadIteratorC"),
            ("GlobalTransformerD", "OutputFragment", "GlobalStoreIteratorD"),
            ("SharedStoreTransformerD", "OutputFragment", "SharedStoreIteratorD"),
        ):
            given, wanted = getattr(parts[transformer], side, None), getattr(self, iterator).Fragment
            rule = f"{transformer}'s {side} must be {iterator}'s Fragment"
            static_assert(given == wanted, rule, **{side: given}, Fragment=wanted)

    @property
    def Params(self) -> Params:
        """The epilogue's arguments, which the host fills once for all blocks."""
        return Params(self)

    @property
    def StreamSharedStorage(self) -> StreamSharedStorage:
        """The union of the stores' and the loads' views of the tile in shared memory."""
        return StreamSharedStorage(self)

    @property
    def SharedStorage(self) -> SharedStorage:
        """All the shared memory that the epilogue uses. A kernel may reuse its main loop's for it."""
        return SharedStorage(self)


def _scalar_of(functor: Any) -> ElementType:
    if not (hasattr(functor, "Scalar") and hasattr(functor, "Params")):
        raise TypeError(
            f"the functor must be a type with Scalar and Params, such as LinearScaling, not {functor!r}"
        )
    return element_type(functor.Scalar)


class SimplifiedGemmEpilogueTraits(GemmEpilogueTraits):
    """The `GemmEpilogueTraits` that suit a configuration and a functor.

    Args:
        GemmConfig: An `SgemmConfig` or a `DgemmConfig`. The columns of a pass are dealt out to whole warps,
            so its ``Warps.kD * Warps.kW`` must be 1, 2 or 4, and its M a multiple of 32.
        EpilogueFunctor: Such as ``LinearScaling(float32)``, in the configuration's type.
        Index: The type of sizes and strides: ``int32_t`` or ``int64_t``.
    """

    def __init__(self, GemmConfig: _Config, EpilogueFunctor: Any, Index: Any = int32_t) -> None:
        config, scalar = of_kind(GemmConfig, _Config, "GemmConfig"), _scalar_of(EpilogueFunctor)
        tile, warps, lanes = config.OutputTile, config.Warps, config.ThreadsPerWarp
        static_assert(
            scalar is config.ScalarD,
            "the functor must compute in the configuration's type",
            Scalar=scalar,
            ScalarD=config.ScalarD,
        )
        static_assert(warps.kD * warps.kW in (1, 2, 4), "Warps.kD * Warps.kW must be 1, 2 or 4", Warps=warps)
        static_assert(tile.kW % WARP_SIZE == 0, "the tile's M must be a multiple of 32", OutputTile=tile)

        group, columns = config.kAccumulatorsPerLdsB, warps.kH * lanes.kH
        skew = 64 // scalar.size  # 64 bytes put the tile's two rows on different banks.
        store = TileStoreIterator(
            GemmSharedStoreTileDTraits(scalar, tile, warps, lanes, config.kScalarsPerStsD, skew)
        )
        load = TileLoadIterator(
            GemmSharedLoadTileDTraits(scalar, tile, warps, lanes, columns, config.kScalarsPerLdsD, skew)
        )
        one_pass = Shape(1, columns, tile.kW), Shape(1, ShapeCount(warps).kCount, WARP_SIZE), group
        c = GemmGlobalIteratorCd(
            GemmGlobalTileCdTraits(config.ScalarC, *one_pass, config.kScalarsPerLdgC, const=True), Index
        )
        d = GemmGlobalIteratorCd(
            GemmGlobalTileCdTraits(config.ScalarD, *one_pass, config.kScalarsPerStgD), Index
        )
        super().__init__(
            OutputTile=tile,
            Accumulators=config.Accumulators,
            GlobalLoadIteratorC=c,
            GlobalTransformerC=Copy(c.Fragment),
            GlobalTransformerD=Copy(d.Fragment),
            GlobalStoreIteratorD=d,
            SharedStoreIteratorD=store,
            SharedStoreTransformerD=Copy(store.Fragment),
            SharedLoadIteratorD=load,
            Iterations=Shape(1, config.AccumulatorsPerThread.kH // group, group),
            Delta=Shape(0, group * (columns - 1), 0),
            Functor=EpilogueFunctor,
            Index=Index,
        )
        self._arguments = config, EpilogueFunctor, self.Index


_Config = GemmConfig  # The parameter hides the name.
