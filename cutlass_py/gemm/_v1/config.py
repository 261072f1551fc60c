"""A CUTLASS 1.x GEMM's arguments, and how it divides its tile among threads."""

from __future__ import annotations

import dataclasses
from typing import Any, ClassVar, Self

from ...core.arch import MAX_THREADS, WARP_SIZE
from ...core.elements import ElementType, element_type, float32, float64, int32_t
from ...core.instantiation import at_least
from ...core.shape_algebra import Shape, ShapeCount, ShapeDiv, ShapeMul, positive
from ...core.template import TypeValue, static_assert
from .fragment import Fragment
from .global_iterator import as_index, index_type
from .linear_scaling import as_scalar


@dataclasses.dataclass(slots=True, eq=False)
class GemmDesc:
    """The arguments of ``D = alpha * A @ B + beta * C``, from which each part of a GEMM takes its own.

    C and D are column-major, as in BLAS. A matrix is an array or a `Pointer`. Fields that are left out
    are zero or null; the epilogue reads only `n`, the factors, C and D.
    """

    m: int = 0
    """Rows of A, C and D."""
    n: int = 0
    """Columns of B, C and D."""
    k: int = 0
    """Columns of A and rows of B."""
    alpha: Any = 0
    """The factor of the product."""
    beta: Any = 0
    """The factor of C."""
    d_a: Any = None
    """A."""
    lda: int = 0
    """A's leading dimension, in scalars."""
    d_b: Any = None
    """B."""
    ldb: int = 0
    """B's leading dimension, in scalars."""
    d_c: Any = None
    """C. It may be null if beta is 0, and it may be D itself, but may not overlap D otherwise."""
    ldc: int = 0
    """Scalars from one column of C to the next. With 0, one column serves for all, as a bias."""
    d_d: Any = None
    """D, the output."""
    ldd: int = 0
    """Scalars from one column of D to the next."""

    @staticmethod
    def of(Scalar: Any, Index: Any = int32_t) -> GemmDescType:
        """The type ``GemmDesc<Scalar, Index>``. Calling it rounds the factors and checks the sizes."""
        return GemmDescType(Scalar, Index)


class GemmDescType(TypeValue[Any]):
    """The type ``GemmDesc<Scalar, Index>``."""

    def __init__(self, Scalar: Any, Index: Any) -> None:
        self._arguments = element_type(Scalar), index_type(Index)

    def __call__(self, *args: Any, **kwargs: Any) -> GemmDesc:
        (scalar, index), desc = self._arguments, GemmDesc(*args, **kwargs)
        sizes = {
            name: as_index(getattr(desc, name), index, name)
            for name in ("m", "n", "k", "lda", "ldb", "ldc", "ldd")
        }
        factors = {name: as_scalar(getattr(desc, name), scalar, name) for name in ("alpha", "beta")}
        return dataclasses.replace(desc, **sizes | factors)

    def __repr__(self) -> str:
        return "GemmDesc.of({}, {})".format(*self._arguments)


class GemmConfig(TypeValue[Any]):
    """What the single and double precision configurations have in common, which is all but the type."""

    _namespace = "gemm::"
    _scalar: ClassVar[ElementType]

    def __init__(
        self,
        OutputTile: Shape,
        AccumulatorsPerThread: Shape,
        kScalarsPerLdgA: int = 1,
        kScalarsPerLdgB: int = 1,
    ) -> None:
        positive(OutputTile=OutputTile, AccumulatorsPerThread=AccumulatorsPerThread)
        load_a, load_b = at_least(1, kScalarsPerLdgA=kScalarsPerLdgA, kScalarsPerLdgB=kScalarsPerLdgB)
        self._arguments = OutputTile, AccumulatorsPerThread, load_a, load_b

        lanes, run = Shape(1, 4, 8), 16 // self._scalar.size
        per_warp = ShapeMul(AccumulatorsPerThread, lanes).Shape
        warps = ShapeDiv(OutputTile, per_warp).Shape
        threads = ShapeCount(warps).kCount * WARP_SIZE
        static_assert(
            ShapeMul(warps, per_warp).Shape == OutputTile and OutputTile.kC == 1,
            "OutputTile must be a whole number of warps, each of 4 x 8 threads",
            OutputTile=OutputTile,
            AccumulatorsPerWarp=per_warp,
        )
        static_assert(
            AccumulatorsPerThread.kH % run == AccumulatorsPerThread.kW % run == 0,
            f"a thread's rows and columns must be whole loads of {run} scalars",
            AccumulatorsPerThread=AccumulatorsPerThread,
        )
        static_assert(threads <= MAX_THREADS, f"a block has at most {MAX_THREADS} threads", Warps=warps)
        self.ScalarA = self._scalar
        """The type of A."""
        self.ScalarB = self._scalar
        """The type of B."""
        self.ScalarC = self._scalar
        """The type of C."""
        self.ScalarD = self._scalar
        """The type of D."""
        self.OutputTile = OutputTile
        """The block's tile, as ``Shape(K, N, M)``."""
        self.AccumulatorsPerThread = AccumulatorsPerThread
        """A thread's share of the tile: its steps over K in one stage, its columns and its rows."""
        self.ThreadsPerWarp = lanes
        """A warp's lanes: 4 along N by 8 along M."""
        self.InstructionShape = Shape(1, 1, 1)
        """One scalar multiply-add."""
        self.AccumulatorsPerWarp = per_warp
        """A warp's share of the tile."""
        self.Warps = warps
        """The block's warps along K, N and M."""
        self.Accumulators = Fragment(self._scalar, ShapeCount(AccumulatorsPerThread).kHw)
        """One thread's accumulators, column by column."""
        self.kThreads = threads
        """Threads in the block."""
        self.kStages = 2
        """Copies of A's and B's tiles in shared memory."""
        self.kScalarsPerLdgA = load_a
        """Scalars in one load of A from global memory."""
        self.kScalarsPerLdgB = load_b
        """Scalars in one load of B from global memory."""
        self.kScalarsPerLdsA = run
        """Scalars in one load of A from shared memory: 16 bytes."""
        self.kScalarsPerLdsB = run
        """Scalars in one load of B from shared memory: 16 bytes."""
        self.kAccumulatorsPerLdsA = run
        """Neighbouring rows that a thread owns, because one load of A brings them."""
        self.kAccumulatorsPerLdsB = run
        """Neighbouring columns that a thread owns, because one load of B brings them."""
        self.kScalarsPerStsD = run
        """Scalars in one of the epilogue's stores to shared memory."""
        self.kScalarsPerLdsD = 1
        """Scalars in one of its loads from there."""
        self.kScalarsPerLdgC = 1
        """Scalars in one load of C."""
        self.kScalarsPerStgD = 1
        """Scalars in one store of D."""

    @property
    def MultiplyAdd(self) -> Self:
        """The configuration itself, so that C++'s ``MultiplyAdd::ThreadsPerWarp`` and the like work."""
        return self


class SgemmConfig(GemmConfig):
    """How a single-precision GEMM divides its tile among warps and threads.

    ``SgemmConfig(Shape(8, 128, 128), Shape(8, 8, 8))`` is CUTLASS's default: 256 threads, each with 8 x 8
    accumulators in four blocks of 4 x 4.

    Args:
        OutputTile: The block's tile, as ``Shape(K, N, M)``.
        AccumulatorsPerThread: A thread's share of it. A smaller K than the tile's makes warps split K.
        kScalarsPerLdgA: Scalars in one load of A from global memory.
        kScalarsPerLdgB: The same for B.
    """

    _scalar = float32


class DgemmConfig(GemmConfig):
    """How a double-precision GEMM divides its tile. It takes the arguments of `SgemmConfig`.

    Sixteen bytes hold two scalars here, so a thread's accumulators come in blocks of 2 x 2.
    """

    _scalar = float64
