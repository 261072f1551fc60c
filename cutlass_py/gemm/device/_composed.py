"""An operator's kernel, built from the levels below the device."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ...core import arch
from ...core.affine_layouts import is_affine
from ...core.blocked_layouts import reordered_column
from ...core.shapes import GemmShape
from ...core.template import static_assert
from .. import kernel
from ..kernel import _gemm, _gemm_batched
from ..kernel._base import Block


def compose(op: Any, member: str) -> Any:
    """The "GemmKernel" or "DefaultGemmKernel" of a row-major operator; ``ValueError`` if there is none."""
    static_assert(not any(map(op._conjugates, "AB")), "no kernel of CUTLASS 2.0 conjugates a factor")
    static_assert(not op._is_later, f"CUTLASS 2.0 has no {op._name}")
    static_assert(
        not any(map(is_affine, (op.LayoutA, op.LayoutB, op.LayoutC))), "CUTLASS 2.0 has no affine layouts"
    )
    # Sm70's default instruction is what a whole warp computes, and its kernel is named for a quad pair's.
    is_volta = (op.OperatorClass, op.ArchTag) == (arch.OpClassTensorOp, arch.Sm70)
    is_default = is_volta and op.InstructionShape == GemmShape(16, 16, 4)
    arguments = (
        *(op.ElementA, op.LayoutA, op.kAlignmentA, op.ElementB, op.LayoutB, op.kAlignmentB),
        *(op.ElementC, op.LayoutC, op.ElementAccumulator, op.OperatorClass, op.ArchTag),
        *(op.ThreadblockShape, op.WarpShape, GemmShape(8, 8, 4) if is_default else op.InstructionShape),
    )
    swizzle = op.ThreadblockSwizzle
    if hasattr(op, "ConvertScaledOp"):
        parts: Any = kernel.DefaultGemmSplitKParallel(
            *arguments, op.ConvertScaledOp, swizzle, op.kStages, op.Operator
        )
        static_assert(
            not hasattr(parts.Default, "LayoutC"), "an interleaved kernel cannot split K in parallel"
        )
        return GemmSplitKParallel(parts.Mma, parts.Epilogue, swizzle, op.EpilogueOutputOp)

    is_serial, is_beta_zero = (getattr(op, name, False) for name in ("kSplitKSerial", "kIsBetaZero"))
    parts = kernel.DefaultGemm(
        *arguments, op.EpilogueOutputOp, swizzle, op.kStages, is_serial, op.Operator, is_beta_zero
    )
    must_reorder = hasattr(parts, "LayoutC") and not getattr(op, "ReorderedB", False)
    if member == "GemmKernel" and hasattr(swizzle, "get_batch_idx"):
        return (GemmBatched if must_reorder else kernel.GemmBatched)(parts.Mma, parts.Epilogue, swizzle)
    return Gemm(parts.Mma, parts.Epilogue, swizzle, is_serial) if must_reorder else parts.GemmKernel


class GemmSplitKParallel(kernel.GemmSplitKParallel):
    """An operator's first kernel. `OutputOp` is the operator's, and ``Epilogue.OutputOp`` what it runs."""

    def __init__(self, Mma: Any, Epilogue: Any, ThreadblockSwizzle: Any, OutputOp: Any) -> None:
        super().__init__(Mma, Epilogue, ThreadblockSwizzle)
        self.OutputOp = OutputOp
        self._arguments += (OutputOp,)


class _ReordersB(Block):
    """An operator reads an interleaved B as its layout says, but the kernel's parts want it reordered."""

    def _accumulate(
        self, params: Any, storage: Any, tile: Any, k: range, offsets: tuple[int, int] = (0, 0)
    ) -> Any:
        if k:
            given, (_, n, depth), params = params.ref_B, params.problem_size, copy.copy(params)
            group, element = given.Layout.kInterleave, given.Element
            memory = np.zeros(depth * n * element.bits // 8, element.dtype if element.bits == 8 else np.uint8)
            params.ref_B = memory, n * group
            params.params_B = (params.ref_B.layout(),)
            # Only this block's part. Its columns are whole groups, so none moves out of it.
            _, first = self._corner(tile)
            last = min(first + self._type.Shape.kN, n)
            row, column = np.mgrid[k.start : k.stop, first:last].reshape(2, -1)
            params.ref_B[row, reordered_column(column, group)] = given.data()[
                offsets[1] + given.layout()((row, column))
            ]
        return super()._accumulate(params, storage, tile, k, (offsets[0], 0))


class Gemm(kernel.Gemm):
    """An interleaved operator's kernel, which reorders a copy of B, and so gives the operator's result."""

    class _object(_ReordersB, _gemm.GemmBlock):
        pass


class GemmBatched(kernel.GemmBatched):
    """`Gemm`, for a batch."""

    class _object(_ReordersB, _gemm_batched.BatchedBlock):
        pass
