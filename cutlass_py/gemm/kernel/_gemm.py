"""The kernel of one product."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from ...core.named_coords import GemmCoord
from ...core.overloads import integer_range
from ...core.semaphore import Semaphore
from ...core.status import Status
from ...core.struct import NestedType
from ...core.tensor_ref import TensorRef_aligned, as_ref
from ...epilogue.thread import LinearCombinationGeneric, ScaleType
from ._base import Block, GemmKernel
from ._checks import check_operands
from ._params import GemmParams


class Params(NestedType[GemmParams]):
    """One launch's sizes, pointers and scalars. It refers to the arrays, and copies none of them."""

    _object = GemmParams


class GemmBlock(Block):
    _type: ClassVar[Gemm]

    def __call__(
        self, params: Any, shared_storage: Any, block: Sequence[int], grid: Sequence[int] | None = None
    ) -> None:
        """Compute the tile of `block`, which is ``blockIdx``. `grid`, which is ``gridDim``, is not needed.

        The whole problem is checked first, so one that any block would get wrong is refused by all.
        """
        if (tile := self._tile(params, shared_storage, block)) is None:
            return
        index, slices, size = self._slice(params, tile), params.grid_tiled_shape.k(), params.gemm_k_size
        k = range(index * size, min((index + 1) * size, params.problem_size.k()))
        sums = self._accumulate(params, shared_storage, tile, k)

        output_op = self._output_op(params.output_op, is_last=index + 1 == slices)
        # Every slice but the first adds to what the one before it left in D.
        destination, source = (
            self._output(params, "D", tile),
            self._output(params, "D" if index else "C", tile),
        )
        if slices == 1:
            self._finish(shared_storage, output_op, destination, sums, source)
            return
        turn = Semaphore(params.semaphore + tile.m() + tile.n() * params.grid_tiled_shape.m(), self._ids[0])
        if isinstance(self._type.OutputOp, LinearCombinationGeneric):
            output_op.set_k_partition(index, slices)
        else:  # CUTLASS 2.0's operations act on every slice.
            output_op.set_k_partition(index)
        turn.wait(index)
        self._finish(shared_storage, output_op, destination, sums, source)
        turn.release((index + 1) % slices)

    def _output_op(self, scalars: Any, is_last: bool) -> Any:
        kind = self._type.OutputOp
        if not is_last and hasattr(scalars, "threshold"):
            # A ReLU must not act on part of a sum.
            scalars, compute = copy.copy(scalars), kind.ElementCompute
            scalars.threshold = integer_range(compute)[0] if compute.is_integer else -math.inf
        return kind(scalars)

    def _check(self, params: Any) -> None:
        kind = self._type
        reads_c = kind.OutputOp(params.output_op).is_source_needed()
        check_operands(kind, params, 1, dict.fromkeys("ABCD" if reads_c else "ABD", 0))
        if (slices := params.grid_tiled_shape.k()) <= 1:
            return
        if not kind.kSplitKSerial:
            raise ValueError(f"grid_tiled_shape.k() is {slices}, but the kernel has SplitKSerial = False")
        if not hasattr(kind.OutputOp(params.output_op), "set_k_partition"):
            raise ValueError(f"{kind.OutputOp} has no set_k_partition, so it cannot add up slices of K")
        if getattr(kind.OutputOp, "kScale", None) in (ScaleType.OnlyAlphaScaling, ScaleType.Nothing):
            raise ValueError(f"{kind.OutputOp} reads no source, so it cannot add up slices of K")
        output, total = params.ref_D.Element, kind.Mma.ElementC
        if output.is_integer and output is not total:
            raise ValueError(
                f"the slices of K add up in D, whose {output} cannot hold part of the {total} sum"
            )
        tiles, locks = math.prod(params.grid_tiled_shape.mn()), params.semaphore
        if locks is None or not locks._writable or not 0 <= locks.offset <= locks._count - tiles:
            raise ValueError(f"semaphore must be {tiles} writable int32_t, one for each tile, not {locks}")

    def _check_launch(self, params: Any) -> None:
        super()._check_launch(params)
        m, n, slices = params.grid_tiled_shape
        if slices > 1 and any(params.semaphore[tile] for tile in range(m * n)):
            raise ValueError(
                "semaphore must start as zeros, or the first slice of a tile would wait for ever"
            )


class Gemm(GemmKernel):
    """The kernel of ``D = alpha * A @ B + beta * C``: each block runs a main loop, and then an epilogue.

    It moves NumPy arrays as a GPU's threads would, and raises an error where they would fault or race. An
    object runs one block, and `cutlass_py.Kernel` runs the grid::

        import numpy as np
        from cutlass_py import Kernel, float32, gemm
        from cutlass_py.layout import RowMajor

        m, n, k = 200, 64, 16
        A, B, D = np.ones((m, k), np.float32), np.ones((k, n), np.float32), np.zeros((m, n), np.float32)
        Op = gemm.device.Gemm(float32, RowMajor, float32, RowMajor, float32, RowMajor).GemmKernel
        tiles = Op.ThreadblockSwizzle().get_tiled_shape((m, n, k), Op.Mma.Shape.toCoord(), 1)
        params = Op.Params((m, n, k), tiles, (A, k), (B, n), (D, n), (D, n), (1, 0))  # alpha and beta
        Op()(params, Op.SharedStorage(), block=(0, 0, 0))  # One tile of D.
        Kernel(Op, params)  # All of them.
        assert (D == k).all()

    When K is split, the blocks of a tile take turns to add their slices to D. So the sum is rounded to D's
    type after each, which a device operator avoids, and an integer D must have the accumulator's type.

    Args:
        Mma: The main loop, such as an `MmaPipelined`.
        Epilogue: What takes its accumulators to D.
        ThreadblockSwizzle: How blocks map to tiles.
        SplitKSerial: Whether K may be split.
    """

    _object = GemmBlock

    def __init__(self, Mma: Any, Epilogue: Any, ThreadblockSwizzle: Any, SplitKSerial: bool) -> None:
        super().__init__(Mma, Epilogue, ThreadblockSwizzle)
        self.kSplitKSerial = bool(SplitKSerial)
        """Whether several blocks may share a tile, each with a slice of K."""
        self._arguments += (self.kSplitKSerial,)

    @property
    def Params(self) -> Params:
        """The struct of one launch's sizes, pointers and scalars."""
        return Params(self)

    def can_implement(self, problem_size: Any, ref_A: Any, ref_B: Any, ref_C: Any, ref_D: Any) -> Status:
        """Whether each operand's address, leading dimension and extents are multiples of its access.

        That is stricter than a run, which asks it only of the extent along which the elements are neighbours.
        """
        m, n, k = GemmCoord(problem_size)
        operands = {"A": (ref_A, m, k), "B": (ref_B, k, n), "C": (ref_C, m, n), "D": (ref_D, m, n)}
        for operand, (value, rows, columns) in operands.items():
            ref, unit = (
                as_ref(value, self._iterator(operand).TensorRef, f"ref_{operand}"),
                self._alignment(operand),
            )
            if not TensorRef_aligned(ref, unit) or rows % unit or columns % unit:
                return Status.kErrorMisalignedOperand
        return Status.kSuccess
