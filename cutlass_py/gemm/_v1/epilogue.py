"""CUTLASS 1.0's epilogue."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...backends import twins
from ...backends.twins import Values
from ...core.arrays import View
from ...core.coord import Coord, CoordLike
from ...core.instantiation import of_kind
from ...core.pointer import Pointer
from ...core.template import Object
from . import epilogue_traits as _epilogue_traits
from .epilogue_traits import EpilogueTypedefs, GemmEpilogueTraits
from .fragment import Copy
from .global_iterator import as_index


class _Footprint(NamedTuple):
    """The elements of a matrix that one block touches, in the order in which it does."""

    pointer: Pointer
    offsets: Values

    @property
    def addresses(self) -> Values:
        return np.asarray(self.pointer.address + self.offsets * self.pointer.element.size)

    def meets(self, addresses: Values, size: int) -> bool:
        """Whether it shares a byte with elements of `size` bytes at `addresses`."""
        ours = np.sort(self.addresses)
        ended = np.searchsorted(ours, addresses - self.pointer.element.size, "right")
        return bool((np.searchsorted(ours, addresses + size) > ended).any())


def _check_overlap(accumulators: View, D: _Footprint, C: _Footprint | None = None) -> None:
    """Refuse a D that overlaps an input, since an early pass would overwrite what a later one reads."""
    size = accumulators.element.size
    steps = np.tensordot(accumulators.strides, np.indices(accumulators.shape), 1)
    if D.meets(accumulators.address + steps * size, size):
        raise ValueError("D overlaps the accumulators")
    if C and not np.array_equal(C.addresses, D.addresses) and D.meets(C.addresses, C.pointer.element.size):
        raise ValueError("C overlaps D, so it must be D: the same pointer and leading dimension")


class _GemmEpilogue(Object):
    _type: ClassVar[GemmEpilogue]

    params: Any
    """The arguments that all blocks share. It is a reference, so later changes to them take effect."""
    shared_storage: Any
    """The block's shared memory; a reference too."""
    m: int
    """Rows of D. The tile's rows from here on are neither read nor written."""
    n: int
    """Columns of D. As in CUTLASS, the limit that the iterators use is the `n` that `params` was given."""

    def __init__(self, params: Any, shared_storage: Any, m: int, n: int) -> None:
        """Prepare one block to write its part of a D with `m` rows and `n` columns."""
        for name, value, kind in (
            ("params", params, self.Params),
            ("shared_storage", shared_storage, self.SharedStorage),
        ):
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be this epilogue's {type(kind).__name__}, not {value!r}")
        self.params, self.shared_storage = params, shared_storage
        self.m, self.n = as_index(m, self.Index, "m"), as_index(n, self.Index, "n")
        if min(m, n) < 0:
            raise ValueError(f"m and n must not be negative, but are {m} and {n}")

    def epilogue(self, block: CoordLike, accumulators: Any) -> None:
        """Write the block's tile of D. If beta is 0 or -0, C is not read, so it may be null or hold NaN.

        Args:
            block: ``(0, column, row)`` of the tile's corner in D.
            accumulators: An array of shape ``(threads, Accumulators.kElements)``, as the main loop leaves
                them. A thread's are in column-major order over the rows that `GemmSharedLoadTileATraits`
                gives it and the columns that `GemmSharedLoadTileBTraits` does. They are not changed.
        """
        self.epilogue_with_or_without_beta(bool(self.params.functor.beta == 0), block, accumulators)

    def epilogue_with_or_without_beta(self, kBetaIsZero: bool, block: CoordLike, accumulators: Any) -> None:
        """`epilogue`, with the choice made by the caller: if `kBetaIsZero`, C is left out whatever beta is.

        Each pass loads C, calls `shared_load_fence`, stores one column of each thread's accumulators, calls
        `shared_store_fence`, loads the columns back in D's order, applies the functor and stores D.
        """
        kind, block = self._type, Coord.of(3)(block)
        threads = kind.SharedStoreIteratorD._threads
        shape = threads, kind.Accumulators.kElements
        held = twins.registers(accumulators, "accumulators", kind.Accumulators.Element, shape, writes=False)
        matrices = {name: self._footprint(name, block) for name in ("D" if kBetaIsZero else "CD")}
        memory = twins.gpu_memory(
            self, accumulators=held, **{name: x.pointer for name, x in matrices.items()}
        )
        _check_overlap(held, **matrices)
        if memory:
            return self._launch(memory, bool(kBetaIsZero), block)

        functor, stream = kind.Functor(self.params.functor), self.shared_storage.shared_stream
        to_shared = kind.SharedStoreIteratorD(self.params.shared_store_iterator_d, stream.store)
        from_shared = kind.SharedLoadIteratorD(self.params.shared_load_iterator_d, stream.load)
        c, old = kind.GlobalLoadIteratorC.Fragment(threads), kind.GlobalTransformerC.OutputFragment(threads)
        sent, received = kind.SharedStoreTransformerD.OutputFragment(threads), from_shared.Fragment(threads)
        result, d = (
            kind.GlobalTransformerD.InputFragment(threads),
            kind.GlobalTransformerD.OutputFragment(threads),
        )

        for group in range(kind.Iterations.kH):
            from_c, to_d = self._at_group("C", block, group), self._at_group("D", block, group)
            for step in range(group * kind.Iterations.kW, (group + 1) * kind.Iterations.kW):
                if not kBetaIsZero:
                    from_c.load_post_increment(c)

                kind.SharedStoreTransformerD().transform(
                    accumulators, step * to_shared.Fragment.kElements, sent
                )
                self.shared_load_fence()
                to_shared.store(sent)
                self.shared_store_fence()
                from_shared.load(received)

                if kBetaIsZero:
                    functor.evaluate(received, result)
                else:
                    kind.GlobalTransformerC().transform(c, old)
                    functor.evaluate(received, old, result)
                kind.GlobalTransformerD().transform(result, d)
                to_d.store_post_increment(d)

    def shared_load_fence(self) -> None:
        """Wait until every thread has finished loading from shared memory, so that it may be overwritten.

        It is ``__syncthreads()``. Without it, a fast warp's next pass would replace columns that a slow warp
        has yet to read. On NumPy arrays, a subclass that omits it gets a ``RuntimeError`` for that hazard.
        """
        self.shared_storage.shared_stream._hazards.barrier()

    def shared_store_fence(self) -> None:
        """Wait until every thread has finished storing to shared memory, so that it may be read.

        It is ``__syncthreads()`` too. Without it, a warp would read columns that other warps have yet to
        write. On NumPy arrays, a subclass that omits it gets a ``RuntimeError`` for that hazard.
        """
        self.shared_storage.shared_stream._hazards.barrier()

    def _at_group(self, matrix: str, block: Coord, group: int) -> Any:
        """C's or D's iterator, at the first pass of `group`."""
        kind, params, skipped = self._type, self.params, self.Traits.Delta.kH
        if matrix == "D":
            iterator, steps, skip = kind.GlobalStoreIteratorD, params.iterator_d, params.stride_h
        else:
            # CUTLASS steps through C by D's stride here, which is wrong whenever ldc != ldd.
            iterator, steps, skip = (
                kind.GlobalLoadIteratorC,
                params.iterator_c,
                params.iterator_c.stride_h * skipped,
            )
        scalars, columns = (step * kind.Iterations.kW for step in steps._fragment_step())
        return iterator(
            steps, (0, self.n, self.m), block, group * (scalars + skip), group * (columns + skipped)
        )

    def _footprint(self, matrix: str, block: Coord) -> _Footprint:
        """The elements of C or D that the passes will touch, checked before anything is written."""
        steps = self.params.iterator_d if matrix == "D" else self.params.iterator_c
        if steps.pointer is None:
            raise ValueError(f"{matrix} is null; params.initialize(desc) must give d_{matrix.lower()}")
        is_broadcast = matrix == "C" and steps.stride_h == 0
        if steps.stride_h < self.m and steps.predicate_offset > 1 and not is_broadcast:
            raise ValueError(
                f"ld{matrix.lower()} is {steps.stride_h}, which is shorter than a column of m = {self.m}"
            )
        touched = []
        for group in range(self.Iterations.kH):
            iterator = self._at_group(matrix, block, group)
            for _ in range(self.Iterations.kW):
                _, offsets, inside = iterator._reach(stores=matrix == "D")
                touched.append(offsets[inside])
                iterator._advance()
        return _Footprint(steps.pointer, np.concatenate(touched))

    def _launch(self, accumulators: View, beta_is_zero: bool, block: Coord) -> None:
        params, image = self.params, self.shared_storage.shared_stream._memory
        arguments = [
            *params.iterator_c._words(),
            *params.iterator_d._words(),
            *(params.stride_h, self.m, self.n, block[1], block[2]),
            *(float(params.functor.alpha), float(params.functor.beta)),
            *(accumulators.address, image, image.size),
        ]
        types, threads = (self._type, beta_is_zero), accumulators.shape[0]
        twins.launch(
            accumulators, "RunEpilogue", types, arguments, threads=threads, shared_bytes=image.nbytes
        )


class GemmEpilogue(EpilogueTypedefs):
    """The last phase of a CUTLASS 1.0 GEMM: it turns a block's accumulators into that block's tile of D.

    The main loop leaves each thread with short runs of many columns. Written from there, a warp's stores
    would be scattered over the column-major D. So the block exchanges its accumulators through shared
    memory, in passes. In each pass every thread stores one of its columns, and every warp then
    loads whole columns, 32 neighbouring rows at a time. It reads C in that same order, applies the functor,
    and writes D coalesced. A 128 x 128 tile of ``float32`` takes 8 passes through 8,320 bytes.

    On NumPy arrays this class does just that, with its iterators and its shared storage, and checks that a
    fence separates every conflicting pair of accesses. On GPU arrays it runs the CUDA struct of the same
    name in one block, and waits to copy the shared memory back. A Python subclass takes NumPy arrays only.

    Args:
        GemmEpilogueTraits: Its parts; usually a `SimplifiedGemmEpilogueTraits`.
    """

    _object = _GemmEpilogue

    def __init__(self, GemmEpilogueTraits: _Traits) -> None:
        traits = of_kind(GemmEpilogueTraits, _Traits, "GemmEpilogueTraits")
        self._arguments = (traits,)
        for name in EpilogueTypedefs.__annotations__:
            setattr(self, name, getattr(traits, name))
        self.Traits = traits
        """Its parts: the template argument, from which it takes the other typedefs."""
        self.SharedLoadTransformerD = Copy(traits.SharedLoadIteratorD.Fragment)
        """A `Copy` of what was loaded from shared memory. It is declared, but the epilogue never uses it."""

    @property
    def Params(self) -> _epilogue_traits.Params:
        """The arguments that all blocks share: C, D, their strides, alpha and beta. See `initialize`."""
        return self.Traits.Params

    @property
    def SharedStorage(self) -> _epilogue_traits.SharedStorage:
        """The shared memory that one block needs: room for one column from each thread, and the skew."""
        return self.Traits.SharedStorage


_Traits = GemmEpilogueTraits  # The parameter hides the name.
