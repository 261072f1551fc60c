"""The first kernel of a product whose slices of K run at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.struct import NestedType
from ._base import Block, GemmKernel
from ._checks import check_operands
from ._params import SplitKParams


class Params(NestedType[SplitKParams]):
    """One launch's sizes and pointers. It refers to the arrays, and copies none of them."""

    _object = SplitKParams


class _Block(Block):
    def __call__(
        self, params: Any, shared_storage: Any, block: Sequence[int], grid: Sequence[int] | None = None
    ) -> None:
        """Sum the tile and slice of `block`, which is ``blockIdx``. `grid`, or ``gridDim``, is not needed."""
        if (tile := self._tile(params, shared_storage, block)) is None:
            return
        index, slices, size = self._slice(params, tile), params.grid_tiled_shape.k(), params.gemm_k_size
        k = range(index * size, params.problem_size.k() if index + 1 == slices else (index + 1) * size)
        sums = self._accumulate(params, shared_storage, tile, k)
        destination, source = (
            self._output(params, "D", tile, index * params.splitk_slice_stride) for _ in "DC"
        )
        self._finish(
            shared_storage, self._type.Epilogue.OutputOp(params.output_op), destination, sums, source
        )

    def _check(self, params: Any) -> None:
        strides = {"A": 0, "B": 0, "D": params.splitk_slice_stride}
        check_operands(self._type, params, params.grid_tiled_shape.k(), strides)


class GemmSplitKParallel(GemmKernel):
    """Gives each slice of K its own matrix of sums, so that no block waits for another.

    A second kernel, `reduction.kernel.ReduceSplitK`, adds those matrices and applies alpha and beta.

    Args:
        Mma: The main loop, such as an `MmaPipelined`.
        Epilogue: What stores its accumulators, usually through a `Convert` that changes nothing.
        ThreadblockSwizzle: How blocks map to tiles and slices.
    """

    _object = _Block

    @property
    def kAlignmentK(self) -> int:
        """One warp's step over K."""
        return int(self.Mma.Operator.Shape.kK)

    @property
    def Params(self) -> Params:
        """The struct of one launch's sizes and pointers."""
        return Params(self)
