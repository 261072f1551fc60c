"""The kernel of a strided batch of products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.device_kernel import triple
from ...core.shared_memory import syncthreads
from ...core.struct import NestedType
from ._base import Block, GemmKernel
from ._checks import check_operands
from ._params import BatchedParams


class Params(NestedType[BatchedParams]):
    """One launch's sizes, pointers, strides and scalars. It refers to the arrays, and copies none of them."""

    _object = BatchedParams


class BatchedBlock(Block):
    def __call__(
        self, params: Any, shared_storage: Any, block: Sequence[int], grid: Sequence[int] | None = None
    ) -> None:
        """Compute the tile of `block`, which is ``blockIdx``, in its batch and every ``grid.z``-th after it.

        `grid` is ``gridDim``; by default, what the swizzle makes of ``params.grid_tiled_shape``.
        """
        if (tile := self._tile(params, shared_storage, block)) is None:
            return
        swizzle, k = self._type.ThreadblockSwizzle(), range(params.problem_size.k())
        _, _, depth = (
            swizzle.get_grid_shape(params.grid_tiled_shape) if grid is None else triple(grid, "grid")
        )
        if not (first := swizzle.get_batch_idx(block)) < depth:
            raise ValueError(f"block {tuple(block)} is outside a grid that is {depth} deep")
        for batch in range(first, params.batch_count, depth):
            a, b, c, d = (batch * stride for stride in _strides(params).values())
            sums = self._accumulate(params, shared_storage, tile, k, (a, b))
            destination, source = self._output(params, "D", tile, d), self._output(params, "C", tile, c)
            self._finish(shared_storage, self._type.OutputOp(params.epilogue), destination, sums, source)
            syncthreads()  # On a GPU, the next batch's tiles overwrite the epilogue's.

    def _check(self, params: Any) -> None:
        if params.batch_count < 0:
            raise ValueError(f"batch_count must not be negative, but is {params.batch_count}")
        if params.batch_count and not params.grid_tiled_shape.k():
            raise ValueError("grid_tiled_shape.k() is 0, so no block would take a batch")
        strides = _strides(params)
        if not self._type.OutputOp(params.epilogue).is_source_needed():
            del strides["C"]
        check_operands(self._type, params, params.batch_count, strides)


def _strides(params: Any) -> dict[str, int]:
    return {operand: getattr(params, f"stride_{operand}") for operand in "ABCD"}


class GemmBatched(GemmKernel):
    """`Gemm` for matrices of one size that lie a fixed stride apart. The grid's third axis counts them.

    Args:
        Mma: The main loop, such as an `MmaPipelined`.
        Epilogue: What takes its accumulators to D.
        ThreadblockSwizzle: How blocks map to tiles and batches: `GemmBatchedIdentityThreadblockSwizzle`.
    """

    _object = BatchedBlock

    @property
    def Params(self) -> Params:
        """The struct of one launch's sizes, pointers, strides and scalars."""
        return Params(self)
