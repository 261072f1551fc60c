"""CUTLASS 1.x's kernel for the partial sums of a split K, which 2.0 still documents."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arch import WARP_SIZE
from ..core.coord import Coord
from ..core.elements import element_type, int32_t
from ..core.instantiation import at_least, of_kind, whole_element
from ..core.overloads import integer
from ..core.pointer import Pointer, as_pointer
from ..core.shape_algebra import Shape
from ..core.shapes import Array
from ..core.struct import NestedType, Struct, coerce
from ..core.template import Object, TypeValue, static_assert
from ..core.threads import fragment, gather, scatter
from ..gemm._v1.linear_scaling import LinearScaling, as_scalar
from ._swizzle import DefaultBlockSwizzle

_OUTPUT_TILE, _SUB_TILE, _THREAD_SHAPE = Shape(1, 1, 128), Shape(1, 1, 64), Shape(1, 1, 2)


class _Params(Struct):
    problem_size: Coord
    """(1, n, m): the output has n columns, each of m neighbouring elements."""
    alpha: Any
    """The factor of the sum. The kernel reads the copy in `functorParams`."""
    beta: Any
    """The factor of C. The kernel reads the copy in `functorParams`."""
    reduction_stride: int
    """Elements from one matrix of A to the next."""
    d_a: Pointer | None
    """The first of the matrices to add."""
    lda: int
    """Elements from one column of A to the next."""
    d_c: Pointer | None
    """The addend, C. It is read even if beta is 0, and may be D itself."""
    ldc: int
    """Elements from one column of C to the next."""
    d_d: Pointer | None
    """The output, D."""
    ldd: int
    """Elements from one column of D to the next."""
    functorParams: Any
    """The ``Params`` of `Functor`."""

    _fields = (
        *("problem_size", "alpha", "beta", "reduction_stride"),
        *("d_a", "lda", "d_c", "ldc", "d_d", "ldd", "functorParams"),
    )

    def __init__(self) -> None:
        """An empty problem, for `initialize` to fill in."""
        self.functorParams = self._type._owner.Functor.Params()
        self.initialize(0, 0, 0, 0, 0, None, 0, None, 0, None, 0)

    def initialize(
        self,
        m: int,
        n: int,
        alpha: Any,
        beta: Any,
        reduction_stride: int,
        d_a: Any,
        lda: int,
        d_c: Any,
        ldc: int,
        d_d: Any,
        ldd: int,
    ) -> int:
        """Set every field, for column-major matrices of `m` rows and `n` columns. Returns 0."""
        given = (1, n, m), alpha, beta, reduction_stride, d_a, lda, d_c, ldc, d_d, ldd
        # All are converted before any is set, so that a refusal changes nothing.
        pairs = zip(self._fields[:-1], given, strict=True)
        vars(self).update({field: self._converted(field, each) for field, each in pairs})
        self.functorParams.initialize(self)
        return 0

    def _converted(self, field: str, value: Any) -> Any:
        traits = self._type._owner
        match field:
            case "problem_size":
                return Coord.of(3)(value)
            case "alpha" | "beta":
                return as_scalar(value, traits.ScalarAlphaBeta, field)
            case "d_a" | "d_c" | "d_d":
                return as_pointer(
                    value, getattr(traits, f"Scalar{field[-1].upper()}"), field, const=field != "d_d"
                )
            case "functorParams":
                return coerce(traits.Functor.Params, value, field)
        return integer(value, field)


class Params(NestedType[_Params]):
    """One launch's size, pointers and scalars. It refers to the arrays, and copies none of them."""

    _object = _Params


def _run_of_elements(value: Any, name: str) -> Any:
    shape = of_kind(value, Shape, name)
    static_assert(
        shape.kD == shape.kH == shape.kC == 1 <= shape.kW,
        f"{name} must be Shape(1, 1, width)",
        **{name: shape},
    )
    return shape


class BatchedReductionTraits(TypeValue[Any]):
    """The types and tiles of a `BatchedReduction`. A tile is a run of outputs, in column-major order.

    Args:
        ScalarA: The type of the matrices to add.
        ScalarC: The type of C.
        ScalarD: The type of D.
        ScalarAlphaBeta: The type of alpha and beta.
        ScalarAccum: The type of the sums.
        ReductionSize: How many matrices to add.
        OutputTile: The outputs of one block, ``Shape(1, 1, width)``.
        SubTile: Those that it handles at once.
        ThreadShape: One thread's share of those. A block must have a whole number of warps.
        Index: The integer type of sizes and strides.
        BlockSwizzle: Where each block starts.
        maxInReg: The most elements of A that a thread may hold.
        maxOutReg: The most sums that a thread may hold.
        Functor: What turns a sum and C into D; by default ``gemm.LinearScaling(ScalarAlphaBeta)``.
    """

    def __init__(
        self,
        ScalarA: Any,
        ScalarC: Any,
        ScalarD: Any,
        ScalarAlphaBeta: Any,
        ScalarAccum: Any,
        ReductionSize: int = 1,
        OutputTile: Any = _OUTPUT_TILE,
        SubTile: Any = _SUB_TILE,
        ThreadShape: Any = _THREAD_SHAPE,
        Index: Any = int32_t,
        BlockSwizzle: Any = DefaultBlockSwizzle,
        maxInReg: int = 160,
        maxOutReg: int = 64,
        Functor: Any = None,
    ) -> None:
        given = {
            "ScalarA": ScalarA,
            "ScalarC": ScalarC,
            "ScalarD": ScalarD,
            "ScalarAlphaBeta": ScalarAlphaBeta,
            "ScalarAccum": ScalarAccum,
        }
        scalars = {name: whole_element(value, name) for name, value in given.items()}
        static_assert(
            all(each.kind != "complex" for each in scalars.values()), "the scalars must be real", **scalars
        )
        a, c, d, factor, total = scalars.values()
        size, most_in, most_out = at_least(
            1, ReductionSize=ReductionSize, maxInReg=maxInReg, maxOutReg=maxOutReg
        )
        tiles = {"OutputTile": OutputTile, "SubTile": SubTile, "ThreadShape": ThreadShape}
        whole, step, own = (_run_of_elements(tile, name).kW for name, tile in tiles.items())
        static_assert(whole % step == 0, "OutputTile must be a whole number of SubTile", **tiles)
        static_assert(
            step % (WARP_SIZE * own) == 0,
            "SubTile must give whole warps one ThreadShape for each thread",
            **tiles,
        )
        rule = "a thread's elements of A must fit in maxInReg"
        static_assert(
            size * own <= most_in, rule, ReductionSize=size, ThreadShape=ThreadShape, maxInReg=most_in
        )
        static_assert(
            own <= most_out,
            "a thread's sums must fit in maxOutReg",
            ThreadShape=ThreadShape,
            maxOutReg=most_out,
        )
        index, functor = element_type(Index), Functor or LinearScaling(factor)
        static_assert(index.is_integer, "Index must be an integer type", Index=index)

        self._arguments = (
            *scalars.values(),
            size,
            *tiles.values(),
            index,
            BlockSwizzle,
            most_in,
            most_out,
            functor,
        )
        self.OutputTile = OutputTile
        """The outputs of one block."""
        self.SubTile = SubTile
        """The outputs that a block handles at once."""
        self.ThreadShape = ThreadShape
        """The outputs that a thread handles at once."""
        self.ScalarA = a
        """The type of the matrices to add."""
        self.ScalarC = c
        """The type of C."""
        self.ScalarD = d
        """The type of D."""
        self.ScalarAlphaBeta = factor
        """The type of alpha and beta."""
        self.ScalarAccum = total
        """The type of the sums. C is converted to it too."""
        self.Index = index
        """The integer type of sizes and strides."""
        self.BlockSwizzle = BlockSwizzle
        """Where each block starts."""
        self.ReductionSize = size
        """How many matrices are added."""
        self.ThreadShapeMultiple2 = own % 2 == 0
        """Whether a thread's outputs come in pairs, which a GPU can scale with one instruction if halves."""
        self.Functor = functor
        """What turns a sum and C into D."""
        self.kThreads = step // own
        """Threads in a block."""
        self.maxInReg = most_in
        """The most elements of A that a thread may hold."""
        self.maxOutReg = most_out
        """The most sums that a thread may hold."""

    @property
    def This_(self) -> Self:
        """These traits."""
        return self

    @property
    def KernelClass(self) -> BatchedReduction:
        """The kernel that these traits describe."""
        return BatchedReduction(self)

    @property
    def Params(self) -> Params:
        """The struct of one launch's size, pointers and scalars."""
        return Params(self)


class _BatchedReduction(Object):
    _type: ClassVar[BatchedReduction]

    def __init__(self, params: Any) -> None:
        """Keep `params`, and make the functor from them."""
        if not isinstance(params, Struct) or params._type != self._type.Params:
            raise TypeError(f"params must be a {self._type.Params}, not {params!r}")
        self.params: Any = params
        """The `Params` that it was made with, not a copy."""
        self.functor = self._type.Functor(self.params.functorParams)
        """The object that applies alpha and beta."""

    def run(self, block: Sequence[int]) -> None:
        """Run the block whose index is `block`. The grid's blocks take the `SubTile` runs in turn."""
        x, y, z = (integer(each, "block") for each in block)
        if not (0 <= x < self._blocks() and y == z == 0):
            raise ValueError(f"block {(x, y, z)} is outside the grid {(self._blocks(), 1, 1)}")
        self._run([x])

    def functor_caller(self, ThreadShapeMultiple2: bool, accum: Any, old: Any, output: Any) -> None:
        """Fill `output` from the sums `accum` and from C, `old`. Each is a `ThreadShape` for each thread.

        The functor gets two elements at a time if `ThreadShapeMultiple2`, and otherwise one.
        """
        traits, threads = self._type.Traits, np.shape(accum)[:-1]
        kind, width = Array(traits.ScalarAccum, traits.ThreadShape.kW), 2 if ThreadShapeMultiple2 else 1
        if kind.kElements % width:
            raise ValueError(f"{traits.ThreadShape} has no whole number of pairs")
        fragment(output, kind, threads, "output", writes=True)
        scalar = getattr(self.functor, "Scalar", traits.ScalarAlphaBeta).dtype
        with np.errstate(all="ignore"):
            sums = fragment(accum, kind, threads, "accum").astype(scalar).reshape(-1, width)
            addends = fragment(old, kind, threads, "old").astype(scalar).reshape(-1, width)
            self.functor.evaluate(sums, addends, sums)
            output[...] = sums.reshape(output.shape).astype(output.dtype)

    def _blocks(self) -> int:
        traits = self._type.Traits
        return int(
            traits.BlockSwizzle().get_grid_layout(self.params.problem_size, (1, 1, traits.OutputTile.kW)).x
        )

    @np.errstate(all="ignore")
    def _run(self, blocks: Iterable[int]) -> None:
        """Run `blocks` together, so that nothing is written if any is refused."""
        traits, params, (_, n, m) = self._type.Traits, self.params, self.params.problem_size
        if params.problem_size[0] != 1:
            raise ValueError(f"problem_size must be (1, n, m), but is {params.problem_size}")
        if n > 1 and abs(params.ldd) < m:
            raise ValueError(f"ldd is {params.ldd}, which is shorter than a column of {m} elements")
        swizzle, step, accumulator = traits.BlockSwizzle(), traits.SubTile.kW, traits.ScalarAccum.dtype
        starts = [swizzle.get_threadblock_offset((1, 1, step), (x, 0, 0))[2] for x in blocks]
        outputs = np.add.outer(
            np.add.outer(starts, np.arange(0, m * n, self._blocks() * step)), np.arange(step)
        )
        column, row = divmod(outputs.reshape(-1, traits.ThreadShape.kW), m)

        total = np.zeros(row.shape, accumulator)
        for term in range(traits.ReductionSize):
            total += gather(params.d_a, term * params.reduction_stride + column * params.lda + row).astype(
                accumulator
            )
        old = gather(params.d_c, column * params.ldc + row).astype(accumulator)
        self.functor_caller(traits.ThreadShapeMultiple2, total, old, total)
        scatter(params.d_d, column * params.ldd + row, total.astype(traits.ScalarD.dtype))


class BatchedReduction(TypeValue[_BatchedReduction]):
    """``D = alpha * (A[0] + A[1] + ...) + beta * C``, for a fixed number of column-major matrices.

    It is the forerunner of `kernel.ReduceSplitK`. It has no predicates, so D must be a whole number of
    `OutputTile`. Conversions are C++'s casts: floats round to nearest, but truncate into integers.

    Args:
        BatchedReductionTraits: Its types and tiles.
    """

    _object = _BatchedReduction

    def __init__(self, BatchedReductionTraits: BatchedReductionTraits) -> None:
        self._arguments = (traits,) = (of_kind(BatchedReductionTraits, _TRAITS, "BatchedReductionTraits"),)
        self.Traits = traits
        """Its types and tiles."""
        self.Params = traits.Params
        """The struct of one launch's size, pointers and scalars."""
        self.Functor = traits.Functor
        """What turns a sum and C into D."""

    @property
    def This_(self) -> Self:
        """This kernel."""
        return self

    def launch(self, params: Any, stream: Any = None) -> int:
        """Run every block, and return 0, which is ``cudaSuccess``. On a CPU, `stream` changes nothing."""
        kernel = self(params)
        if blocks := kernel._blocks():
            kernel._run(range(blocks))
        return 0


_TRAITS = BatchedReductionTraits  # The parameter hides the name.
